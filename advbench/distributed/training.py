"""The one training loop, on Ray Train's workers."""

import io
import logging
import os
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager, redirect_stderr
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from threading import Thread
from typing import Any

import ray
import ray.train
import torch
from ray.exceptions import RayError
from ray.train.backend import Backend
from ray.train.torch import TorchConfig, TorchTrainer, get_device

from advbench.core.errors import InputError, describe
from advbench.distributed.cluster import Cluster
from advbench.distributed.local import LOOPBACK, interface_of
from advbench.distributed.supply import Share
from advbench.distributed.transport import Transport
from advbench.messages.progress import log
from advbench.training.group import Group
from advbench.training.task import TrainingTask

_TRIES = 4
_RECOUNT_SECONDS = 5


@dataclass(frozen=True)
class _Order:
    transport: Transport
    task: Any
    """A reference to the packed task."""
    folder: Path
    checkpoint: Path
    threads: int
    channel: str
    log_level: int
    is_terminal: bool

    def read(self) -> bytes | None:
        content: bytes | None = ray.get(self.transport.depot.read.remote(self.checkpoint))
        return content

    def write(self, content: bytes) -> None:
        ray.get(self.transport.depot.write.remote(self.checkpoint, content))


class _DriversTerminal(io.StringIO):
    def __init__(self, order: _Order) -> None:
        super().__init__()
        self._order = order

    def isatty(self) -> bool:
        return self._order.is_terminal

    def write(self, text: str) -> int:
        ray.get(self._order.transport.depot.say.remote(self._order.channel, text))
        return len(text)


class _PeerLostError(Exception):
    pass


@contextmanager
def _among_peers() -> Iterator[None]:
    """When one worker dies, torch gives the others a plain RuntimeError."""
    try:
        yield
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:
        raise _PeerLostError(describe(error)) from error


class _Peers(Group):
    def total(self, value: torch.Tensor) -> torch.Tensor:
        with _among_peers():
            return super().total(value)

    def sum_gradients(self, weights: Sequence[torch.Tensor]) -> None:
        with _among_peers():
            super().sum_gradients(weights)


def train_on(cluster: Cluster, task: TrainingTask, folder: Path, checkpoint: Path) -> None:
    """Run `task` on the workers of `cluster`, and write the model to the driver's `folder`.

    After a loss it goes on from the file `checkpoint`, with the workers that still fit. Their number changes no result.
    """
    packed, share = ray.put(cluster.transport.pack(task)), cluster.train_share
    shown = uuid.uuid4().hex, log.getEffectiveLevel(), sys.stderr.isatty()
    order = _Order(cluster.transport, packed, folder, checkpoint, share.threads, *shown)
    for tries_left in reversed(range(_TRIES)):
        workers = _await_room(cluster, min(cluster.train_workers, task.settings.batch_size))
        try:
            _relaying(order, partial(_fit, order, share, workers))
        except ray.train.TrainingFailedError as error:
            if refusal := ray.get(cluster.transport.depot.heard.remote(f"{order.channel} refusal")):
                raise InputError(refusal.splitlines()[0]) from None
            if fault := ray.get(cluster.transport.depot.heard.remote(f"{order.channel} fault")):
                raise RuntimeError(f"Training failed on a worker ({fault.splitlines()[0]})") from error
            if not tries_left:
                raise
            log.warning("Training lost a worker (%s). It goes on from its last checkpoint.", describe(error))
        else:
            return


def _await_room(cluster: Cluster, wanted: int) -> int:
    """Return how many workers have room. Ray Train would wait for ever. Asking also wakes an autoscaler."""
    share, deadline = cluster.train_share, time.monotonic() + cluster.timeout

    def fitting() -> int:
        return max(1, min(wanted, cluster.supply.room_for(share)))

    while True:
        workers = fitting()
        group = ray.util.placement_group([{"CPU": share.cpus, "GPU": share.gpus}] * workers)
        try:
            # Ray goes on counting a node for some seconds after its death.
            while fitting() == workers:
                if group.wait(min(_RECOUNT_SECONDS, cluster.timeout)):
                    return workers
                if time.monotonic() > deadline:
                    raise InputError(
                        f"The cluster freed no room for {workers} training workers in {cluster.timeout:g} s. "
                        "See `ray status`; then lower train_workers or raise cluster_timeout."
                    )
        finally:
            ray.util.remove_placement_group(group)


