"""The report as one page that needs no network, and its short form for a notebook."""

import re
from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from advbench.messages.escaping import printable
from advbench.reports.advice import chosen, steps
from advbench.reports.boards import Board
from advbench.reports.comparison import before_and_after, unequal_false_positives
from advbench.reports.details import further_tables
from advbench.reports.headline import Headline
from advbench.reports.losses import what_gets_through, what_it_costs
from advbench.reports.marking import marked
from advbench.reports.method import glossary, method
from advbench.reports.plots import overview, plots
from advbench.reports.successes import MARKS_LEGEND, smallest_successes
from advbench.reports.tables import Table
from advbench.reports.verdict import summary, verdict

_LEAST_EXAMPLES, _EXAMPLES_PER_PAGE = 8, 1000
_LETTERS_ON_A_PHONE, _LONGEST_WORD = 47, 14
_FEW_ROWS, _FEW_COLUMNS = 3, 16
_CODE_POINT = re.compile(r"(<U\+[0-9A-F]+>)")


def html(boards: Sequence[Board], columns: Sequence[str] = ()) -> str:
    """Return the page of `boards`. `columns` chooses those of the main table."""
    per_row = max(_LEAST_EXAMPLES, _EXAMPLES_PER_PAGE // sum(len(board.entries) for board in boards))
    sections = [_section(board, columns, per_row) for board in boards]
    return _template("report.html").render(sections=sections, marks_legend=MARKS_LEGEND)


def for_notebook(boards: Sequence[Board]) -> str:
    """Return the main tables and the overview of `boards`, as HTML whose styles reach nothing else."""
    sections = []
    for board in boards:
        headline = Headline(board)
        tables = [table for table in (headline.wide(), before_and_after(board)) if table.rows]
        picture = b64encode(overview(board).encode()).decode()
        sections.append({"tables": tables, "notes": headline.notes.lines(), "picture": picture})
    return _template("notebook.html").render(sections=sections)


def _section(board: Board, columns: Sequence[str], examples_per_row: int) -> dict[str, Any]:
    headline = Headline(board, columns, is_plain=True)
    entries = sorted(board.baseline_first, key=lambda entry: entry is not board.subject)
    # Many rows compare best in the wide layout, as long as it fits a page.
    wide = headline.wide()
    in_brief = list(dict.fromkeys([board.baseline, board.subject, chosen(board)]))
    others = before_and_after(board), *further_tables(board)
    return {
        "board": board,
        "warning": unequal_false_positives(board),
        "verdict": verdict(board),
        "summary": summary(board),
        "losses": what_gets_through(board, in_brief),
        "costs": what_it_costs(board, in_brief),
        "steps": steps(board),
        "plots": list(plots(board)),
        "examples": {entry.title: found for entry in entries if (found := smallest_successes(entry, examples_per_row))},
        "headline": wide if len(entries) > _FEW_ROWS and len(wide.header) <= _FEW_COLUMNS else headline.long(),
        "findings": headline.notes.listed,
        "tables": [t for t in others if t.rows],
        "glossary": glossary(board),
        "method": method(board),
    }


def _template(name: str) -> jinja2.Template:
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(loader=loader, autoescape=True, finalize=_as_text)
    environment.globals |= {"marked": marked, "around_code_points": _CODE_POINT.split}
    environment.globals |= {"for_a_phone": _for_a_phone, "as_file": _as_file}
    return environment.get_template(name)


def _as_text(value: object) -> object:
    return value if hasattr(value, "__html__") else printable(str(value))


def _for_a_phone(table: Table) -> list[Table]:
    """The table in parts that fit, once every cell wraps at its spaces and a long name folds."""
    columns = zip((name for _, name in table.header), *table.rows, strict=True)
    words = ([word for value in column if value for word in str(value).split()] for column in columns)
    widths = [1 + min(max(map(len, each), default=0), _LONGEST_WORD) for each in words]
    return [
        Table(table.title, [table.header[at] for at in part], [[row[at] for at in part] for row in table.rows])
        for part in table.side_by_side(widths, _LETTERS_ON_A_PHONE)
    ]


def _as_file(text: str) -> str:
    """An address that holds the text byte for byte. HTML itself would change its line ends and control characters."""
    return f"data:text/plain;charset=utf-8;base64,{b64encode(text.encode()).decode()}"
