"""A run's work on a cluster."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from advbench.distributed.cluster import Cluster
from advbench.distributed.pool import Pool
from advbench.evaluation.tasks import Task
from advbench.training.task import TrainingTask


class RayExecutor:
    """The pipeline's executor on `cluster`. An attack worker takes `shard_size` examples at a time."""

    is_parallel = True

    def __init__(self, cluster: Cluster, shard_size: int) -> None:
        self._cluster = cluster
        self._shard_size = shard_size
        self.width = cluster.workers * shard_size
        self._pool = Pool(cluster)

    def train(self, task: TrainingTask, folder: Path, checkpoint: Path) -> None:
        """Train `task`'s model into `folder`, going on from the file `checkpoint` if there is one."""
        from advbench.distributed.training import train_on

        # Idle attack workers would hold the very resources that training waits for.
        self._pool.close()
        train_on(self._cluster, task, folder, checkpoint)

    def evaluate(self, tasks: Sequence[Task]) -> Iterator[tuple[int, list[Any]]]:
        """Yield the index of one of `tasks` and some of its results, until each is given exactly once."""
        return self._pool.run(tasks, self._shard_size)

    def close(self) -> None:
        """End the attack workers."""
        self._pool.close()
