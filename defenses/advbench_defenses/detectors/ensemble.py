"""Soft voting among detectors.

The paper averages the scores equally, as `scoring=reaction` does. Mixing ranks, with more weight for FGWS, is ours.
"""

from collections.abc import Callable, Sequence

import numpy as np

from advbench.plugin import Texts, Unit
from advbench_defenses.detectors import Detector

Scale = Callable[[Sequence[float]], list[float]]


def by_range(scores: Sequence[float]) -> list[float]:
    """Return the scores scaled so that the lowest is 0 and the highest 1."""
    low, high = min(scores, default=0), max(scores, default=0)
    return [(score - low) / (high - low) if high > low else 0.0 for score in scores]


def by_rank(scores: Sequence[float]) -> list[float]:
    """Return, for each score, the share of the others that are lower. An equal one counts a half."""
    ordered = np.sort(scores)
    ranks = (np.searchsorted(ordered, scores, "left") + np.searchsorted(ordered, scores, "right") - 1) / 2
    return [float(rank) / max(1, len(scores) - 1) for rank in ranks]


class Ensemble:
    """The weighted mean of the detectors' scores, each scaled to [0, 1] within the input."""

    def __init__(
        self, detectors: Sequence[Detector], scale: Scale = by_range, weights: Sequence[float] | None = None
    ) -> None:
        self._detectors = detectors
        self._scale = scale
        self._weights = weights

    def __call__(self, texts: Sequence[Texts], units: Sequence[Sequence[Unit]]) -> list[list[float]]:
        votes = zip(*(detector(texts, units) for detector in self._detectors), strict=True)
        return [np.average([self._scale(scores) for scores in vote], 0, self._weights).tolist() for vote in votes]
