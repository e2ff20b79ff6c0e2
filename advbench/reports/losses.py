"""The two small tables on a page's first screen: what gets through, and what a row costs."""

from collections.abc import Sequence
from statistics import fmean

from advbench.reports.boards import Board
from advbench.reports.breakdowns import tricks_of
from advbench.reports.entries import Entry
from advbench.reports.method import TRICKS
from advbench.reports.tables import Figure, Name, Table, Value, figure, headings
from advbench.results.keys import WORST, Column, one_for_each_attack

_PERCENT = "{}%"


def lost(entry: Entry, column: Column) -> float:
    """Return the share of the examples that were shown not to hold. One without a result is no evidence of that."""
    cells = entry.at(column)
    return fmean(100 * fmean(r.outcome.has_verdict and not r.held for r in cell.records) for cell in cells)


def what_gets_through(board: Board, entries: Sequence[Entry]) -> Table:
    """Return the share that is lost with no edit, and then under each attack, the strongest first."""
    subject = board.subject
    columns = one_for_each_attack(subject.columns)
    if len(columns) == 2 and WORST in columns and len({lost(subject, column) for column in columns}) == 1:
        columns.remove(WORST)
    table = Table(board.wording.losses, headings("", *(entry.title for entry in entries)))
    missed = [figure((100 - cell.figures.cla for cell in entry.by_seed), form=_PERCENT) for entry in entries]
    if not (board.first.is_unlabelled and subject.is_control):
        table.rows.append([Name("with no edit"), *missed])
    has_transfer = any(mode == "transfer" for _, mode in subject.columns)
    any_attack = Name("any attack", detail="With texts that were made against none." * has_transfer)
    for column in sorted(columns, key=lambda column: (column == WORST, -lost(subject, column))):
        name = any_attack if column == WORST else Name(column.name, detail=_best_trick(entries, column))
        shares = (Figure(lost(e, column), form=_PERCENT) if column in e.cells else None for e in entries)
        table.rows.append([name, *shares])
    return table


def what_it_costs(board: Board, entries: Sequence[Entry]) -> Table:
    """Return the false positives, the latency and the training time of each of `entries`."""
    table = Table("What it costs", headings("", *(entry.title for entry in entries)))
    costs = (
        (board.wording.false_positives.lower(), "fpr", 1, _PERCENT),
        ("latency for a text", "latency_ms", 1, "{} ms"),
        ("training", "train_seconds", 0, "{} s"),
    )
    for name, field, digits, form in costs:
        values: list[Value] = [figure((c.measured(field) for c in e.by_seed), digits, form) for e in entries]
        table.rows += [[Name(name), *values]] if any(values) else []
    return table


def _best_trick(entries: Sequence[Entry], column: Column) -> str:
    """The one that wins most, against the last of the rows that the attack beats."""
    for entry in reversed(entries):
        if tricks := tricks_of(entry, column.attack):
            name = max(tricks, key=lambda name: sorted(map(sum, (tricks[name].alone, tricks[name].in_smallest)))[::-1])
            return f"Most often “{name}”. {TRICKS.get(name, '')}".strip()
    return ""
