"""CreAT (Wu et al., 2023).

`tau` weighs each example's cosine against its own loss, so it does not grow with the batch.
"""

from dataclasses import dataclass
from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import cosine_similarity, cross_entropy

from advbench.plugin import Classifier, Defense, Objective, Padded, Range, Space, Step
from advbench_defenses.baselines.ascent import ascend

_START_DEVIATION = 0.01


class CreAT(Defense):
    """Trains on a perturbation that raises the loss and also turns the text's vector."""

    search_space: ClassVar[Space] = {"radius": Range(0.03, 1, log=True), "tau": Range(0.1, 30, log=True)}

    tau: float = Field(default=1, ge=0)
    """The weight of the cosine in the ascent."""
    step_size: float = Field(default=0.1, ge=0)
    """The length of an ascent step."""
    radius: float | None = Field(default=0.1, gt=0)
    """The longest that the perturbation may grow."""

    def objective(self) -> Objective:
        return ContextualizedAscent(self.tau, self.step_size, self.radius)


@dataclass(frozen=True)
class ContextualizedAscent(Objective):
    """The mean of the clean loss and of that after one ascent step, which also turns the text's vector."""

    tau: float
    step_size: float
    radius: float | None

    passes_per_step = 2.7

    def loss(self, classifier: Classifier, batch: Padded, labels: Tensor, step: Step) -> Tensor:
        embeddings = classifier.embed(batch)
        clean_logits, clean_hidden = classifier.encode(batch, embeddings)

        offset = (_START_DEVIATION * step.noise(batch, embeddings.shape[-1])).requires_grad_()
        logits, hidden = classifier.encode(batch, embeddings.detach() + offset)
        moved, clean = (classifier.text_vectors(batch, layers[-1]) for layers in (hidden, clean_hidden))
        likeness = cosine_similarity(moved, clean.detach())
        gain = cross_entropy(logits, labels, reduction="sum") - self.tau * likeness.sum()
        offset = ascend(offset, torch.autograd.grad(gain, offset)[0], self.step_size, self.radius)

        return (cross_entropy(clean_logits, labels) + cross_entropy(classifier(batch, embeddings + offset), labels)) / 2
