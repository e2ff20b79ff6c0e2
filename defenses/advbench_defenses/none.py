"""The control."""

from __future__ import annotations

from typing import TYPE_CHECKING

from advbench.core.contracts import Defense, Predictor, Statistics
from advbench.models.predictor import ClassifierPredictor
from advbench.training.objective import Objective

if TYPE_CHECKING:
    from advbench.models.classifier import Classifier


class Undefended(Defense):
    """Plain fine-tuning. It is in every run as the control."""

    def objective(self) -> Objective:
        return Objective()

    def predictor(self, classifier: Classifier, statistics: Statistics) -> Predictor:
        return ClassifierPredictor(classifier)

    def wrap(self, victim: Predictor, statistics: Statistics) -> Predictor:
        return victim
