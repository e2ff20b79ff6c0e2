"""Flooding, as in Flooding-X (Liu et al., 2022).

It minimises |loss - level| + level. Flooding-X's criterion for the level is unpublished, so the level must be tuned.
"""

from dataclasses import dataclass
from typing import ClassVar

from pydantic import Field
from torch import Tensor

from advbench.plugin import Classifier, Defense, Objective, Padded, Range, Space, Step


class Flooding(Defense):
    """Climbs the loss whenever a batch's is under a level, which flattens the minimum."""

    search_space: ClassVar[Space] = {"level": Range(0.01, 0.4, log=True)}

    level: float = Field(default=0.025, ge=0)
    """The loss that training floats at. It has no effect unless the loss gets that low."""

    def objective(self) -> Objective:
        return Flooded(self.level)


@dataclass(frozen=True)
class Flooded(Objective):
    """The batch's loss, mirrored at `level` where it is under it."""

    level: float

    def loss(self, classifier: Classifier, batch: Padded, labels: Tensor, step: Step) -> Tensor:
        loss = super().loss(classifier, batch, labels, step)
        return (loss - self.level) * (step.batch_mean(loss) - self.level).sign() + self.level
