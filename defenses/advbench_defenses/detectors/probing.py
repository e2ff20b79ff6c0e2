"""Detectors that change one word at a time and watch the classifier.

WDR and MLMD were published as detectors of whole texts, and the DDM paper does not say how it gets word scores from
them. These scores are ours, and their defaults were chosen on SST-2's validation split.

A word's pull is how far the centred logits move when it is replaced, and the rest is where they end. "disagreement" is
minus the dot product of the two: it is high if the word pulls against what the others say. "influence" is the length of
the pull. It finds more attacked words but costs clean accuracy, so only the ensemble takes it. "reaction" is the
plainest reading of the paper, and brings clean accuracy down to near chance.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING, Literal

import numpy as np

from advbench.plugin import Place, Texts, Unit, splice, word_spans
from advbench_runtime.defense import Model

if TYPE_CHECKING:
    from advbench.plugin import MaskedLM

Scoring = Literal["disagreement", "influence", "reaction"]
_Question = tuple[Texts, tuple[Place, ...]]
_MASKS_PER_PASS = 5


class _WordProbe(ABC):
    """All the passes for a batch of inputs go to the model in one call. A word piece gets its word's score."""

    def __init__(self, classify: Model, scoring: Scoring) -> None:
        self._classify = classify
        self._scoring = scoring

    @abstractmethod
    def substitutes(self, questions: Sequence[_Question]) -> list[list[list[str]]]:
        """For each place of each input, the words to try there."""

    @abstractmethod
    def reaction(self, intact: np.ndarray, changed: np.ndarray) -> float:
        """What the prediction loses without the word. On a clean text it is highest for those that carry the label."""

    def score(self, intact: np.ndarray, changed: np.ndarray) -> float:
        """From the logits of the input, and those with each substitute."""
        if self._scoring == "reaction":
            return self.reaction(intact, changed)
        # Centred, since a shift of all logits says nothing.
        rest = changed.mean(axis=0) - changed.mean()
        pull = intact - intact.mean() - rest
        return float(np.linalg.norm(pull) if self._scoring == "influence" else -pull @ rest)

    def __call__(self, texts: Sequence[Texts], units: Sequence[Sequence[Unit]]) -> list[list[float]]:
        asked = [(text, tuple(_enclosing_words(text, row))) for text, row in zip(texts, units, strict=True)]
        questions = [(text, tuple(dict.fromkeys(places))) for text, places in dict.fromkeys(asked)]
        substitutes = self.substitutes(questions)
        probes: list[Texts] = []
        for (text, places), options in zip(questions, substitutes, strict=True):
            probes.append(text)
            probes += [splice(text, [(*at, word)]) for at, words in zip(places, options, strict=True) for word in words]
        answers = iter(np.asarray(self._classify(probes), dtype=np.float64))
        scores = {}
        for (text, places), options in zip(questions, substitutes, strict=True):
            intact = next(answers)
            for place, words in zip(places, options, strict=True):
                scores[text, place] = self.score(intact, np.array(list(islice(answers, len(words))) or [intact]))
        return [[scores[text, place] for place in places] for text, places in asked]


class WDR(_WordProbe):
    """Word-level differential reaction (Mosca et al., 2022): the unknown token replaces the word."""

    def __init__(self, classify: Model, unknown_token: str, scoring: Scoring = "reaction") -> None:
        super().__init__(classify, scoring)
        self._unknown_token = unknown_token

    def substitutes(self, questions: Sequence[_Question]) -> list[list[list[str]]]:
        return [[[self._unknown_token]] * len(places) for _, places in questions]

    def reaction(self, intact: np.ndarray, changed: np.ndarray) -> float:
        """Minus the predicted class's margin."""
        predicted = intact.argmax()
        return float(np.delete(changed[0], predicted).max() - changed[0, predicted])


class MLMD(_WordProbe):
    """Masked-LM detection (Zhang et al., 2023): a language model's likeliest fillers replace the word."""

    def __init__(self, classify: Model, filler: MaskedLM, fillers: int = 3, scoring: Scoring = "reaction") -> None:
        super().__init__(classify, scoring)
        self._filler = filler
        self._fillers = fillers

    def substitutes(self, questions: Sequence[_Question]) -> list[list[list[str]]]:
        one_at_a_time = [(text, [place]) for text, places in questions for place in places]
        filled = iter(self._filler.fill(one_at_a_time, self._fillers))
        return [[next(filled)[0] for _ in places] for _, places in questions]

    def reaction(self, intact: np.ndarray, changed: np.ndarray) -> float:
        """The probability that the predicted class loses."""
        logits = np.vstack([intact, changed])
        weights = np.exp(logits - logits.max(axis=1, keepdims=True))
        probabilities = weights[:, intact.argmax()] / weights.sum(axis=1)
        return float(probabilities[0] - probabilities[1:].mean())


class QuickMLMD(MLMD):
    """With one filler for a word, and several words masked in each pass of the language model."""

    def __init__(self, classify: Model, filler: MaskedLM, scoring: Scoring) -> None:
        super().__init__(classify, filler, 1, scoring)

    @staticmethod
    def filler_passes(words: int) -> int:
        """Return how many passes of the language model so many words take."""
        return -(-words // _MASKS_PER_PASS)

    def substitutes(self, questions: Sequence[_Question]) -> list[list[list[str]]]:
        # Dealt out in turn, so that a masked word keeps its neighbours.
        strides = [self.filler_passes(len(places)) for _, places in questions]
        dealt = [
            (text, places[first::stride])
            for (text, places), stride in zip(questions, strides, strict=True)
            for first in range(stride)
        ]
        filled = iter(self._filler.fill(dealt, self._fillers))
        substitutes = []
        for (_, places), stride in zip(questions, strides, strict=True):
            passes = list(islice(filled, stride))
            substitutes.append([passes[index % stride][index // stride] for index in range(len(places))])
        return substitutes


def _enclosing_words(texts: Texts, units: Sequence[Unit]) -> list[Place]:
    spans = [word_spans(text, punctuation=True) for text in texts]
    places = []
    for unit in units:
        index = bisect_right(spans[unit.field], unit.start, key=lambda span: span[0]) - 1
        start, end = spans[unit.field][index] if index >= 0 else (unit.start, unit.end)
        places.append((unit.field, start, max(end, unit.end)))
    return places
