"""Slips of one letter."""

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import regex
from rapidfuzz import process
from rapidfuzz.distance import OSA

from advbench.core.identity import file_digest
from advbench.core.types import Edit
from advbench.core.words import word_spans
from advbench.language.lexicon import (
    LETTER_RUNS,
    english_by_rank,
    english_rank,
    english_revision,
    lexicon_of,
    script_of,
)
from advbench.language.literals import is_literal
from advbench.threats.base import Threat, distinct_edits, spread

TYPO_TRICKS = ("swap", "drop", "replace", "add")

_MIN_LETTERS = 3
# As a ratio of ranks.
_FAR_MORE_COMMON = 10
_WELL_KNOWN_WORDS = 8_000
_MAX_PLACES, _MAX_PARTS = 48, 12
_LETTERS = regex.compile(r"\p{L}\p{M}*")


class Typos(Threat):
    """One letter is added, dropped, replaced or swapped, and the result is no word."""

    version = 2

    edges: bool = True
    """Whether a word's first and last letter may change too. Without them, this is RobEn's published threat."""
    lexicon: Path | None = None
    """A file of further words, one a line. English and the words of the training split are always known."""

    def prepare(self, device: str) -> None:
        lexicon_of(self.corpus, self.lexicon)

    def protocol(self) -> dict[str, Any]:
        if self.lexicon is None:
            return {"lexicon": english_revision()}
        self.prepare("cpu")
        return {"lexicon": english_revision(), "further_words": file_digest(self.lexicon)[:12]}

    def includes(self, other: Threat) -> bool:
        return type(other) is Typos and other.lexicon == self.lexicon and other.edges <= self.edges

    def word_edits(self, text: str, start: int, end: int) -> list[Edit]:
        if is_literal(text, start, end):
            return []
        return distinct_edits(text, start, end, self._misspellings(text[start:end]))

    def obscurity(self, old: str, edit: Edit) -> float:
        word, typo = old.lower(), edit.text.lower()
        is_ambiguous = _is_near(typo, _neighbours(word, len(english_by_rank())))
        moved_edges = 2 * (typo[0] != word[0]) + (typo[-1] != word[-1])
        # A reader passes over a letter too many, and must know the word well to supply one that is lost.
        lost_letter = edit.trick in ("drop", "replace") and (1.5 if english_rank(word) > _WELL_KNOWN_WORDS else 0.5)
        return 2 * is_ambiguous + moved_edges + lost_letter + bool(set(typo) - set(word)) / 2

    def forms(self, text: str) -> Iterable[Iterable[str]]:
        for token in regex.finditer(r"\S+", text):
            # Two words of one token could both be edited.
            if len(words := word_spans(token[0])) == 1:
                yield self._forms(text, *token.span(), *(token.start() + at for at in words[0]))

    def _forms(self, text: str, first: int, stop: int, start: int, end: int) -> Iterator[str]:
        yield text[first:stop]
        yield from (text[first:start] + edit.text + text[end:stop] for edit in self.word_edits(text, start, end))

    def _misspellings(self, word: str) -> Iterator[tuple[str, str]]:
        """Each part of a word such as "well-made" is a word of its own to the reader."""
        lexicon = lexicon_of(self.corpus, self.lexicon)
        runs = [run for run in LETTER_RUNS.finditer(word) if len(_LETTERS.findall(run[0])) >= _MIN_LETTERS]
        for run in (runs[index] for index in spread(range(len(runs)), _MAX_PARTS)):
            before, after = word[: run.start()], word[run.end() :]
            if alphabet := lexicon.alphabet(script_of(run[0][0])):
                for typo, trick in self._slips(_LETTERS.findall(run[0]), alphabet):
                    if _misleads(typo.lower(), run[0].lower()):
                        continue
                    if typo not in lexicon and not ((before or after) and before + typo + after in lexicon):
                        yield before + typo + after, trick

    def _slips(self, letters: list[str], alphabet: list[str]) -> Iterator[tuple[str, str]]:
        kept = 0 if self.edges else 1
        stop = len(letters) - kept
        capitals = [letter.upper() for letter in alphabet if len(letter.upper()) == 1]
        is_upper = letters[0].isupper() and letters[-1].isupper()
        for at in spread(range(kept, stop + 1), _MAX_PLACES):
            head, tail = "".join(letters[:at]), "".join(letters[at + 1 :])
            own = letters[at] if at < len(letters) else ""
            if at + 1 < stop:
                swapped = _cased_like(letters[at + 1], own) + _cased_like(own, letters[at + 1])
                yield head + swapped + "".join(letters[at + 2 :]), "swap"
            # So short a word can be told only while it keeps its letters.
            if len(letters) == _MIN_LETTERS:
                continue
            if at < stop:
                yield head + tail, "drop"
                yield from ((head + new + tail, "replace") for new in (capitals if own.isupper() else alphabet))
            yield from ((head + new + own + tail, "add") for new in (capitals if is_upper else alphabet))


def _misleads(typo: str, word: str) -> bool:
    """A reader holds on to a word's first and last letters. Without one, a far more common word wins: "opem"."""
    keeps_edges = (typo[0], typo[-1]) == (word[0], word[-1])
    if keeps_edges or english_rank(word) == math.inf:
        return False
    return _is_near(typo, _neighbours(word, int(english_rank(word)) // _FAR_MORE_COMMON))


def _is_near(typo: str, words: list[str]) -> bool:
    return any(OSA.distance(typo, word, score_cutoff=1) <= 1 for word in words)


@lru_cache(maxsize=4096)
def _neighbours(word: str, count: int) -> list[str]:
    """Those of the `count` most common English words that lie within two slips, but for the word and its stem."""
    near = process.extract(word, english_by_rank()[:count], scorer=OSA.distance, score_cutoff=2, limit=None)
    return [other for other, *_ in near if not word.startswith(other)]


def _cased_like(letter: str, model: str) -> str:
    cased = letter.upper() if model.isupper() else letter.lower()
    return cased if len(cased) == len(letter) else letter
