"""Defensive Dual Masking."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from advbench.core.contracts import Defense, Need, Predictor, Statistics
from advbench.core.types import Example
from advbench.models.predictor import ClassifierPredictor
from advbench.models.tokens import Encoded, Tokenizer, Tokens
from advbench.training.objective import Objective, Step
from advbench_defenses.detectors.frequency import count_units, rarity
from advbench_defenses.masking import (
    UnitKind,
    insert_after_first,
    mask_count,
    most_suspicious,
    replace_units,
    units_of,
)

if TYPE_CHECKING:
    from advbench.models.classifier import Classifier


class DDM(Defense):
    """Defensive Dual Masking: train with masks after [CLS], then mask the rarest words at inference."""

    needs = frozenset({Need.MASK_TOKEN, Need.ABSOLUTE_POSITIONS})

    b_m: float = Field(0.2, gt=0, le=1)
    """The masking budget: a text gets ceil(b_m x length) masks in both phases."""
    unit: UnitKind = "word"
    """What is counted and masked: whole words, or word pieces as in the authors' code."""

    def statistics(self, train: Sequence[Example], tokenizer: Tokenizer) -> Statistics:
        return {"counts": count_units(train, tokenizer, self.unit)}

    def objective(self) -> Objective:
        return InsertMasks(self.b_m, self.unit)

    def predictor(self, classifier: Classifier, statistics: Statistics) -> Predictor:
        return MaskRarest(classifier, self.b_m, self.unit, statistics["counts"])


@dataclass(frozen=True)
class InsertMasks(Objective):
    b_m: float
    unit: UnitKind

    def inputs(self, classifier: Classifier, encoded: Sequence[Encoded], step: Step) -> list[Tokens]:
        mask_id = classifier.tokenizer.mask_id
        assert mask_id is not None
        return [
            insert_after_first(text.tokens, mask_count(self.b_m, len(units_of(text, self.unit))), mask_id)
            for text in encoded
        ]


class MaskRarest(ClassifierPredictor):
    def __init__(self, classifier: Classifier, b_m: float, unit: UnitKind, counts: Mapping[str, int]) -> None:
        super().__init__(classifier)
        self.b_m = b_m
        self.unit = unit
        self.counts = counts

    def inputs(self, encoded: Sequence[Encoded], rng: np.random.Generator) -> list[Tokens]:
        mask_id = self.classifier.tokenizer.mask_id
        assert mask_id is not None
        masked = []
        for text in encoded:
            units = units_of(text, self.unit)
            suspects = most_suspicious(units, rarity(units, self.counts), mask_count(self.b_m, len(units)))
            masked.append(replace_units(text.tokens, suspects, mask_id))
        return masked
