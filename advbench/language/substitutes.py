"""What WordNet offers in a word's place, and how far each offer lies from the word's usual meaning."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import islice

from rapidfuzz.distance import Prefix

from advbench.language.english import is_fixed
from advbench.language.inflection import inflect, readings
from advbench.language.wordnet import WORDNET_POS, SynsetKey, WordNet, sense_counts

_ANTONYM, _SIMILAR, _SEE_ALSO, _VERB_GROUP, _BROADER, _NARROWER = "!", "&", "^", "$", "@", "~"
# A narrower word claims something that the text did not, so it counts as further than a broader one.
_LINK_COSTS = {_SIMILAR: 1, _SEE_ALSO: 1, _VERB_GROUP: 1, _BROADER: 1, _NARROWER: 2}
# Linked senses are less often interchangeable than a shared one.
_LINKED_SHARE = 1 / 3
# A narrower noun names another thing: "documentary" for "film". A narrower verb adds a manner: "roar" for "shout".
_NARROWER_SHARES = {"n": 0.0, "v": 0.1}
_UNSEEN_COUNT = 0.5
# After these a verb keeps its sense, as in "look at". After a particle such as "up" it may not.
_PREPOSITIONS = frozenset({"at", "to", "for", "with", "of", "from"})
# Fainter tones, such as that of "little", are no praise or blame.
_CLASH = 0.05
_NEAR, _MOST_NEAR = 2, 16


@dataclass(frozen=True)
class Substitute:
    """A word that WordNet offers in another's place, through one pair of their senses."""

    word: str
    """Inflected like the word that it replaces."""
    lemma: str
    distance: float
    """0 if the commonest sense of both words is the same. It grows with rarer senses, and with a link between two."""
    probability: float
    """That both words are meant in these senses, by how often each is. A word is offered once for each such pair."""


class Substitutes:
    """WordNet's offers for words. `of(word)` returns the list of `Substitute` for a lower-case word."""

    def __init__(self) -> None:
        self._wordnet = WordNet()
        self._counts = sense_counts()
        self._shares = lru_cache(maxsize=20_000)(self._find_shares)
        self._synset = lru_cache(maxsize=20_000)(self._wordnet.synset)
        self._opposites = lru_cache(maxsize=20_000)(self._find_opposites)
        self.of = lru_cache(maxsize=20_000)(self._of)
        # The tables of inflections load at the first call, which should not count against an example's time.
        self.are_opposites("films", "movies")

    @staticmethod
    @cache
    def shared() -> "Substitutes":
        """Return the process's one copy."""
        return Substitutes()

    def is_phrase(self, first: str, second: str) -> bool:
        """Return whether `first` and `second` mean something of their own together, as "gave up" does."""
        if second in _PREPOSITIONS:
            return False
        phrases = [f"{head}_{tail}" for head in _lemmas(first) for tail in _lemmas(second)]
        return any(self._wordnet.senses(phrase, part) for phrase in phrases for part in WORDNET_POS.values())

    def are_opposites(self, word: str, other: str) -> bool:
        """Return whether `word` and `other` are opposites in any sense or part of speech, or in tone.

        Tone counts since WordNet has "awesome" for an old sense of "awful".
        """
        ours, theirs = _lemmas(word), _lemmas(other)
        if _tone(word) * _tone(other) < -_CLASH:
            return True
        return any(self._opposites(lemma) & theirs for lemma in ours) or any(
            self._opposites(lemma) & ours for lemma in theirs
        )

    def _of(self, word: str) -> list[Substitute]:
        own = _lemmas(word)
        offers = (
            Substitute(inflected, other, distance, probability)
            for lemma, part, form in readings(word)
            for other, distance, probability in self._near(lemma, WORDNET_POS[part])
            if (inflected := inflect(other, part, form)) and own.isdisjoint((other, inflected))
        )
        return list(dict.fromkeys(offers))

    def _near(self, lemma: str, part: str) -> Iterator[tuple[str, float, float]]:
        for rank, sense in enumerate(self._wordnet.senses(lemma, part), 1):
            links = [(link, key) for link, key in self._synset(sense).pointers if link in _LINK_COSTS]
            for link, key in [("", sense), *links]:
                weight = _NARROWER_SHARES[part] if link == _NARROWER else _LINKED_SHARE if link else 1
                # Capitals mark names; underscores, phrases.
                for other in self._synset(key).lemmas:
                    if other.isalpha() and other.islower() and key in (senses := self._wordnet.senses(other, part)):
                        distance = _LINK_COSTS.get(link, 0) + math.log(rank * (senses.index(key) + 1)) / 2
                        yield other, distance, weight * self._shares(lemma)[sense] * self._shares(other)[key]

    def _find_shares(self, lemma: str) -> dict[SynsetKey, float]:
        """Each sense's share of the lemma's uses, in all parts of speech."""
        senses = [sense for part in WORDNET_POS.values() for sense in self._wordnet.senses(lemma, part)]
        counts = {sense: self._counts.get((lemma, sense), 0) + _UNSEEN_COUNT for sense in senses}
        total = sum(counts.values())
        return {sense: count / total for sense, count in counts.items()}

    def _find_opposites(self, lemma: str) -> frozenset[str]:
        """The antonyms of the word, of its synonyms and of its cluster's head, each with its own cluster."""
        synset = self._synset
        senses = [sense for part in WORDNET_POS.values() for sense in self._wordnet.senses(lemma, part)]
        synonyms = {(other, sense[0]) for sense in senses for other in synset(sense).lemmas}
        borrowed = [sense for other, part in synonyms for sense in self._wordnet.senses(other, part)]
        satellites = [sense for sense in senses if not synset(sense).related(_ANTONYM)]
        heads = [head for sense in satellites for head in synset(sense).related(_SIMILAR)]
        antonyms = [key for sense in (*senses, *borrowed, *heads) for key in synset(sense).related(_ANTONYM)]
        clusters = [member for key in antonyms for member in (key, *synset(key).related(_SIMILAR))]
        return frozenset(other for key in clusters for other in synset(key).lemmas)


def near_synonyms(word: str) -> list[str]:
    """Return what may stand for the lower-case English `word` in some sentence, the nearest first."""
    if not (word.isascii() and word.isalpha() and len(word) > 2) or is_fixed(word):
        return []
    substitutes = Substitutes.shared()
    offers = sorted((offer.distance, offer.word) for offer in substitutes.of(word) if offer.distance <= _NEAR)
    others = (other for other in dict.fromkeys(other for _, other in offers) if not is_fixed(other))
    return list(islice((other for other in others if not substitutes.are_opposites(word, other)), _MOST_NEAR))


def share_a_stem(word: str, other: str) -> bool:
    """Return whether `word` and `other` do, as "slow" and "slowly" or "bad" and "worst". Such seldom fit one place."""
    shared = Prefix.similarity(word, other)
    return shared >= max(3, min(len(word), len(other)) - 2) or not _lemmas(word).isdisjoint(_lemmas(other))


@lru_cache(maxsize=20_000)
def _lemmas(word: str) -> frozenset[str]:
    return frozenset({word, *(lemma for lemma, _, _ in readings(word))})


def _tone(word: str) -> float:
    """From -1 for blame to 1 for praise, by TextBlob's list of adjectives. 0 for a word that it lacks."""
    from textblob.en import sentiment

    return float(sentiment.get(word, {None: [0.0]})[None][0])
