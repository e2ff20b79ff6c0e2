"""What a defense or an attack is built from. docs/plugins.md shows how."""

from typing import TYPE_CHECKING

from advbench.core.batching import Batched
from advbench.core.code_files import load_from_file
from advbench.core.contracts import (
    Attack,
    AttackContext,
    FixedSet,
    Logits,
    Need,
    Predictor,
    Stage,
    StandaloneDefense,
    Statistics,
    Suite,
)
from advbench.core.corpus import Corpus
from advbench.core.deadline import Watchdog
from advbench.core.dependence import plugin_identity
from advbench.core.draws import is_mostly_wrong
from advbench.core.errors import InputError, describe, unknown_name
from advbench.core.identity import derive_seed, file_digest
from advbench.core.imports import on_demand
from advbench.core.limits import Editable, Limits, SimilarityLimit, share_of
from advbench.core.registry import load_attack
from advbench.core.space import Range, Space
from advbench.core.types import Attempt, Certificate, Dataset, Edit, Example, Outcome, Replay, Suspect, Texts
from advbench.core.words import (
    Place,
    apply_edits,
    count_touched_words,
    count_words,
    is_word,
    lower_case_words,
    splice,
    word_spans,
)
from advbench.core.wrappers import Wrapper
from advbench.data.hub import load_from_hub
from advbench.data.opening import read_text
from advbench.data.replays import read_replays
from advbench.data.splits import stratified_sample
from advbench.language.substitutes import near_synonyms
from advbench.language.tagger import part_of_speech
from advbench.language.thesaurus import Thesaurus
from advbench.messages.progress import progress_bar
from advbench.models.black_box.http import HttpClient
from advbench.models.cleaned import CleanedPredictor
from advbench.models.predictor import ClassifierPredictor
from advbench.models.source import find_model
from advbench.models.textattack_access import import_textattack
from advbench.models.tokens import NO_POSITION, Encoded, TokenArray, Tokenizer, Tokens, Unit
from advbench.threats.base import Threat, load_threat
from advbench.training.defense import Defense
from advbench.training.objective import Objective, Phase, Step
from advbench_runtime.decision import Decision
from advbench_runtime.normalizing import Normalizer
from advbench_runtime.normalizing.skeleton import skeleton
from advbench_runtime.stopwords import NEGATIONS, STOPWORDS

# These import torch, which takes seconds, so each is loaded when it is first asked for.
_ON_DEMAND = {
    "Padded": "advbench.models.batches",
    "Classifier": "advbench.models.classifier",
    "Generator": "advbench.models.generators",
    "load_generator": "advbench.models.generators",
    "load_pretrained": "advbench.models.loading",
    "MaskedLM": "advbench.models.masked_lm",
    "load_masked_lm": "advbench.models.masked_lm",
    "load_rough_sentence_encoder": "advbench.models.sentence_encoder",
    "load_sentence_encoder": "advbench.models.sentence_encoder",
    "check_attack": "advbench.testing",
    "check_defense": "advbench.testing",
}

if TYPE_CHECKING:
    from advbench.models.batches import Padded
    from advbench.models.classifier import Classifier
    from advbench.models.generators import Generator, load_generator
    from advbench.models.loading import load_pretrained
    from advbench.models.masked_lm import MaskedLM, load_masked_lm
    from advbench.models.sentence_encoder import load_rough_sentence_encoder, load_sentence_encoder
    from advbench.testing import check_attack, check_defense
else:
    __getattr__ = on_demand(__name__, _ON_DEMAND)

__all__ = [
    "NEGATIONS",
    "NO_POSITION",
    "STOPWORDS",
    "Attack",
    "AttackContext",
    "Attempt",
    "Batched",
    "Certificate",
    "Classifier",
    "ClassifierPredictor",
    "CleanedPredictor",
    "Corpus",
    "Dataset",
    "Decision",
    "Defense",
    "Edit",
    "Editable",
    "Encoded",
    "Example",
    "FixedSet",
    "Generator",
    "HttpClient",
    "InputError",
    "Limits",
    "Logits",
    "MaskedLM",
    "Need",
    "Normalizer",
    "Objective",
    "Outcome",
    "Padded",
    "Phase",
    "Place",
    "Predictor",
    "Range",
    "Replay",
    "SimilarityLimit",
    "Space",
    "Stage",
    "StandaloneDefense",
    "Statistics",
    "Step",
    "Suite",
    "Suspect",
    "Texts",
    "Thesaurus",
    "Threat",
    "TokenArray",
    "Tokenizer",
    "Tokens",
    "Unit",
    "Watchdog",
    "Wrapper",
    "apply_edits",
    "check_attack",
    "check_defense",
    "count_touched_words",
    "count_words",
    "derive_seed",
    "describe",
    "file_digest",
    "find_model",
    "import_textattack",
    "is_mostly_wrong",
    "is_word",
    "load_attack",
    "load_from_file",
    "load_from_hub",
    "load_generator",
    "load_masked_lm",
    "load_pretrained",
    "load_rough_sentence_encoder",
    "load_sentence_encoder",
    "load_threat",
    "lower_case_words",
    "near_synonyms",
    "part_of_speech",
    "plugin_identity",
    "progress_bar",
    "read_replays",
    "read_text",
    "share_of",
    "skeleton",
    "splice",
    "stratified_sample",
    "unknown_name",
    "word_spans",
]
