"""The leaderboard: the main table of `advbench report`, made from the committed cells."""

from collections.abc import Sequence

from advbench.core.errors import InputError
from advbench.core.types import Finding
from advbench.reports.boards import make_boards
from advbench.reports.headline import Headline
from advbench.reports.text_formats import markdown_table, markdown_text
from advbench.results.cell import Cell
from advbench.results.gate import NOT_A_CLASSIFIER
from studies.cells import RESULTS, Published, read_cells

_MARKED = (*NOT_A_CLASSIFIER, "unknown-outcomes")


def leaderboard(published: Sequence[Published]) -> str:
    """Return the table of the `published` cells as Markdown, the best row first."""
    board, *others = make_boards(map(_restored, published))
    if others:
        row = others[0].given[0]
        raise InputError(f"'{row.first.defense}' cannot be ranked with the other rows. Publish the whole study anew.")
    headline = Headline(board, ["cla", "held"])
    notes = (markdown_text(line.strip()) for line in headline.notes.lines())
    return "\n\n".join([markdown_table(headline.wide()), *notes])


def _restored(cell: Published) -> Cell:
    """The study's parts only divide its work. Of a finding, the code alone was published."""
    findings = [Finding(code, "", "") for code in cell["findings"] if code in _MARKED]
    return Cell.from_flat(cell | {"part": None, "findings": findings, "records": []})


TABLES = {"leaderboard": lambda: leaderboard(read_cells(RESULTS / "leaderboard" / "cells.json"))}
