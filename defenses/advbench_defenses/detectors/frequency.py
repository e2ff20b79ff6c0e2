"""The frequency part of FGWS (Mozes et al., 2021): what was rare in training is suspicious."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache

from advbench.plugin import Example, Texts, Tokenizer, Unit, lower_case_words
from advbench_defenses.masking import UnitKind
from advbench_runtime.counts import count_in, private_counts


def count_units(train: Sequence[Example], tokenizer: Tokenizer | None, kind: UnitKind) -> dict[str, int]:
    """Return how often each word or word piece occurs, with a rare one as its digest."""
    if kind == "word" or tokenizer is None:
        return private_counts([lower_case_words("\n".join(example.texts)) for example in train])
    return private_counts([[piece.key for piece in tokenizer.encode([e.texts])[0].pieces()] for e in train])


class Rarity:
    """Scores a unit by minus the logarithm of one more than its count in training."""

    def __init__(self, counts: Mapping[str, int]) -> None:
        self._score = lru_cache(2**16)(lambda key: -math.log1p(count_in(counts, key)) or 0.0)

    def __call__(self, texts: Sequence[Texts], units: Sequence[Sequence[Unit]]) -> list[list[float]]:
        return [[self._score(unit.key) for unit in row] for row in units]
