"""Records as Parquet rows. docs/results.md describes the columns."""

import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import polars as pl

from advbench.core.files import replacing
from advbench.core.migrations import migrate_record
from advbench.core.types import Edit, Outcome, Record, Suspect, Texts

_SUSPECT = pl.Struct({"field": pl.Int64, "start": pl.Int64, "end": pl.Int64, "score": pl.Float64, "action": pl.String})
_EDIT = pl.Struct({"start": pl.Int64, "end": pl.Int64, "text": pl.String, "trick": pl.String, "field": pl.Int64})
_NAMING = {"dataset": pl.String, "model": pl.String, "defense": pl.String, "attack": pl.String, "mode": pl.String}
_TEXTS = dict.fromkeys(("original", "original_pair", "perturbed", "perturbed_pair"), pl.String)
_AS_THEY_ARE: dict[str, Any] = {
    "example_id": pl.String,
    **dict.fromkeys(("label", "clean_prediction", "prediction"), pl.Int64),
    **dict.fromkeys(("clean_accuracy", "accuracy", "pilot_accuracy", "margin"), pl.Float64),
    **dict.fromkeys(("single_draw_right", "proved"), pl.Boolean),
    **dict.fromkeys(("queries", "forward_passes", "words", "words_changed", "exact_to"), pl.Int64),
    **dict.fromkeys(("error", "rejected", "method"), pl.String),
}
_CONVERTED: dict[str, Any] = {
    "suspects": pl.List(_SUSPECT),
    "counters": pl.String,
    "held": pl.Boolean,
    "edits": pl.List(_EDIT),
    "tricks": pl.List(pl.String),
    "provenance": pl.String,
}
_SCHEMA = pl.Schema({**_NAMING, "seed": pl.Int64, "outcome": pl.String, **_TEXTS, **_AS_THEY_ARE, **_CONVERTED})


def records_frame(naming: Mapping[str, object], records: Sequence[Record]) -> pl.DataFrame:
    """Return a row for each of `records`. `naming` has the cell's dataset, model, defense, attack, mode and seed."""
    named = {name: naming[name] for name in (*_NAMING, "seed")}
    return pl.DataFrame([named | _flattened(record) for record in records], schema=_SCHEMA)


def write_frame(path: Path, frame: pl.DataFrame) -> None:
    """Write `frame` to the Parquet file `path`, whole or not at all."""
    # Through memory, so that a full disk is an OSError and not one of polars' own.
    content = io.BytesIO()
    frame.write_parquet(content)
    with replacing(path) as scratch:
        scratch.write_bytes(content.getvalue())


def read_records(path: Path) -> list[Record]:
    """Return the records in the Parquet file `path`."""
    return [_restored(migrate_record(values)) for values in pl.read_parquet(path.read_bytes()).iter_rows(named=True)]


def add_new_columns(path: Path) -> None:
    """Rewrite the file `path` with today's columns, so that a folder's files can be read as one table."""
    write_frame(path, records_frame(pl.read_parquet(path.read_bytes()).row(0, named=True), read_records(path)))


def _flattened(record: Record) -> dict[str, Any]:
    texts = [*(record.original or ()), None, None][:2] + [*record.perturbed, None][:2]
    return {
        **{name: getattr(record, name) for name in _AS_THEY_ARE},
        **dict(zip(_TEXTS, texts, strict=True)),
        "outcome": record.outcome.value,
        "suspects": None if record.suspects is None else [asdict(suspect) for suspect in record.suspects],
        "counters": json.dumps(record.counters) if record.counters else None,
        "held": record.held,
        "edits": [asdict(edit) for edit in record.edits],
        "tricks": list(record.tricks),
        "provenance": record.provenance and json.dumps(record.provenance),
    }


def _restored(values: dict[str, Any]) -> Record:
    def texts(name: str) -> Texts:
        return tuple(text for text in (values[name], values[f"{name}_pair"]) if text is not None)

    return Record(
        **{name: values[name] for name in _AS_THEY_ARE},
        original=texts("original") or None,
        perturbed=texts("perturbed"),
        outcome=Outcome(values["outcome"]),
        suspects=None if values["suspects"] is None else tuple(Suspect(**found) for found in values["suspects"]),
        counters=json.loads(values["counters"] or "{}"),
        edits=tuple(Edit(**edit) for edit in values["edits"]),
        tricks=tuple(values["tricks"]),
        provenance=json.loads(values["provenance"] or "null"),
    )
