"""The standard attacks. Each is a transformation, constraints and a search, as in TextAttack.

They depart from TextAttack's stock recipes where those would give a wrong figure:

- The search follows the log-odds of a wrong answer, since a confident victim's probabilities all round to one value.
- Any candidate that flips the label is a success, and not only the one that scores highest.
- Changed words are found by alignment, and followed across a split.
- Words in any script stay whole, and words that the victim never reads are not tried.
- A substitute keeps its word's pattern of capitals.
- BERT-Attack stops at the first valid combinations of word pieces, where the stock one can take hours.
- Answers are not cached by text, and a randomized victim's errors are confirmed.

BERT and MiniLM read 512 word pieces. So BERT suggests nothing for a later word, and a similarity limit on the whole
text does not see an edit there.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from advbench.plugin import Limits
from advbench_attacks.resource_recipe import ResourceRecipe, SynonymRecipe

if TYPE_CHECKING:
    from textattack import Attack

    from advbench_attacks.components.victim import Victim

_INSIDE_WORD = {"skip_first_char": True, "skip_last_char": True}


class TextFooler(SynonymRecipe):
    """Swaps the weightiest words for neighbours with the same part of speech (Jin et al., 2020)."""

    version = 2
    english_only = True
    uses = ("neighbours", "tagger", "encoder")

    candidates: int = Field(default=50, ge=1)
    """Neighbours tried for each word."""

    def build(self, victim: Victim) -> Attack:
        from advbench_attacks import components

        resources = self._loaded
        swap = components.WordSwapFrom(lambda word: resources.neighbours.of(word, self.candidates, min_cosine=0.5))
        similarity = self._similarity(
            "textfooler",
            compare_against_original=False,
            window_size=15,
            skip_text_shorter_than_window=True,
        )
        return self.greedy(victim, swap, [components.SamePartOfSpeech(), similarity], ranking="delete")


class BertAttack(ResourceRecipe):
    """Swaps the weightiest words for what a masked language model suggests (Li et al., 2020)."""

    version = 2
    english_only = True
    uses = ("masked_lm", "encoder")
    typical_queries_per_word = 4

    candidates: int = Field(default=8, ge=1, le=1000)
    """Suggestions tried for each word. TextAttack has 8 and the paper 48."""

    def own_limits(self) -> Limits:
        return Limits(self.edit, max_word_share=0.4)

    def build(self, victim: Victim) -> Attack:
        from advbench_attacks import components

        resources = self._loaded
        swap = components.WordSwapInContext(resources.masked_lm, self.candidates)
        constraints = [
            components.WithinLimits(self.own_limits()),
            self._similarity("bert-attack"),
        ]
        return self.greedy(victim, swap, constraints, ranking="unk")


class DeepWordBug(ResourceRecipe):
    """Swaps, replaces, deletes or inserts one letter in the weightiest words (Gao et al., 2018)."""

    typical_queries_per_word = 1.5

    def own_limits(self) -> Limits:
        return Limits(self.edit, max_edit_distance=30)

    def build(self, victim: Victim) -> Attack:
        from advbench_attacks import components

        typos = components.CompositeTransformation(
            [
                components.WordSwapNeighboringCharacterSwap(),
                components.WordSwapRandomCharacterSubstitution(),
                components.WordSwapRandomCharacterDeletion(),
                components.WordSwapRandomCharacterInsertion(),
            ]
        )
        return self.greedy(victim, typos, [components.EditDistance(30)], ranking="unk")


class TextBugger(SynonymRecipe):
    """Mixes typos, look-alike letters and near neighbours (Li et al., 2019)."""

    version = 2
    english_only = True
    uses = ("neighbours", "encoder")
    typical_queries_per_word = 4

    def build(self, victim: Victim) -> Attack:
        from advbench_attacks import components

        resources = self._loaded
        bugs = components.CompositeTransformation(
            [
                components.WordSwapRandomCharacterInsertion(letters_to_insert=" ", **_INSIDE_WORD),
                components.WordSwapRandomCharacterDeletion(**_INSIDE_WORD),
                components.WordSwapNeighboringCharacterSwap(**_INSIDE_WORD),
                components.WordSwapHomoglyph(),
                components.WordSwapFrom(lambda word: resources.neighbours.of(word, 5)),
            ]
        )
        similarity = self._similarity("textbugger")
        return self.greedy(victim, bugs, [similarity], ranking="delete")


class PWWS(ResourceRecipe):
    """Swaps words for WordNet synonyms, in order of saliency times effect (Ren et al., 2019)."""

    version = 2
    english_only = True
    uses = ("wordnet",)
    score = "probability"
    typical_queries_per_word = 6

    def build(self, victim: Victim) -> Attack:
        from advbench_attacks import components

        return self.greedy(
            victim, components.WordSwapFrom(self._loaded.wordnet.synonyms), [], ranking="weighted-saliency"
        )


class BAE(ResourceRecipe):
    """Masks the weightiest words and takes a masked language model's fillers (Garg and Ramakrishnan, 2020)."""

    version = 2
    english_only = True
    uses = ("masked_lm", "tagger", "encoder")

    candidates: int = Field(default=50, ge=1, le=1000)
    """Fillers tried for each word."""

    def build(self, victim: Victim) -> Attack:
        from advbench_attacks import components

        resources = self._loaded
        similarity = self._similarity("bae", window_size=15, skip_text_shorter_than_window=True)
        swap = components.WordSwapFiller(resources.masked_lm, self.candidates)
        return self.greedy(victim, swap, [components.SamePartOfSpeech(), similarity], ranking="delete")


class Pruthi(ResourceRecipe):
    """Tries every typo inside one word of four letters or more (Pruthi et al., 2019)."""

    typical_queries_per_word = 20

    def own_limits(self) -> Limits:
        return Limits(self.edit, max_words=1)

    def build(self, victim: Victim) -> Attack:
        from advbench_attacks import components

        kinds = (
            components.WordSwapNeighboringCharacterSwap,
            components.WordSwapRandomCharacterDeletion,
            components.WordSwapRandomCharacterInsertion,
            components.WordSwapQWERTY,
        )
        typos = components.CompositeTransformation([kind(random_one=False, **_INSIDE_WORD) for kind in kinds])
        constraints = [components.MinWordLength(4), components.WithinLimits(self.limits())]
        return components.word_attack(victim, typos, constraints, components.GreedySearch(), self.score)
