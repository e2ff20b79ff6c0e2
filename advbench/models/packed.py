"""Inference for BERT-shaped encoders on tokens laid end to end, so that no work is spent on padding."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from advbench.models.batches import Rows
from advbench.models.linear import FrozenLinear
from advbench.models.positions import embed_positions

_MODEL_TYPES = ("bert", "distilbert", "roberta", "xlm-roberta")
# oneDNN compiles a kernel for each new shape, so row counts are rounded up to few distinct values.
_ROW_STEP = 32


@dataclass(frozen=True)
class _Layer:
    query: FrozenLinear
    key_and_value: FrozenLinear
    attention_output: FrozenLinear
    attention_norm: nn.Module
    expand: FrozenLinear
    contract: FrozenLinear
    output_norm: nn.Module


def _bert_layer(layer: Any) -> _Layer:
    attention = layer.attention
    return _Layer(
        FrozenLinear(attention.self.query),
        FrozenLinear(attention.self.key, attention.self.value),
        FrozenLinear(attention.output.dense),
        attention.output.LayerNorm,
        FrozenLinear(layer.intermediate.dense),
        FrozenLinear(layer.output.dense),
        layer.output.LayerNorm,
    )


def _distilbert_layer(layer: Any) -> _Layer:
    attention = layer.attention
    return _Layer(
        FrozenLinear(attention.q_lin),
        FrozenLinear(attention.k_lin, attention.v_lin),
        FrozenLinear(attention.out_lin),
        layer.sa_layer_norm,
        FrozenLinear(layer.ffn.lin1),
        FrozenLinear(layer.ffn.lin2),
        layer.output_layer_norm,
    )


def round_up_rows(matrix: Tensor) -> Tensor:
    return functional.pad(matrix, (0, 0, 0, -len(matrix) % _ROW_STEP))


class PackedEncoder:
    """A copy of an encoder's layers as they are now. Inputs of equal length should be neighbours."""

    @staticmethod
    def supports(config: Any) -> bool:
        activation = config.activation if config.model_type == "distilbert" else getattr(config, "hidden_act", None)
        return (
            config.model_type in _MODEL_TYPES
            and activation == "gelu"
            and getattr(config, "position_embedding_type", "absolute") == "absolute"
            and not config.is_decoder
            and not config.pruned_heads
        )

    def __init__(self, encoder: Any) -> None:
        self._embeddings = encoder.embeddings
        self._heads = encoder.config.num_attention_heads
        if encoder.config.model_type == "distilbert":
            self._layers = [_distilbert_layer(layer) for layer in encoder.transformer.layer]
        else:
            self._layers = [_bert_layer(layer) for layer in encoder.encoder.layer]

    def all_rows(self, inputs: Sequence[Rows]) -> list[Tensor]:
        """The last hidden state of every token of each input."""
        lengths = [rows.shape[1] for rows in inputs]
        hidden = self._embed(inputs)
        for layer in self._layers:
            hidden = self._apply(layer, hidden, hidden, lengths, first_only=False)
        return list(hidden[: sum(lengths)].split(lengths))

    def first_rows(self, inputs: Sequence[Rows]) -> Tensor:
        """The last hidden state of each input's first token. The last layer computes no other."""
        lengths = [rows.shape[1] for rows in inputs]
        hidden = self._embed(inputs)
        for layer in self._layers[:-1]:
            hidden = self._apply(layer, hidden, hidden, lengths, first_only=False)
        firsts = round_up_rows(hidden[np.cumsum([0, *lengths[:-1]]).tolist()])
        return self._apply(self._layers[-1], firsts, hidden, lengths, first_only=True)[: len(inputs)]

    def _embed(self, inputs: Sequence[Rows]) -> Tensor:
        tables = self._embeddings
        joined = torch.from_numpy(np.concatenate(inputs, axis=1))
        ids, type_ids, positions = joined.to(tables.word_embeddings.weight.device)
        hidden = tables.word_embeddings(ids)
        if hasattr(tables, "token_type_embeddings"):
            hidden += tables.token_type_embeddings(type_ids)
        hidden += embed_positions(tables.position_embeddings, positions)
        return round_up_rows(tables.LayerNorm(hidden))

    def _apply(self, layer: _Layer, rows: Tensor, context: Tensor, lengths: list[int], *, first_only: bool) -> Tensor:
        attended = self._attend(layer.query(rows), layer.key_and_value(context), lengths, first_only)
        rows = layer.attention_norm(layer.attention_output(attended).add_(rows))
        result: Tensor = layer.output_norm(layer.contract(layer.expand.then_gelu(rows)).add_(rows))
        return result

    def _attend(self, queries: Tensor, keys_and_values: Tensor, lengths: list[int], first_only: bool) -> Tensor:
        """Attention within each input. The result overwrites `queries`."""
        query_row = context_row = 0
        for length, run in groupby(lengths):
            count, asked = len(list(run)), 1 if first_only else length
            query = queries[query_row : query_row + count * asked].view(count, asked, self._heads, -1).transpose(1, 2)
            context = keys_and_values[context_row : context_row + count * length]
            key, value = context.view(count, length, 2, self._heads, -1).permute(2, 0, 3, 1, 4)
            query.copy_(functional.scaled_dot_product_attention(query, key, value))
            query_row += count * asked
            context_row += count * length
        return queries
