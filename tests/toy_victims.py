"""Victims whose weak spots are known, and one search on them."""

import numpy as np
import regex

from advbench import plugin
from advbench.plugin import AttackContext, Example, Predictor, load_attack

KEYS = ("wonderful", "moving", "clever", "lovely")
TEXT = "The story is wonderful and its hero seems moving, with clever music and some lovely scenes near the ending"


class Keywords(Predictor):
    """Right while any of its keywords is intact, so it takes exactly one edit for each that the text has."""

    def __init__(self, count, scores="graded", clean=str):
        self.keys, self.scores, self.clean, self.asked = set(KEYS[:count]), scores, clean, 0

    def logits(self, texts, rng):
        self.asked += len(texts)
        intact = np.array([len(self.keys & set(regex.split("[ ,]", self.clean(" ".join(text))))) for text in texts])
        margins = intact - 0.5 if self.scores == "graded" else np.sign(intact - 0.5)
        return np.stack([np.zeros(len(texts)), margins], axis=1)


class Function(Predictor):
    def __init__(self, margin):
        self.margin = margin

    def logits(self, texts, rng):
        return np.array([[0, self.margin(" ".join(text), rng)] for text in texts], dtype=float)


def attempt(name, victim, text=TEXT, context=None, **parameters):
    attack = name(**parameters) if isinstance(name, type) else load_attack(name, **parameters)
    attack.prepare("cpu")
    texts = (text,) if isinstance(text, str) else text
    (result,) = attack.run(victim, [Example("a", texts, 1)], AttackContext("a", **{"seed": 0} | (context or {})))
    assert result.texts == plugin.apply_edits(texts, result.edits)
    return result


def cost(result):
    assert result.error is None
    return plugin.count_touched_words(result.example.texts, result.edits)


def is_wrong(victim, texts):
    return victim.logits([texts], np.random.default_rng(0)).argmax() != 1
