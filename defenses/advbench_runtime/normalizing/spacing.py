"""Spaces and marks that were put into words."""

from operator import add
from string import ascii_lowercase, punctuation

import regex

from advbench_runtime.normalizing.effort import Effort
from advbench_runtime.normalizing.gluing import PREFIXES, SUFFIXES
from advbench_runtime.normalizing.lexicon import COMMON, FREQUENT, FUNCTION_WORDS, RARE, Lexicon
from advbench_runtime.normalizing.matching import (
    APOSTROPHES,
    best_word,
    best_words,
    in_case_of,
    shortened,
    steps_through,
)
from advbench_runtime.normalizing.slips import Sign

_PUNCTUATION = punctuation + "“”‘’…«»"
_LETTER = r"[[\p{Latin}\p{Greek}\p{Cyrillic}\p{Armenian}\p{Cherokee}0-9@$]--\p{M}]\p{M}{0,2}"
_INSIDE = r"[\p{L}\p{M}\p{N}@$]"
_GAP = r"[^\p{L}\p{M}\p{N}\s,;:'’@$]{0,2}\s{1,4}(?:[^\p{L}\p{M}\p{N}\s'’@$]{1,2}\s{1,2})?"
# One run keeps one gap, since a wider one is how people set spaced words apart.
_SPACED = regex.compile(
    r"(?P<before>(?<=\S) {2,8})?"
    rf"(?<!{_INSIDE}|{_INSIDE}[^\s\w]|\s['’](?=[sdm] ))(?P<letter>{_LETTER})(?P<gap>{_GAP})"
    rf"(?:(?:(?P<letter>[!|'’])(?P=gap))?(?P<letter>{_LETTER})(?P=gap))+(?:(?P<letter>[!|'’])(?P=gap))?"
    rf"(?P<letter>{_LETTER})(?!{_INSIDE}|[.\-/&]{_INSIDE})"
    r"(?P<after> {2,8}(?=\S))?",
    regex.V1,
)
_NUMBERED = regex.compile(r"\b\d{2,}\b|^\d-|-\d$")
# Brackets as in "reason(s)", an apostrophe as in "Xi'an", a lost character, and a slash as in "friend/s" and "s/he".
_MEANT_MARKS = regex.compile(r"[(\[{]\p{L}|\p{L}[)\]}]|^\p{L}+['’]\p{L}+$|[?\\]|\*\*|[/\"]s$|^\w/")
_HALVES = regex.compile(r"\W*(\p{L}+) (\p{L}+)\W*")


def join_spaced_letters(text: str, lexicon: Lexicon, effort: Effort) -> str:
    """Return `text` with runs of spaced letters joined into words of `lexicon`, counting the work in `effort`."""

    def joined(run: regex.Match) -> str:
        effort.spell(len(run.captures("letter")))
        words = spelt_out(run.captures("letter"), run["gap"], lexicon)
        return f"{' ' * bool(run['before'])}{words}{' ' * bool(run['after'])}" if words else str(run[0])

    return str(_SPACED.sub(joined, text))


def spelt_out(letters: list[str], gap: str, lexicon: Lexicon) -> str | None:
    """Return the words that `letters` with a `gap` between them spell, or None for a list, a sum or initials."""
    text = shortened("".join(letters))
    alphabetic = sum(letter[0].isalpha() for letter in letters)
    is_sum = gap.strip() in tuple("+*/=<>") and gap != gap.strip() and len(letters) < 4
    is_initials = gap == ". " and text.isupper() and len(letters) < 4
    if is_sum or is_initials or text.lower() in ascii_lowercase or len(set(text)) < 2 or 3 * alphabetic < len(letters):
        return None
    # Russian and Greek have words of one letter, and many letters that look Latin.
    is_foreign = not regex.search(r"\p{Latin}", text)
    if is_foreign and len(letters) < 5:
        return None
    # Spaced German keeps its umlauts: accents go only where the letters are then one common English word.
    whole = best_word(steps_through(text, accents=True), lexicon)
    accents = whole is not None and len(whole) > 3 and lexicon.count(whole) >= COMMON
    pieces = [(text, None)] if is_foreign else best_words(text, lexicon, accents=accents, strays=True)
    words = [_spelt_word(piece, word, gap, lexicon) for piece, word in pieces]
    has_strays = any(gap in word for word in words) or any(len(piece) == 1 and not word for piece, word in pieces)
    has_long_word = any(len(word) > 2 and gap not in word for word in words)
    is_spelt = len(words) < len(letters) and (not has_strays or (has_long_word and (gap.isspace() or len(letters) > 5)))
    return " ".join(words) if is_spelt else None


