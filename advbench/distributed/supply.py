"""What a cluster's nodes can hold, now and once its autoscaler has added all that it may."""

import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import ray
import yaml
from ray.exceptions import NodeDiedError, TaskUnschedulableError, WorkerCrashedError

from advbench.distributed.transport import on_node
from advbench.messages.progress import log

Resources = dict[str, float]


@dataclass(frozen=True)
class Share:
    """What one worker gets."""

    cpus: int
    gpus: float
    threads: int


@dataclass(frozen=True)
class Supply:
    """The resources that a run can count on."""

    launchable: tuple[Resources, ...] = ()
    """The nodes of the cluster at its largest."""
    with_gpus: bool = True

    def total(self, resource: str) -> int:
        """Return the most of `resource`, such as "CPU", that the cluster has now or may have."""
        if resource == "GPU" and not self.with_gpus:
            return 0
        return int(max(sum(node.get(resource, 0) for node in nodes) for nodes in (_present(), self.launchable)))

    def room_for(self, share: Share) -> int:
        """Return how many workers with this `share` the cluster could hold."""
        if share.gpus and not self.with_gpus:
            return 0
        return max(room_now(share), _fitting(self.launchable, share))


def room_now(share: Share) -> int:
    """Return how many workers with this `share` the running nodes could hold."""
    return _fitting(_present(), share)


def launchable_nodes() -> tuple[Resources, ...]:
    """Return the resources of each node of the cluster at its largest, as far as its cluster file gives them."""
    config = _cluster_file()
    kinds, most = config.get("available_node_types", {}), config.get("max_workers", 0)
    head = [kind.get("resources", {}) for name, kind in kinds.items() if name == config.get("head_node_type")]
    workers = [kind.get("resources", {}) for kind in kinds.values() for _ in range(kind.get("max_workers", 0))]
    workers.sort(key=lambda node: (node.get("GPU", 0), node.get("CPU", 0)), reverse=True)
    return (*head, *workers[:most])


def await_nodes(timeout: float) -> None:
    """Wait until all the nodes that the cluster file asks for have joined, or the head is `timeout` seconds old.

    `ray up` returns as soon as the head runs, which then takes minutes to set up the others.
    """
    wanted = 1 + sum(kind.get("min_workers", 0) for kind in _cluster_file().get("available_node_types", {}).values())
    if len(_alive()) >= wanted:
        return
    session = ray.get_runtime_context().get_session_name()
    deadline = datetime.strptime(session[:27], "session_%Y-%m-%d_%H-%M-%S").timestamp() + timeout
    if time.time() < deadline:
        log.info("Waiting for the cluster's nodes: %d of %d have joined.", len(_alive()), wanted)
    while (joined := len(_alive())) < wanted and time.time() < deadline:
        time.sleep(1)
    if joined < wanted:
        log.warning("Only %d of the cluster's %d nodes are running. `ray monitor FILE` says why.", joined, wanted)


def nodes_without_cuda() -> list[str]:
    """Return the names of the nodes where Ray counts a GPU that torch cannot use, as under a CPU build of torch."""
    # One call for each process, since asking fixes which GPUs a process sees.
    ask = ray.remote(num_cpus=0, max_calls=1)(_has_cuda)
    nodes = [node for node in _alive() if node["Resources"].get("GPU")]
    answers = [ask.options(**on_node(node["NodeID"])).remote() for node in nodes]
    lacking = []
    for node, answer in zip(nodes, answers, strict=True):
        # A node that is lost meanwhile will get no worker.
        with suppress(NodeDiedError, TaskUnschedulableError, WorkerCrashedError):
            if not ray.get(answer):
                lacking.append(node["NodeManagerHostname"])
    return lacking


def _cluster_file() -> dict[str, Any]:
    """The copy that `ray up` leaves on the head. Ray's autoscalers tell no driver what is in it."""
    path = Path.home() / "ray_bootstrap_config.yaml"
    return yaml.safe_load(path.read_text(encoding="utf-8")) if path.is_file() else {}


def _has_cuda() -> bool:
    import torch

    return torch.cuda.is_available()


def _alive() -> list[dict[str, Any]]:
    return [node for node in ray.nodes() if node["Alive"]]


def _present() -> list[Resources]:
    return [node["Resources"] for node in _alive()]


def _fitting(nodes: Iterable[Resources], share: Share) -> int:
    def on(node: Resources) -> int:
        by_cpus = int(node.get("CPU", 0) // share.cpus)
        return min(by_cpus, int(node.get("GPU", 0)) * int(1 / share.gpus + 1e-6)) if share.gpus else by_cpus

    return sum(map(on, nodes))
