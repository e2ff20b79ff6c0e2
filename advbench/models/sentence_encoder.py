"""Sentence vectors: the mean of an encoder's last hidden states."""

from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from advbench.core.batching import Batched
from advbench.models.batches import LengthBatcher
from advbench.models.devices import choose_device
from advbench.models.encoders import Encode, hidden_states_of, quantized_copy
from advbench.models.loading import load_model, load_tokenizer
from advbench.models.probes import PROBES
from advbench.models.source import ModelSource, find_model
from advbench.models.tokens import TokenArray, Tokenizer

Vector = NDArray[np.floating[Any]]

_MAX_LENGTH = 512
_CACHED_TEXTS = 10_000
_LEAST_AGREEMENT = 0.99


def load_sentence_encoder(name: str, device: str) -> Batched[str, Vector]:
    """Return a function from texts to their vectors under the model `name`. One copy in a process serves all."""
    return _load(find_model(name), choose_device(device))[0]


def load_rough_sentence_encoder(name: str, device: str) -> Batched[str, Vector] | None:
    """Return the same function quantized to 8 bits, for guesses, or None where that would be no faster."""
    return _load(find_model(name), choose_device(device))[1]


@cache
def _load(source: ModelSource, device: torch.device) -> tuple[Batched[str, Vector], Batched[str, Vector] | None]:
    tokenizer, model = load_tokenizer(source, _MAX_LENGTH), load_model("AutoModel", source)[0].to(device)
    exact = _mean_pooled(hidden_states_of(model, tokenizer), tokenizer, device)
    if (copy := quantized_copy(model, tokenizer, every_row=True)) is None:
        return exact, None
    quantized, probes = _mean_pooled(copy.all_rows, tokenizer, device), [" ".join(texts) for texts in PROBES]
    found, expected = (torch.from_numpy(np.stack(encoder.now(probes))) for encoder in (quantized, exact))
    return exact, quantized if torch.cosine_similarity(found, expected).min() > _LEAST_AGREEMENT else None


def _mean_pooled(hidden_states: Encode, tokenizer: Tokenizer, device: torch.device) -> Batched[str, Vector]:
    batcher = LengthBatcher(device)

    def mean_pool(batch: list[TokenArray]) -> list[Vector]:
        means = torch.stack([hidden.mean(0) for hidden in hidden_states(batch)])
        return [row.copy() for row in means.cpu().numpy()]

    def encode(texts: list[str]) -> list[Vector]:
        encoded = tokenizer.encode([(text,) for text in texts])
        return batcher.map(mean_pool, [text.tokens.as_array() for text in encoded])

    return Batched(encode, _CACHED_TEXTS)
