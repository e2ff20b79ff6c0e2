"""Predictors that stand before another."""

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from typing import Any

import numpy as np

from advbench.core.contracts import Logits, Predictor
from advbench.core.types import Certificate, Suspect, Texts
from advbench_runtime.decision import Decision


class Wrapper(Predictor):
    """A predictor that passes everything on to `victim`. A subclass overrides only what it changes."""

    keeps_answers = False
    """Set it in a subclass that caches its victim's answers, which a copy before another victim would share."""

    def __init__(self, victim: Predictor) -> None:
        self.victim = victim

    @property
    def passes_answers_on(self) -> bool:
        """Whether its logits are the victim's own. Only then does a proof about the victim hold for it too."""
        return type(self).logits is Wrapper.logits

    def logits(self, texts: Sequence[Texts], rng: np.random.Generator) -> Logits:
        return self.victim.logits(texts, rng)

    def visible_lengths(self, texts: Texts) -> tuple[int, ...]:
        return self.victim.visible_lengths(texts)

    def suspects(self, texts: Texts, rng: np.random.Generator) -> list[Suspect] | None:
        return self.victim.suspects(texts, rng)

    def certificate(self, texts: Texts, rng: np.random.Generator) -> Certificate | None:
        return self.victim.certificate(texts, rng) if self.passes_answers_on else None

    def blocks_wherever(self, tokens: Iterable[str], text: str, added: int, rng: np.random.Generator) -> bool:
        return self.passes_answers_on and self.victim.blocks_wherever(tokens, text, added, rng)

    def differentiable(self) -> Any:
        return self.victim.differentiable()

    def rough(self) -> Predictor | None:
        if self.keeps_answers or (victim := self.victim.rough()) is None:
            return None
        twin = copy(self)
        twin.victim = victim
        return twin

    def cleaner(self) -> Callable[[str], str] | None:
        return self.victim.cleaner()

    def counters(self) -> dict[str, int]:
        return self.victim.counters()


def judged_for(label: int, predictor: Predictor, decision: Decision) -> Predictor:
    """Return a predictor whose highest score is `label` exactly when `decision` is right about a text of that label."""
    return predictor if decision.is_plain else _Judged(predictor, decision, label)


class _Judged(Wrapper):
    def __init__(self, victim: Predictor, decision: Decision, label: int) -> None:
        super().__init__(victim)
        self._decision, self._label = decision, label

    def logits(self, texts: Sequence[Texts], rng: np.random.Generator) -> Logits:
        return np.array([self._decision.judged(row, self._label) for row in self.victim.checked_logits(texts, rng)])

    def blocks_wherever(self, tokens: Iterable[str], text: str, added: int, rng: np.random.Generator) -> bool:
        return self._label in self._decision.harmful and self.victim.blocks_wherever(tokens, text, added, rng)
