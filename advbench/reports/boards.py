"""Sorting cells into tables whose rows may be compared."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from advbench.core.types import Mode
from advbench.reports.entries import Entry, gather, name_entries
from advbench.results.cell import Cell
from advbench.results.keys import WORST, Column, in_order


@dataclass(frozen=True)
class Wording:
    """What a board's figures are called."""

    measure: str
    clean: str
    losses: str
    false_positives: str = "False positives"


_OF_CLASSIFIERS = Wording("Accuracy", "Clean accuracy", "What is answered wrongly")
_OF_FILTERS = Wording("Recall", "Recall, clean", "What gets through")
_WITHOUT_LABELS = Wording("Same answer", "Same answer, clean", "What changes the answer", "Newly blocked")


@dataclass
class Board:
    """The rows of one table: they share a sample and each attack's protocol, so they may be compared."""

    given: list[Entry]
    """In the order in which they were given."""
    protocols: dict[str, Any]
    apart_because: str | None = None
    entries: list[Entry] = field(default_factory=list)
    """The best first."""

    @property
    def first(self) -> Cell:
        return self.given[0].first

    @property
    def cells(self) -> list[Cell]:
        return [cell for entry in self.given for cell in entry.all_cells]

    @property
    def is_filter(self) -> bool:
        return bool(self.first.blocking.harmful)

    @property
    def wording(self) -> Wording:
        return _WITHOUT_LABELS if self.first.is_unlabelled else _OF_FILTERS if self.is_filter else _OF_CLASSIFIERS

    @property
    def is_noisy(self) -> bool:
        """Whether some answers vary, so that the share that holds is not the accuracy under attack."""
        return any(abs(cell.figures.held - cell.figures.caa) > 1e-9 for cell in self.cells)

    @property
    def has_seeds(self) -> bool:
        return any(len(entry.by_seed) > 1 for entry in self.given)

    @property
    def has_several_models(self) -> bool:
        return len({entry.origin for entry in self.given}) > 1

    @property
    def row_name(self) -> str:
        return "Model" if self.has_several_models else "Defense"

    @property
    def baseline(self) -> Entry:
        """The first model that was given, without a defense if it has such a row."""
        return self.control_of(self.given[0]) or self.given[0]

    @property
    def baseline_first(self) -> list[Entry]:
        baseline = self.baseline
        return sorted(self.given if self.has_several_models else self.entries, key=lambda entry: entry is not baseline)

    @property
    def subject(self) -> Entry:
        """The row that a verdict is about: the best but the baseline, and of a later model if there is one."""
        baseline = self.baseline
        later = {entry.origin for entry in self.given if entry.is_control} - {baseline.origin}
        return min(self.entries, key=lambda entry: (entry is baseline, entry.origin not in later))

    def control_of(self, entry: Entry) -> Entry | None:
        """Return the undefended row of the same model as `entry`, from its own folder if that has one."""
        controls = [other for other in self.given if other.is_control and other.first.model == entry.first.model]
        return min(controls, key=lambda other: other.source != entry.source, default=None)

    @property
    def columns(self) -> list[Column]:
        return in_order(column for entry in self.given for column in entry.cells)

    def shared_columns(self, mode: Mode) -> list[Column]:
        """Return the columns in `mode` that every row has."""
        return [c for c in self.columns if c.mode == mode and all(c in entry.cells for entry in self.given)]

    @property
    def ranking_columns(self) -> list[Column]:
        """The worst case if every row has it; else the direct attacks, or the fixed sets, that every row has."""
        return self.shared_columns("both") or self.shared_columns("direct") or self.shared_columns("fixed")

    def score(self, entry: Entry) -> float:
        """Return the share of `entry` that held, as a mean over the ranking columns."""
        return fmean([entry.held(column) for column in self.ranking_columns] or [0])

    def rank(self, entry: Entry) -> tuple[bool, float, float]:
        """Return the sort key of `entry`: its score, and then its direct attacks. A constant answer comes last."""
        return not entry.does_its_task, -self.score(entry), -sum(map(entry.held, self.shared_columns("direct")))

    @property
    def title(self) -> str:
        cells, first = self.cells, self.first
        what = f"examples of {' or '.join(first.blocking.harmful)}" if first.blocking.harmful else "examples"
        what += " by the model's own answers" * first.is_unlabelled
        models = {cell.model for cell in cells}
        facts = [
            *dict.fromkeys(cell.dataset for cell in cells),
            *(models if len(models) == 1 else ()),
            *{f"{cell.tally.n} {what}" for cell in cells if cell.mode != "fixed"},
            *sorted(
                {f"{cell.setup.resources} resources" for cell in cells if cell.mode != "both" and cell.setup.resources}
            ),
            *sorted({suite for entry in self.given for suite in entry.suites}),
        ]
        return (f"{first.part}: " if first.part else "") + ", ".join(facts)


def make_boards(cells: Iterable[Cell]) -> list[Board]:
    """Return `cells` sorted into boards, each with its rows named and ranked."""
    boards: list[Board] = []
    for entry in gather(cells):
        _place(entry, boards)
    for board in boards:
        _keep_one_kind_of_worst_case(board)
        name_entries(board.given)
        board.entries = sorted(board.given, key=board.rank)
    return boards


def _place(entry: Entry, boards: list[Board]) -> None:
    protocols = {
        c.attack: (c.setup.protocol["name"], c.setup.protocol["attack"]) for c in entry.all_cells if c.mode != "both"
    }
    reason = None
    for board in (board for board in boards if board.first.part == entry.first.part):
        difference = _difference(board, entry.first, protocols)
        if difference is None:
            board.protocols |= protocols
            if not any(other.absorb(entry) for other in board.given):
                board.given.append(entry)
            return
        # Nobody expects the data sets of one run in one table.
        if board.first.dataset == entry.first.dataset or board.given[0].source != entry.source:
            reason = difference
    boards.append(Board([entry], protocols, reason))


def _difference(board: Board, cell: Cell, protocols: dict[str, Any]) -> str | None:
    if _harmful(board.first) != _harmful(cell):
        return "other harmful classes"
    if board.first.is_unlabelled != cell.is_unlabelled:
        return "labels of another kind"
    if board.first.setup.examples != cell.setup.examples:
        texts = [{record.example_id for record in each.records} for each in (board.first, cell)]
        return "other labels for the same texts" if texts[0] == texts[1] and cell.mode != "fixed" else "another sample"
    differing = [name for name, protocol in protocols.items() if board.protocols.get(name, protocol) != protocol]
    return f"another protocol for {', '.join(differing)}" if differing else None


def _harmful(cell: Cell) -> set[str]:
    return {name.casefold() for name in cell.blocking.harmful or ()}


def _keep_one_kind_of_worst_case(board: Board) -> None:
    """A worst case over fewer attacks would flatter its row, so it is left blank."""
    kinds = [cell.setup.protocol["attack"] for entry in board.given for cell in entry.at(WORST)]
    fullest = max(kinds, key=lambda kind: ("suite" in kind, len(kind["attacks"])), default=None)
    for entry in board.given:
        kept = {cell.seed: cell for cell in entry.at(WORST) if cell.setup.protocol["attack"] == fullest}
        if kept:
            entry.cells[WORST] = kept
        elif len(entry.cells) > 1:
            entry.cells.pop(WORST, None)
        elif WORST in entry.cells:
            entry.cells = {Column(f"{WORST.attack} of other attacks", "both"): entry.cells[WORST]}
