"""Sentence vectors: the mean of an encoder's last hidden states."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from advbench.core.batching import Batched
from advbench.models.batches import LengthBatcher, Rows, unpack
from advbench.models.loading import load_model, load_tokenizer
from advbench.models.packed import PackedEncoder
from advbench.models.source import ModelSource

Vector = NDArray[np.floating[Any]]

_MAX_LENGTH = 512
_CACHED_TEXTS = 10_000


def load_sentence_encoder(source: ModelSource, device: torch.device) -> Batched[str, Vector]:
    tokenizer = load_tokenizer(source, _MAX_LENGTH)
    encoder = PackedEncoder(load_model("AutoModel", source)[0].to(device))
    batcher = LengthBatcher(device)

    def mean_pool(batch: list[Rows]) -> list[Vector]:
        means = torch.stack([hidden.mean(0) for hidden in encoder.all_rows(batch)])
        return [row.copy() for row in means.cpu().numpy()]

    def encode(texts: list[str]) -> list[Vector]:
        encoded = tokenizer.encode([(text,) for text in texts])
        return batcher.map(mean_pool, [unpack(text.tokens.pack()) for text in encoded])

    return Batched(encode, _CACHED_TEXTS)
