"""Filling the places in the docs that are marked `<!-- table NAME -->`."""

import re
from pathlib import Path

from advbench.core.errors import InputError
from studies import filters, leaderboard, papers, steady
from studies.layout import markdown

_ROOT = Path(__file__).parents[2]
DOCS = _ROOT / "docs"
PAGES = [_ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
_TABLES = filters.TABLES | leaderboard.TABLES | papers.TABLES | steady.TABLES
_PLACE = re.compile(r"<!-- table (\S+) -->\n.*?<!-- end -->", re.DOTALL)


def with_tables(page: str) -> str:
    """Return the text of `page` with each of its tables made anew."""
    return _PLACE.sub(lambda place: f"<!-- table {place[1]} -->\n{_table(place[1])}\n<!-- end -->", page)


def _table(name: str) -> str:
    try:
        table = _TABLES[name]()
    except KeyError as lacking:
        raise InputError(f"The table '{name}' lacks {lacking}. Finish the study's run, and publish it.") from None
    return table if isinstance(table, str) else markdown(table)
