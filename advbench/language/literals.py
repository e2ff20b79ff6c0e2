"""Strings in which every character counts, so that a reader could not mend a change."""

import regex

_REACH = 200
_ROMAN = regex.compile(r"(?=..)M{0,3}(CM|CD|D?C{0,3})(XC|XL|L?X{0,3})(IX|IV|V?I{0,3})|(?=...)x{0,3}(ix|iv|v?i{0,3})")
_ADDRESS = regex.compile(r"://|^\W*www\.|@\w|\w\.(com|org|net|edu|gov|info|io|co\.\w\w|de|ru|cn)\b")
_DIGIT = regex.compile(r"\p{N}")
_BEFORE, _AFTER = regex.compile(r"[!-~]*", regex.REVERSE), regex.compile(r"[!-~]*")


def is_number(word: str) -> bool:
    """Return whether `word` has a digit, or is a Roman numeral."""
    return bool(_DIGIT.search(word) or _ROMAN.fullmatch(word))


def is_literal(text: str, start: int, end: int) -> bool:
    """Return whether `text[start:end]` is a number, or part of a link, a mail address or a user's handle."""
    left = _BEFORE.match(text, max(0, start - _REACH), start).start()
    right = _AFTER.match(text, end, end + _REACH).end()
    return is_number(text[start:end]) or bool(_ADDRESS.search(text[left:right]))
