"""Other ways to write a character: Unicode's confusables (UTS 39), and its styled alphabets."""

import json
import unicodedata
from collections import defaultdict
from contextlib import suppress
from functools import cache
from pathlib import Path
from string import ascii_letters

from advbench.core.files import packaged_file
from advbench.core.identity import file_digest
from advbench.language.lexicon import script_of

# Scripts that common fonts cover, the best likenesses first. In another, a look-alike would show as an empty box.
_SCRIPTS = ("CYRILLIC", "GREEK", "LATIN", "ARMENIAN", "ARABIC", "HEBREW", "KATAKANA", "HIRAGANA", "CJK", "KANGXI")
# Unicode lists these too, but they look wrong in most fonts, or lose the dots that tell Arabic letters apart.
_POOR_LIKENESSES = ("TURNED", "HOOK", "BLACKLETTER", "PAMPHYLIAN", "HANDLE", "DOTLESS", "GHUNNA", "MAKSURA", "SIGMA")
# Unicode does not list these pairs of Latin and Cyrillic letters, but people take one for the other.
_HOMELY = ("kк", "mм", "tт", "mт", "bв", "hн", "nп", "uи", "bь")
_STYLED_BLOCKS = (range(0x24B6, 0x24EA), range(0xFF10, 0xFFA0), range(0x1D400, 0x1D800))
_STYLES = (
    "FULLWIDTH",
    "HALFWIDTH",
    "CIRCLED",
    "MATHEMATICAL BOLD",
    "MATHEMATICAL SANS-SERIF ITALIC",
    "MATHEMATICAL BOLD SCRIPT",
    "MATHEMATICAL DOUBLE-STRUCK",
    "MATHEMATICAL MONOSPACE",
    "MATHEMATICAL ITALIC",
    "MATHEMATICAL BOLD ITALIC",
    "MATHEMATICAL SANS-SERIF",
    "MATHEMATICAL SANS-SERIF BOLD",
    "MATHEMATICAL SANS-SERIF BOLD ITALIC",
    "MATHEMATICAL SCRIPT",
    "MATHEMATICAL FRAKTUR",
    "MATHEMATICAL BOLD FRAKTUR",
)
_USUAL_STYLES = 8
# Alphabets of one case, by their letters' names. Two regional indicators may show as a flag unless kept apart,
# so the bare ones that people also write are the last style of all.
_CAPITALS = (
    ("REGIONAL INDICATOR SYMBOL LETTER", "\u200b"),
    ("LATIN LETTER SMALL CAPITAL", ""),
    ("SQUARED LATIN CAPITAL LETTER", ""),
    ("NEGATIVE SQUARED LATIN CAPITAL LETTER", ""),
    ("NEGATIVE CIRCLED LATIN CAPITAL LETTER", ""),
)


def _confusables_file() -> Path:
    return packaged_file("confusable-homoglyphs", "3.3.1", "confusable_homoglyphs/confusables.json")


@cache
def confusables_revision() -> str:
    """Return a name for the exact table of confusables, to stamp on results."""
    return f"confusable-homoglyphs@{file_digest(_confusables_file())[:12]}"


@cache
def _confusables() -> dict[str, set[str]]:
    """The file links each character to its class's prototype and back, with direction marks around some."""
    links: dict[str, set[str]] = defaultdict(set)
    for character, others in json.loads(_confusables_file().read_text(encoding="utf-8")).items():
        links[character.strip("\u200e")] |= {other["c"].strip("\u200e") for other in others}
    return dict(links)


@cache
def lookalikes(letter: str) -> list[str]:
    """Return the letters of the same case and direction that look like `letter`, the most convincing first."""
    links = _confusables()
    near = links.get(letter, set())
    alike = near.union(*(links.get(other, ()) for other in near)) - {letter}
    fitting = [other for other in alike if len(other) == 1 and _can_stand_for(other, letter)]
    # Low code points are each script's everyday letters.
    fitting.sort(key=lambda other: (not other.isascii(), ord(other) > 0x45F, _SCRIPTS.index(script_of(other)), other))
    homely = [pair.replace(letter, "") for pair in _HOMELY if letter in pair]
    return list(dict.fromkeys([*fitting, *homely] if letter.isascii() else [*homely, *fitting]))


def _can_stand_for(other: str, letter: str) -> bool:
    if script_of(other) not in _SCRIPTS or ord(other) > 0xFFFF:
        return False
    if any(sign in unicodedata.name(other) for sign in _POOR_LIKENESSES):
        return False
    if script_of(letter) in ("CJK", "KATAKANA", "HIRAGANA"):
        return True
    # What normalizes to another character is a styled letter, or a form for one place in an Arabic word.
    is_plain = unicodedata.normalize("NFKC", other) == other
    return is_plain and all(kind(other) == kind(letter) for kind in (unicodedata.category, unicodedata.bidirectional))


@cache
def styled_alphabets() -> list[dict[int, str]]:
    """Return a table for `str.translate` for each style, the most usual first."""
    tables: dict[str, dict[int, str]] = {style: {} for style in _STYLES}
    for styled in (chr(code) for block in _STYLED_BLOCKS for code in block):
        plain, name = unicodedata.normalize("NFKC", styled), unicodedata.name(styled, "")
        for style, table in tables.items():
            rest = name.removeprefix(f"{style} ")
            if rest != name and rest.startswith(("LATIN", "KATAKANA", "CAPITAL", "SMALL", "DIGIT")) and plain.isalnum():
                table.setdefault(ord(plain), styled)
    usual, rare = list(tables.values())[:_USUAL_STYLES], list(tables.values())[_USUAL_STYLES:]
    return [*usual, *(_capitals(*style) for style in _CAPITALS), *rare, _capitals(_CAPITALS[0][0], "")]


def _capitals(name: str, suffix: str) -> dict[int, str]:
    table = {}
    for letter in ascii_letters:
        # There is no small capital X.
        with suppress(KeyError):
            table[ord(letter)] = unicodedata.lookup(f"{name} {letter.upper()}") + suffix
    return table
