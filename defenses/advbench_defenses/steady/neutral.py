"""Padding to train on. It comes from WordNet, so it shares no sentence with the threat `padding`."""

from functools import cache

import numpy as np

from advbench.plugin import STOPWORDS, Thesaurus

_FEWEST_WORDS, _MOST_WORDS = 4, 16
_FILLER_SHARE = 1 / 8
_FILLERS = sorted(word for word in STOPWORDS if word.isalpha())


@cache
def neutral_sentences() -> list[str]:
    """Return WordNet's examples, and its nouns' definitions as sentences, all without a full stop."""
    found = set()
    for part, word, gloss in Thesaurus.glosses():
        definition, *examples = (text.strip('" ') for text in gloss.split(";"))
        found.update(examples if '"' in gloss else [f"{word} is {definition}"] * (part == "n" and word.islower()))
    fitting = (text for text in found if _FEWEST_WORDS <= len(text.split()) <= _MOST_WORDS and text[-1].isalpha())
    return sorted(text[0].upper() + text[1:] for text in fitting if "(" not in text and '"' not in text)


def padding(words: int, rng: np.random.Generator) -> str:
    """Return about so many words: sentences with or without full stops, or function words in no order."""
    if rng.random() < _FILLER_SHARE:
        return " ".join(rng.choice(_FILLERS, words))
    pool, end, taken = neutral_sentences(), rng.choice([".", ".", ""]), []
    while words > 0:
        taken.append(pool[rng.integers(len(pool))] + end)
        words -= len(taken[-1].split())
    return " ".join(taken)
