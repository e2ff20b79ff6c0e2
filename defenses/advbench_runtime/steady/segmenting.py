"""Cutting a stretch of doubtful characters into words, numbers and signs, in the cheapest way."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations_with_replacement, pairwise, product
from typing import NamedTuple

import regex

from advbench_runtime.steady.options import MASKS, TYPO, Options, WordFinder
from advbench_runtime.steady.vocabulary import CLOSING, LETTER, OPENING, SHORTEST, SOLID_LENGTH
from advbench_runtime.windows import Span

_ITEMS = regex.compile(rf"({LETTER}+(?:'(?i:s|t|d|m|re|ve|ll)(?!{LETTER}))?)|\d+|\s+|.", regex.V1)
_SIGNS_FOR_LETTERS = r"\d@$!*#€£¢¥§©®†°¡×+"
_PIECES = regex.compile(rf"(?:{LETTER}|[{_SIGNS_FOR_LETTERS}])+", regex.V1)
_MAY_BE_LETTER = regex.compile(rf"[{_SIGNS_FOR_LETTERS}()<>|]")
_WHOLE_WORDS = regex.compile(rf"(?<![^\s\-_]){LETTER}+(?![^\s\-_])", regex.V1)
_NUMBER = regex.compile(r"\d\d|\d[-.,)]|[-(]\d")
_KEPT_SIGNS = regex.compile(r"[.,;:!?'\"()\-–—/’‘“”…\p{Extended_Pictographic}\p{Emoji_Modifier}]")
_TOKENS, _SPACES = regex.compile(r"\S+"), regex.compile(r"(\s+)")
# The costs of signs that stand for themselves: where they are usual, alone, and stuck to a word.
_PUNCTUATION, _HYPHEN, _LONE_SIGN, _STUCK_SIGN, _STUCK_TO_A_SCRAP = 2.5, 3, 6, 9, 6
# Of the first space that is left out, and of each further one. Then of a solid word that is a piece of a disguise.
_GLUE, _FURTHER_GLUE, _ABSORBED = 12, 4, 6
# An affix is a disguise too, so a word under one costs at least the first of these, and the second on top.
_AFFIXED, _AFFIX = 6, 2.5
_PLAIN_DISGUISE = TYPO - 2
_MOST_SEARCHED_LETTERS, _LEAST_SEARCHES, _MOST_SIGNS_AT_AN_END = 13, 12, 3


class Part(NamedTuple):
    """Some characters with the words that they may stand for. What lies between words has no options."""

    written: str
    options: Options


class _Step(NamedTuple):
    start: int
    end: int
    options: Options


class Stretch:
    """The ways to read `doubtful`, whose neighbours `before` and `after` may be pieces of the same words.

    To search a span for disguised words takes long. So ever more spans are searched, while the best reading is poor.
    """

    def __init__(self, finder: WordFinder, before: str, doubtful: str, after: str) -> None:
        self._finder, self._text = finder, before + doubtful + after
        self._first, self._stop = len(before), len(before + doubtful)
        self._pieces = [piece.span() for piece in _PIECES.finditer(self._text, self._first, self._stop)]
        self._tokens = [token.span() for token in _TOKENS.finditer(self._text)]
        self._words: dict[int, dict[int, Options]] = defaultdict(dict)
        self._signs: dict[int, tuple[int, float]] = {}
        self._walked: set[int] = set()
        self.searched: set[Span] = set()
        whole = (word for word in _WHOLE_WORDS.finditer(self._text) if _is_word(word[0].lower(), finder))
        self._solid = [
            word.span() for word in whole if len(word[0]) > 1 or not self._first <= word.start() < self._stop
        ]
        for item in _ITEMS.finditer(self._text):
            if item[1]:
                self._add(item.start(), item.end(), finder.as_written(item[1]))
            else:
                self._signs[item.start()] = item.end(), _cost_of_sign(self._text, item.span(), finder.vocabulary.signs)

    def parts(self) -> list[Part]:
        """Return the cheapest reading."""
        path = self._cheapest()
        if not self._is_exact(path):
            for spans in (self._likely_spans, self._spans_with_neighbours, self._all_spans, self._glued_spans):
                searched = len(self.searched)
                self._search(spans())
                path = self._cheapest() if len(self.searched) > searched else path
                if self._is_read(path, TYPO):
                    break
        parts = (Part(self._text[start:end], self._finder.likeliest(options)) for start, end, options in path)
        return list(_tidied(parts, self._finder.vocabulary.signs))

    def _own(self, path: list[_Step]) -> list[_Step]:
        return [step for step in path if step.end > self._first and step.start < self._stop]

    def _is_read(self, path: list[_Step], limit: float) -> bool:
        """Whether all words are known, cost less than `limit`, and are long enough to be no scraps of another."""
        vocabulary = self._finder.vocabulary
        for start, end, options in self._own(path):
            word = self._finder.best(options)[1]
            is_sure = options.get(word) == 0 or (end - start > SHORTEST and len(word) > SHORTEST)
            if options and not (is_sure and word in vocabulary and options[word] < limit):
                return False
        return True

    def _is_exact(self, path: list[_Step]) -> bool:
        """Whether no letter had to be guessed, and no sign is left that could be one."""
        own = self._own(path)
        has_stray_signs = any(
            MASKS.search(self._text, start, end) if options else self._signs[start][1] > _HYPHEN
            for start, end, options in own
        )
        is_glued = any(first.options and second.options for first, second in pairwise(own))
        return self._is_read(path, _PLAIN_DISGUISE) and not (has_stray_signs or is_glued)

    def _likely_spans(self) -> list[Span]:
        tokens = (span for span in self._tokens if self._first <= span[0] < self._stop)
        return [(self._first, self._stop), *((a, b) for a, b in (*tokens, *self._pieces) if b - a >= SHORTEST)]

    def _spans_with_neighbours(self) -> Iterable[Span]:
        starts = [start for start, _ in self._tokens if start <= self._first]
        return product(starts, [end for _, end in self._tokens if end >= self._stop])

    def _all_spans(self) -> list[Span]:
        spans = ((start, end) for (start, _), (_, end) in combinations_with_replacement(self._pieces, 2))
        sizes = {span: sum(map(str.isalnum, self._text[slice(*span)])) for span in spans}
        return sorted((span for span in sizes if 1 < sizes[span] <= _MOST_SEARCHED_LETTERS), key=lambda s: -sizes[s])

    def _glued_spans(self) -> Iterator[Span]:
        """What is left of a piece beside the longest words at either end that are spelt as they should be."""
        is_solid = self._finder.vocabulary.is_solid
        for start, end in (span for span in self._pieces if span[1] - span[0] > SOLID_LENGTH):
            cuts = range(start + 1, end)
            for at in (start, *cuts):
                self._walk(at)
            heads = [at for at in cuts if end - at >= SHORTEST and any(map(is_solid, self._words[start].get(at, ())))]
            tails = [at for at in cuts if at - start >= SHORTEST and any(map(is_solid, self._words[at].get(end, ())))]
            yield from (*((at, end) for at in heads[-2:]), *((start, at) for at in tails[:2]))

    def _search(self, spans: Iterable[Span]) -> None:
        """A sign at an end may be a letter or be stuck to the word, so "$tale" gets both "stale" and "tale"."""
        for cuts in filter(None, (_trimmed(self._text, *span) for span in spans)):
            first, stop = min(start for start, _ in cuts), max(end for _, end in cuts)
            for start, end in cuts:
                if len(self.searched) > _LEAST_SEARCHES + (self._stop - self._first) / 2:
                    return
                self.searched.add((start, end))
                extra = _ABSORBED * sum(start <= a and b <= end and b - a < end - start for a, b in self._solid)
                options = {
                    word: cost + extra for word, cost in self._finder.disguised_as(self._text[start:end]).items()
                }
                self._add(start, end, options)
                affixes = self._text[first:start] + self._text[end:stop]
                if affixes and " " not in affixes and not _kept(affixes, self._finder.vocabulary.signs):
                    self._add(
                        first,
                        stop,
                        {word: max(cost, _AFFIXED) + _AFFIX for word, cost in options.items() if len(word) >= SHORTEST},
                    )

    def _walk(self, start: int) -> None:
        """Add the words that start there and need no search."""
        if start not in self._walked:
            self._walked.add(start)
            for end, options in self._finder.beginnings(self._text, start):
                if end > self._first:
                    self._add(start, end, options)

    def _add(self, start: int, end: int, options: Options) -> None:
        if options:
            known = self._words[start].setdefault(end, {})
            known |= {word: cost for word, cost in options.items() if cost < known.get(word, math.inf)}

    def _cheapest(self) -> list[_Step]:
        text = self._text
        best = {0: (0.0, _Step(0, 0, {}))}
        for start in filter(best.__contains__, range(len(text))):
            if start < self._stop and not text[start].isspace():
                self._walk(start)
            glue = _FURTHER_GLUE if text[:start][-1:].isalpha() else _GLUE
            steps = [
                (end, self._finder.best(options)[0] + glue * text[end : end + 1].isalpha(), options)
                for end, options in self._words[start].items()
            ]
            for end, cost, options in (*steps, *([(*self._signs[start], {})] if start in self._signs else ())):
                if (total := best[start][0] + cost) < best.get(end, (math.inf,))[0]:
                    best[end] = total, _Step(start, end, options)
        path = [best[len(text)][1]]
        while path[-1].start:
            path.append(best[path[-1].start][1])
        return path[::-1]


def _is_word(letters: str, finder: WordFinder) -> bool:
    """Whether they are a solid word, or a long one with a typo."""
    vocabulary = finder.vocabulary
    return vocabulary.is_solid(letters) or (len(letters) >= SOLID_LENGTH and bool(vocabulary.sources(letters)))


def _cost_of_sign(text: str, span: Span, usual: frozenset[str]) -> float:
    """Of a space, a number or a sign that stands for itself. Whoever joins words by a sign mostly keeps to it."""
    start, end = span
    sign, follows, precedes = text[start:end], text[:start][-1:].isalpha(), text[end : end + 1].isalpha()
    if sign.isspace():
        return 0
    if not (follows or precedes):
        return _LONE_SIGN if _MAY_BE_LETTER.match(sign) and sign not in usual else _PUNCTUATION
    if sign in "-'" or sign == "." == text[:start][-2:-1]:
        return _HYPHEN
    if sign in text[:start] and not _MAY_BE_LETTER.match(sign):
        return _HYPHEN
    if follows and precedes:
        return _LONE_SIGN if sign in usual else _STUCK_SIGN
    if sign in (CLOSING if follows else OPENING) or sign in usual or _KEPT_SIGNS.match(sign):
        return _PUNCTUATION
    # Beside one or two letters, it is more likely a letter too.
    is_short = not (text[:start][-SHORTEST:] if follows else text[end : end + SHORTEST]).rjust(SHORTEST).isalpha()
    return _STUCK_SIGN + _STUCK_TO_A_SCRAP * is_short


def _trimmed(text: str, start: int, end: int) -> list[Span]:
    """The span with and without the signs at its ends that may be letters."""
    if letters := [at for at in range(start, end) if text[at].isalpha()]:
        first, stop = letters[0], letters[-1] + 1
        before = range(max(start, first - _MOST_SIGNS_AT_AN_END), first)
        after = range(stop, min(end, stop + _MOST_SIGNS_AT_AN_END))
        starts, lasts = ([at for at in signs if _MAY_BE_LETTER.match(text[at])] for signs in (before, after))
        return list(product((first, *starts), (stop, *(at + 1 for at in lasts))))
    return []


def _tidied(parts: Iterable[Part], usual: frozenset[str]) -> Iterator[Part]:
    """Words that were run together get a space, and all lose the signs that were stuck to them and are not `usual`."""
    between, before = "", ""
    for part in (*parts, None):
        if part is not None and not part.options:
            between += part.written
            continue
        after = next(iter(part.options)) if part else ""
        pieces = _SPACES.split(between)
        if len(pieces) == 1 and before and after:
            pieces = [_without_stuck(between, max(before, after, key=len), usual) or " "]
        else:
            pieces[0] = _without_stuck(pieces[0], before, usual)
            pieces[-1] = _without_stuck(pieces[-1], after, usual)
        yield Part("".join(pieces), {})
        yield from [part] if part else ()
        between, before = "", after


def _without_stuck(signs: str, word: str, usual: frozenset[str]) -> str:
    """What stays of the `signs` that touch `word`. Beside a few letters, they are a code."""
    return signs if len(word) < SHORTEST else _kept(signs, usual)


def _kept(signs: str, usual: frozenset[str]) -> str:
    """Those that say something: a number, punctuation, emoji and the `usual` ones."""
    return (
        signs if _NUMBER.search(signs) else "".join(sign for sign in signs if sign in usual or _KEPT_SIGNS.match(sign))
    )
