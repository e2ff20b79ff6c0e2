"""What a written character, or a few, may stand for, and at what damage to the word.

Damage grows with how seldom a letter is written so, and so with how little the writing says of the word.
"""

from functools import lru_cache
from itertools import permutations
from typing import NamedTuple

from advbench_runtime.normalizing.alphabets import DRAWN, LEET, SPOKEN, base_letter, look_alike, loose_look_alikes

ANY, VOWEL, END = "?", "V", "$"
"""In a reading, these stand for any letter, for any vowel, and for the word's end, perhaps after an s."""
VOWELS = "aeiouyäöüаеиоуыэюяαεηιουω"
HIDDEN, HEARD, SLIP = 1, 2, 3
"""The damage of a letter that is hidden behind a sign or silent, of a spelling by sound, and of a typo."""

Readings = tuple[tuple[str, int], ...]
"""Letters, each with the damage of reading them."""

_SOUND_ALIKE = (
    "c k q ck|x ck ks cs cks|qu kw|f ph th|s z c|g j dg|g q|ch tch sh sch tsh|d t|d th|w wh|h wh|r wr|n kn|"
    "tion sion shun shon|ight ite yte|ough augh o aw|you u|ate ait|ew ow ou oo|ew u|ow o|i y|i l|u v"
)
_END_ALIKE = "m mb mn|ing in n en|er or a ah uh|ed d t|le el ul|ore o oe"
_SPOKEN = SPOKEN | {"2": ("to",)}
_IN_ITALICS = {"т": "m", "и": "u", "п": "n"}
_DRAWN = DRAWN | {"vv": "w"}
STARS = "*#"
_LONG_MASKS, _MASKS = "*-'", "_-.%&?^+~/'@!$"
_VOWEL_MASKS = "x0134"
_LONGEST_MASK = 3


def _by_sound() -> dict[str, dict[str, int]]:
    table: dict[str, dict[str, int]] = {letter: {VOWEL: HEARD} for letter in VOWELS}
    for groups, place in ((_SOUND_ALIKE, ""), (_END_ALIKE, END)):
        for written, meant in (pair for group in groups.split("|") for pair in permutations(group.split(), 2)):
            table.setdefault(written, {})[meant + place] = HEARD
    return table


_BY_SOUND = _by_sound()
LONGEST_GROUP = max(map(len, (*_BY_SOUND, *_DRAWN)))


class Glyph(NamedTuple):
    """One written character."""

    letters: str
    """Those that it is or looks like, the likeliest first."""
    skip: int | None
    """The damage if it stands for nothing. None for a letter, which always stands for something."""


class Glyphs:
    """Reads characters as the letters of `alphabet`."""

    def __init__(self, alphabet: str) -> None:
        self._alphabet = alphabet
        self.vowels = "".join(letter for letter in alphabet if letter in VOWELS)
        self._twins: dict[str, str] = {}
        for letter in alphabet:
            for twin in "" if letter.isascii() else look_alike(letter).lower():
                self._twins[twin] = self._twins.get(twin, "") + letter
        self.of = lru_cache(2**12)(self._of)
        self._skipped = lru_cache(2**14)(self._skip)
        self.readings = lru_cache(2**14)(self._readings)

    def _of(self, char: str) -> Glyph:
        lower = char.lower()
        if lower in self._alphabet:
            latin = "" if char.isascii() else base_letter(lower) + look_alike(char).lower()
            latin += "l" * (char == "I")
        elif char.isascii():
            latin = LEET.get(char, "") + "l" * (char == "!")
        else:
            latin = (base_letter(char) + look_alike(char)).lower() + loose_look_alikes(char)
            latin += _IN_ITALICS.get(lower, "")
        found = lower + latin + "".join(self._twins.get(letter, "") for letter in lower + latin)
        letters = "".join(letter for letter in dict.fromkeys(found) if letter in self._alphabet)
        return Glyph(letters, None if char.isalpha() else HEARD if char.isdigit() else 0)

    def _readings(self, written: str) -> Readings:
        """All that `written` may stand for as a whole."""
        glyphs = list(map(self.of, written))
        found: dict[str, int] = {}

        def offer(meant: str, damage: int) -> None:
            found[meant] = min(damage, found.get(meant, damage))

        for meant, damage in _BY_SOUND.get("".join(glyph.letters[:1] or " " for glyph in glyphs), {}).items():
            offer(meant, damage)
        if written in _DRAWN:
            offer(_DRAWN[written], HIDDEN)
        if len(written) == 2 and all(glyph.letters for glyph in glyphs):
            offer(glyphs[1].letters[0] + glyphs[0].letters[0], SLIP)
        if len(written) == 1:
            for letter in glyphs[0].letters:
                offer(letter, 0 if written.isalpha() or base_letter(written).isalpha() else HIDDEN)
            for meant in _SPOKEN.get(written, ()):
                offer(meant, HIDDEN)
            if written in _VOWEL_MASKS:
                offer(VOWEL, HEARD)
            if written in STARS + _MASKS or (written.isalpha() and not glyphs[0].letters):
                for count in range(1, 1 + (_LONGEST_MASK if written in _LONG_MASKS else 1)):
                    offer(ANY * count, count + (written not in STARS))
        return tuple(found.items())

    def _skip(self, around: str) -> int | None:
        """The damage if the second of three characters stands for nothing, or None if it cannot."""
        before, own, after = (set(self.of(char).letters) for char in around.ljust(3))
        glyph, earlier = self.of(around[1]), self.of(around[0]).letters[:1]
        if own & before:
            return 0 if own & after or glyph.skip == 0 else HIDDEN
        # As in "ea", "aw" and "uh", which spell one vowel.
        if glyph.skip is None and earlier and earlier in VOWELS and glyph.letters and glyph.letters[0] in VOWELS + "hw":
            return HEARD
        return glyph.skip

    def skips(self, string: str) -> list[int | None]:
        """Return for each character the damage if it stands for nothing, or None if it cannot."""
        # Stars hide letters, unless they stand between most of them.
        stars = sum(map(string.count, STARS))
        are_stars_gaps = stars > 2 and 3 * stars >= len(string) and "**" not in string
        found: list[int | None] = [None]
        for at, char in enumerate(string[1:], 1):
            damage = HIDDEN if char in STARS and not are_stars_gaps else self._skipped(string[at - 1 : at + 2])
            # The last of three equal letters is stretched, as the second was.
            is_stretched = found[-1] == 0 and damage == HIDDEN and char not in STARS and self.of(string[at - 1]).letters
            found.append(0 if is_stretched else damage)
        # A sign at the end parts no letters.
        if found[-1] == 0 and not set(self.of(string[-1]).letters) & set(self.of(string[-2]).letters):
            found[-1] = HIDDEN
        return found
