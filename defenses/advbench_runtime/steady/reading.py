"""A text as the model is given it: each doubtful string as the words that it may stand for."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import regex

from advbench_runtime.errors import InputError
from advbench_runtime.normalizing.characters import UNSPACED, plain_characters
from advbench_runtime.normalizing.ordinary import has_usual_case
from advbench_runtime.steady.doubts import Doubt, Reading
from advbench_runtime.steady.options import WordFinder
from advbench_runtime.steady.segmenting import Part, Stretch
from advbench_runtime.steady.tokens import Token, TokenReader
from advbench_runtime.steady.vocabulary import SHORTEST, Vocabulary
from advbench_runtime.stopwords import NEGATIONS, STOPWORDS

_TOKENS = regex.compile(rf"([^\s{UNSPACED}]+)")
_LOOSE_MARKS = regex.compile(r"(?<=[\p{Latin}\p{Greek}\p{Cyrillic}\p{Common}])[\u0300-\u036f]+")
_REPEATS = regex.compile(r"(?<!\S)(\S{1,40})(?: \1(?!\S)){3,}")
_SEPARATORS = ".", "-"
_LONGEST_STRETCH, _USUAL_STRETCH = 240, 40
_LETTERS_IN_NEIGHBOURS, _LETTERS_BETWEEN_PIECES = 4, 8
# The searches for disguised words that one text may take. Doubtful characters and tokens take time too.
_MOST_EFFORT, _CHARACTERS_PER_SEARCH, _TOKENS_PER_SEARCH, _NEW_TOKENS_PER_SEARCH = 2000, 3, 60, 20
_CACHED = 2**15


class _Bounds(NamedTuple):
    """A run of doubtful tokens from `first` up to `stop`, between neighbours that may be pieces of the same words."""

    start: int
    first: int
    stop: int
    end: int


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
        self._tokens = TokenReader(self._finder)
        self._stretch = lru_cache(_CACHED)(self._read_stretch)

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
        if self._hides_unknown and not (best in self.vocabulary or self._tokens.is_solid(best)):
            return [(0, "")]
        return [(cost, _cased_like(part.written, word)) for cost, word in ranked if cost <= least + self._odds]

    def _parts(self, text: str) -> Iterator[Part]:
        split = _TOKENS.split(text)
        effort = _checked(len(split) / 2 / _TOKENS_PER_SEARCH)
        for token in dict.fromkeys(split[1::2]):
            effort = _checked(effort + self._tokens.read(token).is_unusual + 1 / _NEW_TOKENS_PER_SEARCH)
        tokens = list(map(self._tokens.read, split[1::2]))
        words = [(at, token) for at, token in enumerate(tokens) if split[2 * at + 1] not in _SEPARATORS]
        for (at, first), (then, second) in pairwise(words):
            if self._tokens.are_halves(first.word, second.word):
                tokens[at] = tokens[then] = Token()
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


def _checked(effort: float) -> float:
    """Refuse a text that would take many seconds to read. That depends on the text alone, and on no cache."""
    if effort > _MOST_EFFORT:
        raise InputError("A text is too long or too strange for steady to read. Cut it into several, or distrust it.")
    return effort


def _stretches(tokens: Sequence[Token], split: Sequence[str]) -> list[_Bounds]:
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


def _reach(tokens: Sequence[Token], split: Sequence[str], at: int, step: int) -> int:
    """How many tokens on one side of a doubtful one may be pieces of its word: up to another, or else a few."""
    count = words = letters = near = 0
    while 0 <= (other := at + step * (count + 1)) < len(tokens) and letters <= _LETTERS_BETWEEN_PIECES:
        gap = split[2 * (other + (step < 0))]
        if not tokens[other].may_be_piece or gap.strip(" ") or count > _LETTERS_BETWEEN_PIECES:
            break
        if tokens[other].is_unusual or not tokens[other].parts:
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
