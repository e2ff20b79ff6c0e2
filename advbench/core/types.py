"""The values that pass between data, attacks and results."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal

from advbench_runtime.defense import Texts as Texts
from advbench_runtime.explaining import Suspect as Suspect

Mode = Literal["direct", "transfer", "fixed", "both"]

RELIABLY = 0.9
"""A victim that is right on a smaller share of its draws is wrong more than rarely."""


@dataclass(frozen=True, slots=True)
class Example:
    """A labelled input. Its id is a digest of its texts, and its label the index of a class."""

    id: str
    texts: Texts
    label: int


@dataclass(frozen=True, slots=True)
class Replay:
    """An adversarial text that was made beforehand, with its original where that is known."""

    id: str
    texts: Texts
    label: int
    original: Texts | None
    method: str | None = None
    edits: "tuple[Edit, ...]" = ()


@dataclass(frozen=True)
class Dataset:
    """Its `train` split gives weights and statistics, `validation` stops training, and neither sees `evaluation`."""

    name: str
    columns: tuple[str, ...]
    label_names: tuple[str, ...]
    train: list[Example]
    validation: list[Example]
    evaluation: list[Example]
    evaluation_split: str
    label_indices: dict[str, int] = field(default_factory=dict)
    """Each label as files may write it, in canonical spelling, and its class."""


class Outcome(StrEnum):
    """How an attack on one example ended."""

    MISCLASSIFIED = "misclassified"
    BROKEN = "broken"
    SURVIVED = "survived"
    OUT_OF_BUDGET = "out_of_budget"
    UNTESTED = "untested"
    TIMEOUT = "timeout"
    ERROR = "error"

    @classmethod
    def of_failure(cls, error: BaseException) -> "Outcome":
        """Return the outcome of an example whose victim or attack raised `error`."""
        return cls.TIMEOUT if isinstance(error, TimeoutError) else cls.ERROR

    @property
    def held(self) -> bool:
        return self in (Outcome.SURVIVED, Outcome.OUT_OF_BUDGET)

    @property
    def unknown(self) -> bool:
        return self in (Outcome.TIMEOUT, Outcome.ERROR)

    @property
    def has_verdict(self) -> bool:
        return not self.unknown and self is not Outcome.UNTESTED


@dataclass(frozen=True, slots=True)
class Edit:
    """`text` replaces characters `start` up to `end`. `trick` names the kind of edit, such as "leet"."""

    start: int
    end: int
    text: str
    trick: str
    field: int = 0
    """Which text of a pair."""


@dataclass(frozen=True)
class Attempt:
    """What an attack made of one example. Whether it worked is for the harness to say."""

    example: Example
    texts: Texts
    queries: int = 0
    forward_passes: int = 0
    stopped_by: Outcome | None = None
    error: str | None = None
    wrong_once: bool = False
    """The victim gave a wrong label at least once, which is all that TextAttack asks of a success."""
    edits: tuple[Edit, ...] = ()
    """For an attack within a threat: what turns the original into `texts`."""
    alternatives: tuple[tuple[Edit, ...], ...] = ()
    """Further successes within the budget, each made of one trick alone."""
    exact_to: int = 0
    """Every text of the threat that touches at most this many words, and fewer than `edits` do, was tried."""
    proved: bool = False
    """No text of the threat gets a wrong answer, whatever the budget."""


@dataclass(frozen=True)
class Certificate:
    """The answer stays `label` whichever `radius` words are replaced. The radius is None if not even 0 is sure."""

    label: int
    radius: int | None


@dataclass(frozen=True)
class Answer:
    """How a victim answers one text. For a deterministic victim each share is 0 or 1."""

    prediction: int | None
    accuracy: float
    """The share of draws that are right."""
    pilot_accuracy: float
    """The same on other draws. Choices are made by it, so that they do not bias `accuracy`."""
    first_draw_right: bool
    error: str | None = None
    margin: float | None = None
    """A deterministic victim's logit for the true class, less that of the best other."""
    timed_out: bool = False
    harm: float | None = None
    """A deterministic filter's probability of harm, which is what a threshold is compared with."""

    @property
    def right(self) -> bool:
        return self.accuracy > 0.5


@dataclass(frozen=True)
class StoredAnswer:
    """How a victim answered a text, to tell by later whether it is still the same."""

    texts: Texts
    label: int
    prediction: int | None
    accuracy: float
    margin: float | None


@dataclass(frozen=True)
class Record:
    """One example under one attack, as the harness judged it. docs/results.md describes each field."""

    example_id: str
    label: int
    original: Texts | None
    perturbed: Texts
    outcome: Outcome
    clean_prediction: int | None = None
    prediction: int | None = None
    clean_accuracy: float = 0.0
    accuracy: float = 0.0
    pilot_accuracy: float = 0.0
    single_draw_right: bool = False
    queries: int = 0
    forward_passes: int = 0
    words: int = 0
    words_changed: int = 0
    error: str | None = None
    rejected: str | None = None
    method: str | None = None
    suspects: tuple[Suspect, ...] | None = None
    counters: dict[str, int] = field(default_factory=dict)
    margin: float | None = None
    edits: tuple[Edit, ...] = ()
    tricks: tuple[str, ...] = ()
    exact_to: int = 0
    proved: bool = False
    provenance: dict[str, Any] | None = field(default=None, compare=False)
    slips_elsewhere: bool = False
    """In a worst case: another attack's text, and not this one, is answered wrongly more than rarely."""
    tried: tuple[StoredAnswer, ...] = field(default=(), compare=False, repr=False)
    """On its way to the store: texts that the attack tried on a victim whose content cannot be digested."""

    @property
    def held(self) -> bool:
        """Neither the clean nor the attacked text makes the victim wrong more than rarely."""
        is_shaky = 0.5 < self.clean_accuracy < RELIABLY or self.slips_elsewhere
        return self.outcome.held and self.accuracy >= RELIABLY and not is_shaky


@dataclass(frozen=True)
class Finding:
    """A warning about a number."""

    code: str
    evidence: str
    remedy: str
