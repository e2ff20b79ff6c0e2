"""Steady: read every spelling of a word alike, leave out padding, and train on the edits that are left."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version
from typing import Any, ClassVar, cast

import numpy as np
from pydantic import Field, NonNegativeInt

from advbench.plugin import (
    Classifier,
    ClassifierPredictor,
    Defense,
    Example,
    InputError,
    Objective,
    Predictor,
    Range,
    Space,
    Statistics,
    Texts,
    Tokenizer,
)
from advbench_defenses.normalize.defense import Normalize
from advbench_defenses.shipped import RuntimePredictor
from advbench_defenses.steady.training import WorstEdits
from advbench_runtime import steady as runtime
from advbench_runtime.steady.vocabulary import word_statistics


class Steady(Defense):
    """Reads typos and disguises as the words that they may be, leaves out padding, and trains on the worst edits."""

    version = 3
    search_space: ClassVar[Space] = {"odds": Range(0, 4), "consistency": Range(0, 6)}

    readings: int = Field(default=8, ge=1)
    """The most readings of a text that the model is asked about."""
    odds: float = Field(default=2, ge=0)
    """A word's reading is dropped if its best one is more than e to this power times as likely."""
    hide_unknown: bool = False
    """Leave out a word that is neither known nor like a known one."""
    edits: int = Field(default=3, ge=0)
    """The words that are edited in a training text. 0 trains on the texts as they are read, with no padding either."""
    consistency: float = Field(default=1, ge=0)
    """The weight of the divergence between the answers to a text and to its edited copy."""
    window: int = Field(default=64, ge=0)
    """The most words of a sentence that are judged together. 0 gives the model the whole text alone."""
    harmful: tuple[NonNegativeInt, ...] = ()
    """For a filter, the indices of the harmful classes. A text is then as harmful as its worst reading or window."""

    def protocol(self) -> dict[str, Any]:
        return {"tables": Normalize().protocol()["tables"] | {name: version(name) for name in ("lemminflect", "wn")}}

    def check(self, classifier: Classifier) -> None:
        classes = set(range(max(2, classifier.model.config.num_labels)))
        if not (set(self.harmful) < classes or self.decision.multi_label):
            raise InputError(
                f"harmful is {list(self.harmful)}, but the classes are 0 to {max(classes)}. Name some of them, not all."
            )

    def statistics(self, train: Sequence[Example], tokenizer: Tokenizer | None) -> Statistics:
        if tokenizer is None:
            return {}
        texts = (text for example in train for text in example.texts)
        return {"max_length": tokenizer.max_length, **word_statistics(texts)}

    def objective(self) -> Objective:
        return WorstEdits(self.hide_unknown, self.edits, self.consistency, not self.harmful)

    def predictor(self, classifier: Classifier, statistics: Statistics) -> Predictor:
        return self._before(ClassifierPredictor(classifier), statistics)

    def wrap(self, victim: Predictor, statistics: Statistics) -> Predictor | None:
        """Only a shipped copy of the model that it trained has the statistics for this."""
        return self._before(victim, statistics) if statistics else None

    def _before(self, victim: Predictor, statistics: Statistics) -> Predictor:
        return SteadyPredictor(victim, runtime.Steady(self.model_dump(mode="json"), statistics, self.decision))

    @property
    def calibration_size(self) -> int:
        """A false positive is rare, so a filter needs more."""
        return 0 if not self.window else 1000 if self.harmful else 200

    def calibrate(self, predictor: Predictor, validation: Sequence[Example]) -> Statistics:
        inputs = [example.texts for example in validation if example.label not in self.harmful]
        return cast("SteadyPredictor", predictor).calibration(inputs)


class SteadyPredictor(RuntimePredictor):
    """A classifier behind the runtime's reader and its sifting of padding."""

    defense: runtime.Steady

    def calibration(self, inputs: Sequence[Texts]) -> Statistics:
        """Return the statistics that keep sifting and windows from harming the validation `inputs`."""
        return self.defense.calibration(inputs, partial(self.victim.logits, rng=np.random.default_rng(0)))

    def cleaner(self) -> Callable[[str], str]:
        return self.defense.key

    def differentiable(self) -> None:
        """The model never sees a typo's pieces, so its gradient would rank them by chance."""
