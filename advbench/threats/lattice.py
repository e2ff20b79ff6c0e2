"""A word's spellings as the paths through a graph, so that listing, drawing and recognizing them cannot disagree."""

import math
import random
from collections.abc import Callable, Container, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from more_itertools import map_reduce

STACKED = "stacked"
"""The trick of a spelling that has several."""

START, END = 0, 1
# How eagerly a draw takes one of its tricks where it can: here and there, half of the time, or throughout.
_ODDS = (0.2, 0.2, 1.0, 20.0)
_LOOP_ODDS = 0.3
_UNEVENNESS = 0.1


class Way(NamedTuple):
    """One way to write a piece of a word."""

    texts: Sequence[str]
    """Any of them may be written. The most usual come first."""
    tricks: frozenset[str] = frozenset()
    reads: str = ""
    """The letters that a reader takes it for."""
    damage: float = 0
    """How much of the word a reader has to guess, in letters."""


def way(texts: Iterable[str], trick: str = "", reads: str = "", damage: float = 0) -> Way:
    """Return a `Way` of the distinct `texts` under one `trick`, or under none."""
    return Way(tuple(dict.fromkeys(texts)), frozenset([trick] if trick else []), reads, damage)


NOTHING = way([""])

Pattern = tuple[str, int, Container[int]]
"""A trick, the number of one of its texts, and the letters that get it."""
_Arcs = dict[frozenset[str], list[tuple[Way, int]]]
"""A node's ways and where they lead, by their tricks."""
_Choice = tuple[Way, str, int]
"""A way, the text that is taken of it, and the node that it leads to."""


class Spelling(NamedTuple):
    """What the ways of a path add up to."""

    text: str = ""
    tricks: frozenset[str] = frozenset()
    reads: str = ""
    damage: float = 0

    @property
    def trick(self) -> str:
        return STACKED if len(self.tricks) > 1 else "".join(self.tricks)

    def then(self, step: Way, text: str) -> "Spelling":
        """Return this spelling followed by `text`, which is one of the texts of `step`."""
        return Spelling(self.text + text, self.tricks | step.tricks, self.reads + step.reads, self.damage + step.damage)


class Lattice:
    """The paths from `START` to `END` that do at most `max_damage` and that `is_legible` accepts.

    The first way that is linked from a node is the usual one. Usual ways alone must lead to `END`.
    """

    def __init__(self, max_damage: float = 0, is_legible: Callable[[Spelling], bool] = lambda _: True) -> None:
        self._max_damage = max_damage
        self._is_legible = is_legible
        self._links: list[list[tuple[Sequence[Way], int]]] = [[], []]
        self._places = [0, 0]
        self._grouped: dict[int, _Arcs] = {}

    def node(self, place: int) -> int:
        """Add a node that belongs to the word's letter number `place`, and return its number."""
        self._links.append([])
        self._places.append(place)
        return len(self._links) - 1

    def link(self, source: int, ways: Sequence[Way], target: int) -> None:
        """Let each of the `ways` lead from the node `source` to the node `target`."""
        self._links[source].append((ways, target))

    def spell(self, *patterns: Pattern) -> Spelling | None:
        """Return the path that follows the `patterns` where they apply, and else the usual ways. None if illegible."""
        wanted = [(frozenset([trick]), variant, places) for trick, variant, places in patterns]
        node, has_looped, path = START, False, []
        while node != END:
            ways, target = self._links[node][0]
            chosen = ways[0], ways[0].texts[0], target
            for tricks, variant, places in wanted:
                group = self._arcs(node).get(tricks) if self._places[node] in places else None
                if group and not (has_looped and group[0][1] == node):
                    chosen = _nth(group, variant)
                    break
            path.append(chosen)
            node, has_looped = chosen[2], chosen[2] == node
        return self._checked(path)

    def draw(self, rng: random.Random) -> Spelling | None:
        """Return a path drawn with `rng`, mostly of two or three tricks, or None if illegible. Each has a chance."""
        count = 2 + int(rng.expovariate(1))
        odds = {trick: rng.choice(_ODDS) for trick in rng.sample(self._tricks, min(count, len(self._tricks)))}
        # People keep to one separator or alphabet within a word, and mostly to a usual one.
        taste = rng.random() ** 2
        node, path = START, []
        while node != END:
            usual, *others = self._arcs(node).items()
            groups, weights = [usual[1]], [1.0]
            for group_tricks, group in others:
                if odds.keys() >= group_tricks:
                    weight = math.prod(odds[trick] for trick in sorted(group_tricks))
                    groups.append(group)
                    weights.append(min(weight, _LOOP_ODDS) if group[0][1] == node else weight)
            (group,) = rng.choices(groups, weights)
            share = rng.random() if rng.random() < _UNEVENNESS else taste
            chosen = _nth(group, int(share * sum(len(step.texts) for step, _ in group)))
            path.append(chosen)
            node = chosen[2]
        return self._checked(path)

    def recognize(self, text: str) -> Spelling | None:
        """Return the path with the fewest tricks that writes `text`, or None."""
        pending, seen, found = [(START, Spelling())], set(), []
        while pending:
            node, so_far = pending.pop()
            if node == END and so_far.text == text and self._admits(so_far):
                found.append(so_far)
            for step, target in (arc for group in self._arcs(node).values() for arc in group):
                for piece in step.texts:
                    if text.startswith(piece, len(so_far.text)):
                        state = target, so_far.then(step, piece)
                        if state not in seen and state[1].damage <= self._max_damage:
                            seen.add(state)
                            pending.append(state)
        return min(found, key=lambda path: (len(path.tricks), path.damage, sorted(path.tricks)), default=None)

    @cached_property
    def _tricks(self) -> list[str]:
        steps = (step for links in self._links for ways, _ in links for step in ways if step.texts)
        return sorted(frozenset().union(*{step.tricks for step in steps}))

    def _arcs(self, node: int) -> _Arcs:
        """Most nodes are never visited, so their ways are grouped only on demand."""
        if node not in self._grouped:
            arcs = ((step, target) for ways, target in self._links[node] for step in ways if step.texts)
            self._grouped[node] = map_reduce(arcs, lambda arc: arc[0].tricks)
        return self._grouped[node]

    def _checked(self, path: list[_Choice]) -> Spelling | None:
        steps, texts, _ = zip(*path, strict=True)
        _, tricks, reads, damages = zip(*steps, strict=True)
        spelling = Spelling("".join(texts), frozenset().union(*tricks), "".join(reads), sum(damages))
        return spelling if self._admits(spelling) else None

    def _admits(self, spelling: Spelling) -> bool:
        return bool(spelling.tricks) and spelling.damage <= self._max_damage and self._is_legible(spelling)


def _nth(arcs: list[tuple[Way, int]], index: int) -> _Choice:
    """Counting through all their texts. The last, if they have too few."""
    for step, target in arcs:
        if index < len(step.texts):
            return step, step.texts[index], target
        index -= len(step.texts)
    return step, step.texts[-1], target
