"""What a threat is, and how one is found by name."""

import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.metadata import entry_points
from typing import ClassVar, Self

from pydantic import PrivateAttr

from advbench.core.contracts import Attack, Plugin
from advbench.core.corpus import Corpus
from advbench.core.errors import unknown_name
from advbench.core.registry import Registry
from advbench.core.types import Edit
from advbench.core.words import word_spans


class Threat(Plugin):
    """A set of edits that a reader sees through. Give `word_edits`, `additions` or both.

    It is also an attack of the same name, which searches the set, and its fields are that attack's parameters.
    """

    english_only: ClassVar[bool] = False
    """Its edits are English words, so on other texts its figure means nothing."""
    uses_scores: ClassVar[bool] = True
    typical_queries_per_word: ClassVar[float] = 10
    """For the estimate of a run's time."""
    budgets: ClassVar[tuple[str, ...]] = ()
    """The keys of the curve, for a threat that edits the text as a whole, so that `words` has no effect."""
    lists_all: ClassVar[bool] = True
    """False if `draw_edit` gives edits that `word_edits` does not. No search of such a threat is exact."""

    _corpus: Corpus = PrivateAttr(default_factory=Corpus)
    _harmless: tuple[str, ...] = PrivateAttr(default=())

    @property
    def corpus(self) -> Corpus:
        """The task's training texts, without labels."""
        return self._corpus

    @property
    def harmless(self) -> tuple[str, ...]:
        """Against a filter: texts that it is meant to let through."""
        return self._harmless

    @classmethod
    def as_attack(cls) -> type[Attack]:
        """Return the attack that searches this threat for the fewest edits."""
        attack: type[Attack] = entry_points(group="advbench.searches")["fewest"].load()(cls)
        return attack

    def prepare(self, device: str) -> None:
        """Load the threat's resources onto `device`, or raise `InputError`."""

    def word_edits(self, text: str, start: int, end: int) -> Iterable[Edit]:
        """Return the edits of the word of `text` from `start` to `end`. A search asks only about some words."""
        return ()

    def draw_edit(self, text: str, start: int, end: int, rng: random.Random) -> Edit | None:
        """Return an edit of that word drawn with `rng`, or None.

        It is for a threat that has too many edits to list. Such a threat gives `trick_of` too.
        """
        return None

    def trick_of(self, text: str, start: int, end: int, new: str) -> str | None:
        """Return the trick of the edit that writes `new` for `text[start:end]`, or None if the threat has none."""
        _, first_end = next(iter(word_spans(text[start:end])), (0, 0))
        edits = self.word_edits(text, start, start + first_end) if first_end else ()
        return next((edit.trick for edit in edits if (edit.start, edit.end, edit.text) == (start, end, new)), None)

    def obscurity(self, old: str, edit: Edit) -> float:
        """Return how hard `edit` makes the word `old` to read, from 0. Of equal successes, the plainest is shown."""
        return 0

    def additions(self, text: str) -> Iterable[Edit]:
        """Return the edits of `text` as a whole. Each is tried alone."""
        return ()

    def everywhere(self) -> "Threat | None":
        """Return a threat whose edits may also touch every word at once, whatever the budget, or None."""
        return None

    def members(self) -> "tuple[Threat, ...]":
        """Return the threats whose edits make up this one's, if it is a mixture."""
        return ()

    def includes(self, other: "Threat") -> bool:
        """Return whether each edit of the threat `other` is known to be one of this threat too."""
        return type(other) is type(self) and other.model_dump() == self.model_dump()

    def pools(self, text: str) -> Mapping[str, Sequence[str]]:
        """Return the pieces that may be added to `text` in any number, by trick. The victim's answers rank them."""
        return {}

    def layouts(self, text: str, pieces: Sequence[str], trick: str) -> Iterable[tuple[Edit, ...]]:
        """Return the ways to add the `pieces` of the pool `trick` to `text`.

        Each way is a few edits that are made together. A search ranks the pieces by the first way.
        """
        return ()

    @property
    def most_added_words(self) -> int:
        """How many more words an edited text can have. A proof relies on it where the threat has `forms`."""
        return 0

    def forms(self, text: str) -> Iterable[Iterable[str]]:
        """Return, for some tokens of `text`, all the forms that each can take.

        A proof relies on it: of each such token, any edited text has one form between white space.
        """
        return ()

    def edits(self, text: str) -> Iterator[Edit]:
        """Yield the listed edits of `text`: all but those that only `draw_edit` gives."""
        for start, end in word_spans(text):
            yield from self.word_edits(text, start, end)
        yield from self.additions(text)

    def knowing(self, corpus: Corpus, harmless: tuple[str, ...] = ()) -> Self:
        """Return a copy that knows the training texts, `corpus`, and those that a filter should pass, `harmless`."""
        informed = self.model_copy()
        informed._corpus, informed._harmless = corpus, harmless
        return informed


THREATS: Registry[Threat] = Registry("threat", Threat)


def load_threat(name: str) -> type[Threat]:
    """Return the class of the threat `name`, which is an entry point's name or FILE.py:Class."""
    if ":" not in name and name not in THREATS.names():
        raise unknown_name("threat", name, THREATS.names())
    return THREATS.load(name)


def spread(places: range, limit: int) -> list[int]:
    """Return at most `limit` of the `places`, evenly apart, so that a very long word's edits fit in memory."""
    count = min(limit, len(places))
    return [places[part * len(places) // count] for part in range(count)]


def distinct_edits(text: str, start: int, end: int, spellings: Iterable[tuple[str, str]]) -> list[Edit]:
    """Return an edit of `text[start:end]` for each pair of a spelling and its trick. Of equal ones the first stays."""
    tricks = {text[start:end]: ""}
    for spelling, trick in spellings:
        tricks.setdefault(spelling, trick)
    return [Edit(start, end, spelling, trick) for spelling, trick in tricks.items() if trick]
