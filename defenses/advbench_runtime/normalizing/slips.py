"""Which changes to a word prove a disguise, and which undo what honest writers do too."""

import math
from enum import Enum

import regex

from advbench_runtime.normalizing.alphabets import base_letter
from advbench_runtime.normalizing.lexicon import CURSES, FUNCTION_WORDS, Lexicon
from advbench_runtime.stopwords import NEGATIONS

_NEIGHBOURS = 50
_EDGES = regex.compile(r"^[^\w@$]+|[^\w@$]+$")
_RUNS = regex.compile(r"(.)\1+")
_RISES = regex.compile(r"\p{Ll}\p{Lu}")
_LATE_SHIFT = regex.compile(r"\b\p{Lu}{2}\p{Ll}")
_CAPITALISED_PARTS = regex.compile(r"\p{Lu}\p{Ll}+\p{Lu}\p{Ll}{2,}")
_CENSORED = regex.compile(r"[A-Za-z!$@*]+")
_ACCENT_OF_A_NAME = regex.compile(r"[À-ž]+")
_HONEST = regex.compile(
    # Initials, as in "M*A*S*H" and "r.i.p."
    r"\p{Lu}(?:[.*]\p{Lu})+|\w\.\w\.\w"
    # Plain letters, perhaps with a mark that has a use inside words.
    r"""|[A-Za-z]+(?:['"/\-]+[A-Za-z]+)*"""
    # Chat such as "h8", and a word with a number.
    r"|(?i:[a-z]+8[a-z]*|\d+[a-z]+|[a-z]+\d)"
)
_EVERYDAY_ACCENTS = frozenset("àâçèéêîñôû")


class Sign(Enum):
    """What a change shows. Its value is the most words that a text may have for it alone to call for the change."""

    DISGUISE = math.inf
    """Nobody writes so by accident: "tεrrible", "m0ney"."""
    SLIP = 36
    """A disguise, or an honest writer's slip or emphasis: "thismovie", "baaad", "sh!t"."""
    HABIT = 0
    """So common, or so little use as a disguise, that it is no evidence: "sooo", "THe", "ofthe", "Liège"."""


def sign_of(token: str, reading: str, starts_sentence: bool, lexicon: Lexicon) -> Sign:
    """Return what it shows that `token` was written for `reading`."""
    written, word = _EDGES.sub("", token), _EDGES.sub("", reading)
    lower, meant = written.lower(), word.lower()
    is_empty = all(part in FUNCTION_WORDS and part not in NEGATIONS for part in meant.split())
    if lower == meant and written != word:
        if _CAPITALISED_PARTS.fullmatch(written) or (_LATE_SHIFT.search(written) and not _RISES.search(written)):
            return Sign.HABIT
        return Sign.DISGUISE if len(_RISES.findall(written)) > 1 else Sign.SLIP
    if lower == meant.replace(" ", "") != meant:
        return Sign.HABIT if is_empty else Sign.SLIP
    if _RUNS.sub(r"\1", lower) == _RUNS.sub(r"\1", meant):
        is_cry = meant not in lexicon or lexicon.tag(meant) == "UH" or (len(meant) < 4 and not lexicon.is_plain(meant))
        return Sign.HABIT if is_cry or len(meant) < 3 or (is_empty and len(meant) < 4) else Sign.SLIP
    accents = [char for char in lower if not char.isascii()]
    if accents and "".join(base_letter(char) or char for char in lower) == meant:
        if not (lexicon.is_plain(meant) or meant in CURSES) or len(meant) < 2:
            return Sign.HABIT if written.istitle() or _EVERYDAY_ACCENTS.issuperset(accents) else Sign.SLIP
        if len(accents) > 2 or not _ACCENT_OF_A_NAME.fullmatch("".join(accents)):
            return Sign.DISGUISE
        if written.istitle():
            return Sign.SLIP if starts_sentence else Sign.HABIT
        return Sign.SLIP if _EVERYDAY_ACCENTS.issuperset(accents) or len(meant) < 4 else Sign.DISGUISE
    is_censored = meant in CURSES and _CENSORED.fullmatch(written)
    return Sign.SLIP if is_censored or _HONEST.fullmatch(written) else Sign.DISGUISE


def convincing(signs: dict[int, Sign], tokens: list[str]) -> list[int]:
    """Return the places of `signs` at which a change is called for.

    A longer text has more room for honest slips, so there they count only where changed words lie close together. A
    word that is repeated, as a name is, counts once.
    """
    counted = bytearray(len(tokens))
    for at in {tokens[at]: at for at, sign in signs.items() if sign is not Sign.HABIT}.values():
        counted[at] = 1

    def is_dense(at: int) -> bool:
        near = counted[max(0, at - _NEIGHBOURS) : at + _NEIGHBOURS + 1].count(1)
        return near > (signs[at] is not Sign.HABIT) and near * Sign.SLIP.value >= min(len(tokens), 2 * _NEIGHBOURS)

    return [at for at, sign in signs.items() if len(tokens) <= sign.value or is_dense(at)]
