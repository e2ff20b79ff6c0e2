"""Training on each text, on the worst edits of it, which one gradient finds, and on telling it from padding."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from typing import ClassVar

import numpy as np
import torch
from rapidfuzz.distance import OSA
from rapidfuzz.process import extract
from torch import Tensor
from torch.nn.functional import cross_entropy, kl_div, softplus

from advbench.plugin import (
    Classifier,
    Edit,
    Encoded,
    Example,
    Objective,
    Padded,
    Step,
    Texts,
    Tokens,
    Unit,
    apply_edits,
    near_synonyms,
)
from advbench_defenses.steady.neutral import padding
from advbench_defenses.steady.relevance import fit_relevance
from advbench_runtime.steady.reading import Reader
from advbench_runtime.steady.sifting import passages, with_field
from advbench_runtime.steady.vocabulary import SHORTEST, word_statistics

_MISREADINGS, _SYNONYMS, _RIVALS = 10, 5, 5000
# A word may be misread as one that is rarer than it by this much, in natural logarithms.
_SLACK = 0.5
_PADDED_SHARE, _PADDING_ALONE_SHARE, _GARBLED_SHARE = 1 / 4, 1 / 4, 1 / 4
_MOST_PADDING, _PASSAGE_WORDS = 32, 12
# A few edits do little to a text of more words, and a copy of it costs much.
_LONG_TEXT = 64
_RELEVANCE_WEIGHT, _RELEVANCE_EXAMPLES = 0.5, 800
# Of the first epoch. Until the model has learnt something of the task, its gradient picks edits by chance.
_PLAIN_SHARE = 1 / 3


class _Copy(IntEnum):
    """What a text's second row is."""

    ATTACKED = 0
    PASSAGE = 1
    PADDING = 2


