"""What each table says, apart from how a format draws it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from statistics import fmean, stdev

from advbench.core.types import Finding
from advbench.reports.boards import Board, Column, Entry
from advbench.reports.paired import accuracy_by_example, paired_p_value
from advbench.results.cell import Cell


@dataclass(frozen=True)
class Figure:
    mean: float
    deviation: float | None = None
    """Over seeds, where there are several."""
    interval: tuple[float, float] | None = None
    notes: tuple[int, ...] = ()
    is_best: bool = False
    digits: int = 1

    def __str__(self) -> str:
        return f"{self.mean:.{self.digits}f}" + ("" if self.deviation is None else f" ± {self.deviation:.1f}")


@dataclass(frozen=True)
class Name:
    text: str
    notes: tuple[int, ...] = ()

    def __str__(self) -> str:
        return self.text


Value = Figure | Name | None


@dataclass
class Table:
    title: str
    header: list[tuple[str, str]]
    """Each column's group, perhaps empty, and its own name."""
    rows: list[list[Value]] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def figure(values: Iterable[float | None], digits: int = 1) -> Figure | None:
    known = [value for value in values if value is not None]
    return Figure(fmean(known), digits=digits) if known else None


class Notes:
    """A board's findings, numbered. One that all of a row's cells have stands beside the row's name."""

    def __init__(self, board: Board) -> None:
        self.listed: list[tuple[str, Finding]] = []
        self._numbers: dict[tuple[str, Column | None], list[int]] = {}
        for entry in board.entries:
            for finding, columns in entry.findings:
                is_about_row = len(columns) == len(entry.cells)
                where = "" if is_about_row else ", " + "; ".join(f"{attack} ({mode})" for attack, mode in columns)
                self.listed.append((entry.title + where, finding))
                for column in [None] if is_about_row else columns:
                    self._numbers.setdefault((entry.title, column), []).append(len(self.listed))

    def of(self, entry: Entry, column: Column | None = None) -> tuple[int, ...]:
        return tuple(self._numbers.get((entry.title, column), ()))

    def lines(self) -> list[str]:
        return [
            f"[{number}] {where}: {finding.code}. {finding.evidence} {finding.remedy}"
            for number, (where, finding) in enumerate(self.listed, start=1)
        ]


def over_seeds(cells: Sequence[Cell], metric: str, notes: tuple[int, ...] = (), is_best: bool = False) -> Figure | None:
    values = [value for cell in cells if (value := getattr(cell, metric)) is not None]
    if not values:
        return None
    interval = getattr(cells[0], f"{metric}_interval", None) if len(cells) == 1 else None
    return Figure(fmean(values), stdev(values) if len(values) > 1 else None, interval, notes, is_best)


def leaderboard(board: Board) -> Table:
    """The papers' layout: a row for each defense, and CAA and SUCC under each attack."""
    notes = Notes(board)
    shown = [(column, *metric) for column in board.columns for metric in _metrics(board, column)]
    table = Table(board.title, [("", "Defense"), ("", "CLA"), *((column[0], name) for column, _, name in shown)])
    for entry in board.entries:
        row: list[Value] = [Name(entry.title, notes.of(entry)), over_seeds(entry.by_seed, "cla")]
        for column, metric, _ in shown:
            is_caa = metric == "caa"
            is_best = is_caa and column[1] != "transfer" and _is_best(board, entry, column)
            row.append(over_seeds(entry.at(column), metric, notes.of(entry, column) if is_caa else (), is_best))
        table.rows.append(row)
    table.remarks = remarks(board)
    return table


def remarks(board: Board) -> list[str]:
    modes = {mode for _, mode in board.columns}
    said = ["CLA: clean accuracy. CAA: accuracy under attack. SUCC: the attack's success rate. In percent."]
    if board.apart_because:
        said.insert(0, f"Not ranked with the table above: these rows have {board.apart_because}.")
    if "transfer" in modes:
        said.append("CAA and SUCC are for direct attack. Transfer: CAA on the texts that were made against none.")
    if "fixed" in modes:
        said.append("Fixed: accuracy on texts made beforehand against another model; no attack queried these rows.")
    if any(entry.by_seed[0].randomized for entry in board.entries):
        said.append("Randomized rows show expected accuracy. One draw: CAA if a single wrong answer is a success.")
    if any(len(entry.by_seed) > 1 for entry in board.entries):
        said.append("±: the standard deviation over seeds.")
    return said


def _metrics(board: Board, column: Column) -> list[tuple[str, str]]:
    if column[1] in ("transfer", "fixed"):
        return [("caa", column[1].title())]
    is_randomized = any(cell.randomized for entry in board.entries for cell in entry.at(column))
    return [("caa", "CAA"), ("succ", "SUCC"), *([("single_draw_caa", "One draw")] if is_randomized else [])]


