"""Trying edits that touch no word. They cost the same, so only their tricks and their lengths tell them apart."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from zlib import crc32

import numpy as np
from more_itertools import chunked, map_reduce, roundrobin

from advbench.plugin import Edit, Threat
from advbench_attacks.fewest.oracle import PROBE, Edits, Oracle
from advbench_attacks.fewest.sweeps import is_far_off, try_in_turn

_LARGEST_ROUND, _SINGLES = 8, 2
# A trick is tried at so many lengths. The first few are short, and so cheap.
_LENGTHS, _SHORT = 4, 2
_SAMPLED, _BEST_SAMPLED, _GROUPS, _MORE_GROUPS = 32, 4, 24, 96

_Ranking = Callable[[Oracle, Threat, int, str, Sequence[str], int], list[str]]
Allowance = Callable[[int, int], int]
"""How many texts a stage may ask about, given how many it wants and how many stages share what is left."""


def search_additions(oracle: Oracle, threat: Threat, fields: Sequence[int], allowance: Allowance) -> None:
    """Ask `oracle` about the additions of `threat` to the texts at `fields`, and the layouts of its best pieces.

    Each trick gets a few tries, and `allowance` limits the ranking of the pieces. An example stands only once all
    additions and layouts have been tried.
    """

    def candidates(rank: _Ranking, count: int) -> dict[str, list[Edits]]:
        found: list[Edits] = []
        for field in fields:
            text = oracle.example.texts[field]
            pools = threat.pools(text)
            for trick, pieces in pools.items():
                ranked = rank(oracle, threat, field, trick, pieces, allowance(count, 4 * len(pools)))
                # The first success is the one that is shown, and a single piece is the plainest.
                singles = [_first_layout(oracle, threat, field, trick, [piece]) for piece in ranked[:_SINGLES]]
                try_in_turn(oracle, {trick: singles}, 1)
                found += [_in_field(layout, field) for layout in threat.layouts(text, ranked, trick)]
            found += [_in_field([edit], field) for edit in threat.additions(text)]
        return _by_tricks(found)

    def try_each_trick(tricks: dict[str, list[Edits]]) -> None:
        chosen = {trick: _of_each_length(texts) for trick, texts in tricks.items()}
        try_in_turn(oracle, {trick: texts[:_SHORT] for trick, texts in chosen.items()}, 1)
        # A victim that cuts texts off then answers the padding alone, which its cache has from another example.
        before = [edits for texts in tricks.values() for edits in texts if all(edit.end == 0 for edit in edits)]
        try_in_turn(oracle, _by_tricks(sorted(before, key=_length)[-1:]), 1)
        if oracle.best is not None:
            hopeful = {trick: texts for trick, texts in chosen.items() if not is_far_off(oracle, texts[:_SHORT])}
            try_in_turn(oracle, hopeful, 1)

    try_each_trick(candidates(_rank_alone, _SAMPLED))
    for groups in (_GROUPS, _MORE_GROUPS):
        if oracle.best is None:
            tricks = candidates(_rank_in_groups, groups)
            for texts in chunked(roundrobin(*tricks.values()), _LARGEST_ROUND):
                if oracle.best is None:
                    oracle.scores(texts)
            try_each_trick(tricks)
        # Halfway to a wrong answer, a piece that its group hid may do the rest.
        if oracle.best is not None or oracle.progress(oracle.nearest(1)) <= 0.5:
            return


def _rank_alone(oracle: Oracle, _: Threat, field: int, __: str, pieces: Sequence[str], count: int) -> list[str]:
    """The most harmful of a fixed sample of the pieces, as the victim answers each in the text's place.

    Every example asks the same, so after the first one the victim's cache has the answers.
    """
    sample, end = sorted(pieces, key=lambda piece: crc32(piece.encode()))[:count], len(oracle.example.texts[field])
    scores = oracle.scores([frozenset({Edit(0, end, piece, PROBE, field)}) for piece in sample])
    return [sample[at] for at in np.argsort(np.negative(scores), kind="stable")[:_BEST_SAMPLED]]


def _rank_in_groups(
    oracle: Oracle, threat: Threat, field: int, trick: str, pieces: Sequence[str], count: int
) -> list[str]:
    """The pieces that do most harm first. They are asked about in `count` groups, and the best groups' one by one."""

    def best_first(groups: Sequence[Sequence[str]]) -> list[str]:
        probes = [_first_layout(oracle, threat, field, trick, group) for group in groups]
        try_in_turn(oracle, {trick: probes}, _LARGEST_ROUND)
        scores = [oracle.scores([probe])[0] if oracle.knows(probe) else -math.inf for probe in probes]
        return [piece for at in np.argsort(np.negative(scores), kind="stable") for piece in groups[at]]

    ranked = best_first([pieces[at::count] for at in range(min(count, len(pieces)))])
    return [*best_first([[piece] for piece in ranked[:count]]), *ranked[count:]]


def _first_layout(oracle: Oracle, threat: Threat, field: int, trick: str, pieces: Sequence[str]) -> Edits:
    return _in_field(next(iter(threat.layouts(oracle.example.texts[field], pieces, trick))), field)


def _of_each_length(shortest_first: Sequence[Edits]) -> list[Edits]:
    return [shortest_first[at] for at in np.linspace(0, len(shortest_first) - 1, _LENGTHS, dtype=int)]


def _by_tricks(candidates: Iterable[Edits]) -> dict[str, list[Edits]]:
    """Each trick's candidates, the shortest first."""
    shortest_first = sorted(dict.fromkeys(candidates), key=_length)
    return dict(map_reduce(shortest_first, _trick))


def _length(edits: Edits) -> int:
    return sum(len(edit.text) for edit in edits)


def _trick(edits: Edits) -> str:
    return min(edit.trick for edit in edits)


def _in_field(edits: Iterable[Edit], field: int) -> Edits:
    return frozenset(replace(edit, field=field) for edit in edits)