def _relaying(order: _Order, work: Callable[[], None]) -> None:
    """On another thread, also because on the main one Ray Train answers Ctrl-C with exit code 0."""
    done: Future[None] = Future()

    def run() -> None:
        try:
            work()
            done.set_result(None)
        except BaseException as error:
            done.set_exception(error)

    Thread(target=run, daemon=True).start()
    is_running = True
    while is_running:
        is_running = not wait([done], timeout=0.2).done
        print(ray.get(order.transport.depot.heard.remote(order.channel)), end="", file=sys.stderr, flush=True)
    done.result()


def _fit(order: _Order, share: Share, workers: int) -> None:
    logging.getLogger("ray.train").setLevel(logging.ERROR)
    resources = {"CPU": share.cpus} | ({"GPU": share.gpus} if share.gpus else {})
    with tempfile.TemporaryDirectory() as storage:
        meeting = Path(storage, "meeting") if ray.util.get_node_ip_address() == LOOPBACK else None
        TorchTrainer(
            lambda: _work(order, meeting),
            torch_config=_MeetingInFile() if meeting else _MeetingOnNetwork(),
            scaling_config=ray.train.ScalingConfig(
                num_workers=workers, use_gpu=bool(share.gpus), resources_per_worker=resources
            ),
            run_config=ray.train.RunConfig(
                name=f"advbench-{uuid.uuid4().hex[:8]}",
                storage_path=storage,
                # By default it asks for the same workers without end, even if their node is gone.
                failure_config=ray.train.FailureConfig(controller_failure_limit=0),
            ),
        ).fit()


def _work(order: _Order, meeting: Path | None) -> None:
    context, depot = ray.train.get_context(), order.transport.depot
    group = _Peers(context.get_world_rank(), context.get_world_size())
    torch.set_num_threads(order.threads)
    device = get_device()
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if meeting:
        backend = "nccl" if device.type == "cuda" else "gloo"
        store = torch.distributed.FileStore(str(meeting), group.size)
        torch.distributed.init_process_group(backend, store=store, rank=group.rank, world_size=group.size)
    terminal = _DriversTerminal(order)
    log.handlers, log.propagate = [logging.StreamHandler(terminal)], False
    log.setLevel(order.log_level if group.rank == 0 else logging.CRITICAL)
    with tempfile.TemporaryDirectory(dir=order.transport.scratch()) as folder, redirect_stderr(terminal):
        try:
            task = replace(order.transport.unpack(ray.get(order.task)), device=str(device))
            task.run(Path(folder), order, group)
        except (_PeerLostError, RayError):
            raise
        except InputError as refusal:
            ray.get(depot.say.remote(f"{order.channel} refusal", f"{refusal}\n"))
            raise
        except Exception as fault:
            # Another try would end the same way.
            ray.get(depot.say.remote(f"{order.channel} fault", f"{describe(fault)}\n"))
            raise
        for file in Path(folder).iterdir():
            ray.get(depot.write.remote(order.folder / file.name, file.read_bytes()))


class _NoMeeting(Backend):
    share_cuda_visible_devices = True


class _MeetingInFile(TorchConfig):
    """torch's usual rendezvous listens on every interface and asks DNS for a name. `_work` holds its own."""

    @property
    def backend_cls(self) -> type:
        return _NoMeeting


def _use_rays_network() -> None:
    if interface := interface_of(ray.util.get_node_ip_address()):
        os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)


class _OnRaysNetwork(TorchConfig().backend_cls):  # type: ignore[misc]
    def on_start(self, worker_group: Any, backend_config: TorchConfig) -> None:
        worker_group.execute(_use_rays_network)
        super().on_start(worker_group, backend_config)


class _MeetingOnNetwork(TorchConfig):
    """Left alone, torch listens at the address of its host's name, which Debian and Ubuntu make 127.0.1.1."""

    @property
    def backend_cls(self) -> type:
        return _OnRaysNetwork
