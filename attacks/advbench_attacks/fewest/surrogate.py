"""Bayesian optimization over one word's edits: which to ask about next, given the answers so far."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from advbench.plugin import Edit

# All in standard deviations of a word's gains.
_TRUST, _NOISE, _EXPLORATION, _CROWDING = 0.7, 0.08, 0.8, 0.4
# How freely the answers may overrule the prior altogether.
_DOUBT = 0.3
_MOST_OBSERVED = 96
_NGRAM = 3


class Surrogate:
    """A Gaussian process over a word's edits, in which two edits are alike as far as they share features.

    Args:
        features: Those of each edit, such as the word pieces that the model reads it as.
        prior: A guess of each edit's gain, in the same order and on any scale.
    """

    def __init__(self, features: Mapping[Edit, Sequence[Hashable]], prior: Sequence[float]) -> None:
        self._edits = list(features)
        self._rows = {edit: row for row, edit in enumerate(features)}
        columns: dict[Hashable, int] = {}
        marked = [columns.setdefault(feature, len(columns)) for own in features.values() for feature in own]
        self._has = np.zeros((len(features), len(columns)), dtype=bool)
        self._has[[row for row, own in enumerate(features.values()) for _ in own], marked] = True
        self._scales = self._has.sum(1).clip(1) ** -0.5
        self._prior = _standardized(prior)

    @classmethod
    def of_spellings(cls, word: str, edits: Sequence[Edit]) -> Self:
        """Return one for a black box. The features are the n-grams that `edits` add to `word` or take from it."""
        own, spellings = _ngrams(word), [_ngrams(edit.text) for edit in edits]
        features = {edit: sorted(own ^ spelling) for edit, spelling in zip(edits, spellings, strict=True)}
        return cls(features, [len(own - spelling) for spelling in spellings])

    def proposals(self, gains: Mapping[Edit, float]) -> Iterator[Edit]:
        """Yield each edit once, by the upper confidence bound of its gain. `gains` may grow between two of them."""
        left, seen, bounds = np.ones(len(self._edits), dtype=bool), -1, self._prior
        while left.any():
            if len(gains) != seen:
                seen, bounds = len(gains), self._bounds(gains, _EXPLORATION)
            best = int(np.where(left, bounds, -np.inf).argmax())
            left[best] = False
            yield self._edits[best]
            if self._edits[best] not in gains:
                # Its answer is not in yet, and would say much of the edits that are like it.
                bounds = bounds - _CROWDING * self._cosines([best])[:, 0]

    def by_expected_gain(self, gains: Mapping[Edit, float]) -> list[Edit]:
        """Return all edits, the best first, as the `gains` of those that were tried suggest."""
        return [self._edits[row] for row in np.argsort(-self._bounds(gains, 0), kind="stable")]

    def _cosines(self, rows: list[int]) -> NDArray[np.float64]:
        """Of every edit's features with those of some."""
        shared = self._has[:, self._has[rows].any(0)] * self._scales[:, None]
        return np.asarray(shared @ shared[rows].T)

    def _bounds(self, gains: Mapping[Edit, float], deviations: float) -> NDArray[np.float64]:
        tried = sorted(filter(self._rows.__contains__, gains), key=lambda edit: -gains[edit])[:_MOST_OBSERVED]
        prior, rows = self._prior, [self._rows[edit] for edit in tried]
        if len(rows) < 2:
            return prior
        kernel = self._cosines(rows) + _DOUBT * np.outer(prior, prior[rows]) + 1
        weights = kernel @ np.linalg.inv(kernel[rows] + _NOISE * np.eye(len(rows)))
        surprises = _standardized([gains[edit] for edit in tried]) - (prior[rows] - prior[rows].mean())
        variances = 2 + _DOUBT * prior**2 - (weights * kernel).sum(1)
        bounds = _TRUST * (prior + weights @ surprises) + deviations * np.sqrt(variances.clip(0))
        # Many edits tie, and the last digits of the arithmetic must not choose among them.
        return np.asarray(bounds.round(6))


def _ngrams(word: str) -> set[str]:
    padded = f" {word.lower()} "
    return {padded[at : at + _NGRAM] for at in range(len(padded) - _NGRAM + 1)}


def _standardized(values: Sequence[float]) -> NDArray[np.float64]:
    array = np.array(values, dtype=np.float64)
    return (array - array.mean()) / (array.std() + 1e-9) if values else array
