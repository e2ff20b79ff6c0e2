"""Leaving out what the model takes for padding."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from advbench_runtime.decision import Logits
from advbench_runtime.defense import Model, Texts
from advbench_runtime.windows import Span, sentence_spans

Words = list[Span]
"""The words of a passage."""

RELEVANCE_SCALE = 4
"""From the mean logit to the relevance. Large mean logits would take up the room that the classes need."""
# Of the words of real texts: the most that are read a second time, and the most that are left out.
_REREAD_SHARE, _DROPPED_SHARE = 0.1, 0.01
# A sentence of more relevance stays. To lose the message costs far more than to keep some padding.
_DOUBTFUL = -0.2
# What a passage may be cut down to, in eighths, and the relevance that this must gain.
_CUTS = ((2, 8), (4, 8), (0, 6), (0, 4), (2, 6))
_LEAST_GAIN, _FEWEST_WORDS = 0.15, 8


def relevance(logits: Logits) -> Logits:
    """Return for each row how unlike padding it is. A softmax ignores the mean logit, so training puts it there."""
    return RELEVANCE_SCALE * np.asarray(logits.mean(axis=1, dtype=np.float64))


def with_field(texts: Texts, field: int, text: str) -> Texts:
    """Return the input with `text` in place of one of its texts."""
    return (*texts[:field], text, *texts[field + 1 :])


class Sifter:
    """Finds the parts of a text that are no padding. Without a calibration, it keeps every text whole.

    Args:
        statistics: They may hold what `calibration` returned.
        window: The most words of a sentence that is not trimmed.
    """

    def __init__(self, statistics: Mapping[str, Any], window: int) -> None:
        self._limits: dict[str, Any] = statistics.get("relevance", {})
        self._window = window

    def kept(self, inputs: Sequence[Texts], field: int, model: Model) -> dict[int, list[Span]]:
        """Return what is left of one text of each input, by the input's index. Whole texts are not listed."""
        if not self._limits:
            return {}
        sentences = {at: list(sentence_spans(texts[field])) for at, texts in enumerate(inputs)}
        suspects = dict(sentences)
        if self._limits["whole"] is not None:
            several = [at for at in sentences if len(sentences[at]) > 1]
            wholes = relevance(model([inputs[at] for at in several])).tolist() if several else []
            for at, score in zip(several, wholes, strict=True):
                if score >= self._limits["whole"]:
                    del suspects[at]
        passages = {}
        for at, scores in _scored(inputs, field, suspects, model).items():
            # A sentence that is repeated counts once.
            distinct = {_text(inputs[at][field], words): (score, words) for score, words in reversed(scores)}
            least = min(self._limits["sentence"], max((score for score, _ in scores), default=0))
            passages[at] = [(score, words) for score, words in distinct.values() if score >= least]
        trimmed = self._trimmed(inputs, field, passages, model)
        return {
            at: sorted((words[0][0], words[-1][1]) for words in left)
            for at, left in trimmed.items()
            if sum(map(len, left)) < sum(map(len, sentences[at]))
        }

    def _trimmed(
        self, inputs: Sequence[Texts], field: int, passages: dict[int, list[tuple[float, Words]]], model: Model
    ) -> dict[int, list[Words]]:
        """Padding may run into the best sentence. One that is too long loses its ends, and more while that helps."""
        left = {at: [words for _, words in scored] for at, scored in passages.items()}
        longest = max(_FEWEST_WORDS, min(self._limits["longest"], self._window))
        doubtful = {at: max(scored) for at, scored in passages.items() if scored and len(max(scored)[1]) > longest}
        while doubtful := {at: each for at, each in doubtful.items() if len(each[1]) >= _FEWEST_WORDS}:
            cuts = {at: [w[len(w) * a // 8 : len(w) * b // 8] for a, b in _CUTS] for at, (_, w) in doubtful.items()}
            for at, scored in _scored(inputs, field, cuts, model).items():
                (old_score, old), (score, words) = doubtful.pop(at), max(scored)
                if len(old) > longest or score > old_score + _LEAST_GAIN:
                    left[at][left[at].index(old)], doubtful[at] = words, (score, words)
        return left


def calibration(inputs: Sequence[Texts], model: Model) -> dict[str, float | None]:
    """Return the limits on relevance under which `Sifter` costs real `inputs` little time and few words.

    Returns:
        `whole`, from which a text of several sentences is not sifted, or None if all are; `sentence`, under which a
        sentence is left out; and `longest`, the words beyond which the best one is trimmed.
    """
    wholes: list[tuple[float, int]] = []
    others: list[tuple[float, int, float]] = []
    longest = total = 0
    whole_scores = relevance(model(inputs))
    for field in range(len(inputs[0])):
        sentences = {at: list(sentence_spans(texts[field])) for at, texts in enumerate(inputs)}
        for at, scored in _scored(inputs, field, sentences, model).items():
            sized = sorted((float(score), len(words)) for score, words in scored)
            total += (size := sum(count for _, count in sized))
            wholes += [(float(whole_scores[at]), size)] * (len(sized) > 1)
            others += [(score, count, whole_scores[at]) for score, count in sized[:-1]]
            longest = max([longest, *(count for _, count in sized)])
    whole = _lowest(wholes, _REREAD_SHARE * total)
    at_risk = [(score, count) for score, count, of_whole in others if of_whole < whole]
    return {
        "whole": whole if whole < math.inf else None,
        "sentence": min(_DOUBTFUL, _lowest(at_risk, _DROPPED_SHARE * total)),
        "longest": longest,
    }


def _lowest(sized: list[tuple[float, int]], words: float) -> float:
    """The highest limit under which lie scores of at most so many words."""
    return next((score for score, count in sorted(sized) if (words := words - count) < 0), math.inf)


def _text(text: str, words: Words) -> str:
    return text[words[0][0] : words[-1][1]]


def _scored(
    inputs: Sequence[Texts], field: int, passages: Mapping[int, list[Words]], model: Model
) -> dict[int, list[tuple[float, Words]]]:
    """Each input's passages with their relevance, from one call."""
    asked = [
        with_field(inputs[at], field, _text(inputs[at][field], words)) for at in passages for words in passages[at]
    ]
    scores = iter(relevance(model(asked)).tolist() if asked else ())
    return {at: [(next(scores), words) for words in listed] for at, listed in passages.items()}
