"""ATINTER: a model that rewrites each text before the classifier reads it (Gupta et al., 2023).

The classifier is trained plainly, and then attacked on its training texts. The rewriter learns to recover each original
from parts of the attack's changes, and a text that was not broken is paired with itself. So it cannot defend a finished
model, and a training that is interrupted during the attack repeats the attack.

The paper's rewriter is T5-base. Ours is smaller, has an instruction of our own and decodes greedily. Each text of a
pair is rewritten alone. Characters that T5 lacks are lost: backticks, and most scripts but Latin.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, ClassVar, Self

import numpy as np
import torch
import transformers
from pydantic import Field
from rapidfuzz.distance import Levenshtein
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from advbench.plugin import (
    Attack,
    AttackContext,
    Batched,
    Classifier,
    ClassifierPredictor,
    CleanedPredictor,
    Defense,
    Example,
    InputError,
    Logits,
    Objective,
    Padded,
    Phase,
    Predictor,
    Range,
    Space,
    Statistics,
    Step,
    Texts,
    TokenArray,
    find_model,
    load_attack,
    load_pretrained,
    plugin_identity,
    progress_bar,
)
from advbench_defenses.baselines.training_attacks import EXAMPLES_PER_ROUND, TrainingAttack, successful_attacks

_INSTRUCTION = "Correct the text: "
_MOST_PIECES = 512
_SPARE_PIECES = 8
_NO_TARGET = -100
# A step of the decoder reads all its weights for one token of each text, so it needs more texts to be worth it.
_BATCH_SCALE = 6


class ATINTER(Defense):
    """Leaves the classifier as it is, and trains a T5 to turn attacked texts back into their originals."""

    search_space: ClassVar[Space] = {"rewriter_learning_rate": Range(2e-5, 1e-3, log=True)}
    passes_per_query: ClassVar[float] = 30
    inference_helpers: ClassVar[tuple[str, ...]] = ("rewriter",)

    rewriter: str = "google/flan-t5-small"
    """The pre-trained T5 that learns to rewrite."""
    rewriter_epochs: int = Field(default=5, ge=1)
    """Its passes over the pairs of an attacked text and its original."""
    rewriter_learning_rate: float = Field(default=5e-5, gt=0)
    """Its peak learning rate."""
    training_attack: TrainingAttack = "textfooler"
    """The attack that makes the texts. Judge the defense by other attacks too."""
    attacked_examples: int | None = Field(default=None, ge=1)
    """Attack at most this many of the training examples."""

    def protocol(self) -> dict[str, Any]:
        return {
            "rewriter": find_model(self.rewriter).stamp,
            "attack": plugin_identity(load_attack(self.training_attack)),
        }

    def check(self, classifier: Classifier) -> None:
        self.objective().heads(classifier)
        self.objective().prepare(classifier, [])

    def objective(self) -> Objective:
        return RewriterTraining(
            self.rewriter,
            self.rewriter_epochs,
            self.rewriter_learning_rate,
            self.training_attack,
            self.attacked_examples,
        )

    def predictor(self, classifier: Classifier, statistics: Statistics) -> Predictor:
        return Rewritten(classifier)


class Rewriter(nn.Module):
    """A T5 that rewrites texts. It is frozen unless a phase says otherwise."""

    def __init__(self, name: str) -> None:
        super().__init__()
        source = find_model(name)
        if source.config.get("model_type") not in ("t5", "mt5"):
            raise InputError(
                f"ATINTER rewrites with a T5, and '{name}' is none. Use --set rewriter=google/flan-t5-small."
            )
        self.model = load_pretrained("AutoModelForSeq2SeqLM", source).float().requires_grad_(False)
        self.tokenizer = load_pretrained("AutoTokenizer", source)

    def train(self, mode: bool = True) -> Self:
        """Switch dropout on or off. The attention's stays off: it would be drawn for the batch, not each example."""
        super().train(False)
        for module in self.modules():
            if isinstance(module, nn.Dropout):
                module.train(mode)
        return self

    def pieces(self, text: str) -> list[int]:
        """Return the ids of a text, cut to what T5 reads."""
        return list(self.tokenizer.encode(text, truncation=True, max_length=_MOST_PIECES))

    def losses(self, texts: Sequence[str], originals: Sequence[str]) -> Tensor:
        """Return the cross-entropy of each piece of the `originals`, as rewrites of `texts`."""
        targets = self._padded([self.pieces(text) for text in originals], _NO_TARGET)
        shifted = self.model.prepare_decoder_input_ids_from_labels(targets)
        inputs = self._inputs([self.pieces(_INSTRUCTION + text) for text in texts])
        # T5 overflows float16.
        with torch.autocast(targets.device.type, enabled=False):
            logits = self.model(**inputs, decoder_input_ids=shifted, use_cache=False).logits
        return cross_entropy(logits[targets != _NO_TARGET], targets[targets != _NO_TARGET], reduction="none")

    def rewrite(self, prompts: list[TokenArray]) -> list[str]:
        """Return a greedy rewrite of each prompt. Each has a limit of its own, so that none depends on the batch."""
        limits, config = [rows.shape[1] + _SPARE_PIECES for rows in prompts], self.model.config
        special = {name: getattr(config, name) for name in ("decoder_start_token_id", "eos_token_id", "pad_token_id")}
        greedy = transformers.GenerationConfig(max_new_tokens=max(limits), **special)
        inputs = self._inputs([rows[0].tolist() for rows in prompts])
        written = self.model.generate(**inputs, generation_config=greedy, use_model_defaults=False)
        return [
            self.tokenizer.decode(ids[1 : 1 + limit], skip_special_tokens=True, clean_up_tokenization_spaces=False)
            for ids, limit in zip(written.tolist(), limits, strict=True)
        ]

    def _inputs(self, prompts: list[list[int]]) -> dict[str, Tensor]:
        return {
            "input_ids": self._padded(prompts, self.model.config.pad_token_id),
            "attention_mask": self._padded([[1] * len(ids) for ids in prompts], 0),
        }

    def _padded(self, rows: list[list[int]], filler: int) -> Tensor:
        return pad_sequence([*map(torch.tensor, rows)], batch_first=True, padding_value=filler).to(self.model.device)


