"""The base of defenses that change training alone."""

from advbench.core.contracts import Defense, Predictor, Statistics
from advbench.models.classifier import Classifier
from advbench.models.predictor import ClassifierPredictor


class TrainingOnly(Defense):
    def predictor(self, classifier: Classifier, statistics: Statistics) -> Predictor:
        return ClassifierPredictor(classifier)
