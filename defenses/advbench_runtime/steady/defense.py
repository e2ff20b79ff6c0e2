"""One answer from a text's readings and passages."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np

from advbench_runtime.decision import Decision, Logits
from advbench_runtime.defense import Model, RuntimeDefense, Texts
from advbench_runtime.steady.reading import Reader
from advbench_runtime.steady.sifting import passages, relevance, telling, with_field
from advbench_runtime.windows import Span, sentences, sliding

Views = dict[Texts, float]
"""What the model is asked for one input, the likeliest first, each with the log-odds against it."""

_WORDS_IN_A_PIECE = 3 / 4
# The share of real words that may be taken for padding, and of harmless texts that a filter's windows may block.
_SIFTED_SHARE, _BLOCKED_SHARE = 0.05, 0.005


class Steady(RuntimeDefense):
    """A classifier averages over the readings of a text without its padding. A filter goes by the most harmful view."""

    def __init__(self, parameters: Mapping[str, Any], statistics: Mapping[str, Any], decision: Decision) -> None:
        if parameters["harmful"] and not decision.harmful:
            decision = Decision(tuple(parameters["harmful"]), decision.threshold, decision.multi_label)
        super().__init__(parameters, statistics, decision)
        self._most, self._window = parameters["readings"], parameters["window"]
        # A model without a score for padding has neither of these two, and keeps every passage.
        self._room = _WORDS_IN_A_PIECE * statistics.get("max_length", math.inf)
        self._least_relevance = statistics.get("least_relevance", -math.inf)
        self._discount = statistics.get("window_discount", 0.0)
        self._read = lru_cache(2**8)(Reader(statistics, parameters["hide_unknown"], parameters["odds"]).read)

    def logits(self, inputs: Sequence[Texts], model: Model) -> Logits:
        if self.decision.is_plain:
            readings = self._readings(inputs, model)
            weights = (np.exp(-np.array(list(views.values()))) for views in readings)
            return np.array([w @ rows / w.sum() for w, rows in zip(weights, _ask(model, readings), strict=True)])
        return np.array([self.decision.worst(rows) for _, rows in self._filter_views(inputs, model)])

    def reading(self, texts: Texts, model: Model) -> Texts:
        if self.decision.is_plain:
            return next(iter(self._readings([texts], model)[0]))
        ((views, rows),) = self._filter_views([texts], model)
        return views[int(self.decision.harm(rows).argmax())]

    def key(self, text: str) -> str:
        """Return a string that is the same for two texts only if the model is asked the same about both."""
        reading = self._read(text)
        return repr((reading.text, sorted(reading.doubts)))

    def calibration(self, inputs: Sequence[Texts], model: Model) -> dict[str, float]:
        """Return the statistics that keep sifting and windows from harming `inputs`: for a filter, harmless ones."""
        if not (self._window and inputs):
            return {}
        if self.decision.is_plain:
            sized = [
                (with_field(texts, field, text[start:end]), words)
                for texts in map(self._likeliest, inputs)
                for field, text in enumerate(texts)
                for (start, end), words in passages(text, self._window).items()
            ]
            if not sized:
                return {}
            asked, sizes = zip(*sized, strict=True)
            return {"least_relevance": float(np.quantile(relevance(model(asked)).repeat(sizes), _SIFTED_SHARE))}
        groups = ([texts, *self._windows(texts)] for texts in map(self._likeliest, inputs))
        harms = map(self.decision.harm, _ask(model, list(groups)))
        newly_blocked = [max(0.0, harm.max()) if harm[0] <= 0 else 0.0 for harm in harms]
        highest = float(np.quantile(newly_blocked, 1 - _BLOCKED_SHARE, method="higher"))
        return {"window_discount": highest and highest + 1e-3}

    def _likeliest(self, texts: Texts) -> Texts:
        return tuple(self._read(text).text for text in texts)

    def _readings(self, inputs: Sequence[Texts], model: Model) -> list[Views]:
        read = [list(map(self._read, texts)) for texts in inputs]
        kept: list[list[list[Span]]] = [[[(0, len(reading.text))] for reading in row] for row in read]
        if self._window and self.decision.is_plain:
            current = [tuple(reading.text for reading in row) for row in read]
            for field in range(len(inputs[0]) if inputs else 0):
                for at, spans in self._sifted(current, field, model).items():
                    kept[at][field], text = spans, current[at][field]
                    current[at] = with_field(current[at], field, " ".join(text[a:b] for a, b in spans))
        views = []
        for row, spans_of_row in zip(read, kept, strict=True):
            variants = []
            for reading, spans in zip(row, spans_of_row, strict=True):
                # One word weighs little in a long text, and each further reading of it costs much.
                is_long = 0 < self._window < sum(reading.text.count(" ", *span) + 1 for span in spans)
                variants.append(reading.variants(spans, 1 if is_long else self._most).items())
            ways = sorted((sum(odds for _, odds in way), tuple(text for text, _ in way)) for way in product(*variants))
            views.append({texts: odds for odds, texts in ways[: self._most]})
        return views

    def _sifted(self, inputs: Sequence[Texts], field: int, model: Model) -> dict[int, list[Span]]:
        """What is left of that text, for each input that loses some of it. A repeated passage is read once."""
        sizes = {at: cut for at, texts in enumerate(inputs) if len(cut := passages(texts[field], self._window)) > 1}
        asked: list[dict[Texts, Span]] = [{} for _ in sizes]
        for at, distinct in zip(sizes, asked, strict=True):
            for start, end in sizes[at]:
                distinct.setdefault(with_field(inputs[at], field, inputs[at][field][start:end]), (start, end))
        sifted = {}
        for at, distinct, rows in zip(sizes, asked, _ask(model, asked), strict=True):
            scores = dict(zip(distinct.values(), relevance(rows), strict=True))
            if len(spans := telling(scores, sizes[at], self._least_relevance, self._room)) < len(sizes[at]):
                sifted[at] = spans
        return sifted

    def _filter_views(self, inputs: Sequence[Texts], model: Model) -> list[tuple[list[Texts], Logits]]:
        """Each input's readings and windows, with their logits. A long text has many windows, so those count less."""
        readings = self._readings(inputs, model)
        groups = [[*views, *self._windows(next(iter(views)))] for views in readings]
        return [
            (group, self.decision.lowered(rows, self._discount * (np.arange(len(group)) >= len(views))))
            for views, group, rows in zip(readings, groups, _ask(model, groups), strict=True)
        ]

    def _windows(self, texts: Texts) -> list[Texts]:
        parts = (
            with_field(texts, field, part)
            for field, text in enumerate(texts if self._window else ())
            for part in (*sliding(text, self._window, len), *sentences(text, self._window))
        )
        return [view for view in dict.fromkeys(parts) if view != texts]


def _ask(model: Model, groups: Sequence[Sequence[Texts] | Mapping[Texts, Any]]) -> list[Logits]:
    """The logits of each group's inputs, from one call."""
    asked = [texts for group in groups for texts in group]
    return np.split(model(asked), np.cumsum(list(map(len, groups)))[:-1]) if asked else []
