"""One trial: a point of the space, measured at ever greater cost until it is stopped or done."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Self

from filelock import FileLock

from advbench.core.errors import describe
from advbench.core.identity import digest
from advbench.pipeline.executor import Executor
from advbench.pipeline.plan import Plan
from advbench.pipeline.reuse import review
from advbench.pipeline.schedule import Schedule
from advbench.results.cell import Cell
from advbench.results.folder import MODELS
from advbench.results.gate import NOT_A_CLASSIFIER
from advbench.results.store import Store
from advbench.results.summary import summarize
from advbench_tuning.spaces import Point
from advbench_tuning.study import Rung, Study

FAILED = -200.0
"""Under any score that a trial which ran can have."""


@dataclass(frozen=True)
class Figures:
    """The worst case over the direct attacks, in percent, as a mean over data sets and seeds."""

    cla: float
    caa: float
    errors: int
    held: float
    void: str | None
    """Why the figures mean nothing, as for a model that answers at chance."""
    fpr: float | None = None

    @classmethod
    def of(cls, cells: Sequence[Cell]) -> Self:
        """Return the means over `cells`."""
        cla, caa, held = (fmean(getattr(cell, name) for cell in cells) for name in ("cla", "caa", "held"))
        void = next((f.evidence for cell in cells for f in cell.findings if f.code in NOT_A_CLASSIFIER), None)
        rates = [cell.blocking.fpr for cell in cells if cell.blocking.fpr is not None]
        return cls(cla, caa, sum(cell.tally.errors for cell in cells), held, void, fmean(rates) if rates else None)


@dataclass(frozen=True)
class TrialResult:
    """How far a trial came, and its `Figures` there. `status` is finished, stopped early or failed."""

    number: int
    parameters: Point
    status: str
    n: int | None = None
    cla: float | None = None
    caa: float | None = None
    errors: int | None = None
    score: float | None = None
    error: str | None = None
    held: float | None = None
    void: str | None = None
    fpr: float | None = None
    training: int | None = None
    """The percentage of the training examples that its model saw."""

    def __str__(self) -> str:
        if self.error:
            return f"failed ({self.error})"
        short = f" after {self.training}% of the training" * (self.training != 100)
        return f"CLA {self.cla:.1f}, held {self.held:.1f} on {self.n} examples{short}, {self.status}"


@dataclass(frozen=True)
class Limits:
    """What a winner must keep on ordinary texts: a floor on CLA, and a ceiling on a filter's false positives."""

    floor: float
    ceiling: float = 100

    def score(self, trial: TrialResult) -> float:
        """Return what the search maximises: held. Outside the limits it is negative, which leads the search back."""
        if trial.cla is None or trial.held is None:
            return FAILED
        if trial.void:
            return trial.cla - 100 - self.floor / 100
        shortfall = max(self.floor - trial.cla, (trial.fpr or 0) - self.ceiling)
        return trial.held if shortfall <= 0 else -shortfall

    def moved(self, early: TrialResult, final: TrialResult) -> Self:
        """Return the limits for an early rung, given the defaults' results there and at their end.

        They move as the defaults do, and the floor gives way by a standard error, so that one example stops no trial.
        """
        cla, fpr = ((getattr(early, name) or 0) - (getattr(final, name) or 0) for name in ("cla", "fpr"))
        luck = 50 / math.sqrt(early.n or 1)
        return replace(self, floor=self.floor + cla - luck, ceiling=self.ceiling + fpr)


def measure(study: Study, plan: Plan, folder: Path, executor: Executor) -> list[Cell]:
    """Carry out `plan` in the result folder `folder`, and return its worst case for each data set and seed."""
    store, models = Store(folder), study.folder / MODELS
    found = review(plan, store, models)
    with store.writing():
        found.set_aside()
        cells = summarize(Schedule(plan, store, models, executor).fill())
    return [cell for cell in cells if cell.mode == "both"]


def measure_point(study: Study, point: Point, rung: Rung, executor: Executor) -> list[Cell]:
    """Train at `point` unless another trial has, attack the rung's sample, and return the worst cases."""
    point = study.shortened(point, rung.training)
    folder = study.folder / "trials" / digest(study.defense, study.defaults | point)
    # Two trials may draw the same point.
    with FileLock(folder.with_suffix(".lock")):
        return measure(study, study.plan(point, rung.examples), folder, executor)


def attempt(study: Study, point: Point, rung: Rung, executor: Executor) -> TrialResult:
    """Return the result of a trial that ends at `rung`, without its number and score. {} is the defaults."""
    parameters = study.defaults | point
    try:
        figures = Figures.of(measure_point(study, point, rung, executor))
    except Exception as error:
        return TrialResult(0, parameters, "failed", error=describe(error))
    status = "finished" if rung == study.rungs[-1] else "stopped early"
    return TrialResult(0, parameters, status, rung.examples, training=rung.training, **vars(figures))


def try_defaults(study: Study, limits: Limits, executor: Executor) -> list[tuple[Rung, Limits, TrialResult]]:
    """Measure the defaults, and return the rungs that trials will climb, each with its limits and the defaults' result.

    A rung at which the defaults have not learned the task says nothing of other trials either, and is left out.
    """
    results = {rung: attempt(study, {}, rung, executor) for rung in study.rungs}
    final, ladder = results[study.rungs[-1]], []
    for rung, result in results.items():
        if result is final or not (result.void or result.error or final.error):
            own = limits if result is final else limits.moved(result, final)
            ladder.append((rung, own, replace(result, score=own.score(result))))
    return ladder
