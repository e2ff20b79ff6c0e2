"""A transformer with a classification head: differentiable for training, cached and batched for attacks."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from advbench.core.batching import Batched
from advbench.core.contracts import Logits, Need
from advbench.core.errors import InputError, describe
from advbench.models.batches import LengthBatcher, Padded, batched_by_length
from advbench.models.calling import Caller
from advbench.models.encoders import packed_copy, quantized_copy, suits_packing
from advbench.models.fast.last_layer import first_token_only
from advbench.models.fast.linear import speed_up_linear_layers
from advbench.models.fast.packed import PackedEncoder
from advbench.models.heads import AS_FUNCTION
from advbench.models.loading import load_classifier_model, load_tokenizer, quiet_transformers
from advbench.models.positions import max_positions, position_table
from advbench.models.probes import ROUNDING, agree, probe_inputs
from advbench.models.source import ModelSource, has_generator, has_masked_lm
from advbench.models.tokens import TokenArray, Tokenizer, Tokens
from advbench.models.weights import HEADS_FILE

_CACHED_INPUTS = 100_000
_QUANTIZED_TOLERANCE = 0.15


class Classifier(nn.Module):
    """The transformer that is being trained or defended, with its `model`, `tokenizer`, `heads` and `source`."""

    def __init__(self, model: Any, tokenizer: Tokenizer, source: ModelSource) -> None:
        super().__init__()
        self.model = model
        self.heads = nn.ModuleDict()
        """Further modules that a defense trains and keeps."""
        self.tokenizer = tokenizer
        self.source = source
        speed_up_linear_layers(model)
        self._call = Caller(model.eval(), tokenizer)
        self._batcher: LengthBatcher | None = None

    @classmethod
    def load(cls, source: ModelSource, max_length: int, label_names: Sequence[str] | None = None) -> Self:
        """Return the classifier of `source`, which reads `max_length` word pieces.

        With `label_names`, a head that does not fit them is replaced by one drawn from torch's random state.
        """
        model, tokenizer = load_classifier_model(source, label_names), load_tokenizer(source, max_length)
        if max_length > (limit := max_positions(model)):
            raise InputError(f"'{source.name}' reads at most {limit} word pieces. Use --set max_length={limit}.")
        try:
            with quiet_transformers():
                return cls(model, tokenizer, source).eval()
        except (ValueError, RuntimeError, IndexError, TypeError) as error:
            raise InputError(
                f"'{source.name}' fails on what its own tokenizer gives ({describe(error)}). "
                f"Save the two together, or {AS_FUNCTION}."
            ) from error

    def save(self, folder: Path) -> None:
        """Write the model, its tokenizer and its heads into `folder`."""
        self.model.save_pretrained(folder)
        self.tokenizer.pretrained.save_pretrained(folder)
        if len(self.heads):
            safetensors.torch.save_model(self.heads, str(folder / HEADS_FILE))

    def restore_heads(self, build: Callable[[Self], dict[str, nn.Module]]) -> None:
        """Add the heads that `build` makes, with the weights that were saved for them."""
        self.heads.update(build(self))
        if len(self.heads):
            safetensors.torch.load_model(self.heads, self.source.folder / HEADS_FILE)
        self.eval()

    @property
    def device(self) -> torch.device:
        return torch.device(self.model.device)

    @property
    def dtype(self) -> torch.dtype:
        """Of its weights. A defense's helper model takes the same."""
        return self.model.get_input_embeddings().weight.dtype

    @property
    def max_positions(self) -> int:
        return max_positions(self.model)

    @property
    def is_plain_encoder(self) -> bool:
        """As in BERT, the head reads the first token, and a hook on a layer sees the whole padded batch."""
        # Longformer pads its input further, so its layers see another shape.
        pads_itself = hasattr(self.model.config, "attention_window")
        return self._call.ignores_padding and not (self._call.pools_last or pads_itself)

    def offers(self, need: Need) -> bool:
        """Return whether the model has what a defense needs."""
        match need:
            case Need.MASK_TOKEN:
                return self.tokenizer.pretrained.mask_token_id is not None
            case Need.UNKNOWN_TOKEN:
                return self.tokenizer.pretrained.unk_token_id is not None
            case Need.ABSOLUTE_POSITIONS:
                return position_table(self.model) is not None and self._takes_positions()
            case Need.MASKED_LM:
                return has_masked_lm(self.source)
            case Need.GENERATOR:
                return has_generator(self.source)

    def _takes_positions(self) -> bool:
        batch = self._probes()
        try:
            with self._answering():
                return agree(self(replace(batch, has_own_positions=True)), self(batch))
        except RuntimeError:
            return False

    def _probes(self) -> Padded:
        return Padded.of(probe_inputs(self.tokenizer), self.tokenizer.pad_id, self.device)

    @contextmanager
    def _answering(self) -> Iterator[None]:
        """Without gradients or dropout, even in the midst of training."""
        was_training = self.model.training
        if was_training:
            self.model.eval()
        try:
            with torch.no_grad():
                yield
        finally:
            if was_training:
                self.model.train()

    def pad(self, inputs: Sequence[Tokens]) -> Padded:
        """Return the inputs as a batch on the classifier's device."""
        return Padded.of([tokens.as_array() for tokens in inputs], self.tokenizer.pad_id, self.device)

    def in_batches(
        self, compute: Callable[[list[TokenArray]], Sequence[Any]], inputs: Sequence[TokenArray], scale: int = 1
    ) -> list[Any]:
        """Return `compute`'s result for each input. It is called without gradients, on batches of like length.

        Those are `scale` times the usual size.
        """
        self._batcher = self._batcher or LengthBatcher(self.device)
        return self._batcher.map(compute, inputs, scale)

    def embed(self, batch: Padded) -> Tensor:
        """Return word embeddings, before positions are added. `forward` and `encode` take them back, perhaps changed.

        In BART and T5 they are the encoder's.
        """
        table = self.model.get_input_embeddings()
        return nn.functional.embedding(batch.ids, table.weight, table.padding_idx)

    def forward(self, batch: Padded, embeddings: Tensor | None = None) -> Tensor:
        """Return a batch's logits, with gradients. `embeddings` stand in for those of its words."""
        with first_token_only(self.model) if self.model.training else nullcontext():
            return _as_classes(self._call(self.model, batch, embeddings)[0])

    def encode(self, batch: Padded, embeddings: Tensor | None = None) -> tuple[Tensor, tuple[Tensor, ...]]:
        """Return what `forward` does, and the hidden states from the embedding layer's to the last."""
        logits, hidden = self._call(self.model, batch, embeddings, with_hidden=True)
        return _as_classes(logits), hidden

    def text_vectors(self, batch: Padded, states: Tensor) -> Tensor:
        """Return, of one layer's `states`, those of the token that the head reads: the first, or a decoder's last."""
        return states[range(len(states)), batch.attention.sum(1) - 1] if self._call.pools_last else states[:, 0]

    def train(self, mode: bool = True) -> Self:
        """Switch dropout on or off, as torch does, and forget the cached answers."""
        # Cached answers and the packed copy of the weights do not outlive training.
        for name in ("inference", "quantized_inference"):
            vars(self).pop(name, None)
        return super().train(mode)

    @cached_property
    def inference(self) -> Batched[bytes, Logits]:
        return self._answers_by(self._checked(packed_copy(self.model), ROUNDING[self.dtype]))

    @cached_property
    def quantized_inference(self) -> Batched[bytes, Logits] | None:
        """Nearly the same logits, sooner. None where there is no such way. They may only choose what to ask next."""
        copy = self._checked(quantized_copy(self.model, self.tokenizer, every_row=False), _QUANTIZED_TOLERANCE)
        return None if copy is None else self._answers_by(copy)

    def _answers_by(self, packed: PackedEncoder | None) -> Batched[bytes, Logits]:
        def compute(batch: list[TokenArray]) -> list[Logits]:
            with self._answering():
                if packed is not None and suits_packing(self.model.base_model, batch):
                    logits = self._head(packed.first_rows(batch))
                else:
                    logits = self(Padded.of(batch, self.tokenizer.pad_id, self.device))
            return list(logits.float().cpu().numpy().copy())

        return batched_by_length(compute, self.device, _CACHED_INPUTS, is_victim=True)

    def logits(self, inputs: Sequence[Tokens]) -> Logits:
        """Return float32 logits without gradients. Each distinct input is computed once.

        A head with one logit gives [0, logit], and a multi-label head the logit of each label.
        """
        rows = self.inference([tokens.pack() for tokens in inputs])
        return np.array(rows, dtype=np.float32).reshape(len(inputs), max(2, self.model.config.num_labels))

    def _checked(self, packed: PackedEncoder | None, tolerance: float) -> PackedEncoder | None:
        if packed is None:
            return None
        with self._answering():
            found = self._head(packed.first_rows(probe_inputs(self.tokenizer)))
            return packed if agree(found, self(self._probes()), tolerance) else None

    def _head(self, first_rows: Tensor) -> Tensor:
        model = self.model
        if model.config.model_type == "distilbert":
            features = model.pre_classifier(first_rows).relu()
        elif model.config.model_type == "bert":
            features = model.base_model.pooler(first_rows[:, None])
        else:
            features = first_rows[:, None]
        return _as_classes(model.classifier(features))


def _as_classes(logits: Tensor) -> Tensor:
    """The softmax of [0, logit] is the logit's sigmoid."""
    return nn.functional.pad(logits, (1, 0)) if logits.shape[1] == 1 else logits
