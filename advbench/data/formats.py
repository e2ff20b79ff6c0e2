"""Reading a file of any supported format into a table."""

import gzip
import io
import json
import zipfile
import zlib
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from advbench.core.errors import InputError, describe
from advbench.core.progress import log
from advbench.data.delimited import parse_delimited, table_from_rows
from advbench.data.table import Table, is_blank

FORMATS = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx")
MAX_FILE_BYTES = 2**31


def stem_and_format(path: Path) -> tuple[str, str]:
    name = Path(path.name.lower().removesuffix(".gz"))
    return name.stem, name.suffix


def read_table(path: Path, likely_names: Collection[str], encoding: str | None = None) -> Table:
    """`likely_names` help to tell the header from a title above it."""
    suffix = stem_and_format(path)[1]
    if suffix not in FORMATS:
        raise InputError(f"Cannot tell the format of {path}. Its name must end in one of {', '.join(FORMATS)}.")
    content = read_bytes(path)
    if suffix == ".parquet":
        return _parse_parquet(content, str(path))
    if suffix == ".xlsx":
        return _parse_workbook(content, str(path), likely_names)
    text = decode(content, str(path), encoding)
    if suffix in (".csv", ".tsv", ".txt"):
        return parse_delimited(text, str(path), likely_names)
    return _parse_json(text, str(path))


def read_bytes(path: Path) -> bytes:
    try:
        content = None
        if path.stat().st_size <= MAX_FILE_BYTES:
            with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
                content = file.read(MAX_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path} ({describe(error)}). Check the path and that it is whole.") from error
    if content is None or len(content) > MAX_FILE_BYTES:
        raise InputError(f"{path} holds more than {MAX_FILE_BYTES / 2**30:g} GiB. Give a subset of its rows.")
    return content


def decode(content: bytes, origin: str, encoding: str | None = None) -> str:
    from bs4 import UnicodeDammit

    if encoding is not None:
        try:
            return content.decode(encoding).removeprefix("\ufeff")
        except (LookupError, UnicodeError) as error:
            raise InputError(f"Cannot read {origin} as {encoding} ({error}). Mend --set encoding.") from None
    decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
    text = decoded.unicode_markup or ""
    if content and ("\0" in text or not (decoded.original_encoding or "utf").startswith(("utf", "windows-1252"))):
        raise InputError(f"{origin} is not UTF-8 text. Save it as UTF-8, or name its encoding: --set encoding=NAME.")
    if decoded.original_encoding == "windows-1252":
        log.warning("%s is not UTF-8 and is read as Windows-1252. For another, use --set encoding=NAME.", origin)
    return text


def _parse_parquet(content: bytes, origin: str) -> Table:
    import polars as pl

    try:
        frame = pl.read_parquet(content)
    except (pl.exceptions.PolarsError, OSError) as error:
        raise InputError(f"{origin} is not a whole Parquet file ({describe(error)}). Export it again.") from error
    return Table(origin, frame.to_dict(as_series=False), list(range(1, frame.height + 1)))


def _parse_workbook(content: bytes, origin: str, likely_names: Collection[str]) -> Table:
    import openpyxl

    try:
        workbook = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        sheets = {}
        for sheet in workbook.worksheets:
            sheet.reset_dimensions()
            sheets[sheet.title] = list(enumerate(sheet.iter_rows(values_only=True), start=1))
    except (zipfile.BadZipFile, KeyError, ValueError, OSError, SyntaxError) as error:
        raise InputError(f"{origin} is not a whole xlsx workbook ({describe(error)}). Save it again.") from error
    tabular = {
        title: rows
        for title, rows in sheets.items()
        if any(sum(not is_blank(cell) for cell in row) > 1 for _, row in rows)
    }
    if len(tabular) > 1:
        raise InputError(f"{origin} has tables on several sheets ({', '.join(tabular)}). Save the one to use alone.")
    return table_from_rows(next(iter(tabular.values()), []), origin, likely_names)


def _parse_json(text: str, origin: str) -> Table:
    """A row a line, a list of rows (alone or under one key), or an object of columns."""
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise InputError(f"{origin}, row {error.lineno} is not JSON ({error.msg}). Mend that row.") from None
        return table_from_objects(_json_lines(text, origin), origin)
    if isinstance(document, dict):
        lists = [value for value in document.values() if isinstance(value, list)]
        if len(lists) == 1 and all(isinstance(row, dict) for row in lists[0]):
            document = lists[0]
        elif len(lists) == len(document) and len({len(column) for column in lists}) == 1:
            return Table(origin, document, list(range(1, len(lists[0]) + 1)))
    return table_from_objects(enumerate(document if isinstance(document, list) else [document], start=1), origin)


def _json_lines(text: str, origin: str) -> Iterable[tuple[int, Any]]:
    # Not splitlines(): that also breaks at characters which JSON allows inside a string.
    for number, line in enumerate(io.StringIO(text, newline=None), start=1):
        if line.strip():
            try:
                yield number, json.loads(line)
            except json.JSONDecodeError as error:
                raise InputError(f"{origin}, row {number} is not JSON ({error.msg}). Mend that row.") from None


def table_from_objects(objects: Iterable[tuple[int, Any]], origin: str) -> Table:
    columns: dict[str, list[Any]] = {}
    numbers: list[int] = []
    for number, row in objects:
        if isinstance(row, list) and len(row) == 2 and isinstance(row[0], str) != isinstance(row[1], str):
            row = dict(zip(("text", "label"), row if isinstance(row[0], str) else row[::-1], strict=True))
        if not isinstance(row, dict):
            raise InputError(f'{origin}, row {number} is not an object. Write it as {{"text": "...", "label": 0}}.')
        for name in row:
            if name not in columns:
                columns[name] = [None] * len(numbers)
        for name, cells in columns.items():
            cells.append(row.get(name))
        numbers.append(number)
    return Table(origin, columns, numbers)
