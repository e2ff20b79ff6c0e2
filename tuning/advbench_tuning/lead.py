"""The winner's lead over the defaults, on examples that had no part in choosing it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Self

from advbench.pipeline.executor import Executor
from advbench.results.cell import Cell
from advbench.results.metrics import Interval, paired_interval
from advbench_tuning.spaces import Point
from advbench_tuning.study import Rung, Study
from advbench_tuning.trial import measure_point


@dataclass(frozen=True)
class Difference:
    """A figure of the defaults and of the winner in percent, with the paired 95% interval of the winner's gain."""

    defaults: float
    winner: float
    interval: Interval

    @classmethod
    def between(cls, defaults: Sequence[float], winner: Sequence[float]) -> Self:
        """Return the difference between two lists of shares, which are of the same examples in the same order."""
        return cls(100 * fmean(defaults), 100 * fmean(winner), paired_interval(defaults, winner))

    def __str__(self) -> str:
        low, high = self.interval
        gain = f"{self.winner - self.defaults:+.1f} points, 95% interval {low:+.1f} to {high:+.1f}"
        return f"{self.winner:.1f} against {self.defaults:.1f} ({gain})"


@dataclass(frozen=True)
class Lead:
    """The winner against the defaults on `n` fresh validation examples."""

    n: int
    held: Difference
    cla: Difference

    @property
    def is_within_chance(self) -> bool:
        """Whether the interval of the gain in held includes 0."""
        return self.held.interval[0] <= 0 <= self.held.interval[1]


def measure_lead(study: Study, winner: Point, executor: Executor) -> Lead:
    """Attack the defaults and `winner` on as many examples again as the search saw, and compare them on those alone."""
    sides = [measure_point(study, point, Rung(2 * study.examples), executor) for point in ({}, winner)]
    held, cla = ([_fresh(cells, study.examples, name) for cells in sides] for name in ("held", "clean_accuracy"))
    return Lead(len(held[0]), Difference.between(*held), Difference.between(*cla))


def _fresh(cells: Sequence[Cell], seen: int, name: str) -> list[float]:
    """Each example's mean over the seeds. The search's sample is the start of this larger one."""
    values = defaultdict(list)
    for cell in cells:
        for record in cell.records[seen:]:
            values[cell.dataset, record.example_id].append(getattr(record, name))
    return [fmean(values[key]) for key in sorted(values)]
