"""FAT: fast adversarial training (Yang, Liu and He, 2025).

It ascends in every epoch, and needs two, since the first has no earlier direction to start from. The default step is
that of the authors' IMDB script, which can be so long that MiniLM learns nothing.
"""

from dataclasses import dataclass
from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import cross_entropy, pad

from advbench.plugin import Classifier, Defense, Objective, Padded, Range, Space, Step
from advbench_defenses.baselines.ascent import ascend, start_scale


class FAT(Defense):
    """Trains on one ascent step, which starts in the direction that the example took an epoch before."""

    search_space: ClassVar[Space] = {"step_size": Range(0.02, 1, log=True), "start_size": Range(0.01, 0.5, log=True)}

    step_size: float = Field(default=0.2, ge=0)
    """The length of an ascent step."""
    start_size: float = Field(default=0.05, ge=0)
    """The scale of the random start."""

    def objective(self) -> Objective:
        return RememberedAscent(self.step_size, self.start_size)


@dataclass(frozen=True)
class RememberedAscent(Objective):
    """The loss after one ascent step, from a start with the signs of the example's last gradient."""

    step_size: float
    start_size: float

    min_epochs = 2
    passes_per_step = 2

    def loss(self, classifier: Classifier, batch: Padded, labels: Tensor, step: Step) -> Tensor:
        embeddings = classifier.embed(batch)
        start = self.start(batch, embeddings.shape[-1], step).requires_grad_()
        gain = cross_entropy(classifier(batch, embeddings.detach() + start), labels, reduction="sum")
        (gradient,) = torch.autograd.grad(gain, start)
        remember_signs(gradient, batch, step)
        return cross_entropy(classifier(batch, embeddings + ascend(start, gradient, self.step_size, None)), labels)

    def start(self, batch: Padded, width: int, step: Step) -> Tensor:
        """Return a random perturbation, with the remembered signs for each example that has any."""
        noise = step.noise(batch, width, uniform=True)
        for row, example in zip(noise, step.examples, strict=True):
            if (packed := step.memory.get(example.id)) is not None:
                tokens = row[: len(packed)]
                tokens.copy_(torch.where(_unpacked(packed, width), tokens.abs(), -tokens.abs()))
        return noise * start_scale(batch, width, self.start_size)


def remember_signs(gradient: Tensor, batch: Padded, step: Step) -> None:
    """Keep the signs of each example's gradient in `step.memory`.

    Every worker keeps the whole batch's, since in the next epoch an example may fall to another.
    """
    signs, lengths = step.batch_rows(_packed(gradient > 0)), step.batch_rows(batch.attention.sum(1)).tolist()
    for example, row, length in zip(step.batch_examples, signs, lengths, strict=True):
        step.memory[example.id] = row[:length].clone()


def _bit_values(device: torch.device) -> Tensor:
    return 2 ** torch.arange(8, dtype=torch.uint8, device=device)


def _packed(bits: Tensor) -> Tensor:
    """Eight to a byte, along the last dimension: there is one for every value of every training text."""
    octets = pad(bits, (0, -bits.shape[-1] % 8)).unflatten(-1, (-1, 8))
    packed: Tensor = (octets * _bit_values(bits.device)).sum(-1, dtype=torch.uint8)
    return packed


def _unpacked(packed: Tensor, width: int) -> Tensor:
    return (packed[..., None] & _bit_values(packed.device)).flatten(-2)[..., :width].bool()
