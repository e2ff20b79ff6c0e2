"""One row of the table: a defended model, on one data set, with one seed."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from advbench.core.contracts import BaseDefense, StandaloneDefense, Statistics
from advbench.core.dependence import is_known_by_answers, victim_identity
from advbench.core.registry import CONTROL
from advbench.core.settings import Precision, RunSettings
from advbench.core.types import Example
from advbench.data.splits import fingerprint, stratified_sample, text_key
from advbench.evaluation.victims import VictimSpec
from advbench.models.lengths import NO_LIMIT
from advbench.models.source import ModelSource
from advbench.models.sources.transformer import Transformer
from advbench.pipeline.chosen_model import ChosenModel
from advbench.pipeline.sampling import SampledData
from advbench.results.stored import RowInfo
from advbench.training.defense import Defense, Front
from advbench.training.history import trained_on
from advbench.training.task import TrainingTask


@dataclass(frozen=True)
class PlannedDefense:
    """A defense with its parameters, and the defenses that stand before it."""

    name: str
    """Without the defenses before it, or the values of a sweep."""
    plugin: BaseDefense
    fronts: tuple[tuple[str, Defense], ...] = ()
    is_shipped: bool = False
    """It is the one that the model folder was trained with."""

    @property
    def calibrates(self) -> bool:
        """Whether it learns from validation data. A model folder keeps the calibration that it has."""
        return isinstance(self.plugin, Defense) and self.plugin.calibration_size > 0 and not self.is_shipped


@dataclass(frozen=True)
class PlannedRow:
    """All that one row needs before it runs. `training` is None if the model is measured as it is."""

    name: str
    planned: PlannedDefense
    data: SampledData
    seed: int
    model: ChosenModel
    training: TrainingTask | None
    max_length: int
    settings: RunSettings
    given: dict[str, Any] = field(default_factory=dict)
    at_fpr: float | None = None
    precision: Precision = "float32"

    @property
    def defense(self) -> BaseDefense:
        return self.planned.plugin

    @property
    def defenses(self) -> list[BaseDefense]:
        """In the order in which a text passes them."""
        return [*(front for _, front in self.planned.fronts), self.defense]

    @property
    def ids(self) -> list[str]:
        """Those of the sample's examples, in its order."""
        return [example.id for example in self.data.sample]

    @property
    def is_known_by_answers(self) -> bool:
        if isinstance(self.defense, StandaloneDefense):
            # One that names no revision of its model asks a service.
            return is_known_by_answers(self.defenses, bool(self.defense.protocol()))
        return is_known_by_answers(self.defenses, self.model.source.is_digested)

    @cached_property
    def harmless_validation(self) -> list[Example]:
        """The rows on which --at-fpr sets the threshold."""
        return [example for example in self.data.dataset.validation if example.label not in self.data.decision.harmful]

    def _overlap(self, examples: Sequence[Example]) -> int:
        """How many of them are in the data's training split, or are known to have trained the model."""
        return sum(text_key(example.texts) in self.trained_on for example in examples)

    @cached_property
    def trained_on(self) -> set[str]:
        """The digests of the data's training texts, and of those that are known to have trained the model."""
        holder = self.model.manifest or self.model.source.weights
        earlier = trained_on(holder.folder) if holder else set()
        return earlier | {example.id.partition("-")[0] for example in self.data.dataset.train}

    @cached_property
    def info(self) -> RowInfo:
        dataset, training, decision = self.data.dataset, self.training, self.data.decision
        standalone = self.defense if isinstance(self.defense, StandaloneDefense) else None
        weights = None if standalone else training.key if training else self.model.source.revision
        splits = [split["fingerprint"] for split in self.data.stamp.values() if isinstance(split, dict)]
        parameters = {
            f"{name}.{key}": value
            for name, front in self.planned.fronts
            for key, value in front.model_dump(mode="json").items()
        }
        length = {"max_length": self.max_length} if self.max_length < NO_LIMIT or training else {}
        precision = {} if self.precision == "float32" else {"inference_precision": self.precision}
        needs_no_training = self.name == CONTROL or (isinstance(self.defense, Defense) and self.defense.only_wraps)
        return RowInfo(
            dataset=dataset.name,
            model=standalone.model_name if standalone else self.model.name,
            defense=self.name,
            seed=self.seed,
            victim=victim_identity(
                self.defenses,
                weights,
                self.max_length,
                dataset.label_names,
                splits,
                decision,
                self.at_fpr,
                self.precision,
            ),
            sample=fingerprint(self.data.sample),
            labels={example.id: example.label for example in self.data.sample},
            label_names=list(dataset.label_names),
            data=self.data.stamp,
            parameters=parameters | self.defense.model_dump(mode="json"),
            settings=length | precision | (training.settings.model_dump() if training else {}),
            trained=bool(training or standalone or self.planned.is_shipped or needs_no_training),
            overlap=self._overlap(self.data.sample),
            harmless_overlap=self._overlap(self.data.harmless),
            at_fpr=self.at_fpr,
            revision=None if standalone else self.model.source.revision,
            harmful=list(decision.harmful),
            threshold=decision.threshold,
            multi_label=decision.multi_label,
            given=self.given,
        )

    @cached_property
    def statistics(self) -> Statistics:
        dataset = self.data.dataset
        if isinstance(self.defense, StandaloneDefense):
            return self.defense.statistics(replace(dataset, validation=[], evaluation=[]))
        assert isinstance(self.defense, Defense)
        if self.model.manifest and self.planned.is_shipped:
            return self.model.manifest.statistics
        if (weights := self.model.source.weights) is None:
            return self.defense.statistics(dataset.train, None)
        from advbench.models.loading import load_tokenizer

        return self.defense.statistics(dataset.train, load_tokenizer(weights, self.max_length))

    @cached_property
    def calibration_sample(self) -> list[Example]:
        """Empty if there is nothing to calibrate, or nothing to do it on. A model folder keeps its own calibration."""
        size = self.defense.calibration_size if isinstance(self.defense, Defense) and not self.planned.is_shipped else 0
        # From the far end, since a search scores its trials on the start of the same order.
        return stratified_sample(self.data.dataset.validation, None, 0)[-size:] if size else []

    @cached_property
    def fronts(self) -> tuple[Front, ...]:
        """A model folder's own come last, with the statistics that it stored."""
        stored = self.model.manifest.fronts if self.model.manifest and self.planned.is_shipped else ()
        added = self.planned.fronts[: len(self.planned.fronts) - len(stored)]
        return (
            *(Front(name, front, front.statistics(self.data.dataset.train, None)) for name, front in added),
            *(replace(front, defense=front.defense.deciding(self.data.decision)) for front in stored),
        )

    def victim(self, models: Path) -> VictimSpec:
        """Return its defended model, not yet calibrated. `models` is the folder of trained models."""
        training = self.training
        source = self.model.source
        if training:
            source = Transformer(ModelSource(self.model.name, models / training.key, training.key))
        may_hang = self.is_known_by_answers or isinstance(self.defense, StandaloneDefense)
        return VictimSpec(
            key=self.info.folder_name,
            name=self.name,
            defense=self.defense,
            statistics=self.statistics,
            model=None if isinstance(self.defense, StandaloneDefense) else source,
            trained=training is not None or self.planned.is_shipped,
            max_length=self.max_length,
            device="cpu" if self.settings.attack_gpus == 0 else self.settings.device,
            probes=self.model.probes(self.data.dataset),
            fronts=self.fronts,
            decision=self.data.decision,
            classes=len(self.data.dataset.label_names),
            time_limit=self.settings.time_limit if may_hang else None,
            is_known_by_answers=self.is_known_by_answers,
            precision=self.precision,
        )
