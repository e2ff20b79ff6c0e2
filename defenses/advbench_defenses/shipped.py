"""Measuring a defense of `advbench_runtime`: the same code that a shipped folder runs."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from advbench.plugin import Logits, Predictor, Suspect, Texts, Wrapper
from advbench_runtime.defense import RuntimeDefense
from advbench_runtime.explaining import differences


class RuntimePredictor(Wrapper):
    """`defense` before `victim`."""

    def __init__(self, victim: Predictor, defense: RuntimeDefense) -> None:
        super().__init__(victim)
        self.defense = defense

    def logits(self, texts: Sequence[Texts], rng: np.random.Generator) -> Logits:
        return self.defense.logits(texts, partial(self.victim.checked_logits, rng=rng))

    def reading(self, texts: Texts, rng: np.random.Generator) -> Texts:
        """Return what the victim is given in place of an input, for the answer that decides."""
        return self.defense.reading(texts, partial(self.victim.checked_logits, rng=rng))

    def suspects(self, texts: Texts, rng: np.random.Generator) -> list[Suspect]:
        return differences(texts, self.reading(texts, rng))

    def visible_lengths(self, texts: Texts) -> tuple[int, ...]:
        """The defense may bring any part of a text before the model."""
        return tuple(map(len, texts))

    def cleaner(self) -> Callable[[str], str] | None:
        """Texts that the victim reads alike may differ to the defense."""
        return None
