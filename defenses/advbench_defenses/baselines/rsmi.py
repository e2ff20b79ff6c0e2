"""RSMI: randomized smoothing with masked inference (Moon et al., 2023).

Saliency is taken without the noise.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from advbench.plugin import (
    Batched,
    Classifier,
    ClassifierPredictor,
    Defense,
    InputError,
    Logits,
    Need,
    Objective,
    Padded,
    Predictor,
    Range,
    Space,
    Statistics,
    Step,
    Texts,
    TokenArray,
    Tokens,
)

_SHORTLIST, _SHORT_TEXT, _FIRST_STAGE = 5, 10, 5
# The authors add the gradient of the mean loss of a batch of 16.
_GRADIENT_WEIGHT = 1 / 16
_TEXTS_PER_GRADIENT = 32


class RSMI(Defense):
    """Adds noise to hidden layers, masks the most salient tokens, and averages over draws."""

    search_space: ClassVar[Space] = {"sigma": Range(0.05, 0.5), "masks": (1, 2, 3, 4)}
    needs: ClassVar[frozenset[Need]] = frozenset({Need.MASK_TOKEN})
    randomized: ClassVar[bool] = True

    sigma: float = Field(default=0.2, gt=0)
    """The standard deviation of the noise after every third layer."""
    masks: int = Field(default=2, ge=1, le=_SHORTLIST)
    """Salient tokens that are masked."""
    copies: int = Field(default=50, ge=1)
    """Further passes when the first five disagree."""

    @property
    def passes_per_query(self) -> float:
        return 2 + _FIRST_STAGE + self.copies / 4

    def check(self, classifier: Classifier) -> None:
        _layers(classifier)

    def objective(self) -> Objective:
        return MaskSalient(self.sigma, self.masks)

    def predictor(self, classifier: Classifier, statistics: Statistics) -> Predictor:
        return TwoStages(classifier, self)


def _layers(classifier: Classifier) -> list[nn.Module]:
    if classifier.is_plain_encoder:
        for name, module in classifier.model.base_model.named_modules():
            if name.rpartition(".")[2] in ("layer", "layers") and isinstance(module, nn.ModuleList):
                return list(module)
    raise InputError(f"RSMI cannot add noise to the layers of '{classifier.source.name}'. Use an encoder such as BERT.")


@contextmanager
def noisy_layers(classifier: Classifier, noise: Callable[[int], Tensor]) -> Iterator[None]:
    """Add noise to the output of every third layer, within the block. `noise` is given the states' width."""

    def add(_layer: nn.Module, _inputs: Any, output: Any) -> Any:
        states = output if isinstance(output, Tensor) else output[0]
        noisy = (states + noise(states.shape[-1])).to(classifier.dtype)
        return noisy if isinstance(output, Tensor) else (noisy, *output[1:])

    with ExitStack() as hooks:
        for layer in _layers(classifier)[::3]:
            hooks.enter_context(layer.register_forward_hook(add))
        yield


def shortlists(classifier: Classifier, batch: Padded, labels: Tensor | None) -> tuple[list[list[int]], Tensor]:
    """Return the most salient places of each text, and the gradient. Without labels, the model's predictions serve."""
    with torch.enable_grad():
        embeddings = classifier.embed(batch).detach().requires_grad_()
        logits = classifier(batch, embeddings).double()
        loss = cross_entropy(logits, logits.argmax(1) if labels is None else labels, reduction="sum")
        gradient = torch.autograd.grad(loss, embeddings)[0]
    framing = classifier.tokenizer.pretrained.cls_token_id, classifier.tokenizer.pretrained.sep_token_id
    found = []
    for ids, norms, length in zip(batch.ids.tolist(), gradient.norm(dim=2), batch.attention.sum(1), strict=True):
        places = norms[:length].topk(1 if length < _SHORT_TEXT else _SHORTLIST).indices.tolist()
        found.append([place for place in places if ids[place] not in framing])
    return found, gradient


