"""Asking a victim again on stored texts, to see whether it is still the one that answered them."""

import math
from collections.abc import Sequence

import numpy as np

from advbench.core.contracts import Predictor
from advbench.core.draws import draw_labels
from advbench.core.errors import describe
from advbench.core.types import Answer, Example, StoredAnswer
from advbench.core.wrappers import judged_for
from advbench.evaluation.judge import Judge
from advbench_runtime.decision import Decision

DRAWS = 16
# In standard errors. A false alarm only costs time.
_SURPRISING = 4


class NoAnswer(Exception):
    """The victim failed on a stored text, so nothing says whether it has changed."""

    pass


def describe_change(
    predictor: Predictor, decision: Decision, stored: Sequence[StoredAnswer], randomized: bool
) -> str | None:
    """Return how the answers of `predictor` under `decision` differ from the `stored` ones, or None if they do not.

    A `randomized` victim is compared by its rates. Raises `NoAnswer` if it fails on a text.
    """
    if randomized:
        return "it is right at another rate on the stored texts" if _rates_differ(predictor, decision, stored) else None
    examples = [Example(str(index), then.texts, then.label) for index, then in enumerate(stored)]
    answers = Judge(predictor, 0, False, decision).answers(examples)
    if failed := next((answer.error for answer in answers.values() if answer.error), None):
        raise NoAnswer(failed)
    changed = sum(not _agrees(answers[example.id], then) for example, then in zip(examples, stored, strict=True))
    return f"it answers {changed} of {len(stored)} stored texts differently" if changed else None


def _agrees(now: Answer, then: StoredAnswer) -> bool:
    if now.margin is None or now.accuracy != then.accuracy or then.prediction not in (None, now.prediction):
        return False
    # Another batch shape moves float32 logits in the last places.
    return then.margin is None or math.isclose(now.margin, then.margin, rel_tol=1e-4, abs_tol=1e-3)


def _rates_differ(predictor: Predictor, decision: Decision, stored: Sequence[StoredAnswer]) -> bool:
    """On any one text, or over those that it mostly got right or mostly got wrong."""
    rng = np.random.default_rng(0)
    try:
        drawn = [draw_labels(judged_for(s.label, predictor, decision), s.texts, DRAWS, rng) for s in stored]
    except Exception as error:
        raise NoAnswer(describe(error)) from error
    now = np.array([labels.count(then.label) / DRAWS for labels, then in zip(drawn, stored, strict=True)])
    before = np.array([then.accuracy for then in stored])
    # Both rates rest on 16 draws or more. A pooled rate of 0 or 1 would allow no difference at all.
    pooled = ((now + before) / 2).clip(0.01, 0.99)
    gaps, variances = now - before, 2 * pooled * (1 - pooled) / DRAWS
    groups = [before > 0.5, before <= 0.5, *([index] for index in range(len(stored)))]
    return any(abs(gaps[group].sum()) > _SURPRISING * math.sqrt(variances[group].sum()) for group in groups)
