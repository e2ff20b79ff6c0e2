"""Putting masks into a model's input. No mask gets a position embedding."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Literal

from advbench.models.tokens import NO_POSITION, Encoded, Tokens, Unit

UnitKind = Literal["word", "piece"]


def units_of(text: Encoded, kind: UnitKind) -> list[Unit]:
    return text.words() if kind == "word" else text.pieces()


def mask_count(share: float, length: int) -> int:
    """ceil(share x length), at least one. The product is exact: in floats 0.28 x 25 would round up to 8."""
    return max(1, math.ceil(Fraction(str(share)) * length))


def most_suspicious(units: Sequence[Unit], scores: Sequence[float], count: int) -> list[Unit]:
    """Among equal scores the earlier unit goes first."""
    ranked = sorted(range(len(units)), key=lambda index: -scores[index])
    return [units[index] for index in ranked[:count]]


def insert_after_first(tokens: Tokens, count: int, mask_id: int) -> Tokens:
    """The text keeps its tokens and their positions, so masks never push it past the model's length limit."""
    return Tokens(
        [tokens.ids[0], *[mask_id] * count, *tokens.ids[1:]],
        [tokens.type_ids[0]] * count + tokens.type_ids,
        [tokens.positions[0], *[NO_POSITION] * count, *tokens.positions[1:]],
    )


def replace_units(tokens: Tokens, units: Sequence[Unit], mask_id: int) -> Tokens:
    """One mask for each unit, however many pieces it had, so that the input shows nothing of a masked word."""
    ids, type_ids = list(tokens.ids), list(tokens.type_ids)
    is_mask = [False] * len(ids)
    for unit in sorted(units, key=lambda unit: -unit.first):
        pieces = slice(unit.first, unit.stop)
        ids[pieces], type_ids[pieces], is_mask[pieces] = [mask_id], [type_ids[unit.first]], [True]
    return Tokens(ids, type_ids, [NO_POSITION if masked else index for index, masked in enumerate(is_mask)])
