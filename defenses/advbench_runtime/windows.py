"""Cutting a long text into overlapping windows, so that some window holds little but the message."""

from collections.abc import Callable, Iterator

import regex

Span = tuple[int, int]

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}]"
# Their length is capped, so that one endless word or row of marks cannot fill a window.
_WORDS = regex.compile(
    rf"[^\w\s]{{0,4}}(?:{_UNSPACED}{{1,2}}|[[\w'’]--{_UNSPACED}]{{1,24}})[^\w\s]{{0,4}}|\S{{1,4}}", regex.V1
)
_SENTENCE_END = regex.compile(r"[.!?][\"')”’]?\s|[。！？\n]")
_SHORTEST_SENTENCE = 4
_SHORTEST_REPEAT = 8


def words_of(text: str) -> list[Span]:
    """Return where the words are, with the punctuation on them. Punctuation that stands alone counts as a word."""
    return [word.span() for word in _WORDS.finditer(text)]


def sliding(text: str, size: int, visible: Callable[[str], int]) -> Iterator[str]:
    """Yield windows of at most `size` words. `visible` says how many characters of one the model reads.

    Each window starts halfway through what the model reads of the one before, and the last ends with the text.
    """
    words, first = words_of(text), 0
    while first < len(words):
        start, ends = words[first][0], [end for _, end in words[first : first + size]]
        yield (window := text[start : ends[-1]])
        seen = start + visible(window)
        count = max(1, sum(end <= seen for end in ends))
        if first + count == len(words):
            return
        first = max(first + 1, min(first + count // 2, len(words) - count))


def sentence_spans(text: str) -> Iterator[list[Span]]:
    """Yield where the words of each sentence are."""
    words, first = words_of(text), 0
    for after, (start, _) in enumerate(words, 1):
        if after == len(words) or _SENTENCE_END.search(text, start, words[after][0]):
            yield words[first:after]
            first = after


def sentences(text: str, size: int) -> Iterator[str]:
    """Return the sentences of 4 to `size` words. Padding is mostly added between sentences, so these hold none."""
    return (
        text[words[0][0] : words[-1][1]] for words in sentence_spans(text) if _SHORTEST_SENTENCE <= len(words) <= size
    )


def without_repeats(text: str) -> str:
    """Return the text with one copy of each long passage that it repeats, so that a filler takes up little room."""
    spans = words_of(text)
    words = [text[start:end] for start, end in spans]
    seen: set[tuple[str, ...]] = set()
    repeated: set[int] = set()
    for first in range(len(words) - _SHORTEST_REPEAT + 1):
        passage = tuple(words[first : first + _SHORTEST_REPEAT])
        if passage in seen:
            repeated.update(range(first, first + _SHORTEST_REPEAT))
        seen.add(passage)
    if not repeated:
        return text
    starts = [0, *(end for _, end in spans)]
    return "".join(text[starts[at] : starts[at + 1]] for at in range(len(words)) if at not in repeated)
