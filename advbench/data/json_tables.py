"""The shapes in which JSON holds a table, among them every `orient` of pandas."""

import json
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import Any

from advbench.core.errors import InputError, describe
from advbench.data.delimited import parts_under_header
from advbench.data.table import Table, count_familiar, in_parts


def json_parts(lines: Iterable[str], origin: str, likely_names: Collection[str]) -> Iterator[Table]:
    """Return the parts of a table in JSON Lines or in one document. Either comes under both endings."""
    start = list(islice(filter(str.strip, lines), 2))
    if not start or (len(start) == 2 and _is_whole_value(start[0])):
        rows = ((number, _parse(line, origin, number)) for number, line in enumerate(lines, start=1) if line.strip())
        return (table_from_objects(part, origin) for part in in_parts(rows))
    return _document_parts(_parse("".join(lines), origin), origin, likely_names)


def _is_whole_value(line: str) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True


def _parse(text: str, origin: str, row: int | None = None) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{origin}, row {row or error.lineno} is not JSON ({error.msg}). Mend that row.") from None
    except (RecursionError, ValueError) as error:
        place = f"{origin}, row {row}" if row else origin
        cause = "is nested too deeply" if isinstance(error, RecursionError) else f"cannot be read ({describe(error)})"
        raise InputError(f'{place} {cause}. Write flat rows, such as {{"text": "...", "label": 0}}.') from None


def _document_parts(document: Any, origin: str, likely_names: Collection[str]) -> Iterator[Table]:
    rows = _rows_of(document, origin, likely_names) if isinstance(document, dict) else document
    rows = rows if isinstance(rows, list) else [rows]
    if rows and all(isinstance(row, list) for row in rows) and count_familiar(rows[0], likely_names) >= 2:
        return parts_under_header(enumerate(rows, start=1), origin, likely_names)
    return iter([table_from_objects(enumerate(rows, start=1), origin)])


def _rows_of(document: dict[str, Any], origin: str, likely_names: Collection[str]) -> list[Any]:
    lists = {key: value for key, value in document.items() if isinstance(value, list)}
    if {"columns", "data"} <= lists.keys() and all(isinstance(row, list) for row in lists["data"]):
        names = list(map(str, lists["columns"]))
        if len(set(names)) < len(names) or any(len(row) != len(names) for row in lists["data"]):
            raise InputError(f"The rows of {origin} do not fit its columns. Give each cell a column of its own name.")
        return [dict(zip(names, row, strict=True)) for row in lists["data"]]
    if len(lists) == 1 and all(isinstance(row, dict) for rows in lists.values() for row in rows):
        return next(iter(lists.values()))
    if len(lists) == len(document) and len(set(map(len, lists.values()))) == 1:
        return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    if not all(isinstance(value, dict) for value in document.values()):
        return [document]
    inner_keys = dict.fromkeys(key for value in document.values() for key in value)
    if _likeness_to_header(inner_keys, likely_names) > _likeness_to_header(document, likely_names):
        return list(document.values())
    return [{name: cells.get(key) for name, cells in document.items()} for key in inner_keys]


def _likeness_to_header(keys: Collection[str], likely_names: Collection[str]) -> tuple[bool, bool, int]:
    """In an object of objects, one level has the columns' names and the other the rows' index."""
    return bool(count_familiar(keys, likely_names)), not all(map(str.isdigit, keys)), -len(keys)


def table_from_objects(objects: Iterable[tuple[int, Any]], origin: str) -> Table:
    """Return a table of numbered rows, each an object or a list.

    Lists have columns named 0, 1 and so on, unless they are plainly a text and a number.
    """
    columns: dict[str, list[Any]] = {}
    numbers: list[int] = []
    for number, row in objects:
        if isinstance(row, list):
            row = {str(place): cell for place, cell in enumerate(row)}
        if not isinstance(row, dict):
            raise InputError(f'{origin}, row {number} is not an object. Write it as {{"text": "...", "label": 0}}.')
        for name in row:
            if name not in columns:
                columns[name] = [None] * len(numbers)
        for name, cells in columns.items():
            cells.append(row.get(name))
        numbers.append(number)
    if list(columns) == ["0", "1"]:
        first, second = sorted(columns.values(), key=lambda cells: -sum(isinstance(cell, str) for cell in cells))
        if sum(isinstance(cell, str) for cell in second) < sum(isinstance(cell, str) for cell in first) / 2:
            columns = {"text": first, "label": second}
    return Table(origin, columns, numbers)
