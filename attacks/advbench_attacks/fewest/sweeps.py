"""Editing many words at once: to get off a plateau, to touch every word, and to try each trick alone."""

import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

from more_itertools import map_reduce

from advbench.plugin import Edit, Place
from advbench_attacks.fewest.oracle import Edits, Oracle
from advbench_attacks.fewest.step import Stepper
from advbench_attacks.fewest.words import Kind, Words, apart, overlaps

_KINDS_OF_A_TRICK = 6
_NEAR_MISS = 0.6


def sweeps(words: Words, places: Iterable[Place], random_count: int, rng: random.Random) -> list[Edits]:
    """Return texts with all `words` at `places` edited: one for each kind of edit, then `random_count` by `rng`."""
    by_kind: dict[Kind, list[Edit]] = {}
    drawn: list[list[Edit]] = [[] for _ in range(random_count)]
    for place in places:
        kinds = words.by_kind(place)
        for kind, members in kinds.items():
            by_kind.setdefault(kind, []).append(members[0])
        for sweep in drawn if kinds else ():
            sweep.append(rng.choice(rng.choice(list(kinds.values()))))
    return [apart(sweep) for sweep in (*by_kind.values(), *drawn) if sweep]


def try_each_trick(oracle: Oracle, stepper: Stepper, places: Sequence[Place]) -> None:
    """Ask `oracle` about each trick of `stepper` alone, on as many of the first `places` as the budget allows."""
    words = stepper.words

    def text_of(kind: Kind) -> Edits:
        chosen: list[Edit] = []
        for place in places:
            gains, kinds = stepper.gains.get(place, {}), words.by_kind(place)
            alike = kinds.get(kind) or [own[0] for (trick, _), own in kinds.items() if trick == kind[0]]
            edit = max(alike, key=lambda edit: gains.get(edit, 0.0), default=None)
            if edit and not overlaps(edit, chosen) and oracle.cost([*chosen, edit]) <= oracle.words:
                chosen.append(edit)
        return frozenset(chosen)

    def tries(kinds: list[Kind]) -> Iterator[Edits]:
        for edits in map(text_of, kinds[:_KINDS_OF_A_TRICK]):
            yield edits
            if oracle.best is not None and is_far_off(oracle, [edits]):
                return

    kinds = dict.fromkeys(kind for place in places for kind in words.by_kind(place))
    try_in_turn(oracle, {trick: tries(own) for trick, own in map_reduce(kinds, lambda kind: kind[0]).items()}, 1)


def is_far_off(oracle: Oracle, tried: Sequence[Edits]) -> bool:
    """Return whether the victim noticed a trick's `tried` texts, and held well. Its other texts would fare alike."""
    return 0 < max((abs(oracle.progress(edits)) for edits in tried if oracle.knows(edits)), default=0) < _NEAR_MISS


def try_in_turn(oracle: Oracle, tricks: Mapping[str, Iterable[Edits]], largest_round: int) -> None:
    """Ask `oracle` about the texts of each of `tricks` until one succeeds, at most `largest_round` at a time."""
    left, size = {trick: iter(texts) for trick, texts in tricks.items()}, 1
    while texts := [edits for trick in left if trick not in oracle.by_trick for edits in islice(left[trick], size)]:
        oracle.scores(texts)
        size = min(2 * size, largest_round)
