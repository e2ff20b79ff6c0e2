"""What follows from putting new words in the places of old ones."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from advbench.plugin import Texts, splice

_UNBROKEN = re.compile(r"\S+")


class Place(NamedTuple):
    """Where a word stands in an input, and whether it may be changed."""

    field: int
    start: int
    end: int
    editable: bool


@dataclass(slots=True)
class Rewording:
    """Holds no text of its own, and works out each consequence in one pass when it is asked."""

    old_texts: Texts
    old_places: Sequence[Place]
    old_words: Sequence[str]
    replacements: Mapping[int, str]
    """By the index of the old word. One may be several words, or none."""

    def texts(self) -> Texts:
        """Return the new texts."""
        return splice(self.old_texts, [(*place[:3], new) for _, place, new in self._cuts()])

    def words(self) -> list[str]:
        """Return their words."""
        words: list[str] = []
        done = 0
        for index, new in self._changes():
            words += self.old_words[done:index]
            words += new.split()
            done = index + 1
        words += self.old_words[done:]
        return words

    def places(self) -> list[Place]:
        """Return where each of those stands."""
        places: list[Place] = []
        shifts = [0] * len(self.old_texts)
        done = 0
        for index, (field, start, end, editable), new in self._cuts():
            places += _moved(self.old_places[done:index], shifts)
            at = start + shifts[field]
            places += [Place(field, at + part.start(), at + part.end(), editable) for part in _UNBROKEN.finditer(new)]
            shifts[field] += len(new) - (end - start)
            done = index + 1
        return places + _moved(self.old_places[done:], shifts)

    def word_count(self) -> int:
        """Return how many there are, without listing them."""
        return len(self.old_words) + sum(len(new.split()) - 1 for _, new in self._changes())

    def new_indices(self) -> set[int]:
        """Return where the new words stand among them."""
        indices, shift = set[int](), 0
        for index, new in self._changes():
            count = len(new.split())
            indices.update(range(index + shift, index + shift + count))
            shift += count - 1
        return indices

    def follow(self, indices: NDArray[Any]) -> NDArray[Any]:
        """Return where the old words at `indices` stand now: -1 for one that is gone, or was already."""
        counts = np.ones(len(self.old_words), dtype=int)
        for index, new in self._changes():
            counts[index] = len(new.split())
        now = np.where(counts > 0, counts.cumsum() - counts, -1)
        return np.append(now, -1)[indices]

    def _changes(self) -> list[tuple[int, str]]:
        return sorted(change for change in self.replacements.items() if change[1] != self.old_words[change[0]])

    def _cuts(self) -> Iterator[tuple[int, Place, str]]:
        leading = 0
        for index, new in self._changes():
            place = field, start, end, _ = self.old_places[index]
            # A deleted word takes one space with it: at the start the one after it, else the one before.
            if not new and index == leading:
                leading += 1
                place = place._replace(end=end + self.old_texts[field].startswith(" ", end))
            elif not new:
                place = place._replace(start=start - self.old_texts[field].endswith(" ", 0, start))
            yield index, place, new


def _moved(places: Sequence[Place], shifts: Sequence[int]) -> list[Place]:
    if not any(shifts):
        return list(places)
    return [
        Place(field, start + shifts[field], end + shifts[field], editable) for field, start, end, editable in places
    ]
