"""Giving tokens positions of our choosing, or none."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from advbench.models.tokens import NO_POSITION


def position_table(model: Any) -> nn.Embedding | None:
    """Return a model's absolute position embeddings, or None if it adds none."""
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    is_added = getattr(model.config, "position_embedding_type", "absolute") == "absolute"
    return table if isinstance(table, nn.Embedding) and is_added else None


def first_position(table: nn.Embedding) -> int:
    """Return the table's row for the first token. RoBERTa counts from just past its padding index."""
    return 0 if table.padding_idx is None else table.padding_idx + 1


def max_positions(model: Any) -> int:
    """Return how many tokens a loaded model can read."""
    if (table := position_table(model)) is not None:
        return table.num_embeddings - first_position(table)
    # T5 states no limit, and XLNet states -1.
    limit = int(getattr(model.config, "max_position_embeddings", None) or -1)
    return limit if limit > 0 else 2**31


def embed_positions(table: nn.Embedding, positions: Tensor) -> Tensor:
    """Return the table's vector for each position, and zeros for NO_POSITION."""
    vectors = nn.functional.embedding(positions.clamp(min=0) + first_position(table), table.weight)
    return vectors * (positions != NO_POSITION).unsqueeze(-1)


@contextmanager
def using_positions(table: nn.Embedding, positions: Tensor) -> Iterator[None]:
    """Make the model add these positions and not its own.

    Passing `inputs_embeds` would not do: the model adds its position embeddings to those too.
    """
    # The model's own look-up is discarded. Zeros keep it in range when masks make the input longer than the table.
    with (
        table.register_forward_pre_hook(lambda _, inputs: (torch.zeros_like(inputs[0]),)),
        table.register_forward_hook(lambda *_: embed_positions(table, positions)),
    ):
        yield
