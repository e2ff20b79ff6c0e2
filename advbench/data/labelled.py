"""From a table's cells to texts, and to labels in one spelling."""

import re
import reprlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache

from advbench.core.errors import InputError
from advbench.core.types import Texts
from advbench.data.table import Table, is_blank, plain_label, plain_name
from advbench.messages.progress import log

MAX_TEXT_CHARACTERS = 1_000_000
BLANK = ""
MINUS_ONE = "-1"
"""A class to some people, and to others, as in GLUE, the mark of a row without a label."""
UNLABELLED = "(unlabelled)"
"""Stands for the label of every row of a table that has texts alone."""
_NUMBER = re.compile(r"[+-]?\d+([.,]\d*)?(e[+-]\d\d?)?")
_PLACEHOLDERS = ("n/a", "<na>", "nan", "null", "#n/a", "#div/0!", "#name?", "#num!", "#ref!", "#value!")
_TOTALS = ("total", "grand total", "sum")


@dataclass(frozen=True)
class LabelledRows:
    """The usable rows of a table, with labels in a canonical spelling."""

    origin: str
    rows: list[tuple[Texts, str]]
    first_places: dict[str, str]
    """Where each label is first seen."""

    class_names: Sequence[str] = ()
    """If the source has them, a label is a place in this list."""

    def without(self, label: str) -> "LabelledRows":
        """Return the rows that have another label than `label`."""
        places = {other: place for other, place in self.first_places.items() if other != label}
        return replace(self, rows=[row for row in self.rows if row[1] != label], first_places=places)

    def count(self, label: str) -> int:
        """Return how many rows have `label`."""
        return sum(other == label for _, other in self.rows)


def label_index(table: Table, column: str, index: int, indices: Mapping[str, int]) -> int:
    """Return the class of row `index`, whose label in `column` must be one of `indices`."""
    label = _label_of(table, column, index)
    if label not in indices:
        raise InputError(f"{table.place(index)} has the label '{label}', not one of: {', '.join(indices)}. Mend it.")
    return indices[label]


def _label_of(table: Table, column: str, index: int) -> str:
    cell = table.columns[column][index]
    try:
        return BLANK if is_blank(cell) else canonical_label(cell)
    except (TypeError, ValueError):
        raise InputError(
            f"{table.place(index)} has the label {reprlib.repr(cell)}. A label is one whole number or one name; "
            "if this is the wrong column, use --set label_column=NAME."
        ) from None


def labelled_rows(
    table: Table, text_columns: Sequence[str], label_column: str | None, *, joins: bool = False, needs_both: bool = True
) -> LabelledRows:
    """Return a table's usable rows, and warn of the others. Without a `label_column`, each is UNLABELLED.

    `joins` makes one text of two columns. Unless `needs_both`, a row may have one of its two texts empty.
    """
    rows = []
    first_places: dict[str, str] = {}
    left_out: dict[str, list[int]] = {"no label": [], "an empty text": [], "a sheet's total": []}
    total = len(table.row_numbers) - 1 if is_total(table, text_columns) else None
    for index in range(len(table.row_numbers)):
        texts = texts_of(table, text_columns, index, joins)
        label = UNLABELLED if label_column is None else _label_of(table, label_column, index)
        if label == BLANK:
            left_out["no label"].append(index)
        elif (any if needs_both else all)(map(is_blank, texts)):
            left_out["an empty text"].append(index)
        elif index == total and label not in first_places:
            left_out["a sheet's total"].append(index)
        else:
            rows.append((texts, label))
            if label not in first_places:
                first_places[label] = table.place(index)
    for reason, indices in left_out.items():
        if indices:
            log.warning("Left out %d rows with %s; the first is %s.", len(indices), reason, table.place(indices[0]))
    return LabelledRows(table.origin, rows, first_places, table.class_names.get(label_column or "", ()))


def is_total(table: Table, text_columns: Sequence[str]) -> bool:
    """Return whether the last row is called like a sheet's sum."""
    columns = (next(iter(table.columns)), text_columns[0])
    return any(plain_name(str(cell)) in _TOTALS for column in columns for cell in table.columns[column][-1:])


def texts_of(table: Table, columns: Sequence[str], index: int, joins: bool) -> Texts:
    """Return a row's texts. With `joins` they are one, in which each that is not empty has a line of its own."""
    texts = tuple(text_of(table, column, index) if column in table.columns else "" for column in columns)
    return ("\n".join(text for text in texts if not is_blank(text)),) if joins and len(texts) > 1 else texts


def text_of(table: Table, column: str, index: int) -> str:
    """Return the text of row `index` in `column`, which is empty for a blank cell."""
    cell = table.columns[column][index]
    if isinstance(cell, list | tuple | set | dict | bytes):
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
    """Return a label's one spelling: 1, "1.0" and " 1 " are alike, as are "Spam" and "spam.". N/A is BLANK."""
    if isinstance(cell, tuple):
        raise TypeError(cell)
    name = plain_name(str(cell)).replace("\N{MINUS SIGN}", "-")
    if _NUMBER.fullmatch(name):
        number = Decimal(name.replace(",", "."))
        if number != int(number):
            raise ValueError(name)
        return str(int(number))
    return BLANK if name in _PLACEHOLDERS else plain_label(name)


def canonical_name(name: str) -> str:
    """Return a class's one spelling. A model or a source may call a class anything, even 0.5 or N/A."""
    with suppress(ValueError):
        return canonical_label(name) or plain_label(name)
    return plain_label(name)


def is_number(label: str) -> bool:
    """Return whether a canonical label is a whole number."""
    return label.removeprefix("-").isdecimal()


def canonical_map(label_map: Mapping[str, str]) -> dict[str, str]:
    """Return a label_map with both sides in canonical spelling."""
    try:
        return {canonical_label(old): canonical_label(new) for old, new in label_map.items()}
    except ValueError as error:
        raise InputError(f"label_map has the label {error}. A label is one whole number or one name.") from None
