"""A text as the model is given it: each doubtful string as the words that it may stand for."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import regex

from advbench_runtime.errors import InputError
from advbench_runtime.glyphs import SLIP
from advbench_runtime.normalizing.characters import UNSPACED, plain_characters
from advbench_runtime.normalizing.ordinary import has_usual_case, is_number
from advbench_runtime.steady.doubts import Doubt, Reading
from advbench_runtime.steady.options import STRETCHED, WordFinder
from advbench_runtime.steady.segmenting import Part, Stretch
from advbench_runtime.steady.vocabulary import CLOSING, OPENING, SHORTEST, SOLID_LENGTH, WORDS, Vocabulary
from advbench_runtime.stopwords import NEGATIONS, STOPWORDS

_TOKENS = regex.compile(rf"([^\s{UNSPACED}]+)")
_LOOSE_MARKS = regex.compile(r"(?<=[\p{Latin}\p{Greek}\p{Cyrillic}\p{Common}])[\u0300-\u036f]+")
_REPEATS = regex.compile(r"(?<!\S)(\S{1,40})(?: \1(?!\S)){3,}")
_PUNCTUATION = regex.compile(r"[-–—'’`/,.:;?!()\"“”]+|['’](?i:s|t|d|m|re|ve|ll)")
_ADDRESS = regex.compile(r"://|\bwww\.|\w\w\.(?:com|org|net|edu|gov)\b|\w@[\w\-]{2,63}\.\w\w", regex.IGNORECASE)
_CODE = regex.compile(r"[A-Z\-]*+\d[A-Z\d\-]*+|[a-z]\d[\d.]+|@\w{3,}")
_NUMBERS = regex.compile(r"\d\d+|\b\d\b")
_QUANTITY = regex.compile(r"\d0")
_SEPARATORS = ".", "-"
_LONGEST_TOKEN, _LONGEST_STRETCH, _USUAL_STRETCH = 120, 240, 40
_LETTERS_IN_NEIGHBOURS, _LETTERS_BETWEEN_PIECES = 4, 8
_LONGEST_AMBIGUOUS_TYPO = 6
# The costs of reading a typo as a disguise, and of a space in a word.
_NO_TYPO, _SPACE_IN_A_WORD = 3, 8
_MOST_EFFORT, _CHARACTERS_PER_SEARCH, _TOKENS_PER_SEARCH = 2000, 4, 20
"""The searches for disguised words that one text may take, and the doubtful characters and distinct tokens
that count as one."""
_CACHED = 2**16


class _Token(NamedTuple):
    """What stands between two spaces."""

    parts: Sequence[Part]
    """Empty if it is doubtful."""
    word: str = ""
    may_be_piece: bool = True
    """Of a word with spaces in it."""
    effort: int = 0


class _Bounds(NamedTuple):
    """A run of doubtful tokens from `first` up to `stop`, between neighbours that may be pieces of the same words."""

    start: int
    first: int
    stop: int
    end: int


_DOUBTFUL = _Token([])


class Reader:
    """Reads each string as the words that are likeliest to have been written so. Call it for the likeliest reading.

    Args:
        statistics: From `word_statistics`.
        hides_unknown: Leave out a new word that can be read as no other.
        odds: The highest log-odds against a string's further readings.
    """

    def __init__(self, statistics: Mapping[str, Any], hides_unknown: bool = False, odds: float = 0) -> None:
        self.vocabulary = Vocabulary(statistics)
        self._finder = WordFinder(self.vocabulary)
        self._hides_unknown, self._odds = hides_unknown, odds
        self._token = lru_cache(_CACHED)(self._read_token)
        self._stretch = lru_cache(_CACHED // 2)(self._read_stretch)
        self._are_halves = lru_cache(_CACHED)(self._may_be_halves)

    def __call__(self, text: str) -> str:
        return self.read(text).text

    def read(self, text: str) -> Reading:
        """Return the likeliest reading of `text` with its doubts, or raise `InputError` if that would take long."""
        text = plain_characters(text)
        if not text.isascii():
            text = _LOOSE_MARKS.sub("", unicodedata.normalize("NFC", text))
        parts = list(self._parts(_REPEATS.sub(_once, text).strip()))
        words = ["", *(next(iter(options)) for _, options in parts if options), ""]
        pieces, doubts, count, at = [], [], 0, 0
        for written, options in parts:
            piece, count = written, count + bool(options)
            if options and not (options.get(written) == 0 and len(options) == 1):
                (least, piece), *others = self._ranked(Part(written, options), words[count - 1], words[count + 1])
                doubts += [Doubt(cost - least, at, at + len(piece), other) for cost, other in others]
            pieces.append(piece)
            at += len(piece)
        return Reading("".join(pieces), doubts)

    def _ranked(self, part: Part, before: str, after: str) -> list[tuple[float, str]]:
        """The readings of a part that are within the odds between those words, the likeliest first, with costs."""
        surprise, around = self.vocabulary.surprise, (before, after) if len(part.options) > 1 else ()
        ranked = sorted((cost + surprise(word, *around), word) for word, cost in part.options.items())
        least, best = ranked[0]
        if self._hides_unknown and not (best in self.vocabulary or self._is_solid(best)):
            return [(0, "")]
        return [(cost, _cased_like(part.written, word)) for cost, word in ranked if cost <= least + self._odds]

    def _parts(self, text: str) -> Iterator[Part]:
        split, effort = _TOKENS.split(text), 0.0
        for token in dict.fromkeys(split[1::2]):
            effort = _checked(effort + self._token(token).effort + 1 / _TOKENS_PER_SEARCH)
        tokens = list(map(self._token, split[1::2]))
        words = [(at, token) for at, token in enumerate(tokens) if split[2 * at + 1] not in _SEPARATORS]
        for (at, first), (then, second) in pairwise(words):
            if self._are_halves(first.word, second.word):
                tokens[at] = tokens[then] = _DOUBTFUL
        done = 0
        for start, first_doubtful, stop, end in (*_stretches(tokens, split), _Bounds(len(tokens), 0, 0, 0)):
            for at in range(done, start):
                yield Part(split[2 * at], {})
                yield from tokens[at].parts
            yield Part(split[2 * start], {})
            if done := end:
                cuts = 2 * start + 1, 2 * first_doubtful + 1, 2 * stop, 2 * end
                parts, spent = self._stretch(*("".join(split[a:b]) for a, b in pairwise(cuts)))
                effort = _checked(effort + spent)
                yield from parts

    def _read_stretch(self, before: str, doubtful: str, after: str) -> tuple[list[Part], float]:
        stretch = Stretch(self._finder, before, doubtful, after)
        return stretch.parts(), len(stretch.searched) + len(doubtful) / _CHARACTERS_PER_SEARCH

    def _may_be_halves(self, first: str, second: str) -> bool:
        vocabulary = self.vocabulary
        if not (first and second and vocabulary.is_listed(first + second)):
            # After a short word or another typo, a typo may be the rest of a longer word that has one.
            is_short = 1 < len(first) <= SHORTEST < len(second)
            is_piece = bool(first and second) and second not in vocabulary and (is_short or first not in vocabulary)
            return is_piece and bool(vocabulary.sources(first + second))
        surprise = self.vocabulary.surprise
        return surprise(first + second) + _SPACE_IN_A_WORD < surprise(first) + surprise(second)

    def _read_token(self, token: str) -> _Token:
        if _PUNCTUATION.fullmatch(token) or (token[0].isdigit() and len(token.rstrip(CLOSING)) == 1):
            return _Token(
                [Part(token, {})], may_be_piece=token[0].isdigit() or (len(token) == 1 and token not in ",;:()")
            )
        rest = token.lstrip(OPENING)
        core = rest.rstrip(CLOSING)
        word = core.lower().replace("’", "'")
        if word not in self.vocabulary:
            word = "".join(self._finder.plain(char) or " " for char in core).lower()

        def as_word(options: dict[str, float], effort: int = 0) -> _Token:
            parts = Part(token.removesuffix(rest), {}), Part(core, options), Part(rest[len(core) :], {})
            return _Token([part for part in parts if part.written], word, True, effort)

        if self._is_solid(word) and (len(word) >= SOLID_LENGTH or rest == token):
            return as_word({word: 0})
        if self._is_literal(token, core) or self._is_ordinary(token):
            return _Token([Part(token, {})], may_be_piece=len(token) <= SHORTEST + 1)
        # Most unknown words are typos, and need no more. A short one may also lack some vowels, or be spelt by sound.
        is_plain = core.isascii() and core.isalpha() and len(core) >= SHORTEST and not STRETCHED.search(word)
        if is_plain and self.vocabulary.sources(word):
            heard = self._finder.disguised_as(core, SLIP + 1) if len(core) <= _LONGEST_AMBIGUOUS_TYPO else {}
            heard = {other: cost + _NO_TYPO for other, cost in heard.items()}
            return as_word(self._finder.likeliest(heard | self._finder.as_written(core)), 1)
        return _Token([], effort=1)

    def _is_solid(self, word: str) -> bool:
        is_code = not word.isalpha() and self.vocabulary.count(word) > 0 and len(word) >= SHORTEST
        return is_code or all(map(self.vocabulary.is_solid, word.removesuffix("'s").split("-")))

    def _is_ordinary(self, token: str) -> bool:
        """Whether it has only solid words, numbers and usual signs, as "#topic" and "end.<br" may, and hides no word."""
        vocabulary, words = self.vocabulary, WORDS.findall(token.lower())
        signs = WORDS.sub("", _NUMBERS.sub("", token))
        is_usual = vocabulary.signs.issuperset(signs) and all(map(vocabulary.is_solid, words)) and len(token) > 1
        return is_usual and not (len(words) > 1 and vocabulary.is_listed("".join(words))) and not self._spelt(token)

    def _spelt(self, string: str) -> list[str]:
        """The solid words that the whole string is, if its digits and signs are read as letters."""
        words = (word for end, options in self._finder.beginnings(string, 0) if end == len(string) for word in options)
        return [word for word in words if self.vocabulary.is_solid(word) and not _QUANTITY.match(string)]

    def _is_literal(self, token: str, core: str) -> bool:
        """Whether it is an address, a number, a code or a handle, and no word with a sign or a digit stuck to it."""
        if len(token) > _LONGEST_TOKEN or _ADDRESS.search(token):
            return True
        words, is_solid = WORDS.findall(core.lower()), self.vocabulary.is_solid
        is_code = bool(_CODE.fullmatch(core)) and len(core) >= SHORTEST
        if not (words and (is_code or (is_number(core) and len(core) >= SHORTEST))):
            return is_code or (is_number(core) and len(core) > 1 and not words)
        return not (self._spelt(core) or any(len(word) > SHORTEST and is_solid(word) for word in words))


def _checked(effort: float) -> float:
    """Refuse a text that would take many seconds to read. That depends on the text alone, and on no cache."""
    if effort > _MOST_EFFORT:
        raise InputError(
            "A text has more unknown words than steady reads. Cut it into several, or treat it as suspect."
        )
    return effort


def _stretches(tokens: Sequence[_Token], split: Sequence[str]) -> list[_Bounds]:
    """`split` has the tokens at its odd indices, and the gaps between. A long run is cut, between words if it can."""
    found: list[_Bounds] = []
    for at in (at for at, token in enumerate(tokens) if not token.parts):
        start, first, end = at - _reach(tokens, split, at, -1), at, at + 1 + _reach(tokens, split, at, 1)
        if found and found[-1].end > at:
            length = sum(map(len, split[2 * found[-1].first + 1 : 2 * at]))
            is_scrap = min(len(split[2 * at + 1]), len(split[2 * at - 1])) <= SHORTEST
            if length < (_LONGEST_STRETCH if is_scrap else _USUAL_STRETCH):
                start, first, *_ = found.pop()
            else:
                found[-1] = found[-1]._replace(end=at)
        found.append(_Bounds(max(start, found[-1].end if found else 0), first, at + 1, end))
    return found


def _reach(tokens: Sequence[_Token], split: Sequence[str], at: int, step: int) -> int:
    """How many tokens on one side of a doubtful one may be pieces of its word: up to another, or else a few."""
    count = words = letters = near = 0
    while 0 <= (other := at + step * (count + 1)) < len(tokens) and letters <= _LETTERS_BETWEEN_PIECES:
        if (
            not tokens[other].may_be_piece
            or split[2 * (other + (step < 0))].strip(" ")
            or count > _LETTERS_BETWEEN_PIECES
        ):
            break
        if tokens[other].effort or not tokens[other].parts:
            return count + 1
        words, letters, count = words + bool(tokens[other].word), letters + len(tokens[other].word), count + 1
        near += words <= 1 or letters <= _LETTERS_IN_NEIGHBOURS
    return near


def _cased_like(written: str, word: str) -> str:
    if written.lower().replace("’", "'") == word and (has_usual_case(written) or not written.isalpha()):
        return written
    return word.upper() if written.isupper() else word.capitalize() if written.istitle() else word


def _once(run: regex.Match) -> str:
    """A repeated sign or function word goes altogether. Any other word stays once, or repeating it would hide it."""
    word = str(run[1])
    is_filler = (len(word) == 1 and word.isascii()) or (word in STOPWORDS and word not in NEGATIONS)
    return "" if is_filler else word
