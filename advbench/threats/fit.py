"""How well a word fits in another's place, by a masked language model."""

from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np
import torch

from advbench.core.batching import Batched
from advbench.models.devices import choose_device
from advbench.models.fast.allocator import return_freed_memory
from advbench.models.fast.packed import round_up_rows
from advbench.models.masked_lm import MaskedLM
from advbench.models.source import ModelSource

_CACHED_PLACES = 20_000
_PLACES_PER_BATCH = 32

_Question = tuple[str, str, str, tuple[int, ...]]
"""The text before a word, the word, the text after it, and the tokens to score."""


def load_fit(source: ModelSource, device: str) -> "Fit":
    """Return the process's one `Fit` of the model `source` on `device`, be that "auto" or a name."""
    return _load(source, choose_device(device))


@cache
def _load(source: ModelSource, device: torch.device) -> "Fit":
    fit = Fit(source, device)
    # The layers that were copied are free now.
    return_freed_memory()
    return fit


class Fit(MaskedLM):
    """A masked language model that reads the intact text and then the masked one, so its guesses keep the meaning."""

    @cached_property
    def _vocabulary(self) -> dict[str, int]:
        return dict(self.tokenizer.pretrained.get_vocab())

    @cached_property
    def _scores(self) -> Batched[_Question, list[float]]:
        return Batched(self._compute, _CACHED_PLACES)

    def log_probabilities(self, before: str, word: str, after: str, candidates: Sequence[str]) -> dict[str, float]:
        """Return how likely each of the `candidates` is in the place of `word`, between `before` and `after`.

        Candidates that are not one token to the model are left out.
        """
        known = {other: self._vocabulary[other] for other in candidates if other in self._vocabulary}
        if not known:
            return {}
        return dict(zip(known, self._scores([(before, word, after, tuple(known.values()))])[0], strict=True))

    def _compute(self, questions: list[_Question]) -> list[list[float]]:
        mask, answers = self.tokenizer.pretrained.mask_token, []
        for start in range(0, len(questions), _PLACES_PER_BATCH):
            batch = questions[start : start + _PLACES_PER_BATCH]
            pairs = [(before + word + after, before + mask + after) for before, word, after, _ in batch]
            inputs = [text.tokens for text in self.tokenizer.encode(pairs)]
            # The text may itself spell the mask token.
            skipped = [
                pair[0].count(mask) + before.count(mask) for pair, (before, *_) in zip(pairs, batch, strict=True)
            ]
            masks = [np.flatnonzero(np.array(tokens.ids) == self.tokenizer.mask_id) for tokens in inputs]
            with torch.inference_mode():
                states = zip(self.hidden_states(inputs), masks, skipped, strict=True)
                rows = torch.stack([hidden[int(places[skip])] for hidden, places, skip in states])
                scores = self._decoder(round_up_rows(self._transform(rows)))[: len(rows)].log_softmax(1)
            answers += [row[list(ids)].tolist() for row, (*_, ids) in zip(scores, batch, strict=True)]
        return answers
