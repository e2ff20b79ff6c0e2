"""Reading texts without labels, a part of the file at a time."""

import gzip
import io
import re
import sys
import zlib
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import IO

from advbench.core.errors import InputError, describe
from advbench.core.settings import DataSettings
from advbench.core.types import Texts
from advbench.data.columns import find_text_columns, likely_names
from advbench.data.delimited import find_header, find_layout, numbered_rows, table_under
from advbench.data.formats import encoding_of, json_lines, read_table, stem_and_format, table_from_objects
from advbench.data.labelled import text_of
from advbench.data.table import Table, plain_name

_ROWS_PER_PART = 4096
_BYTES_TO_INSPECT = 2**20


def stream_texts(path: Path, model_columns: Sequence[str], settings: DataSettings) -> Iterator[Texts]:
    """Standard input (`-`) and a .txt file have a text on each line. Of other files, the text columns are found."""
    columns: Sequence[str] = ()
    try:
        for table in _parts(path, {*likely_names(settings), *model_columns}, settings.encoding):
            if not columns:
                has_own_names = set(model_columns) <= set(map(plain_name, table.columns)) and not settings.text_columns
                chosen = DataSettings(text_columns=tuple(model_columns)) if has_own_names else settings
                columns = list(table.columns) if len(table.columns) == 1 else find_text_columns(table, chosen)
            for index in range(len(table.row_numbers)):
                yield tuple(text_of(table, column, index) if column in table.columns else "" for column in columns)
    except UnicodeError as error:
        raise InputError(f"{path} is not in one encoding ({error}). Name it: --set encoding=NAME.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path} ({describe(error)}). Check the path and that it is whole.") from error


def _parts(path: Path, names: set[str], encoding: str | None) -> Iterator[Table]:
    suffix, origin = stem_and_format(path)[1], str(path)
    if origin == "-":
        yield from _lines(sys.stdin, origin)
    elif suffix == ".parquet" and path.suffix != ".gz":
        yield from _parquet_parts(path)
    elif suffix not in (".txt", ".csv", ".tsv", ".jsonl", ".ndjson"):
        yield read_table(path, names, encoding)
    else:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            start = file.read(_BYTES_TO_INSPECT)
            file.seek(0)
            encoding = encoding_of(start, origin, encoding, is_cut=len(start) == _BYTES_TO_INSPECT)
            text = io.TextIOWrapper(file, encoding, newline="")
            if suffix == ".txt":
                yield from _lines(text, origin)
            elif suffix in (".jsonl", ".ndjson") and re.match(rb"\s*\[\s*\{", start):
                yield read_table(path, names, encoding)
            elif suffix in (".jsonl", ".ndjson"):
                objects = json_lines(text, origin)
                while part := list(islice(objects, _ROWS_PER_PART)):
                    yield table_from_objects(part, origin)
            else:
                yield from _delimited_parts(text, start.decode(encoding, errors="ignore"), origin, names)


def _lines(text: IO[str], origin: str) -> Iterator[Table]:
    lines = enumerate(text, start=1)
    while part := list(islice(lines, _ROWS_PER_PART)):
        yield Table(origin, {"text": [line.rstrip("\r\n") for _, line in part]}, [number for number, _ in part])


def _delimited_parts(text: IO[str], start: str, origin: str, names: set[str]) -> Iterator[Table]:
    rows = numbered_rows(text, origin, find_layout(start, names))
    first = list(islice(rows, _ROWS_PER_PART))
    header_index = find_header(first, origin, names)
    rest = chain(first[header_index + 1 :], rows)
    while part := list(islice(rest, _ROWS_PER_PART)):
        yield table_under(first[header_index][1], part, origin)


def _parquet_parts(path: Path) -> Iterator[Table]:
    import pyarrow.parquet

    done = 0
    try:
        for batch in pyarrow.parquet.ParquetFile(path).iter_batches(_ROWS_PER_PART):
            yield Table(str(path), batch.to_pydict(), list(range(done + 1, done + 1 + len(batch))))
            done += len(batch)
    except pyarrow.ArrowInvalid as error:
        raise InputError(f"{path} is not a whole Parquet file ({describe(error)}). Export it again.") from error
