"""What a defense, a predictor and an attack are to the harness."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import PrivateAttr

from advbench.core.corpus import Corpus
from advbench.core.limits import Limits
from advbench.core.parameters import Parameters
from advbench.core.space import Space
from advbench.core.types import Attempt, Certificate, Dataset, Example, Replay, Suspect, Texts
from advbench_runtime.decision import Decision
from advbench_runtime.decision import Logits as Logits

Statistics = dict[str, Any]
"""What a defense learns from the training split besides weights. JSON-like, so that it can be stored and sent."""


class Predictor(ABC):
    """A whole defended model."""

    _expected_scores: int | None = None

    @abstractmethod
    def logits(self, texts: Sequence[Texts], rng: np.random.Generator) -> Logits:
        """Return one row of class logits for each input. `rng` is the only source of randomness to draw from."""

    def visible_lengths(self, texts: Texts) -> tuple[int, ...]:
        """Return how many characters of each text the model reads. Attacks spend no queries on the rest."""
        return tuple(len(text) for text in texts)

    def suspects(self, texts: Texts, rng: np.random.Generator) -> list[Suspect] | None:
        """Return each word's score, or None unless the defense detects.

        Equal states of `rng` give the draw that `logits` makes.
        """
        return None

    def certificate(self, texts: Texts, rng: np.random.Generator) -> Certificate | None:
        """Return a proof that the answer to `texts` is stable, or None if the defense gives none."""
        return None

    def blocks_wherever(self, tokens: Iterable[str], text: str, added: int, rng: np.random.Generator) -> bool:
        """Return whether it is certain that a filter blocks every text with one of `tokens` between white space.

        Only texts count that have at most `added` words more than `text`. That proves an example safe from a threat
        that cannot take the token away. False where it is not known.
        """
        return False

    def differentiable(self) -> Any:
        """Return the `Classifier` whose gradients tell which edits to try first, or None."""
        return None

    def rough(self) -> Predictor | None:
        """Return a faster predictor with nearly the same scores, such as a quantized one, or None.

        It chooses what a search asks, and never gives a verdict. It must share no cache of answers with this one.
        """
        return None

    def cleaner(self) -> Callable[[str], str] | None:
        """Return a function that gives one string for all texts that the model reads alike, or None.

        A search asks about such texts once.
        """
        return None

    def counters(self) -> dict[str, int]:
        """Return running totals of events that results should show, such as replies that could not be parsed."""
        return {}

    def expect_scores(self, count: int) -> None:
        """Make `checked_logits` refuse any other number of scores for an input than `count`."""
        vars(self)["_expected_scores"] = count

    def checked_logits(self, texts: Sequence[Texts], rng: np.random.Generator) -> Logits:
        """Return `logits`, or raise `ValueError` if they have the wrong shape or are not finite.

        A NaN would otherwise pass as a vote for class 0, and so perhaps as a survived attack.
        """
        logits = np.asarray(self.logits(texts, rng))
        if logits.ndim != 2 or len(logits) != len(texts) or logits.shape[1] < 2:
            raise ValueError(f"The predictor gave logits of shape {logits.shape} for {len(texts)} inputs")
        if self._expected_scores not in (None, logits.shape[1]):
            raise ValueError(f"The predictor gave logits of shape {logits.shape} for {self._expected_scores} classes")
        if not np.isfinite(logits).all():
            raise ValueError("The predictor gave logits that are not finite")
        return logits if logits.dtype.kind == "f" else logits.astype(np.float64)


class Need(StrEnum):
    """What a defense needs of a model. It is checked before training."""

    MASK_TOKEN = "a mask token"
    UNKNOWN_TOKEN = "an unknown-word token"
    ABSOLUTE_POSITIONS = "absolute position embeddings"
    GENERATOR = "masked-LM weights, or a published generator"
    MASKED_LM = "masked-LM weights"


class Plugin(Parameters):
    """A defense or an attack. Its fields are its parameters, and its docstring's first line is its summary."""

    version: ClassVar[int] = 1
    """Raise it whenever the same parameters would give other results, so that stored ones are not reused."""

    def protocol(self) -> dict[str, Any]:
        """Return names for the outside resources that decide the result, such as a helper model's `stamp`."""
        return {}

    def __reduce__(self) -> tuple[Any, ...]:
        return self._recipe()

    def _recipe(self) -> tuple[Any, ...]:
        """A function that makes it, and its arguments. Only parameters travel: a worker loads its own resources."""
        return type(self).model_validate, (self.model_dump(),)