@dataclass(frozen=True)
class MaskSalient(Objective):
    """Trains with the most salient tokens masked, and with noise in the hidden layers."""

    sigma: float
    masks: int

    passes_per_step = 1.7

    def loss(self, classifier: Classifier, batch: Padded, labels: Tensor, step: Step) -> Tensor:
        salient, gradient = shortlists(classifier, batch, labels)
        masked = replace(batch, ids=batch.ids.clone())
        for ids, places in zip(masked.ids, salient, strict=True):
            ids[places[: self.masks]] = classifier.tokenizer.mask_id
        with noisy_layers(classifier, lambda width: self.sigma * step.noise(batch, width)):
            return cross_entropy(classifier(masked, classifier.embed(masked) + _GRADIENT_WEIGHT * gradient), labels)


class TwoStages(ClassifierPredictor):
    """Averages five noisy passes with the most salient tokens masked, or further ones where those disagree."""

    def __init__(self, classifier: Classifier, settings: RSMI) -> None:
        super().__init__(classifier)
        settings.check(classifier)
        self._settings = settings
        self._shortlists: Batched[bytes, list[int]] = Batched(self._find_salient, 20_000, is_victim=True)
        self._draws: Batched[tuple[bytes, int], Logits] = Batched(self._draw, 1, is_victim=True)

    def logits(self, texts: Sequence[Texts], rng: np.random.Generator) -> Logits:
        inputs = [text.tokens for text in self.classifier.tokenizer.encode(texts)]
        salient, masks, copies = (
            self._shortlists([t.pack() for t in inputs]),
            self._settings.masks,
            self._settings.copies,
        )
        plans = [(tokens, places[:masks]) for tokens, places in zip(inputs, salient, strict=True)]
        first = self._passes([plan for plan in plans for _ in range(_FIRST_STAGE)], rng)
        first = first.reshape(len(texts), _FIRST_STAGE, -1)
        logits: Logits = first.mean(1)
        if split := [index for index, votes in enumerate(first.argmax(2).tolist()) if len(set(votes)) > 1]:
            plans = [
                (inputs[index], rng.choice(salient[index], masks).tolist() if salient[index] else [])
                for index in split
                for _ in range(copies)
            ]
            logits[split] = self._passes(plans, rng).reshape(len(split), copies, -1).mean(1)
        return logits

    def _passes(self, plans: Sequence[tuple[Tokens, list[int]]], rng: np.random.Generator) -> Logits:
        """One noisy pass for each input, with its places masked."""
        keys = []
        for tokens, places in plans:
            ids = [self.classifier.tokenizer.mask_id if at in places else id for at, id in enumerate(tokens.ids)]
            keys.append((replace(tokens, ids=ids).pack(), int(rng.integers(2**63))))
        return np.array(self._draws(keys))

    def _pad(self, inputs: Sequence[TokenArray]) -> Padded:
        return Padded.of(inputs, self.classifier.tokenizer.pad_id, self.classifier.device)

    def _find_salient(self, keys: list[bytes]) -> list[list[int]]:
        by_length, found = sorted(keys, key=len), dict[bytes, list[int]]()
        for start in range(0, len(keys), _TEXTS_PER_GRADIENT):
            part = by_length[start : start + _TEXTS_PER_GRADIENT]
            found |= zip(
                part, shortlists(self.classifier, self._pad([*map(Tokens.unpack, part)]), None)[0], strict=True
            )
        return [found[key] for key in keys]

    def _draw(self, keys: list[tuple[bytes, int]]) -> list[Logits]:
        inputs = [Tokens.unpack(packed) for packed, _ in keys]
        seeds = {id(rows): seed for rows, (_, seed) in zip(inputs, keys, strict=True)}

        def compute(batch: list[TokenArray]) -> list[Logits]:
            device = self.classifier.device
            streams = [(rows.shape[1], torch.Generator(device).manual_seed(seeds[id(rows)])) for rows in batch]

            def noise(width: int) -> Tensor:
                drawn = [torch.randn(length, width, generator=stream, device=device) for length, stream in streams]
                return self._settings.sigma * pad_sequence(drawn, batch_first=True)

            with noisy_layers(self.classifier, noise):
                return list(self.classifier(self._pad(batch)).float().cpu().numpy())

        return self.classifier.in_batches(compute, inputs)
