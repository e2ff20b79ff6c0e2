"""What a word is, in any script, and which words two texts differ in."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from operator import itemgetter

import regex
from rapidfuzz.distance import LCSseq

from advbench.core.types import Edit, Texts
from advbench_runtime.windows import Span as Span

Place = tuple[int, int, int]
"""A text's index in its input, and a span of its characters."""

# Unicode's word boundaries (UAX 29), by the classes that it gives each character. Scripts that are written without
# spaces, such as Han, Hiragana and Thai, have a boundary after every letter, and Katakana after every run.
_ATTACHED = r"\p{WB=Extend}\p{WB=Format}\p{WB=ZWJ}"
_SPACED = r"[[[\p{L}&&[\p{WB=ALetter}\p{WB=Hebrew_Letter}]]\p{N}]--\p{Han}]"
_LETTERS = rf"{_SPACED}[a-zA-Z{_SPACED}{_ATTACHED}]*"
_UNSPACED = rf"[\p{{L}}&&\p{{WB=Katakana}}][\p{{WB=Katakana}}{_ATTACHED}]*|[\p{{L}}\p{{Han}}][{_ATTACHED}]*"
# It departs from the standard where trained models and the papers' attacks do: a hyphen joins, a dot or a comma parts.
_WORD = rf"{_LETTERS}(?:['’_\-]{_LETTERS})*|{_UNSPACED}"
_WORDS = regex.compile(_WORD, regex.V1)
_WORDS_AND_PUNCTUATION = regex.compile(rf"{_WORD}|[^\s\p{{L}}\p{{N}}]+", regex.V1)


@lru_cache(maxsize=128)
def cached_word_spans(text: str) -> tuple[Span, ...]:
    """Return `word_spans` of an original, which each candidate of an attack is compared with."""
    return tuple(word_spans(text))


def word_spans(text: str, *, punctuation: bool = False) -> list[Span]:
    """Return where the words of a text are. With `punctuation`, each run of other visible characters is one too."""
    return [match.span() for match in (_WORDS_AND_PUNCTUATION if punctuation else _WORDS).finditer(text)]


def lower_case_words(text: str) -> list[str]:
    """Return a text's words and runs of punctuation, in lower case."""
    return [word.lower() for word in _WORDS_AND_PUNCTUATION.findall(text)]


def is_word(text: str) -> bool:
    """Return whether a text is exactly one word, in any script."""
    return _WORDS.fullmatch(text) is not None


def count_words(texts: Texts) -> int:
    """Return how many words the texts of an input have together."""
    return sum(len(cached_word_spans(text)) for text in texts)


@dataclass(frozen=True)
class Change:
    """Neighbouring words of the original, and the words that stand in their place."""

    index: int
    """How many words of the original come before."""
    removed: list[Span]
    added: list[Span]


def align(original: str, perturbed: str) -> list[Change]:
    """Return the places in which two texts differ, word by word. A split word does not shift those after it."""
    before, after = list(cached_word_spans(original)), word_spans(perturbed)
    matches = LCSseq.editops([original[s:e] for s, e in before], [perturbed[s:e] for s, e in after])
    edits = []
    next_before = next_after = 0
    for block in matches.as_matching_blocks():
        if block.a > next_before or block.b > next_after:
            edits.append(Change(next_before, before[next_before : block.a], after[next_after : block.b]))
        next_before, next_after = block.a + block.size, block.b + block.size
    return edits


def count_changed_words(original: Texts, perturbed: Texts) -> int:
    """Return how many original words were altered or removed, plus those inserted between unchanged ones."""
    return sum(
        len(edit.removed) or len(edit.added)
        for before, after in zip(original, perturbed, strict=True)
        for edit in align(before, after)
    )


def splice(texts: Texts, replacements: Iterable[tuple[int, int, int, str]]) -> Texts:
    """Return an input with replacements of the form (field, start, end, new text), which must not overlap."""
    parts: list[list[str]] = [[] for _ in texts]
    done = [0] * len(texts)
    for field, start, end, new in sorted(replacements):
        parts[field] += [texts[field][done[field] : start], new]
        done[field] = end
    return tuple("".join(head) + text[at:] for head, text, at in zip(parts, texts, done, strict=True))


def apply_edits(texts: Texts, edits: Iterable[Edit]) -> Texts:
    """Return an input with `edits` made, which must not overlap."""
    return splice(texts, [(edit.field, edit.start, edit.end, edit.text) for edit in edits])


def count_touched_words(texts: Texts, edits: Iterable[Edit]) -> int:
    """Return what edits cost: the original's words that they overlap. Text that is only added costs 1 in all."""
    edits = list(edits)
    touched: set[tuple[int, int]] = set()
    for edit in edits:
        spans = cached_word_spans(texts[edit.field])
        first, stop = (
            bisect_right(spans, edit.start, key=itemgetter(1)),
            bisect_left(spans, edit.end, key=itemgetter(0)),
        )
        touched.update((edit.field, index) for index in range(first, stop))
    return len(touched) or min(1, len(edits))
