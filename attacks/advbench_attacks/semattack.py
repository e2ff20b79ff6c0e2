"""SemAttack (Wang et al., 2022), which follows the victim's gradients."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from string import ascii_lowercase
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from advbench.plugin import Limits, SimilarityLimit
from advbench_attacks.resource_recipe import ResourceRecipe
from advbench_attacks.resources.sets import Resource

if TYPE_CHECKING:
    from textattack import Attack

    from advbench_attacks.components.victim import Victim


class SemAttack(ResourceRecipe):
    """Descends the victim's gradient, snapping words to typos, synonyms and contextual neighbours."""

    version = 2
    english_only = True
    uses: ClassVar[tuple[Resource, ...]] = ("wordnet", "masked_lm")
    uses_corpus = True
    uses_gradients = True

    steps: int = Field(default=100, ge=1)
    """Steps of Adam."""
    rate: float = Field(default=0.15, gt=0)
    """Adam's learning rate."""
    weight: float = Field(default=10, gt=0)
    """The weight of the margin against the distance from the original."""
    bank_texts: int = Field(default=2000, ge=1)
    """Training texts whose words make up the bank of contextual vectors."""

    def candidates(self, word: str, nearest: Sequence[tuple[str, float]]) -> list[str]:
        """Return what may replace a word. `nearest` are the bank's 700 nearest entries, each a word and its cosine."""
        in_context = [other for other, count in Counter(other for other, _ in nearest).items() if count >= 8]
        return [*_typos(word), *self._loaded.wordnet.synonyms(word), *in_context]

    def build(self, victim: Victim) -> Attack:
        from advbench_attacks import components
        from advbench_attacks.resources.bank import load_bank

        bank = load_bank(self._loaded.masked_lm, victim.corpus.texts[: self.bank_texts])
        vocabulary = bank.tokenizer.pretrained

        def is_one_piece(word: str) -> bool:
            return bool(vocabulary.convert_tokens_to_ids(word) != vocabulary.unk_token_id)

        swap = components.WordSwapAt(
            lambda text, place, word: filter(is_one_piece, self.candidates(word, bank.nearest(text, place, 700)))
        )
        search = components.GradientSearch(self.limits(), self.steps, self.rate, self.weight)
        return components.Attack(components.Misclassify(victim, "margin"), [], swap, search)


class LimitedSemAttack(SemAttack):
    """SemAttack as the DDM paper limits it: 5 words, 10 neighbours over 0.7, sentence similarity 0.9."""

    uses = ("masked_lm", "encoder")

    def own_limits(self) -> Limits:
        similarity = SimilarityLimit(self._loaded.encoder, 0.9, window=None)
        return replace(super().own_limits(), max_words=5, similarity=similarity)

    def candidates(self, word: str, nearest: Sequence[tuple[str, float]]) -> list[str]:
        return list(dict.fromkeys(other for other, cosine in nearest if cosine > 0.7 and other != word))[:10]


def _typos(word: str) -> list[str]:
    if len(word) <= 2:
        return []
    places = range(len(word))
    return [
        *(word[:at] + word[at + 1 :] for at in places),
        *(word[:at] + word[at + 1] + word[at] + word[at + 2 :] for at in places[:-1]),
        *(word[:at] + letter + word[at + 1 :] for at in places for letter in ascii_lowercase),
    ]
