"""Choosing what to mask, and putting masks into a model's input. No mask gets a position embedding."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Literal

from advbench.plugin import NO_POSITION, Encoded, Texts, Tokens, Unit, share_of, word_spans

UnitKind = Literal["word", "piece"]
Action = Literal["masked", "mask inserted", "replaced", "kept"]
Actions = Mapping[int, Action]
"""What happens to the suspected units, by their index."""


def units_of(text: Encoded, kind: UnitKind) -> list[Unit]:
    """Return a text's words or its word pieces."""
    return text.words() if kind == "word" else text.pieces()


def plain_words(texts: Texts) -> list[Unit]:
    """Return the words and runs of punctuation of an input, where there is no tokenizer."""
    return [
        Unit(text[start:end].lower(), 0, 0, field, start, end)
        for field, text in enumerate(texts)
        for start, end in word_spans(text, punctuation=True)
    ]


def mask_count(share: float, length: int) -> int:
    """Return how many masks `length` units get: `share` of them, rounded up, and at least one."""
    return max(1, share_of(share, length))


def most_suspicious(scores: Sequence[float], count: int) -> list[int]:
    """Return the indices of the `count` highest scores. Among equal ones the earlier goes first."""
    return sorted(range(len(scores)), key=scores.__getitem__, reverse=True)[:count]


def count_by_score_share(scores: Sequence[float], share: float) -> int:
    """Return the fewest units, at least one, that hold `share` of the scores, measured from the lowest."""
    lowest = min(scores, default=0)
    running = list(accumulate(sorted((score - lowest for score in scores), reverse=True)))
    return 1 + sum(total < share * running[-1] for total in running)


def insert_after_first(tokens: Tokens, count: int, mask_id: int) -> Tokens:
    """Return an input with `count` masks after its first token.

    The text keeps its tokens and their positions, so masks never push it past the model's length limit.
    """
    return Tokens(
        [tokens.ids[0], *[mask_id] * count, *tokens.ids[1:]],
        [tokens.type_ids[0]] * count + tokens.type_ids,
        [tokens.positions[0], *[NO_POSITION] * count, *tokens.positions[1:]],
    )


def apply_actions(tokens: Tokens, units: Sequence[Unit], actions: Actions, mask_id: int) -> Tokens:
    """Return an input with `actions` done to its `units`.

    One mask stands for a unit, however many pieces it had, so that the input shows nothing of a masked word. It takes
    up one position, while an inserted mask takes up none.
    """
    ids, type_ids, marks = list(tokens.ids), list(tokens.type_ids), [""] * len(tokens.ids)
    for index, action in sorted(actions.items(), reverse=True):
        if action != "kept":
            unit = units[index]
            pieces = slice(unit.first, unit.stop if action == "masked" else unit.first)
            ids[pieces], type_ids[pieces], marks[pieces] = [mask_id], [type_ids[unit.first]], [action]
    positions, position = [], 0
    for mark in marks:
        positions.append(NO_POSITION if mark else position)
        position += mark != "mask inserted"
    return Tokens(ids, type_ids, positions)
