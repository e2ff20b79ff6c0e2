"""What a search found: as a table, a config, a plot and MLflow runs."""

import json
import shlex
from dataclasses import asdict, dataclass
from typing import Any

import polars as pl
import yaml
from rich.console import Console

from advbench.core.files import replacing, write_json
from advbench.core.types import Finding
from advbench.messages.progress import log
from advbench.reports.plots import scatter
from advbench.reports.tables import Name, Table, figure
from advbench.reports.terminal import print_table
from advbench.results import tracking
from advbench_tuning.spaces import Point
from advbench_tuning.study import Study
from advbench_tuning.trial import Figures

BEST_FILE, PLOT_FILE, TRIALS_FILE = "best.yaml", "trials.svg", "trials.json"
_CARRIED_OPTIONS = (
    "defense",
    "attack",
    "dataset",
    "data_dir",
    "split",
    "model",
    "no_train",
    "harmful",
    "threshold",
    "at_fpr",
    "seed",
)


@dataclass(frozen=True)
class TrialResult:
    number: int
    parameters: Point
    status: str
    n: int | None
    cla: float | None
    caa: float | None
    errors: int | None
    score: float | None
    error: str | None
    held: float | None = None
    void: str | None = None
    fpr: float | None = None

    @property
    def summary(self) -> str:
        if self.error:
            return f"failed ({self.error})"
        return f"CLA {self.cla:.1f}, held {self.held:.1f} on {self.n} examples, {self.status}"


@dataclass(frozen=True)
class SearchResult:
    trials: list[TrialResult]
    floor: float
    control: Figures | None
    ceiling: float = 100
    """On a filter's false positives."""

    def breach(self, trial: TrialResult) -> str | None:
        """Return which limit on ordinary texts `trial` breaks, if any."""
        if trial.cla is not None and trial.cla < self.floor:
            return "under the floor"
        return "too many false positives" if (trial.fpr or 0) > self.ceiling else None

    @property
    def best(self) -> TrialResult | None:
        """Of the trials that saw the whole sample, learned, and kept the limits. CAA and then CLA break a tie."""
        kept = [t for t in self.trials if t.status == "finished" and not (t.void or self.breach(t))]
        return max(kept, key=lambda trial: (trial.held, trial.caa, trial.cla), default=None)

    @property
    def findings(self) -> list[Finding]:
        """Why there is no winner."""
        ran = [trial for trial in self.trials if not trial.error]
        if self.best:
            return []
        if ran and all(trial.void for trial in ran):
            evidence = f"No trial learned the task, so no config was written. {ran[0].void}"
            return [
                Finding("no-trial-learned", evidence, "Train longer, raise the learning rate, or check the labels.")
            ]
        if any((trial.fpr or 0) > self.ceiling for trial in ran):
            evidence = f"No trial kept its recall with at most {self.ceiling:.1f}% false positives."
            return [Finding("over-the-ceiling", evidence, "Compare at equal ones with --at-fpr, or change --space.")]
        evidence = "No trial kept the floor on clean accuracy, so no config was written."
        return [Finding("under-the-floor", evidence, "Lower --min-cla or change --space.")]

    def table(self) -> pl.DataFrame:
        """A row for each trial, with a column for each parameter."""
        rows = [trial.parameters | asdict(trial) for trial in self.trials]
        return pl.DataFrame(rows, infer_schema_length=None).drop("parameters")

    def as_dict(self) -> dict[str, Any]:
        return asdict(self) | {"best": self.best and self.best.number, "findings": list(map(asdict, self.findings))}


def write_outcome(study: Study, outcome: SearchResult) -> None:
    write_json(study.folder / TRIALS_FILE, outcome.as_dict())
    points = [("none", outcome.control.cla, outcome.control.held)] if outcome.control else []
    points += [
        (f"{_shown(trial.parameters)} (n={trial.n})", trial.cla, trial.held)
        for trial in outcome.trials
        if trial.cla is not None and trial.held is not None
    ]
    with replacing(study.folder / PLOT_FILE) as scratch:
        scratch.write_text(scatter(points, "Held on validation data", outcome.floor), encoding="utf-8")
    best = study.folder / BEST_FILE
    if outcome.best is None:
        if best.exists():
            best.replace(best.with_name("earlier-best.yaml"))
        return
    with replacing(best) as scratch:
        scratch.write_text(yaml.safe_dump(_config(study, outcome.best.parameters), sort_keys=False), encoding="utf-8")
    if objects := _given_as_objects(study):
        log.info(
            "Measure the winner on test data with advbench.run(config=%r), and your %s.", str(best), ", ".join(objects)
        )
    else:
        log.info("Measure the winner on test data with: advbench run --config %s", shlex.quote(str(best)))


def print_outcome(console: Console, outcome: SearchResult, as_json: bool) -> None:
    if as_json:
        print(json.dumps(outcome.as_dict(), indent=1))
        return
    names = ("Trial", "Parameters", "Examples", "CLA", "Held", "CAA", "Status")
    table = Table("The search, on validation data", [("", name) for name in names])
    for trial in outcome.trials:
        fault = "did not learn" if trial.void else outcome.breach(trial)
        status = "best" if trial is outcome.best else ", ".join(filter(None, [trial.status, fault]))
        figures = figure([trial.n], digits=0), figure([trial.cla]), figure([trial.held]), figure([trial.caa])
        table.rows.append([Name(str(trial.number)), Name(_shown(trial.parameters)), *figures, Name(status)])
    table.remarks = [
        "Trials are ranked by held, the share of examples that no direct attack breaks.",
        f"The floor on CLA is {outcome.floor:.1f}."
        + f" False positives may be {outcome.ceiling:.1f} at most." * (outcome.ceiling < 100),
    ]
    print_table(console, table)


def track(study: Study, key: str, trial: TrialResult) -> None:
    with tracking.tolerating_failure():
        tracker = tracking.Tracker(f"tune {study.defense}", f"tune-{key}")
        params = {"defense": study.defense} | {f"defense.{name}": value for name, value in trial.parameters.items()}
        numbers = {name: getattr(trial, name) for name in ("n", "cla", "caa", "held", "errors", "score", "fpr")}
        name = f"{study.defense} / trial {trial.number}"
        if run_id := tracker.log_child(name, f"trial-{trial.number}", params, numbers, {"status": trial.status}):
            tracker.finish(run_id)


def _shown(point: Point) -> str:
    return " ".join(f"{key}={value}" for key, value in point.items())


def _given_as_objects(study: Study) -> list[str]:
    options = study.request.options
    things = {key: getattr(options, key) or () for key in ("defense", "attack", "dataset", "model")}
    return [key for key, given in things.items() if not all(isinstance(thing, str) for thing in given)]


def _config(study: Study, point: Point) -> dict[str, Any]:
    """An object cannot be written. In its place stands a name that is refused, so that no default is taken for it."""
    objects = _given_as_objects(study)
    config = study.request.with_settings(study.settings(point)).as_config(
        k for k in _CARRIED_OPTIONS if k not in objects
    )
    return config | {key: f"./your-{key}-object" for key in objects}
