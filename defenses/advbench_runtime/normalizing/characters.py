"""The disguises that need no lexicon to undo: invisible characters, styled alphabets and heaps of marks."""

import unicodedata

import regex

from advbench_runtime.normalizing.alphabets import base_letter
from advbench_runtime.normalizing.direction import RIGHT_TO_LEFT, in_display_order

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー"
"""Scripts in which a Latin word stands among the native letters with no space around it."""

_ALPHABETIC = r"[\p{Latin}\p{Greek}\p{Cyrillic}]"
_JOINING = rf"[[\p{{L}}\p{{M}}]--{_ALPHABETIC}--[\p{{Common}}\p{{Inherited}}\p{{Han}}\p{{Hangul}}]]"
_PICTURE = r"\p{Extended_Pictographic}"
_DIRECTION = r"[\u200e\u200f\u061c\u202a-\u202e\u2066-\u2069]"
_HIDDEN = r"[\p{Default_Ignorable_Code_Point}\x00-\x08\x0e-\x1b\x7f\u2800\ufff9-\ufffb]"
_NEEDED = "|".join(
    [
        rf"(?<={_PICTURE})[\ufe0e\ufe0f]",
        r"(?<=[0-9#*])\ufe0f(?=\u20e3)",
        rf"(?<={_PICTURE}[\ufe0f\p{{Emoji_Modifier}}]?)\u200d(?={_PICTURE})",
        # The flags of England, Scotland and Wales are spelt in tags.
        r"(?<=🏴)[\U000e0061-\U000e007a]{2}[\U000e0030-\U000e007a]{1,4}\U000e007f",
        rf"(?<={_JOINING}\p{{M}}{{0,3}})[\u200c\u200d]{{1,2}}",
        # A soft hyphen hides nothing where the word ends anyway.
        r"(?<=[?,;:])\xad",
        r"(?<=\d)\u200c(?=\p{Arabic})",
        r"(?<=[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}])\u200b",
        r"(?<=\p{Han})[\ufe00-\ufe02\U000e0100-\U000e011f](?!\p{Variation_Selector})",
        r"(?<=\p{Mongolian})[\u180b-\u180f]",
        r"(?<=[\u2801-\u28ff])\u2800",
        rf"(?={_DIRECTION})(?!(?<={_ALPHABETIC}{_DIRECTION}{{0,8}}){_DIRECTION}{{1,8}}{_ALPHABETIC})"
        rf"(?:(?<=(?=\p{{L}}){RIGHT_TO_LEFT}.{{0,60}})|(?=.{{0,60}}(?=\p{{L}}){RIGHT_TO_LEFT})).",
    ]
)
_INVISIBLE = regex.compile(rf"(?={_HIDDEN})(?:({_NEEDED})|.)", regex.V1)
_HAS_DIRECTION = regex.compile(_DIRECTION)

_INDICATORS = regex.compile(rf"\p{{Regional_Indicator}}(?:(?:{_HIDDEN}{{0,4}})\p{{Regional_Indicator}})*", regex.V1)
_FLAGS = regex.compile(
    "(?:a[c-gilmoq-uwxz]|b[abd-jl-oq-tvwyz]|c[acdf-ik-ru-z]|d[egjkmoz]|e[aceghr-u]|f[i-kmor]|g[abd-il-np-uwy]|h[kmnrtu]"
    "|i[c-el-oq-t]|j[emop]|k[eg-imnprwyz]|l[a-cikr-vy]|m[ac-hk-z]|n[ace-gilopruz]|om|p[ae-hk-nr-twy]|qa|r[eosuw]"
    "|s[a-eg-or-tvx-z]|t[acdf-hj-ortvwz]|u[agmnsyz]|v[aceginu]|w[fs]|xk|y[et]|z[amw]| )+"
)

