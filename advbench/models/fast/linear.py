"""Matrix products through oneDNN.

torch sends those in float32 to MKL, which leaves AVX-512 unused on AMD processors. Without AVX-512, MKL is the
faster of the two. The operators used here are private to torch, so they are tried once, and plain torch serves wherever
they are missing or disagree with it.
"""

from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from advbench.models.probes import is_hooked

_TYPICAL_ROWS = 1024
_TYPES = (torch.float32, torch.bfloat16)
_HAS_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
# Older torch does not name the processor.
_CAPABILITIES: dict[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()
_IS_INTEL = "Intel" in _CAPABILITIES.get("cpu_name", "")


def _product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    result: Tensor = torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    return result


@cache
def _onednn_works() -> bool:
    x = torch.linspace(-1, 1, 256).reshape(16, 16)
    try:
        weight = torch.ops.mkldnn._reorder_linear_weight(x, _TYPICAL_ROWS)
        return torch.allclose(_product(x, weight, x[0]), functional.linear(x, x, x[0]), atol=1e-4)
    except (AttributeError, RuntimeError):
        return False


def _suits_onednn(weight: Tensor) -> bool:
    return _HAS_AVX512 and weight.device.type == "cpu" and weight.dtype in _TYPES and _onednn_works()


class FrozenLinear:
    """Linear `layers` that share an input, as one product, for inference."""

    def __init__(self, *layers: nn.Linear) -> None:
        weights = [layer.weight.detach() for layer in layers]
        self._weight = torch.cat(weights) if len(weights) > 1 else weights[0]
        self._bias = torch.cat([layer.bias.detach() for layer in layers])
        self._onednn = _suits_onednn(self._weight)
        if self._onednn:
            self._weight = torch.ops.mkldnn._reorder_linear_weight(self._weight, _TYPICAL_ROWS)

    def __call__(self, x: Tensor) -> Tensor:
        return (_product if self._onednn else functional.linear)(x, self._weight, self._bias)

    def then_gelu(self, x: Tensor) -> Tensor:
        """Return the GELU of the product with the rows `x`."""
        if not self._onednn:
            return functional.gelu(self(x))
        result: Tensor = torch.ops.mkldnn._linear_pointwise(x, self._weight, self._bias, "gelu", [], "none")
        return result


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _product(x, weight, bias)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        for_x, for_weight, for_bias = ctx.needs_input_grad
        return (
            _product(gradient, weight.t()) if for_x else None,
            _product(gradient.t(), x.t()) if for_weight else None,
            gradient.sum(0) if for_bias else None,
        )


class _OnednnLinear(nn.Linear):
    """Stands in for a layer, and shares its weights."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__(layer.in_features, layer.out_features, device="meta")
        self.weight, self.bias = layer.weight, layer.bias
        self.train(layer.training)

    def forward(self, input: Tensor) -> Tensor:
        if torch.is_autocast_enabled("cpu") or not _suits_onednn(self.weight):
            return super().forward(input)
        rows: Tensor = _Product.apply(input.reshape(-1, self.in_features), self.weight, self.bias)
        return rows.view(*input.shape[:-1], self.out_features)


def speed_up_linear_layers(model: nn.Module) -> None:
    """Send the products of `model`'s linear layers through oneDNN, in training too.

    Its weights cannot be reordered once and for all. With such weights MKL is the faster on Intel's processors.
    """
    if _IS_INTEL:
        return
    for parent in list(model.modules()):
        for name, layer in list(parent.named_children()):
            if type(layer) is nn.Linear and not is_hooked(layer):
                setattr(parent, name, _OnednnLinear(layer))
