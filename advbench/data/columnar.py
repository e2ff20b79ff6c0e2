"""Parquet, Feather and Arrow files, through pyarrow."""

import io
import json
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path
from typing import Any

from advbench.core.errors import InputError, describe
from advbench.data.opening import ARROW_MARK, PARQUET_MARK, is_packed, open_bytes, read_bytes
from advbench.data.table import ROWS_PER_PART, Table


def columnar_parts(path: Path) -> Iterator[Table]:
    """Yield the rows of a Parquet or Arrow file in parts."""
    import pyarrow

    numbers = count(1)
    with open_bytes(path) as file:
        try:
            # These formats are read out of order, which a packed file is slow at.
            schema, batches = _batches(io.BytesIO(read_bytes(path)) if is_packed(path) else file)
            for batch in batches:
                for start in range(0, len(batch), ROWS_PER_PART):
                    part = batch.slice(start, ROWS_PER_PART)
                    yield Table(str(path), part.to_pydict(), list(islice(numbers, len(part))), _class_names(schema))
        except (pyarrow.ArrowException, OSError, UnicodeError) as error:
            raise InputError(
                f"{path} is not a whole Parquet or Arrow file ({describe(error)}). Export it again."
            ) from error


def _batches(source: Any) -> tuple[Any, Iterator[Any]]:
    """The schema, and the rows in batches."""
    import pyarrow.ipc
    import pyarrow.parquet

    mark = source.read(len(ARROW_MARK))
    source.seek(0)
    if mark.startswith(PARQUET_MARK):
        parquet = pyarrow.parquet.ParquetFile(source, pre_buffer=False)
        return parquet.schema_arrow, parquet.iter_batches(ROWS_PER_PART)
    if mark == ARROW_MARK:
        file = pyarrow.ipc.open_file(source)
        return file.schema, map(file.get_batch, range(file.num_record_batches))
    stream = pyarrow.ipc.open_stream(source)
    return stream.schema, stream


def _class_names(schema: Any) -> dict[str, list[str]]:
    """`datasets` notes the names of a ClassLabel in the schema."""
    note = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    features = note.get("info", {}).get("features", {})
    return {column: kind["names"] for column, kind in features.items() if "names" in kind and "_type" in kind}
