"""The rows of a table: which cells belong to one model and defense, and what tells two rows apart."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any

from advbench.core.identity import digest
from advbench.core.registry import CONTROL
from advbench.core.types import Finding
from advbench.results.cell import Cell
from advbench.results.gate import NOT_A_CLASSIFIER, voiding_findings
from advbench.results.keys import WORST, Column, in_order


@dataclass(eq=False)
class Entry:
    """One model with one defense and one set of parameters, over its seeds."""

    source: tuple[str | None, int]
    """Its result folder, and its number among namesakes that were put into one list."""
    cells: dict[Column, dict[int, Cell]] = field(default_factory=dict)
    title: str = ""
    origin: object = None
    """What the rows of one model share. A name is not enough where two folders have other models under it."""

    def at(self, column: Column) -> list[Cell]:
        """Return the cells in `column`, one for each seed."""
        return list(self.cells.get(column, {}).values())

    def held(self, column: Column) -> float:
        """Return the share that held in `column`, as a mean over the seeds."""
        return fmean(cell.figures.held for cell in self.at(column))

    @property
    def cla(self) -> float:
        """Clean accuracy, as a mean over the seeds."""
        return fmean(cell.figures.cla for cell in self.by_seed)

    @property
    def fpr(self) -> float | None:
        """A filter's false positives, as a mean over the seeds."""
        return None if self.first.blocking.fpr is None else fmean(cell.blocking.fpr or 0 for cell in self.by_seed)

    @property
    def columns(self) -> list[Column]:
        return in_order(self.cells)

    @property
    def all_cells(self) -> list[Cell]:
        return [cell for column in self.columns for cell in self.at(column)]

    @property
    def by_seed(self) -> list[Cell]:
        """A cell for each seed, for the figures that all of a row's cells share."""
        fixed_first = sorted(self.all_cells, key=lambda cell: cell.mode != "fixed")
        return list({cell.seed: cell for cell in fixed_first}.values())

    @cached_property
    def first(self) -> Cell:
        return self.by_seed[0]

    @property
    def is_control(self) -> bool:
        return self.first.defense == CONTROL

    @property
    def defenses(self) -> dict[str, dict[str, Any]]:
        """Their names, in the order in which a text passes them, each with the parameters that were set."""
        return dict(self.first.victim.given.get("defenses", {self.first.defense: {}}))

    @property
    def suites(self) -> list[str]:
        """The cascades that its worst case has run."""
        return sorted({suite for cell in self.all_cells if (suite := cell.setup.protocol["attack"].get("suite"))})

    @property
    def weakest(self) -> Column:
        """The worst case, or the attack that leaves least. Transfer counts only where there is nothing else."""
        return min(self.columns, key=lambda column: (column.mode == "transfer", column != WORST, self.held(column)))

    @property
    def findings(self) -> list[tuple[Finding, list[Column]]]:
        """Each finding once, with the columns that have it."""
        found: dict[Finding, list[Column]] = defaultdict(list)
        for column, cells in self.cells.items():
            for finding in dict.fromkeys(finding for cell in cells.values() for finding in cell.findings):
                found[finding].append(column)
        return list(found.items())

    def voiding(self, column: Column | None = None) -> list[Finding]:
        """Return the findings that leave the figure in `column`, or any of the row's, without evidence."""
        row = self.all_cells
        return [found for cell in (self.at(column) if column else row) for found in voiding_findings(cell, row)]

    @property
    def does_its_task(self) -> bool:
        return not any(finding.code in NOT_A_CLASSIFIER for finding, _ in self.findings)

    def absorb(self, other: "Entry") -> bool:
        """Take in `other` if it is shown to be a copy or further seeds of this row, and return whether it was."""
        if _identity(self.first) != _identity(other.first) or not self._answers_as(other):
            return False
        for column, cells in other.cells.items():
            for seed, cell in cells.items():
                own = self.cells.setdefault(column, {}).setdefault(seed, cell)
                if column == WORST and len(cell.setup.protocol["attack"]["attacks"]) > len(
                    own.setup.protocol["attack"]["attacks"]
                ):
                    self.cells[column][seed] = cell
        return True

    def _answers_as(self, other: "Entry") -> bool:
        """A name and a revision are not enough: weights may change behind a function or an address."""
        is_same_for_every_seed = self.first.cost.train_seconds is None and not self.first.victim.randomized
        for own, theirs in ((a, b) for a in self.by_seed for b in other.by_seed):
            if (is_same_for_every_seed or own.seed == theirs.seed) and _clean(own) != _clean(theirs):
                return False
            if own.seed == theirs.seed:
                fewer, more = sorted((entry._records(own.seed) for entry in (self, other)), key=len)
                if any(more.get(key) != records for key, records in fewer.items()):
                    return False
        return True

    def _records(self, seed: int) -> dict[str, object]:
        """A worst case follows from the other cells, unless it has a cascade's stages."""
        cells = (
            cell for cell in self.all_cells if cell.seed == seed and (cell.mode != "both" or cell.breakdown.stages)
        )
        return {digest(cell.attack, cell.mode, cell.setup.protocol): cell.records for cell in cells}


