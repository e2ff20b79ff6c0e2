"""Choosing the limits with which a guard blocks no more harmless texts than the bare filter does."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from advbench.plugin import Logits
from advbench_runtime.guard.guard import LEAST_EVIDENCE, Kind

KINDS: list[Kind] = [kind for kind in Kind if kind is not Kind.WRITTEN]
_FLOORS = np.array([LEAST_EVIDENCE * kind.is_limited_by_evidence for kind in KINDS])
_RECALL_TO_SPARE = 0.005
_CONCESSIONS = 24
_JUST_ABOVE = 0.01
_TAIL, _DEEPEST, _HEAVINESS = 10, 2.0, 0.25
UNNOTICED = 0.001
"""The share of further harmless texts that may be expected to be blocked. No finite sample can promise none."""
_SHARES = dict.fromkeys(KINDS, 0.06) | {Kind.PASSAGE: 0.5, Kind.WORD: 0.2}
"""What each kind of view may have of the false positives among texts that are longer than the data's."""


@dataclass(frozen=True)
class Measured:
    """What the filter said of some texts."""

    bare: Logits
    """Each text's harm as it is written."""
    is_doubtful: Logits
    values: Logits
    """A column for each of `KINDS`: the highest limit under which a view of that kind blocks the text."""

    def __getitem__(self, rows: np.ndarray) -> "Measured":
        return Measured(self.bare[rows], self.is_doubtful[rows], self.values[rows])

    def blocked(self, concession: float, limits: Logits) -> np.ndarray:
        """Return whether each text is blocked, given the limit of the written view and those of `KINDS`."""
        return np.asarray((self.bare > concession * self.is_doubtful) | (self.values > limits).any(axis=1))


def exceeded_by(values: Logits, count: float, floor: float) -> float:
    """Return a limit, at least `floor`, that `count` of as many other values may be expected to pass.

    About one passes the highest of `values`. Beyond that, their tail is taken to be a generalised Pareto one, which
    falls off more slowly than an exponential: a few harmless texts read just like harmful ones.
    """
    ranked = np.sort(np.append(values, np.full(_TAIL + 1, -math.inf)))[::-1]
    tail = np.maximum(ranked[: _TAIL + 1], floor - _DEEPEST)
    rise = (min(count, 1) ** -_HEAVINESS - 1) / _HEAVINESS * (tail[:-1] - tail[-1]).mean()
    return round(float(max(ranked[min(max(int(count), 1), len(ranked)) - 1] + rise + _JUST_ABOVE, floor)), 3)


def extended_limits(composed: Measured, count: float, measured: Mapping[str, float], growth: float) -> dict[str, float]:
    """Return the limits for texts that are `growth` times as long as those whose limits were `measured`.

    They may be expected to block `count` of as many harmless texts as are `composed`, all kinds together.
    """
    limits: dict[str, float] = {}
    for kind, values, floor in zip(KINDS, composed.values.T, _FLOORS, strict=True):
        # Evidence is in log-odds. Where harmless texts have any, twice the words have twice the chances to.
        is_rising = kind.is_limited_by_evidence and np.isfinite(values).any()
        least = round(measured[kind] + is_rising * math.log(max(growth, 1)), 3)
        limits[kind] = max(least, exceeded_by(values, _SHARES[kind] * count, floor))
    return limits


