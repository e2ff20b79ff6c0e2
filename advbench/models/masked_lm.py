"""A masked language model that is asked for its likeliest tokens at single places."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from advbench.core.batching import Batched
from advbench.models.batches import LengthBatcher, Rows, unpack
from advbench.models.linear import FrozenLinear
from advbench.models.loading import load_model, load_tokenizer
from advbench.models.packed import PackedEncoder, round_up_rows
from advbench.models.source import ModelSource
from advbench.models.tokens import Tokens

_MAX_LENGTH = 512
# An attack asks about a text again only while it is in flight, and hidden states are large.
_CACHED_TEXTS = 256
_CACHED_PLACES = 20_000
_PLACES_PER_BATCH = 128

_Question = tuple[bytes, int, int]


class MaskedLM:
    """BERT's masked-LM. A text is encoded once, and the vocabulary is scored only where it is asked for."""

    def __init__(self, source: ModelSource, device: torch.device) -> None:
        model = load_model("AutoModelForMaskedLM", source)[0].to(device)
        self.tokenizer = load_tokenizer(source, _MAX_LENGTH)
        self._encoder = PackedEncoder(model.base_model)
        self._transform = model.cls.predictions.transform
        self._decoder = FrozenLinear(model.get_output_embeddings())
        batcher = LengthBatcher(device)
        self._hidden: Batched[bytes, Tensor] = Batched(
            lambda keys: batcher.map(self._encode, [unpack(key) for key in keys]), _CACHED_TEXTS
        )
        self._likeliest: Batched[_Question, list[int]] = Batched(self._rank, _CACHED_PLACES)

    def likeliest(self, places: Sequence[tuple[Tokens, int]], count: int) -> list[list[int]]:
        """For each input and index in it, the ids of the `count` likeliest tokens there, likeliest first."""
        return self._likeliest([(tokens.pack(), index, count) for tokens, index in places])

    def _encode(self, batch: list[Rows]) -> list[Tensor]:
        return [hidden.clone() for hidden in self._encoder.all_rows(batch)]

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
