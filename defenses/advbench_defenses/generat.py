"""GenerAT: generative adversarial training with perturbed-token detection (Zhao and Mao, 2023).

The generator is not trained. It reads the classifier's own normalised embeddings, pushed one signed step in the
direction that raises the loss. A sampled token that equals the original counts as not replaced. `gaa` and `ptd` give
the four rows of the paper's Table 3.

The authors' step of 1e-4 barely moves DistilBERT's generator, so the default is larger; benchmarks/generat_steering.py
measures that. After a short training no word reaches a probability of a half, so the threshold for flagging one is set
on clean validation texts.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from advbench.plugin import (
    Classifier,
    ClassifierPredictor,
    Defense,
    Example,
    Generator,
    InputError,
    Need,
    Objective,
    Padded,
    Predictor,
    Range,
    Space,
    Statistics,
    Step,
    Suspect,
    Texts,
    find_model,
    load_generator,
)
from advbench_defenses.detectors.thresholds import threshold_for, word_scores
from advbench_defenses.losses import symmetric_kl


class GenerAT(Defense):
    """Trains on tokens from a gradient-steered masked language model, and learns to detect them."""

    version = 2
    search_space: ClassVar[Space] = {
        "lambda_ptd": Range(0.5, 2.5),
        "lambda_skl": Range(1.5, 7),
        "learning_rate": Range(2e-6, 1e-5, log=True),
    }

    lambda_ptd: float = Field(default=1.5, ge=0)
    """The weight of perturbed-token detection."""
    lambda_skl: float = Field(default=4, ge=0)
    """The weight of the symmetric KL between the clean and the perturbed prediction."""
    gaa: bool = True
    """The generative adversarial attack. Without it the generator is not steered and the KL term goes."""
    ptd: bool = True
    """Perturbed-token detection."""
    false_alarms: float | None = Field(default=0.1, ge=0, lt=1)
    """The share of clean validation words that detection may flag. null: flag from a probability of a half."""
    mask_share: float = Field(default=0.15, gt=0, le=1)
    """The share of word pieces that the generator replaces."""
    step_size: float = Field(default=0.1, ge=0)
    """The size of the signed gradient step at the normalised embeddings."""
    generator: str | None = None
    """A masked language model with the classifier's vocabulary and embedding width, if not its own."""
    allow_pickle: bool = False
    """Accept a generator whose weights are a pickle, as DeBERTa-v3's are."""

    @property
    def needs(self) -> frozenset[Need]:
        return frozenset({Need.MASK_TOKEN} if self.generator else {Need.MASK_TOKEN, Need.GENERATOR})

    def protocol(self) -> dict[str, Any]:
        return {"generator": find_model(self.generator, allow_pickle=self.allow_pickle).stamp} if self.generator else {}

    def check(self, classifier: Classifier) -> None:
        self.objective().prepare(classifier, [])

    def objective(self) -> Objective:
        if not (self.gaa or self.ptd):
            return Objective()
        return GenerativeTraining(
            lambda_ptd=self.lambda_ptd if self.ptd else 0,
            lambda_skl=self.lambda_skl if self.gaa else 0,
            step_size=self.step_size if self.gaa else 0,
            mask_share=self.mask_share,
            generator=self.generator,
            allow_pickle=self.allow_pickle,
        )

    def predictor(self, classifier: Classifier, statistics: Statistics) -> Predictor:
        if "detector" not in classifier.heads:
            return ClassifierPredictor(classifier)
        return _Detecting(classifier, statistics.get("threshold", 0.5))

    @property
    def calibration_size(self) -> int:
        return 200 if self.ptd and self.lambda_ptd and self.false_alarms is not None else 0

    def calibrate(self, predictor: Predictor, validation: Sequence[Example]) -> Statistics:
        assert self.false_alarms is not None
        scores = [score for text in word_scores(predictor, validation) for score in text]
        return {"threshold": threshold_for(scores, self.false_alarms)} if scores else {}

    @classmethod
    def restore_parameters(cls, stored: dict[str, Any]) -> dict[str, Any]:
        return {"false_alarms": None} | stored


