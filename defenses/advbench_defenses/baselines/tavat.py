"""TAVAT: token-aware virtual adversarial training (Li and Qiu, 2021).

It follows TextDefender's code, which adds to the table's rows. Padding is never perturbed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from advbench.plugin import Classifier, Defense, Example, Objective, Padded, Range, Space, Step
from advbench_defenses.baselines.ascent import ascend, shrinkage, start_scale

_TINY = 1e-20


class TAVAT(Defense):
    """FreeLB with a second perturbation for each token, which starts from what that token has gathered so far."""

    search_space: ClassVar[Space] = {"step_size": Range(0.01, 0.3, log=True), "radius": Range(0.1, 2, log=True)}

    steps: int = Field(default=2, ge=1)
    """Passes for each batch."""
    step_size: float = Field(default=0.05, ge=0)
    """The length of an ascent step, for the text and for each token."""
    start_size: float = Field(default=0.2, ge=0)
    """The scale of the random start, and of the table's first values."""
    radius: float | None = Field(default=0.5, gt=0)
    """The longest that the two perturbations together may grow."""

    def objective(self) -> Objective:
        return TokenAware(self.steps, self.step_size, self.start_size, self.radius)


@dataclass(frozen=True)
class TokenAware(Objective):
    """The mean of the losses along an ascent of two perturbations: one of the text, and one of each token."""

    steps: int
    step_size: float
    start_size: float
    radius: float | None

    @property
    def passes_per_step(self) -> float:
        return self.steps

    def before_training(self, classifier: Classifier, train: Sequence[Example], step: Step) -> Sequence[Example]:
        tokens, width = classifier.model.get_input_embeddings().weight.shape
        table = torch.from_numpy(2 * step.batch_rng.random((tokens, width), np.float32) - 1)
        step.memory["table"] = (table * self.start_size / width**0.5).to(classifier.device)
        return train

    def loss(self, classifier: Classifier, batch: Padded, labels: Tensor, step: Step) -> Tensor:
        table = step.memory["table"]
        width = table.shape[1]
        of_text = step.noise(batch, width, uniform=True) * start_scale(batch, width, self.start_size)
        of_tokens = table[batch.ids] * batch.attention[..., None]
        of_tokens /= step.batch_rows(of_tokens.square().sum((1, 2))).sum().sqrt().clamp(min=_TINY)

        def loss_at(offset: Tensor) -> Tensor:
            return cross_entropy(classifier(batch, classifier.embed(batch) + offset), labels) / self.steps

        earlier = torch.zeros((), device=table.device)
        for _ in range(self.steps - 1):
            offset = (of_text + of_tokens).requires_grad_()
            step.backward(loss := loss_at(offset))
            assert offset.grad is not None
            earlier, (of_text, of_tokens) = earlier + loss.detach(), self.climb(of_text, of_tokens, offset.grad)
        # Unlike `index_add_`, this sums a repeated token's rows in one order on every GPU.
        table.index_put_((step.batch_rows(batch.ids),), step.batch_rows(of_tokens), accumulate=True)
        return earlier + loss_at(of_text + of_tokens)

    def climb(self, of_text: Tensor, of_tokens: Tensor, gradient: Tensor) -> tuple[Tensor, Tensor]:
        """Return both perturbations after one step along the gradient, together within the radius."""
        of_text = ascend(of_text, gradient, self.step_size, None)
        of_tokens = of_tokens + self.step_size * normalize(gradient.nan_to_num(0, 0, 0), dim=2, eps=_TINY)
        lengths = of_tokens.norm(dim=2, keepdim=True)
        of_tokens = of_tokens * lengths / lengths.amax(1, keepdim=True).clamp(min=_TINY)
        factor = 1 if self.radius is None else shrinkage(of_text + of_tokens, self.radius)
        return of_text * factor, of_tokens * factor