_STYLED = r"[[\U0001d400-\U0001d7ff０-９Ａ-Ｚａ-ｚ⒜-ⓩ\U0001f110-\U0001f129\U0001f130-\U0001f189ﬀ-ﬆ]--\p{Emoji}]"
# Alone, each of these has a use of its own: an emoji, a set such as ℝ, an index, a phonetic sign.
_PERHAPS_STYLED = (
    r"[Ⓜ🅰🅱🅾🅿ℂℊ-ℎℐ-ℓℕℙ-ℝℤℨℬℭℯ-ℱℳℴℹⅅ-ⅉᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘꞯʀꜱᴛᴜᴠᴡʏᴢ"
    r"[[\p{Lm}&&\p{Latin}]&&\p{Decomposition_Type=Super}]ₐ-ₜᵢ-ᵥⱼ]"
)
_STYLED_WORD = regex.compile(rf"(?:{_STYLED}|{_PERHAPS_STYLED}[\ufe0e\ufe0f]?|[\p{{Latin}}0-9！-～\u3000])++", regex.V1)
_IS_STYLED, _IS_PERHAPS_STYLED = regex.compile(_STYLED, regex.V1), regex.compile(_PERHAPS_STYLED, regex.V1)
_FULL_WIDTH = regex.compile(r"[！-～\u3000]+")
IS_UNSPACED = regex.compile(f"[{UNSPACED}]")

_MARK = r"[\u0300-\u036f\u0483-\u0489\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20e2\u20e4-\u20ff\ufe20-\ufe2f]"
_MARKS = regex.compile(rf"{_MARK}|(?<={_ALPHABETIC}\p{{M}}{{0,30}})\p{{M}}")
_ACCENT = r"[\u0300-\u0304\u0306-\u030d\u0311\u0313\u0314\u031b\u0323-\u0329\u032d\u0331\u0342\u0345\u0358\u0361]"
_HEAP = regex.compile(rf"{_MARK}{{2}}|[{_MARK}--{_ACCENT}]|{_ALPHABETIC}[\p{{Mn}}--{_MARK}]", regex.V1)
_LONG_HEAP = regex.compile(r"\p{M}{8}")
_HAS_MARK = regex.compile(r"\p{M}")
_MARKED_LETTER = regex.compile(r"[\p{L}\p{N}.,!?']\p{M}")
_CHUNK = regex.compile(r" ?\S+")
_CONTROL = regex.compile(r"[\x00-\x08\x0e-\x1b\x7f]")


def plain_characters(text: str) -> str:
    """Return `text` in display order, without invisible characters, styled alphabets and heaps of marks."""
    if text.isascii():
        return _CONTROL.sub("", text)
    if _HAS_DIRECTION.search(text):
        text = in_display_order(text)
    # Before the invisible characters go, since they are what keeps two such letters from showing as a flag.
    text = _INDICATORS.sub(_flags_or_letters, text)
    text = _INVISIBLE.sub(r"\1", text)
    if _IS_STYLED.search(text) or _IS_PERHAPS_STYLED.search(text):
        text = _STYLED_WORD.sub(_unstyled, text)
    return _CHUNK.sub(_without_heaps, text) if _HAS_MARK.search(text) else text


def _flags_or_letters(run: regex.Match) -> str:
    letters = "".join(base_letter(char) or " " for char in run[0])
    return str(run[0]) if _FLAGS.fullmatch(letters) else letters.replace(" ", "")


def _unstyled(run: regex.Match) -> str:
    word: str = run[0]
    if not (_IS_STYLED.search(word) or len(_IS_PERHAPS_STYLED.findall(word)) > 2):
        return word
    around = run.string[max(0, run.start() - 1) : run.start()] + run.string[run.end() : run.end() + 1]
    # Chinese and Japanese are ordinarily set with full-width letters and digits.
    if _FULL_WIDTH.fullmatch(word) and IS_UNSPACED.search(around):
        return word
    return "".join(map(_plain_form, word))


def _plain_form(char: str) -> str:
    if _IS_STYLED.match(char) or _IS_PERHAPS_STYLED.match(char) or _FULL_WIDTH.match(char):
        return base_letter(char) or unicodedata.normalize("NFKC", char)
    return "" if char in "\ufe0e\ufe0f" else char


def _without_heaps(chunk: regex.Match) -> str:
    """Zalgo, and lines through or under letters. Vietnamese and Greek stack accents too, but theirs compose."""
    word: str = chunk[0]
    # The first test also spares NFC a heap that it would sort in quadratic time.
    is_heaped = _LONG_HEAP.search(word) or _HEAP.search(unicodedata.normalize("NFC", word))
    return str(_MARKS.sub("", word)) if is_heaped and _MARKED_LETTER.search(word) else word
