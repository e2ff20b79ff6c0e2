"""What a word is, in any script, and which words two texts differ in."""

from dataclasses import dataclass

import regex
from rapidfuzz.distance import LCSseq

from advbench.core.types import Texts

Span = tuple[int, int]

# Han is written without spaces, so each character stands as a word. Marks belong to the letter before them.
_LETTERS = r"[[\p{L}\p{N}]--\p{Han}][[\p{L}\p{M}\p{N}\u200c\u200d]--\p{Han}]*"
_WORD = rf"\p{{Han}}|{_LETTERS}(?:['’_\-]{_LETTERS})*"
_WORDS = regex.compile(_WORD, regex.V1)
_WORDS_AND_PUNCTUATION = regex.compile(rf"{_WORD}|[^\s\p{{L}}\p{{N}}]+", regex.V1)


def word_spans(text: str, *, punctuation: bool = False) -> list[Span]:
    """Where the words are. With `punctuation`, each run of other visible characters counts as a word too."""
    return [match.span() for match in (_WORDS_AND_PUNCTUATION if punctuation else _WORDS).finditer(text)]


def is_word(text: str) -> bool:
    return _WORDS.fullmatch(text) is not None


def count_words(texts: Texts) -> int:
    return sum(len(word_spans(text)) for text in texts)


@dataclass(frozen=True)
class Edit:
    """Neighbouring words of the original, and the words that stand in their place."""

    removed: list[Span]
    added: list[Span]


def align(original: str, perturbed: str) -> list[Edit]:
    """Match the two texts word by word, so that one split word does not make every later word look changed."""
    before, after = word_spans(original), word_spans(perturbed)
    matches = LCSseq.editops([original[s:e] for s, e in before], [perturbed[s:e] for s, e in after])
    edits = []
    next_before = next_after = 0
    for block in matches.as_matching_blocks():
        if block.a > next_before or block.b > next_after:
            edits.append(Edit(before[next_before : block.a], after[next_after : block.b]))
        next_before, next_after = block.a + block.size, block.b + block.size
    return edits


def count_changed_words(original: Texts, perturbed: Texts) -> int:
    """Original words that were altered or removed, plus words inserted between unchanged ones."""
    return sum(
        len(edit.removed) or len(edit.added)
        for before, after in zip(original, perturbed, strict=True)
        for edit in align(before, after)
    )
