"""Runs many sequential jobs at once, so that their model calls fill batches together.

Each job is a greenlet that parks whenever it calls a `Batched` function with something new. TextAttack's searches
therefore run unmodified, and give what they would give alone.
"""

import random
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any, Generic, TypeVar

import greenlet
import numpy as np
import torch

from advbench.plugin import Batched, Watchdog

T = TypeVar("T")

# A job's memory grows with its text, so fewer long texts are in flight than short ones.
_CHARACTERS_IN_FLIGHT = 2**16


class OutOfTime(BaseException):
    """A job is over its time limit. Not an `Exception`, so that a job's own handlers do not swallow it."""


@dataclass(frozen=True)
class Job(Generic[T]):
    """One example's search, as a function without arguments."""

    work: Callable[[], T]
    seed: int
    """Seeds the global `random`, `numpy.random` and torch streams that this job alone sees."""
    characters: int = 0
    """The length of its text."""
    reuses_answers: bool = False
    """Whether a black box may answer it from a cache, as it may once the model is known not to be random."""


@dataclass(frozen=True)
class Finished(Generic[T]):
    """A job that has ended, with what it returned or raised."""

    job: Job[T]
    result: T | None
    failure: BaseException | None
    victim_inputs: int
    """The distinct inputs that the job put to the victim, whether or not a cache had them."""


def seed_global_streams(seed: int) -> None:
    """Give `seed` to the global streams of `random`, numpy and torch, which TextAttack draws from."""
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)


@dataclass(frozen=True)
class _GlobalState:
    python: Any
    numpy: Any
    torch: torch.Tensor
    gradients: bool

    @classmethod
    def take(cls) -> "_GlobalState":
        return cls(random.getstate(), np.random.get_state(), torch.get_rng_state(), torch.is_grad_enabled())

    def restore(self) -> None:
        random.setstate(self.python)
        np.random.set_state(self.numpy)
        torch.set_rng_state(self.torch)
        torch.set_grad_enabled(self.gradients)


class _Task(Generic[T]):
    def __init__(self, job: Job[T], time_limit: float) -> None:
        self.job = job
        self.reuses_answers = job.reuses_answers
        self.seconds_left = time_limit
        self.request: tuple[Batched[Any, Any], Sequence[Any]] | None = None
        self.reply: list[Any] | Exception = []
        self.finished: Finished[T] | None = None
        self._victim_inputs: set[int] = set()
        self._state: _GlobalState | None = None
        self._deadline = 0.0
        self._greenlet = greenlet.greenlet(self._run)

    def advance(self) -> None:
        """Run until the job needs a model, or ends."""
        outside = _GlobalState.take()
        if self._state is None:
            seed_global_streams(self.job.seed)
        else:
            self._state.restore()
        self._deadline = time.monotonic() + self.seconds_left
        try:
            # A job past its limit normally ends at its next model call. Only one that makes none is interrupted.
            with Watchdog.alarm(self.seconds_left, self._interrupt):
                self._greenlet.switch()
        finally:
            self.seconds_left = self._deadline - time.monotonic()
            self._state = _GlobalState.take()
            outside.restore()

    def answer(self, function: Batched[Any, Any], keys: Sequence[Any]) -> list[Any]:
        if time.monotonic() > self._deadline:
            raise OutOfTime
        if function.is_victim:
            self._victim_inputs.update(map(hash, keys))
        if function.knows(keys):
            return function.now(keys)
        self.request = function, keys
        self._greenlet.parent.switch()
        if isinstance(self.reply, Exception):
            raise self.reply
        return self.reply

    def abandon(self) -> None:
        with suppress(Exception):
            self._greenlet.throw()

    def _run(self) -> None:
        Batched.pool.set(self)
        result, failure = None, None
        try:
            result = self.job.work()
        except (Exception, OutOfTime) as error:
            failure = error
        self.finished = Finished(self.job, result, failure, len(self._victim_inputs))

    def _interrupt(self) -> None:
        if greenlet.getcurrent() is self._greenlet and self.finished is None:
            raise OutOfTime


def run_jobs(jobs: Iterable[Job[T]], in_flight: int, time_limit: float) -> Iterator[Finished[T]]:
    """Run at most `in_flight` of `jobs` at once, each for at most `time_limit` seconds, and yield them as they end.

    A job is charged its own running time and its share of each batch, never its waiting.
    """
    upcoming = iter(jobs)
    ready: deque[_Task[T]] = deque()
    waiting: list[_Task[T]] = []
    watchdogs: dict[Batched[Any, Any], Watchdog] = defaultdict(lambda: Watchdog(time_limit))
    characters = 0
    try:
        while True:
            while len(ready) + len(waiting) < in_flight and characters < _CHARACTERS_IN_FLIGHT:
                if (job := next(upcoming, None)) is None:
                    break
                ready.append(_Task(job, time_limit))
                characters += job.characters
            if ready:
                task = ready.popleft()
                task.advance()
                if task.finished is None:
                    waiting.append(task)
                else:
                    characters -= task.job.characters
                    yield task.finished
            elif waiting:
                # Helper models go first, so that more jobs reach the victim for its next batch.
                function = min((task.request[0] for task in waiting if task.request), key=lambda f: f.is_victim)
                asking = [task for task in waiting if task.request and task.request[0] is function]
                _serve(function, asking, watchdogs[function])
                ready.extend(asking)
                waiting = [task for task in waiting if task not in asking]
            else:
                return
    finally:
        for task in (*ready, *waiting):
            task.abandon()


def _serve(function: Batched[Any, Any], tasks: Sequence[_Task[Any]], watchdog: Watchdog) -> None:
    requests = [task.request[1] for task in tasks if task.request]
    keys = [key for request in requests for key in request]
    started = time.monotonic()
    try:
        answers = iter(watchdog.call(lambda: function.now(keys), len(keys), can_split=len(tasks) > 1))
    except Exception as error:
        if len(tasks) == 1:
            tasks[0].reply = error
        else:
            # Halve the batch until the request that fails stands alone. One that hangs would cost every half the limit.
            size = 1 if isinstance(error, TimeoutError) else (len(tasks) + 1) // 2
            for start in range(0, len(tasks), size):
                _serve(function, tasks[start : start + size], watchdog)
        return
    seconds_per_key = (time.monotonic() - started) / len(keys)
    for task, request in zip(tasks, requests, strict=True):
        task.reply = list(islice(answers, len(request)))
        task.seconds_left -= seconds_per_key * len(request)
