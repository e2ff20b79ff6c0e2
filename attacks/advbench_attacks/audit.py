"""The audit: attacks that see through the ways in which a defense can look better than it is."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from advbench.plugin import NEGATIONS, STOPWORDS, Example, Limits, Stage, Suite
from advbench_attacks.published import BertAttack, DeepWordBug, TextBugger, TextFooler
from advbench_attacks.recipe import Recipe
from advbench_attacks.resource_recipe import ResourceRecipe, SynonymRecipe

if TYPE_CHECKING:
    from textattack import Attack

    from advbench_attacks.components.victim import Victim


class Audit(Suite):
    """The standard attacks, transfer and adaptive attacks as a cascade; the result is the worst case."""

    version = 2
    stages = (
        *(Stage(attack, transfer=True) for attack in ("textfooler", "bert-attack", "deepwordbug", "textbugger")),
        *map(Stage, ("deepwordbug", "textbugger", "bert-attack", "textfooler")),
        *map(Stage, ("deepwordbug-margin", "textbugger-margin", "bert-attack-margin", "textfooler-margin")),
        *map(Stage, ("decoy", "labels-only")),
        Stage("expectation", randomized_only=True),
        Stage("charmer"),
    )


class _Adaptive(ResourceRecipe):
    common_limits: bool = True
    """Change at most 30% of the words, each within TextFooler's similarity limit."""


class TextFoolerMargin(_Adaptive, TextFooler):
    """TextFooler on the logit margin, which scaling the logits does not change."""

    score = "margin"


class BertAttackMargin(_Adaptive, BertAttack):
    """BERT-Attack on the logit margin."""

    score = "margin"


class DeepWordBugMargin(_Adaptive, DeepWordBug):
    """DeepWordBug on the logit margin."""

    score = "margin"


class TextBuggerMargin(_Adaptive, TextBugger):
    """TextBugger on the logit margin."""

    score = "margin"


def misspellings(word: str) -> list[str]:
    """Return typos that keep a word's ends, so that it stays readable: a letter doubled, two swapped, one dropped."""
    middle = len(word) // 2
    typos = [word[: middle + 1] + word[middle:]] if len(word) > 1 else []
    if len(word) > 3:
        typos.append(word[: middle - 1] + word[middle] + word[middle - 1] + word[middle + 1 :])
    if len(word) > 4:
        typos.append(word[:middle] + word[middle + 1 :])
    return [typo for typo in typos if typo != word and word.isalpha()]


class Expectation(_Adaptive, SynonymRecipe):
    """Averages a randomized victim's logits over several draws, and swaps words for neighbours or typos."""

    version = 2
    english_only = True
    uses = ("neighbours",)
    score = "margin"
    typical_queries_per_word = 40

    draws: int = Field(default=8, ge=1)
    """Draws averaged for each query."""

    @property
    def draws_per_query(self) -> int:
        return self.draws

    def build(self, victim: Victim) -> Attack:
        from advbench_attacks import components

        swap = components.WordSwapFrom(lambda word: self._loaded.neighbours.of(word, 16, 0.5) + misspellings(word))
        return self.greedy(victim, swap, [], ranking="unk")


class LabelsOnly(_Adaptive, SynonymRecipe):
    """Sees only the predicted label: changes many words until it flips, then takes changes back."""

    version = 2
    english_only = True
    uses = ("neighbours",)
    uses_scores = False
    typical_queries_per_word = 30

    def build(self, victim: Victim) -> Attack:
        from advbench_attacks import components

        swap = components.WordSwapFrom(lambda word: self._loaded.neighbours.of(word, 8, 0.5) + misspellings(word))
        limits = self.limits()
        return components.word_attack(
            victim, swap, [components.WithinLimits(limits)], components.LabelSearch(limits), "label"
        )


class Decoy(_Adaptive, SynonymRecipe):
    """Against detect-and-mask defenses: frequent substitutes, and rare decoys that use up the masks."""

    version = 2
    english_only = True
    uses = ("neighbours",)
    uses_corpus = True
    typical_queries_per_word = 25

    def build(self, victim: Victim) -> Attack:
        from advbench_attacks import components

        counts = victim.corpus.word_counts

        def candidates(word: str) -> list[str]:
            if word in NEGATIONS:
                return []
            typos = [typo for typo in misspellings(word) if not counts[typo]]
            if word in STOPWORDS:
                return typos[:1]
            neighbours = self._loaded.neighbours.of(word, 30, 0.5)
            frequent = [other for other in neighbours if counts[other] >= max(2, min(counts[word], 10))]
            return list(dict.fromkeys([*frequent[:6], *neighbours[:3], *typos]))

        limits = self.limits()
        search = components.DecoySearch(limits, victim.corpus)
        goal = components.Misclassify(victim, "margin")
        return components.Attack(goal, [components.WithinLimits(limits)], components.WordSwapFrom(candidates), search)


class Charmer(Recipe):
    """Inserts, replaces or deletes the most harmful characters, anywhere (Abad Rocamora et al., 2024)."""

    uses_corpus = True
    typical_queries_per_word = 120

    edit_distance: int = Field(default=2, ge=1)
    """Characters that may change; a round changes one."""
    slots: int = Field(default=20, ge=1)
    """Places where the whole alphabet is tried in a round."""
    alphabet_size: int = Field(default=100, ge=1)
    """The alphabet is the data's commonest characters, up to this many."""

    def limits(self) -> Limits:
        return Limits(self.edit, max_edit_distance=self.edit_distance)

    def query_budget(self, example: Example) -> int | None:
        """Return `max_queries` alone. Its rounds bound its queries, and one would use up a word attack's budget."""
        return self.max_queries

    def build(self, victim: Victim) -> Attack:
        from advbench_attacks import components

        commonest = victim.corpus.character_counts.most_common(self.alphabet_size)
        edits = components.CharacterEdits(sorted(character for character, _ in commonest if character.isprintable()))
        search = components.CharacterSearch(edits, self.edit_distance, self.slots)
        return components.Attack(components.Misclassify(victim, "margin"), [], edits, search)
