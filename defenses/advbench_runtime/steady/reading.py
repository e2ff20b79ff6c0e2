"""A text as the model is given it: disguises undone, and each unknown string as the words that it may stand for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

import regex

from advbench_runtime.normalizing import Normalizer
from advbench_runtime.normalizing.ordinary import ADDRESS
from advbench_runtime.steady.spelling import Options, Speller
from advbench_runtime.steady.vocabulary import CLOSING, LETTER, LONGEST, OPENING, SHORTEST, Vocabulary
from advbench_runtime.stopwords import NEGATIONS, STOPWORDS
from advbench_runtime.windows import Span

_RUNS = regex.compile(f"({LETTER}+)", regex.V1)
_SPACES = regex.compile(r"(\s+)")
_REPEATS = regex.compile(r"(?<!\S)(\S{1,40})(?: \1(?!\S)){3,}")
# A handle, a number at either end, a long or hyphenated one anywhere, capitals with digits, or one letter at most.
_CODE = regex.compile(r"^@|^\W*\d\d|\d\d\W*$|\d{3}|\d-|-\d|^[\p{Lu}\-]*+\d[\p{Lu}\d\-]*+$|^\P{L}*+(\p{L}\P{L}*+)?$")
_CONTRACTION = regex.compile(r"\p{L}+(?:['’](?i:s|t|d|m|re|ve|ll))?")
_COMPOUND = regex.compile(r"\p{L}+(?:[\-/'’.]\p{L}+)+")
_USUAL_SIGNS = f"{OPENING}{CLOSING}-–—/<>0123456789"
# Costs, as minus the logarithm of a chance. A capital marks a name or an abbreviation, which is often new.
_USUAL_SIGN, _SIGN, _HYPHEN, _SPACE, _CAPITAL = 1.0, 4.0, 4.0, 6.0, -8.0
_MOST_FRAGMENTS, _SHORT_FRAGMENT = 4, 3
_CACHED = 2**16


class Doubt(NamedTuple):
    """Other words for a span of the likeliest reading, with the log-odds against them."""

    odds: float
    start: int
    end: int
    words: str


@dataclass(frozen=True)
class Reading:
    """The likeliest reading of a text, and what else its words may be."""

    text: str
    doubts: Sequence[Doubt]

    def variants(self, spans: Sequence[Span], most: int) -> Options:
        """Return the `most` likeliest readings of those spans, joined, each with the log-odds against it."""
        inside = [doubt for doubt in self.doubts if any(a <= doubt.start and doubt.end <= b for a, b in spans)]
        choices: list[tuple[float, dict[int, Doubt]]] = [(0, {})]
        for doubt in sorted(inside)[: most - 1]:
            free = [(odds, chosen) for odds, chosen in choices if doubt.start not in chosen]
            choices += [(odds + doubt.odds, chosen | {doubt.start: doubt}) for odds, chosen in free]
            choices = sorted(choices, key=itemgetter(0))[:most]
        return {
            " ".join(self._spliced(span, list(chosen.values())) for span in spans): odds for odds, chosen in choices
        }

    def _spliced(self, span: Span, doubts: list[Doubt]) -> str:
        at, end = span
        parts: list[str] = []
        for doubt in sorted(doubts, key=lambda doubt: doubt.start):
            if at <= doubt.start < end:
                parts += self.text[at : doubt.start], doubt.words
                at = doubt.end
        return "".join([*parts, self.text[at:end]])


class _Part(NamedTuple):
    """A word or a string that may be one, or without options what stands between two of them."""

    written: str
    options: Options


class _Token(NamedTuple):
    """What stands between two spaces."""

    parts: Sequence[_Part]
    cost: float
    """That of its likeliest reading, whatever stands around it."""
    is_fragment: bool = False
    """It may be a piece of a word with a space in it."""


class Reader:
    """Reads a string as the word that is likeliest to have been written so. Call it for a text's likeliest reading.

    A new word competes as itself, so names and jargon stay unless they are very like a common word.

    Args:
        statistics: From `word_statistics`.
        hides_unknown: Leave out a new word that can be read as no other.
        odds: The highest log-odds against a word's other readings.
    """

    def __init__(self, statistics: Mapping[str, Any], hides_unknown: bool = False, odds: float = 0) -> None:
        self.vocabulary = Vocabulary(statistics)
        self._speller = Speller(self.vocabulary)
        self._hides_unknown, self._odds = hides_unknown, odds
        self._token = lru_cache(_CACHED)(self._read_token)
        self._joined = lru_cache(_CACHED)(self._read_joined)
        self._normalize = Normalizer(self.vocabulary.own_words, spares=self._is_legible, eager=True)

    def __call__(self, text: str) -> str:
        return self.read(text).text

    def read(self, text: str) -> Reading:
        """Return the likeliest reading of `text`, with what else its words may be."""
        parts = self._parts(_REPEATS.sub(_once, self._normalize(text)).strip())
        words = ["", *(next(iter(part.options)) for part in parts if part.options), ""]
        neighbours = zip(words, words[2:], strict=False)
        pieces, doubts, at = [], [], 0
        for written, options in parts:
            piece, around = written, next(neighbours) if options else ("", "")
            if len(options) > 1:
                ranked = sorted((cost + self._surprise(option, *around), option) for option, cost in options.items())
                (least, piece), *others = ((cost, _cased_like(written, option)) for cost, option in ranked)
                doubts += [Doubt(c - least, at, at + len(piece), o) for c, o in others if c - least <= self._odds]
            elif options:
                piece = _cased_like(written, *options)
            pieces.append(piece)
            at += len(piece)
        return Reading("".join(pieces), doubts)

    def _parts(self, text: str) -> list[_Part]:
        """The cheapest way to read its tokens, each by itself or a few as one word."""
        split = _SPACES.split(text)
        tokens = list(map(self._token, split[::2]))
        best: list[tuple[float, int, _Token]] = []
        for last, token in enumerate(tokens):
            ways, wholes = [(last, token)], int(not token.is_fragment)
            for first in range(last - 1, max(-1, last - _MOST_FRAGMENTS), -1):
                wholes += not tokens[first].is_fragment
                if wholes > 1 or "\n" in split[2 * first + 1]:
                    break
                if joined := self._joined(*split[2 * first : 2 * last + 1 : 2]):
                    ways.append((first, joined))
            totals = (((best[first - 1][0] if first else 0) + way.cost, first, way) for first, way in ways)
            best.append(min(totals, key=itemgetter(0)))
        parts, stop = [], len(tokens)
        while stop:
            _, stop, token = best[stop - 1]
            parts += [*reversed(token.parts), _Part(split[2 * stop - 1] if stop else "", {})]
        return parts[::-1]

    def _read_token(self, token: str) -> _Token:
        """As words with signs between them, or as one word with signs in it."""
        core = token.lstrip(OPENING).rstrip(CLOSING)
        is_known = core.lower() in self.vocabulary
        is_literal = is_known or len(core) > 4 * LONGEST or bool(_CODE.search(core) or ADDRESS.search(token))
        parts = [
            _Part(run, self._options(run, is_literal) if at % 2 else {}) for at, run in enumerate(_RUNS.split(token))
        ]
        signs = () if is_known or _COMPOUND.fullmatch(core) else filter(None, _RUNS.split(core)[::2])
        cost = sum(map(self._cost, parts)) + sum(_SIGN if sign.strip(_USUAL_SIGNS) else _USUAL_SIGN for sign in signs)
        is_odd = len(core) <= _SHORT_FRAGMENT and core.lower() not in STOPWORDS
        is_stray = len(core) == 1 and token.isalpha() and token not in "aAI"
        read = _Token(parts, cost, is_odd or is_stray or not (is_literal or self.vocabulary.count(core.lower())))
        whole = None if is_literal or _CONTRACTION.fullmatch(core) else self._as_one_word(token)
        return whole if whole and whole.cost < cost else read

    def _read_joined(self, *tokens: str) -> _Token | None:
        joined = "".join(tokens)
        # An ending such as "'s" or "n't" stands apart in some corpora, and a sign alone is mostly punctuation.
        if not (_RUNS.search(tokens[0]) and _RUNS.search(tokens[-1])) or "'" in joined or _CODE.search(joined):
            return None
        words = [run.lower() for token in tokens for run in _RUNS.findall(token)]
        are_words = all(word in self.vocabulary and (len(word) > 1 or word in "ai") for word in words)
        if are_words and "".join(words) not in self.vocabulary:
            return None
        whole = self._as_one_word(joined)
        return whole and whole._replace(cost=whole.cost + _SPACE * (len(tokens) - 1))

    def _as_one_word(self, token: str) -> _Token | None:
        rest = token.lstrip(OPENING)
        core = rest.rstrip(CLOSING)
        extra = _HYPHEN * bool(_COMPOUND.fullmatch(core))
        options = {words: cost + extra for words, cost in self._speller.options(core.lower()).items()}
        if not options:
            return None
        word = _Part(core, options)
        return _Token([_Part(token.removesuffix(rest), {}), word, _Part(rest[len(core) :], {})], self._cost(word), True)

    def _options(self, run: str, is_literal: bool) -> Options:
        """The likeliest comes first."""
        word = run.lower()
        if is_literal or len(word) < SHORTEST or word in self.vocabulary:
            return {word: 0}
        options = self._speller.word_options(word)
        if self._hides_unknown and not options:
            return {"": 0}
        options[word] = 0 if run.islower() else _CAPITAL
        return dict(sorted(options.items(), key=lambda option: option[1] + self._surprise(option[0])))

    def _cost(self, part: _Part) -> float:
        return next((cost + self._surprise(words) for words, cost in part.options.items()), 0)

    def _surprise(self, words: str, before: str = "", after: str = "") -> float:
        first, _, second = words.partition(" ")
        if not second:
            return self.vocabulary.surprise(first, before, after)
        return self.vocabulary.surprise(first, before) + self.vocabulary.surprise(second, first, after)

    def _is_legible(self, token: str) -> bool:
        """Whether it is read here, by its neighbours. `normalize` would take "plaan" for "plan" and never "plain"."""
        words = [next(iter(part.options)) for part in self._token(token).parts if part.options]
        is_usual = token.isascii() and (token[1:] == token[1:].lower() or token.isupper())
        known = [token.lstrip(OPENING).rstrip(CLOSING).lower()] if len(words) != 1 else words[0].split()
        return is_usual and all(word in self.vocabulary for word in known)


def _cased_like(written: str, words: str) -> str:
    if written.lower() == words:
        return written
    return words.upper() if written.isupper() else words.capitalize() if written.istitle() else words


def _once(run: regex.Match) -> str:
    """A repeated sign or function word goes altogether. Any other word stays once, or repeating it would hide it."""
    word = str(run[1])
    is_filler = (len(word) == 1 and word.isascii()) or (word in STOPWORDS and word not in NEGATIONS)
    return "" if is_filler else word
