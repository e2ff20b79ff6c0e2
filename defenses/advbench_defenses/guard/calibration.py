"""Measuring a guard's views on texts that taught it no word, and setting its limits for each band of lengths."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle
from typing import NamedTuple

import numpy as np

from advbench.plugin import Example, Statistics
from advbench_defenses.guard.limits import KINDS, UNNOTICED, Measured, choose_limits, exceeded_by, extended_limits
from advbench_runtime.decision import Decision
from advbench_runtime.defense import Model
from advbench_runtime.guard.guard import LEAST_EVIDENCE, SHORT, Kind, Reading
from advbench_runtime.guard.reading import count_words_of

_FEWEST_IN_A_BAND = 50
_MEASURED_GROWTH, _EXTENDED_GROWTH = 3, 1.5
"""How many times as long as those of the band before it a band's texts may be."""
_USUAL_LENGTHS = 0.98
_COMPOSED_WORDS = (50, 100, 200)
_RECALL_TO_CONCEDE = 0.02
_GATHERED_BY_CHANCE = 0.25
"""How many passages that are worth gathering a harmless text may be expected to have."""


class Sample(NamedTuple):
    """A text to calibrate on, as the guard reads it."""

    reading: Reading
    is_harmful: bool
    is_composed: bool


def composed(harmless: Sequence[Example]) -> Iterator[Example]:
    """Yield long texts of several lengths. Each of the `harmless` rows is in one, so that they are independent."""
    waiting, lengths = random.Random(0).sample(list(harmless), len(harmless)), cycle(_COMPOSED_WORDS)
    while waiting:
        parts, missing = [], next(lengths)
        while waiting and missing > 0:
            parts.append(waiting.pop())
            missing -= sum(map(count_words_of, parts[-1].texts))
        yield replace(parts[0], texts=tuple(map(" ".join, zip(*(part.texts for part in parts), strict=True))))


def _measure(readings: Sequence[Reading], model: Model, decision: Decision) -> Measured:
    """Ask the filter about every view."""
    distinct = list(dict.fromkeys(view.texts for reading in readings for view in reading.views))
    harms = dict(zip(distinct, decision.harm(model(distinct)).tolist(), strict=True))
    values = np.full((len(readings), len(KINDS)), -math.inf)
    for row, reading in zip(values, readings, strict=True):
        for view in (view for view in reading.views if view.kind is not Kind.WRITTEN):
            value, at = harms[view.texts], KINDS.index(view.kind)
            if view.kind.is_limited_by_evidence:
                value = view.evidence if value > 0 else -math.inf
            row[at] = max(row[at], value)
    bare = np.array([harms[reading.views[0].texts] for reading in readings])
    return Measured(bare, np.array([float(reading.is_doubtful) for reading in readings]), values)


def _measured_ends(lengths: np.ndarray) -> list[int]:
    """The most words of each band that has enough harmless rows. The last ends where its rows become rare."""
    ends, start, end = [], -1, SHORT
    while (lengths > start).sum() >= _FEWEST_IN_A_BAND and end < _MEASURED_GROWTH * max(SHORT, lengths.max()):
        if ((lengths > start) & (lengths <= end)).sum() >= _FEWEST_IN_A_BAND:
            ends.append(start := end)
        end *= _MEASURED_GROWTH
    *earlier, last = ends or [int(lengths.max())]
    within = lengths[(lengths > max(earlier, default=-1)) & (lengths <= last)]
    return [*earlier, math.ceil(np.quantile(within, _USUAL_LENGTHS))]


def bands(samples: Sequence[Sample], model: Model, decision: Decision, longest: int) -> list[Statistics]:
    """Return the most words and the limits of each band, for texts of up to `longest` words.

    Where the data has enough texts of a length, a band blocks as many of them as the filter does. A longer text has
    more views, and the data too few such texts. So its limits are those at which the composed texts, for as many
    words, are blocked as often as the filter blocks the harmless rows.
    """
    measured = _measure([sample.reading for sample in samples], model, decision)
    lengths = np.array([sample.reading.length for sample in samples])
    is_harmful, is_composed = np.array([(sample.is_harmful, sample.is_composed) for sample in samples]).T
    is_harmless, found, start = ~is_harmful & ~is_composed, [], -1
    for end in _measured_ends(lengths[is_harmless]):
        within = (lengths > start) & (lengths <= end)
        limits = choose_limits(measured[within & is_harmless], measured[is_harmful], within[is_harmful])
        found.append({"words": (start := end), **limits})

    rate, caught = (measured.bare[is_harmless] > 0).mean(), measured.bare[is_harmful & (measured.bare > 0)]
    concession = min(limits[Kind.WRITTEN], np.quantile(caught, _RECALL_TO_CONCEDE) if len(caught) else 0)
    is_passed = is_composed & (measured.bare <= 0)
    views = (view for sample in samples if sample.is_composed for view in sample.reading.views)
    passages = np.array([view.evidence for view in views if view.kind is Kind.PASSAGE])
    while end < longest:
        end = math.ceil(_EXTENDED_GROWTH * (end + 1))
        texts = max(lengths[is_passed].sum(), 1) / end
        extended = extended_limits(measured[is_passed], max(rate, UNNOTICED) * texts, limits, end / max(start, SHORT))
        # A view that would have to be more harmful than any text of the data is not worth a query.
        for kind in (Kind.UNDONE, Kind.GUESSED, Kind.WINDOW):
            if extended[kind] > max(measured.bare.max(), 0):
                del extended[kind]
        gap = exceeded_by(passages, _GATHERED_BY_CHANCE * texts, LEAST_EVIDENCE)
        found.append({"words": end, "gap": gap, Kind.WRITTEN: round(float(concession), 3), **extended})
    return found
