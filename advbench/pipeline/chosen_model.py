"""What `--model` names."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from advbench.config.request import Options
from advbench.core.contracts import BaseDefense, Need, Predictor
from advbench.core.errors import InputError
from advbench.core.settings import ModelSettings
from advbench.core.types import Dataset, Texts
from advbench.data.load import PROBES
from advbench.deploy.folder import MANIFEST, Manifest
from advbench.deploy.shipped import is_shipped, open_shipped
from advbench.messages.progress import log
from advbench.models.black_box.reading import Blocking
from advbench.models.black_box.settings import ServiceSettings
from advbench.models.finding import identify
from advbench.models.lengths import NO_LIMIT, length_in_use, training_length
from advbench.models.model import Access, Model
from advbench.models.source import DISTILBERT, MINILM
from advbench.training.defense import Defense
from advbench_runtime.decision import NO_LABEL


@dataclass(frozen=True)
class ChosenModel:
    """A model as one run takes it. A finished one is measured as it is, and any other is fine-tuned."""

    name: str
    source: Model
    is_finished: bool
    manifest: Manifest | None = None
    max_length: int | None = None
    """As the user set it."""

    def probes(self, dataset: Dataset) -> tuple[Texts, ...]:
        """Return the texts of `dataset` on which a black box shows the shape of its answers."""
        return tuple(example.texts for example in dataset.evaluation[:PROBES])

    @property
    def reads_pairs(self) -> bool | None:
        """Whether a finished model takes two texts. None if it does not say."""
        return len(self.manifest.columns) == 2 if self.manifest else self.source.reads_pairs

    def classes(self, probes: Sequence[Texts], data_labels: Sequence[str], time_limit: float) -> tuple[list[str], bool]:
        """Return what `Model.classes` does, with a class for no label where one is needed. An encoder has none."""
        if not (self.is_finished or self.source.is_classifier):
            return [], False
        names, multi_label = self.source.classes(probes, data_labels, time_limit)
        if not multi_label:
            return names, False
        return [*names, NO_LABEL if NO_LABEL not in map(str.lower, names) else "no label"], True

    def bare(self, probes: Sequence[Texts], device: str) -> Predictor:
        """Return a finished model without any defense, as the row `none` measures it."""
        return self.source.predictor(probes, self.manifest.max_length if self.manifest else self.max_length, device)

    def length_for(self, dataset: Dataset) -> int:
        """Return how many word pieces it reads: as it was trained or told, all that it can, or what the data needs."""
        if self.manifest:
            return self.manifest.max_length
        if self.max_length or (weights := self.source.weights) is None:
            return self.max_length or NO_LIMIT
        return length_in_use(weights) if self.is_finished else training_length(weights, dataset.train)


def given_models(
    options: Options, for_training: bool, settings: ModelSettings, service: ServiceSettings
) -> list[ChosenModel]:
    """Return the models that the options name, if any. Namesakes are numbered."""
    if options.model is None and options.no_train:
        raise InputError("--no-train measures a finished classifier. Name it with --model.")
    models: dict[str, ChosenModel] = {}
    for thing in options.model or ():
        model = _choose(thing, options, for_training, settings, service)
        name = f"{model.name} ({len(models) + 1})" if model.name in models else model.name
        models[name] = replace(model, name=name, max_length=settings.max_length)
    return list(models.values())


def default_model(defenses: Iterable[BaseDefense], settings: ModelSettings) -> ChosenModel:
    """Return the encoder to train when none was named: the smallest that has what the defenses need."""
    needs = {need for defense in defenses if isinstance(defense, Defense) for need in defense.needs}
    name = DISTILBERT if needs & {Need.GENERATOR, Need.MASKED_LM} else MINILM
    if name == DISTILBERT:
        log.warning("MiniLM has no masked-LM head, which a defense here needs. Every row uses DistilBERT.")
    return ChosenModel(name, identify(name, Access()), False, max_length=settings.max_length)


def _choose(
    thing: object, options: Options, for_training: bool, settings: ModelSettings, service: ServiceSettings
) -> ChosenModel:
    """A model that can only be queried cannot be trained, and a model folder or a pipeline has been."""
    # A scale is read against some threshold, and any will do until --at-fpr has found the right one.
    provisional = 1.0 if options.at_fpr and service.score_kind == "scale" else None
    blocking = Blocking(tuple(options.harmful or ()), options.threshold or provisional)
    access = Access(service, settings.allow_pickle, blocking)
    if is_shipped(thing):
        bare, stored = open_shipped(Path(str(thing)).expanduser(), settings.wrapped_model, access)
        return ChosenModel(str(thing), bare, True, stored)
    model, manifest = identify(thing, access), None
    if model.weights and isinstance(thing, str) and (Path(thing).expanduser() / MANIFEST).is_file():
        manifest = Manifest.read(model.weights.folder, trust_code=settings.trust_code)
    is_finished = options.no_train or not model.weights or bool(manifest) or (model.is_pipeline and not for_training)
    return ChosenModel(model.name, model, is_finished, manifest)
