"""Reading a token, which is what stands between two spaces, where it needs no search among its neighbours."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import regex

from advbench_runtime.normalizing.ordinary import is_number
from advbench_runtime.steady.glyphs import SLIP
from advbench_runtime.steady.options import STRETCHED, Options, WordFinder
from advbench_runtime.steady.segmenting import Part
from advbench_runtime.steady.vocabulary import CLOSING, OPENING, SHORTEST, SOLID_LENGTH, WORDS

_PUNCTUATION = regex.compile(r"[-–—'’`/,.:;?!()\"“”]+|['’](?i:s|t|d|m|re|ve|ll)")
_ADDRESS = regex.compile(r"://|\bwww\.|\w\w\.(?:com|org|net|edu|gov)\b|\w@[\w\-]{2,63}\.\w\w", regex.IGNORECASE)
_CODE = regex.compile(r"[A-Z\-]*+\d[A-Z\d\-]*+|[a-z]\d[\d.]+|@\w{3,}")
_NUMBERS, _ROUND_NUMBER = regex.compile(r"\d\d+|\b\d\b"), regex.compile(r"\d0")
_LONGEST_TOKEN, _LONGEST_AMBIGUOUS_TYPO = 120, 6
# The costs of reading a typo as a disguise, and of a space in a word.
_NO_TYPO, _SPACE_IN_A_WORD = 3, 8
_CACHED = 2**16


class Token(NamedTuple):
    """A token as it reads alone."""

    parts: Sequence[Part] = ()
    """Empty if it is doubtful, and has to be read with its neighbours."""
    word: str = ""
    """Its letters, if it is a word or a typo of one."""
    may_be_piece: bool = True
    """Of a word with spaces in it."""
    is_unusual: bool = False
    """It took a search to read."""


class TokenReader:
    """Tells solid words, typos, numbers and codes from doubtful tokens, with the words of `finder`."""

    def __init__(self, finder: WordFinder) -> None:
        self._finder, self._vocabulary = finder, finder.vocabulary
        self.read = lru_cache(_CACHED)(self._read)
        self.are_halves = lru_cache(_CACHED)(self._are_halves)

    def is_solid(self, word: str) -> bool:
        """Return whether `word` is a solid one, several with hyphens, or a code of the training texts."""
        is_code = not word.isalpha() and self._vocabulary.count(word) > 0 and len(word) >= SHORTEST
        return is_code or all(map(self._vocabulary.is_solid, word.removesuffix("'s").split("-")))

    def _read(self, token: str) -> Token:
        if token[0].isdigit() and len(token.rstrip(CLOSING)) == 1:
            return Token([Part(token, {})])
        if _PUNCTUATION.fullmatch(token):
            return Token([Part(token, {})], may_be_piece=len(token) == 1 and token not in ",;:()")
        rest = token.lstrip(OPENING)
        core = rest.rstrip(CLOSING)
        word = core.lower().replace("’", "'")
        if word not in self._vocabulary:
            word = "".join(self._finder.plain(char) or " " for char in core).lower()

        def parts(options: Options) -> list[Part]:
            found = Part(token.removesuffix(rest), {}), Part(core, options), Part(rest[len(core) :], {})
            return [part for part in found if part.written]

        if self.is_solid(word) and (len(word) >= SOLID_LENGTH or rest == token):
            return Token(parts({word: 0}), word)
        if self._is_literal(token, core) or self._is_ordinary(token):
            return Token([Part(token, {})], may_be_piece=len(token) <= SHORTEST + 1)
        is_plain = core.isascii() and core.isalpha() and len(core) >= SHORTEST and not STRETCHED.search(word)
        if is_plain and self._vocabulary.sources(word):
            return Token(parts(self._as_typo(core)), word, is_unusual=True)
        return Token(is_unusual=True)

    def _as_typo(self, letters: str) -> Options:
        """A short one may also lack some vowels, or be spelt by sound."""
        heard = self._finder.disguised_as(letters, SLIP + 1) if len(letters) <= _LONGEST_AMBIGUOUS_TYPO else {}
        options = {word: cost + _NO_TYPO for word, cost in heard.items()} | self._finder.as_written(letters)
        return self._finder.likeliest(options)

    def _is_literal(self, token: str, core: str) -> bool:
        """Whether it is an address, a number, a code or a handle, and no word with a sign or a digit stuck to it."""
        if len(token) > _LONGEST_TOKEN or _ADDRESS.search(token):
            return True
        words = WORDS.findall(core.lower())
        if not (_CODE.fullmatch(core) or is_number(core)) or len(core) < SHORTEST:
            return is_number(core) and len(core) > 1 and not words
        has_word = any(len(word) > SHORTEST and self._vocabulary.is_solid(word) for word in words)
        return not (words and (has_word or self._spells_a_word(core)))

    def _is_ordinary(self, token: str) -> bool:
        """Whether it has only solid words, numbers and usual signs, as "#topic" may, and hides no other word."""
        vocabulary, words = self._vocabulary, WORDS.findall(token.lower())
        signs = WORDS.sub("", _NUMBERS.sub("", token))
        is_usual = vocabulary.signs.issuperset(signs) and all(map(vocabulary.is_solid, words)) and len(token) > 1
        is_split = len(words) > 1 and vocabulary.is_listed("".join(words))
        return is_usual and not is_split and not self._spells_a_word(token)

    def _spells_a_word(self, string: str) -> bool:
        """Whether it is a solid word if its digits and signs are read as letters."""
        words = (word for end, options in self._finder.beginnings(string, 0) if end == len(string) for word in options)
        return not _ROUND_NUMBER.match(string) and any(map(self._vocabulary.is_solid, words))

    def _are_halves(self, first: str, second: str) -> bool:
        """Whether the words of two neighbouring tokens may well be one."""
        vocabulary, surprise = self._vocabulary, self._vocabulary.surprise
        if not (first and second):
            return False
        if vocabulary.is_listed(first + second):
            return surprise(first + second) + _SPACE_IN_A_WORD < surprise(first) + surprise(second)
        # After a short word or another typo, a typo may be the rest of a longer word that has one.
        is_piece = second not in vocabulary and (1 < len(first) <= SHORTEST < len(second) or first not in vocabulary)
        return is_piece and bool(vocabulary.sources(first + second))