@dataclass(frozen=True)
class GenerativeTraining(Objective):
    """The task loss, plus the symmetric KL to a generated perturbation, plus the loss of detecting its tokens."""

    lambda_ptd: float
    lambda_skl: float
    step_size: float
    mask_share: float
    generator: str | None = None
    allow_pickle: bool = False

    passes_per_step = 3.3

    def heads(self, classifier: Classifier) -> dict[str, nn.Module]:
        width = classifier.model.config.hidden_size
        return (
            {"detector": nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.Linear(width, 1))}
            if self.lambda_ptd
            else {}
        )

    def prepare(self, classifier: Classifier, train: Sequence[Example]) -> Generator:
        _embedding_norm(classifier)
        generator = load_generator(classifier.source, self.generator, self.allow_pickle)
        ours = classifier.model.get_input_embeddings().weight.shape
        if generator.embedding_shape != ours:
            raise InputError(
                f"GenerAT shares embeddings, but the model's are {tuple(ours)} and the generator's "
                f"{tuple(generator.embedding_shape)}. Name a generator that fits, or use --model distilbert."
            )
        return generator.to(classifier.device)

    def loss(self, classifier: Classifier, batch: Padded, labels: Tensor, step: Step) -> Tensor:
        clean_logits, task, gradient = self.task_gradient(classifier, batch, labels)
        perturbed = self.perturb(classifier, batch, gradient, step)
        logits, hidden = classifier.encode(perturbed)
        loss = task + self.lambda_skl * symmetric_kl(clean_logits, logits)
        if self.lambda_ptd:
            scores = classifier.heads["detector"](hidden[-1])[..., 0].float()
            is_replaced = (perturbed.ids != batch.ids).float()
            each = binary_cross_entropy_with_logits(scores, is_replaced, reduction="none") * batch.attention
            loss = loss + self.lambda_ptd * (each.sum(1) / batch.attention.sum(1)).mean()
        return loss

    def task_gradient(self, classifier: Classifier, batch: Padded, labels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the clean logits, the task loss, and its gradient at the normalised embeddings."""
        normalised: list[Tensor] = []
        with _embedding_norm(classifier).register_forward_hook(lambda *call: normalised.append(call[-1])):
            logits = classifier(batch)
        task = cross_entropy(logits, labels)
        if not self.step_size:
            return logits, task, torch.zeros_like(normalised[0])
        # Scaled up, so that small gradients keep their sign in half precision.
        return logits, task, torch.autograd.grad(1024 * task, normalised[0], retain_graph=True)[0] / 1024

    @torch.no_grad()
    def perturb(self, classifier: Classifier, batch: Padded, gradient: Tensor, step: Step) -> Padded:
        """Mask some tokens, and sample what the generator puts there when its input is pushed along the gradient."""
        special = torch.tensor(classifier.tokenizer.pretrained.all_special_ids, device=batch.ids.device)
        places = torch.zeros_like(batch.ids, dtype=torch.bool)
        draws: list[float] = []
        for row, is_text, rng in zip(places, ~torch.isin(batch.ids, special), step.rngs, strict=True):
            options = is_text.nonzero()[:, 0].tolist()
            count = min(len(options), max(1, round(self.mask_share * len(options))))
            row[rng.choice(options, count, replace=False).tolist()] = True
            draws += rng.random(count).tolist()
        masked = replace(batch, ids=batch.ids.masked_fill(places, classifier.tokenizer.mask_id))
        pushed = _normalised_embeddings(classifier, masked) + self.step_size * gradient.sign()
        logits = step.tools(masked, pushed, places).float().index_fill(1, special, -torch.inf)
        cumulative = logits.softmax(1).cumsum(1)
        thresholds = torch.tensor(draws, device=logits.device)[:, None] * cumulative[:, -1:]
        sampled = torch.searchsorted(cumulative, thresholds, right=True)[:, 0].clamp(max=logits.shape[1] - 1)
        return replace(batch, ids=batch.ids.masked_scatter(places, sampled))


def _embedding_norm(classifier: Classifier) -> nn.Module:
    norm = getattr(getattr(classifier.model.base_model, "embeddings", None), "LayerNorm", None)
    if not (classifier.is_plain_encoder and isinstance(norm, nn.Module)):
        raise InputError(
            f"GenerAT steers at normalised embeddings like BERT's, which '{classifier.source.name}' lacks. "
            "Use --model distilbert or bert."
        )
    return norm


def _normalised_embeddings(classifier: Classifier, batch: Padded) -> Tensor:
    inputs = batch.for_model(classifier.model)
    del inputs["attention_mask"]
    normalised: list[Tensor] = []
    with _embedding_norm(classifier).register_forward_hook(lambda *call: normalised.append(call[-1])):
        classifier.model.base_model.embeddings(**inputs)
    return normalised[0]


class _Detecting(ClassifierPredictor):
    def __init__(self, classifier: Classifier, threshold: float) -> None:
        super().__init__(classifier)
        self.threshold = threshold

    def suspects(self, texts: Texts, rng: np.random.Generator) -> list[Suspect]:
        """A word's score is the highest probability, among its pieces, of having been replaced."""
        encoded = self.classifier.tokenizer.encode([texts])[0]
        with torch.inference_mode():
            _, hidden = self.classifier.encode(self.classifier.pad([encoded.tokens]))
            pieces = self.classifier.heads["detector"](hidden[-1])[0, :, 0].sigmoid().tolist()
        scored = [(word.place, max(pieces[word.first : word.stop])) for word in encoded.words()]
        return [Suspect(*place, score, "flagged" if score > self.threshold else None) for place, score in scored]
