"""How a model's scores become a verdict: the highest score, a filter's threshold, or a sigmoid for each label."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from advbench.core.contracts import Logits, Predictor
from advbench.core.types import Certificate, Suspect, Texts

NO_LABEL = "none"
"""The last class of a multi-label model's data: no label should fire."""

# A probability that equals the threshold blocks, whatever its logarithm is rounded to.
_TIE = 1e-9
_OUT_OF_THE_RACE = 50.0


@dataclass(frozen=True)
class Decision:
    harmful: tuple[int, ...] = ()
    """The classes that a filter blocks. Empty for a model that is no filter."""
    threshold: float | None = None
    multi_label: bool = False

    @property
    def is_plain(self) -> bool:
        return not (self.harmful or self.multi_label)

    def predicted(self, logits: Logits) -> int:
        """The class that production acts on, for one input."""
        if self.is_plain:
            return int(logits.argmax())
        lead, flagged, passed = self._sides(logits, self.harmful or range(len(logits)))
        return flagged if lead > 0 else passed

    def judged(self, logits: Logits, label: int) -> Logits:
        """Scores for one input whose highest is `label` exactly when the verdict is right for that label.

        So an attack on any classifier is an attack on this decision: a move between harmful classes wins nothing.
        """
        if self.is_plain:
            return logits
        watched = self.harmful or ([label] if label < len(logits) else range(len(logits)))
        lead, flagged, passed = self._sides(logits, watched)
        margin, rival = (lead, passed) if label in watched else (-lead, flagged)
        scores = np.full(len(logits) + self.multi_label, min(margin, 0) - _OUT_OF_THE_RACE)
        scores[label], scores[rival] = margin, 0
        return scores

    def predictor_for(self, predictor: Predictor, label: int) -> Predictor:
        return predictor if self.is_plain else _Judged(predictor, self, label)

    def _sides(self, logits: Logits, watched: Sequence[int]) -> tuple[float, int, int]:
        """How far the watched classes lead, never 0; the best of them; and the class if they do not win."""
        scores = logits.astype(np.float64)
        others = [index for index in range(len(scores)) if index not in watched]
        flagged = max(watched, key=lambda index: scores[index])
        odds = math.log(self.threshold / (1 - self.threshold)) if self.threshold else 0.0
        if self.multi_label:
            return float(scores[flagged] - odds + _TIE) or _TIE, flagged, len(scores)
        passed = max(others, key=lambda index: scores[index])
        if self.threshold is None:
            return float(scores[flagged] - scores[passed]) or math.copysign(_TIE, passed - flagged), flagged, passed
        lead = np.logaddexp.reduce(scores[list(watched)]) - np.logaddexp.reduce(scores[others]) - odds
        return float(lead + _TIE) or _TIE, flagged, passed


class _Judged(Predictor):
    def __init__(self, predictor: Predictor, decision: Decision, label: int) -> None:
        self._predictor, self._decision, self._label = predictor, decision, label

    def logits(self, texts: Sequence[Texts], rng: np.random.Generator) -> Logits:
        return np.array([self._decision.judged(row, self._label) for row in self._predictor.checked_logits(texts, rng)])

    def visible_lengths(self, texts: Texts) -> tuple[int, ...]:
        return self._predictor.visible_lengths(texts)

    def suspects(self, texts: Texts, rng: np.random.Generator) -> list[Suspect] | None:
        return self._predictor.suspects(texts, rng)

    def certificate(self, texts: Texts, rng: np.random.Generator) -> Certificate | None:
        """The predictor's own is about its highest score, which is not this verdict."""
        return None

    def differentiable(self) -> Any:
        return self._predictor.differentiable()

    def rough(self) -> Predictor | None:
        rough = self._predictor.rough()
        return rough and _Judged(rough, self._decision, self._label)

    def cleaner(self) -> Callable[[str], str] | None:
        return self._predictor.cleaner()

    @property
    def classifier(self) -> Any:
        """Attacks that follow gradients read it from a `ClassifierPredictor`."""
        return self.differentiable()
