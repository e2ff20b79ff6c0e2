"""Predictors that mask before they classify: on a classifier's tokens, or on the text of any model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from advbench.plugin import ClassifierPredictor, Encoded, Logits, Predictor, Suspect, Texts, Tokens, Unit
from advbench_defenses.masking import plain_words, units_of
from advbench_defenses.strategies import Masking

if TYPE_CHECKING:
    from advbench.plugin import Classifier


class MaskedClassifier(ClassifierPredictor):
    """Masks a classifier's tokens before it reads them."""

    def __init__(self, classifier: Classifier, masking: Masking) -> None:
        super().__init__(classifier)
        self.masking = masking

    def inputs(self, encoded: Sequence[Encoded], rng: np.random.Generator) -> list[Tokens]:
        return self.masking.tokens(self.classifier, encoded, [rng] * len(encoded))

    def suspects(self, texts: Texts, rng: np.random.Generator) -> list[Suspect] | None:
        units = units_of(self.classifier.tokenizer.encode([texts])[0], self.masking.unit)
        return _suspects(self.masking, texts, units, rng)


class MaskedText(Predictor):
    """Writes masks into the text before `victim` reads it."""

    def __init__(self, victim: Predictor, masking: Masking) -> None:
        self.victim = victim
        self.masking = masking

    def logits(self, texts: Sequence[Texts], rng: np.random.Generator) -> Logits:
        masked = self.masking.texts(texts, [plain_words(text) for text in texts], [rng] * len(texts))
        return self.victim.logits(masked, rng)

    def suspects(self, texts: Texts, rng: np.random.Generator) -> list[Suspect] | None:
        return _suspects(self.masking, texts, plain_words(texts), rng)


def _suspects(masking: Masking, texts: Texts, units: list[Unit], rng: np.random.Generator) -> list[Suspect] | None:
    if masking.strategy in ("IM", "none"):
        return None
    (scores,), (actions,) = masking.decide([texts], [units], [rng])
    return [Suspect(*unit.place, scores[index], actions.get(index)) for index, unit in enumerate(units)]
