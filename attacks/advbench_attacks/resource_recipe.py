"""What the built-in recipes share: a resource set, and the limits that the audit adds."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import PrivateAttr

from advbench.plugin import Limits, SimilarityLimit
from advbench_attacks.recipe import Recipe
from advbench_attacks.resources.sets import Resource, Resources

if TYPE_CHECKING:
    from textattack import Attack
    from textattack.transformations import Transformation

    from advbench_attacks.components.goal import Score
    from advbench_attacks.components.victim import Victim

COMMON_WORD_SHARE = 0.3


class ResourceRecipe(Recipe):
    """A recipe that draws on the resources which `uses` names, and climbs `score`."""

    uses: ClassVar[tuple[Resource, ...]] = ()
    score: ClassVar[Score] = "odds"

    resources: Literal["portable", "reference"] = "portable"
    """portable: WordNet and MiniLM. reference: TextAttack's own vectors and sentence encoder."""
    common_limits: bool = False
    """Also change at most 30% of the words, each within TextFooler's similarity limit."""
    _loaded: Resources = PrivateAttr()

    def protocol(self) -> dict[str, Any]:
        return self._resources("cpu").protocol(self._used)

    def prepare(self, device: str) -> None:
        super().prepare(device)
        self._loaded = self._resources(device)
        self._loaded.load(self._used)

    def own_limits(self) -> Limits:
        """Return those of the recipe's constraints that a final text can be held to."""
        return Limits(self.edit)

    def limits(self) -> Limits:
        if not self.common_limits:
            return self.own_limits()
        similarity = SimilarityLimit(self._loaded.encoder, self._loaded.min_cosine("textfooler"))
        return replace(self.own_limits(), max_word_share=COMMON_WORD_SHARE, similarity=similarity)

    def greedy(self, victim: Victim, swap: Transformation, constraints: list[Any], ranking: str) -> Attack:
        """Return a greedy attack with `swap`, over the words in the order of TextAttack's method `ranking`."""
        from advbench_attacks import components

        if self.common_limits:
            constraints = [*constraints, components.WithinLimits(self.limits())]
        return components.word_attack(victim, swap, constraints, components.GreedyByImportance(ranking), self.score)

    def _similarity(self, recipe: str, **options: Any) -> Any:
        from advbench_attacks import components

        resources = self._loaded
        return components.Similarity(
            resources.encoder, resources.min_cosine(recipe), rough=resources.rough_encoder, **options
        )

    @property
    def _used(self) -> set[Resource]:
        return {*self.uses, "encoder"} if self.common_limits else set(self.uses)

    def _resources(self, device: str) -> Resources:
        return Resources(self.resources, None, device)


class SynonymRecipe(ResourceRecipe):
    """A recipe whose neighbours the user may supply."""

    synonyms: Path | None = None
    """A file of word vectors, or a JSON table of neighbours, to use in place of the resource set's."""

    def _resources(self, device: str) -> Resources:
        return Resources(self.resources, self.synonyms, device)