def _rewriter(classifier: Classifier) -> Rewriter:
    rewriter = classifier.heads["rewriter"]
    assert isinstance(rewriter, Rewriter)
    return rewriter


def _readable(classifier: Classifier, text: str) -> str:
    """The classifier would never see a rewrite of the rest."""
    return text[: classifier.tokenizer.encode([(text,)])[0].visible_lengths()[0]]


def partial_attacks(original: str, attacked: str, rng: np.random.Generator) -> list[str]:
    """Return, for an attack that changed m words, texts with a random 0, 1, ..., m of its changes."""
    old, new = original.split(), attacked.split()
    aligned = [
        pair
        for block in Levenshtein.opcodes(old, new)
        for pair in zip_longest(old[block.src_start : block.src_end], new[block.dest_start : block.dest_end])
    ]
    changes = [place for place, (before, after) in enumerate(aligned) if before != after]
    subsets = [set(rng.permutation(changes)[:size].tolist()) for size in range(len(changes) + 1)]
    return [" ".join(filter(None, (pair[at in subset] for at, pair in enumerate(aligned)))) for subset in subsets]


@dataclass(frozen=True)
class RewriterTraining(Objective):
    """Plain fine-tuning, and then a phase in which the rewriter learns to undo attacks on that classifier."""

    rewriter: str
    epochs: int
    learning_rate: float
    attack: str
    attacked_examples: int | None

    @property
    def passes_per_step(self) -> float:
        """About three pairs for a text, each at ten steps of MiniLM, and the attack's 100 queries."""
        return 3 * 10 + 100 / 3 / self.epochs

    def heads(self, classifier: Classifier) -> dict[str, nn.Module]:
        return {"rewriter": Rewriter(self.rewriter)}

    def prepare(self, classifier: Classifier, train: Sequence[Example]) -> Attack:
        attack = load_attack(self.attack)
        attack.prepare(str(classifier.device))
        return attack

    def training_phases(self) -> Sequence[Phase]:
        rewriting = Phase("rewriter", self, self.epochs, self.learning_rate, self.attacked_examples, is_validated=False)
        return Phase("", Objective()), rewriting

    def before_training(self, classifier: Classifier, train: Sequence[Example], step: Step) -> Sequence[Example]:
        """Examples whose two texts are what the rewriter reads and what it should write."""
        broken, pairs = self.attacked(classifier, train, step), []
        for example in train:
            for field, texts in enumerate(zip(example.texts, broken.get(example.id, example).texts, strict=True)):
                # Both lose the same ending, which no attack touches.
                unread = len(texts[0]) - len(_readable(classifier, texts[0]))
                original, attacked = (text[: len(text) - unread] for text in texts)
                forms = partial_attacks(original, attacked, step.batch_rng)
                pairs += [
                    Example(f"{example.id} {field} {size}", (form, forms[0]), example.label)
                    for size, form in enumerate(forms)
                ]
        return pairs

    def attacked(self, classifier: Classifier, examples: Sequence[Example], step: Step) -> dict[str, Example]:
        """Return the attacked form of each example that the attack breaks, by its id."""
        context = AttackContext(self.attack, int(step.batch_rng.integers(2**32)))
        broken: dict[str, Example] = {}
        with progress_bar("Attacking training texts", len(examples), 0, "text") as bar:
            for start in range(0, len(examples), EXAMPLES_PER_ROUND):
                part = examples[start : start + EXAMPLES_PER_ROUND]
                broken |= successful_attacks(step.tools, classifier, part, context, step)
                bar.update(len(part))
        if not broken:
            logging.getLogger("advbench").warning(
                "%s broke no training text, so ATINTER's rewriter learns only to copy. Try another training_attack.",
                self.attack,
            )
        return broken

    def trained_weights(self, classifier: Classifier, step: Step) -> dict[Tensor, float]:
        return dict.fromkeys(_rewriter(classifier).parameters(), 1)

    def loss(self, classifier: Classifier, batch: Padded, labels: Tensor, step: Step) -> Tensor:
        losses = _rewriter(classifier).losses(*zip(*(example.texts for example in step.examples), strict=True))
        # The mean over the whole batch's pieces.
        return losses.sum() / len(labels) / step.batch_mean(losses.new_tensor(len(losses) / len(labels)))


class Rewritten(CleanedPredictor):
    """Classifies the rewriter's version of each text."""

    def __init__(self, classifier: Classifier) -> None:
        self._classifier, self._rewriter = classifier, _rewriter(classifier)
        self._rewrites: Batched[str, str] = Batched(self._rewrite, 100_000)
        super().__init__(ClassifierPredictor(classifier), lambda text: self._rewrites([text])[0])

    def logits(self, texts: Sequence[Texts], rng: np.random.Generator) -> Logits:
        rewrites = iter(self._rewrites([text for fields in texts for text in fields]))
        return self.victim.logits([tuple(next(rewrites) for _ in fields) for fields in texts], rng)

    def visible_lengths(self, texts: Texts) -> tuple[int, ...]:
        return tuple(len(_readable(self._classifier, text)) for text in texts)

    def _rewrite(self, texts: list[str]) -> list[str]:
        prompts = [self._rewriter.pieces(_INSTRUCTION + _readable(self._classifier, text)) for text in texts]
        inputs = [np.array([ids], np.int32) for ids in prompts]
        return self._classifier.in_batches(self._rewriter.rewrite, inputs, _BATCH_SCALE)
