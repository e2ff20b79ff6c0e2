"""Rows of cells, before anything is known of what the columns mean."""

import unicodedata
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Table:
    origin: str
    columns: dict[str, list[Any]]
    row_numbers: list[int]
    """Where the user finds each row in the file."""
    class_names: dict[str, list[str]] = field(default_factory=dict)
    """For columns of class numbers whose source names the classes."""

    def place(self, index: int) -> str:
        return f"{self.origin}, row {self.row_numbers[index]}"


def is_blank(cell: object) -> bool:
    return cell is None or cell != cell or (isinstance(cell, str) and not cell.strip())


def plain_name(name: str) -> str:
    """A column's name or a label, without the differences that nobody means."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def plain_label(label: str) -> str:
    name = plain_name(label)
    return name.rstrip(".") or name
