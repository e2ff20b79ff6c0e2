"""Data that is already in memory: frames, `datasets` objects and lists of rows."""

import sys
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from advbench.core.errors import InputError, describe
from advbench.core.imports import is_a
from advbench.data.json_tables import table_from_objects
from advbench.data.table import Table, column_names, count_familiar, plain_name

_KINDS = (
    *("pandas.DataFrame", "polars.DataFrame", "polars.LazyFrame", "pyarrow.Table"),
    *("datasets.Dataset", "datasets.DatasetDict", "datasets.IterableDataset", "datasets.IterableDatasetDict"),
)
_ROW_FORMS = "(text, label), ((first, second), label) or (first, second, label)"


def name_of(obj: object) -> str | None:
    """Return what results call a data object. None for anything else, such as a name, a path or a list of those."""
    if kind := next((kind for kind in _KINDS if is_a(obj, kind)), None):
        return kind.partition(".")[2]
    if isinstance(obj, Mapping):
        return "dict"
    if isinstance(obj, zip) or (isinstance(obj, list | tuple) and obj and _is_row(obj[0])):
        return "list"
    return None


def _is_row(row: object) -> bool:
    if isinstance(row, Mapping):
        return not any(map(name_of, row.values()))
    return isinstance(row, list | tuple) and bool(row) and not _is_list_of_rows(row)


def _is_list_of_rows(cells: Sequence[object]) -> bool:
    return all(isinstance(cell, list | tuple | Mapping) for cell in cells)


def tables_of(obj: Any, name: str, likely_names: Collection[str]) -> Table | dict[str, Table]:
    """Return an object's table, or one for each split. Cells are plain Python values, and `obj` is left as it was."""
    if (
        isinstance(obj, Mapping)
        and any(name_of(value) for value in obj.values())
        and not count_familiar(obj, likely_names)
    ):
        return {str(split): _table_of(rows, f"{name} ({split})", likely_names) for split, rows in obj.items()}
    return _table_of(obj, name, likely_names)


def _table_of(obj: Any, origin: str, likely_names: Collection[str]) -> Table:
    if is_a(obj, "pandas.DataFrame"):
        # A text or a label may serve as the index, and `to_csv` would write it.
        levels = [name for name in obj.index.names if plain_name(str(name)) in likely_names and name not in obj.columns]
        return _from_columns([*obj.items(), *((name, obj.index.get_level_values(name)) for name in levels)], origin)
    if is_a(obj, "polars.LazyFrame"):
        try:
            obj = obj.collect()
        except (sys.modules["polars"].exceptions.PolarsError, OSError) as error:
            raise InputError(f"Cannot collect {origin} ({describe(error)}). Mend its query.") from error
    if is_a(obj, "polars.DataFrame"):
        return _from_columns(obj.to_dict(as_series=False).items(), origin)
    if is_a(obj, "pyarrow.Table"):
        return _from_columns(zip(obj.column_names, (cells.to_pylist() for cells in obj.columns), strict=True), origin)
    if is_a(obj, "datasets.Dataset"):
        class_names = {column: list(kind.names) for column, kind in obj.features.items() if hasattr(kind, "names")}
        return Table(origin, obj.to_dict(), list(range(1, len(obj) + 1)), class_names)
    if isinstance(obj, Mapping):
        return _from_columns(obj.items(), origin)
    if isinstance(obj, list | tuple):
        return _from_rows(obj, origin)
    if isinstance(obj, zip) or is_a(obj, "datasets.IterableDataset"):
        raise InputError(f"{origin} is a stream of rows, which may have no end or be used up. Give list(...) of it.")
    raise InputError(f"{origin} is a {type(obj).__name__}. Give a frame, a Dataset or a list of {_ROW_FORMS}.")


def _from_columns(named_cells: Any, origin: str) -> Table:
    pairs = list(named_cells)
    for name, cells in pairs:
        if (
            isinstance(cells, str | bytes | Mapping)
            or not isinstance(cells, Collection)
            or len(cells) != len(pairs[0][1])
        ):
            raise InputError(f"{origin} has no cell for each row under '{name}'. Give lists of one length.")
    names = column_names([name for name, _ in pairs], origin)
    columns = {name: list(map(_plain, cells)) for name, (_, cells) in zip(names, pairs, strict=True) if name}
    return Table(origin, columns, list(range(1, len(pairs[0][1]) + 1 if pairs else 1)))


def _from_rows(rows: Sequence[Any], origin: str) -> Table:
    if all(isinstance(row, Mapping) for row in rows):
        objects = ({str(name): _plain(cell) for name, cell in row.items()} for row in rows)
        return table_from_objects(enumerate(objects, start=1), origin)
    flat: list[list[Any]] = []
    for number, row in enumerate(rows, start=1):
        cells = list(map(_plain, row)) if isinstance(row, list | tuple) else []
        if len(cells) == 2 and isinstance(cells[0], list | tuple):
            cells = [*map(_plain, cells[0]), cells[1]]
        is_shaped = len(cells) in (2, 3) and len(cells) == len(flat[0] if flat else cells)
        if not is_shaped or not all(text is None or isinstance(text, str) for text in cells[:-1]):
            raise InputError(
                f"{origin}, row {number} is not like the others, or is none of {_ROW_FORMS} with strings for texts. "
                "Give all rows one of these forms, as list(zip(texts, labels)) does."
            )
        flat.append(cells)
    names = ("text", "label") if len(flat[0]) == 2 else ("text1", "text2", "label")
    return _from_columns(zip(names, zip(*flat, strict=True), strict=True), origin)


def _plain(cell: Any) -> Any:
    """numpy and torch have scalars of their own, and pandas its own missing values."""
    pandas = sys.modules.get("pandas")
    if pandas and (cell is pandas.NA or cell is pandas.NaT):
        return None
    cell = cell.tolist() if hasattr(cell, "tolist") else cell
    return None if isinstance(cell, float) and cell != cell else cell
