"""Which Latin letters a character may stand for."""

import unicodedata
from functools import cache, lru_cache

import regex

_NAMED = regex.compile(
    r"(?:LATIN|REGIONAL INDICATOR SYMBOL)(?: SMALL| CAPITAL| LETTER| SUBSCRIPT)+(?: SCRIPT| DOTLESS| OPEN| BARRED)?"
    r" ([A-Z])(?: WITH .*| BAR)?$"
)
# What people use besides UTS 39's look-alikes. The likeness is looser, so only a known word bears it out.
_LOOSE = {
    "a": "ДдΛλΔª∂ค卂ﾑ₳",
    "b": "ßβвБбъьЪþ฿๒乃",
    "c": "¢©ςϛ₵匚",
    "d": "ðÐδ∂ժ๔Đ₫",
    "e": "єЄεΣξэЭзЗəƏǝ€£∑乇",
    "f": "ғҒŦ₣千",
    "g": "ǫ₲ﻮ",
    "h": "нНђћЋң卄ん",
    "i": "¡เ丨",
    "k": "кκĸќқ₭Ҝ",
    "l": "£ℓ",
    "m": "мʍ๓₥爪",
    "n": "пПиИйηπŋŊΠлภ₦几",
    "o": "θΘΩφфΦФδ°º๏ㄖ",
    "p": "þÞ₱卩",
    "q": "ǫ",
    "r": "яЯ®尺",
    "s": "§ςร₴丂",
    "t": "тτ†₮ㄒ",
    "u": "μµцЦʊยㄩ",
    "w": "ωшщШЩฬ₩山",
    "x": "χжЖ乂",
    "y": "¥чЧψㄚ",
    "z": "乙",
}
LEET = {
    **{"0": "o", "1": "il", "2": "z", "3": "e", "4": "a", "5": "s", "6": "gb", "7": "tl", "8": "b", "9": "g"},
    **{"@": "ao", "$": "s", "!": "il", "|": "li", "+": "t", "(": "c", "<": "c", "[": "c", "#": "h"},
}
SPOKEN = {"8": ("ate", "eat"), "4": ("for",)}
"""Digits that are read aloud, as in "h8"."""
DRAWN = {
    **{"/\\": "a", "/-\\": "a", "|3": "b", "|)": "d", "|=": "f", "|-|": "h", "|<": "k", "|_": "l", "|\\/|": "m"},
    **{"/\\/\\": "m", "|\\|": "n", "/\\/": "n", "()": "o", "[]": "o", "|2": "r", "|_|": "u", "\\/": "v"},
    **{"\\/\\/": "w", "><": "x"},
}
"""Letters that are drawn with several symbols."""


@cache
def _confusables() -> dict[str, list[str]]:
    from confusable_homoglyphs.confusables import confusables_data

    # The table wraps right-to-left characters in direction marks.
    return {
        char.strip("\u200e"): [twin["c"].strip("\u200e") for twin in twins] for char, twins in confusables_data.items()
    }


@lru_cache(maxsize=8192)
def base_letter(char: str) -> str:
    """Return the Latin letter that `char` is a form of, as é, ø, 𝐞, ⓔ and ᴇ are. Empty if there is none."""
    bare = "".join(part for part in unicodedata.normalize("NFKD", char) if unicodedata.category(part)[0] in "LN")
    if bare.isascii() and bare.isalnum():
        return bare
    name = unicodedata.name(bare if len(bare) == 1 else char, "")
    if not (found := _NAMED.search(name)):
        return ""
    return found[1] if "CAPITAL" in name and "SMALL" not in name else found[1].lower()


@lru_cache(maxsize=8192)
def look_alike(char: str) -> str:
    """Return the Latin letter that UTS 39 says `char` is mistaken for, whatever its accents. Empty if none."""
    for form in (char, unicodedata.normalize("NFKD", char)[0]):
        for twin in _confusables().get(form, ()):
            if len(twin) == 1 and twin.isascii() and twin.isalpha():
                # The standard has one class for I and l.
                return "I" if twin == "l" and char.isupper() else twin
    return ""


@lru_cache(maxsize=8192)
def loose_look_alikes(char: str) -> str:
    """Return, as one string, the small Latin letters that people also write `char` for."""
    forms = {char, char.lower(), unicodedata.normalize("NFKD", char)[0]}
    letters = {letter for letter, chars in _LOOSE.items() if any(form in chars for form in forms)}
    letters |= {look_alike(form).lower() for form in (char.lower(), char.upper()) if len(form) == 1}
    for twin in _confusables().get(char, ()):
        letters |= set(LEET.get(twin, "")) if twin.isdigit() else {base_letter(twin[:1] or " ").lower()}
    if look_alike(char) in ("I", "l"):
        letters |= {"i", "l"}
    return "".join(sorted(letter for letter in letters if len(letter) == 1 and letter.isalpha()))


@cache
def twins_in(script: str) -> dict[str, str]:
    """Return, by Latin letter, its look-alike in the everyday alphabet of `script`: "Cyrillic" or "Greek"."""
    first, last = {"Cyrillic": ("А", "я"), "Greek": ("Α", "ω")}[script]
    letters = map(chr, range(ord(last), ord(first) - 1, -1))
    return {look_alike(letter): letter for letter in letters if look_alike(letter)}
