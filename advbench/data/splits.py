"""Seeded, label-stratified splits and samples. None depends on the order of the rows."""

import hashlib
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from advbench.core.types import Dataset, Example, Texts

HELD_OUT_SHARE = 0.1
_CALIBRATION_SHARE = 1 / 3
_ROWS_TO_SPARE_SOME = 300


def _hash(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=6).hexdigest()


def text_key(texts: Texts) -> str:
    """Return a digest that is the same for texts that differ only in spacing, case and how accents are composed."""
    return _hash("\n".join(" ".join(unicodedata.normalize("NFC", text).casefold().split()) for text in texts))


def make_examples(rows: Iterable[tuple[Texts, int]]) -> list[Example]:
    """Return examples in the order of their ids, which are digests of the texts. Repeats get `-2`, `-3` and so on."""
    seen: Counter[str] = Counter()
    examples = []
    for key, label, texts in sorted((text_key(texts), label, texts) for texts, label in rows):
        seen[key] += 1
        examples.append(Example(key if seen[key] == 1 else f"{key}-{seen[key]}", texts, label))
    return examples


def hold_out(examples: Sequence[Example], parts: int, share: float = HELD_OUT_SHARE) -> list[list[Example]]:
    """Return the rest, then `parts` fixed parts, each a `share` of every class. Repeats of a text stay on one side."""
    repeats: dict[str, list[Example]] = defaultdict(list)
    for example in examples:
        repeats[example.id.partition("-")[0]].append(example)
    by_label: dict[int, list[list[Example]]] = defaultdict(list)
    for key in sorted(repeats):
        by_label[repeats[key][0].label].append(repeats[key])
    splits: list[list[Example]] = [[] for _ in range(parts + 1)]
    for _, groups in sorted(by_label.items()):
        # A class too small to give each part a text keeps them all for training.
        quota = max(1, round(share * len(groups))) if len(groups) > parts else 0
        for rank, group in enumerate(groups):
            splits[rank // quota + 1 if rank < quota * parts else 0] += group
    return splits


def with_validation(dataset: Dataset) -> Dataset:
    """Return a finished model's data set with a validation split: its own, or else a fixed third of other rows.

    The model may have been trained on the training split, so that gives the rows only if under 300 are reported on.
    """
    if dataset.validation:
        return dataset
    if dataset.train and len(dataset.evaluation) < _ROWS_TO_SPARE_SOME:
        train, validation = hold_out(dataset.train, 1, _CALIBRATION_SHARE)
        return replace(dataset, train=train, validation=validation)
    evaluation, validation = hold_out(dataset.evaluation, 1, _CALIBRATION_SHARE)
    return replace(dataset, validation=validation, evaluation=evaluation)


def stratified_sample(examples: Sequence[Example], size: int | None, seed: int) -> list[Example]:
    """Return `size` examples, or all. Classes keep their shares, and a smaller sample is the start of a larger one."""
    by_label: dict[int, list[Example]] = defaultdict(list)
    for example in sorted(examples, key=lambda example: _hash(f"{seed} {example.id}")):
        by_label[example.label].append(example)
    places = [
        ((rank + 0.5) / len(members), label, rank)
        for label, members in by_label.items()
        for rank in range(len(members))
    ]
    return [by_label[label][rank] for _, label, rank in sorted(places)[:size]]


def fingerprint(examples: Iterable[Example]) -> str:
    """Return a digest of the examples that changes with any character or label."""
    state = hashlib.blake2b(digest_size=6)
    for example in examples:
        state.update("\0".join((*example.texts, str(example.label), "")).encode())
    return state.hexdigest()
