"""`advbench doctor`."""

import os
import platform
import tempfile
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import Annotated

from typer import Exit, Option

from advbench.core.errors import InputError, describe
from advbench.messages.escaping import printable

_PACKAGES = ("advbench", "torch", "transformers", "textattack", "ray", "mlflow")


class _NotDownloaded(Exception):
    pass


class _Unused(Exception):
    """Runs work, but more slowly than they could."""


def doctor(
    download: Annotated[bool, Option("--download", help="Fetch every model that built-in defaults use.")] = False,
    model: Annotated[list[str] | None, Option(metavar="NAME", help="A further model to check or fetch.")] = None,
    dataset: Annotated[list[str] | None, Option(metavar="NAME", help="A further data set to load and cache.")] = None,
) -> None:
    """Check the installation and the resources. With --download, later runs work offline."""
    from advbench.data.catalog import DEFAULT_DATASET
    from advbench.models.source import MPNET

    checks: dict[str, Callable[[], str]] = {
        "versions": lambda: ", ".join(
            [f"Python {platform.python_version()}", *(f"{p} {version(p)}" for p in _PACKAGES)]
        ),
        "device": _device,
        "this folder": _writable,
        "plugins": _plugins,
        **{f"data {name}": partial(_dataset, name) for name in (DEFAULT_DATASET, *(dataset or ()))},
        **{
            f"model {name}": partial(_model, name, download)
            for name in ("minilm", "bert", "distilbert", MPNET, *(model or ()))
        },
        "attacks": _attacks,
    }
    failed = False
    for name, check in checks.items():
        try:
            status, detail = "ok", check()
        except _NotDownloaded:
            status, detail = "absent", "the first run that needs it downloads it, as does `advbench doctor --download`"
        except _Unused as note:
            status, detail = "note", str(note)
        except Exception as error:
            status, detail, failed = "FAILED", str(error) if isinstance(error, InputError) else describe(error), True
        print(printable(f"{status:7}{name}: {detail}"), flush=True)
    if failed:
        raise Exit(1)


def _device() -> str:
    import torch

    from advbench.models.devices import usable_gpus, why_no_gpu

    threads = f"{torch.get_num_threads()} of {os.cpu_count()} CPU threads"
    if reason := why_no_gpu():
        raise _Unused(f"{threads}. {reason}")
    for index in range(usable_gpus()):
        # A torch that has no kernels for a GPU fails only here.
        torch.ones(1, device=f"cuda:{index}").sum().item()
    gpus = [torch.cuda.get_device_name(index) for index in range(usable_gpus())]
    return ", ".join([threads, *(gpus or ["no CUDA device"])])


def _writable() -> str:
    with tempfile.TemporaryFile(dir="."):
        return "results and mlflow.db can be written here"


def _plugins() -> str:
    from advbench.core.registry import ATTACKS, DEFENSES

    return ", ".join(f"{len([r.load(name) for name in r.names()])} {r.kind}s" for r in (DEFENSES, ATTACKS))


def _dataset(name: str) -> str:
    from advbench.core.settings import DataSettings
    from advbench.data.load import load_dataset

    data = load_dataset(name, None, None, DataSettings())
    return f"{len(data.train)} train, {len(data.validation)} validation, {len(data.evaluation)} evaluation"


def _model(name: str, download: bool) -> str:
    from advbench.models.source import find_model, is_at_hand

    if not (download or is_at_hand(name)):
        raise _NotDownloaded
    return find_model(name).stamp


def _attacks() -> str:
    from advbench.core.contracts import Attack
    from advbench.core.registry import ATTACKS, STANDARD_ATTACKS
    from advbench.models.source import is_at_hand

    names = STANDARD_ATTACKS if is_at_hand("minilm") and is_at_hand("bert") else ("deepwordbug",)
    for name in (*names, "pwws"):
        attack = ATTACKS.load(name)()
        assert isinstance(attack, Attack)
        attack.prepare("cpu")
    return f"{', '.join(names)} and pwws have their resources"
