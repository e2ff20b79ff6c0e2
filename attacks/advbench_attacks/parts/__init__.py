"""TextAttack's parts, and our subclasses of those with defects. Importing this package imports TextAttack."""

from advbench_attacks.bootstrap import import_textattack

import_textattack()

from textattack.constraints.overlap import LevenshteinEditDistance, MaxWordsPerturbed
from textattack.transformations import (
    CompositeTransformation,
    WordSwapNeighboringCharacterSwap,
    WordSwapRandomCharacterDeletion,
    WordSwapRandomCharacterInsertion,
    WordSwapRandomCharacterSubstitution,
)

from advbench_attacks.parts.constraints import SamePartOfSpeech, Similarity
from advbench_attacks.parts.search import greedy_attack
from advbench_attacks.parts.swaps import WordSwapFrom, WordSwapHomoglyph, WordSwapInContext

__all__ = [
    "CompositeTransformation",
    "LevenshteinEditDistance",
    "MaxWordsPerturbed",
    "SamePartOfSpeech",
    "Similarity",
    "WordSwapFrom",
    "WordSwapHomoglyph",
    "WordSwapInContext",
    "WordSwapNeighboringCharacterSwap",
    "WordSwapRandomCharacterDeletion",
    "WordSwapRandomCharacterInsertion",
    "WordSwapRandomCharacterSubstitution",
    "greedy_attack",
]
