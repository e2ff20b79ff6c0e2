"""Finding the separator and the header in CSV files and sheets, as people save them."""

import csv
import io
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, takewhile
from typing import Any

from advbench.core.errors import InputError
from advbench.data.table import ROWS_PER_PART, Table, column_names, count_familiar, in_parts, is_blank

_SEPARATORS = (",", "\t", ";", "|")
_ROWS_TO_INSPECT = 200
_CHARACTERS_TO_INSPECT = 1_000_000
_ROWS_ABOVE_HEADER = 20
_ALIKE = 0.8

NumberedRow = tuple[int, Sequence[Any]]


@dataclass(frozen=True)
class Layout:
    """How a file of separated text is written."""

    separator: str
    is_quoted: bool
    is_spaced: bool
    """A space follows each separator, and is no part of the cell."""


def delimited_parts(lines: Iterable[str], origin: str, likely_names: Collection[str]) -> Iterator[Table]:
    """Return the parts of a table of separated text. `lines` is gone through more than once."""
    return parts_under_header(_numbered_rows(lines, origin, _find_layout(lines, likely_names)), origin, likely_names)


def line_parts(lines: Iterable[str], origin: str) -> Iterator[Table]:
    """Yield parts of a table whose one column, `text`, has a line in each row."""
    try:
        for part in in_parts(enumerate(lines, start=1)):
            yield Table(origin, {"text": [line.rstrip("\r\n") for _, line in part]}, [number for number, _ in part])
    except UnicodeError as error:
        raise InputError(f"Cannot read {origin} as text ({error}). Save it as a .txt file, and give that.") from None


def is_table(lines: Iterable[str], likely_names: Collection[str]) -> bool:
    """Return whether lines have a header, or a separator that cuts nearly all of them alike."""
    start = _start(lines)
    fits = (_fitness(start, separator, likely_names) for separator in _SEPARATORS)
    return any(familiar or share >= _ALIKE for familiar, share in fits)


def _start(lines: Iterable[str]) -> str:
    csv.field_size_limit(2**31 - 1)
    start = ""
    for line in lines:
        start += line[:_CHARACTERS_TO_INSPECT]
        if len(start) >= _CHARACTERS_TO_INSPECT:
            break
    return start


def _find_layout(lines: Iterable[str], likely_names: Collection[str]) -> Layout:
    start = _start(lines)
    separator = max(_SEPARATORS, key=lambda candidate: _fitness(start, candidate, likely_names))
    rows = [row for row in _first_rows(start, separator)[:_ROWS_ABOVE_HEADER] if _filled(row) >= 2]
    header = rows[_likeliest_header(rows, likely_names) or 0] if rows else []
    is_spaced = bool(header) and all(name.startswith(" ") for name in header[1:])
    return Layout(separator, separator != "\t" or _is_quoted_tsv(lines), is_spaced)


def _first_rows(text: str, separator: str) -> list[list[str]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
    return [row for row in islice(reader, _ROWS_TO_INSPECT) if _filled(row)]


def _is_quoted_tsv(lines: Iterable[str]) -> bool:
    """In a TSV written without quoting, a text that opens with a quote swallows cells up to the next quote."""
    try:
        rows = csv.reader(lines, delimiter="\t", strict=True)
        return not any("\t" in cell and "\n" in cell for row in rows for cell in row)
    except csv.Error:
        return False


def _numbered_rows(lines: Iterable[str], origin: str, layout: Layout) -> Iterator[NumberedRow]:
    quoting: Any = csv.QUOTE_MINIMAL if layout.is_quoted else csv.QUOTE_NONE
    reader = csv.reader(
        lines, delimiter=layout.separator, quoting=quoting, skipinitialspace=layout.is_spaced, strict=True
    )
    number = 1
    try:
        for row in reader:
            yield number, row
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f'{origin}, row {number} has unbalanced quotes ({error}). Write a quote inside a quoted text as "".'
        ) from None


def parts_under_header(rows: Iterable[NumberedRow], origin: str, likely_names: Collection[str]) -> Iterator[Table]:
    """Return the parts of the table that starts at the header among `rows`, which `likely_names` help to find."""
    rest = iter(rows)
    first = list(islice(rest, ROWS_PER_PART))
    index = _find_header(first, origin, likely_names)
    return (_table_under(first[index][1], part, origin) for part in in_parts(chain(first[index + 1 :], rest)))


def _find_header(rows: Sequence[NumberedRow], origin: str, likely_names: Collection[str]) -> int:
    filled = list(islice((index for index, (_, row) in enumerate(rows) if _filled(row)), _ROWS_ABOVE_HEADER))
    found = _likeliest_header([rows[index][1] for index in filled], likely_names)
    if found is None:
        raise InputError(f"{origin} has no header. Start it with a row such as: text,label")
    return filled[found]


def _table_under(header: Sequence[Any], rows: Iterable[NumberedRow], origin: str) -> Table:
    names = column_names(header, origin)
    # Files that were joined end to end repeat their header, and one copied from Markdown ends in a fence.
    skipped = [header, ["```"]] if len(header) > 1 else [header]
    body = [(number, row) for number, row in rows if row not in skipped and not all(map(is_blank, row))]
    width = max(index for index, name in enumerate(names) if name) + 1
    for number, row in body:
        if len(row) > width and _filled(row[width:]):
            raise InputError(
                f"{origin}, row {number} has more cells than the header's {width}. "
                "Put texts that contain the separator in double quotes."
            )
    columns = {
        name: [row[index] if index < len(row) else None for _, row in body] for index, name in enumerate(names) if name
    }
    return Table(origin, columns, [number for number, _ in body])


def _filled(row: Sequence[Any]) -> int:
    return sum(not is_blank(cell) for cell in row)


def _width(row: Sequence[Any]) -> int:
    """Blanks at the start count, since pandas leaves the header's cells above an index blank."""
    return _filled(row) + len(list(takewhile(is_blank, row)))


def _likeliest_header(rows: Sequence[Sequence[Any]], likely_names: Collection[str]) -> int | None:
    """The row with the most familiar names; failing that, the first of the widest. Titles above it have fewer."""
    candidates = [index for index, row in enumerate(rows) if _filled(row) >= 2]
    widest = max(candidates, key=lambda index: _width(rows[index]), default=None)
    named = max(candidates, key=lambda index: count_familiar(rows[index], likely_names), default=None)
    familiar = 0 if named is None else count_familiar(rows[named], likely_names)
    alone = next((at for at, row in enumerate(rows) if _filled(row) == count_familiar(row, likely_names) == 1), None)
    if named is None or widest is None or (not familiar and alone is not None and len(candidates) < len(rows) / 2):
        return alone
    return named if familiar >= 2 or (familiar == 1 and named <= widest) else widest


def _fitness(text: str, separator: str, likely_names: Collection[str]) -> tuple[int, float]:
    """How well a separator explains the start of a file: familiar names in the header, then rows as wide as it."""
    rows = _first_rows(text, separator)
    header_index = _likeliest_header(rows[:_ROWS_ABOVE_HEADER], likely_names)
    if header_index is None:
        return 0, 0.0
    header = rows[header_index]
    return count_familiar(header, likely_names), sum(len(row) == len(header) for row in rows) / len(rows)
