"""Calling a classifier of any family on a padded batch, so that each text gets the answer that it would get alone."""

import inspect
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from advbench.models.batches import Padded
from advbench.models.positions import position_table, using_positions
from advbench.models.probes import agree, probe_inputs
from advbench.models.tokens import Tokenizer

_NO_TOKEN = -1
# Well above rounding, so that every machine trains a model in the same way.
_PADDING_TOLERANCE = 5e-4


class Caller:
    """Calls a classifier on batches that are padded on the right.

    Where padding would change an answer, as in XLNet and FNet, only texts of equal length run together.
    """

    def __init__(self, model: Any, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        config, accepted = model.config, inspect.signature(model.forward).parameters
        self._takes_types = tokenizer.has_types and "token_type_ids" in accepted
        self._takes_mask = "attention_mask" in accepted
        self._options = {"return_dict": True} | ({"use_cache": False} if "use_cache" in accepted else {})
        self.pools_last: bool = (
            config.is_encoder_decoder or hasattr(model, "score") or getattr(config, "summary_type", None) == "last"
        )
        """The head reads the text's last token, and not its first."""
        self.ignores_padding = True
        inputs = probe_inputs(tokenizer)
        with torch.no_grad():
            alone = [self(model, Padded.of([rows], tokenizer.pad_id, model.device))[0] for rows in inputs]
            together = self(model, Padded.of(inputs, tokenizer.pad_id, model.device))[0]
        self.ignores_padding = agree(together, torch.cat(alone), _PADDING_TOLERANCE)

    def __call__(
        self, model: Any, batch: Padded, embeddings: Tensor | None = None, *, with_hidden: bool = False
    ) -> tuple[Tensor, tuple[Tensor, ...]]:
        """The logits, and perhaps the hidden states."""
        parts = self._parts(model.config, batch)
        if len(parts) == 1:
            return self._whole(model, batch, embeddings, with_hidden)
        outputs = []
        for rows in parts:
            width = int(batch.attention[rows].sum(1).max())
            cut = {name: getattr(batch, name)[rows, :width] for name in ("ids", "type_ids", "positions", "attention")}
            given = None if embeddings is None else embeddings[rows, :width]
            outputs.append(self._whole(model, replace(batch, **cut), given, with_hidden))
        order = torch.tensor([row for rows in parts for row in rows]).argsort().tolist()
        logits, hidden = zip(*outputs, strict=True)
        width = batch.ids.shape[1]
        layers = (
            torch.cat([functional.pad(states, (0, 0, 0, width - states.shape[1])) for states in layer])[order]
            for layer in zip(*hidden, strict=True)
        )
        return torch.cat(logits)[order], tuple(layers)

    def _parts(self, config: Any, batch: Padded) -> list[list[int]]:
        keys = []
        if not self.ignores_padding or (config.pad_token_id is None and self._ends_like_padding(batch)):
            keys.append(batch.attention.sum(1).tolist())
        if config.is_encoder_decoder:
            # BART and T5 refuse a batch whose texts hold different numbers of end tokens.
            keys.append((batch.ids == config.eos_token_id).sum(1).tolist())
        parts: dict[tuple[int, ...], list[int]] = {}
        for row in range(len(batch.ids)):
            parts.setdefault(tuple(key[row] for key in keys), []).append(row)
        return list(parts.values())

    def _ends_like_padding(self, batch: Padded) -> bool:
        return bool((batch.ids.gather(1, batch.attention.sum(1, keepdim=True) - 1) == self._tokenizer.pad_id).any())

    def _whole(
        self, model: Any, batch: Padded, embeddings: Tensor | None, with_hidden: bool
    ) -> tuple[Tensor, tuple[Tensor, ...]]:
        inputs = {"input_ids": batch.ids}
        if self._takes_mask:
            inputs["attention_mask"] = batch.attention
        if self._takes_types:
            inputs["token_type_ids"] = batch.type_ids
        with ExitStack() as stack:
            if model.config.pad_token_id is None:
                stack.enter_context(
                    _padding_with(model, _NO_TOKEN if batch.attention.all() else self._tokenizer.pad_id)
                )
            if batch.has_own_positions and (table := position_table(model)):
                stack.enter_context(using_positions(table, batch.positions))
            if embeddings is not None:
                stack.enter_context(_using_embeddings(model, embeddings))
            output = model(**inputs, **self._options, output_hidden_states=with_hidden)
        if not with_hidden:
            return output.logits, ()
        if model.config.is_encoder_decoder:
            return output.logits, (*output.encoder_hidden_states, *output.decoder_hidden_states)
        return output.logits, tuple(output.hidden_states)


@contextmanager
def _padding_with(model: Any, pad_id: int) -> Iterator[None]:
    """A decoder whose config names no padding token takes one text at a time."""
    model.config.pad_token_id = pad_id
    try:
        yield
    finally:
        model.config.pad_token_id = None


@contextmanager
def _using_embeddings(model: Any, embeddings: Tensor) -> Iterator[None]:
    """Make the model's first look-up of word embeddings give these.

    `inputs_embeds` would not do: without the ids GPT-2 pools a padding token, and BART and T5 refuse to run.
    """
    waiting = [embeddings]

    def substitute(table: nn.Module, _inputs: Any, own: Tensor) -> Tensor:
        if not waiting:
            return own
        given: Tensor = waiting.pop() * getattr(table, "embed_scale", 1)
        if model.config.model_type == "xlnet":
            return given.transpose(0, 1)
        # Longformer pads further by itself.
        return given if own.shape == given.shape else torch.cat([given, own[:, given.shape[1] :]], 1)

    reader = model.base_model.get_encoder() if model.config.is_encoder_decoder else model
    with reader.get_input_embeddings().register_forward_hook(substitute):
        yield
