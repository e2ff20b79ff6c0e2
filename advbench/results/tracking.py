"""The corner that imports MLflow. Its runs are copies: the result folder can rebuild them."""

import json
import os
import re
import tempfile
import textwrap
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from advbench.core.errors import describe
from advbench.core.identity import digest
from advbench.messages.progress import log
from advbench.models.mlflow_access import import_mlflow, tracking_uri
from advbench.results.cell import Cell
from advbench.results.parquet import records_frame, write_frame
from advbench.results.stored import StoredRow

EXPERIMENT = "advbench"
_OF_EVERY_CELL = ("held", "untested", "errors", "succ", "single_draw_caa", "train_seconds", "latency_ms")
_OF_CLASSIFIERS, _OF_FILTERS = ("cla", "caa"), ("recall", "attacked_recall", "fpr")
_OF_SEARCHES = ("out_of_budget", "mean_queries", "mean_forward_passes", "words_changed")
_PARAMS = ("defense", "attack", "mode", "dataset", "model", "seed", "n", "resources", "trained", "harmful", "threshold")
_VIEW = "advbench"
_COLUMN_WIDTHS = {
    "attributes.`Run Name`": 340,
    **{f"metrics.`{name}`": 90 for name in ("held", "cla", "recall", "fpr", "latency_ms")},
    "params.`folder`": 160,
}
_VIEW_STATE = {
    "selectedColumns": list(_COLUMN_WIDTHS),
    "columnOrder": list(_COLUMN_WIDTHS),
    "columnWidths": _COLUMN_WIDTHS,
    # Parents have no figures, and in the order of their start MLflow would fold the children away under them.
    "searchFilter": "tags.`mlflow.parentRunId` != ''",
    "orderByKey": "params.`folder`",
}

Curves = Mapping[str, Sequence[Sequence[float]]]


@contextmanager
def tolerating_failure() -> Iterator[None]:
    """Turn an error in the block into a warning, since MLflow holds only copies."""
    try:
        yield
    except Exception as error:
        log.warning(
            "MLflow failed (%s). The results are safe, and the same command copies them again.", describe(error)
        )


def runs_page() -> str:
    """Return the address, within MLflow's site, of the table of runs. A stored view makes the figures its columns."""
    client, experiment_id = _open_experiment()
    client.set_experiment_tag(experiment_id, f"mlflow.sharedViewState.{_VIEW}", json.dumps(_VIEW_STATE))
    return f"/#/experiments/{experiment_id}/runs?workflowType=machine_learning&viewStateShareKey={_VIEW}"


def _open_experiment() -> tuple[Any, str]:
    """Return a client of the store and the experiment's id. Both are made if they are missing."""
    uri, name = tracking_uri(), os.environ.get("MLFLOW_EXPERIMENT_NAME", EXPERIMENT)
    database = Path(uri.removeprefix("sqlite:///")).absolute() if uri.startswith("sqlite:///") else None
    # Processes that race to create the database corrupt it.
    with FileLock(f"{database}.lock" if database else Path(tempfile.gettempdir()) / f"advbench-{digest(uri)}.lock"):
        client = import_mlflow().MlflowClient(uri)
        if (experiment := client.get_experiment_by_name(name)) is not None:
            if experiment.lifecycle_stage == "active":
                return client, str(experiment.experiment_id)
            # A deleted experiment keeps its name and takes no runs, and only an active one can be renamed.
            client.restore_experiment(experiment.experiment_id)
            client.rename_experiment(experiment.experiment_id, f"{name} (deleted, {experiment.experiment_id})")
            client.delete_experiment(experiment.experiment_id)
        artifacts = str(database.with_name("mlflow-artifacts")) if database else None
        # The tag keeps the experiment out of MLflow's views for generative models.
        tags = {"mlflow.experimentKind": "custom_model_development"}
        return client, str(client.create_experiment(name, artifacts, tags))


