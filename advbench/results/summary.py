"""From stored rows to cells with their findings."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from advbench.core.registry import CONTROL
from advbench.messages.progress import log
from advbench.results import findings
from advbench.results.cell import Cell
from advbench.results.folder import part_folders, read_folder
from advbench.results.stored import StoredRow
from advbench.results.worst_case import with_included, worst_case


def summarize(rows: Sequence[StoredRow], part: str | None = None) -> list[Cell]:
    """Return the finished cells of `rows` with their findings, in a table's order, as those of `part`."""
    measured = [(row, cells) for row in rows if (cells := measure_row(row))]
    controls = {_comparison(row): cells[0].figures.cla for row, cells in measured if row.info.defense == CONTROL}
    summary = []
    for row, cells in measured:
        shared = list(findings.of_row(row, cells[0], controls.get(_comparison(row))))
        english = {cell.info.attack for cell in row.cells.values() if cell.info.english_only}
        for cell in cells:
            summary.append(
                replace(cell, part=part, findings=[*findings.of_cell(cell, cells, cell.attack in english), *shared])
            )
    return sorted(summary, key=_order)


def summarize_folder(folder: Path) -> list[Cell]:
    """Return the finished cells of the result folder `folder`, and those of its parts."""
    own = summarize(read_folder(folder))
    return own + [cell for part in part_folders(folder) for cell in summarize(read_folder(part), part.name)]


def measure_row(row: StoredRow) -> list[Cell]:
    """Return the cells of `row` without their findings. Those of a row that was stopped cover what it reached."""
    if row.profile is None:
        return []
    planned, row = len(row.info.labels), row.first(row.stopped_after or len(row.info.labels))
    for cell in row.cells.values():
        if not (cell.is_whole or cell.is_stage):
            log.warning("%s under %s is unfinished and left out. Run it again.", row.info.defense, cell.info.attack)
    cells = [Cell.measure(row, with_included(cell, row)) for cell in row.cells.values() if cell.is_whole]
    if worst := worst_case(row):
        cells.append(Cell.measure(row, worst.cell).changed(stages=worst.stages))
    return [
        cell if cell.mode == "fixed" or cell.tally.n == planned else cell.changed(planned_n=planned) for cell in cells
    ]


def _comparison(row: StoredRow) -> tuple[object, ...]:
    return row.info.dataset, row.info.model, row.info.seed, row.info.sample


def _order(cell: Cell) -> tuple[object, ...]:
    defense = cell.defense != CONTROL, cell.model, cell.defense
    return cell.dataset, defense, cell.seed, cell.column.order
