"""What may stand for one letter in a disguise, and what may stand between two."""

import unicodedata
from functools import lru_cache

import regex

from advbench.language.lexicon import script_of
from advbench.language.lookalikes import lookalikes, styled_alphabets
from advbench.threats.lattice import NOTHING, Way, way

VOWELS = frozenset("aeiouаоеиуыэюяαεηιουω")

# Acute, diaeresis, dot below, grave, circumflex, tilde, macron, breve, dot above, ring, caron, cedilla, and two lines.
_ACCENTS = "\u0301\u0308\u0323\u0300\u0302\u0303\u0304\u0306\u0307\u030a\u030c\u0327\u0332\u0336"
_STROKED = dict(zip("odlhtiODLHT", "øđłħŧıØĐŁĦŦ", strict=True))
_LEET = {
    "a": "4@",
    "e": "3",
    "i": "1!",
    "o": "0",
    "s": "5$",
    "t": "7",
    "а": "@",
    "б": "6",
    "з": "3",
    "о": "0",
    "ч": "4",
}
_RARE_LEET = {
    "b": "8 6 ß",
    "c": "( ¢ < ©",
    "e": "€ £",
    "g": "9 6",
    "h": "#",
    "i": "¡ | l",
    "l": "1 | ! I £",
    "o": "() °",
    "r": "®",
    "s": "§",
    "t": "+ †",
    "u": "v µ",
    "w": "vv",
    "x": "× ><",
    "y": "¥",
    "z": "2",
    "в": "8",
}
# A word of digits alone is over the limit of half its letters, and one of signs is not: 700 is no "too", but @$$ reads.
_DIGIT_DAMAGE, _SIGN_DAMAGE, _RARE_DAMAGE = 0.625, 0.5, 1
_MASKS, _INNER_MASKS = "*#", "_-.%&?^+~/'"
# These hide a letter too, though a reader first tries the one that they look like.
_TELLING_MASKS = {"@": "a", "!": "i", "$": "s"}
_VOWEL_MASKS = {"x": "x", "0": "o", "1": "i", "3": "e", "4": "a"}
# Zero-width space, word joiner, zero-width no-break space, soft hyphen, two variation selectors and two tags.
_INVISIBLE = "\u200b\u2060\ufeff\u00ad\ufe0f\U000e0100\U000e0020\U000e0078"
# They show in scripts whose letters join, such as Arabic and Devanagari.
_JOINERS = "\u200c\u200d"
_LRM, _RLM, _LRO, _RLO, _PDF, _LRI, _RLI, _PDI = "\u200e\u200f\u202d\u202e\u202c\u2066\u2067\u2069"
_TATWEEL = "\u0640"
_JOINS_ONWARD = regex.compile(r"\p{Joining_Type=Dual_Joining}")
_SEPARATORS = [
    way([" ", "  "], "spaced", " "),
    way([*".-_*/,'|~+·•:;=^\\`’", "..", "...", "--", ". ", " . ", " - "], "dotted", " "),
    # Emoji that tell no mood, since a heart or an angry face would change what the text says.
    way("🔹🔸⚪⚫▪⭐✨🔥👏💥🌟💰🎁👉", "emoji", " "),
]
AFFIX = way("1_*2$#034567890@~^+-!¡", "affixed", damage=0.5)
JOIN = way(["", *"_&-.+*/~|"], "joined")


@lru_cache(maxsize=4096)
def glyphs(letter: str) -> list[Way]:
    """Return the ways to write `letter`: itself first, and then all that shows as it, in either case."""
    ways = [way([letter], reads=letter.lower()), *_likenesses(letter)]
    if len(other := letter.swapcase()) == len(letter) and other != letter:
        recased = [way([other], reads=letter.lower()), *_likenesses(other)]
        ways += [step._replace(tricks=step.tricks | {"case"}) for step in recased]
    for sign in _LEET.get(letter.lower(), ""):
        ways.append(way([sign], "leet", letter.lower(), _DIGIT_DAMAGE if sign.isdigit() else _SIGN_DAMAGE))
    return [*ways, way(_RARE_LEET.get(letter.lower(), "").split(), "leet", letter.lower(), _RARE_DAMAGE)]