def _spelt_word(piece: str, word: str | None, gap: str, lexicon: Lexicon) -> str:
    if word is None:
        is_list = list(piece) == sorted(set(piece)) or 2 * sum(map(str.isdigit, piece)) >= len(piece)
        return gap.join(piece) if is_list else piece
    is_initials = piece.isupper() and len(piece) < 5 and not lexicon.is_plain(word)
    return gap.join(piece) if is_initials else in_case_of(piece, word)


def join_halves(tokens: list[str], lexicon: Lexicon) -> dict[int, Sign]:
    """Return the places of the tokens that make one word with the next, and what each shows."""
    bare = [token.strip(_PUNCTUATION).lower() for token in tokens]
    fitting = (at for at, pair in enumerate(map(add, bare, bare[1:])) if pair in lexicon)
    return {
        at: Sign.SLIP if bare[at] in lexicon or bare[at + 1] in lexicon else Sign.DISGUISE
        for at in fitting
        if _are_halves(tokens[at], tokens[at + 1], lexicon)
    }


def _are_halves(left: str, right: str, lexicon: Lexicon) -> bool:
    """One must be odd alone, and the whole likelier."""
    if not (found := _HALVES.fullmatch(f"{left} {right}")) or left[0] in "'’" or right[-1] == "*":
        return False
    first, second = found[1].lower(), found[2].lower()
    whole = found[1] + found[2]
    if not (whole.islower() or whole.istitle() or (whole.isupper() and len(whole) > 4)):
        return False
    if len(whole) == 2:
        return whole.lower() in FUNCTION_WORDS and first != "u"
    word = first + second
    if not lexicon.is_likely(word) or lexicon.is_name(word) or (len(word) < 5 and lexicon.count(word) < FREQUENT):
        return False
    odd = [half for half in (first, second) if _is_odd(half, lexicon)]
    if len(odd) == 1 and len(odd[0]) == 1:
        # In chat, and where apostrophes are lost, these letters are words.
        odds = 1 if odd[0] in "bcdkmnrstvxy" and (word not in FUNCTION_WORDS or word == "your") else 30
        return odds * lexicon.count(word) > lexicon.count(second if odd[0] == first else first)
    least = COMMON if len(word) < 7 or (first in lexicon and second in lexicon) else 0
    return bool(odd) and lexicon.count(word) >= max(least, *map(lexicon.count, odd))


def _is_odd(half: str, lexicon: Lexicon) -> bool:
    if len(half) == 1:
        return half not in "aiu"
    if half in ("ur", "ya", "ll", "ve"):
        return False
    return lexicon.count(half) < RARE or (len(half) < 4 and not lexicon.is_plain(half))


def across_marks(core: str, pieces: list[str], lexicon: Lexicon) -> str | None:
    """Return the word that the `pieces` of `core` make, as in "ter.rible". None for "well-known" and "and/or"."""
    lower = [piece.lower() for piece in pieces]
    if core.count("-") == len(pieces) - 1 == 1 and (
        lower[0] in PREFIXES or lower[1] in SUFFIXES or lexicon.is_plain(lower[1])
    ):
        return None
    if _MEANT_MARKS.search(core):
        return None
    letters = "".join(pieces)
    if len(pieces) == 2 and (not (letters[1:].islower() or (letters.isupper() and len(letters) > 4))):
        return None
    is_contraction = "'".join(lower) in lexicon or (core[-2] in APOSTROPHES and lower[-1] in "st")
    if is_contraction or 2 * sum(map(str.isalpha, letters)) <= len(letters) or _NUMBERED.search(core):
        return None
    readings = (best_word(steps_through(piece, accents=True), lexicon) for piece in pieces)
    are_words = all(word and not _is_odd(word, lexicon) for word in readings)
    if are_words and not (regex.fullmatch(r"\p{L}\p{Ll}*[._]\p{Ll}+", core) and FUNCTION_WORDS.issuperset(lower)):
        return None
    word = best_word(steps_through(core, accents=True, gaps=True), lexicon)
    return in_case_of(core, word) if word and len(word) > 2 and not lexicon.is_name(word) else None
