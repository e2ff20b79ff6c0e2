"""For texts without labels, a finished model's clean answers stand in."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from advbench.core.contracts import Predictor
from advbench.core.deadline import Watchdog
from advbench.core.errors import InputError, describe
from advbench.core.types import Dataset, Example
from advbench.messages.progress import log
from advbench_runtime.decision import Decision

_TEXTS_PER_ROUND, _TEXTS_PER_CALL = 1000, 32


def with_own_labels(
    dataset: Dataset,
    predictor: Predictor,
    decision: Decision,
    is_enough: Callable[[list[Example]], bool],
    time_limit: float,
) -> Dataset:
    """Return the data set with each text in the class that `predictor` gives it under `decision`.

    A service charges for each text, so a split is asked about a thousand at a time, until `is_enough`. The order is
    that of the ids, which are digests: the texts asked about are a fixed random part, the same for every model.
    """
    splits = {}
    for role in ("train", "validation", "evaluation"):
        waiting: list[Example] = getattr(dataset, role)
        done: list[Example] = []
        while len(done) < len(waiting) and (not done or len(done) % _TEXTS_PER_ROUND or not is_enough(done)):
            room = min(_TEXTS_PER_CALL, _TEXTS_PER_ROUND - len(done) % _TEXTS_PER_ROUND)
            done += _answered(waiting[len(done) : len(done) + room], predictor, decision, time_limit)
        splits[role] = done
    asked, count = sum(map(len, splits.values())), sum(len(getattr(dataset, role)) for role in splits)
    log.info("%s has no labels. The model's own answers on %d of its %d texts stand in.", dataset.name, asked, count)
    return replace(dataset, train=splits["train"], validation=splits["validation"], evaluation=splits["evaluation"])


def _answered(examples: Sequence[Example], predictor: Predictor, decision: Decision, seconds: float) -> list[Example]:
    ask = partial(predictor.checked_logits, [example.texts for example in examples], np.random.default_rng(0))
    try:
        logits = Watchdog(seconds).call(ask)
    except Exception as error:
        raise InputError(
            f"The model fails on some of the texts ({describe(error)}), whose labels it must give. Mend it."
        ) from error
    return [replace(example, label=decision.predicted(row)) for example, row in zip(examples, logits, strict=True)]
