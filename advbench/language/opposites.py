"""Which words are opposites: WordNet's antonyms, and a word of praise beside one of blame.

WordNet alone will not do. It files "wonderful" and "terrible" together, since both can mean "extreme".
"""

from collections.abc import Iterator
from functools import lru_cache
from statistics import fmean

from advbench.language.wordnet import SynsetKey, WordNet

_ANTONYM, _SIMILAR = "!", "&"
# TextBlob's polarities run from -1 to 1. Nearer to 0 than this are words such as "wide" and "large".
_LEAST_POLARITY = 0.25


class Opposites:
    """Tells opposites by `wordnet` and by TextBlob's polarities."""

    def __init__(self, wordnet: WordNet) -> None:
        self._wordnet = wordnet
        self._antonyms = lru_cache(maxsize=5_000)(self._find_antonyms)
        self._leaning = lru_cache(maxsize=50_000)(self._find_leaning)

    def are(self, lemma: str, other: str) -> bool:
        """Return whether `lemma` and `other` are opposites, in any sense and any part of speech."""
        is_reversed = self._leaning(lemma) * self._leaning(other) < 0
        return is_reversed or other in self._antonyms(lemma) or lemma in self._antonyms(other)

    def _senses(self, lemma: str) -> list[SynsetKey]:
        return [sense for pos in "nvar" for sense in self._wordnet.senses(lemma, pos)]

    def _find_antonyms(self, lemma: str) -> frozenset[str]:
        return frozenset(other for sense in self._senses(lemma) for other in self._against(sense))

    def _against(self, sense: SynsetKey) -> Iterator[str]:
        """Antonyms of the sense and of its cluster's head, with their own clusters."""
        synset = self._wordnet.synset(sense)
        heads = [] if synset.related(_ANTONYM) else [self._wordnet.synset(key) for key in synset.related(_SIMILAR)]
        for key in [key for member in (synset, *heads) for key in member.related(_ANTONYM)]:
            antonym = self._wordnet.synset(key)
            yield from antonym.lemmas
            for similar in antonym.related(_SIMILAR):
                yield from self._wordnet.synset(similar).lemmas

    def _find_leaning(self, lemma: str) -> int:
        """1 for praise, -1 for blame, else 0. Where the lexicon is silent or torn, the word's synonyms decide."""
        polarity = _polarity(lemma)
        if not polarity:
            synonyms = [other for sense in self._senses(lemma) for other in self._wordnet.synset(sense).lemmas]
            polarity = fmean([known for known in map(_polarity, synonyms) if known] or [0])
        return (polarity >= _LEAST_POLARITY) - (polarity <= -_LEAST_POLARITY)


def _polarity(word: str) -> float:
    from textblob.en import sentiment

    return float(sentiment[word][None][0]) if word in sentiment else 0.0
