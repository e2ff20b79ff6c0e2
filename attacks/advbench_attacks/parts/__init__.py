"""TextAttack's parts, and our subclasses of those with defects. Importing this package imports TextAttack."""

from advbench.bridge.bootstrap import import_textattack

import_textattack()

from textattack import Attack
from textattack.constraints.overlap import LevenshteinEditDistance
from textattack.constraints.pre_transformation import MinWordLength
from textattack.search_methods import GreedySearch
from textattack.transformations import (
    CompositeTransformation,
    WordSwapNeighboringCharacterSwap,
    WordSwapQWERTY,
    WordSwapRandomCharacterDeletion,
    WordSwapRandomCharacterInsertion,
    WordSwapRandomCharacterSubstitution,
)

from advbench_attacks.parts.characters import CharacterEdits, CharacterSearch
from advbench_attacks.parts.combining import DecoySearch, LabelSearch
from advbench_attacks.parts.constraints import SamePartOfSpeech, Similarity, WithinLimits
from advbench_attacks.parts.goal import Misclassify
from advbench_attacks.parts.gradient import GradientSearch
from advbench_attacks.parts.search import GreedyByImportance, word_attack
from advbench_attacks.parts.swaps import WordSwapAt, WordSwapFiller, WordSwapFrom, WordSwapHomoglyph, WordSwapInContext
