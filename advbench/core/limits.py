"""What an attack may change. Searches filter by these limits, and the harness checks them again."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from itertools import starmap
from typing import Any, Literal

import numpy as np
from rapidfuzz.distance import Levenshtein, Postfix, Prefix

from advbench.core.types import Texts
from advbench.core.words import Change, Span, align, cached_word_spans, count_changed_words, count_words

Editable = Literal["first", "second", "both"]
"""Which texts of a pair an attack may change."""

_EXCERPT_CHARACTERS = 1000


@lru_cache(maxsize=4096)
def share_of(share: float, total: int) -> int:
    """Return `share` of `total`, rounded up. The product is exact: in floats 0.28 x 25 would round up to 8."""
    return math.ceil(Fraction(str(share)) * total)


def _excerpts(before: str, after: str, margin: int = 15) -> tuple[str, str]:
    """Where long texts differ in one place alone, that place and `margin` words on each side. Else the whole texts."""
    if len(before) <= _EXCERPT_CHARACTERS:
        return before, after
    prefix, spans = Prefix.similarity(before, after), cached_word_spans(before)
    suffix = Postfix.similarity(before[prefix:], after[prefix:])
    first, last = (
        bisect_left(spans, (prefix, 0)) - margin - 2,
        bisect_left(spans, (len(before) - suffix, 0)) + margin + 1,
    )
    start, end = spans[first][0] if first > 0 else 0, spans[last][1] if last < len(spans) else len(before)
    if end - start > _EXCERPT_CHARACTERS:
        return before, after
    return before[start:end], after[start : end + len(after) - len(before)]


@dataclass(frozen=True)
class SimilarityLimit:
    """TextFooler's limit in a form that a final text can be held to: each edit is judged alone, in the original."""

    encoder: Callable[[Sequence[str]], list[Any]]
    min_cosine: float
    window: int | None = 15
    """Words around an edit that are compared; shorter inputs are exempt. None compares the whole final text."""

    def admits(self, original: Texts, candidates: Sequence[Texts]) -> list[bool]:
        """Return whether each candidate is similar enough to `original`."""
        if self.window and count_words(original) < self.window:
            return [True] * len(candidates)
        pairs = [list(self._pairs(original, candidate)) for candidate in candidates]
        texts = list(dict.fromkeys(text for group in pairs for pair in group for text in pair))
        unit = {text: vector / np.linalg.norm(vector) for text, vector in zip(texts, self.encoder(texts), strict=True)}
        return [all(unit[before] @ unit[after] >= self.min_cosine for before, after in group) for group in pairs]

    def _pairs(self, original: Texts, candidate: Texts) -> Iterator[tuple[str, str]]:
        for before, after in zip(original, candidate, strict=True):
            if self.window is None:
                yield before, after
                continue
            before, after = _excerpts(before, after, self.window)
            spans = cached_word_spans(before) or ((0, 0),)
            for (start, end), replacement in _single_edits(align(before, after), after, spans):
                centre = bisect_left(spans, (start, start))
                first = max(0, min(centre - self.window // 2, len(spans) - self.window))
                left, right = spans[first][0], spans[min(first + self.window, len(spans)) - 1][1]
                yield before[left:right], before[left:start] + replacement + before[end:right]


def _single_edits(edits: Sequence[Change], after: str, spans: Sequence[Span]) -> Iterator[tuple[Span, str]]:
    for edit in edits:
        added = [after[start:end] for start, end in edit.added]
        if len(edit.removed) == len(added):
            yield from zip(edit.removed, added, strict=True)
        elif edit.removed:
            yield (edit.removed[0][0], edit.removed[-1][1]), " ".join(added)
        else:
            at = spans[edit.index][0] if edit.index < len(spans) else spans[-1][1]
            yield (at, at), f" {' '.join(added)} "


@dataclass(frozen=True)
class Limits:
    """What the harness holds a final text to. A limit of None does not apply."""

    edit: Editable = "both"
    max_word_share: float | None = None
    max_words: int | None = None
    max_edit_distance: int | None = None
    similarity: SimilarityLimit | None = None

    def protected_field(self, texts: Texts) -> int | None:
        """Return the index of the text of a pair that may not be changed, or None."""
        return None if len(texts) < 2 or self.edit == "both" else int(self.edit == "first")

    def word_allowance(self, original: Texts) -> int | None:
        """Return how many words of `original` may be changed, or None if any number may."""
        by_share = None if self.max_word_share is None else share_of(self.max_word_share, count_words(original))
        return min((limit for limit in (by_share, self.max_words) if limit is not None), default=None)

    def violations(self, original: Texts, candidates: Sequence[Texts]) -> list[str | None]:
        """Return the first limit that each candidate breaks, in words, or None for one that breaks none."""
        allowance = self.word_allowance(original)
        found = [self._counted_violation(original, candidate, allowance) for candidate in candidates]
        if self.similarity is not None:
            open_indices = [index for index, violation in enumerate(found) if violation is None]
            admitted = self.similarity.admits(original, [candidates[index] for index in open_indices])
            for index, is_admitted in zip(open_indices, admitted, strict=True):
                if not is_admitted:
                    found[index] = f"similarity under {self.similarity.min_cosine:.2f}"
        return found

    def _counted_violation(self, original: Texts, candidate: Texts, allowance: int | None) -> str | None:
        if len(candidate) != len(original):
            return "another number of texts"
        protected = self.protected_field(original)
        if protected is not None and candidate[protected] != original[protected]:
            return "a change to the protected text"
        pairs = list(zip(original, candidate, strict=True))
        if allowance is not None and count_changed_words(*zip(*starmap(_excerpts, pairs), strict=True)) > allowance:
            return f"more than {allowance} words changed"
        distance = self.max_edit_distance
        if (
            distance is not None
            and sum(Levenshtein.distance(*pair, score_cutoff=distance) for pair in pairs) > distance
        ):
            return f"an edit distance over {distance}"
        return None
