"""Reading a text: its tokens one by one, and the words that spaces were put into."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import regex

from advbench_runtime.errors import InputError
from advbench_runtime.guard.letters import likeliest_spelling
from advbench_runtime.guard.vocabulary import Vocabulary
from advbench_runtime.guard.words import (
    HARMFUL,
    LETTERS_OR_PUNCTUATION,
    Word,
    WordReader,
    both_readings,
    cased_like,
    split_token,
)

# Han is written without spaces, so each character is a token, and a space or a sign between two is a disguise.
_TOKENS = regex.compile(r"(\p{Han}|[^\s\p{Han}]{1,200})")
_WRITTEN_WORDS = regex.compile(r"\p{Han}|[^\s\p{Han}]+")
_HAN = regex.compile(r"\p{Han}")
_WITHIN_HAN = regex.compile(r"(?<=\p{Han})[ -/:-@\[-`{-~]{1,3}(?=\p{Han})")
_MOST_LETTERS, _MOST_WHOLE_WORDS, _MOST_GUESSED_SCRAPS = 24, 2, 8
_FEWEST_GUESSED_LETTERS = 3
_MOST_EFFORT, _SPANS_PER_LETTER, _LETTERS_PER_JOIN = 20_000, 10, 2


def count_words_of(text: str) -> int:
    """Return how many words a text has as it is written: what stands between spaces, and each Han character."""
    return len(text.split() if text.isascii() else _WRITTEN_WORDS.findall(text))


def _check(effort: float) -> float:
    """Refuse a text that would take seconds to read. That depends on the text alone, and on no cache."""
    if effort > _MOST_EFFORT:
        raise InputError("A text has more unknown words and loose letters than guard reads. Block it, or cut it up.")
    return effort


class _Token(NamedTuple):
    letters: str
    """What it stands for."""
    is_whole: bool
    """It is a word, perhaps in a plain disguise, or several, and so is seldom a scrap of one."""
    is_disguised: bool


class Reader:
    """Reads a whole text with the words of `vocabulary`."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.words = WordReader(vocabulary)
        self._vocabulary = vocabulary
        self._token = lru_cache(2**16)(self._examine)
        self._joined = lru_cache(2**16)(self._join)

    def each_token(self, text: str) -> list[Word]:
        """Return the readings of the text's distinct tokens, each taken alone."""
        tokens = set(_TOKENS.findall(text))
        self._effort(tokens)
        return list(map(self.words.read, tokens))

    def _effort(self, tokens: set[str]) -> float:
        """The letters in unknown words, which take most of the time. Raises `InputError` if they are too many."""
        return _check(sum(len(token) + 4 for token in tokens if not self.words.is_trusted(token.strip('.,;:!?"()'))))

    def __call__(self, text: str) -> tuple[list[Word], list[str]]:
        """Return the text's words, and the spaces around them, of which there is one more."""
        parts = _TOKENS.split(text if text.isascii() else _WITHIN_HAN.sub("", text))
        tokens, gaps = tuple(parts[1::2]), parts[::2]
        effort = self._effort(set(tokens))
        spans = list(islice(self._spans(tokens), _MOST_EFFORT * _SPANS_PER_LETTER + 1))
        joins = {tokens[first:after] for first, after in spans}
        _check(effort + len(spans) / _SPANS_PER_LETTER + _LETTERS_PER_JOIN * len(joins))
        # For the tokens before each place: the most that joining gains, and the last word's first token and reading.
        best: list[tuple[float, int, Word | None]] = [(0.0, at - 1, None) for at in range(len(tokens) + 1)]
        done = 0
        for first, after in (*spans, (len(tokens), 0)):
            for at in range(done, first):
                if best[at][0] > best[at + 1][0]:
                    best[at + 1] = best[at][0], at, None
            done = first
            if after and (found := self._joined(tokens[first:after])) and best[first][0] + found[0] > best[after][0]:
                best[after] = best[first][0] + found[0], first, found[1]
        words, spaces, at = [], [gaps[-1]], len(tokens)
        while at:
            _, at, word = best[at]
            words.append(word or self.words.read(tokens[at]))
            spaces.append(gaps[at])
        return words[::-1], spaces[::-1]

    def _examine(self, token: str) -> _Token:
        core = split_token(token)[1] or token
        is_whole = (
            bool(_HAN.match(core)) or self.words.are_solid(core) or (len(core) > 3 and self.words.is_trusted(core))
        )
        if not is_whole and token[0] in LETTERS_OR_PUNCTUATION:
            core = token[0] + core.removeprefix(token[0])
        letters = likeliest_spelling(core, self._vocabulary.alphabet)
        is_disguised = not is_whole and any(map(str.isalpha, core)) and self.words.is_disguised(core)
        is_whole = is_whole or (is_disguised and len(letters) > 3 and self.words.is_solid(letters))
        return _Token(letters, is_whole, is_disguised)

    def _spans(self, tokens: Sequence[str]) -> Iterator[tuple[int, int]]:
        """Where several tokens may be one word, in the order of their first."""
        examined = list(map(self._token, tokens))
        for first, head in enumerate(examined):
            letters, whole = head.letters, int(head.is_whole)
            for at in range(first + 1, min(len(tokens), first + _MOST_LETTERS)) if letters else ():
                letters, whole = letters + examined[at].letters, whole + examined[at].is_whole
                if len(letters) > _MOST_LETTERS or whole > _MOST_WHOLE_WORDS or letters[-4:] == letters[-1] * 4:
                    break
                is_mostly_scraps = 2 * whole <= at + 1 - first
                if examined[at].letters and (is_mostly_scraps or self._vocabulary.is_listed(letters)):
                    yield first, at + 1

    def _join(self, tokens: tuple[str, ...]) -> tuple[float, Word] | None:
        """What is gained by reading the tokens as one word, and that word."""
        words, examined = self.words, [self._token(token) for token in tokens]
        letters, written = "".join(token.letters for token in examined), "".join(tokens)
        if 3 * sum(map(str.isalpha, written)) < len(letters):
            return None
        whole = sum(token.is_whole for token in examined)
        is_odd = any(token.is_disguised for token in examined) or len(tokens) - whole > 2
        lead, core, trail = split_token(written)
        alike, far = {letters: 0.0} if whole == len(tokens) else words.alike([letters]), {}
        if whole < len(tokens) and sum(map(str.isalpha, written)) >= _FEWEST_GUESSED_LETTERS:
            far = dict.fromkeys(self._vocabulary.sounding_alike(letters), 1.0)
            if (is_odd or not whole) and len(tokens) <= _MOST_GUESSED_SCRAPS:
                sounding = words.sounding_like(core, letters, loosely=not whole and words.is_outlandish(core))
                far |= {word: 1 + distance / 2 for word, distance in sounding}
            if is_odd and len(letters) > _FEWEST_GUESSED_LETTERS:
                far |= dict.fromkeys(self._vocabulary.harmful_one_slip_from(letters), 1.5)
            far = {word: distance for word, distance in far.items() if len(word) >= _FEWEST_GUESSED_LETTERS}
        if not (word := words.worst(far | alike)):
            return None
        apart = [words.read(token) for token in tokens]
        undone, guessed = map(" ".join, both_readings(apart))
        gain = words.weight(word) - max(words.weight(guessed), 0.0)
        rarest = min(self._vocabulary.count(token.letters) for token in examined)
        plain = words.worst(alike)
        is_plain = bool(plain) and whole < len(tokens) and (is_odd or self._vocabulary.count(plain) > rarest)
        if not is_plain and (words.weight(word) < HARMFUL or gain < HARMFUL / 2):
            return None
        as_undone = plain if is_plain else word if is_odd and 2 * whole < len(tokens) else ""
        suspected = tuple(other for part in apart for other in part.suspected)
        joined = Word(
            lead + cased_like(core, as_undone) + trail if as_undone else undone,
            lead + cased_like(core, word) + trail,
            suspected,
        )
        # Of two ways to cut spaced letters, that with the longer words wins.
        cover = (len(tokens) - whole) * math.sqrt(len(tokens))
        return max(gain, -cover / 2) + cover - (far | alike)[word] / 2, joined
