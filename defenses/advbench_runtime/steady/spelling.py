"""The words that a disguised string may stand for, however many tricks it stacks.

It is a weighted edit distance to many words at once, by the bit-parallel automaton of Wu and Manber. An integer has 32
bits for each word: one for its start, and one for each letter. A state is one such integer for each amount of damage.
A bit is set if what was written so far can stand for its word up to there, at that damage.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from advbench_runtime.steady.glyphs import ANY, END, HEARD, HIDDEN, LONGEST_GROUP, SLIP, VOWEL, VOWELS, Glyphs, Readings

LONGEST_WORD = 24
MOST_DAMAGE = 8
_LANE = 32
_SHORTLIST, _WORDS_PER_DAMAGE = 128, 8
_WEIGHT_OF_DAMAGE = 2
"""In the shortlist, against the logarithm of a word's rank."""


class _Character(NamedTuple):
    """One of a string."""

    endings: list[tuple[int, Readings]]
    """Where each group of characters starts that ends with this one, and what it may stand for."""
    skip: int | None
    """The damage if it stands for nothing."""


class Speller:
    """Finds which of `words`, given the likeliest first, a string may stand for. `glyphs` reads its characters."""

    def __init__(self, words: Iterable[str], glyphs: Glyphs) -> None:
        self._glyphs = glyphs
        self._words = [word for word in words if len(word) <= LONGEST_WORD]
        # A row for each place in a word, and a column for each word.
        self._codes = np.array(self._words, f"U{LONGEST_WORD}").view(np.uint32).reshape(-1, LONGEST_WORD).T.copy()
        self._lengths = lengths = (self._codes > 0).sum(0, dtype=np.int8)
        self._letter_sets = np.bitwise_or.reduce((self._codes > 0) * np.uint32(1) << self._codes % _LANE)
        # A short word bears less damage, before a reader can no longer guess it.
        self._bearable = lengths + 1 + (lengths > 3)
        self._doubled = _lanes(self._codes == np.roll(self._codes, 1, 0)) & self._find_places(ANY)
        self._places = cache(self._find_places)
        self._starting = lru_cache(2**7)(self._find_starting)
        self.spell = lru_cache(2**16)(self._spell)

    def _find_places(self, letter: str) -> NDArray[np.uint32]:
        """For each word, the bits at which it has the letter."""
        last = np.uint32(1) << self._lengths.astype(np.uint32)
        if letter == ANY:
            return 2 * last - 2
        if letter == END:
            return last | (last & self._places("s")) >> 1
        if letter == VOWEL:
            return np.asarray(np.bitwise_or.reduce([self._places(vowel) for vowel in self._glyphs.vowels]))
        return _lanes(self._codes == ord(letter))

    def _find_starting(self, letters: frozenset[str]) -> tuple[NDArray[Any], ...]:
        """The words that start with one of `letters`, with their sets of letters and their lengths."""
        chosen = np.flatnonzero(np.bitwise_or.reduce([self._places(letter) for letter in letters]) & 2)
        return chosen, self._letter_sets[chosen], self._lengths[chosen]

    def _spell(self, string: str, most: int = MOST_DAMAGE) -> dict[str, int]:
        """The likeliest words at each damage up to `most`, with that damage. No first letter may be dropped."""
        if not 0 < len(string) <= 3 * LONGEST_WORD:
            return {}
        characters, readings = [], self._glyphs.readings
        for at, skip in enumerate(self._glyphs.skips(string)):
            starts = range(max(0, at + 1 - LONGEST_GROUP), at + 1)
            endings = [(start, found) for start in starts if (found := readings(string[start : at + 1]))]
            characters.append(_Character(endings, skip))
        chosen = self._shortlist(string, characters, most)
        return dict(self._match(chosen, characters, most)) if len(chosen) else {}

    def _shortlist(self, string: str, characters: list[_Character], most: int) -> NDArray[np.intp]:
        """The words that have a fitting length and first letter, and for each written consonant one that it may be."""
        firsts: set[str] = set()
        needs = [0 if character.skip is None else -1 for character in characters]
        for last, character in enumerate(characters):
            for start, readings in character.endings:
                initials, consonants = _outline(readings)
                firsts.update(() if start else initials)
                for at in range(start, last + 1):
                    needs[at] |= consonants
        if not firsts:
            return np.empty(0, np.intp)
        chosen, has, lengths = self._starting(frozenset(firsts))
        fewest = sum(character.skip is None for character in characters) - 2
        fits = (fewest <= lengths) & (lengths <= len(string) + most // HEARD + 1)
        for need in set(needs[1:]) - {-1}:
            fits &= has & need > 0
        if len(rows := np.flatnonzero(fits)) <= _SHORTLIST:
            return chosen[rows]
        # Of too many, those stay that are likeliest if the order of letters is ignored.
        chosen, has, lengths = chosen[rows], has[rows], lengths[rows]
        written = [self._glyphs.of(char).letters for char in string]
        unwritten = has & ~np.uint32(_letter_set("".join(written)))
        consonants = np.bitwise_count(unwritten & ~np.uint32(_letter_set(self._glyphs.vowels))).astype(np.int8)
        masks = sum(not letters for letters in written) + string.count("*")
        lacking = np.bitwise_count(unwritten) + np.maximum(consonants - masks, 0)
        absent = HEARD * np.bitwise_count(~has & _letter_set("".join(letters[:1] for letters in written)))
        resized = np.maximum(lengths - len(string), HEARD * (fewest + 2 - lengths))
        damages = np.maximum(np.maximum(lacking, absent), resized)
        costs = _WEIGHT_OF_DAMAGE * damages + np.log1p(chosen, dtype=np.float32)
        return np.sort(chosen[np.argpartition(costs, _SHORTLIST)[:_SHORTLIST]])

    def _match(self, chosen: NDArray[np.intp], characters: list[_Character], most: int) -> Iterator[tuple[str, int]]:
        # The highest bit is the quickest to find, so the likeliest words stand last.
        chosen = chosen[::-1]
        places = _Places(lambda letter: _joined(self._places(letter)[chosen]))
        starts = _joined(np.ones(len(chosen)))
        inner = places[ANY] & ~(starts << 1)
        silent = _joined(self._doubled[chosen]) | places["'"]
        drops = (HIDDEN, inner & (silent | places[VOWEL])), (SLIP, inner)
        states = [{0: starts}]
        for endings, skip in characters:
            reached = [0] * (most + 1 + 2 * SLIP)
            for start, readings in endings:
                for letters, damage in readings if states[start] else ():
                    targets, length = places[letters], len(letters.removesuffix(END))
                    # A reader needs the first letter most.
                    total = damage + HEARD * (start == 0 and letters[0] == ANY)
                    for level, bits in states[start].items() if targets else ():
                        reached[level + total] |= bits << length & targets
            if skip is not None:
                for level, bits in states[-1].items():
                    reached[level + skip] |= bits
            state, seen = {}, 0
            for level in range(most + 1):
                if bits := reached[level] ^ (reached[level] & seen):
                    state[level], seen, following = bits, seen | bits, bits << 1
                    for damage, droppable in drops:
                        reached[level + damage] |= following & droppable
            states.append(state)
            if not any(states[-LONGEST_GROUP:]):
                return
        ends = np.uint32(1) << self._lengths[chosen].astype(np.uint32)
        for level, bits in states[-1].items():
            bits &= _joined(ends * (self._bearable[chosen] >= level))
            for _ in range(min(_WORDS_PER_DAMAGE, bits.bit_count())):
                highest = bits.bit_length() - 1
                bits ^= 1 << highest
                yield self._words[chosen[highest // _LANE]], level


class _Places(dict[str, int]):
    """The bits at which some letters end, worked out when they are first asked for."""

    def __init__(self, of_letter: Callable[[str], int]) -> None:
        self._of_letter = of_letter

    def __missing__(self, letters: str) -> int:
        before, last = letters[:-1], letters[-1]
        return self.setdefault(letters, self[before] << (last != END) & self[last] if before else self._of_letter(last))


def _letter_set(letters: str) -> int:
    """A bit for each letter. Some letters of a large alphabet share one, which only lengthens a shortlist."""
    return sum({1 << ord(letter) % _LANE for letter in letters})


@lru_cache(2**12)
def _outline(readings: Readings) -> tuple[set[str], int]:
    """The letters that the readings start with, and the set of a consonant of each, or -1 if one has none.

    A swap brings no letter of its own.
    """
    meant = [letters for letters, damage in readings if damage != SLIP]
    consonants = [letters.strip(VOWELS + ANY + VOWEL + END)[:1] for letters in meant]
    return {letters[0] for letters in meant}, _letter_set("".join(consonants)) if all(consonants) else -1


def _lanes(is_set: NDArray[np.bool_]) -> NDArray[np.uint32]:
    return np.asarray(np.einsum("ij,i->j", is_set, np.uint32(2) << np.arange(LONGEST_WORD, dtype=np.uint32)))


def _joined(lanes: NDArray[Any]) -> int:
    return int.from_bytes(lanes.astype("<u4", copy=False).tobytes(), "little")
