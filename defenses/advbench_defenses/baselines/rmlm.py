"""RMLM: a randomized masked language model before the classifier (Wang et al., 2023).

The masked language model learns to undo the corruption. Then the classifier is fine-tuned plainly, and last on that
model's Gumbel-softmax samples.

It always answers: the authors flag an attack where two confident draws disagree, which is left out. The shares of the
corruptions are those that their code gives, and not those that it names. Synonyms are WordNet's.
"""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, ClassVar

import numpy as np
import torch
import transformers
from pydantic import Field
from scipy.special import entr, softmax
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from advbench.plugin import (
    Batched,
    Classifier,
    ClassifierPredictor,
    Defense,
    Encoded,
    Example,
    InputError,
    Logits,
    Need,
    Objective,
    Padded,
    Phase,
    Predictor,
    Range,
    Space,
    Statistics,
    Step,
    Texts,
    Thesaurus,
    TokenArray,
    Tokenizer,
    Tokens,
    find_model,
    load_masked_lm,
    load_pretrained,
)

# What a picked piece becomes. The authors' code tries these in turn, with the chances 0.1, 0.1, 0.2 and 0.5.
_SHARES = {"random": 0.1, "unknown": 0.09, "mask": 0.162, "synonym": 0.324, "itself": 0.324}
_MOST_SYNONYMS = 32
# 1e-5, beside the classifier's 3e-5.
_HEAD_RATE = 1 / 3


class RMLM(Defense):
    """Corrupts a text at random, and classifies what a masked language model samples in its place."""

    search_space: ClassVar[Space] = {"corruption_rate": Range(0.05, 0.35)}
    randomized: ClassVar[bool] = True

    corruption_rate: float = Field(default=0.25, gt=0, le=1)
    """The chance that a word piece is picked for corruption."""
    filler: str | None = None
    """A masked language model with the classifier's vocabulary, if not its own. For MiniLM: distilbert."""
    filler_epochs: int = Field(default=100, ge=1)
    """Epochs in which the masked language model learns to undo the corruption."""
    filler_learning_rate: float = Field(default=5e-5, gt=0)
    """The peak learning rate of those."""

    @property
    def needs(self) -> frozenset[Need]:
        return frozenset({Need.MASK_TOKEN, Need.UNKNOWN_TOKEN, *(() if self.filler else (Need.MASKED_LM,))})

    @property
    def passes_per_query(self) -> float:
        return 2 * (1 + _filler_cost(self.filler))

    @property
    def inference_helpers(self) -> tuple[str, ...]:
        return ("filler",) if self.filler else ()

    def protocol(self) -> dict[str, Any]:
        return {"thesaurus": Thesaurus.revision()} | ({"filler": find_model(self.filler).stamp} if self.filler else {})

    def check(self, classifier: Classifier) -> None:
        if not self.filler:
            return
        theirs, ours = load_masked_lm(self.filler, "cpu").tokenizer, classifier.tokenizer
        if theirs.pretrained.get_vocab() != ours.pretrained.get_vocab():
            raise InputError(
                f"RMLM passes tokens from '{self.filler}' to '{classifier.source.name}', whose vocabularies differ. "
                "Name a filler that fits, or use --model distilbert and none."
            )
        if ours.max_length > theirs.max_length:
            raise InputError(f"RMLM's filler reads less than the model. Use --set max_length={theirs.max_length}.")

    def objective(self) -> Objective:
        return JointTraining(
            self.corruption_rate, self.filler, self.filler_epochs, self.filler_learning_rate, Thesaurus.revision()
        )

    def predictor(self, classifier: Classifier, statistics: Statistics) -> Predictor:
        return TwoDraws(classifier)


def _filler_cost(filler: str | None) -> float:
    """In passes of the classifier. A filler is named for a model without one, so take it for DistilBERT and MiniLM."""
    return 6 if filler else 1.6


