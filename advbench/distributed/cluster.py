"""Starting or joining Ray, and working out what its nodes can hold."""

import importlib
import os
import socket
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

import ray

from advbench.core.dependence import OWN_PACKAGES
from advbench.core.errors import InputError, describe
from advbench.core.settings import RunSettings
from advbench.distributed.local import QUIET, own_ray
from advbench.distributed.supply import Share, Supply, await_nodes, launchable_nodes, nodes_without_cuda, room_now
from advbench.distributed.transport import Transport, is_importable, open_transport
from advbench.messages.progress import log

_ANSWER_SECONDS = 5
_SETTINGS_FRAME = b"\x04"
_CPUS_PER_WORKER_BY_DEFAULT = 4


@dataclass(frozen=True)
class Cluster:
    """A connected Ray: how many workers a run has there, and what each gets."""

    transport: Transport
    supply: Supply
    workers: int
    train_workers: int
    attack_share: Share
    train_share: Share
    timeout: float
    is_own: bool
    """Whether we started it, on this machine alone."""


@contextmanager
def connect(
    address: str | None, workers: int | None, settings: RunSettings, modules: Sequence[str]
) -> Iterator[Cluster]:
    """Yield the cluster at `address`, divided among `workers`; with no address, a Ray that lasts for the block.

    `modules` name the run's plugins, whose code is sent to the nodes. A Ray that the calling program has started is
    used as it is. Raises `InputError` if the cluster cannot be joined or can never hold the workers.
    """
    if settings.device.startswith("cuda:"):
        raise InputError("Ray assigns the GPUs. Use --set device=cuda, and CUDA_VISIBLE_DEVICES to choose among them.")
    is_own = address is None and not ray.is_initialized()
    with ExitStack() as stack:
        if is_own:
            log.info("Starting Ray on this machine.")
            stack.enter_context(own_ray(max(workers or 1, settings.train_workers or 1)))
        elif address is not None and not ray.is_initialized():
            stack.callback(ray.shutdown)
            _join(address, modules)
        if not is_own:
            await_nodes(settings.cluster_timeout)
        supply = Supply(() if is_own else launchable_nodes(), _may_use_gpus(settings.device))
        division = _divide(supply, workers or (1 if is_own else None), settings, is_own)
        yield Cluster(stack.enter_context(open_transport()), supply, *division, settings.cluster_timeout, is_own)


def require_answer(address: str) -> None:
    """Raise `InputError` unless a head answers at `address`. Ray itself retries a silent one for many minutes."""
    if address == "auto":
        from ray._private.services import canonicalize_bootstrap_address

        try:
            address = canonicalize_bootstrap_address(address)
        except ConnectionError:
            raise InputError(
                "No Ray runs on this machine. Start one, or give --workers in place of --address."
            ) from None
    try:
        parts = urlsplit(f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not (host and port):
        raise InputError(
            f"Cannot join '{address}'. Run this on a node of the cluster, with --address auto or HOST:PORT."
        )
    try:
        # The head speaks gRPC, whose servers open with an HTTP/2 frame of settings.
        with socket.create_connection((host, port), _ANSWER_SECONDS) as connection:
            answers = connection.recv(9)[3:4] == _SETTINGS_FRAME
    except OSError:
        answers = False
    if not answers:
        raise InputError(f"No Ray answers at {address} within {_ANSWER_SECONDS:g} s. Give the head's port, often 6379.")


def code_to_send(modules: Sequence[str]) -> list[str]:
    """Return the files and folders of advbench and of `modules`, for the nodes.

    What has none, such as a notebook's code, travels inside each task.
    """
    packages = {name.partition(".")[0] for name in (*OWN_PACKAGES, *modules)} - sys.stdlib_module_names
    found = [importlib.import_module(name) for name in sorted(packages) if is_importable(name)]
    paths = (str(path) for module in found for path in getattr(module, "__path__", None) or [module.__file__])
    # A package without __init__.py lists its folder once for each time that it is on the search path.
    return list(dict.fromkeys(paths))


def _join(address: str, modules: Sequence[str]) -> None:
    require_answer(address)
    try:
        ray.init(address, runtime_env={"py_modules": code_to_send(modules)}, **QUIET)
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise InputError(
            f"Cannot join the Ray at {address} ({describe(error)}). "
            "Run this on one of its nodes, with its versions of Python and Ray."
        ) from error


def _may_use_gpus(device: str) -> bool:
    if device == "cpu":
        return False
    if lacking := ", ".join(sorted(set(nodes_without_cuda()))):
        cause = f"Ray counts a GPU on {lacking}, but torch cannot use CUDA there"
        if device == "cuda":
            raise InputError(f"{cause}. Run `advbench doctor` there, or use --set device=cpu.")
        log.warning("%s, so all workers use CPUs. `advbench doctor` says why.", cause)
    return not lacking


def _divide(supply: Supply, workers: int | None, settings: RunSettings, is_own: bool) -> tuple[int, int, Share, Share]:
    """The numbers of attack and training workers, and the share of each."""
    cpus, gpus = supply.total("CPU"), supply.total("GPU")
    workers = workers or gpus or max(1, cpus // _CPUS_PER_WORKER_BY_DEFAULT)
    train_workers = settings.train_workers or min(workers, gpus or workers)
    wants_gpus = gpus > 0 or settings.device == "cuda"
    attack_gpus = settings.attack_gpus
    if attack_gpus is None:
        # Ray keeps four decimals of a resource.
        attack_gpus = (10_000 // -(-workers // (gpus or workers))) / 10_000 if wants_gpus else 0
    attack_share = _share(supply, workers, attack_gpus, is_own)
    train_share = _share(supply, train_workers, int(wants_gpus), is_own)
    places = ["GPUs" if share.gpus else "CPUs" for share in (attack_share, train_share)]
    log.info("Workers: %d for attacks on %s, and %d for training on %s", workers, places[0], train_workers, places[1])
    return workers, train_workers, attack_share, train_share


def _share(supply: Supply, count: int, gpus: float, is_own: bool) -> Share:
    if supply.room_for(Share(1, gpus, 1)) < count:
        raise InputError(
            f"The cluster can never hold {count} workers with a CPU and {gpus:g} GPUs each: it has at most "
            f"{supply.total('CPU')} CPUs and {supply.total('GPU')} usable GPUs. "
            "Lower --workers, train_workers or attack_gpus, or add nodes."
        )
    if is_own:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        limit = os.environ.get("OMP_NUM_THREADS", "")
        return Share(1, gpus, max(1, min(cores // count, int(limit) if limit.isdecimal() else cores)))
    cpus = 1
    while not gpus and room_now(Share(cpus + 1, 0, 1)) >= count:
        cpus += 1
    return Share(cpus, gpus, cpus)
