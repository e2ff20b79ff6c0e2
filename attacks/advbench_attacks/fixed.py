"""Adversarial texts that were made beforehand: AdvGLUE, or any file of them."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from advbench.core.contracts import FixedSet
from advbench.core.errors import InputError, describe
from advbench.core.identity import digest
from advbench.core.settings import DataSettings
from advbench.core.types import Dataset, Replay, Texts
from advbench.data.columns import find_label_column, find_text_columns, likely_names
from advbench.data.formats import decode, read_bytes, read_table, table_from_objects
from advbench.data.hub import load_from_hub
from advbench.data.labelled import label_index, text_of
from advbench.data.table import Table, is_blank, plain_name

_PERTURBED_NAMES = ("perturbed", "perturbed_text", "adversarial", "adv_text")
_ADVGLUE_TASKS = {"sst2": "sst2", "sst2-glue": "sst2", "qqp": "qqp", "mnli": "mnli", "qnli": "qnli", "rte": "rte"}


class AdvGLUE(FixedSet):
    """AdvGLUE's development set (Wang et al., 2021) for sst2, qqp, mnli, qnli and rte."""

    made_from_split = "validation"

    def parts(self, dataset: Dataset, data_dir: Path | None) -> dict[str, list[Replay]]:
        if dataset.name not in _ADVGLUE_TASKS:
            raise InputError(f"AdvGLUE has no task for '{dataset.name}'. Use one of: {', '.join(_ADVGLUE_TASKS)}.")
        task = _ADVGLUE_TASKS[dataset.name]
        tasks = {"": task, "-mm": "mnli-mm"} if task == "mnli" else {"": task}
        return {part: replays_of(_read_advglue(name, data_dir), dataset) for part, name in tasks.items()}


class ReplayFile(FixedSet):
    """A file of adversarial texts and their labels: --attack FILE."""

    file: Path
    """Any table format, with the columns perturbed (or text) and label, and perhaps original."""

    def parts(self, dataset: Dataset, data_dir: Path | None) -> dict[str, list[Replay]]:
        names = {*likely_names(DataSettings()), *_PERTURBED_NAMES, "original"}
        return {"": replays_of(read_table(self.file, names), dataset)}


def replays_of(table: Table, dataset: Dataset) -> list[Replay]:
    if not table.row_numbers:
        raise InputError(f"{table.origin} has no rows. Give a file with adversarial texts and labels.")
    present = {plain_name(name): name for name in table.columns}
    columns, original_columns = _text_columns(table, present, dataset)
    label_column = find_label_column(table, [*columns, *filter(None, original_columns)])
    methods = table.columns.get(present.get("method", ""))
    replays = []
    for index in range(len(table.row_numbers)):
        texts = tuple(text_of(table, column, index) for column in columns)
        if any(map(is_blank, texts)):
            raise InputError(f"{table.place(index)} has an empty text. Remove the row.")
        originals = [text_of(table, column, index) if column else "" for column in original_columns]
        original: Texts = tuple(before or after for before, after in zip(originals, texts, strict=True))
        label = label_index(table, label_column, index, dataset.label_indices)
        method = str(methods[index]) if methods and methods[index] else None
        replays.append(Replay(f"{index}-{digest(texts)}", texts, label, original if any(originals) else None, method))
    return replays


def _text_columns(table: Table, present: dict[str, str], dataset: Dataset) -> tuple[Sequence[str], list[str | None]]:
    width = len(dataset.columns)
    if perturbed := next((name for name in _PERTURBED_NAMES if name in present), None):
        columns = [present[name] for name in (perturbed, f"{perturbed}_pair") if name in present]
        originals = [present.get("original") or present.get("original_text"), present.get("original_pair")]
    else:
        has_own_names = set(dataset.columns) <= present.keys()
        columns = list(find_text_columns(table, DataSettings(text_columns=dataset.columns if has_own_names else ())))
        originals = [present.get(f"original_{plain_name(column)}") for column in columns]
    if len(columns) != width:
        raise InputError(f"{table.origin} has {len(columns)} texts a row and '{dataset.name}' has {width}. Match them.")
    return columns, originals[:width]


def _read_advglue(task: str, data_dir: Path | None) -> Table:
    rows: Any
    if data_dir is None:
        subset = "adv_mnli_mismatched" if task == "mnli-mm" else f"adv_{task}"
        try:
            rows, origin = load_from_hub("AI-secure/adv_glue", subset, "validation"), subset
        except Exception as error:
            raise InputError(
                f"Cannot get AdvGLUE from the Hugging Face hub ({describe(error)}). "
                "Give --data-dir, a folder that holds advglue/dev_ann.json or advglue/dev.json."
            ) from error
    else:
        annotated = data_dir / "advglue" / "dev_ann.json"
        path = annotated if annotated.exists() else annotated.with_name("dev.json")
        try:
            rows, origin = list(json.loads(decode(read_bytes(path), str(path)))[task]), f"{path} ({task})"
        except (json.JSONDecodeError, KeyError, TypeError) as error:
            raise InputError(f"{path} has no task '{task}' ({describe(error)}). Give AdvGLUE's own file.") from None
    return table_from_objects(enumerate(rows, start=1), origin)
