"""Grouping inputs of like length, and turning a group into tensors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from advbench.core.batching import Batched
from advbench.models.tokens import TokenArray, Tokens

# On a CPU the activations of a larger batch fall out of the cache, and leave gaps in the heap.
_TOKENS_PER_BATCH = {"cpu": 512, "cuda": 32768}


@dataclass(frozen=True)
class Padded:
    """A batch, padded to its longest input."""

    ids: Tensor
    type_ids: Tensor
    positions: Tensor
    attention: Tensor
    has_own_positions: bool

    @classmethod
    def of(cls, inputs: Sequence[TokenArray], pad_id: int, device: torch.device) -> Self:
        """Return the inputs as a batch on `device`, padded on the right with `pad_id`."""
        table = np.zeros((4, len(inputs), max(rows.shape[1] for rows in inputs)), dtype=np.int64)
        table[0] = pad_id
        for index, rows in enumerate(inputs):
            table[:3, index, : rows.shape[1]] = rows
            table[3, index, : rows.shape[1]] = 1
        has_own_positions = bool(((table[2] != np.arange(table.shape[2])) & (table[3] == 1)).any())
        ids, type_ids, positions, attention = torch.from_numpy(table).to(device)
        return cls(ids, type_ids, positions, attention, has_own_positions)

    def for_model(self, model: Any, embeddings: Tensor | None = None) -> dict[str, Tensor]:
        """Return the batch as the keyword arguments of a transformers model, with `embeddings` in place of the ids."""
        inputs = {"input_ids": self.ids} if embeddings is None else {"inputs_embeds": embeddings}
        if getattr(getattr(model.base_model, "embeddings", None), "token_type_embeddings", None) is not None:
            inputs["token_type_ids"] = self.type_ids
        return inputs | {"attention_mask": self.attention}


class LengthBatcher:
    """Runs a function on batches of inputs sorted by length. A batch that does not fit in memory halves the size."""

    def __init__(self, device: torch.device) -> None:
        self.tokens_per_batch = _TOKENS_PER_BATCH[device.type]

    def map(
        self, compute: Callable[[list[TokenArray]], Sequence[Any]], inputs: Sequence[TokenArray], scale: int = 1
    ) -> list[Any]:
        """Return `compute`'s result for each input, in their order. It is called without gradients.

        Its batches are `scale` times the usual size.
        """
        order = sorted(range(len(inputs)), key=lambda index: inputs[index].shape[1])
        outputs: list[Any] = [None] * len(inputs)
        start = 0
        while start < len(order):
            stop, tokens = start + 1, inputs[order[start]].shape[1]
            while stop < len(order) and tokens + inputs[order[stop]].shape[1] <= scale * self.tokens_per_batch:
                tokens += inputs[order[stop]].shape[1]
                stop += 1
            try:
                with torch.inference_mode():
                    results = compute([inputs[index] for index in order[start:stop]])
            except torch.OutOfMemoryError:
                if stop - start == 1:
                    raise
                self.tokens_per_batch = tokens // 2 // scale
                continue
            for index, result in zip(order[start:stop], results, strict=True):
                outputs[index] = result
            start = stop
        return outputs


def batched_by_length(
    compute: Callable[[list[TokenArray]], Sequence[Any]],
    device: torch.device,
    cache_size: int,
    *,
    is_victim: bool = False,
) -> Batched[bytes, Any]:
    """Return `compute` as a cached function of packed inputs."""
    batcher = LengthBatcher(device)
    return Batched(
        lambda keys: batcher.map(compute, [Tokens.unpack(key) for key in keys]), cache_size, is_victim=is_victim
    )
