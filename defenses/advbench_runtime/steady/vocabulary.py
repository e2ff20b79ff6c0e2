"""The known words, and how likely each is between two others."""

import heapq
import math
from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from itertools import pairwise
from string import ascii_lowercase
from typing import Any

import regex

from advbench_runtime.counts import count_in, private_counts
from advbench_runtime.english import english_counts
from advbench_runtime.normalizing.lexicon import Lexicon
from advbench_runtime.privacy import word_digest

LETTER = r"[[\p{L}\p{M}]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]]"
"""Of a script in which a slip of one letter leaves a word readable, and spaces end it."""
WORDS = regex.compile(f"{LETTER}+", regex.V1)
SHORTEST, LONGEST = 3, 40
"""The lengths of a string that may be a misspelt word."""
OPENING, CLOSING = "\"'([“‘", "\"')]”’.,;:!?"

_KEPT_PAIRS, _COMMON_ENGLISH = 200_000, 40_000
_SHARE_OF_OWN_WORDS, _SHARE_OF_PAIRS = 0.8, 0.6
# The surprise at a string that nobody has written before grows with its length.
_NEW_WORD, _NEW_LETTER, _NEW_LETTERS = 10.0, 2.0, 8
_CACHED = 2**17


def word_statistics(texts: Iterable[str]) -> dict[str, dict[str, int]]:
    """Return what `Vocabulary` needs of the training texts: the counts of words, of codes and of pairs of words."""
    lowered = [text.lower() for text in texts]
    words = [WORDS.findall(text) for text in lowered]
    cores = ([token.lstrip(OPENING).rstrip(CLOSING) for token in text.split()] for text in lowered)
    codes = ([core for core in row if WORDS.search(core) and not WORDS.fullmatch(core)] for row in cores)
    return {
        "counts": private_counts([[*plain, *coded] for plain, coded in zip(words, codes, strict=True)]),
        "pairs": private_counts([list(map(" ".join, pairwise(row))) for row in words], _KEPT_PAIRS),
    }


class Vocabulary:
    """English, and every word and code of the training texts. All are in lower case."""

    def __init__(self, statistics: Mapping[str, Any]) -> None:
        self._own = own = statistics["counts"]
        self._pairs, self._english = statistics["pairs"], english_counts()
        self._own_total, self._english_total = max(1, sum(own.values())), sum(self._english.values())
        # It has names and other spellings, which are likelier than a new word but may be typos too.
        self._wider_english = Lexicon()
        self.own_words = [word for word in own if WORDS.fullmatch(word)]
        """Those of the training texts that are stored as they are. A rare one is known only when it is asked for."""
        self._listed = {*self._english, *self.own_words}
        self._letters = sorted({*ascii_lowercase, *"".join(self.own_words)})
        self.count = lru_cache(_CACHED)(lambda word: count_in(own, word))
        self.surprise = lru_cache(_CACHED)(self._surprise)

    def __contains__(self, word: str) -> bool:
        return word in self._listed or self.count(word) > 0

    @cached_property
    def common_words(self) -> list[str]:
        english = heapq.nlargest(_COMMON_ENGLISH, self._english, key=self._english.__getitem__)
        return sorted({*english, *self.own_words})

    def sources(self, typo: str) -> set[str]:
        """Return the words that become `typo` when one letter is added, dropped, replaced or swapped."""
        return self._slips(typo) & self._listed

    def rare_sources(self, typo: str) -> set[str]:
        """Return such words among those that are stored as digests, which takes ten times as long."""
        return {word for word in self._slips(typo) if word_digest(word) in self._own}

    def _slips(self, word: str) -> set[str]:
        if not SHORTEST <= len(word) <= LONGEST:
            return set()
        cuts = [(word[:at], word[at:]) for at in range(len(word) + 1)]
        shorter = [(head, tail[1:]) for head, tail in cuts[:-1]]
        near = {head + letter + tail for head, tail in (*cuts, *shorter) for letter in ("", *self._letters)}
        near.update(head + tail[1] + tail[0] + tail[2:] for head, tail in cuts[:-2])
        near.discard(word)
        return near

    def _surprise(self, word: str, before: str = "", after: str = "") -> float:
        """Minus the logarithm of how often it is written, lowered by the neighbours that it was seen with."""
        own = self.count(word) / self._own_total
        english = (self._english.get(word) or self._wider_english.count(word)) / self._english_total
        new = math.exp(-_NEW_WORD - _NEW_LETTER * min(len(word), _NEW_LETTERS))
        chance = alone = _SHARE_OF_OWN_WORDS * own + (1 - _SHARE_OF_OWN_WORDS) * english + new
        for neighbour, pair in ((before, f"{before} {word}"), (after, f"{word} {after}")):
            if neighbour:
                beside = count_in(self._pairs, pair) / (self.count(neighbour) or 1)
                chance *= 1 - _SHARE_OF_PAIRS + _SHARE_OF_PAIRS * beside / alone
        return -math.log(chance)
