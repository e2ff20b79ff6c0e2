"""Gradient ascent on a perturbation of the word embeddings. Norms are those of each example's whole matrix."""

from torch import Tensor

from advbench.plugin import Padded


def _norms(matrices: Tensor) -> Tensor:
    norms: Tensor = matrices.flatten(1).norm(dim=1).clamp(min=1e-20)
    return norms[:, None, None]


def start_scale(batch: Padded, width: int, size: float) -> Tensor:
    """Return each example's factor for values in [-1, 1], so that a random start is as long for one as for another."""
    return (size / (batch.attention.sum(1) * width).sqrt())[:, None, None]


def shrinkage(offset: Tensor, radius: float) -> Tensor:
    """Return the factor that brings each example's offset within the radius."""
    return (radius / _norms(offset)).clamp(max=1)


def ascend(offset: Tensor, gradient: Tensor, step_size: float, radius: float | None) -> Tensor:
    """Return `offset` moved by `step_size` along the gradient, and brought back within `radius` if there is one."""
    # In half precision a scaled gradient may overflow. That step is skipped, but its loss must stay finite.
    gradient = gradient.float().nan_to_num(0, 0, 0)
    moved = offset.detach() + step_size * gradient / _norms(gradient)
    return moved if radius is None else moved * shrinkage(moved, radius)
