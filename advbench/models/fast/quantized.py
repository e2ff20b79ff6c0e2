"""Matrix products in 8 bits, for guesses that the real model then checks.

Every scale is fixed once, so a text's result does not depend on the texts beside it in a batch.
"""

from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional

_TYPICAL_ROWS = 1024
_TOP = 255
# Without VNNI a processor adds two products in 16 bits, which 7 bits of weight cannot overflow.
_LARGEST_WEIGHT = 63
# A few channels are far wider than the rest and keep their own range. The rest share one, with room for unseen texts.
_USUAL_CHANNELS, _HEADROOM = 0.99, 1.3
_LEAST_GELU = -0.171


class QuantizedLinear:
    """Linear `layers` that share an input, as one product in 8 bits.

    Its first call shows it the range of its inputs, so make that one on typical texts.
    """

    def __init__(self, *layers: nn.Linear) -> None:
        self._layers = layers
        self._is_fitted = False

    def __call__(self, x: Tensor) -> Tensor:
        return self._product(x, "none", "")

    def then_gelu(self, x: Tensor) -> Tensor:
        """Return the GELU of the product with the rows `x`."""
        return self._product(x, "gelu", "none")

    def _product(self, x: Tensor, then: str, variant: str) -> Tensor:
        if not self._is_fitted:
            self._fit(x)
        levels = torch.addcmul(self._offset, x, self._gain).clamp_(0, _TOP).to(torch.uint8)
        result: Tensor = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, 0, self._weight, self._scales, self._zeros, self._bias, 1.0, 0, x.dtype, then, [], variant
        )
        return result

    def _fit(self, x: Tensor) -> None:
        weight = torch.cat([layer.weight.detach() for layer in self._layers])
        bias = torch.cat([layer.bias.detach() for layer in self._layers])
        low, high, mean = x.amin(0), x.amax(0), x.mean(0)
        span = (high - low).clamp_min((high - low).quantile(_USUAL_CHANNELS) + 1e-6) * _HEADROOM
        start = torch.full_like(low, _LEAST_GELU) if low.min() >= _LEAST_GELU else (low + high - span) / 2
        self._gain = _TOP / span
        # Most of a GELU's outputs are 0, which must fall on a level. The half makes the cast round.
        zero = (-start * self._gain).ceil()
        self._offset = zero + 0.5
        scaled = weight / self._gain
        self._scales = scaled.abs().amax(1).clamp_min(1e-12) / _LARGEST_WEIGHT
        levels = (scaled / self._scales[:, None]).round()
        # The bias takes up what rounding the weights does to the mean input.
        self._bias = bias + weight @ mean - self._scales * (levels @ (mean * self._gain + zero))
        self._weight = torch.ops.onednn.qlinear_prepack(levels.to(torch.int8), [_TYPICAL_ROWS, weight.shape[1]])
        self._zeros = torch.zeros(len(weight), dtype=torch.int64)
        self._is_fitted = True


@cache
def has_fast_8_bits() -> bool:
    """Return whether this processor and torch have 8-bit products. The operators are private, so they are tried once.

    The processor's instructions decide, and not a timing, which would let the load on a machine change a record.
    """
    if torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        return False
    x, layer = torch.linspace(-1, 1, 1024).reshape(32, 32), nn.Linear(32, 32, device="meta")
    layer.weight, layer.bias = nn.Parameter(x.t() / 8), nn.Parameter(x[0])
    try:
        with torch.inference_mode():
            return torch.allclose(QuantizedLinear(layer).then_gelu(x), functional.gelu(layer(x)), atol=0.1)
    except (AttributeError, RuntimeError):
        return False
