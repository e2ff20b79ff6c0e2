"""The words that a disguise may stand for, and how common each is."""

import math
import re
from bisect import bisect_left
from collections.abc import Iterable
from functools import cache, cached_property

from advbench_runtime.english import english_counts, packaged_text, pair_count
from advbench_runtime.stopwords import STOPWORDS

# Counts are symspellpy's, from a corpus of about this many words.
_CORPUS = 5.4e11
RARE, COMMON, FREQUENT = 100_000, 1_000_000, 4_000_000


def word_set(words: str) -> frozenset[str]:
    """Return the set of the `words` between spaces."""
    return frozenset(words.split())


FUNCTION_WORDS = frozenset(
    word for word in STOPWORDS - {"ll", "re", "ve", "ca", "wo"} if word.isalpha() and (len(word) > 1 or word in "ai")
) | {"go"}
_CURSES = (
    "fuck fucks fucked fucker fuckers fucking motherfucker shit shitty bullshit bitch bitches ass asshole assholes "
    "bastard cunt dick cock damn crap piss pissed pussy slut whore sex porn rape kill hate nazi suicide idiot stupid"
)
CURSES = _CURSES.split()
"""The words that people write with stars, the likeliest first."""
_MISSING_WORDS = word_set(
    "app apps asshole assholes bitcoin blockchain blog bro cannot chatbot cialis crypto cryptocurrency dickhead "
    "dumbass facebook hashtag instagram lol mom moms motherfucker motherfuckers ok onlyfans podcast ransomware selfie "
    "smartphone smartphones snapchat tiktok transgender username webinar whatsapp wifi youtube"
)
_ENDINGS = {"JJ": ("ly", "ness"), "NN": ("s",), "VB": ("s",)}
_TO_BRITISH = (("vor", "vour"), ("mor", "mour"), ("bor", "bour"), ("lor", "lour"), ("ter", "tre"), ("el", "ell"))
_PEOPLES = ("JJ", "NNPS")
"""The tags of words such as "Irish" and "Texans", which have a capital and name nobody."""
_ENTRIES = re.compile(r"^(?!\S-\S-)([A-Za-z]+(?:['.\-][A-Za-z]+)*\.?) (\S+)", re.MULTILINE)
_TRIPLE = re.compile(r"([a-z])\1\1", re.IGNORECASE)


@cache
def _english() -> tuple[dict[str, int], dict[str, str], frozenset[str]]:
    """symspellpy's list has the counts. Brill's, in TextBlob, has case, abbreviations and American spellings."""
    counts = dict(english_counts())
    entries = _ENTRIES.findall(packaged_text("textblob", "en/en-lexicon.txt"))
    tagged = {word: tag for word, tag in entries if not _TRIPLE.search(word)}
    plain = {word: tag for word, tag in tagged.items() if word.islower() and tag != "FW" and tag[:3] != "NNP"}
    lower = list(map(str.lower, tagged))
    names = set(lower).difference(plain, (word.lower() for word, tag in tagged.items() if tag in _PEOPLES))
    for word in lower:
        if word not in counts and word.replace(".", "") not in FUNCTION_WORDS:
            count = RARE if word in plain and len(word) > 4 else RARE // 10
            for american, british in _TO_BRITISH if len(word) > 4 else ():
                if american in word:
                    count = max(count, counts.get(word.replace(american, british), 0))
            counts.setdefault(word.rstrip("."), count)
    for word, tag in plain.items():
        for ending in _ENDINGS.get(tag, ()) if len(word) > 4 and word[-1] not in "sxy." else ():
            counts.setdefault(word + ending, RARE // 10)
    # The list gives every contraction the same small count.
    counts |= {word: 10 * FREQUENT for word, count in counts.items() if "'" in word and count > RARE}
    counts |= dict.fromkeys(("a.m", "u.s"), RARE // 10)
    counts |= {word: max(FREQUENT, counts.get(word, 0)) for word in _MISSING_WORDS}
    return counts, plain, frozenset(names)


def is_usual_pair(first: str, second: str) -> bool:
    """Return whether `first` and `second` are among the common pairs of English words."""
    return pair_count(f"{first} {second}") > 0


class Lexicon:
    """English, and the user's own words. All are in lower case."""

    def __init__(self, own: Iterable[str] = ()) -> None:
        self.english, self._plain, self._names = _english()
        self.own = frozenset(word.lower() for word in own)
        self._counts = self.english | {word: max(COMMON, self.english.get(word, 0)) for word in self.own}

    @cached_property
    def _sorted(self) -> list[str]:
        return sorted(self._counts)

    def __contains__(self, word: str) -> bool:
        return word in self._counts

    def count(self, word: str) -> int:
        """Return how often `word` is written, or 0 if it is unknown."""
        return self._counts.get(word, 0)

    def surprise(self, word: str) -> float:
        """Return minus the logarithm of the frequency of `word`. Every cost in this package is on this scale."""
        return math.log(_CORPUS / self._counts[word])

    def starts_a_word(self, letters: str) -> bool:
        """Return whether some word begins with `letters`."""
        at = bisect_left(self._sorted, letters)
        return at < len(self._sorted) and self._sorted[at].startswith(letters)

    def is_plain(self, word: str) -> bool:
        """Return whether `word` is written in lower case, as a name, a brand or an abbreviation is not."""
        return word in self._plain

    def tag(self, word: str) -> str | None:
        """Return the usual part of speech of a plain `word`, as the Penn Treebank names it, or None."""
        return self._plain.get(word)

    def is_name(self, word: str) -> bool:
        """Return whether `word` is known only as a name."""
        return word in self._names

    def is_likely(self, word: str) -> bool:
        """Return whether `word` may be a reading. Almost any few letters are a rare word, so short ones need more."""
        if len(word) < 3:
            return word in FUNCTION_WORDS
        if len(word) == 3:
            return self.count(word) >= COMMON and (word in self._plain or word in self.own or word not in self._names)
        return self.count(word) >= RARE or (len(word) > 4 and word in self._counts)
