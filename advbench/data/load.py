"""A name, a file, a folder or an object becomes a data set with three splits."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

from advbench.core.errors import InputError, unknown_name
from advbench.core.settings import DataSettings
from advbench.core.types import Example, Texts
from advbench.data.bundled import read_bundled
from advbench.data.catalog import CATALOG, DEFAULT_DATASET
from advbench.data.classes import LoadedDataset, settle_classes
from advbench.data.columns import JOINED, find_label_column, find_text_columns, is_pair, likely_names, text_columns_for
from advbench.data.formats import FORMATS, read_table, stem_and_format
from advbench.data.hub import read_datasets, read_hub_split
from advbench.data.labelled import UNLABELLED, LabelledRows, labelled_rows, texts_of
from advbench.data.meanings import ModelClasses
from advbench.data.objects import tables_of
from advbench.data.splits import hold_out
from advbench.data.table import Table, is_blank, plain_name
from advbench.data.tags import with_one_label
from advbench.messages.progress import log

_SPLIT_STEMS = {"train": ("train", "training"), "validation": ("validation", "valid", "val", "dev"), "test": ("test",)}
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(:[\w.-]+)?")

PROBES = 8
AskModel = Callable[[Sequence[Texts], Sequence[str]], ModelClasses]
"""Gives a model's classes, from some of the data's texts and the labels that it is known to have."""

_Parts = tuple[list[Example], list[Example], list[Example], str]
"""The training, validation and evaluation examples, and the name of the last one's split."""


def load_dataset(
    name: str,
    data_dir: Path | None,
    split: str | None,
    settings: DataSettings,
    *,
    for_training: bool = True,
    given: object = None,
    ask: AskModel = lambda _texts, _labels: ModelClasses(),
) -> LoadedDataset:
    """Return the data set that `name` stands for: a catalog name, or else a file, a folder or a name on the hub.

    With a data object as `given`, `name` is only what results call it. `ask` gives the model's classes, where those
    decide which columns are labels. For a finished model, `match_labels` comes next. Texts alone all get the one class
    UNLABELLED.
    """
    if split not in (None, "test", "validation"):
        raise InputError(f"Cannot report on the split '{split}'. Use --split test or --split validation.")
    named = CATALOG.get(name) if given is None else None
    if named:
        columns, rows = named.columns, _read_named(name, data_dir)
    elif given is None:
        columns, rows = _rows_of(_read_tables(name, settings, for_training), settings, for_training, ask)
        name = Path(name).as_posix()
    else:
        tables = _by_role(name, tables_of(given, name, likely_names(settings)))
        columns, rows = _rows_of(tables, settings, for_training, ask)
    classes, splits = settle_classes(rows, settings.label_map, named.label_names if named else (), for_training)
    splits = {role: examples for role, examples in splits.items() if examples}
    if not splits:
        raise InputError(f"'{name}' has no labelled text. Give rows with labels, or use --set label_column=none.")
    parts = _for_training(name, splits, split) if named or for_training else _for_finished_model(name, splits, split)
    return LoadedDataset(name, columns, classes.names, *parts, classes.indices, classes.spelling)


def _by_role(name: str, tables: Table | dict[str, Table]) -> Iterable[tuple[str, Table]]:
    if isinstance(tables, Table):
        return [("all", tables)]
    chosen = {
        role: split
        for role, stems in _SPLIT_STEMS.items()
        for stem in stems
        for split in tables
        if split.lower() == stem
    }
    if not chosen:
        raise InputError(f"'{name}' has the splits {', '.join(tables)}. Name them train, validation and test.")
    if unused := [split for split in tables if split not in chosen.values()]:
        log.warning(
            "Of '%s', only the splits %s are used, and not %s.", name, ", ".join(chosen.values()), ", ".join(unused)
        )
    return [(role, tables[split]) for role, split in chosen.items()]


