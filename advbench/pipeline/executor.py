"""Where work runs: in this process, or on Ray."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Protocol

from advbench.evaluation.tasks import Task, Worker
from advbench.pipeline.plan import Plan
from advbench.training.task import TrainingTask


class Executor(Protocol):
    """Runs trainings and tasks."""

    is_parallel: bool
    width: int
    """The fewest examples of one task that keep it busy."""

    def train(self, task: TrainingTask, folder: Path, checkpoint: Path) -> None:
        """Write the model of `task` to `folder`, resuming from the file `checkpoint` if it exists."""

    def evaluate(self, tasks: Sequence[Task]) -> Iterator[tuple[int, list[Any]]]:
        """Yield the index of one of `tasks` and some of its results, until all are given, each exactly once."""


class LocalExecutor:
    """Runs everything in this process, one task after another."""

    is_parallel = False
    width = 8

    def __init__(self) -> None:
        self._worker = Worker()

    def release(self) -> None:
        """Let go of the loaded victim."""
        self._worker.release()

    def train(self, task: TrainingTask, folder: Path, checkpoint: Path) -> None:
        from advbench.training.group import CheckpointFile

        self.release()
        task.run(folder, CheckpointFile(checkpoint))

    def evaluate(self, tasks: Sequence[Task]) -> Iterator[tuple[int, list[Any]]]:
        for index, task in enumerate(tasks):
            for result in self._worker.run(task):
                yield index, [result]


@contextmanager
def open_executor(plan: Plan) -> Iterator[Executor]:
    """Yield the executor that `plan` asks for, and free what it holds when the block ends."""
    options, settings = plan.options, plan.settings
    if not plan.uses_ray:
        local = LocalExecutor()
        yield local
        # What comes next imports MLflow, which need not be in memory beside the victim.
        local.release()
        return
    from advbench.distributed.cluster import connect
    from advbench.distributed.dispatch import RayExecutor

    with (
        connect(options.address, options.workers, settings, plan.plugin_modules) as cluster,
        closing(RayExecutor(cluster, settings.shard_size)) as executor,
    ):
        yield executor