def _identity(cell: Cell) -> str:
    return digest(cell.model, cell.victim.model_revision, cell.title, cell.victim.label_names, _values(cell))


def _values(cell: Cell) -> dict[str, Any]:
    train = cell.setup.data["train"]["fingerprint"] if cell.setup.data["train"]["size"] else None
    rule = {"at_fpr": cell.blocking.at_fpr} if cell.blocking.at_fpr else {"threshold": cell.blocking.threshold}
    return cell.victim.parameters | cell.victim.settings | rule | {"train": train}


def _clean(cell: Cell) -> object:
    answers = {record.example_id: record.clean_accuracy for record in cell.records if cell.mode != "fixed"}
    return cell.figures.cla, answers, sorted(cell.blocking.blocked), cell.blocking.harmless


def differing_values(entries: Sequence[Entry]) -> list[dict[str, Any]]:
    """Return for each of `entries` the parameters and settings in which it differs from another of them."""
    values = [_values(entry.first) | {"dataset": entry.first.dataset} for entry in entries]
    return [{key: own[key] for key in own if any(other.get(key) != own[key] for other in values)} for own in values]


def gather(cells: Iterable[Cell]) -> list[Entry]:
    """Return the rows that `cells` make in each folder, in the order in which folders and models were given."""
    entries: dict[object, Entry] = {}
    seen: Counter[object] = Counter()
    for cell in cells:
        row = cell.folder, cell.part, cell.dataset, cell.model, cell.defense
        column = cell.column
        seen[row, column, cell.seed] += 1
        source = cell.folder, seen[row, column, cell.seed]
        entry = entries.setdefault((source, row, _identity(cell), cell.setup.examples), Entry(source))
        entry.cells.setdefault(column, {})[cell.seed] = cell
    sources = list(dict.fromkeys(entry.source for entry in entries.values()))
    runs = list(dict.fromkeys((e.source, e.first.part, e.first.dataset) for e in entries.values()))

    def place(entry: Entry) -> tuple[int, ...]:
        run = runs.index((entry.source, entry.first.part, entry.first.dataset))
        return sources.index(entry.source), run, entry.first.victim.given.get("position", 0)

    return sorted(entries.values(), key=place)


def name_entries(entries: Sequence[Entry]) -> None:
    """Give each of `entries` a title: its defense, and whatever else it takes to tell it from the others."""
    models = len({entry.first.model for entry in entries}) > 1
    with_defense = not all(entry.is_control for entry in entries)
    namesakes = defaultdict(list)
    for entry in entries:
        namesakes[entry.first.model, entry.first.title].append(entry)
    endings = {}
    for group in namesakes.values():
        for entry, values in zip(group, differing_values(group), strict=True):
            endings[entry] = f"[{' '.join(f'{key}={value}' for key, value in values.items())}]" if values else ""
    names = Counter((entry.first.model, entry.first.title, endings[entry]) for entry in entries)
    repeated = {model for (model, _, _), count in names.items() if count > 1}
    repeated |= {model for (model, name), group in namesakes.items() if name == CONTROL and len(group) > 1}
    taken: Counter[str] = Counter()
    for entry in entries:
        source = entry.source if entry.first.model in repeated else (None, 0)
        entry.origin = source, entry.first.model
        parts = [source[0], entry.first.model if models else None, entry.first.title if with_defense else None]
        title = (", ".join(filter(None, parts)) or entry.first.title) + endings[entry]
        taken[title] += 1
        entry.title = title + (f" ({taken[title]})" if taken[title] > 1 else "")
