"""Rows of cells, before anything is known of what the columns mean."""

import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, TypeVar

from advbench.core.errors import InputError

ROWS_PER_PART = 4096

_Row = TypeVar("_Row")


@dataclass(frozen=True)
class Table:
    """Named columns of cells, from the file or object that messages call `origin`."""

    origin: str
    columns: dict[str, list[Any]]
    row_numbers: list[int]
    """Where the user finds each row in the file."""
    class_names: dict[str, list[str]] = field(default_factory=dict)
    """For columns of class numbers whose source names the classes."""

    def place(self, index: int) -> str:
        """Return where the user finds row `index`, for a message."""
        return f"{self.origin}, row {self.row_numbers[index]}"


def in_parts(rows: Iterable[_Row]) -> Iterator[list[_Row]]:
    """Yield the rows in lists of at most ROWS_PER_PART."""
    rest = iter(rows)
    while part := list(islice(rest, ROWS_PER_PART)):
        yield part


def joined(origin: str, parts: Iterable[Table]) -> Table:
    """Return the parts as one table. A column that a part lacks is blank in its rows."""
    columns: dict[str, list[Any]] = {}
    numbers: list[int] = []
    part = Table(origin, {}, [])
    for part in parts:
        columns |= {name: [None] * len(numbers) for name in part.columns if name not in columns}
        for name, cells in columns.items():
            cells += part.columns.get(name) or [None] * len(part.row_numbers)
        numbers += part.row_numbers
    return replace(part, columns=columns, row_numbers=numbers)


def column_names(header: Sequence[Any], origin: str) -> list[str]:
    """Return the names in a header, which must differ. A blank one is an empty string."""
    names = ["" if is_blank(cell) else str(cell).strip() for cell in header]
    plain = list(map(plain_name, names))
    for name in filter(None, names):
        if plain.count(plain_name(name)) > 1:
            raise InputError(f"{origin} has two columns named '{name}'. Rename one.")
    return names


def is_blank(cell: object) -> bool:
    """Return whether a cell is missing, NaN or only white space."""
    return cell is None or cell != cell or (isinstance(cell, str) and not cell.strip())


def plain_name(name: str) -> str:
    """Return a column's name or a label without the differences that nobody means: case, spacing and width."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def count_familiar(cells: Iterable[object], likely_names: Collection[str]) -> int:
    """Return how many of the cells have one of the `likely_names` of a column."""
    return sum(isinstance(cell, str) and plain_name(cell) in likely_names for cell in cells)


def plain_label(label: str) -> str:
    """Return a label's plain name without a closing full stop."""
    name = plain_name(label)
    return name.rstrip(".") or name
