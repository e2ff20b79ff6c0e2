"""FreeLB (Zhu et al., 2020) and FreeLB++ (Li et al., 2021)."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import cross_entropy

from advbench.plugin import Classifier, Defense, Objective, Padded, Range, Space, Step
from advbench_defenses.baselines.ascent import ascend, start_scale


class FreeLB(Defense):
    """Trains on every step of an ascent in the embedding space."""

    search_space: ClassVar[Space] = {"step_size": Range(0.01, 0.3, log=True)}

    steps: int = Field(default=5, ge=1)
    """Passes for each batch."""
    step_size: float = Field(default=0.03, ge=0)
    """The length of an ascent step."""
    start_size: float = Field(default=0.05, ge=0)
    """The scale of the random start."""
    radius: float | None = Field(default=None, gt=0)
    """The longest that the perturbation may grow."""

    def objective(self) -> Objective:
        return FreeAscent(self.steps, self.step_size, self.start_size, self.radius)


class FreeLBPlusPlus(FreeLB):
    """FreeLB++: FreeLB with 30 steps and no radius."""

    steps: int = Field(default=30, ge=1)
    """Passes for each batch."""


@dataclass(frozen=True)
class FreeAscent(Objective):
    """The mean of the losses along an ascent of `steps` steps."""

    steps: int
    step_size: float
    start_size: float
    radius: float | None

    @property
    def passes_per_step(self) -> float:
        return self.steps

    def loss(self, classifier: Classifier, batch: Padded, labels: Tensor, step: Step) -> Tensor:
        width = classifier.embed(batch).shape[-1]
        offset = step.noise(batch, width, uniform=True) * start_scale(batch, width, self.start_size)
        earlier = torch.zeros((), device=offset.device)
        for _ in range(self.steps - 1):
            loss = self.loss_at(classifier, batch, labels, offset.requires_grad_(), step) / self.steps
            step.backward(loss)
            assert offset.grad is not None
            earlier, offset = earlier + loss.detach(), ascend(offset, offset.grad, self.step_size, self.radius)
        return earlier + self.loss_at(classifier, batch, labels, offset, step) / self.steps

    def loss_at(self, classifier: Classifier, batch: Padded, labels: Tensor, offset: Tensor, step: Step) -> Tensor:
        """Return the loss with `offset` added to the word embeddings."""
        return cross_entropy(classifier(batch, classifier.embed(batch) + offset), labels)