class Tracker:
    """A parent run, and children that are found again by their keys, so that repeating a command adds none."""

    def __init__(self, name: str, key: str) -> None:
        self.client, self.experiment_id = _open_experiment()
        self._name = name
        found = self._search(f"tags.`advbench.key` = '{key}'")
        self.parent_id: str = (found[0] if found else self._create(name, {"advbench.key": key})).info.run_id
        self.client.set_terminated(self.parent_id)
        children = self._search(f"tags.`mlflow.parentRunId` = '{self.parent_id}'")
        self._children = {run.data.tags.get("advbench.key"): run for run in children}

    def log_child(
        self,
        name: str,
        key: str,
        params: Mapping[str, object],
        numbers: Mapping[str, float | None],
        tags: Mapping[str, str],
        curves: Curves | None = None,
    ) -> str | None:
        """Return the new run's id, to be passed to `finish`. None if MLflow already has all this."""
        entities = import_mlflow().entities
        params = {**params, "folder": self._name}
        content = digest(name, params, numbers, tags)
        if (old := self._children.get(key)) is not None:
            if old.data.tags.get("advbench.content") == content and old.info.status == "FINISHED":
                return None
            self.client.delete_run(old.info.run_id)
        own_tags = {"advbench.key": key, "advbench.content": content, "mlflow.parentRunId": self.parent_id}
        run_id: str = self._create(name, {**tags, **own_tags}).info.run_id
        points = [(name, 0.0, value) for name, value in numbers.items() if value is not None]
        points += [(name, step, value) for name, curve in (curves or {}).items() for step, value in curve]
        now = int(1000 * time.time())
        self.client.log_batch(
            run_id,
            metrics=[entities.Metric(_allowed(name), value, now, int(step)) for name, step, value in points],
            params=[entities.Param(_allowed(name), str(value)) for name, value in params.items() if value is not None],
        )
        return run_id

    def finish(self, run_id: str) -> None:
        """Mark the run `run_id` as finished."""
        self.client.set_terminated(run_id)

    def log_cells(self, cells: Sequence[Cell], rows: Sequence[StoredRow]) -> None:
        """Log a child run for each of `cells`, with its records and the training curves of its row among `rows`."""
        by_slot = {row.info.slot: row for row in rows}
        for cell, name in zip(cells, run_names(cells), strict=True):
            row = by_slot[cell.dataset, cell.model, cell.defense, cell.seed]
            key = digest(row.info.folder_name, cell.attack, cell.mode, cell.setup.protocol)
            by_budget = [(int(budget), value) for budget, value in _curve(cell).items() if budget != "all"]
            curves = (row.training["curves"] if row.training else {}) | {"threat.accuracy_by_budget": by_budget}
            run_id = self.log_child(name, key, _params(cell), _numbers(cell), _tags(cell), curves)
            if run_id is not None:
                with tempfile.TemporaryDirectory() as folder:
                    path = Path(folder) / "examples.parquet"
                    write_frame(path, records_frame(vars(cell), cell.records))
                    self.client.log_artifact(run_id, str(path))
                self.finish(run_id)

    def _search(self, condition: str) -> list[Any]:
        return list(self.client.search_runs([self.experiment_id], condition, max_results=50_000))

    def _create(self, name: str, tags: Mapping[str, str]) -> Any:
        return self.client.create_run(self.experiment_id, run_name=name, tags=dict(tags))


def run_names(cells: Sequence[Cell]) -> list[str]:
    """Return a name for each cell. MLflow cuts long names, so the parts that differ come first, the shortest first."""
    parts = [[cell.mode, cell.attack, cell.title, cell.model, cell.dataset, f"seed {cell.seed}"] for cell in cells]
    columns = list(zip(*parts, strict=True))
    differing = sorted((names for names in columns if len(set(names)) > 1), key=lambda names: max(map(len, names)))
    # The attack, the defense and the model tell these runs from those of another result folder.
    shared = [names for names in columns[1:4] if len(set(names)) == 1]
    return [" / ".join(name) for name in zip(*differing, *shared, strict=True)]


def _allowed(name: str) -> str:
    return re.sub(r"[^\w.\-]", "_", name)


def _params(cell: Cell) -> dict[str, object]:
    groups = {
        "defense": cell.victim.parameters,
        "attack": cell.setup.protocol["attack"].get("parameters", {}),
        "set": cell.victim.settings,
    }
    return {
        **{name: getattr(cell, name) for name in _PARAMS},
        **{f"{group}.{name}": value for group, values in groups.items() for name, value in values.items()},
        "protocol": f"{cell.setup.protocol['name']}:{digest(cell.setup.protocol)}",
    }


def _numbers(cell: Cell) -> dict[str, float | None]:
    """MLflow lists metrics by name, with NaN where a run lacks one. So all such names sort after `held`."""
    names = _OF_EVERY_CELL + (_OF_FILTERS if cell.blocking.harmful else _OF_CLASSIFIERS)
    numbers = {name: cell.measured(name) for name in names + (_OF_SEARCHES if cell.column.is_queried else ())}
    numbers |= dict(zip(("held_low", "held_high"), cell.figures.held_interval, strict=True))
    numbers |= {f"suspects.{name}": value for name, value in (cell.breakdown.detection or {}).items()}
    numbers |= {f"threat.curve_{budget}": value for budget, value in _curve(cell).items()}
    return numbers | {"replay.f1": cell.breakdown.f1, "findings": len(cell.findings)}


def _curve(cell: Cell) -> dict[str, float]:
    """Replayed texts were made for another model, and say nothing of what a budget buys against this one."""
    return (cell.breakdown.curve or {}) if cell.mode == "direct" else {}


def _tags(cell: Cell) -> dict[str, str]:
    notes = "\n\n".join(f"{finding.code}: {finding.evidence} {finding.remedy}" for finding in cell.findings)
    codes = ", ".join(finding.code for finding in cell.findings)
    made = {f"advbench.{name}": str(value) for name, value in (cell.setup.provenance or {}).items()}
    # Indented, so that the page shows it as text and not as Markdown.
    return made | ({"findings": codes, "mlflow.note.content": textwrap.indent(notes, "    ")} if notes else {})
