"""Synonyms and near neighbours from WordNet, inflected like the word that they replace."""

from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import product
from operator import itemgetter

from more_itertools import unique_everseen

from advbench.language.inflection import inflect, readings
from advbench.language.opposites import Opposites
from advbench.language.tagger import part_of_speech
from advbench.language.wordnet import WORDNET_POS, SynsetKey, WordNet, glosses, wordnet_digest

_SIMILAR, _SEE_ALSO, _VERB_GROUP, _BROADER, _NARROWER, _FROM_ADJECTIVE = "&", "^", "$", "@", "~", "\\"

# A candidate's distance is the rank of the sense that it comes from, plus the cost of the link that leads to it.
_LINK_COSTS = {_SIMILAR: 2, _VERB_GROUP: 2, _SEE_ALSO: 3, _BROADER: 4, _NARROWER: 6}
_SIBLING_COST = 5
_OTHER_POS_COST = 3


class Thesaurus:
    """WordNet's synonyms and near neighbours of a word, without its opposites. The papers' attacks draw on it."""

    glosses = staticmethod(glosses)

    def __init__(self) -> None:
        self._wordnet = WordNet()
        self._opposites = Opposites(self._wordnet)
        self._ranked = lru_cache(maxsize=20_000)(self._rank)
        # Its tables load at the first call, which should not count against an example's time.
        self.of("films", 1)

    @staticmethod
    @cache
    def shared() -> "Thesaurus":
        """Return the process's one copy."""
        return Thesaurus()

    @staticmethod
    def revision() -> str:
        """Return a name for WordNet's exact files, without parsing them."""
        return wordnet_digest()

    def synonyms(self, word: str) -> list[str]:
        """Return the words that share a synset with `word`, in any part of speech."""
        return self._ranked(word, False)

    def of(self, word: str, count: int, min_cosine: float | None = None) -> list[str]:
        """Return the `count` nearest words with the part of speech of `word`. `min_cosine` is for vectors alone."""
        return self._ranked(word, True)[:count]

    def _rank(self, word: str, widen: bool) -> list[str]:
        usual_pos = part_of_speech(word)
        swappable = {"NOUN", "VERB"} if usual_pos in ("NOUN", "VERB") else {usual_pos}
        first_readings = list(unique_everseen(readings(word), key=itemgetter(1)))
        own = {word, *(lemma for lemma, _, _ in first_readings)}
        found: list[tuple[int, str]] = []
        banned = set(own)
        for lemma, pos, form in first_readings:
            if widen and pos not in swappable:
                continue
            for rank, sense in enumerate(self._wordnet.senses(lemma, WORDNET_POS[pos])):
                for cost, other in self._near(sense, widen):
                    # Capitals mark names; underscores, phrases.
                    is_plain = other.islower() and other.replace("-", "").isalpha()
                    if is_plain and other != lemma and (inflected := inflect(other, pos, form)):
                        found.append((rank + cost + _OTHER_POS_COST * (pos != usual_pos), inflected))
                        if any(self._opposites.are(*pair) for pair in product(own, {other, inflected})):
                            banned.add(inflected)
        ranked = dict.fromkeys(other for _, other in sorted(found, key=lambda pair: pair[0]) if other not in banned)
        return [other for other in ranked if not widen or part_of_speech(other) in swappable]

    def _near(self, sense: SynsetKey, widen: bool) -> Iterator[tuple[int, str]]:
        synset = self._wordnet.synset(sense)
        yield from ((0, lemma) for lemma in synset.lemmas)
        if not widen:
            return
        for link, cost in _LINK_COSTS.items():
            for key in synset.related(link):
                yield from ((cost, lemma) for lemma in self._wordnet.synset(key).lemmas)
        # Adjectives stand in clusters around one head, whose other members are near too.
        if len(heads := synset.related(_SIMILAR)) == 1:
            for key in self._wordnet.synset(heads[0]).related(_SIMILAR):
                yield from ((_SIBLING_COST, lemma) for lemma in self._wordnet.synset(key).lemmas)
        # Adverbs have no links among themselves, so they borrow those of their adjectives.
        if sense[0] == "r":
            for adjective in synset.related(_FROM_ADJECTIVE):
                for cost, lemma in self._near(adjective, widen):
                    yield from ((cost + 1, adverb) for adverb in self._adverbs(lemma))

    def _adverbs(self, adjective: str) -> list[str]:
        spellings = (adjective + "ly", adjective + "ally", adjective[:-1] + "ily", adjective[:-1] + "y")
        return [adverb for adverb in spellings if adverb.endswith("ly") and self._wordnet.senses(adverb, "r")]
