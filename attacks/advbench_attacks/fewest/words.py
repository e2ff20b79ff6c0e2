"""The words that a search may edit, and their edits, which are made only when they are asked for."""

import random
import unicodedata
from collections.abc import Iterable, Iterator, MutableMapping
from dataclasses import replace
from functools import lru_cache
from operator import itemgetter
from typing import TypeVar

from cachetools import LRUCache
from more_itertools import map_reduce, roundrobin
from rapidfuzz.distance import Levenshtein

from advbench.plugin import Edit, Place, Texts, Threat, derive_seed
from advbench_attacks.fewest.oracle import Edits

T = TypeVar("T")
Kind = tuple[str, frozenset[str]]
"""A trick, and the families of the characters that it brings in, such as TAG or CYRILLIC."""

_CACHED_WORDS = 512
_MAX_DRAWS = 128


class Words:
    """The edits that `threat` has for each word of `texts`. `seed` fixes their order."""

    def __init__(self, texts: Texts, threat: Threat, seed: int) -> None:
        self._texts = texts
        self._threat = threat
        self._seed = seed
        # Caches of bound methods would form a cycle, and keep a finished search's edits until the next collection.
        self._known_edits: MutableMapping[Place, list[Edit]] = LRUCache(_CACHED_WORDS)
        self._known_kinds: MutableMapping[Place, dict[Kind, list[Edit]]] = LRUCache(_CACHED_WORDS)

    def text(self, place: Place) -> str:
        """Return the original's characters at `place`."""
        field, start, end = place
        return self._texts[field][start:end]

    def edits(self, place: Place) -> list[Edit]:
        """Return the listed edits of the word at `place`."""
        if place not in self._known_edits:
            self._known_edits[place] = self._edits(place)
        return self._known_edits[place]

    def by_kind(self, place: Place) -> dict[Kind, list[Edit]]:
        """Return the listed edits at `place`, shuffled within their kinds. The one that changes most leads each."""
        if place not in self._known_kinds:
            self._known_kinds[place] = self._by_kind(place)
        return self._known_kinds[place]

    def _edits(self, place: Place) -> list[Edit]:
        field, start, end = place
        edits = self._threat.word_edits(self._texts[field], start, end)
        return [replace(edit, field=field) for edit in edits] if field else list(edits)

    def _by_kind(self, place: Place) -> dict[Kind, list[Edit]]:
        edits = list(self.edits(place))
        random.Random(derive_seed(self._seed, place)).shuffle(edits)
        kinds: dict[Kind, list[Edit]] = {}
        for edit in edits:
            kinds.setdefault(self.kind(edit), []).append(edit)
        for members in kinds.values():
            members.insert(0, members.pop(members.index(max(members, key=self._distance))))
        return kinds

    def drawn(self, place: Place) -> Iterator[Edit]:
        """Yield random edits at `place` beyond those that are listed, always the same ones."""
        field, start, end = place
        rng = random.Random(derive_seed(self._seed, place, "draws"))
        for _ in range(0 if self._threat.lists_all else _MAX_DRAWS):
            if edit := self._threat.draw_edit(self._texts[field], start, end, rng):
                yield replace(edit, field=field)

    def varied(self, place: Place) -> list[Edit]:
        """Return the listed edits at `place` with the tricks in turns: a victim that undoes one undoes its like.

        After the first round, every second edit is of a kind that has not come up yet.
        """
        kinds = self.by_kind(place)
        tricks = map_reduce(kinds, itemgetter(0), kinds.__getitem__)
        in_turn = _interleave(*(_interleave(*members) for members in tricks.values()))
        leaders = _interleave(*([members[0] for members in own[1:]] for own in tricks.values()))
        return [*in_turn[: len(tricks)], *_interleave(leaders, in_turn[len(tricks) :])]

    def obscurity(self, edit: Edit) -> float:
        """Return how hard `edit` makes its word to read, from 0."""
        return self._threat.obscurity(self.text(place_of(edit)), edit)

    def kind(self, edit: Edit) -> Kind:
        """Return the trick of `edit`, and the families of the characters that it brings in."""
        if edit.text.isascii() and edit.text.isalpha():
            return edit.trick, frozenset()
        new = set(edit.text).difference(self.text(place_of(edit)))
        return edit.trick, frozenset(map(_family, new))

    def _distance(self, edit: Edit) -> int:
        return Levenshtein.distance(self.text(place_of(edit)), edit.text)


@lru_cache(maxsize=4096)
def _family(character: str) -> str:
    """Characters that a cleaner is likely to treat alike. Many forget those beyond the Basic Multilingual Plane."""
    if character.isascii():
        return "letter" if character.isalpha() else "space" if character.isspace() else "sign"
    return unicodedata.name(character, "").partition(" ")[0] + "+" * (ord(character) > 0xFFFF)


def _interleave(*streams: Iterable[T]) -> list[T]:
    """One of each in turn, without repeats."""
    return list(dict.fromkeys(roundrobin(*streams)))


def place_of(edit: Edit) -> Place:
    """Return the field and the span that `edit` replaces."""
    return edit.field, edit.start, edit.end


def overlaps(edit: Edit, others: Iterable[Edit]) -> bool:
    """Return whether `edit` replaces a character that one of `others` does."""
    return any(other.field == edit.field and other.start < edit.end and edit.start < other.end for other in others)


def in_order(edits: Iterable[Edit]) -> tuple[Edit, ...]:
    """Return `edits` in the order of the text. A set's own order changes from process to process."""
    return tuple(sorted(edits, key=lambda edit: (edit.field, edit.start, edit.end, edit.text)))


def apart(edits: Iterable[Edit]) -> Edits:
    """Return `edits` without overlaps. Of two that overlap, the one that starts first stays."""
    kept: list[Edit] = []
    for edit in in_order(edits):
        if not overlaps(edit, kept[-1:]):
            kept.append(edit)
    return frozenset(kept)
