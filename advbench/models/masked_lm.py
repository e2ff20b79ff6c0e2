"""A masked language model that is asked for its likeliest tokens at single places."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from advbench.core.batching import Batched
from advbench.core.errors import InputError
from advbench.core.types import Texts
from advbench.core.words import Place, is_word, splice
from advbench.models.batches import batched_by_length
from advbench.models.devices import choose_device
from advbench.models.encoders import hidden_states_of
from advbench.models.fast.allocator import return_freed_memory
from advbench.models.fast.linear import speed_up_linear_layers
from advbench.models.fast.packed import round_up_rows
from advbench.models.loading import load_model, load_tokenizer
from advbench.models.source import ModelSource, find_model, has_masked_lm
from advbench.models.tokens import TokenArray, Tokens

_MAX_LENGTH = 512
# An attack asks about a text again only while it is in flight, and hidden states are large.
_CACHED_TEXTS = 256
_CACHED_PLACES = 20_000
_PLACES_PER_BATCH = 128

# Asked for on top, since punctuation and parts of words are dropped.
_SPARE_FILLERS = 20

_Question = tuple[bytes, int, int]


def head_transform(model: Any) -> nn.Module:
    """Return the part of a masked-LM's head that comes before the vocabulary matrix."""
    if model.config.model_type == "bert":
        return nn.Sequential(model.cls.predictions.transform)
    if model.config.model_type == "distilbert":
        return nn.Sequential(model.vocab_transform, model.activation, model.vocab_layer_norm)
    return nn.Sequential(model.lm_head.dense, nn.GELU(), model.lm_head.layer_norm)


def load_masked_lm(name: str, device: str, dtype: torch.dtype | None = None) -> "MaskedLM":
    """Return the masked language model `name` on `device`. One copy in a process serves every attack and defense."""
    return _load(find_model(name), choose_device(device), dtype or torch.float32)


@cache
def _load(source: ModelSource, device: torch.device, dtype: torch.dtype) -> "MaskedLM":
    model = MaskedLM(source, device, dtype)
    # The layers that were copied are free now.
    return_freed_memory()
    return model


class MaskedLM:
    """Of BERT, DistilBERT or RoBERTa. A text is encoded once, and the vocabulary is scored only where asked for."""

    def __init__(self, source: ModelSource, device: torch.device, dtype: torch.dtype = torch.float32) -> None:
        if not has_masked_lm(source):
            raise InputError(f"'{source.name}' cannot fill masks. Use bert, distilbert, roberta or one of their kind.")
        model = load_model("AutoModelForMaskedLM", source)[0].to(device, dtype)
        self.tokenizer = load_tokenizer(source, _MAX_LENGTH)
        self._spelling = cache(lambda token: self.tokenizer.pretrained.decode([token]).strip())
        self._hidden_states = hidden_states_of(model.base_model, self.tokenizer)
        speed_up_linear_layers(model)
        self._transform = head_transform(model)
        # It shares its weights with the embeddings. A frozen copy would take another 90 MB.
        self._decoder = model.get_output_embeddings()
        self._hidden: Batched[bytes, Tensor] = batched_by_length(self._encode, device, _CACHED_TEXTS)
        self._likeliest: Batched[_Question, list[int]] = Batched(self._rank, _CACHED_PLACES)

    def likeliest(self, places: Sequence[tuple[Tokens, int]], count: int) -> list[list[int]]:
        """Return, for each input and index in it, the ids of the `count` likeliest tokens there, likeliest first."""
        return self._likeliest([(tokens.pack(), index, count) for tokens, index in places])

    def hidden_states(self, inputs: Sequence[Tokens]) -> list[Tensor]:
        """Return the last hidden state of every token of each input."""
        return self._hidden.now([tokens.pack() for tokens in inputs])

    def fill(self, questions: Sequence[tuple[Texts, Sequence[Place]]], count: int) -> list[list[list[str]]]:
        """Mask each input's places all at once, and return the `count` likeliest whole words for each place."""
        mask = self.tokenizer.pretrained.mask_token
        asked: dict[tuple[int, int], tuple[Tokens, int]] = {}
        for number, (texts, places) in enumerate(questions):
            encoded = self.tokenizer.encode([splice(texts, [(*place, mask) for place in places])])[0]
            by_end = {(piece.field, piece.end): piece.first for piece in encoded.pieces()}
            for index, (field, start, _) in enumerate(places):
                growth = sum(len(mask) - (e - s) for f, s, e in places if f == field and s < start)
                if (position := by_end.get((field, start + growth + len(mask)))) is not None:
                    asked[number, index] = encoded.tokens, position
        ranked = dict(zip(asked, self.likeliest(list(asked.values()), count + _SPARE_FILLERS), strict=True))
        return [
            [self._words(ranked.get((number, index), []))[:count] for index in range(len(places))]
            for number, (_, places) in enumerate(questions)
        ]

    def _words(self, ids: list[int]) -> list[str]:
        return [word for word in map(self._spelling, ids) if is_word(word)]

    def _encode(self, batch: list[TokenArray]) -> list[Tensor]:
        return [hidden.clone() for hidden in self._hidden_states(batch)]

    def _rank(self, questions: list[_Question]) -> list[list[int]]:
        answers: list[list[int]] = []
        for start in range(0, len(questions), _PLACES_PER_BATCH):
            texts, indices, counts = zip(*questions[start : start + _PLACES_PER_BATCH], strict=True)
            hidden = self._hidden.now(texts)
            with torch.inference_mode():
                rows = torch.stack([states[index] for states, index in zip(hidden, indices, strict=True)])
                scores = self._decoder(round_up_rows(self._transform(rows)))[: len(rows)]
                best = np.asarray(scores.topk(max(counts)).indices.cpu())
            answers += [ids[:count].tolist() for ids, count in zip(best, counts, strict=True)]
        return answers
