"""Training a classifier to ignore padding, and to say how much of a text is padding."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, kl_div

from advbench.plugin import Classifier, Objective, Padded, Step, Texts
from advbench_defenses.steady.neutral import padding
from advbench_runtime.steady.sifting import RELEVANCE_SCALE, with_field
from advbench_runtime.windows import sentence_spans

_PADDED_SHARE, _MOST_PADDING = 1 / 2, 28
# Of a longer text, a copy would cost much, so a few of its sentences stand in for it.
_LONG_TEXT, _MOST_SENTENCES = 64, 3
# A short training has little room for a second task: it starts late, and weighs little.
_PLAIN_SHARE, _RELEVANCE_WEIGHT, _OPINION_WEIGHT = 0.4, 0.08, 0.1


class _Copy(NamedTuple):
    """A further row for an example."""

    texts: Texts
    real_share: float
    """Of its words."""
    has_label: bool


@dataclass(frozen=True)
class WithPadding(Objective):
    """Trains on each text, and on a padded copy of it or on padding alone.

    A softmax ignores the mean of its logits, so that mean is free to be a second output. It is trained to give the
    relevance, which runs from -1 for padding to 1 for real text.

    Args:
        consistency: The weight of the divergence between the answers to a text and to its padded copy.
    """

    version: ClassVar[int] = 2

    consistency: float

    @property
    def passes_per_step(self) -> float:
        return 2

    def loss(self, classifier: Classifier, batch: Padded, labels: Tensor, step: Step) -> Tensor:
        if step.progress < _PLAIN_SHARE:
            return super().loss(classifier, batch, labels, step)
        clean = classifier(batch).float()
        total = cross_entropy(clean, labels, reduction="sum") + _misjudged(clean, 1).sum()
        # One draw for the whole batch, and padding alone in a pass of its own: a row costs as much as the longest.
        added = int(step.batch_rng.integers(1, _MOST_PADDING))
        copies = [_copy(example.texts, added, rng) for example, rng in zip(step.examples, step.rngs, strict=True)]
        for is_alone in (False, True):
            rows = [at for at, copy in enumerate(copies) if (copy.real_share == 0) == is_alone]
            if rows:
                chosen = [copies[at] for at in rows]
                total = total + self._copies_loss(classifier, chosen, clean[rows].detach(), labels[rows])
        return total / len(labels)

    def _copies_loss(self, classifier: Classifier, copies: list[_Copy], clean: Tensor, labels: Tensor) -> Tensor:
        texts, shares, has_label = zip(*copies, strict=True)
        logits = classifier(classifier.pad([text.tokens for text in classifier.tokenizer.encode(texts)])).float()
        share = torch.tensor(shares, device=labels.device)
        drift = kl_div(logits.log_softmax(1), clean.softmax(1), reduction="none").sum(1)
        wrong = cross_entropy(logits, labels, reduction="none") + self.consistency * drift
        # Of padding alone it is to have no opinion.
        opinion = _OPINION_WEIGHT * logits.var(1) * (share == 0)
        return (wrong * torch.tensor(has_label, device=labels.device) + opinion + _misjudged(logits, share)).sum()


def _misjudged(logits: Tensor, real_share: Tensor | float) -> Tensor:
    return _RELEVANCE_WEIGHT * (RELEVANCE_SCALE * logits.mean(1) - (2 * real_share - 1)).square()


def _copy(texts: Texts, added: int, rng: np.random.Generator) -> _Copy:
    field = int(rng.integers(len(texts)))
    if rng.random() >= _PADDED_SHARE:
        return _Copy(with_field(texts, field, padding(1, rng)), 0, False)
    real = texts[field]
    if len(real.split()) > _LONG_TEXT:
        sentences = list(sentence_spans(real))
        first = rng.integers(len(sentences))
        words = [word for words in sentences[first : first + rng.integers(_MOST_SENTENCES) + 1] for word in words]
        real, added = real[words[0][0] : words[:_LONG_TEXT][-1][1]], added * int(rng.integers(2))
    before = int(rng.choice([0, added // 2, added, added]))
    padded = " ".join(filter(None, [padding(before, rng), real, padding(added - before, rng)]))
    share = len(real.split()) / max(1, len(padded.split()))
    return _Copy(with_field(texts, field, padded), share, real == texts[field])
