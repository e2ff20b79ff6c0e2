"""Choosing the successful attacks to show."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest

from advbench.core.types import Outcome, Record
from advbench.reports.entries import Entry
from advbench.results.cell import Cell
from advbench.results.metrics import only_adds

MARKS_LEGEND = (
    "<U+200B> stands for an invisible character, and a code point after a letter says that it is a look-alike."
)
FOR_READING = "These are marked and shortened for reading. `advbench export` writes the exact texts."


@dataclass(frozen=True)
class Success:
    """An example that an attack broke, and the cell in which it did."""

    cell: Cell
    record: Record

    @property
    def tricks(self) -> tuple[str, ...]:
        return tuple(sorted({edit.trick for edit in self.record.edits}))

    @property
    def caption(self) -> str:
        cell, record = self.cell, self.record
        attack = record.method if cell.mode == "both" and record.method else cell.attack
        how = attack.removesuffix(", direct") + (f" ({', '.join(self.tricks)})" if self.tricks else "")
        words = f"{record.words_changed} word{'s' * (record.words_changed != 1)} changed"
        size = "text added" if only_adds(record) else words
        true, given = (cell.victim.label_names[index or 0] for index in (record.label, record.prediction))
        return f"{how}, {size}: " + (f"{true} got through" if cell.blocking.harmful else f"{true} became {given}")


def smallest_successes(entry: Entry, most: int) -> list[Success]:
    """Return at `most` so many successes against `entry`.

    The attacks take turns, each from its smallest success up. Every trick comes before any is repeated.
    """
    cells = [entry.at(column)[0] for column in entry.columns]
    own = [cell for cell in cells if cell.mode in ("direct", "fixed") or cell.breakdown.stages] or cells
    shown: dict[tuple[str, ...], Success] = {}
    for turn in zip_longest(*(_varied(cell) for cell in own)):
        for success in filter(None, turn):
            shown.setdefault(success.record.perturbed, success)
        if len(shown) >= most:
            break
    return list(shown.values())[:most]


def _varied(cell: Cell) -> Iterator[Success]:
    broken = [record for record in cell.records if record.outcome is Outcome.BROKEN and record.original]
    by_tricks: dict[tuple[str, ...], list[Success]] = {}
    for record in sorted(broken, key=lambda record: (record.words_changed, sum(map(len, record.perturbed)))):
        success = Success(cell, record)
        by_tricks.setdefault(success.tricks, []).append(success)
    return (success for turn in zip_longest(*by_tricks.values()) for success in turn if success)
