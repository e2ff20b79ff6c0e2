"""Keeping some of the texts that an attack tried, by which a later run tells whether the victim is still the same."""

import random
from collections.abc import Callable, Sequence

import numpy as np

from advbench.core.contracts import Logits, Predictor
from advbench.core.types import Texts
from advbench.core.wrappers import Wrapper

_REMEMBERED = 256


class NotingPredictor(Wrapper):
    """Keeps an even sample of all that it is asked. A lost protection shows on those texts, and on no clean one."""

    passes_answers_on = True

    def __init__(self, victim: Predictor, fields: int) -> None:
        super().__init__(victim)
        self._fields = fields
        self._noted: list[Texts] = []
        self._seen = 0
        self._rng = random.Random(0)

    def logits(self, texts: Sequence[Texts], rng: np.random.Generator) -> Logits:
        for each in texts:
            self._note(tuple(each))
        return self.victim.checked_logits(texts, rng)

    def cleaner(self) -> Callable[[str], str] | None:
        """Return the victim's cleaner, noting its texts too: a search does not ask about one that is cleaned away."""
        if (clean := self.victim.cleaner()) is None:
            return None

        def noting(text: str) -> str:
            self._note((text,) * self._fields)
            return clean(text)

        return noting

    def draw(self, count: int) -> list[Texts]:
        """Return up to `count` of the texts so far."""
        return self._rng.sample(self._noted, min(count, len(self._noted)))

    def _note(self, texts: Texts) -> None:
        self._seen += 1
        if len(self._noted) < _REMEMBERED:
            self._noted.append(texts)
        elif (place := self._rng.randrange(self._seen)) < _REMEMBERED:
            self._noted[place] = texts
