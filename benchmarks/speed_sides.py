"""One side of the attack benchmark. Each runs in a new process, so that no cache is shared and peaks are its own."""

import resource
import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
import torch
import transformers

from advbench.core.contracts import AttackContext, Logits, Predictor, Statistics
from advbench.core.registry import ATTACKS, DEFENSES
from advbench.core.types import Example, Texts
from advbench.models.classifier import Classifier
from advbench.models.fast.allocator import reuse_freed_memory
from advbench.models.fast.packed import PackedEncoder
from advbench.models.fast.rough import RoughLinear
from advbench.models.loading import load_tokenizer
from advbench.models.source import find_model
from advbench.models.tokens import Tokens
from advbench_attacks import import_textattack
from advbench_attacks.engine import seed_global_streams
from advbench_attacks.recipe import Recipe, Search
from advbench_attacks.resources.sets import Resources

Side = Literal["advbench", "tuned", "stock"]
MAX_LENGTH = 128
TEXTATTACK_BATCH = 32


@dataclass(frozen=True)
class Case:
    model: Path
    defense: str
    statistics: Statistics
    examples: Sequence[Example]
    attacks: Sequence[str]


@dataclass(frozen=True)
class Measured:
    seconds: dict[str, float]
    outcomes: dict[tuple[str, str], tuple[Texts, int]]
    """The final texts and the queries, by attack and example."""
    passes: int
    operations: dict[str, float]
    """Of the matrix products that the victim and the helper models needed; known for advbench alone."""
    peak_gb: float


class PaddedClassifier(Classifier):
    """transformers' model as it loads by default, on batches padded to the longest text."""

    first_answers: ClassVar[dict[bytes, Any]] = {}

    @torch.inference_mode()
    def logits(self, inputs: Sequence[Tokens]) -> Logits:
        # Masking makes many texts one input. Each is still computed, but rounding must not break their ties.
        answers = zip(inputs, self(self.pad(inputs)).numpy(), strict=True)
        return np.array([self.first_answers.setdefault(tokens.pack(), row) for tokens, row in answers])


class LikeTextAttack(Predictor):
    """Its goal function's cache by text and its batches, which our recipes leave to the victim."""

    def __init__(self, compute: Callable[[list[Texts]], Any], visible: Predictor) -> None:
        self._compute = compute
        self.visible_lengths = visible.visible_lengths
        self.cache: dict[Texts, Any] = {}

    def logits(self, texts: Sequence[Texts], rng: np.random.Generator) -> Logits:
        new = [text for text in dict.fromkeys(texts) if text not in self.cache]
        for start in range(0, len(new), TEXTATTACK_BATCH):
            batch = new[start : start + TEXTATTACK_BATCH]
            self.cache |= zip(batch, np.asarray(self._compute(batch)), strict=True)
        return np.array([self.cache[text] for text in texts])


def measure(side: Side, case: Case) -> Measured:
    """Imports and loading are left out of the time."""
    recipes = {name: ATTACKS.load(name)() for name in case.attacks}
    for recipe in recipes.values():
        recipe.prepare("cpu")
    return _ours(case, recipes) if side == "advbench" else _theirs(side, case, recipes)


def _ours(case: Case, recipes: dict[str, Recipe]) -> Measured:
    reuse_freed_memory()
    classifier = Classifier.load(find_model(str(case.model)), MAX_LENGTH)
    predictor, answers = DEFENSES.load(case.defense)().predictor(classifier, case.statistics), classifier.inference
    operations = count_operations()
    seconds, outcomes = {}, {}
    for name, recipe in recipes.items():
        started = time.perf_counter()
        for attempt in recipe.run(predictor, case.examples, AttackContext(name, 0)):
            assert attempt.error is None, attempt.error
            outcomes[name, attempt.example.id] = attempt.texts, attempt.queries
        seconds[name] = time.perf_counter() - started
    return Measured(seconds, outcomes, answers.computed, dict(operations), peak_gb())


def _theirs(side: Side, case: Case, recipes: dict[str, Recipe]) -> Measured:
    # Every similarity is exact on this side, so equal outcomes also vouch for our rough encoder.
    Resources.rough_encoder = None
    source, rng = find_model(str(case.model)), np.random.default_rng(0)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(case.model)
    classifier = PaddedClassifier(model, load_tokenizer(source, MAX_LENGTH), source).eval()
    padded = DEFENSES.load(case.defense)().predictor(classifier, case.statistics)
    stock = import_textattack().models.wrappers.HuggingFaceModelWrapper(model, classifier.tokenizer.pretrained)

    def compute(batch: list[Texts]) -> Any:
        return stock([text for (text,) in batch]) if side == "stock" else padded.logits(batch, rng)

    seconds, outcomes, passes = {}, {}, 0
    for name, recipe in recipes.items():
        victim, started = LikeTextAttack(compute, padded), time.perf_counter()
        for example in case.examples:
            search = Search(recipe, victim, example, AttackContext(name, 0))
            seed_global_streams(search.seed)
            outcomes[name, example.id] = search()[0], search.queries
        seconds[name] = time.perf_counter() - started
        passes += len(victim.cache)
    return Measured(seconds, outcomes, passes, {}, peak_gb())


def count_operations() -> Counter[str]:
    """By kind of number. A layer costs 24 x width^2 a token; a last one whose first rows alone are read, a sixth."""
    total: Counter[str] = Counter()

    def counting(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(encoder: Any, inputs: Sequence[Any]) -> Any:
            tokens, width = sum(rows.shape[1] for rows in inputs), encoder._embeddings.word_embeddings.embedding_dim
            spared = tokens - len(inputs) if method.__name__ == "first_rows" else 0
            kind = "int8" if isinstance(encoder._layers[0].query, RoughLinear) else "float32"
            total[kind] += width**2 * (24 * len(encoder._layers) * tokens - 20 * spared)
            return method(encoder, inputs)

        return call

    PackedEncoder.first_rows = counting(PackedEncoder.first_rows)
    PackedEncoder.all_rows = counting(PackedEncoder.all_rows)
    return total


def peak_gb() -> float:
    # Linux's getrusage would report the parent's peak, if that was higher.
    if sys.platform == "linux":
        return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e9
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9
