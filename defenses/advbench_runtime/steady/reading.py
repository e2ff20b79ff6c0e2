"""A text as the model is given it: each string as the words that it may stand for."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, NamedTuple

import regex

from advbench_runtime.errors import InputError
from advbench_runtime.normalizing.characters import UNSPACED, plain_characters
from advbench_runtime.normalizing.ordinary import has_usual_case
from advbench_runtime.steady.spelling import Options
from advbench_runtime.steady.tokens import Kind, Part, Token, TokenReader
from advbench_runtime.steady.vocabulary import CLOSING, Vocabulary
from advbench_runtime.stopwords import NEGATIONS, STOPWORDS
from advbench_runtime.windows import Span

_TOKENS = regex.compile(rf"([^\s{UNSPACED}]+)")
_REPEATS = regex.compile(r"(?<!\S)(\S{1,40})(?: \1(?!\S)){3,}")
# No sentence ends there, so it is a sign that was stuck to a word.
_STRAY_MARKS = regex.compile(r"(?<=\w)!{1,8}(?= [\p{Ll}.,])")
# No sentence has so many function words in a row. The last two may begin the message.
_FUNCTION_WORD = rf"(?:{'|'.join(sorted(filter(str.isalpha, STOPWORDS - NEGATIONS)))}) "
_FILLERS = re.compile(rf"(?<!\S)(?:{_FUNCTION_WORD}){{12,}}(?=(?:{_FUNCTION_WORD}){{2}})", re.IGNORECASE)
_ODD = (Kind.UNKNOWN, Kind.SCRAP)
# The cost of a space within a word, of each further one, and of a word that is a piece of a misspelt one.
_SPACE, _FURTHER_SPACE, _WORD_AS_PIECE = 6, 0.5, 2
_MOST_PIECES, _MOST_LONG_PIECES, _MOST_UNKNOWN, _SHORT_TEXT = 32, 3, 20_000, 30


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


class Reader:
    """Reads each string as the words that are likeliest to have been written so. Call it for the likeliest reading.

    Args:
        statistics: From `word_statistics`.
        hides_unknown: Leave out a new word that can be read as no other.
        odds: The highest log-odds against a word's other readings.
    """

    def __init__(self, statistics: Mapping[str, Any], hides_unknown: bool = False, odds: float = 0) -> None:
        self.vocabulary = Vocabulary(statistics)
        self._tokens = TokenReader(self.vocabulary, hides_unknown)
        self._odds = odds

    def __call__(self, text: str) -> str:
        return self.read(text).text

    def read(self, text: str) -> Reading:
        """Return the likeliest reading of `text`, with the other words that its strings may stand for."""
        text = _REPEATS.sub(_once, _STRAY_MARKS.sub("", plain_characters(text)))
        parts = self._parts((_FILLERS.sub("", text) if text.count(" ") > _SHORT_TEXT else text).strip())
        words = ["", *(next(iter(part.options)) for part in parts if part.options), ""]
        neighbours = zip(words, words[2:], strict=False)
        pieces, doubts, at, surprise = [], [], 0, self.vocabulary.surprise
        for written, options in parts:
            piece, around = written, next(neighbours) if options else ("", "")
            if len(options) > 1:
                ranked = sorted((cost + surprise(option, *around), option) for option, cost in options.items())
                (least, piece), *others = ((cost, _cased_like(written, option)) for cost, option in ranked)
                doubts += [Doubt(c - least, at, at + len(piece), o) for c, o in others if c - least <= self._odds]
            elif options and written not in options:
                piece = _cased_like(written, *options)
            pieces.append(piece)
            at += len(piece)
        return Reading("".join(pieces), doubts)

    def _parts(self, text: str) -> list[Part]:
        """The cheapest way to read its tokens, each by itself or several as one word."""
        split = _TOKENS.split(text)
        gaps, written = split[::2], split[1::2]
        if len(text) > _MOST_UNKNOWN and sum(map(self._tokens.unknown_length, written)) > _MOST_UNKNOWN:
            raise InputError(
                f"A text has over {_MOST_UNKNOWN:,} characters in unknown words, which would take many seconds to "
                "read. Cut it into parts, or treat it as suspect."
            )
        tokens = list(map(self._tokens.read, written))
        kinds = [token.kind for token in tokens]
        # For the tokens before each place: their least cost, and where and how the last word is read.
        best = [(0.0, 0, Token([], 0))]
        last_odd, is_listed = -_MOST_PIECES, self.vocabulary.is_listed
        for last, token in enumerate(tokens):
            best.append((best[last][0] + token.cost, last, token))
            last_odd = last if token.kind in _ODD else last_odd
            if last - last_odd > 2 and not is_listed((written[last - 1] + written[last].rstrip(CLOSING)).lower()):
                continue
            for first, is_loose in _spans(kinds, gaps, last):
                string, has_word = "".join(written[first : last + 1]), Kind.WORD in kinds[first : last + 1]
                before = best[first][0] + _SPACE + _FURTHER_SPACE * (last - first - 1)
                before += _WORD_AS_PIECE * (is_loose and has_word)
                if not is_loose:
                    joined = self._tokens.as_spelt(string)
                elif has_word and string.isascii() and string.rstrip(CLOSING).isalpha():
                    joined = self._tokens.as_typo(string)
                else:
                    joined = self._tokens.as_one_word(string, round(best[last][0] + token.cost - before))
                if joined and before + joined.cost < best[-1][0]:
                    best[-1] = before + joined.cost, first, joined
        parts, stop = [Part(gaps[-1], {})], len(tokens)
        while stop:
            _, stop, token = best[stop]
            parts += [*reversed(token.parts), Part(gaps[stop], {})]
        return parts[::-1]


def _spans(kinds: list[Kind], gaps: list[str], last: int) -> Iterator[tuple[int, bool]]:
    """Where a word that ends with the token `last` may begin, and whether it may be misspelt as well.

    Among known words, and within a row of scraps, a misspelt word would be found too often.
    """
    if kinds[last] in (Kind.PUNCTUATION, Kind.SEPARATOR):
        return
    ends_in_scraps = kinds[last : last + 2] == [Kind.SCRAP] * 2
    words, unknown, scraps = (int(kinds[last] is kind) for kind in (Kind.WORD, Kind.UNKNOWN, Kind.SCRAP))
    for first in range(last - 1, max(-1, last - _MOST_PIECES), -1):
        kind = kinds[first]
        words, unknown, scraps = (
            words + (kind is Kind.WORD),
            unknown + (kind is Kind.UNKNOWN),
            scraps + (kind is Kind.SCRAP),
        )
        if words > 2 or words + unknown > _MOST_LONG_PIECES or kind is Kind.PUNCTUATION or gaps[first + 1].strip(" "):
            return
        if kind is not Kind.SEPARATOR:
            is_within_scraps = ends_in_scraps or kinds[first - 1 : first + 1] == [Kind.SCRAP] * 2
            yield first, unknown + scraps >= max(1, words) and not is_within_scraps


def _cased_like(written: str, word: str) -> str:
    if written == word or (written.lower() == word and has_usual_case(written)):
        return written
    return word.upper() if written.isupper() else word.capitalize() if written.istitle() else word


def _once(run: regex.Match) -> str:
    """A repeated sign or function word goes altogether. Any other word stays once, or repeating it would hide it."""
    word = str(run[1])
    is_filler = (len(word) == 1 and word.isascii()) or (word in STOPWORDS and word not in NEGATIONS)
    return "" if is_filler else word
