"""The standard attacks. Each is a transformation, constraints and a search, as in TextAttack."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from advbench.core.limits import Limits
from advbench_attacks.standard import StandardRecipe, SynonymRecipe

if TYPE_CHECKING:
    from textattack import Attack

    from advbench_attacks.parts.victim import Victim

_INSIDE_WORD = {"skip_first_char": True, "skip_last_char": True}


class TextFooler(SynonymRecipe):
    """Swaps the weightiest words for neighbours with the same part of speech (Jin et al., 2020)."""

    uses = ("neighbours", "tagger", "encoder")

    candidates: int = Field(default=50, ge=1)
    """Neighbours tried for each word."""

    def build(self, victim: Victim) -> Attack:
        from advbench_attacks import parts

        resources = self._loaded
        swap = parts.WordSwapFrom(lambda word: resources.neighbours.of(word, self.candidates, min_cosine=0.5))
        similarity = parts.Similarity(
            resources.encoder,
            resources.min_cosine("textfooler"),
            compare_against_original=False,
            window_size=15,
            skip_text_shorter_than_window=True,
        )
        return self.greedy(victim, swap, [parts.SamePartOfSpeech(), similarity], ranking="delete")


class BertAttack(StandardRecipe):
    """Swaps the weightiest words for what a masked language model suggests (Li et al., 2020)."""

    uses = ("masked_lm", "encoder")
    typical_queries_per_word = 4

    candidates: int = Field(default=8, ge=1, le=1000)
    """Suggestions tried for each word. TextAttack has 8 and the paper 48."""

    def own_limits(self) -> Limits:
        return Limits(self.edit, max_word_share=0.4)

    def build(self, victim: Victim) -> Attack:
        from advbench_attacks import parts

        resources = self._loaded
        swap = parts.WordSwapInContext(resources.masked_lm, self.candidates)
        constraints = [
            parts.WithinLimits(self.own_limits()),
            parts.Similarity(resources.encoder, resources.min_cosine("bert-attack")),
        ]
        return self.greedy(victim, swap, constraints, ranking="unk")


class DeepWordBug(StandardRecipe):
    """Swaps, replaces, deletes or inserts one letter in the weightiest words (Gao et al., 2018)."""

    typical_queries_per_word = 1.5

    def own_limits(self) -> Limits:
        return Limits(self.edit, max_edit_distance=30)

    def build(self, victim: Victim) -> Attack:
        from advbench_attacks import parts

        typos = parts.CompositeTransformation(
            [
                parts.WordSwapNeighboringCharacterSwap(),
                parts.WordSwapRandomCharacterSubstitution(),
                parts.WordSwapRandomCharacterDeletion(),
                parts.WordSwapRandomCharacterInsertion(),
            ]
        )
        return self.greedy(victim, typos, [parts.LevenshteinEditDistance(30)], ranking="unk")


class TextBugger(SynonymRecipe):
    """Mixes typos, look-alike letters and near neighbours (Li et al., 2019)."""

    uses = ("neighbours", "encoder")
    typical_queries_per_word = 4

    def build(self, victim: Victim) -> Attack:
        from advbench_attacks import parts

        resources = self._loaded
        bugs = parts.CompositeTransformation(
            [
                parts.WordSwapRandomCharacterInsertion(letters_to_insert=" ", **_INSIDE_WORD),
                parts.WordSwapRandomCharacterDeletion(**_INSIDE_WORD),
                parts.WordSwapNeighboringCharacterSwap(**_INSIDE_WORD),
                parts.WordSwapHomoglyph(),
                parts.WordSwapFrom(lambda word: resources.neighbours.of(word, 5)),
            ]
        )
        similarity = parts.Similarity(resources.encoder, resources.min_cosine("textbugger"))
        return self.greedy(victim, bugs, [similarity], ranking="delete")


class PWWS(StandardRecipe):
    """Swaps words for WordNet synonyms, in order of saliency times effect (Ren et al., 2019)."""

    uses = ("wordnet",)
    score = "probability"
    typical_queries_per_word = 6

    def build(self, victim: Victim) -> Attack:
        from advbench_attacks import parts

        return self.greedy(victim, parts.WordSwapFrom(self._loaded.wordnet.synonyms), [], ranking="weighted-saliency")


class BAE(StandardRecipe):
    """Masks the weightiest words and takes a masked language model's fillers (Garg and Ramakrishnan, 2020)."""

    uses = ("masked_lm", "tagger", "encoder")

    candidates: int = Field(default=50, ge=1, le=1000)
    """Fillers tried for each word."""

    def build(self, victim: Victim) -> Attack:
        from advbench_attacks import parts

        resources = self._loaded
        similarity = parts.Similarity(
            resources.encoder, resources.min_cosine("bae"), window_size=15, skip_text_shorter_than_window=True
        )
        swap = parts.WordSwapFiller(resources.masked_lm, self.candidates)
        return self.greedy(victim, swap, [parts.SamePartOfSpeech(), similarity], ranking="delete")


class Pruthi(StandardRecipe):
    """Tries every typo inside one word of four letters or more (Pruthi et al., 2019)."""

    typical_queries_per_word = 20

    def own_limits(self) -> Limits:
        return Limits(self.edit, max_words=1)

    def build(self, victim: Victim) -> Attack:
        from advbench_attacks import parts

        kinds = (
            parts.WordSwapNeighboringCharacterSwap,
            parts.WordSwapRandomCharacterDeletion,
            parts.WordSwapRandomCharacterInsertion,
            parts.WordSwapQWERTY,
        )
        typos = parts.CompositeTransformation([kind(random_one=False, **_INSIDE_WORD) for kind in kinds])
        constraints = [parts.MinWordLength(4), parts.WithinLimits(self.limits())]
        return parts.word_attack(victim, typos, constraints, parts.GreedySearch(), self.score)
