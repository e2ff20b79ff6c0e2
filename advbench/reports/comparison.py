"""The tables that set rows against each other."""

from collections.abc import Iterator

from advbench.reports.boards import Board
from advbench.reports.entries import Entry
from advbench.reports.paired import Change, attacked_change, clean_change, false_positive_change
from advbench.reports.tables import Figure, Name, Table, count, figure, headings
from advbench.results.keys import one_for_each_attack

# With more rows than this, a line for each attack would bury the totals.
_FEW_ROWS = 3
_EQUAL_POINTS, _EQUAL_SHARE = 0.5, 0.1


def changes(board: Board, entry: Entry, *, by_attack: bool) -> Iterator[tuple[str, Change]]:
    """Yield each figure's name, and how `entry` differs in it from the baseline of `board`.

    Without `by_attack`, the attacks that do not decide the rank are left out.
    """
    baseline, ranking = board.baseline, board.ranking_columns
    attacked = board.wording.measure if board.is_filter and not board.is_noisy else "Held"
    yield board.wording.clean, clean_change(baseline, entry)
    for column in one_for_each_attack([column for column in baseline.columns if column in entry.cells]):
        if by_attack or column in ranking or column.mode == "transfer":
            yield f"{attacked}, {column.name}", attacked_change(baseline, entry, [column])
    if false_positives := false_positive_change(baseline, entry):
        yield board.wording.false_positives, false_positives


def are_unequal(lower: float, higher: float) -> bool:
    """Return whether two false-positive rates are too far apart to compare recall at them."""
    return higher - lower > max(_EQUAL_POINTS, _EQUAL_SHARE * lower)


def unequal_false_positives(board: Board) -> str | None:
    """Return what a reader must know first, if the board's filters block different shares of the harmless texts."""
    rates = [entry.fpr for entry in board.given if entry.fpr is not None]
    if board.first.is_unlabelled or not (rates and are_unequal(min(rates), max(rates))):
        return None
    aims = {entry.first.blocking.at_fpr for entry in board.given}
    mend = "More validation rows would bring them closer." if len(aims) == 1 and None not in aims else "Use --at-fpr."
    return (
        f"These filters are compared at unequal false positives, from {min(rates):.1f}% to {max(rates):.1f}%, "
        f"and blocking more of everything raises recall too. {mend}"
    )


def before_and_after(board: Board) -> Table:
    """Return the table of each row's changes from the baseline of `board`, with their paired tests."""
    baseline, *others = board.baseline_first
    names = (board.row_name, "Figure", "Before", "After", "Change")
    table = Table(f"Changes from {baseline.title}", [*headings(*names), ("Paired", "p")], key="changes")
    for entry in others:
        for index, (name, change) in enumerate(changes(board, entry, by_attack=len(board.entries) <= _FEW_ROWS)):
            points = Figure(change.points, form="+{}" if change.points > 0 else "{}")
            figures = Figure(change.before), Figure(change.after), points, _p_value(change)
            table.rows.append([None if index else Name(entry.title), Name(name), *figures])
    if len(others) == 1:
        table.title += f" to {others[0].title}"
        table.header, table.rows = table.header[1:], [row[1:] for row in table.rows]
    table.remarks = [
        f"Before is {baseline.title}, the baseline. Changes are in percentage points.",
        "p: the chance of a gap this large on the same texts if the two were equally good; under 0.05, luck is an "
        "unlikely cause. The tests are two-sided and not corrected for their number.",
    ]
    if board.has_seeds:
        table.remarks.append("The tests take each text's mean over the seeds, and so say nothing of other seeds.")
    if any(row[-1] is None for row in table.rows):
        table.remarks.append("There is no test where the two rows have no answers stored for the same texts.")
    return table


def tests_and_cost(board: Board) -> Table:
    """Return the table of what each row of `board` costs, and its tests against `none` and against the best."""
    columns, best = board.ranking_columns, board.entries[0]
    header = headings(board.row_name, "Seeds") + headings("against none", "against the best", group="Paired test, p")
    header += headings("Training, s", "Latency, ms", "Passes a query", group="Cost")
    table = Table("Tests and cost", header, key="cost")
    for entry in board.entries:
        direct = [cell for cell in entry.all_cells if cell.column.is_queried]
        queries = sum(cell.cost.mean_queries or 0 for cell in direct)
        passes = sum(cell.cost.mean_forward_passes or 0 for cell in direct) / queries if queries else None
        rivals = (other if other is not entry and columns else None for other in (board.control_of(entry), best))
        tests = (_p_value(attacked_change(other, entry, columns)) if other else None for other in rivals)
        training = figure((cell.cost.train_seconds for cell in entry.by_seed), digits=0)
        costs = training, figure(cell.cost.latency_ms for cell in entry.by_seed), figure([passes], digits=2)
        table.rows.append([Name(entry.title), count([len(entry.by_seed)]), *tests, *costs])
    names = ", ".join(attack for attack, _ in columns)
    table.remarks = [
        f"Rows are ranked and tested on the share that held under {names}. "
        "The tests are two-sided and not corrected for their number."
        if columns
        else "The rows share no direct attack, so they are not ranked."
    ]
    if not all(entry.does_its_task for entry in board.entries):
        table.remarks.append("A row that was not shown to do its task is ranked last.")
    return table


def _p_value(change: Change) -> Name | None:
    if change.p_value is None:
        return None
    return Name("<0.001" if change.p_value < 0.001 else f"{change.p_value:.3f}")
