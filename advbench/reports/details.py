"""The tables that only some defenses and attacks have rows for."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from advbench.reports.boards import Board
from advbench.reports.breakdowns import breakdowns
from advbench.reports.comparison import tests_and_cost
from advbench.reports.tables import Name, Table, Value, figure, headings, over_seeds
from advbench.results.cell import Cell


def further_tables(board: Board, *, with_cost: bool = True) -> list[Table]:
    """Return the tables that follow the main one and its changes in every format, of those that `board` fills."""
    tables = [*breakdowns(board), *_details(board), *([tests_and_cost(board)] if with_cost else [])]
    return [table for table in tables if table.rows]


def _details(board: Board) -> list[Table]:
    def new(key: str, title: str, *names: str) -> Table:
        return Table(title, headings(board.row_name, *names), key=key)

    quality = {"recall": "Found", "fpr": "Wrongly flagged", "fnr": "Missed", "weighted_f1": "Weighted F1"}
    detection = new(
        "detection", "Detection of changed words, on transferred or fixed texts", "Attack", *quality.values()
    )
    methods = new("fixed-sets", "Fixed sets in detail", "Set", "Method", "Texts", "Accuracy", "F1 of class 1")
    stages = new("cascade", "The cascade", "Stage", "Mode", "Tried", "Broke")
    replies = new("events", "Events", "Attack", "Event", "Count")
    certified = new("certified", "Certified accuracy", "Words replaced", "Accuracy")
    detection.remarks = ["In percent, these are the recall, false-positive rate and false-negative rate over words."]
    for entry in board.entries:
        for radius, shares in enumerate(
            zip_longest(*(cell.breakdown.certified or () for cell in entry.by_seed), fillvalue=0.0)
        ):
            certified.rows.append([Name(entry.title), figure([radius], digits=0), figure(shares)])
        for column in entry.columns:
            (attack, mode), cells = column, entry.at(column)
            names = [Name(entry.title), Name(attack)]
            if not column.is_queried and (
                found := [cell.breakdown.detection for cell in cells if cell.breakdown.detection]
            ):
                detection.rows.append([*names, *(figure(rates[key] for rates in found) for key in quality)])
            if mode == "fixed":
                methods.rows += [[*names, *rest] for rest in _by_method(cells)]
            for same in zip(*(cell.breakdown.stages or () for cell in cells), strict=False):
                counts = (figure([sum(stage[key] for stage in same)], digits=0) for key in ("tried", "broke"))
                if any(stage["tried"] for stage in same):
                    stages.rows.append([names[0], Name(same[0]["attack"]), Name(same[0]["mode"]), *counts])
            for event in sorted({event for cell in cells for event in cell.breakdown.counters}):
                total = figure([sum(cell.breakdown.counters.get(event, 0) for cell in cells)], digits=0)
                replies.rows.append([names[0], Name(f"{attack} ({mode})"), Name(event.replace("_", " ")), total])
    return [detection, methods, stages, certified, replies]


def _by_method(cells: Sequence[Cell]) -> Iterator[list[Value]]:
    yield [Name("all"), figure([cells[0].tally.n], digits=0), over_seeds(cells, "caa"), over_seeds(cells, "f1")]
    for method, counted in (cells[0].breakdown.by_method or {}).items():
        accuracy = figure((cell.breakdown.by_method or {})[method]["caa"] for cell in cells)
        yield [Name(method), figure([counted["n"]], digits=0), accuracy, None]
