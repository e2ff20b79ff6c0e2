"""Words that a reader accepts in another's place."""

from __future__ import annotations

from collections import defaultdict
from importlib.metadata import version
from itertools import islice
from math import log
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import regex
from more_itertools import unique_everseen
from pydantic import PrivateAttr

from advbench.core.types import Edit
from advbench.language.english import article_for, is_english, is_fixed, is_name
from advbench.language.lexicon import english_revision, english_words
from advbench.language.literals import is_literal
from advbench.language.substitutes import Substitutes, share_a_stem
from advbench.language.wordnet import wordnet_digest
from advbench.models.source import DISTILBERT, MPNET, find_model
from advbench.threats.base import Threat

if TYPE_CHECKING:
    from advbench.threats.fit import Fit
    from advbench.threats.likeness import Likeness

# A candidate's loss adds up how rarely it means the same by WordNet, how badly it fits the sentence, and how unlike the
# word it is there. The constants were chosen on Swords: see benchmarks/threats_synonyms.py.
_RARITY_WEIGHT, _MISFIT_WEIGHT, _UNLIKENESS_WEIGHT, _MAX_LOSS = 0.7, 0.5, 28, 16.8
# The best candidate shows the word's sense, and the later ones more and more often have another.
_RANK_WEIGHT = 2
# The encoder is asked only about the few whose first two terms leave them a chance.
_MAX_CANDIDATES, _MAX_FIRST_LOSS = 5, 7.5
_CONTEXT_CHARACTERS = 90
_PREVIOUS, _NEXT = regex.compile(r"(\w+)\s+$", regex.REVERSE), regex.compile(r"\s+(\w+)")
_ARTICLE = regex.compile(r"(?<![\w'’.-])(an?)\s+[\"'“‘`(\s]*$", regex.IGNORECASE | regex.REVERSE)


class Synonyms(Threat):
    """An English word gives way to one that WordNet holds near it, fits the sentence and has its sense there."""

    version = 4
    english_only = True
    typical_queries_per_word = 4

    _models: tuple[Fit, Likeness] | None = PrivateAttr(default=None)

    def prepare(self, device: str) -> None:
        from advbench.threats.fit import load_fit
        from advbench.threats.likeness import load_likeness

        Substitutes.shared()
        self._models = load_fit(find_model(DISTILBERT), device), load_likeness(find_model(MPNET), device)

    def protocol(self) -> dict[str, Any]:
        return {
            "lexicon": english_revision(),
            "wordnet": wordnet_digest(),
            "inflections": f"lemminflect@{version('lemminflect')}",
            "tones_and_names": f"textblob@{version('textblob')}",
            "masked_lm": find_model(DISTILBERT).stamp,
            "encoder": find_model(MPNET).stamp,
        }

    def word_edits(self, text: str, start: int, end: int) -> list[Edit]:
        word = text[start:end]
        if not (word.isascii() and word.isalpha() and len(word) > 2) or is_fixed(word.lower()) or not is_english(text):
            return []
        before, after = _context(text, start, end)
        if is_literal(text, start, end) or is_name(before, word, after) or _is_in_phrase(before, word, after):
            return []
        cased = str.lower if word.islower() else str.upper if word.isupper() else str.capitalize
        return [Edit(start, end, cased(other), "synonym") for other in self._fitting(before, word.lower(), after)]

    def trick_of(self, text: str, start: int, end: int, new: str) -> str | None:
        # A table of misspellings then loads no model.
        is_offered = new.lower() in english_words() and any(
            offer.word == new.lower() for offer in Substitutes.shared().of(text[start:end].lower())
        )
        return super().trick_of(text, start, end, new) if is_offered else None

    def _fitting(self, before: str, word: str, after: str) -> list[str]:
        if self._models is None:
            Synonyms.prepare(self, "cpu")
        assert self._models is not None
        fit, likeness = self._models
        substitutes, article = Substitutes.shared(), _ARTICLE.search(before)
        probabilities: defaultdict[tuple[str, str], float] = defaultdict(float)
        for offer in substitutes.of(word):
            suits_article = article is None or article[1].lower() == article_for(offer.word)
            if offer.probability and suits_article and not (is_fixed(offer.word) or share_a_stem(word, offer.word)):
                probabilities[offer.lemma, offer.word] += offer.probability
        fits = fit.log_probabilities(before, word, after, [form for _, form in probabilities])
        scored = sorted(
            (-_RARITY_WEIGHT * log(probability) - _MISFIT_WEIGHT * fits[form], lemma, form)
            for (lemma, form), probability in probabilities.items()
            if form in fits
        )
        # A word such as "walked" has two readings, and the sentence tells whether "went" or "gone" fits.
        best_forms = unique_everseen(unique_everseen(scored, key=itemgetter(1)), key=itemgetter(2))
        allowed = (
            (form, loss)
            for loss, _, form in best_forms
            if loss < _MAX_FIRST_LOSS and not substitutes.are_opposites(word, form)
        )
        losses = dict(islice(allowed, _MAX_CANDIDATES))
        for form, cosine in zip(losses, likeness.cosines(before, word, after, list(losses)), strict=True):
            losses[form] += _UNLIKENESS_WEIGHT * (1 - cosine)
        ranked = enumerate(sorted(losses, key=losses.__getitem__), 1)
        return [form for rank, form in ranked if losses[form] + _RANK_WEIGHT * log(rank) <= _MAX_LOSS]


def _context(text: str, start: int, end: int) -> tuple[str, str]:
    """The whole words within reach on each side."""
    before, after = text[max(0, start - _CONTEXT_CHARACTERS) : start], text[end : end + _CONTEXT_CHARACTERS]
    return (
        before.partition(" ")[2] if start > len(before) else before,
        after.rpartition(" ")[0] if end + len(after) < len(text) else after,
    )


def _is_in_phrase(before: str, word: str, after: str) -> bool:
    previous, following = _PREVIOUS.search(before), _NEXT.match(after)
    pairs = [(previous[1], word) if previous else None, (word, following[1]) if following else None]
    return any(Substitutes.shared().is_phrase(pair[0].lower(), pair[1].lower()) for pair in pairs if pair)
