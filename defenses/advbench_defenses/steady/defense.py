"""Steady: read every spelling of a word alike, and leave out padding."""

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
from advbench_defenses.steady.training import WithPadding
from advbench_runtime import steady as runtime
from advbench_runtime.steady.vocabulary import word_statistics


class Steady(Defense):
    """Reads typos and disguises as the words that they may be, and learns to leave out padding."""

    version = 3
    search_space: ClassVar[Space] = {"odds": Range(0, 4), "consistency": Range(0, 6)}

    readings: int = Field(default=4, ge=1)
    """The most readings of a text that the model is asked about."""
    odds: float = Field(default=1, ge=0)
    """A word's reading is dropped if its best one is more than e to this power times as likely."""
    hide_unknown: bool = False
    """Leave out a word that is neither known nor like a known one."""
    consistency: float = Field(default=1, ge=0)
    """The weight of the divergence between the answers to a text and to its padded copy."""
    window: int = Field(default=64, ge=0)
    """The most words of a sentence that are judged together. 0 does nothing against padding, and trains plainly."""
    harmful: tuple[NonNegativeInt, ...] = ()
    """For a filter, the indices of the harmful classes. A text is then as harmful as its worst reading or window."""

    def protocol(self) -> dict[str, Any]:
        return {"tables": Normalize().protocol()["tables"] | {"wn": version("wn")}}

    def check(self, classifier: Classifier) -> None:
        classes = set(range(max(2, classifier.model.config.num_labels)))
        if not (set(self.harmful) < classes or self.decision.multi_label):
            raise InputError(
                f"harmful is {list(self.harmful)}, but the classes are 0 to {max(classes)}. Name some of them, not all."
            )

    def statistics(self, train: Sequence[Example], tokenizer: Tokenizer | None) -> Statistics:
        if tokenizer is None:
            return {}
        return word_statistics(text for example in train for text in example.texts)

    def objective(self) -> Objective:
        return WithPadding(self.consistency) if self._sifts else Objective()

    @property
    def _sifts(self) -> bool:
        """Against a filter, any harmless text is padding, so it has windows instead."""
        return bool(self.window) and self.decision.is_plain and not self.harmful

    @classmethod
    def restore_parameters(cls, stored: dict[str, Any]) -> dict[str, Any]:
        """`edits` was a setting of the training alone."""
        return {name: value for name, value in stored.items() if name != "edits"}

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
    """Steady's reading before `victim`."""

    defense: runtime.Steady

    def calibration(self, inputs: Sequence[Texts]) -> Statistics:
        """Return what the defense learns from the victim's answers to `inputs`."""
        return self.defense.calibration(inputs, partial(self.victim.logits, rng=np.random.default_rng(0)))

    def cleaner(self) -> Callable[[str], str]:
        return self.defense.key

    def differentiable(self) -> None:
        """The model never sees a typo's pieces, so its gradient would rank them by chance."""
