"""CSV: one line for each model and defense."""

import csv
import io
from collections.abc import Sequence

from advbench.messages.escaping import as_spreadsheet_text, printable
from advbench.reports.boards import Board
from advbench.reports.breakdowns import curve_of, tricks_of
from advbench.reports.comparison import changes, tests_and_cost
from advbench.reports.entries import Entry
from advbench.reports.headline import Headline
from advbench.reports.tables import Figure, Value, count, over_seeds


def comma_separated(boards: Sequence[Board], columns: Sequence[str] = ()) -> str:
    """Return `boards` as CSV, with the chosen `columns`. Rows may be compared only within one value of `table`."""
    rows = []
    for number, board in enumerate(boards, start=1):
        tables = [Headline(board, columns).wide("held", "caa", "succ"), *([] if columns else [tests_and_cost(board)])]
        for index, entry in enumerate(board.entries):
            first = entry.first
            row: dict[str, object] = {"table": number, "dataset": first.dataset, "model": first.model}
            row["Defense"] = first.title if board.has_several_models else entry.title
            for table in tables:
                for (group, name), value in zip(table.header[1:], table.rows[index][1:], strict=True):
                    row |= _cells(f"{group} {name}".strip(), value)
            row |= {} if columns else _breakdowns(entry) | _changes(board, entry)
            row["findings"] = " ".join(dict.fromkeys(finding.code for finding, _ in entry.findings))
            rows.append(row | {"row": entry.title, "folder": first.folder, "baseline": board.baseline.title})
    names = list(dict.fromkeys(name for row in rows for name in row))
    output = io.StringIO()
    lines: list[Sequence[object]] = [names, *([row.get(name) for name in names] for row in rows)]
    for cells in lines:
        guarded = [as_spreadsheet_text(printable(cell)) if isinstance(cell, str) else cell for cell in cells]
        csv.writer(output, lineterminator="\n").writerow(guarded)
    return output.getvalue()


def _breakdowns(entry: Entry) -> dict[str, object]:
    row: dict[str, object] = {}
    for column in entry.columns:
        (attack, mode), cells = column, entry.at(column)
        if mode == "fixed":
            row |= _cells(f"{attack} Fixed", over_seeds(cells, "caa"))
        if mode == "direct" and (curve := curve_of(cells)):
            row |= {f"{attack} curve {budget}": round(value.mean, 3) for budget, value in curve.items()}
            row[f"{attack} exact"] = " ".join(
                key for key in curve if all(key in cell.breakdown.exact for cell in cells)
            )
    for name, trick in tricks_of(entry).items():
        row |= _cells(f"trick {name} alone", count(trick.alone))
    return row


def _changes(board: Board, entry: Entry) -> dict[str, object]:
    row: dict[str, object] = {}
    for name, change in changes(board, entry, by_attack=True) if entry is not board.baseline else ():
        row |= {f"{name} change": round(change.points, 3), f"{name} p": change.p_value}
    return row


def _cells(name: str, value: Value) -> dict[str, object]:
    if not isinstance(value, Figure):
        return {name: value and value.text}
    low, high = value.interval or (None, None)
    numbers = {name: value.mean, f"{name} sd": value.deviation, f"{name} low": low, f"{name} high": high}
    return {key: round(number, 3) for key, number in numbers.items() if number is not None}
