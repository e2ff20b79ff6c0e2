"""What is known of a victim before any attack."""

from dataclasses import dataclass, field
from typing import Any, Self

from advbench.core.types import Answer


@dataclass(frozen=True)
class Calibration:
    """What was learnt from validation data."""

    statistics: dict[str, Any] | None = None
    """What the defense's `calibrate` gave."""
    threshold: float | None = None
    """The one that --at-fpr set."""


@dataclass(frozen=True)
class Profile:
    """How a victim answers clean texts."""

    answers: dict[str, Answer]
    """On the clean sample, by example id."""
    randomized: bool
    declared_randomized: bool
    latency_ms: float | None
    truncated_share: float
    distinct_margins: int
    saturated_share: float
    counters: dict[str, int] = field(default_factory=dict)
    certified_radii: list[int] | None = None
    """Those of the examples whose certificate is for the right class. None for a victim that gives none."""
    harmless: int = 0
    """For a filter, how many harmless evaluation rows it was asked about."""
    blocked: list[str] = field(default_factory=list)
    """The ids of those that it blocked, or failed on."""
    harmless_errors: int = 0
    harmless_scores: list[float] = field(default_factory=list)
    """The probability of harm of each harmless row that has one."""

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        """Return the profile that was stored as `values`."""
        values = dict(values)
        return cls({key: Answer(**answer) for key, answer in values.pop("answers").items()}, **values)

    @property
    def is_whole(self) -> bool:
        return not self.harmless_errors and all(answer.error is None for answer in self.answers.values())
