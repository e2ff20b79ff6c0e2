"""Whether two rows differ by more than the sample's luck."""

from collections.abc import Sequence
from math import comb

import numpy as np

from advbench.reports.boards import Column, Entry

_SIGN_FLIPS = 10_000


def paired_p_value(first: Sequence[float], second: Sequence[float]) -> float:
    """Two-sided. McNemar's exact test for right-or-wrong outcomes, and the sign-flip test that it is a case of."""
    differences = np.subtract(first, second)
    differences = differences[np.abs(differences) > 1e-9]
    if np.allclose(np.abs(differences), 1):
        count, fewer = len(differences), int(min((differences > 0).sum(), (differences < 0).sum()))
        return min(1.0, 2 * sum(comb(count, hits) for hits in range(fewer + 1)) / 2**count)
    rng = np.random.default_rng(0)
    sums = np.array([rng.choice([-1, 1], len(differences)) @ differences for _ in range(_SIGN_FLIPS)])
    return float((1 + (np.abs(sums) >= abs(differences.sum()) - 1e-9).sum()) / (1 + _SIGN_FLIPS))


def accuracy_by_example(entry: Entry, columns: Sequence[Column]) -> list[float]:
    """The mean over seeds and columns. Records are in the sample's order in every cell."""
    means = [np.mean([[r.accuracy for r in cell.records] for cell in entry.at(column)], axis=0) for column in columns]
    values: list[float] = (np.concatenate(means) if columns[0][1] == "fixed" else np.mean(means, axis=0)).tolist()
    return values
