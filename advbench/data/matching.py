"""Matching a data set's classes to those of a finished model."""

import re
from collections.abc import Sequence
from dataclasses import replace

from advbench.core.errors import InputError
from advbench.core.progress import log
from advbench.core.types import Dataset, Example
from advbench.data.catalog import CATALOG
from advbench.data.table import plain_label, plain_name

_UNNAMED = re.compile(r"(label_)?-?\d+")


def match_labels(dataset: Dataset, model_labels: Sequence[str]) -> Dataset:
    """The data set with the model's classes, in the model's order."""
    new = _model_indices(dataset, [plain_label(name) for name in model_labels])

    def relabelled(examples: Sequence[Example]) -> list[Example]:
        return [Example(example.id, example.texts, new[example.label]) for example in examples]

    names = list(model_labels)
    for old, index in enumerate(new):
        if _UNNAMED.fullmatch(plain_name(names[index])):
            names[index] = dataset.label_names[old]
    return replace(
        dataset,
        label_names=tuple(names),
        train=relabelled(dataset.train),
        validation=relabelled(dataset.validation),
        evaluation=relabelled(dataset.evaluation),
        label_indices={label: new[old] for label, old in dataset.label_indices.items()},
    )


def _model_indices(dataset: Dataset, theirs: list[str]) -> list[int]:
    ours = [plain_label(name) for name in dataset.label_names]
    if set(ours) <= set(theirs):
        return [theirs.index(name) for name in ours]
    if all(name.isdigit() and int(name) < len(theirs) for name in ours):
        return [int(name) for name in ours]
    one_side_is_unnamed = any(all(map(_UNNAMED.fullmatch, names)) for names in (ours, theirs))
    if len(ours) == len(theirs) and (one_side_is_unnamed or (dataset.name in CATALOG and not set(ours) & set(theirs))):
        pairs = ", ".join(f"{our} = {their}" for our, their in zip(ours, theirs, strict=True))
        log.warning("The labels of %s are matched to the model's in order: %s.", dataset.name, pairs)
        return list(range(len(ours)))
    raise InputError(
        f"The labels of {dataset.name} ({', '.join(ours)}) do not match the model's ({', '.join(theirs)}). "
        f"Map them, as in --set label_map={ours[0]}:{theirs[0]},..."
    )
