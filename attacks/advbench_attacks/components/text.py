"""An `AttackedText` that knows where its words are, and whose candidates take next to no memory.

TextAttack's own splits every candidate anew and finds each word again by searching for it. That is slow, breaks
curly apostrophes and combining marks, and confuses a literal "<SPLIT>" with the border of a pair.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from rapidfuzz.distance import LCSseq
from textattack.shared import AttackedText

from advbench.plugin import Texts, splice, word_spans
from advbench_attacks.components.rewording import Place, Rewording

_DERIVED = frozenset({"newly_modified_indices", "modified_indices", "original_index_map"})
# Each text names the one that it was made from. The chain is cut when it holds this many words.
_WORDS_OF_ANCESTORS = 100_000


class Text(AttackedText):
    """An input under attack, with the place of each word."""

    _pos_tags = _ner_tags = None
    _ancestors = 0
    attack_attrs: dict[str, Any]

    def __init__(self, texts: Texts, editable_lengths: Sequence[int] | None = None) -> None:
        """Words that start within `editable_lengths` characters of their text may be changed."""
        self._texts = texts
        self._editable_lengths = editable_lengths
        self.attack_attrs = {"modified_indices": set(), "original_index_map": np.arange(self.num_words)}

    @property
    def texts(self) -> Texts:
        return self._texts

    @cached_property
    def places(self) -> list[Place]:
        lengths = self._editable_lengths or [len(text) for text in self.texts]
        return [
            Place(field, start, end, start < lengths[field])
            for field, text in enumerate(self.texts)
            for start, end in word_spans(text)
        ]

    @cached_property
    def words(self) -> list[str]:
        texts = self.texts
        return [texts[field][start:end] for field, start, end, _ in self.places]

    @property
    def text(self) -> str:
        return "\n".join(self.texts)

    @property
    def tokenizer_input(self) -> str | Texts:
        texts = self.texts
        return texts[0] if len(texts) == 1 else texts

    @property
    def words_per_input(self) -> list[list[str]]:
        return [
            [word for word, place in zip(self.words, self.places, strict=True) if place.field == field]
            for field in range(len(self.texts))
        ]

    @property
    def _text_input(self) -> OrderedDict[str, str]:
        return OrderedDict(zip(("text", "text_pair"), self.texts, strict=False))

    @cached_property
    def _hash(self) -> int:
        return hash(self.text)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: Any) -> bool:
        """TextAttack's rule, but it does not matter which attributes have been worked out so far."""
        own, others = self.attack_attrs.keys() - _DERIVED, other.attack_attrs.keys() - _DERIVED
        return len(own) == len(others) and self.text == other.text

    def _text_index_of_word_index(self, i: int) -> int:
        place = self.places[i]
        return place.start + (len(self.texts[0]) + 1 if place.field else 0)

    def all_words_diff(self, other_attacked_text: AttackedText) -> set[int]:
        """Return the indices of the words in which two texts differ, even if a word was split or removed."""
        if self.num_words == other_attacked_text.num_words:
            return set(super().all_words_diff(other_attacked_text))
        edits = LCSseq.editops(other_attacked_text.words, self.words)
        return {edit.src_pos for edit in edits if edit.tag == "delete"} or {edit.dest_pos for edit in edits}

    def generate_new_attacked_text(self, new_words: Iterable[str]) -> Text:
        """Return the text with `new_words`, one for each of its own."""
        return self.replace_words({index: new for index, new in enumerate(new_words) if new != self.words[index]})

    def replace_word_at_index(self, index: int, new_word: str) -> Text:
        """Return the text with one word replaced."""
        return self.replace_words({int(index): new_word})

    def replace_words(self, replacements: Mapping[int, str]) -> Text:
        """Return the text with words replaced, by their indices. A replacement may be several words, or none."""
        return _Reworded(self, Rewording(self.texts, self.places, self.words, replacements))

    def forget(self) -> None:
        """Drop whatever can be worked out again and is as long as the text."""


class Spliced(Text):
    """`texts` with a replacement of the form (field, start, end, new text), only to be put to the victim."""

    def __init__(self, texts: Texts, replacement: tuple[int, int, int, str]) -> None:
        self._texts = texts
        self._replacement = replacement
        self._editable_lengths = None
        self.attack_attrs = {}

    @property
    def texts(self) -> Texts:
        return splice(self._texts, [self._replacement])


class _Attributes(dict[str, Any]):
    """A candidate's `attack_attrs`. Those that grow with the text are worked out at their first use."""

    __slots__ = ("before", "rewording")
    before: dict[str, Any]
    rewording: Rewording

    def __missing__(self, key: str) -> Any:
        if key == "newly_modified_indices":
            self[key] = self.rewording.new_indices()
        elif key == "modified_indices":
            kept = self.rewording.follow(np.fromiter(self.before[key], int))
            self[key] = {*kept[kept >= 0].tolist(), *self.rewording.new_indices()}
        elif key == "original_index_map":
            self[key] = self.rewording.follow(self.before[key])
        else:
            raise KeyError(key)
        return self[key]


class _Reworded(Text):
    """It is spelt out anew for each use, until the search goes on from it."""

    def __init__(self, parent: Text, rewording: Rewording) -> None:
        self._rewording: Rewording | None = rewording
        self._ancestors = parent._ancestors + 1
        attributes = self.attack_attrs = _Attributes(previous_attacked_text=parent)
        attributes.before, attributes.rewording = parent.attack_attrs, rewording

    @property
    def texts(self) -> Texts:
        return self._rewording.texts() if self._rewording else self._texts

    @cached_property
    def places(self) -> list[Place]:
        assert self._rewording
        return self._rewording.places()

    @cached_property
    def words(self) -> list[str]:
        assert self._rewording
        return self._rewording.words()

    @cached_property
    def num_words(self) -> int:
        return self._rewording.word_count() if self._rewording else len(self.words)

    def replace_words(self, replacements: Mapping[int, str]) -> Text:
        if self._rewording:
            self._texts, self.places, self.words = self.texts, self.places, self.words
            self.attack_attrs = {key: self.attack_attrs[key] for key in [*self.attack_attrs, *_DERIVED]}
            self._rewording = None
            if self._ancestors * self.num_words > _WORDS_OF_ANCESTORS:
                self.attack_attrs.pop("previous_attacked_text", None)
                self._ancestors = 0
        return super().replace_words(replacements)

    def forget(self) -> None:
        if self._rewording:
            self.__dict__.pop("places", None)
            self.__dict__.pop("words", None)
