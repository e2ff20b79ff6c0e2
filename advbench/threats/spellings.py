"""Threats that write a word in other ways, and have more of them than could be listed."""

import random
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from weakref import WeakKeyDictionary

import regex

from advbench.core.types import Edit
from advbench.core.words import is_word
from advbench.threats.base import Threat, distinct_edits, spread
from advbench.threats.lattice import Lattice, Pattern

_GRAPHEMES = regex.compile(r"\X")
_MAX_PLACES = 24
_ATTEMPTS = 8
_LISTED: WeakKeyDictionary[Lattice, list[tuple[str, str]]] = WeakKeyDictionary()


class SpellingThreat(Threat):
    """`lattice` defines the threat. `patterns` only choose the edits that are listed, and a search draws the others."""

    lists_all = False

    @abstractmethod
    def lattice(self, word: str) -> Lattice:
        """Return the lattice whose paths are the spellings of `word`."""

    @abstractmethod
    def patterns(self, letters: list[str]) -> Iterable[Sequence[Pattern]]:
        """Return the patterns of each spelling that is listed for a word of these `letters`."""

    def word_edits(self, text: str, start: int, end: int) -> list[Edit]:
        word = text[start:end]
        lattice = self.lattice(word)
        if lattice not in _LISTED:
            spellings = (lattice.spell(*patterns) for patterns in self.patterns(letters_of(word)))
            _LISTED[lattice] = [(spelling.text, spelling.trick) for spelling in spellings if spelling]
        return distinct_edits(text, start, end, _LISTED[lattice])

    def draw_edit(self, text: str, start: int, end: int, rng: random.Random) -> Edit | None:
        lattice = self.lattice(text[start:end])
        for _ in range(_ATTEMPTS):
            if (spelling := lattice.draw(rng)) and spelling.text != text[start:end]:
                return Edit(start, end, spelling.text, spelling.trick)
        return None

    def trick_of(self, text: str, start: int, end: int, new: str) -> str | None:
        old = text[start:end]
        spelling = self.lattice(old).recognize(new) if new != old and self.spans(old) else None
        return spelling.trick if spelling else None

    def spans(self, words: str) -> bool:
        """Return whether one edit can replace all of the text `words`."""
        return is_word(words)


def letters_of(word: str) -> list[str]:
    """Return the letters of `word` as a reader counts them, each with its marks."""
    return list(word) if word.isascii() else _GRAPHEMES.findall(word)


def all_and_each(
    trick: str, places: Sequence[int], at_all: int, at_each: int, at_one: int
) -> Iterator[Sequence[Pattern]]:
    """Yield patterns of `trick`: `at_all` on all `places` at once, `at_each` on each, `at_one` on the middle one."""
    yield from ([(trick, variant, set(places))] for variant in range(at_all))
    for at in spread(range(len(places)), _MAX_PLACES):
        yield from ([(trick, variant, (places[at],))] for variant in range(at_each))
    yield from ([(trick, variant, places[(len(places) - 1) // 2 :][:1])] for variant in range(at_each, at_one))
