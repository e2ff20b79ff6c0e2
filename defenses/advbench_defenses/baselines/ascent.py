"""Gradient ascent on a perturbation of the word embeddings. Norms are those of each example's whole matrix."""

from torch import Tensor


def _norms(matrices: Tensor) -> Tensor:
    norms: Tensor = matrices.flatten(1).norm(dim=1).clamp(min=1e-20)
    return norms[:, None, None]


def ascend(offset: Tensor, gradient: Tensor, step_size: float, radius: float | None) -> Tensor:
    # In half precision a scaled gradient may overflow. That step is skipped, but its loss must stay finite.
    gradient = gradient.float().nan_to_num(0, 0, 0)
    moved = offset.detach() + step_size * gradient / _norms(gradient)
    return moved if radius is None else moved * (radius / _norms(moved)).clamp(max=1)
