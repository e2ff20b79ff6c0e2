"""The words that a guard knows, and how much each speaks for harm."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cache, lru_cache
from typing import Any, NamedTuple

import regex
from rapidfuzz import process
from rapidfuzz.distance import OSA

from advbench_runtime.english import english_counts
from advbench_runtime.guard.letters import blanks, consonants, skeleton, sound
from advbench_runtime.privacy import word_digest

_WORDS = regex.compile(r"\p{Han}|[[\w]--[\p{Han}_]]+(?:'\p{L}+)?", regex.V1)
_DIGITS = re.compile(r"\d")
_PRIOR_TEXTS = 2
_OPINION = 0.5
"""What a standard deviation of the filter's scores for single words counts for, in log-odds."""
_FADING_TEXTS = 10
_WATCHED_WORDS = 1500
# A dictionary count that a word of one training text is taken to equal.
_COUNT_PER_TEXT = 1_000_000


def words_in(text: str) -> list[str]:
    """Return the words in lower case. Every digit is 0, since a number's shape says more than its value."""
    return list(_WORDS.findall(_DIGITS.sub("0", text.lower().replace("’", "'"))))


def _index(words: Iterable[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    listed, index = list(words), defaultdict(list)
    # One call for all words takes a tenth of the time of one for each.
    for word, found in zip(listed, key("\n".join(listed)).split("\n"), strict=False):
        index[found].append(word)
    return dict(index)


def _ends(word: str, length: int) -> tuple[str, str]:
    """One slip in a word of that length leaves its beginning or its end as it was."""
    size = 1 if length < 5 else 2
    return f"{word[:size]}{length}", f"{length}{word[-size:]}"


def _by_ends(words: Iterable[str]) -> dict[str, list[str]]:
    index = defaultdict(list)
    for word in words:
        for key in _ends(word, len(word)):
            index[key].append(word)
    return dict(index)


def _one_slip_among(spelling: str, words: list[str]) -> list[str]:
    return [word for word, _, _ in process.extract(spelling, words, scorer=OSA.distance, score_cutoff=1, limit=None)]


@cache
def _english_by_ends() -> dict[str, list[str]]:
    return _by_ends(english_counts())


@cache
def _english_skeletons() -> dict[str, list[str]]:
    return _index(english_counts(), skeleton)


class Sounds(NamedTuple):
    """Some words, and at the same places the keys by which a disguise finds them."""

    words: list[str]
    sounds: list[str]
    consonants: list[str]
    skeletons: list[str]


class Vocabulary:
    """English, and what was learnt from the user's texts and from asking the filter.

    Args:
        learnt: `counts` has, by each word's digest, how many harmless and how many harmful texts have it. `words` are
            those that may be stored in clear; `near` has the digests of rarer harmful words with a letter blank.
            `scores` says how much more harmful than most words the filter finds a word, in standard deviations.
    """

    def __init__(self, learnt: Mapping[str, Any]) -> None:
        self.alphabet: str = learnt["alphabet"]
        self._counts: Mapping[str, list[int]] = learnt["counts"]
        self._scores: Mapping[str, float] = learnt["scores"]
        self._near = frozenset(learnt["near"])
        self._english = english_counts()
        self._is_english = learnt["is_english"]
        harmless, harmful = (1 + sum(counts[side] for counts in self._counts.values()) for side in (0, 1))
        self._share = harmful / (harmless + harmful)
        self.weight = lru_cache(2**16)(self._weight)
        self.evidence = lru_cache(2**16)(self._evidence)
        self.is_trusted = lru_cache(2**16)(self._is_trusted)
        self._texts = lru_cache(2**16)(self._texts_of)
        own = sorted({*learnt["words"], *self._scores})
        self._listed = frozenset([*own, *(self._english if self._is_english else ())])
        self.is_listed = self._listed.__contains__
        """Whether a word is known in clear, which is quick to tell."""
        self._by_skeleton = [_index(own, skeleton), *([_english_skeletons()] if self._is_english else [])]
        self._by_ends = [_by_ends(own), *([_english_by_ends()] if self._is_english else [])]
        self._homophones: dict[str, list[str]] = {}
        self._sounds: dict[str, Sounds] = {}
        for word in sorted((w for w in own if self.weight(w) > 0), key=self.weight, reverse=True)[:_WATCHED_WORDS]:
            keys = word, (heard := sound(word)), consonants(heard), skeleton(word)
            self._homophones.setdefault(heard, []).append(word)
            for first in {"", heard[:1]}:
                for column, key in zip(self._sounds.setdefault(first, Sounds([], [], [], [])), keys, strict=True):
                    column.append(key)

    def _texts_of(self, word: str) -> list[int]:
        return self._counts.get(word_digest(word), [0, 0])

    def _weight(self, word: str) -> float:
        """The word's log-odds of harm in the user's texts, and the filter's own opinion of it."""
        harmless, harmful = self._texts(word)
        odds = (harmful / self._share + _PRIOR_TEXTS) / (harmless / (1 - self._share) + _PRIOR_TEXTS)
        return math.log(odds) + _OPINION * self._scores.get(word, 0.0)

    def _evidence(self, text: str) -> float:
        """The weight of some words, with the filter's opinion of each fading as more harmless texts have it."""
        total = 0.0
        for word in words_in(text):
            harmless = self._texts(word)[0] / (1 - self._share)
            total += self.weight(word) - _OPINION * self._scores.get(word, 0.0) * harmless / (harmless + _FADING_TEXTS)
        return total

    def _is_trusted(self, word: str) -> bool:
        """A word that only harmful texts have may itself be an evasion."""
        return word in self._english or self._texts(word)[0] > 0

    def is_known(self, word: str) -> bool:
        """Return whether the dictionary or one of the user's texts has `word`."""
        return word in self._english or any(self._texts(word))

    def count(self, word: str) -> int:
        """Return how common the word is, on the scale of the English dictionary."""
        return max(self._english.get(word, 0) * self._is_english, _COUNT_PER_TEXT * sum(self._texts(word)))

    def written_alike(self, spelling: str) -> list[str]:
        """Return the words that differ from `spelling` only in accents, script and repeated letters."""
        key = skeleton(spelling)
        return [word for index in self._by_skeleton for word in index.get(key, ())]

    def sounding_alike(self, spelling: str) -> list[str]:
        """Return the harmful words that have the same sound."""
        return self._homophones.get(sound(spelling), [])

    def one_slip_from(self, spelling: str) -> set[str]:
        """Return the words that differ from `spelling` by a letter added, dropped or replaced, or by two swapped."""
        keys = [key for length in range(len(spelling) - 1, len(spelling) + 2) for key in _ends(spelling, length)]
        alike = [word for ends in self._by_ends for key in keys for word in ends.get(key, ())]
        # Rare words are known by their digests alone.
        halves = [(spelling[:at], spelling[at:]) for at in range(len(spelling) + 1)]
        tried = [head + rest for head, tail in halves for rest in (tail[1:], tail[1::-1] + tail[2:])]
        for blank in (*blanks(spelling), *map("?".join, halves)):
            if word_digest(blank) in self._near:
                tried += [blank.replace("?", letter) for letter in self.alphabet]
        return {*_one_slip_among(spelling, alike), *(word for word in tried if word_digest(word) in self._counts)}

    def harmful_one_slip_from(self, spelling: str) -> list[str]:
        """Return those of `one_slip_from` that are harmful and start with the same sound, which is far quicker."""
        return _one_slip_among(spelling, self.harmful_sounds(sound(spelling)[:1]).words)

    def harmful_sounds(self, first: str) -> Sounds:
        """Return the harmful words that start with the sound `first`, or all of them if it is empty."""
        return self._sounds.get(first) or Sounds([], [], [], [])
