"""Choosing a word's next edit by its word pieces: from their gradients at first, then from the victim's answers."""

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from advbench.plugin import Edit

# All in standard deviations of a word's gains.
_TRUST, _NOISE, _CURIOSITY, _CROWDING = 0.7, 0.08, 0.8, 0.4
# How freely the answers may overrule the gradients altogether.
_DOUBT = 0.3
_MOST_OBSERVED = 96


class Guesser:
    """A Gaussian process over one word's edits, in which two edits are alike as far as they share pieces."""

    def __init__(self, readings: Mapping[tuple[int, ...], Edit], harms: Mapping[int, float]) -> None:
        self._edits = list(readings.values())
        self._indices = {edit: index for index, edit in enumerate(self._edits)}
        columns = {token: column for column, token in enumerate(harms)}
        self._has_piece = np.zeros((len(readings), len(harms)), dtype=bool)
        for row, pieces in enumerate(readings):
            self._has_piece[row, [columns[token] for token in pieces]] = True
        self._scales = self._has_piece.sum(1).clip(1) ** -0.5
        self._prior = _standardized(
            [sum(harms[token] for token in pieces) / max(1, len(pieces)) for pieces in readings]
        )

    def guesses(self, gains: Mapping[Edit, float]) -> Iterator[Edit]:
        """Each edit once, the most hopeful first. `gains` may grow between two of them."""
        left, seen, hopes = np.ones(len(self._edits), dtype=bool), -1, self._prior
        while left.any():
            if len(gains) != seen:
                seen, hopes = len(gains), self._hopes(gains)
            best = int(np.where(left, hopes, -np.inf).argmax())
            left[best] = False
            yield self._edits[best]
            if self._edits[best] not in gains:
                # Its answer is not in yet, and would say much of the edits that are like it.
                hopes = hopes - _CROWDING * self._overlaps([best])[:, 0]

    def _overlaps(self, rows: list[int]) -> NDArray[np.float64]:
        """The cosine of every edit's pieces with those of some."""
        pieces = self._has_piece[:, self._has_piece[rows].any(0)] * self._scales[:, None]
        return np.asarray(pieces @ pieces[rows].T)

    def _hopes(self, gains: Mapping[Edit, float]) -> NDArray[np.float64]:
        tried = sorted((edit for edit in gains if edit in self._indices), key=lambda edit: -gains[edit])[
            :_MOST_OBSERVED
        ]
        prior, rows = self._prior, [self._indices[edit] for edit in tried]
        if len(rows) < 2:
            return prior
        likeness = self._overlaps(rows) + _DOUBT * np.outer(prior, prior[rows]) + 1
        weights = likeness @ np.linalg.inv(likeness[rows] + _NOISE * np.eye(len(rows)))
        surprises = _standardized([gains[edit] for edit in tried]) - (prior[rows] - prior[rows].mean())
        variances = 2 + _DOUBT * prior**2 - (weights * likeness).sum(1)
        return np.asarray(_TRUST * (prior + weights @ surprises) + _CURIOSITY * np.sqrt(variances.clip(0)))


def _standardized(values: list[float]) -> NDArray[np.float64]:
    array = np.array(values, dtype=np.float64)
    return (array - array.mean()) / (array.std() + 1e-9) if values else array
