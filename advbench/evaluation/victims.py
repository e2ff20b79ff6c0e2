"""A defended model, described so that any process can load it."""

from dataclasses import dataclass, field, replace
from typing import Self

from advbench.core.contracts import BaseDefense, Predictor, StandaloneDefense, Statistics
from advbench.core.errors import InputError
from advbench.core.profile import Calibration
from advbench.core.registry import CONTROL, DEFENSES
from advbench.core.settings import Precision
from advbench.core.types import Texts
from advbench.evaluation.watched import WatchedPredictor
from advbench.models.model import Model
from advbench.training.defense import Defense, Front, behind
from advbench_runtime.decision import Decision


@dataclass(frozen=True)
class VictimSpec:
    """A model with its defenses and its decision. Specs of equal `key` load the same predictor."""

    key: str
    name: str
    defense: BaseDefense
    statistics: Statistics
    model: Model | None
    trained: bool
    """Whether the model was trained with this defense's objective."""
    max_length: int
    device: str
    probes: tuple[Texts, ...] = ()
    fronts: tuple[Front, ...] = ()
    decision: Decision = field(default_factory=Decision)
    classes: int | None = None
    time_limit: float | None = None
    """For a victim that runs outside code or asks a service, and so may hang."""
    is_known_by_answers: bool = False
    """Its content cannot be digested."""
    precision: Precision = "float32"

    @property
    def randomized(self) -> bool:
        return self.defense.randomized or any(front.defense.randomized for front in self.fronts)

    @property
    def is_remote(self) -> bool:
        return self.model is not None and self.model.is_remote

    @property
    def holds_weights(self) -> bool:
        """Whether advbench, or a standalone defense, loads them in this process."""
        return self.model is None or self.model.weights is not None

    @property
    def device_name(self) -> str:
        if not self.holds_weights:
            return "remote" if self.is_remote else "the model's own"
        from advbench.models.devices import choose_device

        return str(choose_device(self.device))

    def calibrated(self, calibration: Calibration) -> Self:
        """Return it with the `calibration` that was learnt from validation data."""
        decision = replace(self.decision, threshold=calibration.threshold or self.decision.threshold)
        model = self.model.blocking_from(calibration.threshold) if self.model and calibration.threshold else self.model
        return replace(
            self,
            model=model,
            statistics=self.statistics | (calibration.statistics or {}),
            decision=decision,
            defense=self.defense.deciding(decision),
            fronts=tuple(replace(front, defense=front.defense.deciding(decision)) for front in self.fronts),
        )

    def under_key(self, stage: str) -> Self:
        """Return it under a key for `stage`, so that no worker keeps it as the finished victim."""
        return replace(self, key=f"{self.key}-{stage}")

    def for_calibration(self) -> Self:
        """Return it without the defenses before it."""
        return replace(self.under_key("uncalibrated"), fronts=())

    def bare(self) -> Self:
        """Return its model with no defense at inference."""
        return replace(self.under_key("bare"), defense=DEFENSES.load(CONTROL)(), fronts=())

    def load(self) -> Predictor:
        """Return the defended model's predictor, on its device."""
        from advbench.models.devices import running_on

        with running_on(self.device):
            predictor = behind(self.fronts, self._defended())
        if self.classes:
            predictor.expect_scores(self.classes - self.decision.multi_label)
        return predictor

    def watched(self, predictor: Predictor) -> Predictor:
        """Return its loaded `predictor`, under a time limit if it may hang."""
        return predictor if self.time_limit is None else WatchedPredictor(predictor, self.time_limit)

    def _defended(self) -> Predictor:
        if isinstance(self.defense, StandaloneDefense):
            return self.defense.predictor(self.statistics, self.device)
        assert isinstance(self.defense, Defense) and self.model is not None
        if self.model.weights is None:
            wrapped = self.defense.wrap(self.model.predictor(self.probes, None, self.device), self.statistics)
            if wrapped is None:
                raise InputError(f"'{self.name}' cannot defend a model that it can only query. Give a model folder.")
            return wrapped
        import torch

        from advbench.models.classifier import Classifier
        from advbench.models.devices import choose_device

        classifier = Classifier.load(self.model.weights, self.max_length)
        if self.trained:
            classifier.restore_heads(self.defense.objective().heads)
        classifier.to(choose_device(self.device), getattr(torch, self.precision))
        return self.defense.predictor(classifier, self.statistics)
