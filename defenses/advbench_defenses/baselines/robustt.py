"""RobustT: robust lottery tickets (Zheng et al., 2022).

The authors attack several tickets and choose among them. This trains one, and leaves the choice to `advbench tune`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.functional import cross_entropy

from advbench.plugin import Classifier, Example, Objective, Padded, Phase, Range, Space, Step
from advbench_defenses.baselines.freelb import FreeAscent, FreeLB
from advbench_defenses.baselines.subnetworks import confine_gradients, highest, shaped_like

# The hard concrete distribution: its temperature, and the interval that it is stretched to before clipping.
_TEMPERATURE, _LOW, _HIGH = 2 / 3, -0.1, 1.1
_FIRST_SCORE = math.log(5)
_PENALTY_STARTS, _PENALTY_RISES_FOR = 0.1, 0.3


class RobustT(FreeLB):
    """Searches a fine-tuned model for the weights that resist FreeLB, and fine-tunes anew with only those."""

    search_space: ClassVar[Space] = {"sparsity": (0.2, 0.3, 0.4), "search_learning_rate": Range(0.02, 0.2, log=True)}

    sparsity: float = Field(default=0.3, ge=0, lt=1)
    """The share of the linear layers' weights that is removed."""
    search_epochs: int = Field(default=20, ge=1)
    """Epochs of the search, each of `steps` passes."""
    search_learning_rate: float = Field(default=0.1, gt=0)
    """The peak learning rate of the weights' scores."""
    gate_penalty: float = Field(default=0.5, ge=0)
    """The final weight, in the search's loss, of the expected share of open gates."""

    def objective(self) -> Objective:
        search = self.steps, self.step_size, self.start_size, self.radius, self.gate_penalty
        return Ticket(self.sparsity, GateSearch(*search), self.search_epochs, self.search_learning_rate)


def prunable(classifier: Classifier) -> dict[str, Tensor]:
    """Return the matrices of the encoder and its pooler, by their names in the classifier."""
    modules = [module for module in classifier.model.base_model.modules() if not isinstance(module, nn.Embedding)]
    matrices = {weight for module in modules for weight in module.parameters(recurse=False) if weight.ndim == 2}
    return {name: weight for name, weight in classifier.named_parameters() if weight in matrices}


def gates(scores: Tensor, uniform: Tensor) -> Tensor:
    """Return hard concrete samples between 0 and 1, from the gates' scores and uniform draws."""
    return (_LOW + (_HIGH - _LOW) * ((uniform.logit(1e-6) + scores) / _TEMPERATURE).sigmoid()).clamp(0, 1)


@dataclass(frozen=True)
class GateSearch(FreeAscent):
    """FreeLB's loss on the frozen model, with a random gate on each weight. Only the gates' scores train."""

    penalty: float

    @property
    def passes_per_step(self) -> float:
        return 2 * self.steps

    def before_training(self, classifier: Classifier, train: Sequence[Example], step: Step) -> Sequence[Example]:
        entries = sum(weight.numel() for weight in prunable(classifier).values())
        step.memory["scores"] = torch.full((entries,), _FIRST_SCORE, device=classifier.device)
        return train

    def trained_weights(self, classifier: Classifier, step: Step) -> dict[Tensor, float]:
        return {step.memory["scores"]: 1}

    def loss(self, classifier: Classifier, batch: Padded, labels: Tensor, step: Step) -> Tensor:
        open_share = (step.memory["scores"] - _TEMPERATURE * math.log(-_LOW / _HIGH)).sigmoid().mean()
        risen = min(1, max(0, (step.progress - _PENALTY_STARTS) / _PENALTY_RISES_FOR))
        return super().loss(classifier, batch, labels, step) + self.penalty * risen * open_share

    def loss_at(self, classifier: Classifier, batch: Padded, labels: Tensor, offset: Tensor, step: Step) -> Tensor:
        weights, scores = prunable(classifier), step.memory["scores"]
        stream = torch.Generator(scores.device).manual_seed(int(step.batch_rng.integers(2**63)))
        drawn = gates(scores, torch.rand(scores.shape, generator=stream, device=scores.device))
        pairs = zip(weights.items(), shaped_like(weights.values(), drawn), strict=True)
        gated = {name: weight * gate for (name, weight), gate in pairs}
        return cross_entropy(functional_call(classifier, gated, (batch, classifier.embed(batch) + offset)), labels)


@dataclass(frozen=True)
class Ticket(Objective):
    """Fine-tunes, searches for a subnetwork, and fine-tunes that alone from the pre-trained weights."""

    sparsity: float
    search: GateSearch
    search_epochs: int
    search_learning_rate: float

    def prepare(self, classifier: Classifier, train: Sequence[Example]) -> dict[str, Tensor]:
        """The pre-trained weights."""
        return {name: weight.to("cpu", copy=True) for name, weight in classifier.state_dict().items()}

    def training_phases(self) -> Sequence[Phase]:
        return (
            Phase("plain", Objective()),
            Phase("search", self.search, self.search_epochs, self.search_learning_rate, is_validated=False),
            Phase("", self),
        )

    @torch.no_grad()
    def before_training(self, classifier: Classifier, train: Sequence[Example], step: Step) -> Sequence[Example]:
        ticket = step.memory["ticket"] = ~highest(-step.memory.pop("scores"), self.sparsity)
        classifier.load_state_dict(step.tools)
        weights = prunable(classifier).values()
        for weight, is_kept in zip(weights, shaped_like(weights, ticket), strict=True):
            weight.mul_(is_kept)
        return train

    def adjust_gradients(self, classifier: Classifier, step: Step) -> None:
        confine_gradients(prunable(classifier).values(), step.memory["ticket"])
        step.clip()
