"""The known words that a string may stand for, by a weighted edit distance.

Every cost is minus the logarithm of a chance, so that it adds to a word's surprise.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from advbench_runtime.guard.letters import sound, spellings
from advbench_runtime.normalizing.alphabets import LEET, base_letter, look_alike, loose_look_alikes
from advbench_runtime.steady.vocabulary import Vocabulary

Options = dict[str, float]
"""Readings of a string, each with the cost of writing it so."""

SLIP = 7
"""The cost of a letter that is added, dropped or replaced, and of two that are swapped."""
# Of a character for a letter: one that looks like it, a star, another sign, and a letter that sounds like it.
_LIKENESS, _STAR, _MASK, _SOUND = 1, 1, 3.5, 3.5
# Of a weak letter that is dropped, of one that is added, and of a sign that stands for nothing.
_WEAK_LETTER, _ADDED_WEAK_LETTER, _SIGN = 2, 3, 2
# Of a string that sounds like the word. Beyond that, or beyond so much a character, further costs count threefold.
_SAME_SOUND, _LEGIBLE = 9, 1.6
# A rare word that is also far off is more often wrong than right: the string is a name or a term.
_FAR_FETCHED = 24
_CLOSE_RACE = 2
_VOWELS = "aeiouy"
_WEAK = _VOWELS + "hw'"
"""They are heard little. So is the second of two equal letters."""
_SOUND_ALIKE = (_VOWELS, "ckqx", "csz", "fpv", "dt", "ft", "gjq", "uvw", "il")
_SHORT_WORD, _LONGEST_WORD, _SHORTLIST, _MOST_OPTIONS, _WORDS_BY_SOUND = 5, 24, 96, 6, 30_000
_LONG_RUNS, _TRIPLE = re.compile(r"(.)\1{3,}"), re.compile(r"(.)\1\1")


class _Character(NamedTuple):
    letters: str
    """Those that it is, or looks like."""
    costs: NDArray[np.float32]
    """Of writing it for each letter of the alphabet."""


class Speller:
    """Finds the words of `vocabulary` that are cheapest to write as a given string, whatever tricks it combines.

    A character may be a letter that it looks or sounds like, a mask for any letter, or nothing.
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        surprises = {word: value for word, value in vocabulary.surprises().items() if len(word) <= _LONGEST_WORD}
        self._words, self._surprises = list(surprises), np.array(list(surprises.values())).round().astype(np.int16)
        self._by_sound: dict[str, list[str]] = {}
        for word in self._words[:_WORDS_BY_SOUND]:
            self._by_sound.setdefault(sound(word), []).append(word)
        # These tables have a column for each word, and a row for each place in it.
        points = np.array(self._words, f"U{_LONGEST_WORD}").view(np.uint32).reshape(-1, _LONGEST_WORD).T.copy()
        is_used = np.bincount(points.ravel()) > 0
        self._alphabet = "".join(map(chr, np.flatnonzero(is_used)))
        self._spelt = (is_used.cumsum() - 1).astype(np.uint16)[points]
        is_weak = np.isin(points, list(map(ord, _WEAK))) | (points == np.roll(points, 1, 0))
        is_weak[0] = False
        self._drops = np.where(is_weak, _WEAK_LETTER, SLIP).astype(np.int8) * (points > 0)
        self._lengths = (points > 0).sum(0)
        # One row for each letter of the alphabet: how often each word has it.
        self._counts = np.zeros((len(self._alphabet), len(self._words)), np.int8)
        for letters in self._spelt:
            self._counts[letters, np.arange(len(self._words))] += 1
        consonants = sum(
            (row > 0 for letter, row in zip(self._alphabet, self._counts, strict=True) if _is_strong(letter))
        )
        self._all_dropped = np.minimum(_WEAK_LETTER * self._lengths + (SLIP - _WEAK_LETTER) * consonants, 127).astype(
            np.int8
        )
        self._character = lru_cache(2**12)(self._read_character)
        self._occurrence = lru_cache(2**8)(self._find_occurrence)

    def options(self, string: str, limit: float = math.inf) -> Options:
        """Return the likeliest few words for `string`, of those whose cost and surprise stay under `limit`."""
        string = _LONG_RUNS.sub(r"\1\1\1", string)
        signs = sum(not (char.isascii() and char.isalpha()) for char in string)
        # An attacker chooses the typo, so no kind of typo may speak for a word more than another kind does.
        least = 0 if signs or len(string) < 3 or _TRIPLE.search(string) else SLIP
        if len(string) > 2 * _LONGEST_WORD or limit <= least + self._surprises[0]:
            return {}
        # In a longer word a typo is seldom anything else, and is found in a tenth of the time.
        typos = self._vocabulary.sources(string.lower()) if least and len(string) > _SHORT_WORD else ()
        costs: Options = dict.fromkeys(typos, SLIP) or dict(self._nearest(string, limit, least))
        for word, cost in self._spelt_alike(string, signs):
            costs[word] = min(cost, costs.get(word, cost))
        legible = max(_SAME_SOUND + _LIKENESS * signs, _LEGIBLE * len(string))
        costs = {
            word: max(least, cost + 2 * max(0, cost - legible))
            for word, cost in costs.items()
            if cost <= _SAME_SOUND + signs or cost + self._vocabulary.surprise(word) < _FAR_FETCHED + signs
        }
        # Disguised words are rarer than most, so what the letters say counts double against how common a word is.
        cheapest = min(costs.values(), default=0)
        costs = {word: 2 * cost - cheapest for word, cost in costs.items()}
        ranked = sorted((cost + self._vocabulary.surprise(word), word) for word, cost in costs.items())
        # Neighbours may choose among words that fit the letters alike, but not overrule the letters.
        return {
            word: costs[word]
            for total, word in ranked[:_MOST_OPTIONS]
            if total < limit and (costs[word] <= costs[ranked[0][1]] or total < ranked[0][0] + _CLOSE_RACE)
        }

    def _spelt_alike(self, string: str, signs: int) -> Iterator[tuple[str, float]]:
        """Words by their sound, and the rare ones of the training texts, which are known only when asked for."""
        for spelling in spellings(string, self._vocabulary.alphabet)[:4] if signs else [string.lower()]:
            cost = _LIKENESS * signs + abs(len(string) - len(spelling))
            if signs and self._vocabulary.count(spelling):
                yield spelling, cost + _LIKENESS
            yield from ((word, cost + _SAME_SOUND) for word in self._by_sound.get(sound(spelling), ()))

    def _nearest(self, string: str, limit: float, least: float) -> Iterator[tuple[str, float]]:
        characters = list(map(self._character, string))
        skips = _skips(string, [character.letters for character in characters])
        words = self._shortlist(characters, skips, limit, least)
        if len(words):
            lengths = self._lengths[words]
            drops = self._drops[: lengths.max(), words].astype(np.float32)
            # Whoever leaves out one vowel often leaves out all.
            if not any(letter in _VOWELS for character in characters[1:] for letter in character.letters):
                drops[drops == _WEAK_LETTER] = 1.5
            writes = np.array([character.costs for character in characters]).take(self._spelt[: len(drops), words], 1)
            costs = _distances(writes, skips, drops)[lengths, np.arange(len(words))] + drops.sum(0)
            totals = 2 * np.maximum(costs, least) + self._surprises[words]
            for at in np.argsort(totals, kind="stable")[: _MOST_OPTIONS + 2].tolist():
                yield self._words[words[at]], float(costs[at])

    def _shortlist(self, characters: list[_Character], skips: list[int], limit: float, least: float) -> NDArray[Any]:
        """The words that are likeliest if the order of letters is ignored, which is quick to work out for all."""
        limit = int(min(limit, 127))
        count = int(self._surprises.searchsorted(np.int16(limit - least)))
        lacking, spare = self._all_dropped[:count].copy(), np.zeros(count, np.int8)
        seen: Counter[str] = Counter()
        lettered = [(letters, skip) for (letters, _), skip in zip(characters, skips, strict=True) if letters]
        for letters, skip in lettered[: 127 // SLIP]:
            drop, is_absent = self._occurrence(letters, seen[letters])
            seen[letters] += 1
            lacking -= drop[:count]
            spare += is_absent[:count] * np.int8(skip)
        # A sign may hide a letter that is lacking, and a star nearly always does.
        hidden = sum(SLIP - costs.max() for letters, costs in characters if not letters)
        lacking -= np.int8(min(hidden, 4 * SLIP))
        estimates = np.maximum(lacking, spare) + self._surprises[:count]
        if hidden >= 2 * (SLIP - _STAR):
            estimates += np.abs(self._lengths[:count] - len(characters)).clip(0, 3).astype(np.int16)
        words = np.flatnonzero(estimates < min(limit, estimates.min(initial=limit) + 2 * SLIP))
        return words[np.argsort(estimates[words], kind="stable")[:_SHORTLIST]]

    def _find_occurrence(self, letters: str, earlier: int) -> tuple[NDArray[np.int8], NDArray[np.int8]]:
        """For each word, the cost of dropping one of `letters` after `earlier` of them, and whether it has no such."""
        rows = [at for at, letter in enumerate(self._alphabet) if letter in letters]
        is_present = self._counts[rows].sum(0, dtype=np.int8) > earlier
        price = SLIP if not earlier and any(map(_is_strong, letters)) else _WEAK_LETTER
        return is_present * np.int8(price), (~is_present).view(np.int8)

    def _read_character(self, char: str) -> _Character:
        lower = char.lower()
        alike = LEET.get(char, "") if char.isascii() else base_letter(char) + look_alike(char) + loose_look_alikes(char)
        alike = ("l" if char == "I" else alike).lower()
        other = _STAR if char in "*#" else _MASK if char.isascii() and not char.isalpha() else SLIP
        heard = (letter for group in _SOUND_ALIKE if (alike[:1] or lower) in group for letter in group)
        prices = dict.fromkeys(heard, min(_SOUND, other)) | dict.fromkeys(alike, _LIKENESS) | {lower: 0}
        costs = np.array([prices.get(letter, other) for letter in self._alphabet], np.float32)
        letters = {*alike, *(lower if lower.isalpha() and lower in self._alphabet else "")}
        return _Character("" if char in "*#" else "".join(sorted(letters)), costs)


def _is_strong(letter: str) -> bool:
    return letter.isalpha() and letter not in _WEAK


def _skips(string: str, letters: list[str]) -> list[int]:
    """The cost of each character if it stands for no letter. Stretching a letter, or repeating a sign, is free."""
    repeats = [False, *(not set(first).isdisjoint(second) for first, second in pairwise(letters)), False]
    skips = []
    for at, char in enumerate(string):
        if repeats[at]:
            skips.append(0 if repeats[at - 1] or repeats[at + 1] else _ADDED_WEAK_LETTER)
        elif char.isalpha():
            skips.append(_ADDED_WEAK_LETTER + 1 if at and not set(_WEAK).isdisjoint(letters[at]) else SLIP)
        else:
            is_habit = char in string[:at] and not letters[at] and string[at - 1 : at + 1] != "**"
            skips.append(0 if is_habit else _SIGN + (char.isdigit() or char == "*"))
    return skips


def _distances(writes: NDArray[Any], skips: list[int], drops: NDArray[Any]) -> NDArray[np.float32]:
    """The edit distance from each prefix of each word to a string, less the cost of dropping that prefix.

    Measured so, dropping a letter is free, and a running minimum does it for a whole row of the usual table.

    Args:
        writes: The cost of writing each character for each letter of each word.
        skips: The cost of each character if it stands for no letter.
        drops: The cost of dropping each letter of each word.
    """
    writes = writes - drops
    swaps = writes[:-1, 1:] + writes[1:, :-1] + SLIP
    older = old = np.zeros((len(drops) + 1, drops.shape[1]), np.float32)
    for at, skip in enumerate(skips):
        row = old + np.float32(skip)
        np.minimum(row[1:], old[:-1] + writes[at], out=row[1:])
        if at:
            np.minimum(row[2:], older[:-2] + swaps[at - 1], out=row[2:])
        older, old = old, np.minimum.accumulate(row)
    return old
