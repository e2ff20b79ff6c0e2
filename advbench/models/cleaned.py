"""A predictor that cleans each text before another reads it."""

import re
from collections.abc import Callable, Sequence
from copy import copy
from typing import Any

import numpy as np
from rapidfuzz.distance import LCSseq

from advbench.core.contracts import Logits, Predictor
from advbench.core.types import Suspect, Texts
from advbench.core.words import Span


class CleanedPredictor(Predictor):
    def __init__(self, victim: Predictor, clean: Callable[[str], str]) -> None:
        self.victim = victim
        self._clean = clean

    def cleaned(self, texts: Texts) -> Texts:
        cleaned = tuple(map(self._clean, texts))
        if not all(isinstance(text, str) for text in cleaned):
            raise ValueError(f"The defense turned a text into {cleaned[0]!r:.60}, and not into a text")
        return cleaned

    def logits(self, texts: Sequence[Texts], rng: np.random.Generator) -> Logits:
        return self.victim.logits([self.cleaned(text) for text in texts], rng)

    def suspects(self, texts: Texts, rng: np.random.Generator) -> list[Suspect] | None:
        return [
            Suspect(field, start, end, 1.0, f"read as '{reading}'" if reading else "removed")
            for field, (before, after) in enumerate(zip(texts, self.cleaned(texts), strict=True))
            for (start, end), reading in _rewritten(before, after)
        ]

    def differentiable(self) -> Any:
        return self.victim.differentiable()

    def rough(self) -> Predictor | None:
        # A subclass with logits of its own may keep answers, which a copy would share.
        return self._before_rough_victim() if type(self).logits is CleanedPredictor.logits else None

    def _before_rough_victim(self) -> Predictor | None:
        if (victim := self.victim.rough()) is None:
            return None
        twin = copy(self)
        twin.victim = victim
        return twin

    def cleaner(self) -> Callable[[str], str]:
        later = self.victim.cleaner()
        return (lambda text: later(self._clean(text))) if later else self._clean

    def counters(self) -> dict[str, int]:
        return self.victim.counters()


def _rewritten(before: str, after: str) -> list[tuple[Span, str]]:
    """Runs of the space-separated words of `before` that differ, each with what stands in its place."""
    spans, new = [word.span() for word in re.finditer(r"\S+", before)], after.split()
    rewritten, old_at, new_at = [], 0, 0
    for block in LCSseq.editops(before.split(), new).as_matching_blocks():
        if block.a > old_at:
            rewritten.append(((spans[old_at][0], spans[block.a - 1][1]), " ".join(new[new_at : block.b])))
        old_at, new_at = block.a + block.size, block.b + block.size
    return rewritten
