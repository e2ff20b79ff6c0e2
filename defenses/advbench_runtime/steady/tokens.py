"""Reading a token, which is what stands between two spaces: as itself, as one known word, or as several."""

import math
import unicodedata
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from functools import cached_property, lru_cache
from operator import attrgetter
from typing import NamedTuple

import regex

from advbench_runtime.guard.letters import likeliest_spelling, shortened
from advbench_runtime.normalizing.ordinary import ADDRESS, has_usual_case, is_number
from advbench_runtime.steady.spelling import SLIP, Options, Speller
from advbench_runtime.steady.vocabulary import CLOSING, OPENING, WORDS, Vocabulary

# Signs that part words, from those that surely do to those that may as well be letters or masks.
_GAPS = [regex.compile(gap) for gap in (r"(-+)", r"([^\w@$!*#'’]+|_+)", r"(\W+|_+)")]
_USUAL_GAP = regex.compile(r"[-–—'’/,.:;!?()\"]*")
_PUNCTUATION = regex.compile(r"[-–—'’`/,.:;?()\"“”]+|['’](?i:s|t|d|m|re|ve|ll)")
_ENDING = regex.compile(r"(?<=\p{L})(?:n['’]t|['’](?:s|t|d|m|re|ve|ll))$")
_EMOJI = regex.compile(r"[\u2600-\u27bf\U0001f300-\U0001faff\ufe0f\u200d]")
_LOOSE_MARKS = regex.compile(r"[\u0300-\u036f]+")
_HANDLE_OR_CODE = regex.compile(r"@\w+|[A-Za-z]{1,4}\d[\d.]*\d")
_NUMBER_IN_A_COMPOUND = regex.compile(r"\d-|-\d")
_LETTERS_OR_PUNCTUATION = frozenset("!(")
# The costs of a sign between two words, of one that has no business there, and of no space at all.
_GAP, _ODD_GAP, _GLUE = 2, 3, 5
# What a string costs in place of a surprise. A known word that is short and costs more than a scrap may be one.
_SIGNS, _NUMBER, _SCRAP, _RARE, _ADDRESS = 4, 7, 10, 13, 14
# What a new word costs beyond its surprise. A capital marks a name, which is often new.
_NEW, _ODD_CHARACTER, _FURTHER_LETTER, _NAME = 2, 3, 1.5, -6
_LONGEST_SCRAP, _SHORTEST_SOLID, _LONG_WORD, _LONGEST_WORD, _LONGEST_TOKEN = 2, 4, 8, 20, 100
# A word is kept as an option while its log-odds against the best stay under this.
_MARGIN = 4
_CACHED = 2**17
_cost = attrgetter("cost")


class Kind(Enum):
    """What a token is as it is written, which says whether it may be a piece of a word with spaces in it."""

    PUNCTUATION = auto()
    SEPARATOR = auto()
    WORD = auto()
    LETTER = auto()
    """A word of one letter."""
    SCRAP = auto()
    UNKNOWN = auto()


class Part(NamedTuple):
    """A string with the words that it may stand for, the likeliest first. What lies between words has no options."""

    written: str
    options: Options


class Token(NamedTuple):
    """A reading of some characters."""

    parts: Sequence[Part]
    cost: float
    """That of the likeliest options with their surprises, whatever stands around them."""
    kind: Kind = Kind.UNKNOWN


