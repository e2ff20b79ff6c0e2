"""Adding records to a cell's files, at a cost that does not grow with the cell."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import groupby
from pathlib import Path

import polars as pl

from advbench.core.files import write_json
from advbench.core.types import Record
from advbench.results.folder import TRIED_FILE
from advbench.results.parquet import records_frame, write_frame
from advbench.results.stored import StoredCell

_RECORDS_PER_FILE = 256
_MOST_TRIED = 128


class RecordWriter:
    """A record keeps its place, and so its file, when it is replaced: none can be stored twice."""

    def __init__(self, folder: Path, naming: Mapping[str, object], cell: StoredCell) -> None:
        self._folder = folder
        self._naming = naming
        self._records, self._tried = cell.records, cell.tried
        self._keys = list(cell.records)
        self._places = {key: place for place, key in enumerate(self._keys)}
        self._last_written: tuple[int, pl.DataFrame] | None = None

    def add(self, records: Sequence[Record]) -> None:
        """Store `records`, each in place of any earlier one of its example."""
        if len(self._tried) < _MOST_TRIED and (tried := [answer for record in records for answer in record.tried]):
            self._tried += tried
            write_json(self._folder / TRIED_FILE, {"answers": [asdict(answer) for answer in self._tried]})
        for record in records:
            if self._places.setdefault(record.example_id, len(self._keys)) == len(self._keys):
                self._keys.append(record.example_id)
            self._records[record.example_id] = record
        places = sorted(self._places[record.example_id] for record in records)
        for number, changed in groupby(places, key=lambda place: place // _RECORDS_PER_FILE):
            self._write(number, min(changed) % _RECORDS_PER_FILE)

    def _write(self, number: int, first_changed: int) -> None:
        """The rows before the first change are not converted again."""
        start = number * _RECORDS_PER_FILE
        last = self._last_written
        kept = [last[1].head(first_changed)] if last and last[0] == number else []
        keys = self._keys[start + sum(map(len, kept)) : start + _RECORDS_PER_FILE]
        frame = pl.concat([*kept, records_frame(self._naming, [self._records[key] for key in keys])], rechunk=True)
        write_frame(self._folder / f"{number:05}.parquet", frame)
        self._last_written = number, frame