class Corruption:
    """Picks each word piece with the chance `rate`, and may put a synonym, a mask or another token there."""

    def __init__(self, tokenizer: Tokenizer, rate: float) -> None:
        self._pretrained, self._rate = tokenizer.pretrained, rate
        self._size = len(self._pretrained)
        self._synonyms = cache(self._find_synonyms)

    def __call__(self, batch: Padded, rngs: Sequence[np.random.Generator]) -> tuple[Padded, Tensor]:
        """The corrupted batch, and the places that were picked."""
        ids, is_picked = batch.ids.cpu().numpy().copy(), self.text_places(batch).cpu().numpy()
        for row, picks, rng in zip(ids, is_picked, rngs, strict=True):
            places = np.flatnonzero(picks)
            picks[places] = rng.random(len(places)) < self._rate
            for place in np.flatnonzero(picks):
                options = self._options(rng.choice(list(_SHARES), p=list(_SHARES.values())), int(row[place]))
                row[place] = options[int(rng.integers(len(options)))]
        return replace(batch, ids=batch.ids.new_tensor(ids)), torch.from_numpy(is_picked).to(batch.ids.device)

    def text_places(self, batch: Padded) -> Tensor:
        """Return which places of a batch hold text, and not padding or the tokens that frame it."""
        framing = {self._pretrained.cls_token_id, self._pretrained.sep_token_id} - {None}
        return batch.attention.bool() & ~torch.isin(batch.ids, batch.ids.new_tensor(list(framing)))

    def _options(self, kind: str, token: int) -> Sequence[int]:
        match kind:
            case "random":
                return range(self._size)
            case "unknown":
                return [self._pretrained.unk_token_id]
            case "synonym" if self._synonyms(token):
                return self._synonyms(token)
            case "synonym" | "mask":
                return [self._pretrained.mask_token_id]
        return [token]

    def _find_synonyms(self, token: int) -> list[int]:
        """Of a piece that can be a whole word, those that are one piece too."""
        word = self._pretrained.decode([token]).strip()
        if not word.isalpha() or self._spelt(word) != [token]:
            return []
        spellings = map(self._spelt, Thesaurus.shared().synonyms(word.lower()))
        return [ids[0] for ids in spellings if len(ids) == 1 and ids[0] != self._pretrained.unk_token_id][
            :_MOST_SYNONYMS
        ]

    def _spelt(self, word: str) -> list[int]:
        return list(self._pretrained.encode(f" {word}", add_special_tokens=False))


class Filler(nn.Module):
    """The corruption, and the masked language model that undoes it. It is frozen unless a phase says otherwise."""

    def __init__(self, classifier: Classifier, name: str | None, rate: float) -> None:
        super().__init__()
        own = deepcopy(classifier.model.config)
        config = transformers.AutoConfig.from_pretrained(find_model(name).config_folder) if name else own
        # Fused attention would draw its dropout for the batch, and not for each example.
        self.model = transformers.AutoModelForMaskedLM.from_config(config, attn_implementation="eager").float()
        self.corrupt = Corruption(classifier.tokenizer, rate)
        self._vocabulary_size = len(classifier.tokenizer.pretrained)
        self.requires_grad_(False)

    def forward(self, batch: Padded, places: Tensor) -> Tensor:
        """Return logits over the vocabulary, at `places` alone."""
        with self.model.get_output_embeddings().register_forward_pre_hook(lambda _, states: states[0][places]):
            logits: Tensor = self.model(**batch.for_model(self.model), return_dict=True).logits
        return logits[:, : self._vocabulary_size].float()

    def noisy_logits(self, batch: Padded, places: Tensor, seeds: Sequence[int]) -> Tensor:
        """Return those logits with Gumbel noise, from a seed for each text.

        Their argmax is a sample, and their softmax a soft one.
        """
        device = places.device
        uniform = [
            torch.rand(count, self._vocabulary_size, generator=torch.Generator(device).manual_seed(seed), device=device)
            for count, seed in zip(places.sum(1).tolist(), seeds, strict=True)
        ]
        logits: Tensor = self(batch, places)
        return logits - torch.cat(uniform).log_().neg_().log_()

    def head_weights(self) -> list[Tensor]:
        """Return the weights of the masked-LM head, with the word embeddings that it shares."""
        encoder = set(self.model.base_model.parameters()) - {self.model.get_output_embeddings().weight}
        return [weight for weight in self.parameters() if weight not in encoder]


def _filler(classifier: Classifier) -> Filler:
    filler = classifier.heads["filler"]
    assert isinstance(filler, Filler)
    return filler


@dataclass(frozen=True)
class MaskedLMTraining(Objective):
    """The masked language model alone learns to give back the picked pieces."""

    filler: str | None

    @property
    def passes_per_step(self) -> float:
        return 0.75 * _filler_cost(self.filler)

    def trained_weights(self, classifier: Classifier, step: Step) -> dict[Tensor, float]:
        return dict.fromkeys(_filler(classifier).parameters(), 1)

    def loss(self, classifier: Classifier, batch: Padded, labels: Tensor, step: Step) -> Tensor:
        filler = _filler(classifier)
        corrupted, is_picked = filler.corrupt(batch, step.rngs)
        total = cross_entropy(filler(corrupted, is_picked), batch.ids[is_picked], reduction="sum")
        # The mean over the whole batch's picked pieces, of which there may be none.
        return total / len(labels) / step.batch_mean(is_picked.sum() / len(labels)).clamp(min=1e-9)


