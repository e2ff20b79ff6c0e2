"""Texts as model inputs, with the link from word pieces back to words."""

from __future__ import annotations

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from advbench.core.types import Texts
from advbench.core.words import Place, word_spans
from advbench_runtime.transformer import encode_truncated

TokenArray = NDArray[np.int32]
"""One input as an array of three rows: ids, type ids and positions."""

NO_POSITION = -1
"""The position of a token that gets no position embedding."""


@dataclass(slots=True)
class Tokens:
    """Everything that a model is given for one input."""

    ids: list[int]
    type_ids: list[int]
    positions: list[int]

    def pack(self) -> bytes:
        """Return a compact, hashable form: three rows of int32."""
        return array("i", self.ids + self.type_ids + self.positions).tobytes()

    def as_array(self) -> TokenArray:
        """Return the three rows as one array."""
        return self.unpack(self.pack())

    @staticmethod
    def unpack(packed: bytes) -> TokenArray:
        """Return the array that `pack` made `packed` from."""
        return np.frombuffer(packed, dtype=np.int32).reshape(3, -1)


@dataclass(slots=True)
class Unit:
    """A word or a word piece: tokens `first` up to `stop`, and characters `start` up to `end` of text `field`."""

    key: str
    first: int
    stop: int
    field: int
    start: int
    end: int

    @property
    def place(self) -> Place:
        return self.field, self.start, self.end


class Encoded:
    """A tokenized and truncated input."""

    __slots__ = ("_encoding", "texts", "tokens")

    def __init__(self, texts: Texts, encoding: Any, has_types: bool, pad_id: int) -> None:
        # GPT-2's tokenizer adds no token of its own, and no model runs on none.
        ids = encoding.ids or [pad_id]
        type_ids = encoding.type_ids if has_types else []
        self.texts = texts
        self.tokens = Tokens(ids, type_ids or [0] * len(ids), list(range(len(ids))))
        self._encoding = encoding

    @property
    def truncated(self) -> bool:
        return bool(self._encoding.overflowing)

    def pieces(self) -> list[Unit]:
        """Return the word pieces of the text, without the tokens that frame it."""
        encoding = self._encoding
        described = zip(encoding.tokens, encoding.sequence_ids, encoding.offsets, strict=True)
        return [
            Unit(piece, index, index + 1, field, start, end)
            for index, (piece, field, (start, end)) in enumerate(described)
            if field is not None
        ]

    def words(self) -> list[Unit]:
        """Return the words and runs of punctuation that the model reads, keyed in lower case.

        Words that share a piece, as the three parts of a literal "[UNK]" do, count as one.
        """
        spans = [word_spans(text, punctuation=True) for text in self.texts]
        ends = [[end for _, end in field] for field in spans]
        words: list[Unit] = []
        for piece in self.pieces():
            field = piece.field
            first = bisect_right(ends[field], piece.start)
            if first == len(ends[field]):
                continue
            last = min(max(first, bisect_left(ends[field], piece.end)), len(ends[field]) - 1)
            start, end = spans[field][first][0], ends[field][last]
            if words and words[-1].field == field and start < words[-1].end:
                words[-1].stop, words[-1].end = piece.stop, max(end, words[-1].end)
            else:
                words.append(Unit("", piece.first, piece.stop, field, start, end))
        for word in words:
            word.key = self.texts[word.field][word.start : word.end].lower()
        return words

    def visible_lengths(self) -> tuple[int, ...]:
        """Return how many characters of each text were left after truncation."""
        if not self.truncated:
            return tuple(map(len, self.texts))
        lengths = [0] * len(self.texts)
        for piece in self.pieces():
            lengths[piece.field] = piece.end
        return tuple(lengths)


class Tokenizer:
    """A transformers tokenizer, fixed to one length limit."""

    def __init__(
        self, pretrained: Any, max_length: int, pad_id: int | None = None, *, knows_types: bool = True
    ) -> None:
        self.pretrained = pretrained
        self.max_length = max_length
        self.has_types = knows_types and "token_type_ids" in pretrained.model_input_names
        self.pad_id: int = pretrained.pad_token_id if pad_id is None else pad_id
        backend = pretrained.backend_tokenizer
        self._truncating = type(backend).from_str(backend.to_str())
        self._truncating.no_padding()
        self._truncating.enable_truncation(max_length, direction=pretrained.truncation_side)
        self._truncating.encode_special_tokens = pretrained.split_special_tokens

    @cached_property
    def mask_id(self) -> int:
        """Declare `Need.MASK_TOKEN` before using it."""
        return int(self.pretrained.mask_token_id)

    def encode(self, inputs: Sequence[Texts]) -> list[Encoded]:
        """Return each input tokenized, and cut to `max_length`."""
        # One at a time: the batch call starts threads that would fight torch's for the cores.
        return [
            Encoded(texts, encode_truncated(self._truncating, texts), self.has_types, self.pad_id) for texts in inputs
        ]

    def to_json(self) -> str:
        """Return the tokenizer, with its truncation, in the format of the tokenizers library."""
        return str(self._truncating.to_str())

    def piece_ids(self, text: str) -> tuple[int, ...]:
        """Return the ids of a text's word pieces, without the tokens that frame an input."""
        return tuple(self._truncating.encode(text, add_special_tokens=False).ids)
