"""The folder of trained models, each named by what its training depended on."""

import shutil
from pathlib import Path

from filelock import FileLock
from safetensors import SafetensorError

from advbench.core.files import cannot_write
from advbench.pipeline.executor import Executor
from advbench.training.task import TrainingTask


def ensure_trained(task: TrainingTask, models: Path, executor: Executor) -> Path:
    """Return the folder of the model of `task` within `models`, after training it on `executor` if it is missing.

    A model appears whole or not at all. Trials of a search that need the same one wait for the first.
    """
    folder = models / task.key
    partial, checkpoint = (models / f".{task.key}.{suffix}" for suffix in ("partial", "checkpoint"))
    with FileLock(models / f".{task.key}.lock"):
        if not folder.exists():
            shutil.rmtree(partial, ignore_errors=True)
            try:
                executor.train(task, partial, checkpoint)
            except SafetensorError as error:
                raise cannot_write(partial, error) from error
            partial.rename(folder)
        checkpoint.unlink(missing_ok=True)
    return folder
