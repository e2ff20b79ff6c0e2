"""RanMASK (Zeng et al., 2023).

A copy that keeps h of a text's n words shows none of r changed words with the chance C(n - r, h) / C(n, h). The share
of the votes for a class is bounded from below (one-sided Clopper-Pearson, 95%). The certified radius is the largest r
for which that bound, less the chance of showing a changed word, exceeds 1/2. So at a mask rate of 30% no word can be
certified: one changed word shows in 70% of the copies.

A certificate covers any replacement of r words, typos included, but no insertion, deletion, split or merge. It speaks
of the majority over all copies, which a vote approximates. The authors' code gives larger radii, since it scales that
chance by an estimate and returns the first radius that fails.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import comb
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field
from scipy.special import betaincinv, softmax

from advbench.plugin import (
    Certificate,
    Classifier,
    ClassifierPredictor,
    Defense,
    Encoded,
    Logits,
    Need,
    Objective,
    Predictor,
    Range,
    Space,
    Statistics,
    Step,
    Texts,
    Tokens,
)

_FEWEST_KEPT = 2
_ALPHA = 0.05


class RanMASK(Defense):
    """Votes over copies with random words masked, which certifies it against changes to a few words."""

    search_space: ClassVar[Space] = {"mask_rate": Range(0.1, 0.9)}
    needs: ClassVar[frozenset[Need]] = frozenset({Need.MASK_TOKEN})
    randomized: ClassVar[bool] = True

    mask_rate: float = Field(default=0.3, gt=0, lt=1)
    """The share of the words that a copy hides."""
    copies: int = Field(default=100, ge=1)
    """Noisy copies for each prediction."""
    combine: Literal["vote", "mean"] = "vote"
    """Answer with the copies' votes, or with their mean logits, which has no certificate."""
    certificate_copies: int = Field(default=1000, ge=0)
    """Further copies that a certificate rests on. 0 gives none."""

    @property
    def passes_per_query(self) -> float:
        return self.copies

    def objective(self) -> Objective:
        return OneMaskedCopy(self.mask_rate)

    def predictor(self, classifier: Classifier, statistics: Statistics) -> Predictor:
        return Voting(ClassifierPredictor(classifier), classifier.tokenizer.pretrained.mask_token, self)

    def wrap(self, victim: Predictor, statistics: Statistics) -> Predictor:
        return Voting(victim, "[MASK]", self)


def kept_count(words: int, rate: float) -> int:
    """Return how many of so many words a copy shows, when it hides the share `rate`."""
    return min(words, max(_FEWEST_KEPT, words - round(rate * words)))


def masked_copy(texts: Texts, rate: float, mask: str, rng: np.random.Generator) -> Texts:
    """Return an input with the share `rate` of its words, as spaces separate them, replaced by `mask`.

    A copy shows nothing of a hidden word, as the certificate requires.
    """
    fields = [text.split() for text in texts]
    count = sum(map(len, fields))
    is_kept = iter((rng.permutation(count) < kept_count(count, rate)).tolist())
    return tuple(" ".join(word if next(is_kept) else mask for word in words) for words in fields)


def certified_radius(lower_bound: float, words: int, kept: int) -> int | None:
    """Return the most changed words for which the votes of copies that show none of them still exceed a half.

    `lower_bound` is on the share of all votes, and a copy shows `kept` of the `words`. None if not even 0 is sure.
    """
    radii = [
        changed
        for changed in range(words + 1)
        if Fraction(lower_bound) - 1 + Fraction(comb(words - changed, kept), comb(words, kept)) > Fraction(1, 2)
    ]
    return max(radii, default=None)


@dataclass(frozen=True)
class OneMaskedCopy(Objective):
    """Trains on one randomly masked copy of each text."""

    rate: float

    def inputs(self, classifier: Classifier, encoded: Sequence[Encoded], step: Step) -> list[Tokens]:
        mask = classifier.tokenizer.pretrained.mask_token
        copies = [masked_copy(text.texts, self.rate, mask, rng) for text, rng in zip(encoded, step.rngs, strict=True)]
        return [copy.tokens for copy in classifier.tokenizer.encode(copies)]


@dataclass(frozen=True)
class Voting(Predictor):
    """Combines the answers of `base` to randomly masked copies."""

    base: Predictor
    mask: str
    settings: RanMASK

    def logits(self, texts: Sequence[Texts], rng: np.random.Generator) -> Logits:
        each = self._of_copies(texts, self.settings.copies, rng)
        if self.settings.combine == "mean":
            return np.asarray(each.mean(1))
        votes = np.eye(each.shape[2])[each.argmax(2)].sum(1)
        # Less than one vote, which breaks ties and keeps the logarithm finite.
        return np.asarray(np.log(votes + 0.01 + 0.5 * softmax(each, axis=2).mean(1)))

    def certificate(self, texts: Texts, rng: np.random.Generator) -> Certificate | None:
        draws = self.settings.certificate_copies
        if self.settings.combine != "vote" or not draws:
            return None
        # The class is chosen on other copies than those that bound its share.
        label = int(self.logits([texts], rng)[0].argmax())
        votes = int((self._of_copies([texts], draws, rng)[0].argmax(1) == label).sum())
        lower_bound = float(betaincinv(votes, draws - votes + 1, _ALPHA)) if votes else 0.0
        words = sum(len(text.split()) for text in texts)
        return Certificate(label, certified_radius(lower_bound, words, kept_count(words, self.settings.mask_rate)))

    def differentiable(self) -> Any:
        return self.base.differentiable()

    def _of_copies(self, texts: Sequence[Texts], count: int, rng: np.random.Generator) -> Logits:
        copies = [masked_copy(text, self.settings.mask_rate, self.mask, rng) for text in texts for _ in range(count)]
        return self.base.checked_logits(copies, rng).reshape(len(texts), count, -1)