@dataclass(frozen=True)
class JointTraining(Objective):
    """Trains the filler, then the classifier, and then the classifier on the filler's soft samples."""

    rate: float
    filler: str | None
    filler_epochs: int
    filler_learning_rate: float
    thesaurus: str

    @property
    def passes_per_step(self) -> float:
        return 1 + 1.2 * _filler_cost(self.filler)

    def heads(self, classifier: Classifier) -> dict[str, nn.Module]:
        return {"filler": Filler(classifier, self.filler, self.rate)}

    def prepare(self, classifier: Classifier, train: Sequence[Example]) -> None:
        source = find_model(self.filler) if self.filler else classifier.source
        pretrained = load_pretrained("AutoModelForMaskedLM", source.base or source)
        _filler(classifier).model.load_state_dict(pretrained.state_dict())

    def training_phases(self) -> Sequence[Phase]:
        return (
            Phase(
                "filler",
                MaskedLMTraining(self.filler),
                self.filler_epochs,
                self.filler_learning_rate,
                is_validated=False,
            ),
            Phase("plain", Objective()),
            Phase("", self),
        )

    def trained_weights(self, classifier: Classifier, step: Step) -> dict[Tensor, float]:
        return super().trained_weights(classifier, step) | dict.fromkeys(_filler(classifier).head_weights(), _HEAD_RATE)

    def loss(self, classifier: Classifier, batch: Padded, labels: Tensor, step: Step) -> Tensor:
        filler = _filler(classifier)
        corrupted, places = filler.corrupt(batch, step.rngs)[0], filler.corrupt.text_places(batch)
        shares = filler.noisy_logits(corrupted, places, [int(rng.integers(2**63)) for rng in step.rngs]).softmax(1)
        mixtures = shares @ classifier.model.get_input_embeddings().weight[: shares.shape[1]]
        return cross_entropy(classifier(batch, classifier.embed(batch).index_put((places,), mixtures.float())), labels)

    def validation_logits(self, classifier: Classifier, encoded: Sequence[Encoded], step: Step) -> Logits:
        return classifier.logits(TwoDraws(classifier).resampled(encoded, step.rngs))


class TwoDraws(ClassifierPredictor):
    """Classifies two resampled forms of each text, and answers by `first_or_surer`."""

    def __init__(self, classifier: Classifier) -> None:
        super().__init__(classifier)
        self._filler = _filler(classifier)
        self._samples: Batched[tuple[bytes, int], list[int]] = Batched(self._sample, 1)

    def logits(self, texts: Sequence[Texts], rng: np.random.Generator) -> Logits:
        both = super().logits([text for text in texts for _ in range(2)], rng)
        return first_or_surer(both[::2], both[1::2])

    def inputs(self, encoded: Sequence[Encoded], rng: np.random.Generator) -> list[Tokens]:
        return self.resampled(encoded, [rng] * len(encoded))

    def resampled(self, encoded: Sequence[Encoded], rngs: Sequence[np.random.Generator]) -> list[Tokens]:
        """Return each input corrupted and then sampled anew by the filler, from its own stream of `rngs`."""
        keys = [(text.tokens.pack(), int(rng.integers(2**63))) for text, rng in zip(encoded, rngs, strict=True)]
        return [replace(text.tokens, ids=ids) for text, ids in zip(encoded, self._samples(keys), strict=True)]

    def _sample(self, keys: list[tuple[bytes, int]]) -> list[list[int]]:
        inputs = [Tokens.unpack(packed) for packed, _ in keys]
        seeds = {id(rows): seed for rows, (_, seed) in zip(inputs, keys, strict=True)}

        def compute(some: list[TokenArray]) -> list[list[int]]:
            batch = Padded.of(some, self.classifier.tokenizer.pad_id, self.classifier.device)
            own_seeds, places = [seeds[id(rows)] for rows in some], self._filler.corrupt.text_places(batch)
            corrupted, _ = self._filler.corrupt(batch, [*map(np.random.default_rng, own_seeds)])
            sampled = batch.ids.masked_scatter(
                places, self._filler.noisy_logits(corrupted, places, own_seeds).argmax(1)
            )
            return [ids[: rows.shape[1]] for ids, rows in zip(sampled.tolist(), some, strict=True)]

        return self.classifier.in_batches(compute, inputs)


def first_or_surer(first: Logits, second: Logits) -> Logits:
    """Return the first draw where the two agree on the class, and otherwise the one of lower entropy."""
    first_entropy, second_entropy = (entr(softmax(logits, axis=1)).sum(1) for logits in (first, second))
    takes_second = (first.argmax(1) != second.argmax(1)) & (second_entropy < first_entropy)
    return np.where(takes_second[:, None], second, first)
