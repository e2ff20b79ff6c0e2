"""Inference for BERT-shaped encoders on tokens laid end to end, so that no work is spent on padding."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from advbench.models.fast.linear import FrozenLinear
from advbench.models.fast.quantized import QuantizedLinear
from advbench.models.positions import embed_positions
from advbench.models.source import BERT_TYPES
from advbench.models.tokens import TokenArray

# oneDNN compiles a kernel for each new shape, so row counts are rounded up to few distinct values.
_ROW_STEP = 32


Linear = FrozenLinear | QuantizedLinear


@dataclass(frozen=True)
class _Layer:
    query: Linear
    key_and_value: Linear
    attention_output: Linear
    attention_norm: nn.Module
    expand: Linear
    contract: Linear
    output_norm: nn.Module


def _bert_layer(layer: Any, linear: type[Linear]) -> _Layer:
    attention = layer.attention
    return _Layer(
        linear(attention.self.query),
        linear(attention.self.key, attention.self.value),
        linear(attention.output.dense),
        attention.output.LayerNorm,
        linear(layer.intermediate.dense),
        linear(layer.output.dense),
        layer.output.LayerNorm,
    )


def _distilbert_layer(layer: Any, linear: type[Linear]) -> _Layer:
    attention = layer.attention
    return _Layer(
        linear(attention.q_lin),
        linear(attention.k_lin, attention.v_lin),
        linear(attention.out_lin),
        layer.sa_layer_norm,
        linear(layer.ffn.lin1),
        linear(layer.ffn.lin2),
        layer.output_layer_norm,
    )


def round_up_rows(matrix: Tensor) -> Tensor:
    """Return `matrix` with rows of zeros added, up to a count for which a kernel is likely to be compiled."""
    return functional.pad(matrix, (0, 0, 0, -len(matrix) % _ROW_STEP))


class PackedEncoder:
    """A copy of an encoder's layers, valid until its weights change. Inputs of equal length should be neighbours.

    Args:
        encoder: A transformers model that `supports` accepts, without its head.
        inner: Makes the products of all layers but the last.
        last: Makes those of the last.
    """

    @staticmethod
    def supports(config: Any) -> bool:
        """Return whether the model of a transformers `config` has the shape that this class computes."""
        activation = config.activation if config.model_type == "distilbert" else getattr(config, "hidden_act", None)
        return (
            config.model_type in BERT_TYPES
            and activation == "gelu"
            and getattr(config, "position_embedding_type", "absolute") == "absolute"
            and not config.is_decoder
            and not config.pruned_heads
        )

    def __init__(self, encoder: Any, inner: type[Linear] = FrozenLinear, last: type[Linear] = FrozenLinear) -> None:
        self._embeddings = encoder.embeddings
        self._heads = encoder.config.num_attention_heads
        if encoder.config.model_type == "distilbert":
            layers, copy = encoder.transformer.layer, _distilbert_layer
            key, value = layers[-1].attention.k_lin, layers[-1].attention.v_lin
        else:
            layers, copy = encoder.encoder.layer, _bert_layer
            key, value = layers[-1].attention.self.key, layers[-1].attention.self.value
        self._layers = [copy(layer, last if layer is layers[-1] else inner) for layer in layers]
        self._last_keys, self._last_values = (p.weight.detach().unflatten(0, (self._heads, -1)) for p in (key, value))
        self._last_value_bias = value.bias.detach()

    def all_rows(self, inputs: Sequence[TokenArray]) -> list[Tensor]:
        """Return the last hidden state of every token of each of `inputs`."""
        lengths = [rows.shape[1] for rows in inputs]
        return list(self._through(self._layers, inputs, lengths)[: sum(lengths)].split(lengths))

    def first_rows(self, inputs: Sequence[TokenArray]) -> Tensor:
        """Return the last hidden state of the first token of each of `inputs`. The last layer computes no other."""
        lengths, last = [rows.shape[1] for rows in inputs], self._layers[-1]
        hidden = self._through(self._layers[:-1], inputs, lengths)
        firsts = round_up_rows(hidden[np.cumsum([0, *lengths[:-1]]).tolist()])
        attended = self._attend_from_firsts(last.query(firsts)[: len(inputs)], hidden, lengths)
        return _finish(last, firsts, round_up_rows(attended))[: len(inputs)]

    def _through(self, layers: Sequence[_Layer], inputs: Sequence[TokenArray], lengths: list[int]) -> Tensor:
        # Until the first attention a row depends on its token and place alone, and an attack's texts share most.
        tokens = np.concatenate(inputs, axis=1)
        keys = (tokens[0].astype(np.int64) << 32) + (tokens[1].astype(np.int64) << 24) + tokens[2]
        _, distinct, copies = np.unique(keys, return_index=True, return_inverse=True)
        embedded = self._embed(tokens[:, distinct])
        spread = torch.from_numpy(np.pad(copies, (0, -len(copies) % _ROW_STEP))).to(embedded.device)
        hidden = embedded.index_select(0, spread)
        for layer in layers:
            if layer is layers[0]:
                queries, context = (p(embedded).index_select(0, spread) for p in (layer.query, layer.key_and_value))
            else:
                queries, context = layer.query(hidden), layer.key_and_value(hidden)
            hidden = _finish(layer, hidden, self._attend(queries, context, lengths))
        return hidden

    def _embed(self, tokens: TokenArray) -> Tensor:
        tables = self._embeddings
        ids, type_ids, positions = torch.from_numpy(tokens).to(tables.word_embeddings.weight.device)
        hidden = tables.word_embeddings(ids)
        if hasattr(tables, "token_type_embeddings"):
            hidden += tables.token_type_embeddings(type_ids)
        hidden += embed_positions(tables.position_embeddings, positions)
        return round_up_rows(tables.LayerNorm(hidden))

    def _attend(self, queries: Tensor, keys_and_values: Tensor, lengths: list[int]) -> Tensor:
        """Attention within each input. The result overwrites `queries`."""
        for _, rows, shape in _runs(lengths):
            query = queries[rows].view(*shape, self._heads, -1).transpose(1, 2)
            key, value = keys_and_values[rows].view(*shape, 2, self._heads, -1).permute(2, 0, 3, 1, 4)
            query.copy_(functional.scaled_dot_product_attention(query, key, value))
        return queries

    def _attend_from_firsts(self, queries: Tensor, hidden: Tensor, lengths: list[int]) -> Tensor:
        """With one query an input, no key or value need be made: q.(K h) = (K'q).h, and V applies after the sum.

        The keys' bias adds the same to all of a query's scores, so it drops out.
        """
        by_head = queries.view(len(queries), self._heads, -1)
        probes = torch.einsum("nhd,hdw->nhw", by_head, self._last_keys) / by_head.shape[-1] ** 0.5
        for members, rows, shape in _runs(lengths):
            states = hidden[rows].view(*shape, -1)
            probes[members] = (probes[members] @ states.transpose(1, 2)).softmax(2) @ states
        return torch.einsum("nhw,hdw->nhd", probes, self._last_values).flatten(1) + self._last_value_bias


def _runs(lengths: Sequence[int]) -> Iterator[tuple[slice, slice, tuple[int, int]]]:
    """Neighbouring inputs of one length: their indices, their rows, and their count and length."""
    first = row = 0
    for length, run in groupby(lengths):
        count = len(list(run))
        yield slice(first, first + count), slice(row, row + count * length), (count, length)
        first, row = first + count, row + count * length


def _finish(layer: _Layer, rows: Tensor, attended: Tensor) -> Tensor:
    rows = layer.attention_norm(layer.attention_output(attended).add_(rows))
    result: Tensor = layer.output_norm(layer.contract(layer.expand.then_gelu(rows)).add_(rows))
    return result
