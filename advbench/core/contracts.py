"""What a defense, a predictor and an attack are to the harness."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from advbench.core.parameters import Parameters
from advbench.core.types import Attempt, Example, Texts

if TYPE_CHECKING:
    from advbench.models.classifier import Classifier
    from advbench.models.tokens import Tokenizer
    from advbench.training.objective import Objective

Logits = NDArray[np.floating[Any]]
Statistics = dict[str, Any]
"""What a defense learns from the training split besides weights. JSON-like, so that it can be stored and sent."""


class Predictor(ABC):
    """A whole defended model."""

    @abstractmethod
    def logits(self, texts: Sequence[Texts], rng: np.random.Generator) -> Logits:
        """One row of class logits for each input. `rng` is the only source of randomness to draw from."""

    def visible_lengths(self, texts: Texts) -> tuple[int, ...]:
        """How many characters of each text the model reads. Attacks spend no queries on the rest."""
        return tuple(len(text) for text in texts)

    def checked_logits(self, texts: Sequence[Texts], rng: np.random.Generator) -> Logits:
        """A NaN would otherwise pass as a vote for class 0, and so perhaps as a survived attack."""
        logits = np.asarray(self.logits(texts, rng))
        if logits.ndim != 2 or len(logits) != len(texts) or logits.shape[1] < 2:
            raise ValueError(f"The predictor gave logits of shape {logits.shape} for {len(texts)} inputs")
        if not np.isfinite(logits).all():
            raise ValueError("The predictor gave logits that are not finite")
        return logits


class Need(StrEnum):
    """What a defense needs of a model. It is checked before training."""

    MASK_TOKEN = "a mask token"
    ABSOLUTE_POSITIONS = "absolute position embeddings"


class Plugin(Parameters):
    """A defense or an attack. Its fields are its parameters, and its docstring's first line is its summary."""

    version: ClassVar[int] = 1
    """Raise it whenever the same parameters would give other results, so that stored ones are not reused."""


class Defense(Plugin, ABC):
    needs: ClassVar[frozenset[Need]] = frozenset()

    def statistics(self, train: Sequence[Example], tokenizer: Tokenizer) -> Statistics:
        """Gather what the predictor needs to know of the whole training split."""
        return {}

    @abstractmethod
    def objective(self) -> Objective:
        """How to train. Defenses whose objectives are equal share one trained model."""

    @abstractmethod
    def predictor(self, classifier: Classifier, statistics: Statistics) -> Predictor:
        """Turn the trained model into the defended one."""


@dataclass(frozen=True)
class AttackContext:
    name: str
    seed: int
    time_limit: float
    in_flight: int


class Attack(Plugin, ABC):
    @abstractmethod
    def protocol(self) -> dict[str, Any]:
        """Resources and limits that decide the result, beyond the parameters. It is stamped on every cell."""

    def prepare(self, device: str) -> None:
        """Load resources, or raise `InputError`. It is called before any training."""

    @abstractmethod
    def run(self, predictor: Predictor, examples: Sequence[Example], context: AttackContext) -> Iterator[Attempt]:
        """Yield one attempt for each example, as each finishes."""
