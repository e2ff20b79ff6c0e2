"""The figures by budget, by trick and by class."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from advbench.reports.boards import Board
from advbench.reports.entries import Entry
from advbench.reports.tables import Figure, Name, Table, Value, count, figure, headings
from advbench.results.cell import Cell
from advbench.results.metrics import examples_by_trick, was_attacked

_ROWS_SIDE_BY_SIDE = 3


@dataclass(frozen=True)
class Trick:
    """How many examples fell to it, for each seed."""

    alone: list[int]
    in_smallest: list[int]


def breakdowns(board: Board) -> list[Table]:
    """Return the tables of `board` by class, by budget and by trick. Some may have no rows."""
    return [_by_class(board), _by_budget(board), *_by_trick(board)]


def curve_of(cells: Sequence[Cell]) -> dict[str, Figure]:
    """Return the accuracy at each budget, as a mean over `cells`. It is exact only if it is so in each."""
    return {
        budget: Figure(
            fmean((cell.breakdown.curve or {})[budget] for cell in cells),
            form="={}" if all(budget in cell.breakdown.exact for cell in cells) else "{}",
        )
        for budget in (cells[0].breakdown.curve or () if cells else ())
    }


def budgets_of(board: Board) -> list[str]:
    """Return the budgets of the direct attacks of `board`, the smallest first."""
    budgets = {budget for cell in board.cells if cell.mode == "direct" for budget in cell.breakdown.curve or ()}
    return sorted(budgets, key=lambda budget: float("inf") if budget == "all" else int(budget))


def _by_budget(board: Board) -> Table:
    budgets, measure = budgets_of(board), board.wording.measure
    header = headings(board.row_name, "Attack") + headings("0", *budgets, group="Words")
    table = Table(f"{measure} by the number of words that the attacker may touch", header, key="budgets")
    for entry in board.baseline_first:
        curves = {c: curve for c in entry.columns if c.mode == "direct" and (curve := curve_of(entry.at(c)))}
        for index, (column, curve) in enumerate(curves.items()):
            names = [None if index else Name(entry.title), Name(column.attack)]
            table.rows.append([*names, figure(cell.figures.cla for cell in entry.at(column)), *map(curve.get, budgets)])
    has_exact = any(value.form != "{}" for value in table.figures)
    table.remarks = [
        "In percent. Added text counts as one word. "
        + ("= marks an exact figure: every edit was tried. The others are" if has_exact else "These are")
        + " upper bounds: a longer search may find more."
    ]
    if any(cell.victim.randomized for cell in board.cells):
        table.remarks.append("For a model whose answers vary, these are expected figures, which chance answers raise.")
    return table


def tricks_of(entry: Entry, under: str | None = None) -> dict[str, Trick]:
    """Return the tricks that broke `entry`, the most effective first.

    An example counts once for a trick, however many attacks found it. `under` counts one attack alone.
    """
    cells = [
        cell for cell in entry.all_cells if cell.breakdown.by_trick and (cell.mode == "direct" or cell.breakdown.stages)
    ]
    cells = [cell for cell in cells if under in (None, cell.attack)]
    by_seed = [
        examples_by_trick([record for cell in cells if cell.seed == own.seed for record in cell.records])
        for own in entry.by_seed
    ]
    tricks = {
        name: Trick([alone[name] for alone, _ in by_seed], [used[name] for _, used in by_seed])
        for cell in cells
        for name in cell.breakdown.by_trick or ()
    }
    return dict(sorted(tricks.items(), key=lambda item: (-sum(item[1].alone), -sum(item[1].in_smallest), item[0])))


def _attacked_counts(entry: Entry) -> list[int]:
    """The examples that were right when clean, for each seed."""
    return [sum(map(was_attacked, cell.records)) for cell in entry.by_seed]


def _by_trick(board: Board) -> Iterator[Table]:
    attacks = dict.fromkeys(attack for attack, _ in board.columns)
    tricks = {
        entry: {(attack, name): trick for attack in attacks for name, trick in tricks_of(entry, attack).items()}
        for entry in board.baseline_first
    }
    found = dict.fromkeys(key for own in tricks.values() for key in own)
    names = [key for attack in attacks for key in found if key[0] == attack]
    for start in range(0, len(tricks) if names else 0, _ROWS_SIDE_BY_SIDE):
        entries = list(tricks)[start : start + _ROWS_SIDE_BY_SIDE]
        groups = [entry.title if len(tricks) > 1 else "" for entry in entries]
        header = [("", "Attack"), ("", "Trick"), *((g, name) for g in groups for name in ("Alone", "In smallest"))]
        title = "Harmful texts that got through, by trick" if board.is_filter else "Examples broken, by trick"
        table = Table(title, header, key="tricks")
        for attack, name in names:
            counts = (value for entry in entries for value in _counts(entry, tricks[entry].get((attack, name)), attack))
            table.rows.append([Name(attack), Name(name), *counts])
        totals = (value for entry in entries for value in [count(_attacked_counts(entry))] * 2)
        table.rows.append([None, Name("out of"), *totals])
        table.remarks = [
            "Alone: the examples that this trick was seen to break with no other. It is a lower bound, since the "
            "search does not try every edit of every trick. In smallest: those whose smallest success uses it."
            + " Counts are means over the seeds."
            * board.has_seeds
        ]
        yield table


def _counts(entry: Entry, trick: Trick | None, attack: str) -> tuple[Value, Value]:
    """Nothing is shown for a row that the trick's attack never queried."""
    if trick:
        return count(trick.alone), count(trick.in_smallest)
    was_tried = any(column.attack == attack and column.is_queried for column in entry.cells)
    return (count([0]), count([0])) if was_tried else (None, None)


def classes_of(entry: Entry) -> dict[str, dict[str, float]]:
    """Return each class's figures under the strongest attack on `entry`. Empty unless one hides another."""
    cells = entry.at(entry.weakest)
    if not any(finding.code == "lopsided-classes" for finding in cells[0].findings):
        return {}
    return {
        name: {key: fmean((cell.breakdown.by_class or {})[name][key] for cell in cells) for key in figures}
        for name, figures in (cells[0].breakdown.by_class or {}).items()
    }


def _by_class(board: Board) -> Table:
    names = (board.row_name, "Attack", "Class", "Examples", board.wording.clean, "Held")
    table = Table("By class", headings(*names), key="classes")
    for entry in board.baseline_first:
        for index, (name, figures) in enumerate(classes_of(entry).items()):
            row: list[Value] = [None, None] if index else [Name(entry.title), Name(entry.weakest.attack)]
            shares = Figure(figures["cla"]), Figure(figures["held"])
            table.rows.append([*row, Name(name), Figure(figures["n"], digits=0), *shares])
    table.remarks = ["One class is much commoner than another, so the overall figures hide the rare one."]
    return table
