"""`normalize` before a model: it undoes disguises, and on request reads a long text in windows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from advbench_runtime.decision import Decision, Logits
from advbench_runtime.defense import Model, RuntimeDefense, Texts
from advbench_runtime.errors import InputError
from advbench_runtime.normalizing.normalizer import Normalizer
from advbench_runtime.windows import sentences, sliding, without_repeats, words_of

_BLANKS = ("the", "it was", "a table", "1")
"""Texts that say nothing. Some models refuse an empty one."""
_LEAST_DEFAULT = 1.0
_WEIGHT_OF_THE_WHOLE = 1.5


class Normalize(RuntimeDefense):
    """`normalize` at inference, built from its stored `parameters` and `statistics` and the model's `decision`."""

    def __init__(self, parameters: Mapping[str, Any], statistics: Mapping[str, Any], decision: Decision) -> None:
        super().__init__(parameters, statistics, replace(decision, harmful=tuple(parameters["harmful"])))
        self.normalizer = Normalizer(statistics.get("words", ()), digests=statistics.get("rare_words", ()))
        self.clean: Callable[[str], str] = self.normalizer
        self._window: int = parameters["window"]

    def logits(self, inputs: Sequence[Texts], model: Model) -> Logits:
        groups = [self._views(texts) for texts in inputs]
        answers = model([view for views in groups for view in views])
        if len(answers) == len(inputs):
            return answers
        scores = np.split(answers.astype(np.float64), np.cumsum([len(views) for views in groups])[:-1])
        if self.decision.is_plain:
            blanks = model([(blank,) * len(inputs[0]) for blank in _BLANKS])
            return np.array([views[_surest(views, blanks)] for views in scores])
        self._check_classes(answers.shape[1])
        return np.array([self.decision.worst(views) for views in scores])

    def reading(self, texts: Texts, model: Model) -> Texts:
        views = self._views(texts)
        if len(views) == 1:
            return views[0]
        if self.decision.is_plain:
            return views[_surest(model(views), model([(blank,) * len(texts) for blank in _BLANKS]))]
        return views[self.decision.harm(model(views)).argmax()]

    def _views(self, texts: Texts) -> list[Texts]:
        """The whole input, and then each window of each text, beside the other text of a pair."""
        texts, size = tuple(map(self.clean, texts)), self._window
        if not size:
            return [texts]
        if self.decision.is_plain:
            texts = tuple(without_repeats(text) if len(words_of(text)) > size else text for text in texts)
        views, ends = [texts], []
        for field, text in enumerate(texts):
            if len(windows := list(sliding(text, size, len))) > 1:
                views += [(*texts[:field], part, *texts[field + 1 :]) for part in (*windows, *sentences(text, size))]
                ends.append((windows[0], windows[-1]))
        # Both texts of a pair may be padded. Every window beside every other would take quadratic time.
        if len(ends) == len(texts):
            views += product(*ends)
        return list(dict.fromkeys(views))

    def _check_classes(self, count: int) -> None:
        harmful = set(self.decision.harmful)
        if max(harmful, default=0) >= count or (len(harmful) == count and not self.decision.multi_label):
            raise InputError(f"harmful is {sorted(harmful)}, but the classes are 0 to {count - 1}. Name some, not all.")


def _surest(views: Logits, blanks: Logits) -> int:
    """The view with the widest margin. A vote or a mean would go to the padding, once there is enough of it."""
    margins = _margins(views)
    # A two-class model that is sure of texts that say nothing has a default, as "not spam" is. That is no evidence.
    default, lead = blanks.argmax(1), _margins(blanks).min()
    if views.shape[1] == 2 and len(set(default)) == 1 and lead >= _LEAST_DEFAULT:
        margins -= lead * (views.argmax(1) == default[0])
    # The whole text shows what no window does, such as a "but" that turns it round.
    margins[0] = max(margins[0], _WEIGHT_OF_THE_WHOLE * margins[0])
    return int(margins.argmax())


def _margins(logits: Logits) -> Logits:
    ranked = np.sort(logits.astype(np.float64), axis=1)
    return np.asarray(ranked[:, -1] - ranked[:, -2])
