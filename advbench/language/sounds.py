"""English spellings that sound alike."""

from functools import lru_cache

import regex

_CONSONANT = "[bcdfghjklmnpqrstvwxz]"
# Letters in their surroundings, and what people write in their place.
_SOUNDS = {
    "c(?![eiyhk])": "k",
    "(?<![st])c(?=[eiy])": "s",
    "ck": "k kk c cc q x",
    "(?<=.)(?<!c)k": "c ck q",
    "^k(?![eiyn])": "c",
    "c?ks|cs": "x",
    "(?<=.)x": "ks cks",
    "qu": "kw",
    "ph": "f",
    "(?<!f)f(?!f)": "ph",
    "(?<=.)(?<!s)s(?![sh])": "z",
    "ss": "zz z",
    "(?<=.)z": "s",
    "(?<=.)g(?=[eiy])|dg": "j",
    "gg": "qq",
    "tch": "ch tsh sh",
    "(?<=[^t])ch": "tch",
    "sh": "sch",
    "^th(?=[aei])": "d",
    "(?<=.)th": "f",
    "(?<=[aeiou])tt?(?=[aeiouy])": "d dd",
    "^wh": "w",
    "^wh(?=o)": "h",
    "^wr": "r",
    "^kn": "n",
    "m[bn](?=s?$)": "m",
    f"({_CONSONANT})\\1": "\\1",
    "[ts]ion": "shun shon",
    "(?<=..)ing(?=s?$)": "in in' n en",
    "(?<=..)[eo]r(?=s?$)": "a ah uh ur ar er or",
    "(?<=...)ed$": "d t",
    "(?<=..)ous$": "us is",
    f"(?<={_CONSONANT})le(?=s?$)": "el ul",
    "ight": "ite yte",
    "ite": "ight yte",
    "ough|augh": "o aw",
    "^you": "u yu yoo",
    "ate": "8 ait",
    "^for": "4",
    "^to": "2",
    f"(?<=.{_CONSONANT})y$": "ee ie i ey eh",
    "(?<=.)(ie|ey)(?=s?$)": "y ee i",
    f"(?<={_CONSONANT})y(?=.)": "i",
    "(?<=.)i": "y",
    f"(?<={_CONSONANT})i(?={_CONSONANT})": "ee ie e ia",
    "ee": "ea ie i",
    "ea|ie|ei": "ee e",
    "oo": "u ew ou",
    "ew|ue": "oo u",
    f"(?<={_CONSONANT})u(?={_CONSONANT})": "oo ew uh o",
    "ou": "ow u oo",
    "ow": "ou",
    "o[aw]|ore$": "o oe",
    f"(?<={_CONSONANT})o(?={_CONSONANT}|$)": "aw oh u",
    "a[iy]": "ey ay ai ae",
    f"(?<={_CONSONANT})a(?=s?$)": "ah uh",
    # After the first syllable a vowel is mostly unstressed, and all of those sound the same.
    f"(?<=[aeiouy]{_CONSONANT}+)[aeiou](?={_CONSONANT})": "a e i u o",
}
_RULES = [(regex.compile(pattern), spellings.split()) for pattern, spellings in _SOUNDS.items()]


@lru_cache(maxsize=64)
def respellings(word: str) -> list[tuple[int, int, str]]:
    """Return spans of the lower-case `word`, each with letters that sound the same. There are none beyond ASCII."""
    matches = ((match, spellings) for pattern, spellings in _RULES for match in pattern.finditer(word))
    found = [(*match.span(), new) for match, news in matches for new in map(match.expand, news) if new != match[0]]
    return found if word.isascii() else []
