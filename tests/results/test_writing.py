"""Records as they are stored and shown during a run."""

from pathlib import Path

import polars as pl

from advbench.core.types import Outcome, Record
from advbench.results import parquet
from advbench.results.stored import CellInfo, StoredCell
from advbench.results.writer import RecordWriter

NAMING = {"dataset": "d", "model": "m", "defense": "none", "attack": "typos", "mode": "direct", "seed": 0}


def record(number, outcome=Outcome.SURVIVED):
    return Record(str(number), 0, ("text",), ("text",), outcome)


def test_a_write_converts_only_its_own_record_and_none_is_stored_twice(monkeypatch):
    cell = StoredCell(CellInfo("typos", "direct", {}, 600))
    RecordWriter(Path(), NAMING, cell).add([record(number, Outcome.ERROR) for number in range(500)])
    writer, converted, convert = RecordWriter(Path(), NAMING, cell), [], parquet._flattened
    writer.add([record(500)])
    monkeypatch.setattr(parquet, "_flattened", lambda given: converted.append(given.example_id) or convert(given))
    for number in range(501, 520):
        writer.add([record(number)])
    assert converted == list(map(str, range(501, 520)))
    writer.add([record(515, Outcome.BROKEN), record(3), record(520)])
    stored = pl.read_parquet("*.parquet")
    assert stored["example_id"].to_list() == list(map(str, range(521)))
    expected = ["error"] * 3 + ["survived"] + ["error"] * 496 + ["survived"] * 15 + ["broken"] + ["survived"] * 5
    assert stored["outcome"].to_list() == expected
