"""InfoBERT (Wang et al., 2021).

The critic, which judges what an anchor shares with the text's vector, is trained. TextDefender leaves it random.
"""

import math
from dataclasses import dataclass
from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from advbench.plugin import Classifier, Objective, Padded, Range, Space, Step
from advbench_defenses.baselines.freelb import FreeAscent, FreeLB

_CRITIC_WIDTH = 300


class InfoBERT(FreeLB):
    """FreeLB with an information bottleneck, and a reward for keeping what robust tokens say."""

    search_space: ClassVar[Space] = {"bottleneck": Range(1e-4, 1e-2, log=True), "anchoring": Range(1e-3, 0.1, log=True)}

    steps: int = Field(default=3, ge=1)
    """Passes for each batch."""
    step_size: float = Field(default=0.04, ge=0)
    """The length of an ascent step."""
    start_size: float = Field(default=0.08, ge=0)
    """The scale of the random start."""
    bottleneck: float = Field(default=0.005, ge=0)
    """The weight of the upper bound on what the embeddings hold."""
    anchoring: float = Field(default=0.005, ge=0)
    """The weight of the lower bound on what the anchors share with the text's vector."""

    def objective(self) -> Objective:
        return InformationBottleneck(
            self.steps, self.step_size, self.start_size, self.radius, self.bottleneck, self.anchoring
        )


@dataclass(frozen=True)
class InformationBottleneck(FreeAscent):
    """FreeLB's loss, plus a bound on what the embeddings hold, less one on what the anchors share with the text."""

    bottleneck: float
    anchoring: float

    @property
    def passes_per_step(self) -> float:
        return 1.4 * self.steps

    def heads(self, classifier: Classifier) -> dict[str, nn.Module]:
        width = 2 * classifier.model.config.hidden_size
        layers = nn.Linear(width, _CRITIC_WIDTH), nn.ReLU(), nn.Linear(_CRITIC_WIDTH, 1), nn.Softplus()
        return {"critic": nn.Sequential(*layers)}

    def loss_at(self, classifier: Classifier, batch: Padded, labels: Tensor, offset: Tensor, step: Step) -> Tensor:
        embeddings = classifier.embed(batch) + offset
        logits, hidden = classifier.encode(batch, embeddings)
        task, rng = cross_entropy(logits, labels), step.rngs[0]

        tokens = hidden[0][batch.attention.bool()]
        spread = (tokens - tokens[rng.permutation(len(tokens)).tolist()]).square().sum(1).mean() / 2

        saliency = torch.autograd.grad(task, embeddings, retain_graph=True)[0].norm(dim=2)
        pairs = anchors(saliency, batch.attention.sum(1).tolist())
        shuffled = [pairs[index] for index in rng.permutation(len(pairs))]
        bounds, texts = [], classifier.text_vectors(batch, hidden[-1])
        for start in range(0, len(shuffled), len(labels)):
            rows, places = map(list, zip(*shuffled[start : start + len(labels)], strict=True))
            bounds.append(contrastive_bound(classifier.heads["critic"], hidden[0][rows, places], texts[rows]))
        return task + self.bottleneck * spread - self.anchoring * (torch.cat(bounds).mean() if bounds else 0)


def anchors(saliency: Tensor, lengths: list[int]) -> list[tuple[int, int]]:
    """Return the rows and places of tokens that matter, but are not the easiest to attack."""
    return [
        (row, place)
        for row, length in enumerate(lengths)
        for place in saliency[row, :length].argsort()[math.ceil(length / 2) : math.ceil(9 * length / 10)].tolist()
    ]


def contrastive_bound(critic: nn.Module, tokens: Tensor, texts: Tensor) -> Tensor:
    """Return InfoNCE for each token with its own text's vector, against the other tokens with that vector."""
    count = len(tokens)
    scores: Tensor = critic(torch.cat([tokens.expand(count, -1, -1), texts[:, None].expand(-1, count, -1)], 2))
    scores = scores[..., 0].float()
    return scores.diagonal() - scores.logsumexp(1) + math.log(count)
