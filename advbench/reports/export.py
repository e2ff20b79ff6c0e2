"""Successful attacks as training data."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from advbench.core.errors import InputError
from advbench.core.files import replacing
from advbench.core.types import Outcome
from advbench.messages.escaping import as_spreadsheet_text
from advbench.messages.progress import log
from advbench.results.cell import Cell


def export_texts(cells: Sequence[Cell], path: Path) -> int:
    """Write each broken text once, with its true label, and return how many there are."""
    if path.suffix not in (".jsonl", ".parquet", ".csv"):
        raise InputError(f"Cannot tell the format of {path}. Its name must end in .jsonl, .parquet or .csv.")
    if len(datasets := sorted({cell.dataset for cell in cells})) > 1:
        raise InputError(f"The results are for several data sets. Choose one with --dataset: {', '.join(datasets)}.")
    rows: dict[tuple[str, ...], dict[str, str]] = {}
    for cell in cells:
        for record in cell.records if cell.column.is_queried else ():
            if record.outcome is Outcome.BROKEN:
                names = ("text",) if len(record.perturbed) == 1 else ("text1", "text2")
                texts = dict(zip(names, record.perturbed, strict=True))
                rows.setdefault(record.perturbed, texts | {"label": cell.victim.label_names[record.label]})
    if not rows:
        raise InputError("No direct attack succeeded in these results, so there is nothing to export. Run one first.")
    frame = pl.DataFrame(list(rows.values()))
    with replacing(path) as scratch:
        if path.suffix == ".csv":
            guarded = pl.DataFrame(
                [{key: as_spreadsheet_text(cell) for key, cell in row.items()} for row in rows.values()]
            )
            if not guarded.equals(frame):
                log.warning("Cells that start like a formula got a leading '. Export to .jsonl for the exact texts.")
            guarded.write_csv(scratch)
        else:
            (frame.write_ndjson if path.suffix == ".jsonl" else frame.write_parquet)(scratch)
    split = cells[0].setup.data["evaluation_split"]
    log.warning("These come from the '%s' split. Do not report on it for a model that is trained on them.", split)
    return len(rows)
