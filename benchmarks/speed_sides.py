"""The victim as a careful user of TextAttack would set it up."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
import torch

from advbench.core.contracts import Logits, Predictor
from advbench.core.types import Texts
from advbench.models.classifier import Classifier
from advbench.models.tokens import Tokens

MAX_LENGTH = 128
TEXTATTACK_BATCH = 32


class PaddedClassifier(Classifier):
    """transformers' model on batches padded to the longest text. It has advbench's float32 products too."""

    first_answers: ClassVar[dict[bytes, Any]] = {}

    @torch.inference_mode()
    def logits(self, inputs: Sequence[Tokens]) -> Logits:
        # Masking makes many texts one input. Each is still computed, but rounding must not break their ties.
        answers = zip(inputs, self(self.pad(inputs)).numpy(), strict=True)
        return np.array([self.first_answers.setdefault(tokens.pack(), row) for tokens, row in answers])


class LikeTextAttack(Predictor):
    """Its goal function's cache by text and its batches, which our recipes leave to the victim."""

    def __init__(self, compute: Callable[[list[Texts]], Any], visible: Predictor) -> None:
        self._compute = compute
        self.visible_lengths = visible.visible_lengths
        self.cache: dict[Texts, Any] = {}

    def logits(self, texts: Sequence[Texts], rng: np.random.Generator) -> Logits:
        new = [text for text in dict.fromkeys(texts) if text not in self.cache]
        for start in range(0, len(new), TEXTATTACK_BATCH):
            batch = new[start : start + TEXTATTACK_BATCH]
            self.cache |= zip(batch, np.asarray(self._compute(batch)), strict=True)
        return np.array([self.cache[text] for text in texts])