def choose_limits(harmless: Measured, harmful: Measured, own: np.ndarray) -> dict[str, float]:
    """Return a limit for each kind of view, such that no more `harmless` texts are blocked than the filter blocks.

    Further views block further texts. Room for those comes from a concession: a doubtful text must be past the
    threshold by so much as it is written. It may cost next to no recall on the rows `own` of the `harmful` texts.
    Among such choices, the best keeps most harmful texts blocked under attack.
    """
    attacked = _under_attack(harmful[harmful.bare > 0])
    freeable = np.sort(harmless.bare[(harmless.bare > 0) & (harmless.is_doubtful > 0)])
    steps = freeable[np.linspace(0, len(freeable) - 1, _CONCESSIONS, dtype=int)] if len(freeable) else freeable
    best: tuple[float, float, Logits] | None = None
    for concession in dict.fromkeys([0.0, *(float(step) + _JUST_ABOVE for step in steps)]):
        limits = _spend(harmless, attacked, concession)
        lost = (harmful[own].bare > 0).sum() - harmful[own].blocked(concession, limits).sum()
        # A few rows can show no small loss, so one more is taken to be lost wherever another view has to save some.
        lost += ((harmful[own].bare > 0) & (harmful[own].bare <= concession * harmful[own].is_doubtful)).any()
        kept = (attacked > limits).any(axis=1).sum() - ((harmful.bare > 0) & (harmful.bare <= concession)).sum() / 2
        if best is None or (lost <= _RECALL_TO_SPARE * own.sum() and kept > best[0]):
            best = kept, concession, limits
    assert best is not None
    return {Kind.WRITTEN: round(best[1], 3), **dict(zip(KINDS, best[2].round(3).tolist(), strict=True))}


def _under_attack(caught: Measured) -> Logits:
    """The values of each text's views under each sort of attack. One that a view undoes leaves it the text's harm."""
    own = dict(zip(KINDS, caught.values.T, strict=True))
    guessed = np.where(np.isfinite(own[Kind.GUESSED]), own[Kind.GUESSED], caught.bare)
    misspelt = {Kind.GUESSED: guessed, Kind.PASSAGE: own[Kind.PASSAGE] / 2, Kind.WORD: own[Kind.WORD]}
    padded = {Kind.WINDOW: caught.bare, Kind.PASSAGE: own[Kind.PASSAGE], Kind.WORD: own[Kind.WORD]}
    undone = (own | {kind: caught.bare} for kind in (Kind.DECODED, Kind.SHOWN, Kind.UNDONE))
    # The worst disguises are read by a guess, as typos are.
    attacks = (*undone, misspelt, misspelt, padded)
    unasked = np.full(len(caught.bare), -math.inf)
    return np.vstack([np.column_stack([attack.get(kind, unasked) for kind in KINDS]) for attack in attacks])


def _spend(harmless: Measured, attacked: Logits, concession: float) -> Logits:
    """From limits that block no further text, lower the one that keeps most for each text that it newly blocks."""
    passed = harmless.values[~harmless.blocked(concession, np.full(len(KINDS), math.inf))]
    room = len(passed) - (harmless.bare <= 0).sum()
    # Of as many other texts, a limit just above the highest of these blocks about one.
    expected = len({values.argmax() for values, floor in zip(passed.T, _FLOORS, strict=True) if (values > floor).any()})
    each = min(1.0, (room + UNNOTICED * len(harmless.bare)) / max(expected, 1))
    limits = np.array([exceeded_by(values, each, floor) for values, floor in zip(passed.T, _FLOORS, strict=True)])
    # Both the texts that are freed and those that are newly blocked vary by chance.
    room -= expected + math.sqrt(2 * room)
    while room >= 1 and (offer := _best_offer(passed, attacked[(attacked <= limits).all(axis=1)], int(room))):
        limits[offer[0]] = offer[1]
        still = (passed <= limits).all(axis=1)
        room, passed = room - (~still).sum(), passed[still]
    return limits


def _best_offer(passed: Logits, lost: Logits, room: int) -> tuple[int, float] | None:
    """The kind, and its lower limit, that regains most of `lost` for each of at most `room` texts that it blocks."""
    offers = []
    for kind, (values, floor) in enumerate(zip(passed.T, _FLOORS, strict=True)):
        highest = np.sort(np.append(values, -math.inf))[::-1][: room + 1]
        lower = np.maximum(highest + _JUST_ABOVE, floor)
        gains = (lost[:, kind, None] > lower).sum(axis=0)
        offers += [(gain / (cost + 0.5), kind, lower[cost]) for cost, gain in enumerate(gains) if gain > 0]
    return max(offers)[1:] if offers else None
