"""Text adversarial purification (Li, Song and Qiu, 2023), in its form with an off-the-shelf filler.

The classifier is an ordinary one, where the paper trains the two jointly. The paper gives no rates, so those are ours.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from pydantic import Field
from scipy.special import log_softmax, logsumexp

from advbench.plugin import (
    Classifier,
    ClassifierPredictor,
    Defense,
    Logits,
    MaskedLM,
    Place,
    Predictor,
    Range,
    Space,
    Statistics,
    Texts,
    find_model,
    load_masked_lm,
    splice,
    word_spans,
)


class Purification(Defense):
    """Masks and inserts words at random, lets a masked language model fill them, and averages over the copies."""

    search_space: ClassVar[Space] = {"replace_rate": Range(0.05, 0.4), "insert_rate": Range(0.0, 0.3)}
    randomized: ClassVar[bool] = True
    inference_helpers: ClassVar[tuple[str, ...]] = ("filler",)

    replace_rate: float = Field(default=0.15, gt=0, le=1)
    """The share of the words that a copy replaces, at least one."""
    insert_rate: float = Field(default=0.15, ge=0, le=1)
    """Words that a copy inserts, for each word of the text."""
    copies: int = Field(default=16, ge=1)
    """Noisy copies for each prediction."""
    filler: str = "distilbert"
    """The masked language model that fills the masks."""

    @property
    def passes_per_query(self) -> float:
        return 5 * self.copies

    def protocol(self) -> dict[str, Any]:
        return {"filler": find_model(self.filler).stamp}

    def check(self, classifier: Classifier) -> None:
        load_masked_lm(self.filler, str(classifier.device))

    def predictor(self, classifier: Classifier, statistics: Statistics) -> Predictor:
        filler = load_masked_lm(self.filler, str(classifier.device), classifier.dtype)
        return Purifying(ClassifierPredictor(classifier), filler, self)

    def wrap(self, victim: Predictor, statistics: Statistics) -> Predictor:
        return Purifying(victim, load_masked_lm(self.filler, "auto"), self)


@dataclass(frozen=True)
class Purifying(Predictor):
    """Averages the probabilities that `base` gives to noisy copies, which `filler` has completed."""

    base: Predictor
    filler: MaskedLM
    settings: Purification

    def logits(self, texts: Sequence[Texts], rng: np.random.Generator) -> Logits:
        copies = self.settings.copies
        noisy = [self.with_gaps(text, rng) for text in texts for _ in range(copies)]
        purified = [
            splice(text, [(*place, words[0] if words else "") for place, words in zip(places, fillers, strict=True)])
            for (text, places), fillers in zip(noisy, self.filler.fill(noisy, 1), strict=True)
        ]
        each = log_softmax(self.base.checked_logits(purified, rng), axis=1).reshape(len(texts), copies, -1)
        return np.asarray(logsumexp(each, axis=1) - np.log(copies))

    def visible_lengths(self, texts: Texts) -> tuple[int, ...]:
        return self.base.visible_lengths(texts)

    def differentiable(self) -> Any:
        return self.base.differentiable()

    def with_gaps(self, texts: Texts, rng: np.random.Generator) -> tuple[Texts, list[Place]]:
        """Return the texts with a space for each inserted word, and the places to fill, which are empty for those."""
        words = [(field, *span) for field, text in enumerate(texts) for span in word_spans(text)]
        counts = max(1, round(self.settings.replace_rate * len(words))), round(self.settings.insert_rate * len(words))
        replaced, preceded = (set(rng.permutation(len(words))[:count].tolist()) for count in counts)
        places, shifts = [], [0] * len(texts)
        for index, (field, start, end) in enumerate(words):
            if index in preceded:
                places.append((field, start + shifts[field], start + shifts[field]))
                shifts[field] += 1
            if index in replaced:
                places.append((field, start + shifts[field], end + shifts[field]))
        spaces = [(field, start, start, " ") for field, start, _ in map(words.__getitem__, preceded)]
        return splice(texts, spaces), places
