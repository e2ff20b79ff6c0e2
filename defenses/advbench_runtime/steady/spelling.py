"""The known words that an unknown string may stand for."""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import regex
from rapidfuzz.distance import Hamming, Levenshtein
from rapidfuzz.process import extract

from advbench_runtime.normalizing.alphabets import look_alike, loose_look_alikes
from advbench_runtime.normalizing.skeleton import skeleton
from advbench_runtime.steady.vocabulary import LONGEST, Vocabulary

Options = dict[str, float]
"""Readings of a string, each with its cost: minus the logarithm of the chance that it is written so."""

_SLIP, _MASK, _LEET_AS_MASK, _GLUE = 5.0, 3.0, 3.0, 6.0
# A spelling by sound costs this, and for each letter 1 if dropped, 5 if added and 4 if replaced, up to the limit.
_SOUND, _SOUND_WEIGHTS, _SOUND_LIMIT = 4.0, (1, 5, 4), 9
_MOST_OPTIONS = 8
# Soundex's classes of consonants.
_SOUNDS = str.maketrans("fpvgjkqsxztn", "bbbcccccccdm", "aeiouyhw")
_SIGNS = regex.compile(r"[^\p{L}\p{M}]")
_LEET = regex.compile(r"[@$!\d]")
_OUTER_SIGNS = regex.compile(r"^[^\p{L}\p{M}]+|[^\p{L}\p{M}]+$")
_REPEATED, _STRETCHED = regex.compile(r"(.)\1+"), regex.compile(r"(.)\1\1+")


class Speller:
    """Finds words by a slip of one letter, by their sound and through masks, with signs read as letters or skipped."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary

    def options(self, string: str) -> Options:
        """Return the likeliest few readings of a string in lower case. A reading is a word, or two."""
        string = _STRETCHED.sub(r"\1\1\1", string)
        costs: Options = {}
        if len(string) <= 2 * LONGEST:
            spelt = ((word, spent + cost) for form, spent in _forms(string) for word, cost in self._words(form))
            for word, cost in (*spelt, *self._unmasked(string)):
                costs[word] = min(cost, costs.get(word, cost))
        ranked = ((cost + sum(map(self._vocabulary.surprise, words.split())), words) for words, cost in costs.items())
        return {words: costs[words] for _, words in heapq.nsmallest(_MOST_OPTIONS, ranked)}

    def word_options(self, word: str) -> Options:
        """Return `options` for a run of letters, which may also be a typo of a rare word of the training texts."""
        rare = () if self._vocabulary.sources(word) else sorted(self._vocabulary.rare_sources(word))
        return self.options(word) | dict.fromkeys(rare, _SLIP)

    def _words(self, letters: str) -> Iterator[tuple[str, float]]:
        vocabulary = self._vocabulary
        if letters in vocabulary:
            yield letters, 0
        if word := self._by_skeleton.get(letters):
            yield word, 1
        yield from ((word, _SLIP) for word in vocabulary.sources(letters))
        single, alike = _REPEATED.sub(r"\1", letters), self._by_sound.get(_sound(letters), ())
        weighted: dict[str, Any] = {"scorer": Levenshtein.distance, "scorer_kwargs": {"weights": _SOUND_WEIGHTS}}
        for word, distance, _ in extract(single, alike, score_cutoff=_SOUND_LIMIT, limit=None, **weighted):
            yield word, max(_SLIP, _SOUND + distance + len(letters) - len(single))
        for at in range(1, len(letters)):
            if vocabulary.count(letters[:at]) and vocabulary.count(letters[at:]):
                yield f"{letters[:at]} {letters[at:]}", _GLUE

    def _unmasked(self, string: str) -> Iterator[tuple[str, float]]:
        masks = len(_SIGNS.findall(string))
        if 0 < 2 * masks <= len(string):
            masked, words = skeleton(_SIGNS.sub("*", string)), self._by_length.get(len(string), ())
            cost = _MASK * masks + _LEET_AS_MASK * len(_LEET.findall(string))
            fits = extract(masked, words, scorer=Hamming.distance, score_cutoff=masks, limit=None)
            yield from ((word, cost) for word, _, _ in fits)

    @cached_property
    def _by_skeleton(self) -> dict[str, str]:
        words = sorted(self._vocabulary.own_words, key=self._vocabulary.count)
        return {skeleton(word): word for word in words if not word.isascii()}

    @cached_property
    def _by_sound(self) -> dict[str, list[str]]:
        words, groups = self._vocabulary.common_words, defaultdict(list)
        for word in words:
            groups[_sound(word)].append(word)
        return groups

    @cached_property
    def _by_length(self) -> dict[int, list[str]]:
        groups = defaultdict(list)
        for word in self._vocabulary.common_words:
            groups[len(word)].append(word)
        return groups


def _forms(string: str) -> Iterator[tuple[str, float]]:
    """Its letters, with signs read as letters, or only the inner ones, or none. Each sign and each loss costs 1."""
    signs = len(_SIGNS.findall(string))
    forms = {_SIGNS.sub("", string): signs}
    for kept in dict.fromkeys([string, _OUTER_SIGNS.sub("", string), _SIGNS.sub("", string)]):
        for squeezed in dict.fromkeys([kept, _STRETCHED.sub(r"\1", kept)]):
            forms.setdefault(_SIGNS.sub("", skeleton(squeezed)), signs + (not string.isascii()))
    if not string.isascii():
        for latin in (map(_latin, string), (_latin(letter, loosely=True) for letter in string)):
            forms.setdefault(_SIGNS.sub("", skeleton("".join(latin))), signs + 2)
    return ((form, cost + max(0, len(string) - len(form))) for form, cost in forms.items() if len(form) > 1)


def _latin(letter: str, *, loosely: bool = False) -> str:
    if letter.isascii():
        return letter
    close, loose = look_alike(letter), loose_look_alikes(letter)
    return (loose[-1:] if loosely else "") or close or loose[:1] or letter


def _sound(letters: str) -> str:
    return str(_REPEATED.sub(r"\1", letters.translate(_SOUNDS)))
