"""The report as one page that needs no network."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import jinja2

from advbench.reports.boards import Board
from advbench.reports.marking import marked
from advbench.reports.plots import plots
from advbench.reports.tables import Notes, Table, comparison, details, leaderboard
from advbench.reports.text_formats import is_text_column

_EXAMPLES_PER_PAGE = 4000


def html(boards: Sequence[Board]) -> str:
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
    environment.globals |= {"groups": _groups, "is_text_column": is_text_column}
    cell_count = sum(len(entry.cells) for board in boards for entry in board.entries)
    sections = [
        {
            "board": board,
            "leaderboard": leaderboard(board),
            "findings": Notes(board).listed,
            "tables": [comparison(board), *details(board)],
            "plots": list(plots(board)),
            "examples": _examples(board, max(10, _EXAMPLES_PER_PAGE // cell_count)),
        }
        for board in boards
    ]
    return environment.get_template("report.html").render(sections=sections)


def _groups(table: Table) -> list[tuple[str, int]]:
    return [(group, len(list(members))) for group, members in groupby(table.header, key=lambda heading: heading[0])]


def _examples(board: Board, per_cell: int) -> list[dict[str, Any]]:
    """The start of the sample, for each row's first seed."""
    examples = []
    for entry in board.entries:
        for attack, mode in (column for column in board.columns if column in entry.cells):
            cell = entry.at((attack, mode))[0]
            names = dict(enumerate(cell.label_names))
            examples += [
                {
                    "defense": entry.title,
                    "attack": attack if mode == "both" else f"{attack} ({mode})",
                    "record": record,
                    "label": names[record.label],
                    "prediction": "no answer" if record.prediction is None else names.get(record.prediction),
                    "texts": marked(record),
                }
                for record in cell.records[:per_cell]
            ]
    return examples
