"""A toy spam filter, and a guard before it."""

import json

import numpy as np

from advbench.plugin import Decision, Example, Predictor
from advbench_defenses.guard.defense import Guard

BAIT = ("raffle", "winnings", "discount", "coupon", "fortune")
PLAIN = ("letter", "supper", "kitchen", "lesson", "bicycle")
FRAMES = (
    "the {} came early",
    "tell me about the {}",
    "we found a {} there",
    "is that your {}",
    "another {} for the family",
    "nobody wants this {} today",
)
SPAM = Decision((1,))
RNG = np.random.default_rng(0)


class Filter(Predictor):
    """Gives each text the harm that `rule` does, and keeps what it was asked."""

    def __init__(self, rule):
        self.rule, self.asked = rule, []

    def logits(self, texts, rng):
        self.asked += [" ".join(parts) for parts in texts]
        return np.array([[0.0, self.rule(" ".join(parts))] for parts in texts])


def examples(harmful=BAIT, harmless=PLAIN, frames=FRAMES):
    rows = [(frame.format(w), label) for frame in frames for label in (0, 1) for w in (harmless, harmful)[label]]
    return [Example(str(at), (text,), label) for at, (text, label) in enumerate(rows)]


def guarded(victim, train, validation, decision=SPAM, **parameters):
    defense = Guard(**{"word_queries": 100, **parameters}).deciding(decision)
    statistics = defense.statistics(train, None)
    statistics |= json.loads(json.dumps(defense.calibrate(defense.wrap(victim, statistics), validation)))
    return defense.wrap(victim, statistics)


def blocks(predictor, *texts):
    return (SPAM.harm(predictor.logits([(text,) for text in texts], RNG)) > 0).tolist()
