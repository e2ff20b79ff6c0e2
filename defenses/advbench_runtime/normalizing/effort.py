"""A limit on the work for one text, so that no text can stall a service."""

import regex

from advbench_runtime.errors import InputError
from advbench_runtime.normalizing.characters import UNSPACED

# Each is the most microseconds that a character was seen to take. Work is counted, not timed, so that whether a text is
# refused depends on the text alone.
_MOST = 2_200_000
_IN_A_PASS, _BEYOND_ASCII, _IN_A_WORD, _DISGUISED = 1, 2, 8, 45
_PLAIN = regex.compile(r"[\"'(“‘]?\p{Latin}\p{Ll}{0,20}(?:[\-'’][a-z]{1,20})?[\"')”’.,;:!?]{0,3}|[\d.,]+")
_UNSPACED = regex.compile(f"[{UNSPACED}]+")


class Effort:
    """What one text has cost so far. Each method raises `InputError` in place of work that would be too much."""

    def __init__(self, text: str) -> None:
        self._size = len(text)
        self._spent = 0

    def scan(self, text: str) -> None:
        """Count one pass over `text`."""
        self._spend(_IN_A_PASS * len(text) + _BEYOND_ASCII * (len(text.encode(errors="replace")) - len(text)))

    def read(self, tokens: set[str]) -> None:
        """Count the reading of new `tokens`."""
        for token in tokens:
            self._spend(
                _IN_A_WORD * len(token) if _PLAIN.fullmatch(token) else _DISGUISED * len(_UNSPACED.sub(" ", token))
            )

    def spell(self, letters: int) -> None:
        """Count the joining of so many spaced `letters`."""
        self._spend(_DISGUISED * letters)

    def _spend(self, work: int) -> None:
        self._spent += work
        if self._spent > _MOST:
            raise InputError(
                f"A text of {self._size:,} characters is too long, or has too many strange words, to be read in "
                "three seconds. Cut it into parts of 20,000 characters, or treat it as suspect."
            )
