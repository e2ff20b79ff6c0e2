"""A value for every entry of several weights, as one vector, so that all can be ranked together."""

from collections.abc import Collection

import torch
from torch import Tensor

from advbench.plugin import share_of


def shaped_like(weights: Collection[Tensor], values: Tensor) -> list[Tensor]:
    """Return views of the vector `values`, one in the shape of each weight."""
    parts = values.split([weight.numel() for weight in weights])
    return [part.view_as(weight) for part, weight in zip(parts, weights, strict=True)]


def highest(values: Tensor, share: float) -> Tensor:
    """Return True for the highest `share` of the values. Of equal ones the earlier wins, so all workers agree."""
    chosen = torch.zeros_like(values, dtype=torch.bool)
    chosen[values.argsort(descending=True, stable=True)[: share_of(share, len(values))]] = True
    return chosen


def confine_gradients(weights: Collection[Tensor], is_chosen: Tensor) -> None:
    """Zero the weights' gradients wherever the vector `is_chosen` is False."""
    for weight, mask in zip(weights, shaped_like(weights, is_chosen), strict=True):
        if weight.grad is not None:
            weight.grad.mul_(mask)
