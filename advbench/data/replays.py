"""Adversarial texts that were made beforehand, from a table."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from advbench.core.errors import InputError
from advbench.core.identity import digest
from advbench.core.settings import DataSettings
from advbench.core.types import Dataset, Replay, Texts
from advbench.data.columns import JOINED, find_label_column, likely_names, text_columns_for
from advbench.data.formats import read_table
from advbench.data.json_tables import table_from_objects
from advbench.data.labelled import label_index, texts_of
from advbench.data.table import Table, is_blank, plain_name

_PERTURBED_NAMES = ("perturbed", "perturbed_text", "adversarial", "adv_text")


def read_replays(rows: Path | Iterable[Mapping[str, Any]], dataset: Dataset, origin: str = "the rows") -> list[Replay]:
    """Return adversarial texts for `dataset`, from a file in any table format or from rows called `origin`.

    The columns are perturbed (or text) and label, and perhaps original and method.
    """
    if isinstance(rows, Path):
        return _replays_of(read_table(rows, {*likely_names(DataSettings()), *_PERTURBED_NAMES, "original"}), dataset)
    return _replays_of(table_from_objects(enumerate(rows, start=1), origin), dataset)


def _replays_of(table: Table, dataset: Dataset) -> list[Replay]:
    if not table.row_numbers:
        raise InputError(f"{table.origin} has no rows. Give a file with adversarial texts and labels.")
    present = {plain_name(name): name for name in table.columns}
    columns, original_columns = _text_columns(table, present, dataset)
    label_column = find_label_column(table, [*columns, *original_columns])
    methods = table.columns.get(present.get("method", ""))
    replays, joins = [], len(dataset.columns) == 1
    for index in range(len(table.row_numbers)):
        texts = texts_of(table, columns, index, joins)
        if all(map(is_blank, texts)):
            raise InputError(f"{table.place(index)} has an empty text. Remove the row.")
        originals = texts_of(table, original_columns, index, joins)
        original: Texts = tuple(before or after for before, after in zip(originals, texts, strict=True))
        label = label_index(table, label_column, index, dataset.label_indices)
        method = str(methods[index]) if methods and methods[index] else None
        replays.append(Replay(f"{index}-{digest(texts)}", texts, label, original if any(originals) else None, method))
    return replays


def _text_columns(table: Table, present: dict[str, str], dataset: Dataset) -> tuple[Sequence[str], list[str]]:
    """The columns of the texts, and for each that of its original, or an empty name."""
    if perturbed := next((name for name in _PERTURBED_NAMES if name in present), None):
        columns = [present[name] for name in (perturbed, f"{perturbed}_pair") if name in present]
        originals = [present.get("original") or present.get("original_text", ""), present.get("original_pair", "")]
    else:
        columns = list(text_columns_for(table, dataset.columns, DataSettings()))
        originals = [present.get(f"original_{plain_name(column)}", "") for column in columns]
    width = len(dataset.columns)
    if len(columns) != width and JOINED not in dataset.columns[0]:
        raise InputError(f"{table.origin} has {len(columns)} texts a row and '{dataset.name}' has {width}. Match them.")
    return columns, originals[: len(columns)]
