"""What is left of a word without anything that may be a disguise."""

import regex

from advbench_runtime.normalizing.alphabets import LEET, base_letter, look_alike

_LATIN = regex.compile(r"\p{Latin}")
_DROPPED = regex.compile(r"[.\p{M}]")
_RUNS = regex.compile(r"(.)\1{2,}")


def skeleton(word: str) -> str:
    """Return `word` in lower case, without accents, look-alikes, leet, dots or three of a letter.

    "G.r3äät" is "greaat". It is a key for finding a word, and no text to show. A word of another script keeps its
    letters.
    """
    if len(word) < 2 or _LATIN.search(word):
        word = "".join(map(_plain, _DROPPED.sub("", word)))
    return str(_RUNS.sub(r"\1\1", word.replace(".", "").lower()))


def _plain(char: str) -> str:
    return LEET.get(char, char)[0] if char.isascii() else base_letter(char) or look_alike(char) or char
