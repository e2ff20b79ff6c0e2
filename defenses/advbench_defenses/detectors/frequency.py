"""The frequency part of FGWS (Mozes et al., 2021): what was rare in training is suspicious."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

from advbench.core.types import Example
from advbench.models.tokens import Tokenizer, Unit
from advbench_defenses.masking import UnitKind, units_of


def count_units(train: Sequence[Example], tokenizer: Tokenizer, kind: UnitKind) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for example in train:
        counts.update(unit.key for unit in units_of(tokenizer.encode([example.texts])[0], kind))
    return dict(counts)


def rarity(units: Sequence[Unit], counts: Mapping[str, int]) -> list[float]:
    return [-math.log1p(counts.get(unit.key, 0)) for unit in units]
