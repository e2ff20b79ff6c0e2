"""The standard attacks. Each is a transformation, constraints and a search, as in TextAttack."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import Field, PrivateAttr

from advbench_attacks.recipe import Recipe
from advbench_attacks.resources.sets import Resource, Resources

if TYPE_CHECKING:
    from textattack import Attack
    from textattack.models.wrappers import ModelWrapper


class StandardRecipe(Recipe):
    """A recipe that draws on a named resource set."""

    uses: ClassVar[tuple[Resource, ...]] = ()

    resources: Literal["portable", "reference"] = "portable"
    """portable: WordNet and MiniLM. reference: TextAttack's own vectors and sentence encoder."""
    _loaded: Resources = PrivateAttr()

    def protocol(self) -> dict[str, Any]:
        return self._resources("cpu").protocol(self.uses)

    def prepare(self, device: str) -> None:
        super().prepare(device)
        self._loaded = self._resources(device)
        self._loaded.load(self.uses)

    def _resources(self, device: str) -> Resources:
        return Resources(self.resources, None, device)


class SynonymRecipe(StandardRecipe):
    synonyms: Path | None = None
    """A file of word vectors, or a JSON table of neighbours, to use in place of the resource set's."""

    def _resources(self, device: str) -> Resources:
        return Resources(self.resources, self.synonyms, device)


class TextFooler(SynonymRecipe):
    """Swaps the weightiest words for neighbours with the same part of speech (Jin et al., 2020)."""

    uses = ("neighbours", "tagger", "encoder")

    candidates: int = Field(50, ge=1)
    """Neighbours tried for each word."""

    def build(self, victim: ModelWrapper) -> Attack:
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
        return parts.greedy_attack(victim, swap, [parts.SamePartOfSpeech(), similarity], ranking="delete")


class BertAttack(StandardRecipe):
    """Swaps the weightiest words for what a masked language model suggests (Li et al., 2020)."""

    uses = ("masked_lm", "encoder")

    candidates: int = Field(8, ge=1, le=1000)
    """Suggestions tried for each word. TextAttack has 8 and the paper 48."""

    def build(self, victim: ModelWrapper) -> Attack:
        from advbench_attacks import parts

        resources = self._loaded
        swap = parts.WordSwapInContext(resources.masked_lm, self.candidates)
        constraints = [
            parts.MaxWordsPerturbed(max_percent=0.4),
            parts.Similarity(resources.encoder, resources.min_cosine("bert-attack")),
        ]
        return parts.greedy_attack(victim, swap, constraints, ranking="unk")


class DeepWordBug(StandardRecipe):
    """Swaps, replaces, deletes or inserts one letter in the weightiest words (Gao et al., 2018)."""

    def build(self, victim: ModelWrapper) -> Attack:
        from advbench_attacks import parts

        typos = parts.CompositeTransformation(
            [
                parts.WordSwapNeighboringCharacterSwap(),
                parts.WordSwapRandomCharacterSubstitution(),
                parts.WordSwapRandomCharacterDeletion(),
                parts.WordSwapRandomCharacterInsertion(),
            ]
        )
        return parts.greedy_attack(victim, typos, [parts.LevenshteinEditDistance(30)], ranking="unk")


class TextBugger(SynonymRecipe):
    """Mixes typos, look-alike letters and near neighbours (Li et al., 2019)."""

    uses = ("neighbours", "encoder")

    def build(self, victim: ModelWrapper) -> Attack:
        from advbench_attacks import parts

        resources = self._loaded
        inside_word = {"skip_first_char": True, "skip_last_char": True}
        bugs = parts.CompositeTransformation(
            [
                parts.WordSwapRandomCharacterInsertion(letters_to_insert=" ", **inside_word),
                parts.WordSwapRandomCharacterDeletion(**inside_word),
                parts.WordSwapNeighboringCharacterSwap(**inside_word),
                parts.WordSwapHomoglyph(),
                parts.WordSwapFrom(lambda word: resources.neighbours.of(word, 5)),
            ]
        )
        similarity = parts.Similarity(resources.encoder, resources.min_cosine("textbugger"))
        return parts.greedy_attack(victim, bugs, [similarity], ranking="delete")


class PWWS(StandardRecipe):
    """Swaps words for WordNet synonyms, in order of saliency times effect (Ren et al., 2019)."""

    uses = ("wordnet",)

    def build(self, victim: ModelWrapper) -> Attack:
        from advbench_attacks import parts

        swap = parts.WordSwapFrom(self._loaded.wordnet.synonyms)
        return parts.greedy_attack(victim, swap, [], ranking="weighted-saliency")
