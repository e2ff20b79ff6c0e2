"""Setting a detector's threshold on clean texts, which needs no attack and so favours none."""

from collections.abc import Sequence

import numpy as np

from advbench.plugin import Example, Predictor


def word_scores(predictor: Predictor, examples: Sequence[Example]) -> list[list[float]]:
    """Return the predictor's score for each word, of each example that has any words."""
    found = (predictor.suspects(example.texts, np.random.default_rng(0)) for example in examples)
    return [[suspect.score for suspect in suspects] for suspects in found if suspects]


def threshold_for(clean_scores: Sequence[float], false_alarms: float) -> float:
    """Return the lowest of the scores that at most the share `false_alarms` of them exceed."""
    return float(np.quantile(clean_scores, 1 - false_alarms, method="inverted_cdf"))