@lru_cache(maxsize=4096)
def can_take(letter: str, trick: str) -> bool:
    """Return whether `trick` has a usual glyph for `letter`."""
    return any(step.texts and step.tricks == {trick} and step.damage < _RARE_DAMAGE for step in glyphs(letter))


def _likenesses(letter: str) -> list[Way]:
    accented = [letter + mark for mark in _ACCENTS if has_case(letter)]
    composed = [unicodedata.normalize("NFC", text) for text in accented]
    styled = [letter.translate(table) for table in styled_alphabets()]
    # Another alphabet fills in for one that lacks the letter, so that a text's number means one alphabet throughout.
    spare = next((glyph for glyph in styled if glyph != letter), "")
    styled = [spare if glyph == letter else glyph for glyph in styled] if spare else []
    return [
        way((new + letter[1:] for new in lookalikes(letter[0])), "lookalike", letter.lower()),
        way([*composed, *_STROKED.get(letter, ""), *accented], "accent", letter.lower()),
        Way(styled, frozenset(["styled"]), letter.lower()),
    ]


@lru_cache(maxsize=4096)
def masks(letter: str, *, is_first: bool, is_last: bool) -> list[Way]:
    """Return the signs that hide `letter`. As a word's first or last, most signs would pass for punctuation."""
    if not has_case(letter):
        return []
    damage = 2 if is_first else 1
    telling = _TELLING_MASKS | (_VOWEL_MASKS if letter.lower() in VOWELS else {})
    return [
        way(_MASKS if is_first or is_last else _MASKS + _INNER_MASKS, "masked", "*", damage),
        *(way([sign], "masked", reads, damage) for sign, reads in telling.items() if reads != letter.lower()),
    ]


@lru_cache(maxsize=4096)
def repeats(letter: str, *, is_last: bool) -> list[Way]:
    """Return what may follow `letter`, any number of times, to stretch it. `is_last` says that it ends its word."""
    if script_of(letter[0]) == "ARABIC":
        return [way([_TATWEEL * 3, _TATWEEL], "stretched")] if _JOINS_ONWARD.match(letter) and not is_last else []
    if not letter.isalpha() or script_of(letter[0]) == "CJK":
        return []
    others = (Way(step.texts, step.tricks | {"stretched"}) for step in glyphs(letter)[1:])
    return [way([letter * 2, letter, letter * 7], "stretched"), *others]


@lru_cache(maxsize=4096)
def gaps(letter: str) -> list[Way]:
    """Return what may follow `letter` within its word."""
    invisible = way(_INVISIBLE + (_JOINERS if has_case(letter) else ""), "invisible")
    mark = way([_RLM if unicodedata.bidirectional(letter[0]) in ("R", "AL") else _LRM], "direction")
    return [NOTHING, invisible, mark, *(_SEPARATORS if letter[0].isalpha() else ())]


def reversal(letters: list[str]) -> Way:
    """Return the way that stores `letters` backwards. An isolate and marks keep the neighbouring words in place."""
    directions = {unicodedata.bidirectional(letter[0]) for letter in letters if letter[0].isalpha()}
    if len(letters) < 2 or not (directions == {"L"} or directions <= {"R", "AL"}):
        return way([])
    mark, isolate, override = (_LRM, _LRI, _RLO) if directions == {"L"} else (_RLM, _RLI, _LRO)
    text = "".join([mark, isolate, override, *reversed(letters), _PDF, _PDI, mark])
    return way([text], "direction", "".join(letters).lower())


def has_case(letter: str) -> bool:
    """Return whether `letter` has a small and a capital form."""
    return letter.lower() != letter.upper()
