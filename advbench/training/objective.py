"""What a defense may change about training."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from advbench.models.tokens import Encoded, Tokens

if TYPE_CHECKING:
    from torch import Tensor

    from advbench.models.batches import Padded
    from advbench.models.classifier import Classifier


@dataclass(frozen=True)
class Step:
    rng: np.random.Generator
    progress: float
    """The share of the planned steps that is done."""


@dataclass(frozen=True)
class Objective:
    """Plain fine-tuning. Subclass it as a frozen dataclass: its class, version and fields name the trained model."""

    version: ClassVar[int] = 1

    def inputs(self, classifier: Classifier, encoded: Sequence[Encoded], step: Step) -> list[Tokens]:
        """What the model is given for each text, in training and in validation."""
        return [text.tokens for text in encoded]

    def loss(self, classifier: Classifier, batch: Padded, labels: Tensor, step: Step) -> Tensor:
        """The mean loss of the batch's examples."""
        from torch.nn.functional import cross_entropy

        return cross_entropy(classifier(batch), labels)
