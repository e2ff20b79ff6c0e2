"""Writing a result folder. One process at a time, and every file whole or not at all."""

import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path

from filelock import FileLock, Timeout

from advbench.core.errors import InputError, describe
from advbench.core.files import write_json
from advbench.core.migrations import RESULT_FOLDER
from advbench.core.profile import Calibration
from advbench.core.types import Record
from advbench.messages.progress import log
from advbench.results.folder import (
    CELL_FILE,
    MARKER,
    MODELS,
    RECORDS,
    ROW_FILE,
    SUPERSEDED,
    read_cell,
    read_marker,
    read_row,
)
from advbench.results.parquet import add_new_columns
from advbench.results.stored import CellInfo, RowInfo, StoredCell, StoredRow
from advbench.results.writer import RecordWriter

_LOCK = ".lock"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold the lock of `folder`, or raise `InputError` if another run has it. A killed run leaves none behind."""
    lock = FileLock(folder / _LOCK, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another run is writing to '{folder}'. Wait for it, or give another --out.") from None
    except OSError as error:
        raise InputError(f"Cannot write to '{folder}' ({describe(error)}). Give another --out.") from error
    try:
        yield
    finally:
        lock.release()


class Store:
    """A result folder, for a run that adds to it."""

    def __init__(self, folder: Path) -> None:
        """Changes nothing yet, so that a run which is refused leaves the folder as it was."""
        self.folder = folder
        if folder.exists() and not folder.is_dir():
            raise InputError(f"'{folder}' is a file. Give --out a folder.")
        if (folder / MARKER).exists():
            read_marker(folder)
            with locked(self.folder):
                pass
        elif any((folder / name).exists() for name in (RECORDS, SUPERSEDED, MODELS)):
            raise InputError(f"'{folder}' has a folder that is not advbench's. Give --out a new or empty folder.")

    def mark(self) -> None:
        """Make it a result folder, even if only its parts will hold records."""
        if not (self.folder / MARKER).exists():
            with self.writing():
                pass

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the folder's lock, and bring the folder to today's format first."""
        with locked(self.folder):
            if not (self.folder / MARKER).exists():
                write_json(self.folder / MARKER, {"format": RESULT_FOLDER.version, "id": uuid.uuid4().hex})
            elif (marker := read_marker(self.folder))["format"] < RESULT_FOLDER.version:
                for path in (
                    path for name in (RECORDS, SUPERSEDED) for path in (self.folder / name).rglob("*.parquet")
                ):
                    add_new_columns(path)
                write_json(self.folder / MARKER, marker | {"format": RESULT_FOLDER.version})
            yield

    def kept_rows(self) -> dict[Path, RowInfo]:
        """Return every row whose records a run could reuse, by its folder: those in use, and those set aside."""
        paths = (path for name in (RECORDS, SUPERSEDED) for path in sorted((self.folder / name).glob(f"*/{ROW_FILE}")))
        return {path.parent: read_row(path.parent, with_cells=False).info for path in paths}

    def retire(self, folders: Iterable[Path]) -> None:
        """Move `folders`, which are rows, cells or trained models, to where nothing comes back from."""
        target = self.folder / SUPERSEDED / f"retired-{uuid.uuid4().hex[:8]}"
        for folder in folders:
            # The row goes last: a run that is killed between the two finds it again.
            for each in [*(self.folder / SUPERSEDED).glob(f"{folder.name}--*"), folder]:
                place = target / each.parent.name if (each.parent / ROW_FILE).exists() else target
                place.mkdir(parents=True, exist_ok=True)
                each.rename(place / each.name)

    def cell_folders(self, row: Path, name: str) -> list[Path]:
        """Return where the row in the folder `row` keeps its cell `name`: in itself, or set aside."""
        return [path for path in (row / name, self.folder / SUPERSEDED / f"{row.name}--{name}") if path.exists()]

    def peek(self, info: RowInfo) -> StoredRow | None:
        """Return the stored row `info` if it is in use, and change nothing."""
        folder = self._row_folder(info)
        return read_row(folder) if (folder / ROW_FILE).exists() else None

    def open_row(self, info: RowInfo) -> StoredRow:
        """Return the row `info`, stored or new.

        Results of the same data set, model, defense and seed under other settings are set aside, and so are all those
        of a model that has changed under its name.
        """
        for path in sorted((self.folder / RECORDS).glob(f"*/{ROW_FILE}")):
            other = read_row(path.parent, with_cells=False).info
            is_of_older_model = other.model == info.model and other.revision not in (None, info.revision)
            if path.parent.name != info.folder_name and (other.slot == info.slot or is_of_older_model):
                log.info("The stored results of %s move to %s/: %s.", other.defense, SUPERSEDED, info.why_not(other))
                self._set_aside(path.parent)
        self._bring_back(self._row_folder(info))
        row = replace(self.peek(info) or StoredRow(info), info=info)
        self.save_row(row)
        return row

    def save_row(self, row: StoredRow) -> None:
        """Write all of `row` but its cells."""
        values: dict[str, object] = {"info": asdict(row.info), "profile": row.profile and asdict(row.profile)}
        learnt = row.calibration or Calibration()
        values |= {"calibration": learnt.statistics, "threshold": learnt.threshold}
        values |= {"training": row.training, "suite": row.suite, "unfinished": row.unfinished}
        values |= {"stopped_after": row.stopped_after}
        write_json(self._row_folder(row.info) / ROW_FILE, values)

    def open_cell(self, row: StoredRow, info: CellInfo, *, as_stage: bool) -> StoredCell:
        """Return the cell `info` of `row`, stored or new, and set aside those that it outdates.

        If it is only ever opened `as_stage` of a cascade, it need not cover the sample.
        """
        folder = self._row_folder(row.info) / info.folder_name
        for name, other in list(row.cells.items()):
            is_outdated = other.info.protocol != info.protocol or other.info.mode == info.mode
            if name != info.folder_name and other.info.attack == info.attack and is_outdated:
                log.info(
                    "The stored results under %s move to %s/: %s.", info.attack, SUPERSEDED, info.why_not(other.info)
                )
                self._set_aside(folder.with_name(name))
                del row.cells[name]
        self._bring_back(folder)
        is_new = not (folder / CELL_FILE).exists()
        cell = row.cells.get(info.folder_name) or (StoredCell(info, is_stage=True) if is_new else read_cell(folder))
        if is_new or cell.info != info or (cell.is_stage and not as_stage):
            cell.info, cell.is_stage = info, as_stage and cell.is_stage
            write_json(folder / CELL_FILE, {"info": asdict(info), "is_stage": cell.is_stage})
        row.cells[info.folder_name] = cell
        if is_new and (known := self._from_other_samples(row.info, info)):
            self.writer(row, cell).add(known)
        return cell

    def writer(self, row: StoredRow, cell: StoredCell) -> RecordWriter:
        """Return what adds records to `cell` of `row`."""
        folder = self._row_folder(row.info) / cell.info.folder_name
        return RecordWriter(folder, vars(row.info) | vars(cell.info), cell)

    def _row_folder(self, info: RowInfo) -> Path:
        return self.folder / RECORDS / info.folder_name

    def _from_other_samples(self, row: RowInfo, cell: CellInfo) -> list[Record]:
        """A record depends on its example alone, so a run with another --examples need not repeat it."""
        found: dict[str, Record] = {}
        for path in sorted((self.folder / SUPERSEDED).glob(f"*/{cell.folder_name}/{CELL_FILE}")):
            if (path.parents[1] / ROW_FILE).exists():
                other = read_row(path.parents[1], with_cells=False).info
                if (other.slot, other.victim) == (row.slot, row.victim):
                    found |= read_cell(path.parent).records
        return [record for key, record in found.items() if key in row.labels or cell.mode == "fixed"]

    def _aside(self, folder: Path) -> Path:
        return self.folder / SUPERSEDED / "--".join(folder.relative_to(self.folder / RECORDS).parts)

    def _set_aside(self, folder: Path) -> None:
        self._aside(folder).parent.mkdir(exist_ok=True)
        # Only a copy made by hand can be in the way: whatever is brought back leaves no copy behind.
        shutil.rmtree(self._aside(folder), ignore_errors=True)
        folder.rename(self._aside(folder))

    def _bring_back(self, folder: Path) -> None:
        if self._aside(folder).exists() and not folder.exists():
            log.info("Reusing %s from %s/: it was made under these settings.", folder.name, SUPERSEDED)
            self._aside(folder).rename(folder)
