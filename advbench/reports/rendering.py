"""From cells to a report's text, for `advbench report` and `Results.report` alike."""

import json
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console

from advbench.core.errors import InputError, unknown_name
from advbench.messages.progress import log
from advbench.reports.boards import make_boards
from advbench.reports.headline import check_columns
from advbench.reports.junit import junit
from advbench.reports.spreadsheet import comma_separated
from advbench.reports.terminal import in_memory, print_boards
from advbench.reports.text_formats import latex, markdown
from advbench.results.cell import Cell
from advbench.results.gate import Check

_SUFFIXES = {
    ".json": "json",
    ".csv": "csv",
    ".md": "md",
    ".tex": "latex",
    ".html": "html",
    ".htm": "html",
    ".xml": "junit",
}
_WIDTH_IN_A_FILE = 120


def format_of(path: Path) -> str:
    """Return the report format that the name of `path` asks for."""
    if path.suffix.lower() == ".pdf":
        raise InputError("advbench writes no PDF. Write an .html file, and print it from a browser.")
    return _SUFFIXES.get(path.suffix.lower(), "table")


def render(
    cells: Sequence[Cell],
    format: str,
    columns: str | Sequence[str] | None = None,
    console: Console | None = None,
    checks: Sequence[Check] = (),
) -> str:
    """Return the report of `cells` in `format`, with the chosen `columns` in its main table.

    The format "table" takes its width and colours from `console`. JUnit and Markdown show a gate's `checks`.
    """
    if format not in (formats := {"table", *_SUFFIXES.values()}):
        raise unknown_name("format", format, formats)
    if not cells:
        raise InputError("There is no cell to report. Give the results of a run.")
    chosen = [
        name.strip() for name in (columns.split(",") if isinstance(columns, str) else columns or ()) if name.strip()
    ]
    if format == "json":
        if chosen:
            raise InputError("JSON has every field of every cell. Leave out the columns, or choose another format.")
        # One folder's report is what its run printed.
        named = {} if len({cell.folder for cell in cells}) > 1 else {"folder": None}
        return json.dumps([cell.as_dict() | named for cell in cells], indent=1) + "\n"
    if format == "junit":
        return junit(checks)
    boards = make_boards(cells)
    check_columns(boards, chosen)
    for board in (board for board in boards if board.apart_because):
        log.warning("Some rows for %s have %s. They are not ranked together.", board.first.dataset, board.apart_because)
    if format == "html":
        from advbench.reports.html import html

        return html(boards, chosen)
    if format == "md":
        return markdown(boards, chosen, checks)
    if format != "table":
        return {"latex": latex, "csv": comma_separated}[format](boards, chosen)
    console = console or in_memory(_WIDTH_IN_A_FILE)
    with console.capture() as captured:
        print_boards(console, boards, chosen, with_cost=True)
    return captured.get()
