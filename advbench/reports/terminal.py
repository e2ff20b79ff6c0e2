"""Results for a terminal. Only `Text` objects are printed, so nothing is read as markup."""

import io
from collections.abc import Sequence

import rich.table
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from advbench.messages.escaping import printable
from advbench.reports.boards import Board, make_boards
from advbench.reports.comparison import before_and_after, unequal_false_positives
from advbench.reports.details import further_tables
from advbench.reports.headline import Headline
from advbench.reports.marking import Run, marked
from advbench.reports.successes import FOR_READING, MARKS_LEGEND, smallest_successes
from advbench.reports.tables import Figure, Table, Value
from advbench.results.cell import Cell

_SHOWN_EXAMPLES = 5
_WIDEST_COLUMN, _GAP = 18, 2
_IF_THERE_IS_ROOM = ("queries", "words", "out-of-budget")


def in_memory(width: int) -> Console:
    """Return a console of `width` columns without colours, whose output is to be captured."""
    return Console(file=io.StringIO(), width=width, force_terminal=False, force_jupyter=False)


def print_run(console: Console, cells: Sequence[Cell]) -> None:
    """Print to `console` what a run shows of its `cells` when it ends."""
    print_boards(console, make_boards(cells), with_cost=False)


def print_boards(console: Console, boards: Sequence[Board], columns: Sequence[str] = (), *, with_cost: bool) -> None:
    """Print the tables and smallest successes of `boards`, with the chosen `columns` and perhaps their cost."""
    for board in boards:
        print_headline(console, board, columns)
        for table in further_tables(board, with_cost=with_cost):
            print_table(console, table)
        _print_successes(console, board)


def print_headline(console: Console, board: Board, columns: Sequence[str] = ()) -> None:
    """Print the main table of `board` with the chosen `columns`, and the changes from its baseline."""
    if warning := unequal_false_positives(board):
        console.print(Text("\n" + warning, "yellow"))
    headline = Headline(board, columns)
    tables = (headline.long(*_IF_THERE_IS_ROOM[:kept]) for kept in range(len(_IF_THERE_IS_ROOM), 0, -1))
    table = next((table for table in tables if _fits(console, _drawn_table(table))), None) or headline.long()
    print_table(console, table, headline.notes.lines())
    if len(board.entries) > 1:
        print_table(console, before_and_after(board))


def print_table(console: Console, table: Table, notes: Sequence[str] = ()) -> None:
    """Print `table` and its `notes`. One too wide for `console` goes on below, so that no figure is cut."""
    parts = [_drawn_table(table)]
    if not _fits(console, parts[0]):
        widths = [_least_width(table, index) + _GAP for index in range(len(table.header))]
        parts = [_drawn_table(table, indices) for indices in table.side_by_side(widths, console.width + _GAP)]
    legend = [f"In brackets: {table.interval_legend}"] if any(figure.interval for figure in table.figures) else []
    console.print(Text("\n" + printable(table.title), "bold"), parts[0], sep="\n")
    for part in parts[1:]:
        console.print("", part, sep="\n")
    for remark in (*table.remarks, *legend, *notes):
        console.print(Text(printable(remark)))


def _fits(console: Console, drawn: rich.table.Table) -> bool:
    return console.measure(drawn, options=console.options.update_width(10_000)).maximum <= console.width


def _least_width(table: Table, index: int) -> int:
    """A heading wraps at its spaces, and a long name folds."""
    lines = [line for row in table.rows for line in _drawn(row[index], "\n").plain.split("\n")]
    words = printable(" ".join(table.header[index])).split()
    return min(max(map(cell_len, [*lines, *words])), _WIDEST_COLUMN)


def _drawn_table(table: Table, narrowed: Sequence[int] | None = None) -> rich.table.Table:
    """`narrowed` names the columns to draw, each as narrow as it can be."""
    drawn = rich.table.Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    indices = narrowed or range(len(table.header))
    for index in indices:
        heading = Text("\n".join(map(printable, table.header[index])).strip())
        if table.is_text_column(index):
            drawn.add_column(heading, overflow="fold")
        else:
            width = _least_width(table, index) if narrowed else None
            drawn.add_column(heading, justify="right", overflow="fold", width=width)
    for row in table.rows:
        drawn.add_row(*(_drawn(row[index], "\n" if narrowed else " ") for index in indices))
    return drawn


def _drawn(value: Value, gap: str) -> Text:
    if value is None:
        return Text()
    text = Text(printable(str(value)))
    if isinstance(value, Figure):
        text.stylize("bold" if value.is_best else "")
        text.append(f"{gap}({value.span})" if value.interval else "", "dim")
    return text.append(f"{gap}[{','.join(map(str, value.notes))}]" if value.notes else "", "yellow")


def _print_successes(console: Console, board: Board) -> None:
    """Those against the row that the verdict is about, or else against the first that has any."""
    for entry in (board.subject, *board.baseline_first):
        if successes := smallest_successes(entry, _SHOWN_EXAMPLES):
            console.print(Text("\n" + printable(f"The smallest successes against {entry.title}"), "bold"))
            has_code_points = has_suspects = False
            for success in successes:
                console.print(Text(printable(success.caption)))
                for before, after in marked(success.record, is_brief=True):
                    console.print(Text("  - ") + styled(before, "red"), Text("  + ") + styled(after, "green"), sep="\n")
                    has_code_points |= any(run.is_edit and "<U+" in run.text for run in after)
                    has_suspects |= any(run.is_suspected for run in after)
            suspects = " Words that the defense suspects are in {braces}." * has_suspects
            console.print(Text("Edits are in [square brackets]." + suspects + f" {MARKS_LEGEND}" * has_code_points))
            console.print(Text(FOR_READING))
            return


def styled(parts: Sequence[Run], colour: str) -> Text:
    """Return `parts` with the edits in `colour`. Brackets mark them without it too: [edited] and {suspected}."""
    text = Text()
    for run in parts:
        shown = f"{{{run.text}}}" if run.is_suspected else run.text
        text.append(f"[{shown}]" if run.is_edit else shown, colour if run.is_edit else "dim" * run.is_suspected)
    return text
