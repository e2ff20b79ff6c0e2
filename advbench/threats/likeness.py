"""How alike two words are in one sentence, by an encoder that was trained on texts of like meaning."""

from collections.abc import Sequence
from functools import cache

import torch
from more_itertools import split_into
from torch import Tensor

from advbench.core.batching import Batched
from advbench.models.batches import LengthBatcher
from advbench.models.devices import choose_device
from advbench.models.encoders import hidden_states_of
from advbench.models.loading import load_model, load_tokenizer
from advbench.models.source import ModelSource
from advbench.models.tokens import Tokens

_MAX_LENGTH, _CACHED_PLACES = 512, 20_000
_CONTEXT_WORDS = 6
# A word's sense shows as well in the middle of the encoder as at its end, at half the cost.
_LAYERS = 6

_Question = tuple[str, tuple[str, ...], str]
"""The text before a place, the word there with its rivals, and the text after it."""


def load_likeness(source: ModelSource, device: str) -> "Likeness":
    """Return the process's one `Likeness` of the model `source` on `device`, be that "auto" or a name."""
    return _load(source, choose_device(device))


@cache
def _load(source: ModelSource, device: torch.device) -> "Likeness":
    return Likeness(source, device)


class Likeness:
    """Compares words by their hidden states in a sentence, where a synonym of another sense lies far off."""

    def __init__(self, source: ModelSource, device: torch.device) -> None:
        self._tokenizer = load_tokenizer(source, _MAX_LENGTH)
        encoder, _ = load_model("AutoModel", source, num_hidden_layers=_LAYERS, add_pooling_layer=False)
        self._hidden_states = hidden_states_of(encoder.to(device), self._tokenizer)
        self._batcher = LengthBatcher(device)
        self._cosines: Batched[_Question, list[float]] = Batched(self._compute, _CACHED_PLACES)

    def cosines(self, before: str, word: str, after: str, candidates: Sequence[str]) -> list[float]:
        """Return the cosine between the state of `word` and that of each candidate, between `before` and `after`."""
        before = " ".join(before.split(" ")[-_CONTEXT_WORDS - 1 :])
        after = " ".join(after.split(" ")[: _CONTEXT_WORDS + 1])
        return self._cosines([(before, (word, *candidates), after)])[0] if candidates else []

    def _compute(self, questions: list[_Question]) -> list[list[float]]:
        states = self._states([(before, word, after) for before, words, after in questions for word in words])
        groups = map(torch.stack, split_into(states, [len(words) for _, words, _ in questions]))
        return [torch.cosine_similarity(group[:1], group[1:]).tolist() for group in groups]

    def _states(self, places: list[tuple[str, str, str]]) -> list[Tensor]:
        """Of each word's first piece."""
        encoded = self._tokenizer.encode([("".join(place),) for place in places])
        hidden = self._batcher.map(self._hidden_states, [Tokens.unpack(text.tokens.pack()) for text in encoded])
        return [
            states[next(piece.first for piece in text.pieces() if piece.end > len(before))]
            for states, text, (before, _, _) in zip(hidden, encoded, places, strict=True)
        ]
