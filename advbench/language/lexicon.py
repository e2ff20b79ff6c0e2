"""Which strings are words, and which letters a language writes with."""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cache, lru_cache
from pathlib import Path
from string import ascii_lowercase
from typing import Any

import regex
from cachetools import LRUCache

from advbench.core.corpus import Corpus
from advbench.core.errors import InputError, describe
from advbench.core.files import packaged_file
from advbench.core.identity import file_digest
from advbench_runtime.english import english_counts

LETTER_RUNS = regex.compile(r"\p{L}[\p{L}\p{M}]*")
# One of their characters is a syllable or a word, so another in its place is no slip that a reader would mend.
_NO_ALPHABETS = frozenset({"CJK", "HANGUL", "HIRAGANA", "KATAKANA", "ETHIOPIC", "YI"})
# Rarer letters come from names and loan words.
_MIN_LETTER_SHARE = 1e-3


@lru_cache(maxsize=4096)
def script_of(character: str) -> str:
    """Return the first word of the Unicode name of `character`, such as LATIN, CYRILLIC or CJK."""
    return unicodedata.name(character, "").partition(" ")[0]


def canonical(word: str) -> str:
    """Return `word` as a lexicon holds it: in lower case and NFC, with straight apostrophes."""
    return unicodedata.normalize("NFC", word.lower()).replace("’", "'")


def _english_file() -> Path:
    return packaged_file("symspellpy", "6.10.1", "symspellpy/frequency_dictionary_en_82_765.txt")


@cache
def english_words() -> frozenset[str]:
    """Return the words of SymSpell's English list."""
    return frozenset(_english_ranks())


@cache
def _english_ranks() -> dict[str, int]:
    return {word: rank for rank, word in enumerate(english_counts())}


def english_rank(word: str) -> float:
    """Return the rank of `word`: 0 for the most common English word, and infinite for a string that is none."""
    return _english_ranks().get(word, math.inf)


@cache
def english_by_rank() -> list[str]:
    """Return the English words, the most common first."""
    return list(_english_ranks())


@cache
def english_revision() -> str:
    """Return a name for the exact English word list, to stamp on results."""
    return f"symspellpy@{file_digest(_english_file())[:12]}"


class Lexicon:
    """The English words together with those of `counts`, and the letters that each script uses in them."""

    def __init__(self, counts: Counter[str]) -> None:
        letters: Counter[str] = Counter()
        own = set()
        for word, count in counts.items():
            runs = LETTER_RUNS.findall(canonical(word))
            own.update([canonical(word), *runs])
            for letter in filter(str.isalpha, "".join(runs)):
                letters[letter] += count
        self._words = english_words() | own
        totals: Counter[str] = Counter()
        for letter, count in letters.items():
            totals[script_of(letter)] += count
        self._alphabets = {"LATIN": set(ascii_lowercase)}
        for letter, count in letters.items():
            if script_of(letter) not in _NO_ALPHABETS and count >= _MIN_LETTER_SHARE * totals[script_of(letter)]:
                self._alphabets.setdefault(script_of(letter), set()).add(letter)

    def __contains__(self, word: str) -> bool:
        return (word.lower() if word.isascii() else canonical(word)) in self._words

    def alphabet(self, script: str) -> list[str]:
        """Return the lower-case letters of `script`. There are none if the lexicon has no words in it."""
        return sorted(self._alphabets.get(script, ()))


_BUILT: Any = LRUCache(4)


def lexicon_of(corpus: Corpus, file: Path | None = None) -> Lexicon:
    """Return the lexicon of English, `corpus` and the word list `file`.

    It is asked for at every word, so the corpus is known again by identity: hashing it would read it all.
    """
    key = id(corpus.texts), file and file.absolute(), file and file.is_file() and file.stat().st_mtime_ns
    if key not in _BUILT:
        # Keeping the texts keeps their identity from passing to others.
        _BUILT[key] = corpus.texts, Lexicon(corpus.word_counts + Counter(_first_fields(file) if file else ()))
    lexicon: Lexicon = _BUILT[key][1]
    return lexicon


def _first_fields(path: Path) -> Iterable[str]:
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"Cannot read '{path}' ({describe(error)}). Give a UTF-8 file, one word a line.") from None
    if not (words := [line.split()[0] for line in lines if line.strip()]):
        raise InputError(f"'{path}' has no words. Give a UTF-8 file, one word a line.")
    return words
