"""Keeping users' text as text, wherever it is shown."""

import regex

# Controls, and the marks that reorder what follows them. Joiners stay: emoji and Indic scripts need them.
_UNSAFE = regex.compile(r"[\p{Cc}\p{Cs}\u2028\u2029\p{Bidi_Control}]")


def printable(text: str) -> str:
    """Return a text as one line that cannot move a terminal's cursor or change its state."""
    return str(_UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text))


def as_spreadsheet_text(text: str) -> str:
    """Return a text as a CSV cell that no spreadsheet would run as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r")) else text