def _read_tables(name: str, settings: DataSettings, for_training: bool) -> Iterator[tuple[str, Table]]:
    path = Path(name).expanduser()
    is_saved = any((path / marker).is_file() for marker in ("dataset_dict.json", "state.json"))
    is_hub_name = _HUB_NAME.fullmatch(name) and stem_and_format(path)[1] not in FORMATS and not path.parent.is_dir()
    if is_saved or is_hub_name:
        yield from _by_role(name, read_datasets(str(path) if is_saved else name, on_disk=is_saved))
    elif path.exists():
        for role, file in (_split_files(path, for_training) if path.is_dir() else {"all": path}).items():
            yield role, read_table(file, likely_names(settings), settings.encoding)
    elif path.suffix or len(path.parts) > 1:
        raise InputError(f"There is no file or folder '{name}'. Check the path, or use one of: {', '.join(CATALOG)}.")
    else:
        raise unknown_name("data set", name, CATALOG)


def _for_finished_model(name: str, splits: dict[str, list[Example]], split: str | None) -> _Parts:
    if splits.keys() <= {"all", "train"}:
        splits = {"all": next(iter(splits.values()))}
    role = "all" if "all" in splits else split or ("test" if "test" in splits else "validation")
    if role not in splits:
        raise InputError(f"'{name}' has no labelled {role} split. Leave out --split.")
    train, validation = splits.get("train", []), splits.get("validation", []) if role == "test" else []
    return train, validation, splits[role], role


def _for_training(name: str, splits: dict[str, list[Example]], split: str | None) -> _Parts:
    splits = {"train" if role == "all" else role: examples for role, examples in splits.items()}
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
    train, validation = splits["train"], splits["validation"]
    if not (evaluation and validation):
        raise InputError(f"'{name}' is too small to split. Give at least three different texts of each class.")
    return train, validation, evaluation, split


def _read_named(name: str, data_dir: Path | None) -> dict[str, LabelledRows]:
    named = CATALOG[name]
    if name == DEFAULT_DATASET:
        return {"train": labelled_rows(read_bundled(), named.columns, "label")}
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
        columns = text_columns_for(table, named.columns, DataSettings())
        if len(columns) != len(named.columns):
            raise InputError(f"{table.origin} lacks the columns of '{name}'. Name them {', '.join(named.columns)}.")
        splits[role] = labelled_rows(table, columns, find_label_column(table, columns))
    return splits


def _rows_of(
    tables: Iterable[tuple[str, Table]], settings: DataSettings, for_training: bool, ask: AskModel
) -> tuple[tuple[str, ...], dict[str, LabelledRows]]:
    """The names of the texts that the model gets, and the rows of each split."""
    rows: dict[str, LabelledRows] = {}
    first: tuple[str, ...] = ()
    for role, table in tables:
        texts = find_text_columns(table, settings.text_columns, settings.label_column)
        first = first or texts
        if len(texts) != len(first):
            raise InputError(f"{table.origin} has other text columns than the first split. Give them the same header.")
        # A model that is being trained learns to read whatever it gets.
        joins = not (for_training or is_pair(first) if settings.pairs is None else settings.pairs)
        every = (texts_of(table, texts, index, joins) for index in range(len(table.row_numbers)))
        probes = tuple(islice((each for each in every if not all(map(is_blank, each))), PROBES))
        labelled, label = with_one_label(table, texts, settings, partial(ask, probes))
        rows[role] = labelled_rows(labelled, texts, label, joins=joins, needs_both=is_pair(first))
    bare = [split.origin for split in rows.values() if UNLABELLED in split.first_places]
    if bare and (for_training or len(bare) < len(rows)):
        needs = "Training needs" if for_training else "The other splits have"
        raise InputError(f"{bare[0]} has no column of labels. {needs} one: add it, and call it 'label'.")
    names = tuple(map(plain_name, first))
    if joins and len(names) > 1:
        log.info("The model gets %s as one text. If it reads pairs, use --set pairs=true.", " and ".join(names))
    return (JOINED.join(names),) if joins else names, rows


def _split_files(folder: Path, for_training: bool) -> dict[str, Path]:
    files = {role: path for role, stems in _SPLIT_STEMS.items() if (path := _file_named(folder, stems))}
    if not files or (for_training and "train" not in files):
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
