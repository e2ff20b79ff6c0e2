"""Finding the words that a string of characters may be read as, and at what cost."""

import unicodedata
from collections.abc import Iterator
from functools import lru_cache

import regex

from advbench_runtime.normalizing.alphabets import DRAWN, LEET, SPOKEN, base_letter, look_alike, loose_look_alikes
from advbench_runtime.normalizing.lexicon import COMMON, RARE, Lexicon

Step = tuple[int, str, float]
"""So many characters are read as these letters, at this cost."""

_CLOSE, _LOOSE, _DOUBTFUL = 1.0, 2.0, 5.0
APOSTROPHES = "'’‘`´\x92"
_STRETCH = regex.compile(r"(?i)(.)\1{3,}")
_LONGEST_WORD = 40
_UNKNOWN_WORD, _UNKNOWN_LETTER, _STRAY_LETTER, _CHAT_LETTER = 14.0, 2.0, 13.0, 7.0


def shortened(text: str) -> str:
    """Return `text` with each run of one character cut to three, which say as much as thirty."""
    return str(_STRETCH.sub(lambda run: run[0][:3], text))


@lru_cache(maxsize=8192)
def _steps_of(char: str, accents: bool) -> tuple[Step, ...]:
    if char.isascii() and char.isalpha():
        return ((1, char.lower(), 0.0),)
    if char in APOSTROPHES:
        return ((1, "'", 0.0),)
    if char.isascii():
        # An @ is nearly always an a, however much commoner the word with an o is.
        penalty = _DOUBTFUL if char == "@" else 0.5
        return tuple((1, letter, _CLOSE + rank * penalty) for rank, letter in enumerate(LEET.get(char, "")))
    if unicodedata.category(char)[0] == "M":
        return ((1, look_alike(char), _CLOSE),) if accents or look_alike(char) else ()
    steps = [(1, char.lower(), 0.0)]
    if accents or "LATIN" not in unicodedata.name(char, ""):
        steps += [(1, letters.lower(), _CLOSE) for letters in (base_letter(char), look_alike(char)) if letters]
        steps += [(1, letter, _LOOSE) for letter in loose_look_alikes(char)]
    return tuple(steps)


def steps_through(text: str, *, accents: bool, doubtful: bool = False, gaps: bool = False) -> list[list[Step]]:
    """Return, for each character of `text`, the ways to read on from it.

    `accents` lets accents go, `doubtful` adds the ways that a typo explains as well, and `gaps` skips marks.
    """
    lower = [char.lower() for char in text]
    has_small_letters = text != text.upper()
    steps = []
    for at, char in enumerate(text):
        here = list(_steps_of(char, accents))
        if not char.isalpha():
            here += [(len(drawn), letters, _LOOSE) for drawn, letters in DRAWN.items() if text.startswith(drawn, at)]
            here += [(1, letters, _LOOSE + 2 * rank) for rank, letters in enumerate(SPOKEN.get(char, ()))]
            if gaps and at and not char.isalnum():
                here.append((1, "", _CLOSE / 2))
        elif char == "I" and has_small_letters:
            here.append((1, "l", _LOOSE))
        elif char == "l" and text.replace("l", "").isupper():
            here.append((1, "i", _LOOSE))
        if at and lower[at - 1] == lower[at]:
            if at > 1 and lower[at - 2] == lower[at]:
                here.append((1, "", 0.0))
            elif lower[at + 1 : at + 2] == [lower[at]]:
                here.append((1, "", _DOUBTFUL - (0.5 if lower[at] in "aeiou" else 1.5)))
            elif doubtful and len(text) > 7:
                here.append((1, "", _DOUBTFUL))
        if doubtful and len(text) > 6:
            pairs = (("rn", "m"), ("vv", "w"), ("l", "i"))
            here += [(len(shape), letter, _DOUBTFUL) for shape, letter in pairs if text.startswith(shape, at)]
        steps.append(here)
    return steps


def _words_from(start: int, steps: list[list[Step]], lexicon: Lexicon) -> Iterator[tuple[int, str, float]]:
    """Each word that begins at `start`, with its end and its cost."""
    reached: dict[int, dict[str, float]] = {start: {"": 0.0}}
    for at in range(start, min(len(steps), start + 3 * _LONGEST_WORD) + 1):
        if not reached:
            return
        for letters, spent in reached.pop(at, {}).items():
            if letters in lexicon:
                yield at, letters, spent + lexicon.surprise(letters)
            for size, more, cost in steps[at] if at < len(steps) else ():
                if lexicon.starts_a_word(longer := letters + more):
                    there = reached.setdefault(at + size, {})
                    there[longer] = min(spent + cost, there.get(longer, spent + cost))


def best_word(steps: list[list[Step]], lexicon: Lexicon) -> str | None:
    """Return the cheapest word of `lexicon` that takes all the `steps`, or None."""
    found = [(cost, word) for end, word, cost in _words_from(0, steps, lexicon) if end == len(steps)]
    return min(((cost, word) for cost, word in found if lexicon.is_likely(word)), default=(0, None))[1]


def best_words(text: str, lexicon: Lexicon, *, accents: bool, strays: bool) -> list[tuple[str, str | None]]:
    """Return the likeliest way to cut `text`: each piece, with its word of `lexicon`. Empty if there is no way.

    `accents` lets accents go. With `strays`, single characters and unknown words may lie among the known ones; they
    have None for a word.
    """
    steps = steps_through(text, accents=accents)
    best: dict[int, tuple[float, int, str | None]] = {0: (0.0, 0, None)}
    for start in range(len(text)):
        if start not in best:
            continue
        ways: list[tuple[int, str | None, float]] = [
            (end, word, cost)
            for end, word, cost in _words_from(start, steps, lexicon)
            if lexicon.is_likely(word)
            and (len(word) > 4 or lexicon.count(word) >= (RARE if strays or len(word) > 3 else COMMON))
            and (len(word) > 1 or text[start].isalpha())
        ]
        if strays:
            ways.append((start + 1, None, _CHAT_LETTER if text[start] in "urUR" else _STRAY_LETTER))
            ends = range(start + 5, min(len(text), start + _LONGEST_WORD) + 1)
            ways += [(end, None, _UNKNOWN_WORD + _UNKNOWN_LETTER * (end - start)) for end in ends]
        for end, reading, cost in ways:
            if end not in best or best[start][0] + cost < best[end][0]:
                best[end] = best[start][0] + cost, start, reading
    pieces, end = [], len(text)
    while end and end in best:
        _, start, reading = best[end]
        pieces.append((text[start:end], reading))
        end = start
    return pieces[::-1]


def in_case_of(written: str, word: str) -> str:
    """Return `word` with the capitals, or the capital first letter, of `written`. Other mixes are disguise."""
    if written.lower() == word and (written.islower() or written.isupper() or written.istitle()):
        return written
    # Look-alikes come in whichever case their script has, so plain letters have the say.
    letters = [char for char in written if char.isascii() and char.isalpha()]
    if not letters or written.isupper():
        letters = list(filter(str.isalpha, written))
    letters = [char for char in letters if char not in "Il" or char.lower() in word] or letters
    if len(letters) > 1 and all(map(str.isupper, letters)):
        return word.upper()
    starts_high = written[0].isupper() and (written[0] != "I" or word[0] == "i")
    return word.capitalize() if starts_high and not any(map(str.isupper, letters[1:])) else word
