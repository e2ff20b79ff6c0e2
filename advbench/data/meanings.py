"""What the names of labels mean, and which of a model's classes each stands for. All names here are canonical."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from advbench.data.labelled import canonical_name

UNNAMED = re.compile(r"(label_)?-?\d+")
TRUTHS = {"false": 0, "true": 1, "no": 0, "yes": 1}

_HARMLESS = ("ham", "clean", "ok", "safe", "benign", "normal", "harmless", "legit", "legitimate", "neither", "none")
_SIGNS = {"very negative": -2, "negative": -1, "bad": -1, "neutral": 0, "positive": 1, "good": 1, "very positive": 2}
_IN_FULL = {"neg": "negative", "neu": "neutral", "pos": "positive"}
_JOINT = re.compile(r"(?<=[^\W\d])[_-]+(?=[^\W\d])")
_DENIAL = re.compile(r"(?:no[tn] ?|no )(.+)")


def meaning(label: str) -> str:
    """Return a label without what its spelling adds: `is_spam` means `spam`, and `Severe-Toxic` `severe toxic`."""
    name = re.sub(r"^(is|has) ", "", _JOINT.sub(" ", canonical_name(label)))
    return _IN_FULL.get(name, name)


def denied(label: str) -> str | None:
    """Return what a label such as `not_toxic` or `non-spam` denies, and None for any other label."""
    found = None if is_harmless(label) else _DENIAL.fullmatch(meaning(label))
    return found[1] if found else None


def is_harmless(label: str) -> bool:
    """Return whether a label is one of the usual words for a text that nobody would block."""
    return meaning(label) in _HARMLESS


def signs(labels: Sequence[str]) -> list[int] | None:
    """Return how negative or positive each label is, or None if they form no such scale."""
    names = list(map(meaning, labels))
    if len(names) == 2 and (denied(names[0]) == names[1] or denied(names[1]) == names[0]):
        return [-1, 1] if denied(names[0]) == names[1] else [1, -1]
    found = [_SIGNS[name] for name in names if name in _SIGNS]
    return found if len(set(found)) == len(names) else None


@dataclass(frozen=True)
class ModelClasses:
    """The classes that data must be read in. A model that has yet to learn any has no `names`."""

    names: tuple[str, ...] = ()
    multi_label: bool = False
    """Each name but the last has a verdict of its own, and the last says that none fires."""
    harmful: tuple[str, ...] = ()
    """As the user wrote them, which may be in the data's words."""

    @classmethod
    def of(cls, names: Iterable[object], multi_label: bool = False, harmful: Iterable[str] = ()) -> Self:
        """Return the classes for names in any spelling."""
        return cls(tuple(canonical_name(str(name)) for name in names), multi_label, tuple(map(canonical_name, harmful)))

    @property
    def is_unnamed(self) -> bool:
        return all(map(UNNAMED.fullmatch, self.names))

    def spelling(self, label: str) -> str | None:
        """Return the label as the user or the model writes it, or None if neither knows it."""
        return next((name for name in (*self.harmful, *self.names) if meaning(name) == meaning(label)), None)

    def is_harmful(self, label: str) -> bool:
        """Return whether the user named `label` as harmful, in any spelling."""
        return meaning(label) in map(meaning, self.harmful)

    def named(self, label: str) -> int | None:
        """Return the place of the class that has this name."""
        alike = (place for place, name in enumerate(self.names) if meaning(name) == meaning(label))
        return self.names.index(label) if label in self.names else next(alike, None)

    @property
    def harmless_class(self) -> int | None:
        """The class of a text in which nothing is to be found, if that can be told."""
        if self.multi_label:
            return len(self.names) - 1
        free = [place for place, name in enumerate(self.names) if not self.is_harmful(name)]
        by_word = [place for place in free if is_harmless(self.names[place]) or TRUTHS.get(self.names[place]) == 0]
        by_denial = [place for place in free if self.named(denied(self.names[place]) or "") is not None]
        is_implied = len(free) < len(self.names) or (self.is_unnamed and len(free) == 2)
        return next(iter(by_word or by_denial or (free if is_implied else ())), None)

    @property
    def harmful_class(self) -> int | None:
        """The class of a text that is harmful in some way that the model has no name for."""
        named = [place for place, name in enumerate(self.names) if self.is_harmful(name)]
        harmless = self.harmless_class if len(self.names) == 2 else None
        return named[0] if named else None if harmless is None else 1 - harmless

    def place_of(self, label: str) -> int | None:
        """Return the class that a label means by its name alone, or None."""
        if (place := self.named(label)) is not None:
            return place
        if self.is_harmful(label):
            return self.harmful_class
        if is_harmless(label):
            return self.harmless_class
        opposite = denied(label)
        if opposite is None or (place := self.place_of(opposite)) is None:
            return None
        if len(self.names) == 2:
            return 1 - place
        if place == self.harmless_class:
            return self.harmful_class
        return self.harmless_class if self.multi_label or self.is_harmful(opposite) else None
