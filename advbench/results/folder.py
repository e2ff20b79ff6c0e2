"""Reading a result folder."""

import json
from pathlib import Path
from typing import Any

import polars as pl

from advbench.core.errors import InputError, describe
from advbench.core.migrations import RESULT_FOLDER, migrate_cell, migrate_row
from advbench.core.profile import Calibration, Profile
from advbench.core.types import StoredAnswer
from advbench.results.parquet import read_records
from advbench.results.stored import CellInfo, RowInfo, StoredCell, StoredRow

MARKER, ROW_FILE, CELL_FILE, TRIED_FILE = "advbench.json", "row.json", "cell.json", "tried.json"
RECORDS, SUPERSEDED, MODELS = "records", "superseded", "models"


def read_marker(folder: Path) -> dict[str, Any]:
    """Return the format and id of the result folder `folder`, or raise `InputError` if it cannot be read."""
    if not (folder / MARKER).is_file():
        raise InputError(f"'{folder}' holds no advbench results. Give the folder that was --out of a run.")
    marker = read_json(folder / MARKER, 'Write {"format": 1} into it.')
    RESULT_FOLDER.require(marker.get("format"), folder)
    return marker


def read_folder(folder: Path) -> list[StoredRow]:
    """Return the rows that are in use in the result folder `folder`, with their cells."""
    read_marker(folder)
    return [read_row(path.parent) for path in sorted((folder / RECORDS).glob(f"*/{ROW_FILE}"))]


def part_folders(folder: Path) -> list[Path]:
    """Return the result folders of a config's parts inside `folder`."""
    return sorted(marker.parent for marker in folder.glob(f"*/{MARKER}"))


def read_row(folder: Path, *, with_cells: bool = True) -> StoredRow:
    """Return the row that `folder` holds, and its cells too if `with_cells`."""
    values = migrate_row(read_json(folder / ROW_FILE))
    profile = values["profile"] and Profile.from_json(values["profile"])
    row = StoredRow(RowInfo(**values["info"]), profile, values["training"], values["suite"])
    if (learnt := Calibration(values["calibration"], values["threshold"])) != Calibration():
        row.calibration = learnt
    row.unfinished, row.stopped_after = values["unfinished"], values["stopped_after"]
    if with_cells:
        row.cells = {path.parent.name: read_cell(path.parent) for path in sorted(folder.glob(f"*/{CELL_FILE}"))}
    return row


def read_cell(folder: Path) -> StoredCell:
    """Return the cell that `folder` holds, with its records."""
    values = read_json(folder / CELL_FILE)
    cell = StoredCell(CellInfo(**migrate_cell(values["info"])), is_stage=values["is_stage"])
    if (folder / TRIED_FILE).exists():
        answers = read_json(folder / TRIED_FILE)["answers"]
        cell.tried = [StoredAnswer(**answer | {"texts": tuple(answer["texts"])}) for answer in answers]
    for path in sorted(folder.glob("*.parquet")):
        try:
            cell.records |= {record.example_id: record for record in read_records(path)}
        except (pl.exceptions.PolarsError, OSError, KeyError) as error:
            raise _damaged(path, error, "Delete it and run again.") from error
    return cell


def read_json(path: Path, mend: str = "Delete its folder and run again.") -> dict[str, Any]:
    """Return the object in the file `path`. If that is damaged, raise an `InputError` that ends with `mend`."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError, RecursionError) as error:
        raise _damaged(path, error, mend) from error


def _damaged(path: Path, error: Exception, mend: str) -> InputError:
    return InputError(f"{path} is damaged ({describe(error)}). {mend}")
