"""Actors that each keep a victim loaded and take one shard at a time."""

import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import ray
from ray.exceptions import OutOfMemoryError, RayActorError, RayTaskError

from advbench.core.errors import InputError, describe
from advbench.distributed.cluster import Cluster
from advbench.distributed.supply import Share
from advbench.distributed.transport import Transport
from advbench.evaluation.tasks import Task, Worker
from advbench.messages.progress import log

_TRIES = 4
_LOSSES = (RayActorError, OutOfMemoryError, ray.exceptions.ObjectLostError)


class _Evaluator:
    def __init__(self, transport: Transport, share: Share) -> None:
        import torch

        if not share.gpus:
            # Ray shows every GPU to an actor that asks for none, and libraries then take the first.
            os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
        torch.set_num_threads(share.threads)
        self._share = share
        self._transport = transport
        self._worker = Worker()

    def greet(self) -> None:
        """Returns once the actor has a place on a node."""

    def run(self, packed: bytes) -> list[Any]:
        task = self._transport.unpack(packed)
        if not self._share.gpus:
            task = replace(task, victim=replace(task.victim, device="cpu"))
        return list(self._worker.run(task))


@dataclass(eq=False)
class _Shard:
    index: int
    task: Task
    tries: int = 0


@dataclass(eq=False)
class _Seat:
    actor: Any
    call: Any
    """What it is busy with: a shard, or being placed. None if it is idle."""
    shard: _Shard | None = None
    victim: str | None = None


class Pool:
    """The attack workers of `cluster`, started as they are needed.

    A shard's results arrive all at once or not at all, so one that is redone cannot count twice.
    """

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._seats: list[_Seat] = []

    def run(self, tasks: Sequence[Task], shard_size: int) -> Iterator[tuple[int, list[Any]]]:
        """Cut `tasks` into shards of `shard_size` examples. Yield each shard's task index and results as it ends."""
        waiting = [_Shard(index, shard) for index, task in enumerate(tasks) for shard in task.shards(shard_size)]
        last_busy = time.monotonic()
        while waiting or self._busy():
            self._hand_out(waiting)
            calls = {seat.call: seat for seat in self._seats if seat.call is not None}
            finished, _ = ray.wait(list(calls), timeout=1)
            if self._busy():
                last_busy = time.monotonic()
            elif time.monotonic() - last_busy > self._cluster.timeout:
                raise InputError(
                    f"The cluster supplied no attack worker in {self._cluster.timeout:g} s. "
                    "See `ray status`; then free some room or raise cluster_timeout."
                )
            for call in finished:
                yield from self._collect(calls[call], waiting)

    def close(self) -> None:
        """End the workers. A later `run` starts new ones."""
        while self._seats:
            ray.kill(self._seats.pop().actor)

    def _busy(self) -> int:
        return sum(seat.shard is not None for seat in self._seats)

    def _hand_out(self, waiting: list[_Shard]) -> None:
        cluster, share = self._cluster, self._cluster.attack_share
        while len(self._seats) < min(cluster.workers, len(waiting) + self._busy()):
            # DEFAULT, since a trial's children would otherwise have to fit into the trial's own reservation.
            options = {"num_cpus": share.cpus, "num_gpus": share.gpus, "scheduling_strategy": "DEFAULT"}
            actor = ray.remote(_Evaluator).options(**options).remote(cluster.transport, share)
            self._seats.append(_Seat(actor, actor.greet.remote()))
        for seat in self._seats:
            if seat.call is None and waiting:
                seat.shard = shard = next((s for s in waiting if s.task.victim.key == seat.victim), waiting[0])
                waiting.remove(shard)
                seat.victim, seat.call = (
                    shard.task.victim.key,
                    seat.actor.run.remote(cluster.transport.pack(shard.task)),
                )

    def _collect(self, seat: _Seat, waiting: list[_Shard]) -> Iterator[tuple[int, list[Any]]]:
        call, shard, seat.call, seat.shard = seat.call, seat.shard, None, None
        try:
            results = ray.get(call)
        except RayTaskError as error:
            raise (error.cause if isinstance(error.cause, InputError) else error) from None
        except _LOSSES as error:
            if getattr(error, "actor_init_failed", False):
                raise
            ray.kill(seat.actor)
            self._seats.remove(seat)
            if shard is not None:
                shard.tries += 1
                if shard.tries == _TRIES:
                    raise RuntimeError(f"One shard has cost {_TRIES} workers. Are they out of memory?") from error
                log.warning("An attack worker was lost (%s). Its shard is redone.", describe(error))
                waiting.insert(0, shard)
        else:
            if shard is not None:
                yield shard.index, results
