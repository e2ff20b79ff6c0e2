"""What a defense may change about training."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from advbench.core.contracts import Logits
from advbench.core.settings import TrainSettings
from advbench.core.types import Example
from advbench.models.tokens import Encoded, Tokens

if TYPE_CHECKING:
    from torch import Tensor, nn

    from advbench.models.batches import Padded
    from advbench.models.classifier import Classifier


@dataclass(frozen=True)
class Step:
    """What the training loop hands to each of an objective's methods."""

    rngs: Sequence[np.random.Generator]
    """A stream for each example. Drawing only from these keeps training the same on any number of workers."""
    progress: float = 0.0
    """The share of the planned steps that is done."""
    tools: Any = None
    """What `Objective.prepare` returned."""
    backward: Callable[[Tensor], None] = lambda loss: loss.backward()
    """Adds a loss's gradients now, for an objective that takes several passes."""
    batch_mean: Callable[[Tensor], Tensor] = lambda mean: mean.detach()
    """From a mean over this worker's examples to the mean over the whole batch, without a gradient."""
    spread: Callable[[Callable[[Sequence[Any]], list[Any]], Sequence[Any]], list[Any]] = lambda work, items: work(items)
    """In `before_training` and `examples`, divides work on a list among the workers. All get all the results, in any
    order."""
    memory: dict[str, Tensor] = field(default_factory=dict)
    """Lasts through all steps and phases, and is checkpointed but not stored with the model. Every worker must make
    the same changes to it. Keep its tensors on the classifier's device."""
    examples: Sequence[Example] = ()
    """This worker's examples, one for each of `rngs`."""
    batch_examples: Sequence[Example] = ()
    """Those of the whole batch."""
    batch_rows: Callable[[Tensor], Tensor] = lambda rows: rows
    """From a row for each of `examples` to one for each of `batch_examples`, padded with zeros. Gradients flow back."""
    batch_rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))
    """One stream that every worker shares, for draws that belong to no example."""
    clip: Callable[[], object] = lambda: None
    """In `adjust_gradients`, clips the gradients as the run's settings say."""

    def noise(self, batch: Padded, width: int, *, uniform: bool = False) -> Tensor:
        """Return `width` values for each token of `batch`: standard normal, or `uniform` in [-1, 1]. Padding gets 0."""
        import torch

        if batch.ids.device.type != "cpu":
            return self._noise_on_device(batch, width, uniform)
        noise = np.zeros((*batch.ids.shape, width), dtype=np.float32)
        for row, rng, length in zip(noise, self.rngs, batch.attention.sum(1).tolist(), strict=True):
            shape = (length, width)
            row[:length] = 2 * rng.random(shape, np.float32) - 1 if uniform else rng.standard_normal(shape, np.float32)
        return torch.from_numpy(noise)

    def _noise_on_device(self, batch: Padded, width: int, uniform: bool) -> Tensor:
        """A GPU would wait for the CPU's millions of draws, so each example's stream only seeds its generator."""
        import torch

        noise = torch.zeros((*batch.ids.shape, width), device=batch.ids.device)
        stream = torch.Generator(noise.device)
        for row, rng, length in zip(noise, self.rngs, batch.attention.sum(1).tolist(), strict=True):
            stream.manual_seed(int(rng.integers(2**63)))
            if uniform:
                row[:length].uniform_(-1, 1, generator=stream)
            else:
                row[:length].normal_(generator=stream)
        return noise


@dataclass(frozen=True)
class Objective:
    """Plain fine-tuning. Subclass it as a frozen dataclass: its class, version and fields name the trained model."""

    version: ClassVar[int] = 1
    min_epochs: ClassVar[int] = 1
    """The objective has no effect before this epoch, so no earlier one is kept as the best."""

    @property
    def passes_per_step(self) -> float:
        """Roughly how many plain steps one of this objective's costs, for the estimate of a run's time."""
        return 1

    def heads(self, classifier: Classifier) -> dict[str, nn.Module]:
        """Return new modules to train and store with `classifier`. They are found again in `classifier.heads`."""
        return {}

    def prepare(self, classifier: Classifier, train: Sequence[Example]) -> Any:
        """Return what every step needs, such as a frozen copy of `classifier` or counts over all of `train`."""
        return None

    def training_phases(self) -> Sequence[Phase]:
        """Return trainings of the same classifier, to run one after another. `heads` and `prepare` here serve all."""
        return (Phase("", self),)

    def before_training(self, classifier: Classifier, train: Sequence[Example], step: Step) -> Sequence[Example]:
        """Change `classifier` or fill `step.memory` before the first step.

        Return `train`, or what to train on instead.
        """
        return train

    def after_training(self, classifier: Classifier, train: Sequence[Example], step: Step) -> None:
        """Change the weights of `classifier` at its best epoch, alike on every worker, before they are stored."""

    def trained_weights(self, classifier: Classifier, step: Step) -> dict[Tensor, float]:
        """Return what trains, of `classifier` or `step.memory`, each with a multiple of the learning rate."""
        return {weight: 1 for weight in classifier.parameters() if weight.requires_grad}

    def examples(self, classifier: Classifier, train: Sequence[Example], epoch: int, step: Step) -> Sequence[Example]:
        """Return the examples of `epoch`, counted from 1. There must be as many as in `train`."""
        return train

    def inputs(self, classifier: Classifier, encoded: Sequence[Encoded], step: Step) -> list[Tokens]:
        """Return what `classifier` is given for each text of `encoded`, in training and in validation."""
        return [text.tokens for text in encoded]

    def loss(self, classifier: Classifier, batch: Padded, labels: Tensor, step: Step) -> Tensor:
        """Return the mean loss of `classifier` on the examples of `batch`, whose classes are `labels`."""
        from torch.nn.functional import cross_entropy

        return cross_entropy(classifier(batch), labels)

    def adjust_gradients(self, classifier: Classifier, step: Step) -> None:
        """Change or clip the whole batch's gradients, which `classifier` holds. The optimizer comes next."""
        step.clip()

    def validation_logits(self, classifier: Classifier, encoded: Sequence[Encoded], step: Step) -> Logits:
        """Return the logits for `encoded` that judge an epoch. No predictor gives them, as several share the model."""
        return classifier.logits(self.inputs(classifier, encoded, step))


@dataclass(frozen=True)
class Phase:
    """A part of a training, with an optimizer and a schedule of its own."""

    name: str
    """Shown in its progress bar, and before the names of its curves."""
    objective: Objective
    epochs: int | None = None
    """If not the run's."""
    learning_rate: float | None = None
    """If not the run's."""
    train_size: int | None = None
    """If it takes only so many of the run's examples."""
    is_validated: bool = True
    """If not, it runs all its epochs and keeps the last. For a phase that the classifier's accuracy cannot judge."""

    def settings(self, given: TrainSettings) -> TrainSettings:
        """Return the run's `given` settings with this phase's own."""
        own = {"epochs": self.epochs, "learning_rate": self.learning_rate}
        return given.model_copy(update={name: value for name, value in own.items() if value is not None})
