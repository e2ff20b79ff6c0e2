"""Judging a victim whose answers vary from one call to the next."""

from collections import Counter
from functools import cache, partial
from math import comb

import numpy as np

from advbench.core.contracts import Logits, Predictor
from advbench.core.types import Answer, Texts

_CONFIRMATION_ROUNDS = (5, 5, 10, 20, 60)
_PILOT_ROUNDS = (8, 24)
_DRAWS_IF_UNANIMOUS, _DRAWS_IF_SPLIT = 16, 100


def draw_labels(
    predictor: Predictor, texts: Texts, count: int, rng: np.random.Generator, *, in_one_call: bool = False
) -> list[int]:
    """Return the predictor's label for one input on each of `count` draws.

    Each takes a call, since a victim may draw once for a whole call, as a service does that picks one of its replicas.
    """
    calls = [[texts] * count] if in_one_call else [[texts]] * count
    return [int(label) for call in calls for label in predictor.checked_logits(call, rng).argmax(1)]


def are_alike(logits: Logits, first: Logits) -> bool:
    """Return whether `logits` repeat `first`. Another batch shape moves float32 by a few units in the last places."""
    return np.allclose(logits, first, rtol=0, atol=1e-3 * np.abs(first).max())


@cache
def is_clear_majority(hits: int, draws: int) -> bool:
    """Return whether the one-sided 95% Clopper-Pearson bound on the rate of hits exceeds 1/2."""
    return bool(20 * sum(comb(draws, count) for count in range(hits, draws + 1)) < 2**draws)


def is_mostly_wrong(predictor: Predictor, texts: Texts, label: int, rng: np.random.Generator) -> bool:
    """Return whether a clear majority of fresh draws gives `texts` another class than `label`.

    It draws until the answer is clear, at most 100 times. Giving up early only lets a search go on.
    """
    wrong = draws = 0
    for count in _CONFIRMATION_ROUNDS:
        wrong += sum(drawn != label for drawn in draw_labels(predictor, texts, count, rng))
        draws += count
        if is_clear_majority(wrong, draws):
            return True
        if 2 * wrong <= draws:
            return False
    return False


def expected_answer(predictor: Predictor, texts: Texts, label: int, rng: np.random.Generator) -> Answer:
    """Return how the predictor answers an input of class `label`, over many draws.

    Pilot draws decide how many more to make, and only those count: stopping on the counted ones would bias them.
    """
    draw = partial(draw_labels, predictor, texts, rng=rng)
    first = predictor.checked_logits([texts] * _PILOT_ROUNDS[0], rng)
    draws_for_each_text = not are_alike(first, first[0])
    pilot = first.argmax(1).tolist() if draws_for_each_text else draw(_PILOT_ROUNDS[0])
    if len(set(pilot)) == 1:
        counted = draw(_DRAWS_IF_UNANIMOUS)
    else:
        pilot += draw(_PILOT_ROUNDS[1], in_one_call=draws_for_each_text)
        counted = draw(_DRAWS_IF_SPLIT, in_one_call=draws_for_each_text)
    commonest = Counter(counted).most_common(1)[0][0]
    return Answer(commonest, counted.count(label) / len(counted), pilot.count(label) / len(pilot), counted[0] == label)
