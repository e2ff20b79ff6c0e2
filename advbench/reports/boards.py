"""Sorting cells into tables whose rows may be compared."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from advbench.core.identity import digest
from advbench.core.registry import CONTROL, WORST_CASE
from advbench.core.types import Finding, Mode
from advbench.results.cell import Cell
from advbench.results.summary import attack_order

Column = tuple[str, Mode]
WORST: Column = (WORST_CASE, "both")


@dataclass
class Entry:
    """One defense with one set of parameters, over its seeds."""

    title: str
    cells: dict[Column, dict[int, Cell]] = field(default_factory=dict)

    def at(self, column: Column) -> list[Cell]:
        return list(self.cells.get(column, {}).values())

    @property
    def by_seed(self) -> list[Cell]:
        """A cell for each seed, for the figures that all of a row's cells share."""
        return list({seed: cell for cells in self.cells.values() for seed, cell in cells.items()}.values())

    @property
    def is_control(self) -> bool:
        return self.by_seed[0].defense == CONTROL

    @property
    def findings(self) -> list[tuple[Finding, list[Column]]]:
        """Each finding once, with the columns that have it."""
        found: dict[Finding, list[Column]] = defaultdict(list)
        for column, cells in self.cells.items():
            for finding in dict.fromkeys(finding for cell in cells.values() for finding in cell.findings):
                found[finding].append(column)
        return list(found.items())


@dataclass
class Board:
    dataset: str
    model: str
    sample: str
    protocols: dict[str, Any] = field(default_factory=dict)
    entries: list[Entry] = field(default_factory=list)
    apart_because: str | None = None
    part: str | None = None

    @property
    def columns(self) -> list[Column]:
        columns = {column for entry in self.entries for column in entry.cells}
        return sorted(columns, key=lambda column: (attack_order(column[0]), column[1]))

    def shared_columns(self, mode: Mode) -> list[Column]:
        """Those that every row has."""
        return [c for c in self.columns if c[1] == mode and all(c in entry.cells for entry in self.entries)]

    @property
    def ranking_columns(self) -> list[Column]:
        """The worst case if every row has it; else the direct attacks, or the fixed sets, that every row has."""
        return self.shared_columns("both") or self.shared_columns("direct") or self.shared_columns("fixed")

    def score(self, entry: Entry) -> float:
        return fmean([fmean(cell.caa for cell in entry.at(column)) for column in self.ranking_columns] or [0])

    def rank(self, entry: Entry) -> tuple[float, float]:
        """The best first. Worst cases often tie at 0, and then the direct attacks that every row has decide."""
        shared = self.shared_columns("direct")
        return -self.score(entry), -sum(fmean(cell.caa for cell in entry.at(column)) for column in shared)

    @property
    def title(self) -> str:
        cells = [cell for entry in self.entries for column in entry.cells for cell in entry.at(column)]
        sizes = {f"{cell.n} examples" for cell in cells if cell.mode != "fixed"}
        resources = sorted({part for cell in cells if cell.mode != "both" for part in [cell.resources] if part})
        suites = {suite for cell in cells if (suite := cell.protocol["attack"].get("suite"))}
        facts = [self.dataset, self.model, *sizes, *(f"{name} resources" for name in resources), *suites]
        return (f"{self.part}: " if self.part else "") + ", ".join(facts)


def make_boards(folders: Iterable[Sequence[Cell]]) -> list[Board]:
    """`folders` has each result folder's cells. A row that is in several is taken once."""
    boards: list[Board] = []
    entries: dict[tuple[int, str, str], Entry] = {}
    for row in _rows(folders):
        first = row[0]
        board = _board_for(row, boards)
        key = (id(board), first.title, digest(first.parameters, first.settings, first.data["train"]))
        if key not in entries:
            entries[key] = Entry(first.title)
            board.entries.append(entries[key])
        for cell in row:
            entries[key].cells.setdefault((cell.attack, cell.mode), {}).setdefault(cell.seed, cell)
    for board in boards:
        _keep_one_kind_of_worst_case(board)
        _tell_namesakes_apart(board)
        # Not in place: a list looks empty while it is being sorted, and the key reads this one.
        board.entries = sorted(board.entries, key=board.rank)
    return boards


def _rows(folders: Iterable[Sequence[Cell]]) -> list[list[Cell]]:
    rows = defaultdict(list)
    for number, cells in enumerate(folders):
        for cell in cells:
            rows[number, cell.part, cell.dataset, cell.model, cell.defense, cell.seed].append(cell)
    return list(rows.values())


def _board_for(row: Sequence[Cell], boards: list[Board]) -> Board:
    first = row[0]
    protocols = {cell.attack: (cell.protocol["name"], cell.protocol["attack"]) for cell in row if cell.mode != "both"}
    reason = None
    for board in boards:
        if (board.part, board.dataset, board.model) == (first.part, first.dataset, first.model):
            differing = [
                name for name, protocol in protocols.items() if board.protocols.get(name, protocol) != protocol
            ]
            if board.sample == first.protocol["sample"] and not differing:
                board.protocols |= protocols
                return board
            is_same_sample = board.sample == first.protocol["sample"]
            reason = f"another protocol for {', '.join(differing)}" if is_same_sample else "another sample"
    boards.append(Board(first.dataset, first.model, first.protocol["sample"], protocols, [], reason, first.part))
    return boards[-1]


def _keep_one_kind_of_worst_case(board: Board) -> None:
    """A worst case over fewer attacks would flatter its row, so it is left blank."""
    kinds = [cell.protocol["attack"] for entry in board.entries for cell in entry.at(WORST)]
    fullest = max(kinds, key=lambda kind: ("suite" in kind, len(kind["attacks"])), default=None)
    for entry in board.entries:
        kept = {cell.seed: cell for cell in entry.at(WORST) if cell.protocol["attack"] == fullest}
        if kept:
            entry.cells[WORST] = kept
        elif len(entry.cells) > 1:
            entry.cells.pop(WORST, None)
        elif WORST in entry.cells:
            entry.cells = {(f"{WORST_CASE} of other attacks", "both"): entry.cells[WORST]}


def _tell_namesakes_apart(board: Board) -> None:
    namesakes = defaultdict(list)
    for entry in board.entries:
        namesakes[entry.title].append(entry)
    for group in (group for group in namesakes.values() if len(group) > 1):
        firsts = [entry.by_seed[0] for entry in group]
        values = [cell.parameters | cell.settings | {"train": cell.data["train"]["fingerprint"]} for cell in firsts]
        for entry, own in zip(group, values, strict=True):
            shown = [f"{key}={value}" for key, value in own.items() if any(other.get(key) != value for other in values)]
            entry.title += f"[{' '.join(shown)}]"
