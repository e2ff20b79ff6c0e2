"""ChildTuning (Xu et al., 2021).

The default share of 30% is our choice. ChildTuning-D takes one more epoch, to measure the Fisher information.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn

from advbench.plugin import Classifier, Defense, Example, InputError, Objective, Phase, Range, Space, Step
from advbench_defenses.baselines.subnetworks import confine_gradients, highest, shaped_like


class ChildTuningF(Defense):
    """ChildTuning-F: each step updates another random part of the weights."""

    search_space: ClassVar[Space] = {"child_share": Range(0.2, 0.4)}

    child_share: float = Field(default=0.3, gt=0, le=1)
    """The share of the weights that get a gradient."""

    def objective(self) -> Objective:
        return TaskFreeChild(self.child_share)


class ChildTuningD(Defense):
    """ChildTuning-D: of the transformer layers, updates only the weights that matter most to the task."""

    search_space: ClassVar[Space] = {"child_share": Range(0.1, 0.3)}

    child_share: float = Field(default=0.3, gt=0, le=1)
    """The share of the layers' weights that get a gradient."""

    def check(self, classifier: Classifier) -> None:
        layer_weights(classifier)

    def objective(self) -> Objective:
        return TaskDrivenChild(self.child_share)


@dataclass(frozen=True)
class TaskFreeChild(Objective):
    """Keeps a random `share` of the gradients in each step, scaled up to make good the rest."""

    share: float

    passes_per_step = 1.2

    def adjust_gradients(self, classifier: Classifier, step: Step) -> None:
        step.clip()
        stream = torch.Generator(classifier.device).manual_seed(int(step.batch_rng.integers(2**63)))
        for weight in classifier.parameters():
            if weight.grad is not None:
                is_kept = torch.rand(weight.shape, generator=stream, device=weight.device) < self.share
                weight.grad.mul_(is_kept).div_(self.share)


def layer_weights(classifier: Classifier) -> list[Tensor]:
    """Return the weights of the transformer layers, and not those of the embeddings, the pooler or the head."""
    stacks = [module for module in classifier.model.base_model.modules() if isinstance(module, nn.ModuleList)]
    if not stacks:
        raise InputError(f"ChildTuning-D finds no layers in '{classifier.source.name}'. Use childtuning-f.")
    return list(nn.ModuleList(stacks).parameters())


@dataclass(frozen=True)
class FisherInformation(Objective):
    """Sums the squared gradients over an epoch, and moves no weight."""

    def before_training(self, classifier: Classifier, train: Sequence[Example], step: Step) -> Sequence[Example]:
        entries = sum(weight.numel() for weight in layer_weights(classifier))
        step.memory["information"] = torch.zeros(entries, device=classifier.device)
        return train

    def adjust_gradients(self, classifier: Classifier, step: Step) -> None:
        weights = layer_weights(classifier)
        for weight, information in zip(weights, shaped_like(weights, step.memory["information"]), strict=True):
            if weight.grad is not None:
                nn.utils.clip_grad_norm_(weight, 1)
                # In half precision a scaled gradient may overflow.
                information.add_(weight.grad.nan_to_num(0, 0, 0).square())
        classifier.zero_grad()


@dataclass(frozen=True)
class TaskDrivenChild(Objective):
    """Measures Fisher information for an epoch, and then updates the `share` of the weights that have the most."""

    share: float

    def training_phases(self) -> Sequence[Phase]:
        return Phase("fisher", FisherInformation(), epochs=1, is_validated=False), Phase("", self)

    def before_training(self, classifier: Classifier, train: Sequence[Example], step: Step) -> Sequence[Example]:
        step.memory["child"] = highest(step.memory.pop("information"), self.share)
        return train

    def adjust_gradients(self, classifier: Classifier, step: Step) -> None:
        step.clip()
        confine_gradients(layer_weights(classifier), step.memory["child"])
