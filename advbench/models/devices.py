"""The one place that chooses a device, and that says why a GPU is not used."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

import torch

from advbench.core.errors import InputError, describe
from advbench.messages.progress import log

_NVIDIA_SMI_SECONDS = 20
_automatic: ContextVar[str] = ContextVar("automatic", default="auto")


def choose_device(name: str) -> torch.device:
    """Return the device that `name` stands for: auto, cpu, cuda or cuda:N. One that is absent is an `InputError`.

    Noise is drawn on the model's device, so a seed gives other draws on a GPU.
    """
    name = _automatic.get() if name == "auto" else name
    if name == "auto":
        return _best_device()
    kind, _, index = name.partition(":")
    if name != "cpu" and not (kind == "cuda" and (index or "0").isdigit()):
        raise InputError(f"Unknown device '{name}'. Use auto, cpu, cuda or cuda:N.")
    count = usable_gpus() if kind == "cuda" else 0
    if kind == "cuda" and int(index or 0) >= count:
        reason = f" {why}" if (why := why_no_gpu()) else ""
        raise InputError(f"torch can use {count} CUDA devices, so no '{name}'. Use --set device=cpu.{reason}")
    return torch.device(name)


@contextmanager
def running_on(name: str) -> Iterator[None]:
    """Make "auto" mean the device `name` within the block. A defense of a black box knows no other name."""
    token = _automatic.set(name)
    try:
        yield
    finally:
        _automatic.reset(token)


def usable_gpus() -> int:
    """Return how many GPUs torch can use. Its own count includes those under a driver that is too old."""
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def why_no_gpu() -> str | None:
    """Return the cause and the mend, if the machine has a GPU and torch can use none."""
    if usable_gpus():
        return None
    if torch.backends.mps.is_available():
        return "Apple's GPU is not used: advbench runs on CUDA or on the CPU."
    if (listed := _nvidia_gpu()) is None:
        return None
    if torch.version.cuda is None:
        return f"{listed} is not used: torch {torch.__version__} is built without CUDA. Install a CUDA build of torch."
    try:
        torch.cuda.init()
        cause = "torch finds no device"
    except (RuntimeError, AssertionError) as error:
        cause = describe(error)
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None and "driver" not in cause:
        return f"{listed} is not used: CUDA_VISIBLE_DEVICES='{visible}' hides it. Unset that variable."
    return (
        f"{listed} is not used: this torch needs a driver for CUDA {torch.version.cuda} ({cause}). "
        "Update the driver, or install a torch that is built for the CUDA version which nvidia-smi shows."
    )


@contextmanager
def explaining_out_of_memory(work: str, mend: str) -> Iterator[None]:
    """Turn a lack of memory in the block into an `InputError` that names the `work` and the `mend`."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # On a CPU, torch raises a plain RuntimeError.
        if not (isinstance(error, MemoryError | torch.OutOfMemoryError) or "DefaultCPUAllocator" in str(error)):
            raise
        raise InputError(f"{work} ran out of memory ({describe(error)}). {mend}") from error


@cache
def _best_device() -> torch.device:
    if usable_gpus():
        return torch.device("cuda")
    # Whoever hides the GPUs, as Ray does from a worker that has none, means to.
    if os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1") and _nvidia_gpu():
        log.warning("%s", why_no_gpu())
    return torch.device("cpu")


def _nvidia_gpu() -> str | None:
    if (program := shutil.which("nvidia-smi")) is None:
        return None
    query = [program, "--query-gpu=name,driver_version", "--format=csv,noheader"]
    try:
        listing = subprocess.run(query, capture_output=True, text=True, timeout=_NVIDIA_SMI_SECONDS, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return None
    name, _, driver = listing.partition("\n")[0].rpartition(", ")
    return f"{name} (driver {driver})" if name else None
