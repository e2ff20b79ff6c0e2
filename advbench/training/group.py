"""The workers that share one training, and where it keeps its checkpoint."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeVar

import torch
from torch import Tensor, distributed

from advbench.core.files import replacing

T = TypeVar("T")
R = TypeVar("R")


class Checkpoints(Protocol):
    """Where a training keeps its latest state."""

    def read(self) -> bytes | None:
        """Return the latest state, or None if there is none."""

    def write(self, content: bytes) -> None:
        """Keep `content` in place of the last state, whole or not at all."""


class CheckpointFile:
    """Keeps the state in the file `path`."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def read(self) -> bytes | None:
        return self.path.read_bytes() if self.path.exists() else None

    def write(self, content: bytes) -> None:
        with replacing(self.path) as scratch:
            scratch.write_bytes(content)


class Group:
    """The `size` workers of one training, as the one of number `rank` sees them.

    Gradients are summed once a step, after the loss, so an objective may take any number of passes.
    """

    def __init__(self, rank: int = 0, size: int = 1) -> None:
        self.rank = rank
        self.size = size

    def share(self, items: Sequence[T]) -> Sequence[T]:
        """Return this worker's part of `items`."""
        return items[self.rank :: self.size]

    def spread(self, work: Callable[[Sequence[T]], list[R]], items: Sequence[T]) -> list[R]:
        """Return the results of `work` on all `items`, of which each worker does its share."""
        results = [work(self.share(items))] * self.size
        if self.size > 1:
            distributed.all_gather_object(results, results[self.rank])
        return [result for share in results for result in share]

    def total(self, value: Tensor) -> Tensor:
        """Return the sum of `value` over the workers, computed in place."""
        if self.size > 1:
            distributed.all_reduce(value)
        return value

    def batch_rows(self, own: Tensor, batch_size: int) -> Tensor:
        """Return the `batch_size` rows of all workers in the batch's order, given this one's `own`, padded alike."""
        if self.size == 1:
            return own
        shapes = own.new_zeros((self.size, own.ndim), dtype=torch.long)
        shapes[self.rank] = shapes.new_tensor(own.shape)
        whole = own.new_zeros(batch_size, *self.total(shapes).amax(0).tolist()[1:])
        # A worker with no example has a row that is not the batch's.
        rows = own[: len(self.share(range(batch_size)))]
        whole[slice(self.rank, None, self.size), *map(slice, own.shape[1:])] = rows
        gathered: Tensor = _Total.apply(whole, self)
        return gathered

    def sum_gradients(self, weights: Sequence[Tensor]) -> None:
        """Replace the gradient of each of `weights` by its sum over the workers."""
        if self.size == 1:
            return
        # A weight that no worker used keeps no gradient, so that weight decay leaves it alone as it would on one.
        used = self.total(torch.tensor([weight.grad is not None for weight in weights]).to(weights[0]))
        pending = []
        for weight, users in zip(weights, used.tolist(), strict=True):
            if users:
                weight.grad = torch.zeros_like(weight) if weight.grad is None else weight.grad.contiguous()
                pending.append(distributed.all_reduce(weight.grad, async_op=True))
        for request in pending:
            request.wait()


class _Total(torch.autograd.Function):
    """Every worker's loss depends on the sum, so each term gets the sum of their gradients."""

    @staticmethod
    def forward(ctx: Any, term: Tensor, group: Group) -> Tensor:
        ctx.group = group
        return group.total(term.clone())

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return ctx.group.total(gradient.clone(memory_format=torch.contiguous_format)), None
