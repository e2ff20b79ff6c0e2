"""MI4D (Hu et al., 2023).

Its own text and code were not available, so this follows the DDM paper's account. Masks may share a gap, and a
prediction is one draw.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from pydantic import Field

from advbench.plugin import (
    ClassifierPredictor,
    Defense,
    Encoded,
    Need,
    Objective,
    Predictor,
    Range,
    Space,
    Statistics,
    Step,
    Tokens,
)

if TYPE_CHECKING:
    from advbench.plugin import Classifier


class MI4D(Defense):
    """Mask insertion for defense: masks go into random gaps, in training and at inference."""

    search_space: ClassVar[Space] = {"mask_rate": Range(0.1, 0.5)}
    needs: ClassVar[frozenset[Need]] = frozenset({Need.MASK_TOKEN})
    randomized: ClassVar[bool] = True

    mask_rate: float = Field(default=0.3, gt=0, le=1)
    """Masks inserted for each word piece of the text."""

    def objective(self) -> Objective:
        return ScatterMasks(self.mask_rate)

    def predictor(self, classifier: Classifier, statistics: Statistics) -> Predictor:
        return _Scattering(classifier, self.mask_rate)


def scatter_masks(classifier: Classifier, text: Encoded, rate: float, rng: np.random.Generator) -> Tokens:
    """Return an input with masks in random gaps, `rate` of them for each word piece.

    These masks have ordinary positions: without any, it would not matter where they stand.
    """
    ids, type_ids = list(text.tokens.ids), list(text.tokens.type_ids)
    count = max(1, round(rate * len(text.pieces())))
    # Only a text that nearly fills the model's own limit is cut to make room.
    if (excess := len(ids) + count - classifier.max_positions) > 0:
        del ids[-1 - excess : -1], type_ids[-1 - excess : -1]
    for gap in sorted(rng.integers(min(1, len(ids) - 1), len(ids), count).tolist(), reverse=True):
        ids.insert(gap, classifier.tokenizer.mask_id)
        type_ids.insert(gap, type_ids[gap])
    return Tokens(ids, type_ids, list(range(len(ids))))


@dataclass(frozen=True)
class ScatterMasks(Objective):
    """Trains on inputs with masks in random gaps."""

    rate: float

    def inputs(self, classifier: Classifier, encoded: Sequence[Encoded], step: Step) -> list[Tokens]:
        return [scatter_masks(classifier, text, self.rate, rng) for text, rng in zip(encoded, step.rngs, strict=True)]


class _Scattering(ClassifierPredictor):
    def __init__(self, classifier: Classifier, rate: float) -> None:
        super().__init__(classifier)
        self.rate = rate

    def inputs(self, encoded: Sequence[Encoded], rng: np.random.Generator) -> list[Tokens]:
        return [scatter_masks(self.classifier, text, self.rate, rng) for text in encoded]