class TokenReader:
    """Reads a token in the cheapest way. A new word competes as itself, so names and jargon mostly stay.

    Args:
        vocabulary: The known words.
        hides_unknown: Leave out a new word that can be read as no other.
    """

    def __init__(self, vocabulary: Vocabulary, hides_unknown: bool) -> None:
        self._vocabulary, self._hides_unknown = vocabulary, hides_unknown
        self.read = lru_cache(_CACHED)(self._read)
        self.as_one_word = lru_cache(_CACHED)(self._as_one_word)
        self._piece = lru_cache(_CACHED)(self._read_piece)

    @cached_property
    def _speller(self) -> Speller:
        return Speller(self._vocabulary)

    def as_spelt(self, token: str) -> Token | None:
        """Return the listed word that has just the letters of `token`, if there is one."""
        lead, core, trail = _stripped(token)
        word = core.lower() if core.isascii() and core.isalpha() else self._letters(core)
        return _between(lead, self._word(core, {word: 0}), trail) if self._vocabulary.is_listed(word) else None

    def as_typo(self, token: str) -> Token | None:
        """Return the listed words that lie within one slip of `token`, if there are any."""
        lead, core, trail = _stripped(token)
        words = self._vocabulary.sources(core.lower())
        read = self._word(core, dict.fromkeys(words, SLIP)) if words else None
        return self.as_spelt(token) or (read and _between(lead, read, trail))

    def unknown_length(self, token: str) -> int:
        """Return the length of `token` if it takes a search to read, and otherwise 0."""
        words = WORDS.findall(token.lower())
        return len(token) * (not all(len(word) > 1 and word in self._vocabulary for word in words))

    def _read(self, token: str) -> Token:
        if _PUNCTUATION.fullmatch(token):
            return Token([Part(token, {})], _SIGNS, Kind.SEPARATOR if token in ".-" else Kind.PUNCTUATION)
        lead, core, trail = _stripped(token)
        read = _between(lead, self._piece(core), trail)
        if read.kind is Kind.WORD:
            return read._replace(kind=Kind.LETTER) if len(core) == 1 else read
        # As in "!diot".
        if not _LETTERS_OR_PUNCTUATION.isdisjoint(lead + trail):
            read = self.as_one_word(token, read.cost - 1, False) or read
        return read._replace(kind=Kind.SCRAP if len(core) <= _LONGEST_SCRAP else Kind.UNKNOWN)

    def _as_one_word(self, token: str, limit: float, strips: bool = True) -> Token | None:
        """None unless a word costs less than `limit`. With `strips`, the punctuation around it stays what it is."""
        lead, core, trail = _stripped(token) if strips else ("", token, "")
        if core.lower() in self._vocabulary:
            options: Options = {core.lower(): 0}
        else:
            options = self._speller.options(_composed(core), limit)
        read = self._word(core, options) if options else None
        return _between(lead, read, trail) if read and read.cost < limit else None

    def _read_piece(self, piece: str, level: int = 0) -> Token:
        """`level` counts the ways of cutting it up that are spent: those of `_GAPS`, and then that without a gap."""
        word = piece.lower()
        if is_number(piece) and is_number(word):
            return Token([Part(piece, {})], _NUMBER, Kind.WORD)
        if not WORDS.search(piece) or len(piece) > _LONGEST_TOKEN:
            return Token([Part(piece, {})], _NUMBER if piece else _ODD_GAP)
        if word in self._vocabulary or _ENDING.sub("", word) in self._vocabulary:
            cost = self._surprise(word if word in self._vocabulary else _ENDING.sub("", word))
            is_solid = len(word) >= _SHORTEST_SOLID or cost < _SCRAP
            return Token([Part(piece, {word: 0})], cost, Kind.WORD if is_solid else Kind.UNKNOWN)
        # Each character looks like the letter of a word.
        letters = self._letters(piece)
        if len(letters) == len(_composed(piece)) and self._is_solid(letters) and self._surprise(letters) < _RARE:
            return self._word(piece, {letters: 1})
        is_address = bool(ADDRESS.search(piece) or _HANDLE_OR_CODE.fullmatch(piece))
        ways = [] if is_address else list(self._apart(piece, level))
        if solid := [way for way in ways if way.kind is Kind.WORD]:
            apart = min(solid, key=_cost)
            limit = 0 if _NUMBER_IN_A_COMPOUND.search(piece) else min(apart.cost - _GAP, 2 * _SCRAP)
            return self.as_one_word(piece, limit) or apart
        options = {word: _ADDRESS - self._vocabulary.surprise(word)} if is_address else self._as_new(piece)
        ways += [] if is_address else self._run_together(piece)
        limit = min(map(_cost, (*ways, self._word(piece, options)))) + _MARGIN
        found = self._speller.options(_composed(piece), limit)
        if min(found.values(), default=math.inf) > SLIP and piece.isalpha():
            found |= dict.fromkeys(sorted(self._vocabulary.rare_sources(word)), SLIP)
        if min(found.values(), default=math.inf) > SLIP and level <= len(_GAPS) and not is_address:
            ways += self._glued(piece)
        whole = self._word(piece, options | {other: min(c, options.get(other, c)) for other, c in found.items()})
        best = min([whole, *ways], key=_cost)
        return Token([], best.cost) if self._hides_unknown and best is whole and not found and not is_address else best

    def _as_new(self, piece: str) -> Options:
        """As a word that nobody has written before: in plain letters, unless it has digits, as a code does."""
        word = piece.lower()
        odd = sum(char not in self._vocabulary.alphabet for char in word)
        is_name = self._vocabulary.has_capitals and not piece.islower() and has_usual_case(piece)
        plain = word if odd == len(word) or any(map(str.isdigit, word)) else self._letters(piece) or word
        further = max(0, len(plain) - _LONG_WORD)
        return {plain: _NEW + _ODD_CHARACTER * odd + _FURTHER_LETTER * further + _NAME * is_name}

    def _apart(self, piece: str, level: int) -> Iterator[Token]:
        """As words with signs between them. A sign that has no business there becomes a space."""
        for depth, gap in enumerate(() if piece.isalnum() else _GAPS[level:], level + 1):
            if len(split := gap.split(piece)) > 1:
                words, signs = [self._piece(word, depth) for word in split[::2]], split[1::2]
                kept = [sign if _USUAL_GAP.fullmatch(sign) else " " for sign in signs]
                parts = [
                    part for w, sign in zip(words, [*kept, ""], strict=True) for part in (*w.parts, Part(sign, {}))
                ]
                cost = sum(map(_cost, words)) + sum(_ODD_GAP if sign == " " else _GAP for sign in kept)
                is_solid = all(word.kind is Kind.WORD for word in words)
                yield Token(parts, cost, Kind.WORD if is_solid else Kind.UNKNOWN)
                if is_solid:
                    return

    def _run_together(self, piece: str) -> Iterator[Token]:
        """As several words that have just its letters."""
        letters = shortened(likeliest_spelling(piece, self._vocabulary.alphabet), 1)
        odd = sum(char.isascii() and not char.isalpha() for char in set(piece))
        best: dict[int, tuple[float, str]] = {0: (_GLUE - 2 * _GAP + _GAP * odd, "")}
        for start in range(len(letters)):
            for end in range(start + 1, min(len(letters), start + _LONGEST_WORD) + 1) if start in best else ():
                if self._is_solid(word := letters[start:end]):
                    way = best[start][0] + _GAP + self._surprise(word), f"{best[start][1]} {word}".lstrip()
                    best[end] = min(way, best.get(end, way))
        cost, words = best.get(len(letters), (0, ""))
        if " " in words:
            yield Token([Part(piece, {words: 0})], cost)

    def _glued(self, piece: str) -> Iterator[Token]:
        """As two words, of which one is written as it should be: the longest at either end."""
        cuts = range(2, len(piece) - 1)
        heads = [at for at in cuts if self._is_solid(piece[:at].lower())]
        tails = [at for at in cuts if self._is_solid(piece[at:].lower())]
        for at in sorted({*heads[-1:], *tails[:1]}):
            head, tail = (self._piece(half, len(_GAPS) + 1) for half in (piece[:at], piece[at:]))
            yield Token([*head.parts, Part(" ", {}), *tail.parts], head.cost + _GLUE + _GAP + tail.cost)

    def _is_solid(self, word: str) -> bool:
        """Whether it is a word, and not a scrap of one that happens to be known."""
        return self._vocabulary.is_listed(word) and (len(word) >= _SHORTEST_SOLID or self._surprise(word) < _SCRAP)

    def _surprise(self, word: str) -> float:
        """Endings such as 's make some letters look like common words."""
        surprise = self._vocabulary.surprise(word)
        return max(surprise, _SCRAP) if len(word) == 1 and word not in "ai" else surprise

    def _letters(self, piece: str) -> str:
        return shortened(likeliest_spelling(piece, self._vocabulary.alphabet), 2)

    def _word(self, written: str, options: Options) -> Token:
        ranked = sorted((cost + self._vocabulary.surprise(word), word) for word, cost in options.items())
        return Token([Part(written, {word: options[word] for _, word in ranked})], ranked[0][0])


def _between(lead: str, read: Token, trail: str) -> Token:
    return read._replace(parts=[Part(lead, {}), *read.parts, Part(trail, {})]) if lead or trail else read


def _composed(piece: str) -> str:
    """With one character for each letter."""
    return piece if piece.isascii() else str(_LOOSE_MARKS.sub("", unicodedata.normalize("NFC", piece)))


def _stripped(token: str) -> tuple[str, str, str]:
    """The punctuation and emoji before it, its core, and those after it."""
    emoji = "" if token.isascii() else "".join(_EMOJI.findall(token))
    rest = token.lstrip(OPENING + emoji)
    core = rest.rstrip(CLOSING + emoji)
    return token.removesuffix(rest), core, rest[len(core) :]
