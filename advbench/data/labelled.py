"""From a table's cells to texts and class indices."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache

from advbench.core.errors import InputError
from advbench.core.progress import log
from advbench.core.types import Example, Texts
from advbench.data.splits import make_examples
from advbench.data.table import Table, is_blank, plain_label, plain_name

MAX_TEXT_CHARACTERS = 1_000_000
BLANK = ""
_NUMBER = re.compile(r"[+-]?\d+([.,]\d*)?(e[+-]\d\d?)?")
_PLACEHOLDERS = ("n/a", "#n/a", "nan", "null")


@dataclass(frozen=True)
class LabelledRows:
    """The usable rows of a table, with labels in a canonical spelling."""

    origin: str
    rows: list[tuple[Texts, str]]
    first_places: dict[str, str]
    """Where each label is first seen."""

    def examples(self, indices: Mapping[str, int]) -> list[Example]:
        for label, place in self.first_places.items():
            if label not in indices:
                raise _unknown_label(place, label, indices)
        return make_examples((texts, indices[label]) for texts, label in self.rows)


def class_indices(label_names: Sequence[str], *, by_index: bool) -> dict[str, int]:
    """With `by_index`, a label may be a class's number as well as its name."""
    numbers = {str(index): index for index in range(len(label_names))} if by_index else {}
    return numbers | {canonical_label(name): index for index, name in enumerate(label_names)}


def label_index(table: Table, column: str, index: int, indices: Mapping[str, int]) -> int:
    label = _label_of(table, column, index)
    if label not in indices:
        raise _unknown_label(table.place(index), label, indices)
    return indices[label]


def _unknown_label(place: str, label: str, indices: Mapping[str, int]) -> InputError:
    return InputError(f"{place} has the label '{label}', not one of: {', '.join(indices)}. Mend it.")


def _label_of(table: Table, column: str, index: int) -> str:
    cell = table.columns[column][index]
    try:
        return BLANK if is_blank(cell) else canonical_label(cell)
    except (TypeError, ValueError):
        raise InputError(
            f"{table.place(index)} has the label {cell!r}. A label is one whole number or one name; "
            "if this is the wrong column, use --set label_column=NAME."
        ) from None


def labelled_rows(
    table: Table, text_columns: Sequence[str], label_column: str, label_map: Mapping[str, str] | None = None
) -> LabelledRows:
    rows = []
    first_places: dict[str, str] = {}
    left_out: dict[str, list[int]] = {"no label (blank or -1)": [], "an empty text": []}
    renamed = {"-1": BLANK} | canonical_map(label_map or {})
    for index in range(len(table.row_numbers)):
        texts = tuple(text_of(table, column, index) for column in text_columns)
        label = _label_of(table, label_column, index)
        label = renamed.get(label, label)
        if label == BLANK:
            left_out["no label (blank or -1)"].append(index)
        elif any(map(is_blank, texts)):
            left_out["an empty text"].append(index)
        else:
            rows.append((texts, label))
            if label not in first_places:
                first_places[label] = table.place(index)
    for reason, indices in left_out.items():
        if indices:
            log.warning("Left out %d rows with %s; the first is %s.", len(indices), reason, table.place(indices[0]))
    return LabelledRows(table.origin, rows, first_places)


def text_of(table: Table, column: str, index: int) -> str:
    cell = table.columns[column][index]
    if isinstance(cell, list | dict | bytes):
        raise InputError(f"{table.place(index)} has no plain text under '{column}'. Use --set text_columns=NAME.")
    text = cell if isinstance(cell, str) else "" if is_blank(cell) else str(cell)
    if len(text) > MAX_TEXT_CHARACTERS:
        raise InputError(f"{table.place(index)} has a text of over {MAX_TEXT_CHARACTERS:,} characters. Shorten it.")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InputError(
            f"{table.place(index)} has half of a surrogate pair, such as a cut emoji. Remove it."
        ) from None
    return text


@lru_cache(maxsize=4096, typed=True)
def canonical_label(cell: object) -> str:
    """1, "1", "1.0" and " 1 " are one label, as are "Spam" and "spam."."""
    name = plain_name(str(cell)).replace("\N{MINUS SIGN}", "-")
    if _NUMBER.fullmatch(name):
        number = Decimal(name.replace(",", "."))
        if number != int(number):
            raise ValueError(name)
        return str(int(number))
    return BLANK if name in _PLACEHOLDERS else plain_label(name)


def canonical_map(label_map: Mapping[str, str]) -> dict[str, str]:
    try:
        return {canonical_label(old): canonical_label(new) for old, new in label_map.items()}
    except ValueError as error:
        raise InputError(f"label_map has the label {error}. A label is one whole number or one name.") from None


def infer_label_names(splits: Iterable[LabelledRows]) -> tuple[str, ...]:
    """Numbers in numeric order, or names in alphabetical order."""
    counts: Counter[str] = Counter()
    places: dict[str, str] = {}
    for split in splits:
        counts.update(label for _, label in split.rows)
        places = split.first_places | places
    numbers = [label for label in counts if _NUMBER.fullmatch(label)]
    if numbers and len(numbers) < len(counts):
        odd = min(counts, key=counts.__getitem__)
        raise InputError(f"The labels mix numbers and names: {places[odd]} has '{odd}'. Use one kind throughout.")
    if len(counts) > max(20, counts.total() / 2):
        raise InputError(
            f"{counts.total()} rows have {len(counts)} different labels, such as '{next(iter(counts))}'. "
            "Name the column of classes: --set label_column=NAME."
        )
    return tuple(sorted(numbers, key=int) if numbers else sorted(counts))
