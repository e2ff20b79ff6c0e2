"""Records as Parquet rows. docs/results.md describes the columns."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import polars as pl

from advbench.core.files import replacing
from advbench.core.types import Outcome, Record, Suspect, Texts
from advbench.results.stored import CellInfo, RowInfo

_SUSPECT = pl.Struct({"field": pl.Int64, "start": pl.Int64, "end": pl.Int64, "score": pl.Float64, "action": pl.String})
_NAMING = {"dataset": pl.String, "model": pl.String, "defense": pl.String, "attack": pl.String, "mode": pl.String}
_TEXTS = dict.fromkeys(("original", "original_pair", "perturbed", "perturbed_pair"), pl.String)
_AS_THEY_ARE: dict[str, Any] = {
    "example_id": pl.String,
    **dict.fromkeys(("label", "clean_prediction", "prediction"), pl.Int64),
    **dict.fromkeys(("clean_accuracy", "accuracy", "pilot_accuracy"), pl.Float64),
    "single_draw_right": pl.Boolean,
    **dict.fromkeys(("queries", "forward_passes", "words", "words_changed"), pl.Int64),
    **dict.fromkeys(("error", "rejected", "method"), pl.String),
}
_SCHEMA = pl.Schema(
    {**_NAMING, "seed": pl.Int64, "outcome": pl.String, **_TEXTS, **_AS_THEY_ARE}
    | {"suspects": pl.List(_SUSPECT), "counters": pl.String}
)


def write_records(path: Path, row: RowInfo, cell: CellInfo, records: Sequence[Record]) -> None:
    naming = {"dataset": row.dataset, "model": row.model, "defense": row.defense, "seed": row.seed}
    naming |= {"attack": cell.attack, "mode": cell.mode}
    with replacing(path) as scratch:
        pl.DataFrame([naming | _flattened(record) for record in records], schema=_SCHEMA).write_parquet(scratch)


def read_records(path: Path) -> list[Record]:
    return [_restored(values) for values in pl.read_parquet(path.read_bytes()).iter_rows(named=True)]


def _flattened(record: Record) -> dict[str, Any]:
    texts = [*(record.original or ()), None, None][:2] + [*record.perturbed, None][:2]
    return {
        **{name: getattr(record, name) for name in _AS_THEY_ARE},
        **dict(zip(_TEXTS, texts, strict=True)),
        "outcome": record.outcome.value,
        "suspects": None if record.suspects is None else [asdict(suspect) for suspect in record.suspects],
        "counters": json.dumps(record.counters) if record.counters else None,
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
    )
