"""The known words, and how likely each is between two others."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache, cached_property, lru_cache
from itertools import pairwise
from string import ascii_lowercase, punctuation
from typing import Any

import regex
from rapidfuzz.distance import Prefix

from advbench_runtime.counts import count_in, private_counts
from advbench_runtime.english import english_counts, english_pairs, pair_count
from advbench_runtime.normalizing.lexicon import FUNCTION_WORDS, Lexicon
from advbench_runtime.privacy import word_digest

LETTER = r"[[\p{L}\p{M}]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]]"
"""Of a script in which a slip of one letter leaves a word readable, and spaces end it."""
WORDS = regex.compile(f"{LETTER}+", regex.V1)
SHORTEST, LONGEST = 3, 40
"""The lengths of a string that may be a misspelt word."""
OPENING, CLOSING = "\"'([“‘", "\"')]”’.,;:!?"

_SPELT = regex.compile(f"{LETTER}+(?:'{LETTER}+)?", regex.V1)
_STUCK_SIGNS = regex.compile(r"(?<=\S)[^\w\s]|[^\w\s](?=\S)|_")
_KEPT_PAIRS, _USUAL_LETTER, _USUAL_SIGN = 200_000, 0.002, 0.005
_NEW_IN_ENGLISH, _FEW_WORDS = 0.01, 1000
SOLID_LENGTH = 5
"""A known word of this length is solid: it is read as itself, and seldom as a piece or a disguise of another."""
_SOLID_SURPRISES = 0, 0, 8.5, 10.5, 12
"""By its length, the surprise under which a shorter word is solid."""
_WORDS_FOR_TRIGRAMS, _UNSEEN = slice(0, 60_000, 5), 0.05
_SHARE_OF_OWN_WORDS, _SHARE_OF_PAIRS, _WEIGHT_OF_ENGLISH_PAIRS = 0.8, 0.6, 0.6
# The surprise at a string that nobody has written before grows with its length.
_NEW_WORD, _NEW_LETTER, _NEW_LETTERS = 10.0, 2.0, 8
_CACHED = 2**17


def word_statistics(texts: Iterable[str]) -> dict[str, Any]:
    """Return what `Vocabulary` needs of the training texts: counts of words, codes and pairs, and how people write."""
    texts = list(texts)
    lowered = [text.lower() for text in texts]
    words = [WORDS.findall(text) for text in lowered]
    cores = ([token.lstrip(OPENING).rstrip(CLOSING) for token in text.split()] for text in lowered)
    codes = ([core for core in row if WORDS.search(core) and not WORDS.fullmatch(core)] for row in cores)
    signs = Counter(sign for text in texts for sign in set(_STUCK_SIGNS.findall(text)))
    least_texts, counts = max(2, _USUAL_SIGN * len(texts)), Counter(word for row in words for word in row)
    # Good and Turing's estimate of how often a word is new.
    new = sum(count == 1 and word not in english_counts() for word, count in counts.items())
    return {
        "counts": private_counts([[*plain, *coded] for plain, coded in zip(words, codes, strict=True)]),
        "pairs": private_counts([list(map(" ".join, pairwise(row))) for row in words], _KEPT_PAIRS),
        "has_capitals": lowered != texts,
        "signs": "".join(sorted(sign for sign, count in signs.items() if count >= least_texts)),
        "new_share": round(new / (counts.total() + _FEW_WORDS), 4),
    }


@cache
def _pair_totals() -> tuple[int, int]:
    """The sum of the counts of English pairs, and the least of them."""
    counts = [int(line.rpartition(" ")[2]) for line in english_pairs()]
    return sum(counts), min(counts)


def _shared_start(string: str, ordered: list[str]) -> int:
    """The length of its longest beginning that begins one of `ordered` too."""
    at = bisect_left(ordered, string)
    return max(Prefix.similarity(string, other) for other in ordered[max(0, at - 1) : at + 1])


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
        self._listed = frozenset([*self._english, *self.own_words])
        letters = Counter("".join(self.own_words))
        self._letters = sorted({*ascii_lowercase, *letters})
        usual = (letter for letter, count in letters.items() if count >= _USUAL_LETTER * letters.total())
        self.alphabet = "".join(sorted({*ascii_lowercase, *usual}))
        """The letters of the language, without those that only loan words bring."""
        self.has_capitals: bool = statistics.get("has_capitals", True)
        """Whether a capital may mark a name, as it cannot where all training texts are in lower case."""
        self.signs = frozenset(statistics.get("signs", punctuation))
        """Those that the training texts often have beside other characters."""
        self.novelty = math.log(max(1, statistics.get("new_share", 0) / _NEW_IN_ENGLISH))
        """The logarithm of how much more often a word is new than in English prose."""
        self.count = lru_cache(_CACHED)(lambda word: count_in(own, word))
        self.sources = lru_cache(2**8)(self._sources)
        self.is_solid = lru_cache(_CACHED)(self._is_solid)
        self.surprise = lru_cache(_CACHED)(self._surprise)

    def __contains__(self, word: str) -> bool:
        return word in self._listed or self.count(word) > 0

    @cached_property
    def likeliest_first(self) -> list[str]:
        """The words that can be listed: all but the rare ones of the training texts that English lacks."""
        english = self._wider_english.english
        chances = {word: (1 - _SHARE_OF_OWN_WORDS) * count / self._english_total for word, count in english.items()}
        for word in (*self.own_words, *(word for word in self._own if "'" in word)):
            chances[word] = chances.get(word, 0) + _SHARE_OF_OWN_WORDS * self._own[word] / self._own_total
        spelt = (word for word in chances if (word.isascii() and word.isalpha()) or _SPELT.fullmatch(word))
        return sorted(sorted(spelt), key=chances.__getitem__, reverse=True)

    def is_listed(self, word: str) -> bool:
        """Return whether `word` is one of `likeliest_first`, which is quick to tell."""
        return word in self._listed or word in self._wider_english

    def _is_solid(self, word: str) -> bool:
        """Whether it is a word that a reader would think of, and not a scrap of one that happens to be known."""
        if len(word) >= SOLID_LENGTH:
            return word in self
        return word in FUNCTION_WORDS or self.surprise(word) < _SOLID_SURPRISES[len(word)]

    def strangeness(self, letters: str) -> float:
        """Return minus the logarithm of the chance that a new word has these `letters`, by their trigrams."""
        padded, counts = f"  {letters} ", self._trigrams
        trigrams = (padded[at : at + 3] for at in range(len(letters) + 1))
        return -sum(
            math.log((counts[trigram] + _UNSEEN) / (counts[trigram[:2]] + 30 * _UNSEEN)) for trigram in trigrams
        )

    @cached_property
    def _trigrams(self) -> Counter[str]:
        text = "  ".join(["", *self.likeliest_first[_WORDS_FOR_TRIGRAMS], *self.own_words, ""])
        return Counter(text[at : at + size] for size in (2, 3) for at in range(len(text) - 2))

    def _sources(self, typo: str) -> frozenset[str]:
        """The words that become `typo` when one letter is added, dropped, replaced or swapped."""
        # What stands before the slip begins some word, and what follows it ends one.
        first, last = len(typo) - _shared_start(typo[::-1], self._backwards) - 2, _shared_start(typo, self.alphabetical)
        return self._listed.intersection(self._slips(typo, range(max(0, first), last + 1)))

    def rare_sources(self, typo: str) -> frozenset[str]:
        """Return such words among those that are stored as digests, which takes far longer."""
        return frozenset(word for word in self._slips(typo, range(len(typo) + 1)) if word_digest(word) in self._own)

    @cached_property
    def alphabetical(self) -> list[str]:
        """The words that can be listed."""
        return sorted({*self._listed, *self.likeliest_first})

    @cached_property
    def _backwards(self) -> list[str]:
        return sorted(word[::-1] for word in self._listed)

    def _slips(self, word: str, places: range) -> set[str]:
        if not SHORTEST <= len(word) <= LONGEST:
            return set()
        cuts = [(word[:at], word[at:]) for at in places]
        shorter = [(head, tail[1:]) for head, tail in cuts if tail]
        near = {head + letter + tail for head, tail in (*cuts, *shorter) for letter in ("", *self._letters)}
        near.update(head + tail[1] + tail[0] + tail[2:] for head, tail in cuts if len(tail) > 1)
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
                chance *= self._affinity(pair) ** _WEIGHT_OF_ENGLISH_PAIRS
        return -math.log(chance)

    def _affinity(self, pair: str) -> float:
        """How much more often English has the two words in a row than chance would have them."""
        total, least = _pair_totals()
        if not (expected := total * math.prod(self._english.get(w, 0) / self._english_total for w in pair.split(" "))):
            return 1
        # The list ends somewhere, so a pair that it lacks may have any count below that.
        return count / expected if (count := pair_count(pair)) else min(1, least / 2 / expected)
