"""What a search found: as a table, a config, a plot and MLflow runs."""

import json
import shlex
import textwrap
from dataclasses import asdict, dataclass
from typing import Any

import polars as pl
import yaml
from rich.console import Console
from rich.text import Text

from advbench.core.files import replacing, write_json
from advbench.core.types import Finding
from advbench.messages.escaping import printable
from advbench.messages.progress import log
from advbench.reports.plots import scatter
from advbench.reports.tables import Name, Table, figure
from advbench.reports.terminal import print_table
from advbench.results import tracking
from advbench_tuning.lead import Lead
from advbench_tuning.spaces import Point
from advbench_tuning.study import Study
from advbench_tuning.trial import Figures, TrialResult

BEST_FILE, PLOT_FILE, TRIALS_FILE = "best.yaml", "trials.svg", "trials.json"
# MLflow's comparison page opens on the metric that was logged first.
_TRACKED = ("held", "cla", "caa", "fpr", "n", "training", "errors", "score")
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
class SearchResult:
    """The trials of a search, of which the first is the defaults, and the limits that a winner had to keep."""

    trials: list[TrialResult]
    floor: float
    control: Figures | None
    ceiling: float = 100
    """On a filter's false positives."""
    lead: Lead | None = None
    """Of the winner over the defaults. None if the defaults won or failed."""

    def breach(self, trial: TrialResult) -> str | None:
        """Return why a finished `trial` cannot win, if it cannot."""
        if trial.void:
            return "did not learn"
        if trial.cla is not None and trial.cla < self.floor:
            return "under the floor"
        return "too many false positives" if (trial.fpr or 0) > self.ceiling else None

    @property
    def best(self) -> TrialResult | None:
        """Of the trials that finished, learned and kept the limits. CAA, CLA and then the defaults break a tie."""
        kept = [t for t in self.trials if t.status == "finished" and not self.breach(t)]
        return max(kept, key=lambda trial: (trial.held, trial.caa, trial.cla), default=None)

    @property
    def verdict(self) -> str:
        """What the search has shown, and first of all whether that may be chance."""
        best, lead, defaults = self.best, self.lead, self.trials[0]
        if best is None:
            return "No trial qualifies."
        if best is defaults:
            return f"The defaults stay: no trial that kept the limits did better on {best.n} validation examples."
        if lead is None:
            return f"Trial {best.number} was not compared with the defaults, which {defaults}."
        if lead.is_within_chance:
            opening = f"Within chance: trial {best.number} is not shown to hold more than the defaults."
        else:
            opening = f"Trial {best.number} holds {'more' if lead.held.interval[0] > 0 else 'less'} than the defaults."
        fault = f" The defaults do not qualify: {breach}." if (breach := self.breach(defaults)) else ""
        figures = f"On {lead.n} validation examples that did not choose it, held is {lead.held}, and CLA {lead.cla}."
        return f"{opening} {figures}{fault}"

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
        """Return a row for each trial, with a column for each parameter."""
        rows = [trial.parameters | asdict(trial) for trial in self.trials]
        return pl.DataFrame(rows, infer_schema_length=None).drop("parameters")

    def as_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        derived = {"best": self.best and self.best.number, "findings": list(map(asdict, self.findings))}
        return {"verdict": self.verdict} | asdict(self) | derived

    def __repr__(self) -> str:
        return f"{self.verdict}\n{self.table()}"


def write_outcome(study: Study, outcome: SearchResult) -> None:
    """Write the trials, their plot and the winner's config into the study's folder."""
    write_json(study.folder / TRIALS_FILE, outcome.as_dict())
    points = [("none", outcome.control.cla, outcome.control.held)] if outcome.control else []
    points += [
        (_shown(trial) + ", stopped early" * (trial.status != "finished"), trial.cla, trial.held)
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
    config = _config(study, {} if outcome.best is outcome.trials[0] else outcome.best.parameters)
    comment = textwrap.indent(textwrap.fill(printable(outcome.verdict), 100), "# ")
    with replacing(best) as scratch:
        scratch.write_text(f"{comment}\n{yaml.safe_dump(config, sort_keys=False)}", encoding="utf-8")
    if objects := _given_as_objects(study):
        log.info(
            "Measure the winner on test data with advbench.run(config=%r), and your %s.", str(best), ", ".join(objects)
        )
    else:
        log.info("Measure the winner on test data with: advbench run --config %s", shlex.quote(str(best)))


def print_outcome(console: Console, outcome: SearchResult, as_json: bool) -> None:
    """Print the verdict and then the trials, or all of it as JSON."""
    if as_json:
        print(json.dumps(outcome.as_dict(), indent=1))
        return
    console.print(Text(printable(outcome.verdict), "bold"))
    names = ("Trial", "Parameters", "Training, %", "Examples", "CLA", "Held", "CAA", "Status")
    table = Table("The search, on validation data", [("", name) for name in names])
    for trial in outcome.trials:
        # A trial that was stopped has other examples, or another training, than the limits were set for.
        fault = outcome.breach(trial) if trial.status == "finished" else None
        status = "best" if trial is outcome.best else ", ".join(filter(None, [trial.status, fault]))
        counts = (figure([value], digits=0) for value in (trial.training, trial.n))
        shares = (figure([value]) for value in (trial.cla, trial.held, trial.caa))
        table.rows.append([Name(str(trial.number)), Name(_shown(trial)), *counts, *shares, Name(status)])
    table.remarks = [
        "Trials are ranked by held, the share of examples that no direct attack breaks. "
        "The best one's figure here is flattered by having been picked on these examples.",
        f"The floor on CLA is {outcome.floor:.1f}."
        + f" False positives may be {outcome.ceiling:.1f} at most." * (outcome.ceiling < 100),
    ]
    print_table(console, table)


def track(study: Study, key: str, trial: TrialResult) -> None:
    """Copy `trial` to MLflow, as a run of the search named `key`."""
    with tracking.tolerating_failure():
        tracker = tracking.Tracker(f"tune {study.defense}", f"tune-{key}")
        params = {"defense": study.defense} | {f"defense.{name}": value for name, value in trial.parameters.items()}
        numbers = {name: getattr(trial, name) for name in _TRACKED}
        name = f"{study.defense} / trial {trial.number}" + ", the defaults" * (trial.number == 1)
        if run_id := tracker.log_child(name, f"trial-{trial.number}", params, numbers, {"status": trial.status}):
            tracker.finish(run_id)


def _shown(trial: TrialResult) -> str:
    values = " ".join(f"{key}={value}" for key, value in trial.parameters.items())
    return f"defaults: {values}" if trial.number == 1 else values


def _given_as_objects(study: Study) -> list[str]:
    things = {key: getattr(study.options, key) or () for key in ("defense", "attack", "dataset", "model")}
    return [key for key, given in things.items() if not all(isinstance(thing, str) for thing in given)]


def _config(study: Study, point: Point) -> dict[str, Any]:
    """An object cannot be written. In its place stands a name that is refused, so that no default is taken for it."""
    objects = _given_as_objects(study)
    config = study.request.with_settings(study.settings(point)).as_config(
        k for k in _CARRIED_OPTIONS if k not in objects
    )
    return config | {key: f"./your-{key}-object" for key in objects}
