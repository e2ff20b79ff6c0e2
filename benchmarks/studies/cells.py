"""benchmarks/results/NAME/cells.json: figures and protocol, and no text of a data set."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from advbench.core.errors import InputError
from advbench.core.files import replacing
from advbench.core.registry import CONTROL
from advbench.results.cell import Cell

FORMAT = 1
RESULTS = Path(__file__).parents[1] / "results"

Published = dict[str, Any]
Task = tuple[str, str]


@dataclass(frozen=True)
class Row:
    part: str
    defense: str
    cells: dict[tuple[str, str], Published]
    """By attack and mode."""

    @property
    def shared(self) -> Published:
        """Any cell, for the figures that are the whole row's."""
        return next(iter(self.cells.values()))

    def held(self, attack: str) -> list[bool]:
        """Return for each example whether it withstood `attack`, and the replay of the text that broke `none`."""
        direct = self.cells[attack, "direct"]
        replayed = self.cells.get((attack, "transfer"), direct)["verdicts"]
        return [own == 1 and other != 0 for own, other in zip(direct["verdicts"], replayed, strict=True)]


def as_published(cell: Cell, machine: str) -> Published:
    """A finding's evidence may quote a text, so only its code is kept.

    The accuracies serve paired tests. An example's verdict is 1 if it held, 0 if it fell, and null if that is unknown.
    """
    values = cell.as_dict() | {
        "findings": [finding.code for finding in cell.findings],
        "machine": machine,
        "accuracies": [_short(record.accuracy) for record in cell.records],
        "verdicts": [int(record.held) if record.outcome.has_verdict else None for record in cell.records],
    }
    return dict(json.loads(json.dumps(values)))


def _short(share: float) -> float:
    return int(share) if share in (0, 1) else round(share, 4)


def read_cells(path: Path) -> list[Published]:
    if not path.exists():
        return []
    content = json.loads(path.read_bytes())
    if content["format"] != FORMAT:
        raise InputError(f"{path} has format {content['format']}; this reads {FORMAT}. Update your checkout.")
    return list(content["cells"])


def write_cells(path: Path, cells: Sequence[Published]) -> None:
    """A line for each cell, so that a change shows which cells it touches."""
    lines = ",\n".join(json.dumps(cell, separators=(",", ":")) for cell in cells)
    with replacing(path) as scratch:
        scratch.write_text(f'{{"format": {FORMAT}, "cells": [\n{lines}\n]}}\n', encoding="utf-8")


def merged(old: Sequence[Published], new: Sequence[Published], *, is_one_table: bool) -> list[Published]:
    """Return the `new` cells, and those `old` rows that have no new namesake and may stand in a table with them.

    Each part has tables of its own, unless the whole study `is_one_table`.
    """
    replaced = {row_key(cell) for cell in new}
    tasks = {(cell["part"], _task(cell)) for cell in (*old, *new)}
    replaced |= {row_key(cell) for cell in old if any(_differ(cell, other, is_one_table, tasks) for other in new)}
    kept = [cell for cell in old if row_key(cell) not in replaced]
    return sorted([*kept, *new], key=lambda cell: (cell["part"], cell["defense"] != CONTROL, cell["defense"]))


def row_key(cell: Published) -> tuple[str, str, int]:
    """Return the part, the defense and the seed of `cell`."""
    return cell["part"], cell["defense"], cell["seed"]


def _differ(old: Published, new: Published, is_one_table: bool, tasks: set[tuple[str, Task]]) -> bool:
    """Whether two cells of one table have different protocols. A worst case's follows from those of its attacks.

    `tasks` pairs each part with what it is or was measured on, so parts that shared a task leave it together.
    """
    is_same_part = old["part"] == new["part"]
    if not (is_same_part or is_one_table):
        return False
    is_same_task = (new["part"], _task(old)) in tasks
    is_same_attack = old["attack"] == new["attack"] and old["mode"] != "both"
    return (is_same_task and _sample(old) != _sample(new)) or (is_same_attack and _attack(old) != _attack(new))


def _task(cell: Published) -> Task:
    return cell["dataset"], cell["model"]


def _sample(cell: Published) -> tuple[object, ...]:
    return cell["model"], cell["data"], cell["settings"].get("train_size"), cell["protocol"]["sample"]


def _attack(cell: Published) -> tuple[object, ...]:
    return cell["protocol"]["name"], cell["protocol"]["attack"]


def all_rows(study: str) -> list[Row]:
    rows: dict[tuple[str, str, int], Row] = {}
    for cell in read_cells(RESULTS / study / "cells.json"):
        row = rows.setdefault(row_key(cell), Row(cell["part"], cell["defense"], {}))
        row.cells[cell["attack"], cell["mode"]] = cell
    return list(rows.values())


def rows_of(study: str, part: str) -> dict[str, Row]:
    """For a part with one seed, by defense."""
    return {row.defense: row for row in all_rows(study) if row.part == part and row.shared["seed"] == 0}
