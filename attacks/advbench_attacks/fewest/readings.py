"""Telling the few edits that a defense lets through from the many that it undoes."""

from collections.abc import Callable

from advbench.plugin import Edit, Place, Texts
from advbench_attacks.fewest.words import place_of

# The characters on each side that the cleaner is shown, so that an edit costs the same in a text of any length.
_REACH = 80


class Readings:
    """Tells which edits of `texts` differ once the victim's `clean` has read them.

    A spelling corrector reads most of a word's 300 typos as that word, and queries on those would be wasted.
    """

    def __init__(self, texts: Texts, clean: Callable[[str], str]) -> None:
        self._texts = texts
        self._clean = clean
        self._seen: dict[Place, set[str]] = {}
        self._verdicts: dict[Edit, bool] = {}

    def is_distinct(self, edit: Edit) -> bool:
        """Return whether `edit` reads neither as the original nor as an earlier edit of the same word."""
        if edit not in self._verdicts:
            text, place = self._texts[edit.field], place_of(edit)
            before, after = text[max(0, edit.start - _REACH) : edit.start], text[edit.end : edit.end + _REACH]
            if place not in self._seen:
                self._seen[place] = {self._clean(before + text[edit.start : edit.end] + after)}
            reading = self._clean(before + edit.text + after)
            self._verdicts[edit] = reading not in self._seen[place]
            self._seen[place].add(reading)
        return self._verdicts[edit]
