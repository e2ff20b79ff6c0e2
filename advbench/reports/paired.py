"""Whether two rows differ by more than the sample's luck."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import comb
from statistics import fmean
from typing import Any

import numpy as np

from advbench.reports.entries import Entry
from advbench.results.keys import Column

UNLIKELY = 0.05
_SIGN_FLIPS = 10_000


def paired_p_value(first: Sequence[float], second: Sequence[float]) -> float:
    """Return the two-sided p of the difference between `first` and `second`, two lists for the same examples.

    It is McNemar's exact test for right-or-wrong outcomes, and otherwise the sign-flip test that that is a case of.
    """
    differences = np.subtract(first, second)
    differences = differences[np.abs(differences) > 1e-9]
    if np.allclose(np.abs(differences), 1):
        count, fewer = len(differences), int(min((differences > 0).sum(), (differences < 0).sum()))
        return min(1.0, 2 * sum(comb(count, hits) for hits in range(fewer + 1)) / 2**count)
    rng = np.random.default_rng(0)
    sums = np.concatenate(
        [rng.choice([-1, 1], (100, len(differences))) @ differences for _ in range(_SIGN_FLIPS // 100)]
    )
    return float((1 + (np.abs(sums) >= abs(differences.sum()) - 1e-9).sum()) / (1 + _SIGN_FLIPS))


@dataclass(frozen=True)
class Change:
    """A figure of two rows, in percent."""

    before: float
    after: float
    p_value: float | None
    """None where the two cannot be paired."""

    @property
    def points(self) -> float:
        return self.after - self.before

    def may_be_luck(self, level: float = UNLIKELY) -> bool:
        """Return whether the paired test is missing, or its p is `level` or more."""
        return self.p_value is None or self.p_value >= level

    def __str__(self) -> str:
        return f"from {self.before:.1f}% to {self.after:.1f}%"


def attacked_change(before: Entry, after: Entry, columns: Sequence[Column]) -> Change:
    """Return the change in held from the row `before` to the row `after`, as a mean over `columns`."""
    old, new = (fmean(map(entry.held, columns)) for entry in (before, after))
    return Change(old, new, _test(*(_by_example(entry, columns, "held") for entry in (before, after))))


def clean_change(before: Entry, after: Entry) -> Change:
    """Return the change in clean accuracy from the row `before` to the row `after`."""
    answers = (
        _by_example(entry, [column for column in entry.columns if column.mode != "fixed"][:1], "clean_accuracy")
        for entry in (before, after)
    )
    return Change(before.cla, after.cla, _test(*answers))


def false_positive_change(before: Entry, after: Entry) -> Change | None:
    """Return the change in false positives from the row `before` to the row `after`, if both have them."""
    if before.fpr is None or after.fpr is None:
        return None
    # A harmless row that neither blocks adds nothing to the test, so the ids of the blocked ones are enough.
    blocked = [[set(cell.blocking.blocked) for cell in entry.by_seed] for entry in (before, after)]
    keys = {key for seeds in blocked for ids in seeds for key in ids}
    shares = ({key: fmean(key in ids for ids in seeds) for key in keys} for seeds in blocked)
    p_value = (_test(*shares) if keys else 1.0) if _have_the_same_harmless_rows(before, after) else None
    return Change(before.fpr, after.fpr, p_value)


def _have_the_same_harmless_rows(before: Entry, after: Entry) -> bool:
    first, second = before.first, after.first
    if first.victim.label_names == second.victim.label_names:
        return bool(first.setup.data["evaluation"] == second.setup.data["evaluation"])
    # The fingerprint changes with the order of a model's classes.
    return (first.dataset, first.blocking.harmless) == (second.dataset, second.blocking.harmless)


def _by_example(entry: Entry, columns: Sequence[Column], measure: str) -> dict[tuple[str, str], float]:
    """The mean over seeds and columns. Each fixed set has texts of its own."""
    values = defaultdict(list)
    for cell in (cell for column in columns for cell in entry.at(column)):
        for record in cell.records:
            values[cell.attack if cell.mode == "fixed" else "", record.example_id].append(getattr(record, measure))
    return {key: fmean(each) for key, each in values.items()}


def _test(first: dict[Any, float], second: dict[Any, float]) -> float | None:
    if not first or first.keys() != second.keys():
        return None
    return paired_p_value(*([side[key] for key in sorted(first)] for side in (first, second)))
