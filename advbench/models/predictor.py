"""The predictor of a classifier, which defenses extend by changing its inputs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from advbench.core.batching import Batched
from advbench.core.contracts import Logits, Predictor
from advbench.core.types import Texts
from advbench.models.tokens import Encoded, Tokens

if TYPE_CHECKING:
    from advbench.models.classifier import Classifier


class ClassifierPredictor(Predictor):
    """Predicts with a `Classifier`. A defense that changes the tokens overrides `inputs`."""

    def __init__(self, classifier: Classifier) -> None:
        self.classifier = classifier

    def inputs(self, encoded: Sequence[Encoded], rng: np.random.Generator) -> list[Tokens]:
        """Return what the model is given for each text."""
        return [text.tokens for text in encoded]

    def logits(self, texts: Sequence[Texts], rng: np.random.Generator) -> Logits:
        return self.classifier.logits(self.inputs(self.classifier.tokenizer.encode(texts), rng))

    def differentiable(self) -> Classifier:
        return self.classifier

    def rough(self) -> Predictor | None:
        # A subclass with logits of its own is another model than `inputs` describes.
        if type(self).logits is not ClassifierPredictor.logits or "logits" in vars(self):
            return None
        inference = self.classifier.quantized_inference
        return None if inference is None else _Quantized(self, inference)

    def visible_lengths(self, texts: Texts) -> tuple[int, ...]:
        return self.classifier.tokenizer.encode([texts])[0].visible_lengths()


class _Quantized(Predictor):
    def __init__(self, real: ClassifierPredictor, inference: Batched[bytes, Logits]) -> None:
        self._real = real
        self._inference = inference

    def logits(self, texts: Sequence[Texts], rng: np.random.Generator) -> Logits:
        inputs = self._real.inputs(self._real.classifier.tokenizer.encode(texts), rng)
        return np.array(self._inference([tokens.pack() for tokens in inputs]))

    def visible_lengths(self, texts: Texts) -> tuple[int, ...]:
        return self._real.visible_lengths(texts)
