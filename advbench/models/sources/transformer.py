"""A transformers model: a hub name, a folder, a pipeline, or a model with its tokenizer."""

import re
from collections.abc import Sequence

from advbench.core.contracts import Predictor
from advbench.core.types import Texts
from advbench.models import heads
from advbench.models.lengths import length_in_use
from advbench.models.model import Access, Model
from advbench.models.objects import source_of
from advbench.models.predictor import ClassifierPredictor
from advbench.models.source import ModelSource, find_model

_OF_PAIRS = re.compile(r"entail|no[tn].?(duplicate|paraphrase|equivalent)|nli\b|\b(rte|qqp|mrpc)\b|activation_fn")
"""In a config's labels or task, or in what sentence-transformers notes of a cross-encoder."""


class Transformer(Model):
    """A model whose files are at hand."""

    weights: ModelSource
    is_fallback = True

    def __init__(self, weights: ModelSource) -> None:
        self.name, self.weights, self.revision = weights.name, weights, heads.revision_as_read(weights)

    @classmethod
    def find(cls, thing: object, access: Access) -> Model | None:
        return cls(find_model(thing, allow_pickle=access.allow_pickle)) if isinstance(thing, str) else None

    def classes(self, probes: Sequence[Texts], data_labels: Sequence[str], time_limit: float) -> tuple[list[str], bool]:
        return heads.label_names(self.weights), heads.is_multi_label(self.weights)

    def predictor(self, probes: Sequence[Texts], max_length: int | None, device: str) -> Predictor:
        from advbench.models.classifier import Classifier
        from advbench.models.devices import choose_device

        classifier = Classifier.load(self.weights, max_length or length_in_use(self.weights))
        return ClassifierPredictor(classifier.to(choose_device(device)))

    @property
    def is_classifier(self) -> bool:
        return heads.is_classifier(self.weights)

    @property
    def is_digested(self) -> bool:
        return True

    @property
    def reads_pairs(self) -> bool | None:
        config = self.weights.config
        said = [*heads.output_names(self.weights), config.get("finetuning_task"), config.get("sentence_transformers")]
        is_cross_encoder = "sbert_ce_default_activation_function" in config or self.name.startswith("cross-encoder/")
        return True if is_cross_encoder or _OF_PAIRS.search(str(said).lower()) else None


class TransformersObject(Transformer):
    """A copy of an object in memory, if files can hold all that it does."""

    is_fallback = False

    @classmethod
    def find(cls, thing: object, access: Access) -> Model | None:
        if (copy := source_of(thing)) is None:
            return None
        model = cls(copy)
        model.is_pipeline = not isinstance(thing, tuple | list)
        return model
