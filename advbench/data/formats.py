"""The one reader of tables: a file of any supported format, whole or a part at a time."""

import io
import zipfile
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path

from advbench.core.errors import InputError, describe
from advbench.data.columnar import columnar_parts
from advbench.data.delimited import delimited_parts, is_table, line_parts, parts_under_header
from advbench.data.json_tables import json_parts
from advbench.data.opening import TextFile, packing_of, read_bytes, require_size
from advbench.data.table import Table, is_blank, joined

_DELIMITED = (".csv", ".tsv", ".txt")
_JSON = (".json", ".jsonl", ".ndjson")
_COLUMNAR = (".parquet", ".pq", ".feather", ".arrow", ".arrows", ".ipc")
_WORKBOOKS = (".xlsx", ".xlsm")
FORMATS = (*_DELIMITED, *_JSON, *_COLUMNAR, *_WORKBOOKS)


def stem_and_format(path: Path) -> tuple[str, str]:
    """Return a file's name and its format's ending, in lower case and without the ending of any packing."""
    name = Path(path.name.lower().removesuffix(packing_of(path)))
    return name.stem, name.suffix


def read_table(path: Path, likely_names: Collection[str], encoding: str | None = None) -> Table:
    """Return a file's whole table. `likely_names` help to tell the header from a title above it."""
    require_size(path)
    return joined(str(path), read_parts(path, likely_names, encoding))


def read_parts(path: Path, likely_names: Collection[str], encoding: str | None) -> Iterator[Table]:
    """Return a file's table in parts, which need not fit in memory together."""
    suffix = stem_and_format(path)[1]
    if suffix not in FORMATS:
        raise InputError(
            f"Cannot tell the format of {path}. Save it as one of {', '.join(FORMATS)}, with that ending. "
            "A packed file has both endings, as in reviews.csv.zip."
        )
    if suffix in _WORKBOOKS:
        return _workbook_parts(read_bytes(path), str(path), likely_names)
    if suffix in _COLUMNAR:
        return columnar_parts(path)
    lines = TextFile(path, encoding)
    if suffix == ".txt" and not is_table(lines, likely_names):
        return line_parts(lines, str(path))
    return (json_parts if suffix in _JSON else delimited_parts)(lines, str(path), likely_names)


def _workbook_parts(content: bytes, origin: str, likely_names: Collection[str]) -> Iterator[Table]:
    import openpyxl
    from openpyxl.utils.escape import unescape

    try:
        workbook = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        sheets = {}
        for sheet in workbook.worksheets:
            sheet.reset_dimensions()
            # Excel writes a carriage return as _x000D_.
            sheets[sheet.title] = [
                (number, [unescape(cell) if isinstance(cell, str) else cell for cell in row])
                for number, row in enumerate(sheet.iter_rows(values_only=True), start=1)
            ]
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, OSError, SyntaxError) as error:
        raise InputError(f"{origin} is not a whole xlsx workbook ({describe(error)}). Save it again.") from error
    widths = {
        title: max((sum(not is_blank(c) for c in row) for _, row in rows), default=0) for title, rows in sheets.items()
    }
    # A sheet of one column is a note, unless there is no other.
    tabular = {title: sheets[title] for title, width in widths.items() if width >= max(1, min(2, max(widths.values())))}
    if len(tabular) > 1:
        raise InputError(f"{origin} has tables on several sheets ({', '.join(tabular)}). Save the one to use alone.")
    return parts_under_header(next(iter(tabular.values()), []), origin, likely_names)
