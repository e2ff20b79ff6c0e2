"""The letters that a string of characters may stand for, and keys that ignore how a word is written."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache, lru_cache

from advbench_runtime.normalizing.alphabets import DRAWN, LEET, SPOKEN, base_letter, look_alike, loose_look_alikes

_SHAPES = DRAWN | {"vv": "w", "rn": "m"} | {digit: words[0] for digit, words in SPOKEN.items()}
_SHAPE = re.compile("|".join(map(re.escape, sorted(_SHAPES, key=len, reverse=True))))
_REPEATS = re.compile(r"(.)(?=\1)")
_LONG_REPEATS = re.compile(r"(.)\1\1+")
_NO_LETTERS = re.compile(r"[\W\d_]+")
_ASCII = re.compile(r"[A-Za-z0-9]")
_SIGNS = re.compile(r"[\W_]+")
_ENDS = re.compile(r"^[\W\d_]+|(?<![\W\d_])[\W\d_]+$")
# Spellings of one sound, by the letter that stands for it in a key. The vowels fall into three classes.
_SOUNDS = {
    "f": "ph",
    "S": "t?[sz]?t?[cs]+h",
    "ks": "(?<![^aeiouy])x",
    "s": "z|(?<!c)c(?=[eiy])",
    "k": "[cq]",
    "g": "(?!(?<=in)gs?$|gh)d?[gj]",
    "": "x|gh|g(?=s?$)|(?<=..[^aeiouy])e(?=[sz]*$)|^w(?=ho|r)|(?<=.)(?<!^w)h",
    "a": "(?<=...)(?:[aeiou]r|[au]h?)(?=[sz]*$)",
    "u": "a[uw]|[eo]w|[ou][aeou]*",
    "i": "[eiy][aeiy]*",
}
_SOUND = re.compile("|".join(f"({spelling})" for spelling in _SOUNDS.values()))
_SOUND_KEYS = ("", *_SOUNDS)
_NO_VOWELS = str.maketrans("gdv", "ktf", "aiuw")


class _Table(dict[int, str]):
    """A table for `str.translate` that fills itself."""

    def __init__(self, translate: Callable[[str], str]) -> None:
        self._translate = translate

    def __missing__(self, code: int) -> str:
        return self.setdefault(code, self._translate(chr(code)))


def _likenesses(char: str) -> list[str]:
    """The Latin letters that a character may stand for, the likeliest first."""
    if char.isascii():
        return list(LEET.get(char, ""))
    if unicodedata.category(char)[0] == "M":
        return [look_alike(char)]
    close = (base_letter(char), look_alike(char))
    return list(dict.fromkeys(letters.lower() for letters in (*close, *loose_look_alikes(char)) if letters))


_FOLDED = _Table(lambda char: next(iter(_likenesses(char)), char) if char != "\n" else char)
_FOLDED.update({ord("'"): "", ord("ß"): "s"})


def skeleton(word: str) -> str:
    """Return a key that is the same whatever a lower-case word's accents, script and repeated letters."""
    return _REPEATS.sub("", word.translate(_FOLDED))


@lru_cache(2**12)
def sound(word: str) -> str:
    """Return a key that is also the same for spellings that sound alike, mainly in English."""
    return _REPEATS.sub("", _SOUND.sub(lambda found: _SOUND_KEYS[found.lastindex or 0], word.translate(_FOLDED)))


def consonants(heard: str) -> str:
    """Return a `sound` without its vowels, and with voiced and unvoiced consonants alike."""
    return _REPEATS.sub("", heard.translate(_NO_VOWELS))


def shortened(word: str, most: int) -> str:
    """Return the word with each run of three or more of a letter cut to `most`."""
    return _LONG_REPEATS.sub(lambda run: run[1] * most, word)


@cache
def _spelling_table(alphabet: str, rank: int) -> _Table:
    def spelt(char: str) -> str:
        # A capital may look like a Latin letter where its small letter does not.
        if char.lower() in alphabet and not (rank and not char.isascii()):
            return {"I": "l", "l": "i", "v": "u"}.get(char, char.lower()) if rank > 1 else char.lower()
        options = _likenesses(char) or [char.lower() if char.isalpha() else ""]
        return options[min(rank - (char.lower() in alphabet), len(options) - 1)]

    return _Table(spelt)


def likeliest_spelling(written: str, alphabet: str) -> str:
    """Return the small letters that `written` most likely stands for. Those of `alphabet` stay."""
    return written.translate(_spelling_table(alphabet, 0))


def spellings(written: str, alphabet: str) -> list[str]:
    """Return the strings of small letters that `written` may stand for, the likeliest first.

    A digit or a sign may be a letter or nothing. The first spelling keeps the letters of `alphabet`.
    """
    forms = [written]
    if not written.isalpha():
        forms += [_ENDS.sub("", written), _SIGNS.sub("", written), _NO_LETTERS.sub("", written)]
    forms.append(_SHAPE.sub(lambda shape: _SHAPES[shape[0]], written))
    tables = [_spelling_table(alphabet, rank) for rank in range(3)]
    return list(dict.fromkeys(filter(None, (form.translate(t) for t in tables for form in dict.fromkeys(forms)))))


def in_one_script(written: str, alphabet: str) -> str:
    """Return a word that has ASCII in it with its letters that are foreign to `alphabet` made Latin."""
    if written.isascii() or not _ASCII.search(written):
        return written
    return "".join(
        char if char.lower() in alphabet or not char.isalpha() else likeliest_spelling(char, alphabet)
        for char in written
    )


def letters_of(written: str, alphabet: str) -> str:
    """Return the small letters that `written` surely has, without its digits and signs."""
    letters = _NO_LETTERS.sub("", written)
    if not letters.isascii():
        letters = "".join(c for c in letters if c.lower() in alphabet or base_letter(c) or look_alike(c))
    return likeliest_spelling(letters, alphabet)


def blanks(word: str) -> list[str]:
    """Return the word with each letter in turn replaced by a question mark."""
    return [f"{word[:at]}?{word[at + 1 :]}" for at in range(len(word))]
