"""A stand-in for a CUDA device. It is no GPU: its tensors lie in main memory, and the CPU computes them.

They say that they are on `cuda:0`, so code takes its CUDA branches. As on CUDA, they cannot be combined with the CPU's
tensors or read by numpy. It shows nothing of CUDA's kernels, memory, rounding or speed, and does not look inside a
backward pass. torch's own fake tensors hold no values, without which no attack can run.
"""

from collections import Counter
from contextlib import contextmanager
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode

DEVICE = torch.device("cuda", 0)

_MOVES = {"to", "cpu", "cuda", "type_as"}
_MAY_MIX = {"copy_", "__set__", "_has_compatible_shallow_copy_type", "_parse_to", "new_tensor", "view_as", "expand_as"}
_NO_SCALARS = {"stack", "cat"}


def _is_there(value):
    if isinstance(value, torch.Generator):
        return isinstance(value, _Generator)
    # The CPU's oneDNN tensors have no storage.
    return not value.is_mkldnn and getattr(value.untyped_storage(), "is_on_stand_in", False)


def _place(result):
    for tensor in _tensors(result):
        tensor.untyped_storage().is_on_stand_in = True
    return result


def _tensors(value):
    if isinstance(value, list | tuple):
        return [tensor for part in value for tensor in _tensors(part)]
    return [value] if isinstance(value, torch.Tensor) else []


class _Generator(torch.Generator):
    """One that was asked for on the device."""


class _Generators(type):
    def __call__(cls, device="cpu", real=torch.Generator):
        return _Generator() if torch.device(device).type == "cuda" else real()

    def __instancecheck__(cls, value, real=torch.Generator):
        return isinstance(value, real)


class _StandIn(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.calls = Counter()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), function.__name__
        if name in _MOVES:
            return self._move(name, args, kwargs)
        given = _tensors((*args, *kwargs.values()))
        is_there = any(map(_is_there, given))
        if is_there and name == "__get__":
            lies = {"device": DEVICE, "is_cuda": True, "is_cpu": False}
            if (attribute := getattr(function.__self__, "__name__", "")) in lies:
                return lies[attribute]
        if name in _MAY_MIX:
            result = function(*args, **kwargs)
            return _place(result) if name == "new_tensor" and _is_there(args[0]) else result
        if is_there:
            self.calls[name] += 1
            self._refuse_mix(name, args, given)
        if kwargs.get("device") is not None and torch.device(kwargs["device"]).type != "meta":
            is_there, kwargs["device"] = torch.device(kwargs["device"]).type == "cuda", "cpu"
            if name in ("as_tensor", "asarray") and given and _is_there(given[0]) != is_there:
                args = (args[0].clone(), *args[1:])
        if kwargs.get("generator") is not None and _is_there(kwargs["generator"]) != is_there:
            raise RuntimeError(f"{name}: the generator is on another device than the tensor")
        result = function(*args, **kwargs)
        return _place(result) if is_there else result

    def _refuse_mix(self, name, args, given):
        if name in ("numpy", "__array__"):
            raise TypeError("can't convert a tensor on the stand-in device to numpy")
        if name in ("__getitem__", "__setitem__") and _is_there(args[0]):
            # The CPU's tensors may index, and may be copied into a slice.
            given = _tensors(args[2:]) if _tensors(args[1]) else []
        if any(not _is_there(tensor) and (tensor.ndim or name in _NO_SCALARS) for tensor in given):
            raise RuntimeError(f"{name}: expected all tensors to be on the same device, but found cuda:0 and cpu")

    def _move(self, name, args, kwargs):
        tensor, *rest = args
        copy = kwargs.pop("copy", False)
        device, dtype, *_ = torch._C._nn._parse_to(*([name] if name in ("cpu", "cuda") else rest), **kwargs)
        if device is not None and device.type == "meta":
            return tensor.to(*rest, **kwargs)
        if like := _tensors(rest):
            goes_there = _is_there(like[0])
        else:
            goes_there = _is_there(tensor) if device is None else device.type == "cuda"
        moved = tensor.to(dtype=dtype or tensor.dtype, copy=copy or goes_there != _is_there(tensor))
        return _place(moved) if goes_there else moved


@contextmanager
def stand_in_device():
    """Within this, "cuda" is the stand-in. Yields the number of calls on it, by the name of torch's function."""

    def on_cpu(autocast):
        return lambda self, device_type, *rest, **options: autocast(self, "cpu", *rest, **options)

    with (
        mock.patch("advbench.models.devices.usable_gpus", lambda: 1),
        mock.patch("torch.cuda.is_bf16_supported", lambda *_, **__: True),
        mock.patch("torch.autocast.__init__", on_cpu(torch.autocast.__init__)),
        mock.patch("torch.Generator", _Generators("Generator", (), {})),
        _StandIn() as mode,
    ):
        yield mode.calls