def _is_best(board: Board, entry: Entry, column: Column) -> bool:
    means = {other.title: fmean(cell.caa for cell in other.at(column)) for other in board.entries if other.at(column)}
    return len(set(means.values())) > 1 and means.get(entry.title) == max(means.values())


def comparison(board: Board) -> Table:
    """Paired tests, and what each defense costs."""
    columns = board.ranking_columns
    header = [
        ("", "Defense"),
        ("", "Seeds"),
        ("Paired test, p", "against none"),
        ("Paired test, p", "against the best"),
    ]
    table = Table(
        "Tests and cost", [*header, *(("Cost", name) for name in ("Training, s", "Latency, ms", "Passes a query"))]
    )
    control = next((entry for entry in board.entries if entry.is_control), None)
    for entry in board.entries:
        direct = [cell for column in entry.cells if column[1] in ("direct", "both") for cell in entry.at(column)]
        queries = sum(cell.mean_queries or 0 for cell in direct)
        table.rows.append(
            [
                Name(entry.title),
                figure([len(entry.by_seed)], digits=0),
                *(_p_value(entry, other, columns) for other in (control, board.entries[0])),
                figure((cell.train_seconds for cell in entry.by_seed), digits=0),
                figure(cell.latency_ms for cell in entry.by_seed),
                figure(
                    [sum(cell.mean_forward_passes or 0 for cell in direct) / queries if queries else None], digits=2
                ),
            ]
        )
    names = ", ".join(attack for attack, _ in columns)
    table.remarks = [
        f"Rows are ranked and tested on CAA under {names}. The tests are two-sided and not corrected for their number."
        if columns
        else "The rows share no direct attack, so they are not ranked."
    ]
    return table


def _p_value(entry: Entry, other: Entry | None, columns: Sequence[Column]) -> Name | None:
    if other is None or other is entry or not columns:
        return None
    p_value = paired_p_value(accuracy_by_example(entry, columns), accuracy_by_example(other, columns))
    return Name("<0.001" if p_value < 0.001 else f"{p_value:.3f}")


def details(board: Board) -> Iterator[Table]:
    """The tables that only some runs have rows for."""
    quality = {"recall": "Recall", "fpr": "FPR", "fnr": "FNR", "weighted_f1": "Weighted F1"}
    detection = _table("Detection of changed words, on transferred or fixed texts", "Attack", *quality.values())
    methods = _table("Fixed sets in detail", "Set", "Method", "Texts", "Accuracy", "F1 of class 1")
    stages = _table("The cascade", "Stage", "Mode", "Tried", "Broke")
    replies = _table("Events", "Attack", "Event", "Count")
    certified = _table("Certified accuracy", "Words replaced", "Accuracy")
    for entry in board.entries:
        for radius, shares in enumerate(zip_longest(*(cell.certified or () for cell in entry.by_seed), fillvalue=0.0)):
            certified.rows.append([Name(entry.title), figure([radius], digits=0), figure(shares)])
        for attack, mode in (column for column in board.columns if column in entry.cells):
            cells, names = entry.at((attack, mode)), [Name(entry.title), Name(attack)]
            if mode in ("transfer", "fixed") and (found := [cell.detection for cell in cells if cell.detection]):
                detection.rows.append([*names, *(figure(rates[key] for rates in found) for key in quality)])
            if mode == "fixed":
                methods.rows += [[*names, *rest] for rest in _by_method(cells)]
            for same in zip(*(cell.stages or () for cell in cells), strict=False):
                counts = (figure([sum(stage[key] for stage in same)], digits=0) for key in ("tried", "broke"))
                if any(stage["tried"] for stage in same):
                    stages.rows.append([names[0], Name(same[0]["attack"]), Name(same[0]["mode"]), *counts])
            for event in sorted({event for cell in cells for event in cell.counters}):
                total = figure([sum(cell.counters.get(event, 0) for cell in cells)], digits=0)
                replies.rows.append([names[0], Name(f"{attack} ({mode})"), Name(event.replace("_", " ")), total])
    return (table for table in (detection, methods, stages, certified, replies) if table.rows)


def _table(title: str, *names: str) -> Table:
    return Table(title, [("", name) for name in ("Defense", *names)])


def _by_method(cells: Sequence[Cell]) -> Iterator[list[Value]]:
    yield [Name("all"), figure([cells[0].n], digits=0), over_seeds(cells, "caa"), over_seeds(cells, "f1")]
    for method, counted in (cells[0].by_method or {}).items():
        accuracy = figure((cell.by_method or {})[method]["caa"] for cell in cells)
        yield [Name(method), figure([counted["n"]], digits=0), accuracy, None]
