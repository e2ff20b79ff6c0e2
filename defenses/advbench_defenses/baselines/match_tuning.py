"""Match-Tuning (Tong et al., 2022).

Only a fragment of it is published. We mix what the output layer reads, in training alone, at a temperature of our own.
"""

from dataclasses import dataclass
from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn

from advbench.plugin import Classifier, Defense, InputError, Objective, Padded, Range, Space, Step


class MatchTuning(Defense):
    """In training, the head reads a mixture of the batch's text vectors, weighted by their likeness to its own."""

    search_space: ClassVar[Space] = {"match_temperature": Range(0.05, 1, log=True)}

    match_temperature: float = Field(default=0.25, gt=0)
    """Divides the vectors' products, in units of the batch's variance. A higher one mixes more."""

    def check(self, classifier: Classifier) -> None:
        _output_layer(classifier)

    def objective(self) -> Objective:
        return Matching(self.match_temperature)


@dataclass(frozen=True)
class Matching(Objective):
    """Cross-entropy, with the output layer reading mixed text vectors."""

    temperature: float

    def loss(self, classifier: Classifier, batch: Padded, labels: Tensor, step: Step) -> Tensor:
        with _output_layer(classifier).register_forward_pre_hook(lambda _, inputs: self.mixed(inputs[0], step)):
            return super().loss(classifier, batch, labels, step)

    def mixed(self, vectors: Tensor, step: Step) -> Tensor:
        """Return each vector as a mixture of the whole batch's, weighted by their products with it."""
        own = vectors.float()
        whole_batch = step.batch_rows(own)
        # The products' scale differs a hundredfold among encoders, so no fixed temperature would suit them all.
        variance = whole_batch.detach().var(0, correction=0).sum().clamp(min=1e-6)
        with torch.autocast(own.device.type, enabled=False):
            return (own @ whole_batch.T / (self.temperature * variance)).softmax(1) @ whole_batch


def _output_layer(classifier: Classifier) -> nn.Linear:
    model = classifier.model
    layers = [m for m in model.modules() if isinstance(m, nn.Linear) and m.out_features == model.config.num_labels]
    if not (classifier.is_plain_encoder and layers):
        raise InputError(
            f"Match-Tuning mixes vectors like BERT's [CLS], which '{classifier.source.name}' lacks. "
            "Use an encoder such as BERT."
        )
    return layers[-1]
