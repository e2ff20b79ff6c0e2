"""Labels that say what a text has: yes-or-no columns such as `toxic`, and cells such as `toxic,obscene`."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from advbench.core.errors import InputError
from advbench.core.settings import DataSettings
from advbench.data.columns import LABEL_NAMES, label_columns, label_doubt
from advbench.data.labelled import BLANK, MINUS_ONE, canonical_label, canonical_map, canonical_name, is_number, is_total
from advbench.data.meanings import TRUTHS, ModelClasses, denied, is_harmless
from advbench.data.table import Table, is_blank, plain_name
from advbench_runtime.decision import NO_LABEL

_ANSWERS = TRUTHS | {"0": 0, "1": 1, BLANK: None, MINUS_ONE: None}
_SEPARATOR = re.compile(r"[,;|]")

AskModel = Callable[[Sequence[str]], ModelClasses]
"""Gives the model's classes, and is told the labels that the data is known to have."""


def with_one_label(
    table: Table, texts: Sequence[str], settings: DataSettings, ask: AskModel
) -> tuple[Table, str | None]:
    """Return the table with one label for each row, and the name of that column: None for texts alone.

    Of several labels, a row keeps a harmful one, and else the first in the model's order. The model is asked only where
    its classes decide how the columns are read.
    """
    columns, label_map = label_columns(table, texts, settings), canonical_map(settings.label_map)
    if not columns:
        return table, None
    size = len(table.row_numbers) - is_total(table, texts)
    answers = {column: list(map(_written, table.columns[column][:size])) for column in columns}
    yes_or_no = [column for column in columns if set(answers[column]) <= _ANSWERS.keys()]
    if len(columns) > 1 and not settings.label_column:
        model = ask(()) if yes_or_no else ModelClasses()
        if not (columns := [column for column in columns if model.spelling(column)]):
            raise label_doubt(table)
    column = columns[0]
    if len(columns) > 1:
        return _from_columns(table, {name: answers[name] for name in columns}, ask(())), column
    labels = sorted(set(answers[column]) - {BLANK})
    if column in table.class_names:
        return table, column
    if column in yes_or_no and plain_name(column) not in LABEL_NAMES and not is_number(column):
        model = ask(labels)
        opposite = model.spelling(denied(column) or "")
        says_what = model.spelling(column) or opposite or (is_harmless(column) and not model.is_unnamed)
        if says_what and TRUTHS.keys().isdisjoint((*label_map, *model.harmful)):
            name = model.spelling(column) or column
            cells = [_ANSWERS[answer] for answer in answers[column]]
            return _with_cells(table, column, cells, [opposite or f"not {name}", name]), column
    if lists := [label for label in labels if _tags(label) != [label] and label not in label_map]:
        model = ask(labels)
        tags = {label_map.get(tag, tag) for label in lists if not model.spelling(label) for tag in _tags(label)}
        if any(model.spelling(tag) and not is_number(tag) for tag in tags):
            return _from_lists(table, column, answers[column], label_map, model), column
    return table, column


def _written(cell: object) -> str:
    try:
        return BLANK if is_blank(cell) else canonical_label(str(cell))
    except ValueError:
        return str(cell)


def _tags(label: str) -> list[str]:
    """A list in JSON or Parquet comes as Python writes it, which is also how pandas puts one in a CSV file."""
    return [tag for part in _SEPARATOR.split(label) if (tag := part.strip("[]'\" "))]


def _from_columns(table: Table, answers: dict[str, list[str]], model: ModelClasses) -> Table:
    names = [model.spelling(column) or canonical_name(column) for column in answers]
    classes = list(dict.fromkeys([NO_LABEL, *names]))
    cells: list[int | None] = []
    for index, row in enumerate(zip(*answers.values(), strict=True)):
        if odd := [(column, cell) for column, cell in zip(answers, row, strict=True) if cell not in _ANSWERS]:
            raise InputError(f"{table.place(index)} has '{odd[0][1]}' under '{odd[0][0]}'. Write 1 or 0 there.")
        tags = [name for name, cell in zip(names, row, strict=True) if _ANSWERS[cell]]
        is_labelled = any(_ANSWERS[cell] is not None for cell in row)
        cells.append(classes.index(_foremost(tags, model, table.place(index))) if is_labelled else None)
    # Columns of classes that exclude each other leave no row without one.
    if 0 not in cells:
        classes, cells = classes[1:], [cell and cell - 1 for cell in cells]
    return _with_cells(table, next(iter(answers)), cells, classes)


def _from_lists(table: Table, column: str, labels: list[str], label_map: dict[str, str], model: ModelClasses) -> Table:
    # An empty cell lists no label, unless the file has a word for that.
    empty = None if any(is_harmless(label) or denied(label) for label in set(labels)) else NO_LABEL
    cells = []
    for index, label in enumerate(labels):
        tags = {label_map.get(tag, tag): tag for tag in _tags(label)}
        foremost = _foremost(list(tags), model, table.place(index))
        cells.append(tags.get(foremost, foremost) if label else empty)
    return _with_cells(table, column, cells, [])


def _foremost(tags: Sequence[str], model: ModelClasses, place: str) -> str:
    """The label that a row is judged by: a harmful one if it has any, and the model's first among equals."""
    if len(tags) > 1 and not (model.harmful or model.multi_label):
        raise InputError(
            f"{place} has several labels ({', '.join(tags)}), and the model gives one. "
            "Name the harmful ones with --harmful, or give each row one label."
        )
    ranks = {tag: (not model.is_harmful(tag), model.named(tag) is None, model.named(tag)) for tag in tags}
    return min(ranks, key=ranks.__getitem__, default=NO_LABEL)


def _with_cells(table: Table, column: str, cells: Sequence[object], class_names: list[str]) -> Table:
    # A sheet's total stays without a label.
    filled = [*cells, *[None] * (len(table.row_numbers) - len(cells))]
    return replace(table, columns=table.columns | {column: filled}, class_names={column: class_names})
