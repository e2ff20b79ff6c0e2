"""The order of the examples and the learning rate, as functions of the step, so that training can resume anywhere."""

import math
from collections.abc import Sequence

import numpy as np

from advbench.core.settings import TrainSettings

_BATCHES_PER_BUCKET = 50


def bucketed_batches(lengths: Sequence[int], batch_size: int, rng: np.random.Generator) -> list[list[int]]:
    """Return one epoch's batches of `batch_size` indices into `lengths`, in an order drawn from `rng`.

    Sorting within large random buckets keeps both padding and order effects low.
    """
    order = rng.permutation(len(lengths)).tolist()
    bucket_size = batch_size * _BATCHES_PER_BUCKET
    batches = []
    for start in range(0, len(order), bucket_size):
        bucket = sorted(order[start : start + bucket_size], key=lengths.__getitem__)
        batches += [bucket[first : first + batch_size] for first in range(0, len(bucket), batch_size)]
    return [batches[index] for index in rng.permutation(len(batches))]


def learning_rate(settings: TrainSettings, step: int, total_steps: int) -> float:
    """Return the rate at `step`, from 0, of `total_steps`: the linear warm-up and cosine decay of `settings`."""
    warmup = int(settings.warmup) if settings.warmup >= 1 else math.ceil(settings.warmup * total_steps)
    if step < warmup:
        return settings.learning_rate * (step + 1) / warmup
    floor = min(settings.final_learning_rate, settings.learning_rate)
    decayed = (step - warmup) / max(1, total_steps - 1 - warmup)
    return floor + (settings.learning_rate - floor) * (1 + math.cos(math.pi * decayed)) / 2
