"""Trying edits that touch no word. They cost the same, so only their tricks and their lengths tell them apart."""

from collections.abc import Mapping, Sequence
from heapq import nlargest
from operator import attrgetter

import numpy as np
from more_itertools import divide, map_reduce

from advbench.plugin import Batched, Edit, Logits, Predictor, Texts
from advbench_attacks.fewest.oracle import NOTHING, Edits, Oracle, margins_against
from advbench_attacks.fewest.sweeps import try_in_turn

_LARGEST_ROUND, _LENGTHS, _FAVOURITES = 8, 3, 2
_CACHED = 10_000


class Leanings:
    """What a cheap copy of the victim says of each addition alone. That is the same for every example."""

    def __init__(self, rough: Predictor) -> None:
        rng = np.random.default_rng(0)
        self._logits: Batched[Texts, Logits] = Batched(lambda texts: list(rough.checked_logits(texts, rng)), _CACHED)

    def against(self, label: int, additions: Sequence[Edit], fields: int) -> dict[Edit, float]:
        logits = np.array(self._logits([(edit.text.strip(),) * fields for edit in additions]))
        return dict(zip(additions, margins_against(label, logits).tolist(), strict=True))


def try_additions(oracle: Oracle, additions: Sequence[Edit], leanings: Leanings | None, effort: int) -> None:
    """All are tried, the shortest first, unless one of each trick's few favourites breaks the example."""
    shortest_first = sorted(additions, key=lambda edit: len(edit.text))
    if leanings is not None and additions:
        harms = leanings.against(oracle.example.label, additions, len(oracle.example.texts))
        favourites = _by_trick(_favourites(shortest_first, harms, _FAVOURITES * effort))
        try_in_turn(oracle, favourites, _LARGEST_ROUND)
        # A trick that has come halfway gets more tries.
        (clean,) = oracle.scores([NOTHING])
        near = {
            t for t, texts in favourites.items() if t not in oracle.by_trick and max(oracle.scores(texts)) > clean / 2
        }
        more = _favourites([edit for edit in shortest_first if edit.trick in near], harms, 4 * _FAVOURITES * effort)
        try_in_turn(oracle, _by_trick(more), _LARGEST_ROUND)
    if oracle.best is None:
        try_in_turn(oracle, _by_trick(shortest_first), _LARGEST_ROUND)


def _favourites(shortest_first: Sequence[Edit], harms: Mapping[Edit, float], count: int) -> list[Edit]:
    """A long addition weighs more than its leaning shows, so each length has favourites of its own."""
    return [
        edit
        for edits in map_reduce(shortest_first, attrgetter("trick")).values()
        for alike in divide(_LENGTHS, edits)
        for edit in nlargest(count, alike, key=harms.__getitem__)
    ]


def _by_trick(additions: Sequence[Edit]) -> dict[str, list[Edits]]:
    return dict(map_reduce(additions, attrgetter("trick"), lambda edit: frozenset({edit})))