@dataclass(frozen=True)
class WorstEdits(Objective):
    """Trains on each text, and on a copy with the edits that would raise its loss most, or with padding."""

    version: ClassVar[int] = 3

    hide_unknown: bool
    edits: int
    consistency: float
    padding_says_nothing: bool

    @property
    def passes_per_step(self) -> float:
        return 2 if self.edits else 1

    def prepare(self, classifier: Classifier, train: Sequence[Example]) -> "Attacker":
        texts = [text for example in train for text in example.texts]
        return Attacker(Reader(word_statistics(texts), self.hide_unknown), classifier)

    def before_training(self, classifier: Classifier, train: Sequence[Example], step: Step) -> Sequence[Example]:
        step.memory["plain_examples"] = torch.tensor(int(_PLAIN_SHARE * len(train)), device=classifier.device)
        return train

    def inputs(self, classifier: Classifier, encoded: Sequence[Encoded], step: Step) -> list[Tokens]:
        return [text.tokens for text in step.tools.read([text.texts for text in encoded])]

    def loss(self, classifier: Classifier, batch: Padded, labels: Tensor, step: Step) -> Tensor:
        if "plain_examples" in step.memory:
            step.memory["plain_examples"] -= len(step.batch_examples)
        if not self.edits or step.memory.get("plain_examples", 0) > 0:
            return super().loss(classifier, batch, labels, step)
        embeddings = classifier.embed(batch)
        embeddings.retain_grad()
        clean = classifier(batch, embeddings)
        clean_loss = cross_entropy(clean, labels)
        step.backward(clean_loss)
        assert embeddings.grad is not None

        attacker: Attacker = step.tools
        # One draw for the whole batch, since every row costs as much as the longest.
        added = int(step.batch_rng.integers(1, _MOST_PADDING)) * (step.batch_rng.random() < _PADDED_SHARE)
        read = attacker.read([example.texts for example in step.examples])
        # Edits to a text that the model has yet to learn would only keep it from learning.
        is_learnt = clean.detach().float().softmax(1)[range(len(labels)), labels] > 1 / 2
        gradients = [row if learnt else None for row, learnt in zip(embeddings.grad, is_learnt.tolist(), strict=True)]
        copies = [self._copy(attacker, *row, added) for row in zip(read, gradients, step.rngs, strict=True)]
        kinds = torch.tensor([kind for kind, _ in copies], device=labels.device)
        encoded = classifier.tokenizer.encode([texts for _, texts in copies])
        logits = classifier(classifier.pad([text.tokens for text in encoded])).float()

        drift = kl_div(logits.log_softmax(1), clean.detach().float().softmax(1), reduction="none").sum(1)
        losses = cross_entropy(logits, labels, reduction="none") + self.consistency * drift
        losses = losses * (kinds == _Copy.ATTACKED)
        if self.padding_says_nothing:
            # Padding is a further class whose logit is 0, and the model is to have no opinion of it.
            odds, is_padding = logits.logsumexp(1), kinds == _Copy.PADDING
            mistaken = torch.where(is_padding, softplus(odds) + logits.std(1), softplus(-odds))
            losses = losses + _RELEVANCE_WEIGHT * mistaken
        return clean_loss.detach() + losses.mean()

    def after_training(self, classifier: Classifier, train: Sequence[Example], step: Step) -> None:
        if self.padding_says_nothing:
            rng = step.batch_rng
            chosen = [train[at].texts for at in rng.permutation(len(train))[:_RELEVANCE_EXAMPLES]]
            read = [text.texts for text in step.tools.read(chosen)]
            fields = [(texts, int(rng.integers(len(texts)))) for texts in read]
            real, empty = ([make(*each, rng) for each in fields] for make in (_passage_alone, _padding_alone))
            fit_relevance(classifier, real, empty)

    def _copy(
        self, attacker: "Attacker", text: Encoded, gradient: Tensor | None, rng: np.random.Generator, added: int
    ) -> tuple[_Copy, Texts]:
        texts, field = text.texts, int(rng.integers(len(text.texts)))
        is_long = sum(passages(texts[field], _LONG_TEXT).values()) > _LONG_TEXT
        if self.padding_says_nothing and rng.random() < (1 / 2 if is_long else _PADDING_ALONE_SHARE):
            return _Copy.PADDING, _padding_alone(texts, field, rng)
        if self.padding_says_nothing and is_long:
            return _Copy.PASSAGE, _passage_alone(texts, field, rng)
        if gradient is not None:
            texts = apply_edits(texts, attacker.worst_edits(text, gradient, self.edits, rng))
        before = int(rng.choice([0, added // 2, added]))
        padded = " ".join(filter(None, [padding(before, rng), texts[field], padding(added - before, rng)]))
        return _Copy.ATTACKED, with_field(texts, field, padded)


def _padding_alone(texts: Texts, field: int, rng: np.random.Generator) -> Texts:
    return with_field(texts, field, padding(int(rng.integers(1, _PASSAGE_WORDS)), rng))


def _passage_alone(texts: Texts, field: int, rng: np.random.Generator) -> Texts:
    cut = list(passages(texts[field], _LONG_TEXT)) or [(0, 0)]
    return with_field(texts, field, texts[field][slice(*cut[rng.integers(len(cut))])])


class Attacker:
    """It edits the text as read, and so tries only what would get past the reader."""

    def __init__(self, reader: Reader, classifier: Classifier) -> None:
        self._vocabulary = reader.vocabulary
        self._classifier = classifier
        self._rivals = self._vocabulary.likeliest_first[:_RIVALS]
        self._read = lru_cache(2**10)(reader)
        self._pieces = lru_cache(2**17)(self._split)
        self._neighbours = lru_cache(2**16)(self._find_neighbours)

    def read(self, inputs: Sequence[Texts]) -> list[Encoded]:
        """Return the `inputs` as the reader reads them."""
        return self._classifier.tokenizer.encode([tuple(map(self._read, texts)) for texts in inputs])

    def worst_edits(self, text: Encoded, gradient: Tensor, count: int, rng: np.random.Generator) -> list[Edit]:
        """To first order, an edit raises the loss by the gradient times the change in the word's mean embedding."""
        words = text.words()
        keys = ["", *(word.key for word in words), ""]
        offers = [
            (at, new)
            for at, word in enumerate(words)
            for new in self._replacements(word, keys[at], keys[at + 2], rng)
            if new != word.key
        ]
        if not offers:
            return []
        old = self._mean_embeddings([text.tokens.ids[word.first : word.stop] for word in words])
        pulls = torch.stack([gradient[word.first : word.stop].sum(0) for word in words]).float()
        places = [at for at, _ in offers]
        gains = ((self._mean_embeddings([self._pieces(new) for _, new in offers]) - old[places]) * pulls[places]).sum(1)
        chosen: dict[int, str] = {}
        for gain, (at, new) in sorted(zip((-gains).tolist(), offers, strict=True)):
            if gain < 0 and len(chosen) < count:
                chosen.setdefault(at, new)
        return [Edit(words[at].start, words[at].end, new, "worst", words[at].field) for at, new in chosen.items()]

    def _replacements(self, word: Unit, before: str, after: str, rng: np.random.Generator) -> list[str]:
        misread, synonyms = self._neighbours(word.key)
        fitting = sorted(synonyms, key=lambda other: self._vocabulary.surprise(other, before, after))
        found = [*misread, *fitting[:_SYNONYMS]]
        # The reader keeps capitals, and a string that is like no word.
        if len(word.key) > SHORTEST and rng.random() < _GARBLED_SHARE:
            at = rng.integers(len(word.key))
            garbled = word.key[:at] + word.key[at + 1 :]
            found += [word.key.upper(), *[garbled] * (self._vocabulary.count(word.key) == 1)]
        return list(dict.fromkeys(found))

    def _find_neighbours(self, word: str) -> tuple[list[str], list[str]]:
        """The likelier words that share a typo with it, since two slips at most lie between them; and its synonyms."""
        surprise = self._vocabulary.surprise
        rivals = self._rivals if len(word) > SHORTEST else []
        near = (other for other, _, _ in extract(word, rivals, scorer=OSA.distance, score_cutoff=2, limit=None))
        # Not in context, since the reader has seen every pair of words in a training text and would misread none.
        likely = sorted((other for other in near if surprise(other) < surprise(word) + _SLACK), key=surprise)
        return likely[:_MISREADINGS], [other for other in near_synonyms(word) if other in self._vocabulary]

    def _split(self, words: str) -> list[int]:
        spelt = self._classifier.tokenizer.pretrained.backend_tokenizer
        return list(spelt.encode(f" {words}", add_special_tokens=False).ids) if words else []

    def _mean_embeddings(self, words: list[list[int]]) -> Tensor:
        table = self._classifier.model.get_input_embeddings().weight.detach()
        ids = torch.tensor([piece for word in words for piece in word], dtype=torch.long, device=table.device)
        starts = torch.tensor(np.cumsum([0, *map(len, words[:-1])]), device=table.device)
        return torch.nn.functional.embedding_bag(ids, table, starts, mode="mean").float()
