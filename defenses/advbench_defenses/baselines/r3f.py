"""R3F (Aghajanyan et al., 2021).

Gradients flow through both arguments of the symmetric KL.
"""

from dataclasses import dataclass
from typing import ClassVar

from pydantic import Field
from torch import Tensor
from torch.nn.functional import cross_entropy

from advbench.plugin import Classifier, Defense, Objective, Padded, Space, Step
from advbench_defenses.losses import symmetric_kl


class R3F(Defense):
    """Keeps the prediction the same under noise on the embeddings."""

    search_space: ClassVar[Space] = {"lambda_kl": (0.1, 0.5, 1.0, 5.0)}

    lambda_kl: float = Field(default=1, ge=0)
    """The weight of the symmetric KL between the two predictions."""
    noise: float = Field(default=1e-5, ge=0)
    """The standard deviation of the noise."""

    def objective(self) -> Objective:
        return NoiseConsistency(self.lambda_kl, self.noise)


@dataclass(frozen=True)
class NoiseConsistency(Objective):
    """Cross-entropy, plus the symmetric KL between the predictions with and without noise."""

    lambda_kl: float
    noise: float

    passes_per_step = 2

    def loss(self, classifier: Classifier, batch: Padded, labels: Tensor, step: Step) -> Tensor:
        embeddings = classifier.embed(batch)
        clean = classifier(batch, embeddings)
        noisy = classifier(batch, embeddings + self.noise * step.noise(batch, embeddings.shape[-1]))
        return cross_entropy(clean, labels) + self.lambda_kl * symmetric_kl(clean, noisy)
