"""What a defense or an attack is built from. docs/plugins.md shows how."""

from advbench.core.contracts import (
    Attack,
    AttackContext,
    Defense,
    Logits,
    Need,
    Predictor,
    StandaloneDefense,
    Statistics,
)
from advbench.core.limits import Limits
from advbench.core.space import Range, Space
from advbench.core.types import Attempt, Certificate, Dataset, Example, Outcome, Suspect, Texts
from advbench.models.batches import Padded
from advbench.models.classifier import Classifier
from advbench.models.predictor import ClassifierPredictor
from advbench.models.tokens import NO_POSITION, Encoded, Tokenizer, Tokens
from advbench.pipeline.contract import check_attack, check_defense
from advbench.training.objective import Objective, Step

__all__ = [
    "NO_POSITION",
    "Attack",
    "AttackContext",
    "Attempt",
    "Certificate",
    "Classifier",
    "ClassifierPredictor",
    "Dataset",
    "Defense",
    "Encoded",
    "Example",
    "Limits",
    "Logits",
    "Need",
    "Objective",
    "Outcome",
    "Padded",
    "Predictor",
    "Range",
    "Space",
    "StandaloneDefense",
    "Statistics",
    "Step",
    "Suspect",
    "Texts",
    "Tokenizer",
    "Tokens",
    "check_attack",
    "check_defense",
]
