"""Dropout that depends on the example and the step, and not on the batch that the example is in.

It makes training the same on any number of workers. It is also faster on a CPU, since nothing is drawn per value:
each example reads a window of one large random mask, from an offset of its own.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

_OFFSETS = 2**21
# Fixed strides keep a value's place in the window independent of the padded length.
_ATTENTION_STRIDES = (2**16 + 1, 257, 1)


class ExampleDropout:
    """Takes the place of the dropout layers of `model`. Set `rngs` to a stream for each example before a step."""

    def __init__(self, model: nn.Module) -> None:
        self.rngs: Sequence[np.random.Generator] = ()
        self._masks: dict[float, Tensor] = {}
        self._replaced = [
            (parent, name, child)
            for parent in model.modules()
            for name, child in parent.named_children()
            if type(child) is nn.Dropout and 0 < child.p < 1
        ]
        for parent, name, child in self._replaced:
            setattr(parent, name, _Layer(child.p, self))

    def remove(self) -> None:
        """Put the model's own layers back."""
        for parent, name, child in self._replaced:
            setattr(parent, name, child)

    def apply(self, x: Tensor, p: float) -> Tensor:
        """Return `x` with a share `p` of its values dropped, and the others scaled up."""
        # Not every tensor has a row for each example: DeBERTa drops relative positions, for one.
        if len(x) != len(self.rngs) or x.ndim not in (2, 3, 4):
            return nn.functional.dropout(x, p)
        strides = _ATTENTION_STRIDES if x.ndim == 4 else (x.shape[-1], 1)[3 - x.ndim :]
        mask = self._mask(
            p, _OFFSETS + sum(size * stride for size, stride in zip(x.shape[1:], strides, strict=True)), x
        )
        windows = [mask.as_strided(x.shape[1:], strides, int(rng.integers(_OFFSETS))) for rng in self.rngs]
        return x * torch.stack(windows)

    def _mask(self, p: float, size: int, like: Tensor) -> Tensor:
        if p not in self._masks or len(self._masks[p]) < size:
            # A longer mask starts with the shorter one.
            kept = np.random.default_rng(0).random(size + _OFFSETS, np.float32) >= p
            self._masks[p] = torch.from_numpy(kept).to(like.device, torch.float32) / (1 - p)
        return self._masks[p]


class _Layer(nn.Dropout):
    def __init__(self, p: float, source: ExampleDropout) -> None:
        super().__init__(p)
        self._source = source

    def forward(self, input: Tensor) -> Tensor:
        return self._source.apply(input, self.p).to(input.dtype) if self.training else input