class BaseDefense(Plugin):
    """What every defense declares. Subclass `Defense` or `StandaloneDefense`."""

    search_space: ClassVar[Space] = {}
    """What `advbench tune` searches: this defense's parameters, and settings such as `learning_rate`."""
    companions: ClassVar[tuple[str, ...]] = ()
    """Defenses that every run of this one includes, as further controls."""
    filters_only: ClassVar[bool] = False
    """It needs to know which classes are harmful, so `--defense all` includes it only with --harmful."""

    _decision: Decision = PrivateAttr(default_factory=Decision)

    @property
    def decision(self) -> Decision:
        """The rule that is applied to this defense's logits. The harness sets it before it calls any step."""
        return self._decision

    def deciding(self, decision: Decision) -> Self:
        """Return a copy that knows `decision`. A field `harmful` that was left empty gets its harmful classes."""
        wants_classes = decision.harmful and getattr(self, "harmful", None) == ()
        told = self.model_copy(update={"harmful": decision.harmful} if wants_classes else None)
        told._decision = decision
        return told

    def __reduce__(self) -> tuple[Any, ...]:
        return _deciding, (self._recipe(), self._decision)

    @property
    def randomized(self) -> bool:
        return False

    @property
    def passes_per_query(self) -> float:
        """Roughly how many plain predictions one of this defense's costs, for the estimate of a run's time."""
        return 1


def _deciding(recipe: tuple[Any, ...], decision: Decision) -> Any:
    make, arguments = recipe
    return make(*arguments).deciding(decision)


class StandaloneDefense(BaseDefense, ABC):
    """A defense that brings its own model, such as a prompted LLM. Nothing is trained."""

    @property
    @abstractmethod
    def model_name(self) -> str:
        """What results show as the model."""

    @abstractmethod
    def statistics(self, dataset: Dataset) -> Statistics:
        """Gather what the predictor needs. `dataset` has its training split alone."""

    @abstractmethod
    def predictor(self, statistics: Statistics, device: str) -> Predictor:
        """Return the model, on `device`, or raise `InputError` if it is out of reach.

        It is called once before any long work.
        """


@dataclass(frozen=True)
class AttackContext:
    """What an attack is told of its run."""

    name: str
    seed: int
    time_limit: float = 600
    in_flight: int = 64
    randomized: bool = False
    """Whether the victim's answers vary, so that a success must be confirmed on further draws."""
    corpus: Corpus = field(default_factory=Corpus)
    harmless: tuple[str, ...] = ()
    """When the victim is a filter: texts that it is meant to let through, which an attacker may add."""


class BaseAttack(Plugin):
    """Whatever `--attack` can name: an `Attack`, a `FixedSet` or a `Suite`."""


class Attack(BaseAttack, ABC):
    """An attack that queries the victim."""

    uses_corpus: ClassVar[bool] = False
    uses_scores: ClassVar[bool] = True
    uses_gradients: ClassVar[bool] = False
    edits_words: ClassVar[bool] = True
    """False if it only adds text, or encodes it whole. It then shows nothing of what edits to words can do."""
    english_only: ClassVar[bool] = False
    """Its candidates are English words, so on other texts its figure means nothing."""
    typical_queries_per_word: ClassVar[float] = 10
    """For the estimate of a run's time."""

    def prepare(self, device: str) -> None:
        """Load resources, or raise `InputError`. It is called before any training, and again in each worker."""

    def limits(self) -> Limits:
        """Return what the harness holds a final text to."""
        return Limits()

    def budgets(self) -> tuple[str, ...]:
        """Return the keys of the curve of an attack that finds the fewest edits, such as ("1", "2", "3", "all").

        A success counts at each key that is at least the number of words that its edits touch, and at "all".
        """
        return ()

    def includes(self, other: Attack) -> bool:
        """Return whether each text of `other` is within this attack's limits too. Its breaks then count for both."""
        return False

    def query_budget(self, example: Example) -> int | None:
        """Return the most queries that `example` may take, or None if there is no limit."""
        return None

    @abstractmethod
    def run(self, predictor: Predictor, examples: Sequence[Example], context: AttackContext) -> Iterator[Attempt]:
        """Yield one attempt for each example, as each finishes."""


class FixedSet(BaseAttack, ABC):
    """Adversarial texts that were made beforehand, against some other model."""

    made_from_split: ClassVar[str | None] = None
    """The split that the texts were made from. A run then reports on it, and so never selects on it."""

    @abstractmethod
    def sets(self, dataset: Dataset, data_dir: Path | None) -> dict[str, list[Replay]]:
        """Return the texts for `dataset`, from under `data_dir` if that is given.

        Each set is a cell, named by the attack and the key. Use "" for the main one.
        """


@dataclass(frozen=True)
class Stage:
    """One attack of a `Suite`. With `transfer`, the texts made against the undefended model are replayed."""

    attack: str
    transfer: bool = False
    randomized_only: bool = False


class Suite(BaseAttack):
    """A cascade of attacks, each on the examples that still stand. Its result is the worst case."""

    stages: ClassVar[tuple[Stage, ...]] = ()
