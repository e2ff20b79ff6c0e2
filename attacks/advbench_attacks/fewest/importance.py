"""Which words the victim's answer rests on, and which of a success's edits it needs."""

from collections.abc import Callable, Sequence

from advbench.plugin import Edit, Place
from advbench_attacks.fewest.oracle import NOTHING, PROBE, Edits, Oracle
from advbench_attacks.fewest.words import in_order, place_of

_PARTS = 4


def word_importance(oracle: Oracle, places: Sequence[Place], width: int) -> dict[Place, float]:
    """Return how much the deletion of each word at `places` raises the `oracle`'s score.

    More than `width` words are deleted in blocks, and the most important blocks are split until single words are left.
    So a long text takes a number of queries that grows with the logarithm of its length.
    """
    (clean,) = oracle.scores([NOTHING])
    importance: dict[Place, float] = {}
    blocks = _split(places, width)
    while blocks:
        gains = [score - clean for score in oracle.scores([_deleted(block) for block in blocks])]
        for block, gain in zip(blocks, gains, strict=True):
            importance.update(dict.fromkeys(block, gain / len(block)))
        telling = [(gain, block) for gain, block in zip(gains, blocks, strict=True) if gain > 0 and len(block) > 1]
        best = sorted(telling, key=lambda pair: -pair[0])[: max(1, width // _PARTS)]
        blocks = [part for _, block in best for part in _split(block, _PARTS)]
    # With labels alone no single deletion may show. Several together can.
    if len(places) > width and not any(importance.values()) and oracle.breaks(_deleted(places)):
        needed = shrink(oracle, _deleted(places), lambda _: 0, 4 * width)
        importance.update(dict.fromkeys(map(place_of, needed), 1e-6))
    return importance


def shrink(oracle: Oracle, success: Edits, weight: Callable[[Edit], float], allowance: int) -> Edits:
    """Return the edits of `success` that a wrong answer needs, as far as `allowance` queries to `oracle` can tell.

    Ever shorter runs of them are undone, those of least `weight` first.
    """
    edits = sorted(in_order(success), key=weight)
    size = len(edits) // 2
    while size and allowance > 0:
        at, before = 0, len(edits)
        while at < len(edits) and allowance > 0:
            rest = edits[:at] + edits[at + size :]
            allowance -= not oracle.knows(frozenset(rest))
            if rest and oracle.breaks(frozenset(rest)):
                edits = rest
            else:
                at += size
        size = min((size + 1) // 2, len(edits) // 2) if size > 1 or len(edits) < before else 0
    return frozenset(edits)


def _deleted(places: Sequence[Place]) -> Edits:
    return frozenset(Edit(start, end, "", PROBE, field) for field, start, end in places)


def _split(places: Sequence[Place], count: int) -> list[Sequence[Place]]:
    count = min(count, len(places))
    return [places[len(places) * part // count : len(places) * (part + 1) // count] for part in range(count)]
