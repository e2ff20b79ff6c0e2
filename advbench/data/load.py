"""A name, a file or a folder becomes a data set with three splits."""

from dataclasses import dataclass
from pathlib import Path

from advbench.core.errors import InputError, unknown_name
from advbench.core.settings import DataSettings
from advbench.core.types import Dataset, Example
from advbench.data.bundled import read_bundled
from advbench.data.catalog import CATALOG, DEFAULT_DATASET
from advbench.data.columns import find_columns, likely_names
from advbench.data.formats import FORMATS, read_table, stem_and_format
from advbench.data.hub import read_hub_split
from advbench.data.labelled import infer_label_names, labelled_rows
from advbench.data.splits import hold_out
from advbench.data.table import plain_name

_SPLIT_STEMS = {"train": ("train", "training"), "validation": ("validation", "valid", "val", "dev"), "test": ("test",)}


@dataclass(frozen=True)
class _Source:
    columns: tuple[str, ...]
    label_names: tuple[str, ...]
    splits: dict[str, list[Example]]


def load_dataset(name: str, data_dir: Path | None, split: str | None, settings: DataSettings) -> Dataset:
    """A catalog name wins over a folder of the same name; write `./sst2` for the folder."""
    if split not in (None, "test", "validation"):
        raise InputError(f"Cannot report on the split '{split}'. Use --split test or --split validation.")
    path = Path(name).expanduser()
    if name in CATALOG:
        source = _read_named(name, data_dir)
    elif path.exists():
        source = _read_files(_split_files(path) if path.is_dir() else {"train": path}, settings)
    elif path.suffix or len(path.parts) > 1:
        raise InputError(f"There is no file or folder '{name}'. Check the path, or use one of: {', '.join(CATALOG)}.")
    else:
        raise unknown_name("data set", name, CATALOG)
    return _assign_splits(name if name in CATALOG else str(path), source, split)


def _assign_splits(name: str, source: _Source, split: str | None) -> Dataset:
    splits = {role: examples for role, examples in source.splits.items() if examples}
    if len({example.label for example in splits.get("train", [])}) < 2:
        raise InputError(f"The training data of '{name}' has fewer than two classes. Give labelled rows of each.")
    if splits.keys() == {"train"}:
        splits["train"], splits["validation"], splits["test"] = hold_out(splits["train"], parts=2)
    if split == "test" and "test" not in splits:
        raise InputError(f"'{name}' has no labelled test split. Leave out --split to report on its validation split.")
    split = split or ("test" if "test" in splits else "validation")
    if split not in splits:
        splits["train"], splits[split] = hold_out(splits["train"], parts=1)
    evaluation = splits.pop(split)
    if "validation" not in splits:
        splits["train"], splits["validation"] = hold_out(splits["train"], parts=1)
    if not (evaluation and splits["validation"]):
        raise InputError(f"'{name}' is too small to split. Give at least three different texts of each class.")
    return Dataset(name, source.columns, source.label_names, splits["train"], splits["validation"], evaluation, split)


def _read_named(name: str, data_dir: Path | None) -> _Source:
    named = CATALOG[name]
    if name == DEFAULT_DATASET:
        return _Source(named.columns, named.label_names, {"train": read_bundled()})
    splits = {}
    for role, split in named.splits.items():
        if data_dir is None:
            table = read_hub_split(name, split, named.columns)
        else:
            expected = data_dir / split.file
            path = _file_named(expected.parent, _SPLIT_STEMS.get(expected.name, (expected.name,)))
            if path is None:
                raise InputError(f"'{name}' needs {expected}.jsonl, or that name in another format. Check --data-dir.")
            table = read_table(path, {*named.columns, "label"})
        has_own_names = set(named.columns) <= set(map(plain_name, table.columns))
        columns = find_columns(table, DataSettings(text_columns=named.columns if has_own_names else ()))
        if len(columns[0]) != len(named.columns):
            raise InputError(f"{table.origin} lacks the columns of '{name}'. Name them {', '.join(named.columns)}.")
        splits[role] = labelled_rows(table, *columns).examples(named.label_names, by_index=True)
    return _Source(named.columns, named.label_names, splits)


def _read_files(files: dict[str, Path], settings: DataSettings) -> _Source:
    rows = {}
    columns: tuple[str, ...] = ()
    for role, path in files.items():
        table = read_table(path, likely_names(settings), settings.encoding)
        text_columns, label_column = find_columns(table, settings)
        columns = columns or text_columns
        if len(text_columns) != len(columns):
            raise InputError(f"{path} and {files['train']} differ in their text columns. Give them the same header.")
        rows[role] = labelled_rows(table, text_columns, label_column)
    # A label that training never sees is a slip, such as another spelling, far more often than a class.
    label_names = infer_label_names([rows["train"]])
    splits = {role: split.examples(label_names, by_index=False) for role, split in rows.items()}
    return _Source(tuple(map(plain_name, columns)), label_names, splits)


def _split_files(folder: Path) -> dict[str, Path]:
    files = {role: path for role, stems in _SPLIT_STEMS.items() if (path := _file_named(folder, stems))}
    if "train" not in files:
        raise InputError(f"{folder} has no file named train.csv or the like. Add one, or give a single file.")
    return files


def _file_named(folder: Path, stems: tuple[str, ...]) -> Path | None:
    found = [
        path
        for path in (sorted(folder.iterdir()) if folder.is_dir() else [])
        if stem_and_format(path)[0] in stems and stem_and_format(path)[1] in FORMATS
    ]
    if len(found) > 1:
        raise InputError(f"{found[0]} and {found[1]} are both the {stems[0]} split. Keep one.")
    return found[0] if found else None
