"""Label smoothing as a defense (Yang et al., 2023)."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

from advbench.plugin import Classifier, Defense, Objective, Padded, Range, Space, Step


class LabelSmoothing(Defense):
    """Trains toward a target that keeps some probability from the true class."""

    search_space: ClassVar[Space] = {"alpha": Range(0.05, 0.45), "adversarial": (False, True)}

    alpha: float = Field(default=0.1, ge=0, lt=1)
    """The share of the target that is spread."""
    adversarial: bool = False
    """Give it to the class that the model finds least likely, not to all alike."""

    def objective(self) -> Objective:
        return Smoothed(self.alpha, self.adversarial)


@dataclass(frozen=True)
class Smoothed(Objective):
    """Cross-entropy against a target that spreads `alpha` of its probability."""

    alpha: float
    adversarial: bool

    def loss(self, classifier: Classifier, batch: Padded, labels: Tensor, step: Step) -> Tensor:
        logits = classifier(batch).float()
        takers = (logits == logits.amin(1, keepdim=True)).float() if self.adversarial else torch.ones_like(logits)
        spread = takers / takers.sum(1, keepdim=True)
        return cross_entropy(logits, (1 - self.alpha) * one_hot(labels, logits.shape[1]) + self.alpha * spread)
