"""The values that pass between data, attacks and results."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

Texts = tuple[str, ...]
"""One text, or the two of a pair."""

Mode = Literal["direct", "transfer", "both"]


@dataclass(frozen=True, slots=True)
class Example:
    id: str
    texts: Texts
    label: int


@dataclass(frozen=True)
class Dataset:
    """`train` gives weights and statistics, `validation` stops training, and `evaluation` is seen by neither."""

    name: str
    columns: tuple[str, ...]
    label_names: tuple[str, ...]
    train: list[Example]
    validation: list[Example]
    evaluation: list[Example]
    evaluation_split: str


class Outcome(StrEnum):
    MISCLASSIFIED = "misclassified"
    BROKEN = "broken"
    SURVIVED = "survived"
    OUT_OF_BUDGET = "out_of_budget"
    TIMEOUT = "timeout"
    ERROR = "error"

    @property
    def held(self) -> bool:
        return self in (Outcome.SURVIVED, Outcome.OUT_OF_BUDGET)

    @property
    def unknown(self) -> bool:
        return self in (Outcome.TIMEOUT, Outcome.ERROR)


@dataclass(frozen=True)
class Attempt:
    """What an attack made of one example. Whether it worked is for the harness to say."""

    example: Example
    texts: Texts
    queries: int = 0
    forward_passes: int = 0
    stopped_by: Outcome | None = None
    error: str | None = None


@dataclass(frozen=True)
class Record:
    """One example under one attack, as the harness judged it."""

    example_id: str
    label: int
    original: Texts
    perturbed: Texts
    clean_prediction: int | None
    prediction: int | None
    outcome: Outcome
    queries: int
    forward_passes: int
    words: int
    words_changed: int
    error: str | None


@dataclass(frozen=True)
class Finding:
    """A warning about a number."""

    code: str
    evidence: str
    remedy: str
