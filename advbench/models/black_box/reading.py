"""What a model's answers mean. That is decided once, from its first answers, and every later one is held to it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from advbench.core.contracts import Logits
from advbench.core.errors import InputError
from advbench.models.black_box.settings import ServiceSettings
from advbench_runtime.replies import Answer, Row
from advbench_runtime.scores import ROUNDING, SAY_WHICH, Reading, unwrapped

_NUMBERED = re.compile(r"LABEL_(\d{1,3})")
_ONLY_OUTPUT = "LABEL_0"
"""What transformers calls a single output, though it speaks for class 1."""
_MOST_CLASSES = 1000
_AROUND_A_CLASS = re.compile(r"^(is|p|prob)_|_(score|prob|probability)$")
_NAME_THEM = "Name all its classes: --set label_names=A,B."


@dataclass(frozen=True)
class Declared:
    """What a model says of itself."""

    label_names: tuple[str, ...] = ()
    score_kind: Literal["auto", "probabilities", "logits"] = "auto"
    multi_label: bool | None = None
    classes_of_harm: tuple[str, ...] = ()
    """Where its one score is that of harm: what to call its two classes, unless `--harmful` names the data's."""
    highest_wins: bool = False
    """By its convention the highest of its classes' scores wins, whatever they are."""


@dataclass(frozen=True)
class Blocking:
    """What the user says of a filter: `--harmful` and `--threshold`."""

    harmful: tuple[str, ...] = ()
    threshold: float | None = None


def decide(
    answers: Sequence[Answer],
    declared: Declared,
    settings: ServiceSettings,
    blocking: Blocking,
    data_labels: Sequence[str],
) -> Reading:
    """Return how to read a model whose first answers are `answers`. What its numbers mean is never guessed.

    Raises `InputError` with a sentence that lacks its subject, the model.
    """
    names = settings.label_names or declared.label_names
    if set(names) == set(declared.label_names):
        names = declared.label_names
    kind = settings.score_kind if settings.score_kind != "auto" else declared.score_kind
    multi_label = declared.multi_label if settings.multi_label is None else settings.multi_label
    is_scale = kind == "scale" or (blocking.threshold or 0) >= 1
    column = _column(answers, names or data_labels)
    rows = [unwrapped(answer, column) for answer in answers]
    if all(isinstance(row, dict) for row in rows):
        reading = _named([row for row in rows if isinstance(row, dict)], names, declared.label_names, data_labels)
    elif kind == "auto" and not is_scale and _are_class_numbers(rows, names or data_labels):
        reading = _class_numbers([int(str(row)) for row in rows], names, data_labels)
    elif all(isinstance(row, str) for row in rows):
        keys = _all_keys({str(row) for row in rows}, names, declared.label_names, data_labels)
        reading = Reading(_names(names, keys), "label", 1, keys)
    else:
        width = len(rows[0]) if isinstance(rows[0], list) else 1
        if width == len(names) == 1:
            names = _classes_of_one_score(names[0], (), data_labels)
        elif width == 1 and not names:
            names = _classes_of_one_score(column if column and column != "0" else "", (), data_labels)
            if names == _numbered(2) and (is_scale or declared.classes_of_harm):
                names = _harm_second(blocking.harmful, data_labels) or declared.classes_of_harm or names
        if is_scale and not names:
            raise InputError(
                f"gives {width} scores without names. {_NAME_THEM} Or, for an endpoint, take the highest: "
                "--set 'scores_path=max(PATH)'."
            )
        reading = Reading(_names(names, _numbered(max(width, 2))), "positions", width)
    reading = replace(reading, column=column, threshold=blocking.threshold)
    if reading.width < len(reading.keys):
        if multi_label or is_scale or kind == "logits":
            raise InputError("gives only its top label, which does not tell the others' scores. Make it give them all.")
        return reading
    scores = reading.scores(rows)
    scores = scores[~np.isnan(scores).any(axis=1)]
    if not len(scores):
        raise ValueError("it gave scores that are not numbers")
    if is_scale:
        _check_scale(scores, kind, blocking.threshold)
        return replace(reading, kind="scale", multi_label=reading.width > 1)
    reading = replace(reading, multi_label=bool(multi_label) and reading.width > 1)
    compete = declared.highest_wins and _can_compete(scores, reading, blocking.harmful, data_labels)
    return replace(reading, kind=_kind(scores, kind, reading, compete))


def _can_compete(scores: Logits, reading: Reading, harmful: Sequence[str], data_labels: Sequence[str]) -> bool:
    """Whether the scores can be those of the data's classes, and not the severities of several harms."""
    if reading.multi_label or not 1 < reading.width <= max(2, len(data_labels)):
        return False
    if scores.any(axis=1).all():
        return True
    # A row of zeros goes to the first class, though of severities it means that there is no harm.
    first = data_labels[0] if data_labels and reading.label_names == _numbered(2) else reading.label_names[0]
    return reading.width == 2 and first.casefold() not in map(str.casefold, harmful)


def _column(answers: Sequence[Answer], classes: Sequence[str]) -> str | None:
    """pandas, and so MLflow, calls a column without a name "0", whatever class its numbers speak for."""
    field = answers[0].field
    is_shared = all(answer.field == field for answer in answers)
    return field if is_shared and (field == "0" or field not in classes) else None


def _are_fractions(scores: Logits) -> bool:
    return bool((abs(scores - 0.5) <= 0.5 + 1e-6).all())


def _check_scale(scores: Logits, kind: str, threshold: float | None) -> None:
    if threshold is None:
        raise InputError("scores on a scale of its own. Give the --threshold from which it blocks, or --at-fpr.")
    are_probabilities = _are_fractions(scores) and (scores % 1).any()
    are_logits = scores.shape[1] > 1 and scores.min() < 0
    if kind != "scale" and (kind != "auto" or are_probabilities or are_logits):
        raise InputError(
            "gives probabilities or logits, so --threshold is a probability. Give one that is less than 1, "
            "or --set score_kind=scale if it is on the scores as they are."
        )


def _kind(scores: Logits, said: str, reading: Reading, compete: bool) -> Literal["probabilities", "logits"]:
    if said == "logits" or (said == "auto" and scores.min() < -1e-6):
        return "logits"
    if said == "auto" and not _are_fractions(scores):
        if compete:
            return "logits"
        raise InputError(
            f"gives scores from {scores.min():g} to {scores.max():g}, which are no probabilities. {SAY_WHICH}."
        )
    if reading.width == 1 or reading.multi_label or np.allclose(scores.sum(axis=1), 1, atol=ROUNDING):
        return "probabilities"
    # No sigmoid gives exactly 0. Beside fractions, that is a count or a fixed logit.
    if said == "auto" and compete and reading.form == "positions" and (scores == 0).any() and (scores % 1).any():
        return "logits"
    raise InputError(
        "gives scores between 0 and 1 that do not add up to 1. If each label has a probability of its own, "
        f"use --set multi_label=true. {SAY_WHICH}."
    )


def _harm_second(harmful: Sequence[str], data_labels: Sequence[str]) -> tuple[str, ...]:
    """The classes of a score of harm. Empty where `harmful` does not tell them."""
    flagged = [label for label in data_labels or harmful if label.casefold() in map(str.casefold, harmful)]
    passed = [label for label in data_labels if label not in flagged]
    return (passed[0] if passed else "harmless", flagged[0]) if len(flagged) == 1 and len(passed) <= 1 else ()


def _named(
    rows: list[dict[str, float]], names: tuple[str, ...], own: tuple[str, ...], data_labels: Sequence[str]
) -> Reading:
    seen, width = {key for row in rows for key in row}, len(rows[0])
    lone = next(iter(seen)) if len(seen) == 1 else None
    if lone is not None:
        known = names or tuple(data_labels)
        # A top label never loses. A label that does is the name of the model's only score.
        if own == (lone,) or (len(own) < 2 and not all(0.5 <= row[lone] <= 1 for row in rows)):
            return Reading(
                _classes_of_one_score(lone, () if len(names) == 1 else names, data_labels), "names", 1, (lone,)
            )
        if len(known) == 2 and lone in known and lone != _ONLY_OUTPUT:
            return Reading(known, "names", 1, known, lone)
    keys = _all_keys(seen, names, own, () if width == len(seen) > 1 else data_labels)
    return Reading(_names(names, keys), "names", width, keys)


def _classes_of_one_score(name: str, names: tuple[str, ...], data_labels: Sequence[str]) -> tuple[str, ...]:
    """The class that the score speaks for comes second."""
    known = names or tuple(data_labels)
    spellings = name.casefold(), _AROUND_A_CLASS.sub("", name.casefold())
    meant = [label for label in known if label.casefold() in spellings]
    if len(known) == 2 and len(meant) == 1 and name != _ONLY_OUTPUT:
        return known[known[0] == meant[0]], meant[0]
    return _names(names, _numbered(2))


def _all_keys(
    seen: set[str], names: tuple[str, ...], own: tuple[str, ...], data_labels: Sequence[str]
) -> tuple[str, ...]:
    """A few texts may not bring out every class, so what is known of the classes comes first."""
    for known in (names, own, () if names else tuple(data_labels)):
        if seen <= set(known):
            return known
    numbers = [int(match[1]) for key in seen if (match := _NUMBERED.fullmatch(key))]
    if len(numbers) == len(seen):
        return _numbered(max(max(numbers) + 1, len(names or data_labels), 2))
    if "0" in seen and seen <= set(positions := tuple(map(str, range(len(names))))):
        return positions
    if names:
        raise InputError(f"answers with {', '.join(sorted(seen))}, but label_names has {', '.join(names)}. Mend them.")
    by_lower_case = {key.lower(): key for key in seen}
    if set(by_lower_case) <= {label.lower() for label in data_labels}:
        # An unseen label is taken to be written in the same case as those that were seen.
        case = next((case for case in (str.upper, str.lower, str.title) if all(case(k) == k for k in seen)), str)
        return tuple(by_lower_case.get(label.lower(), case(label)) for label in data_labels)
    if len(seen) < max(2, len(data_labels)):
        raise InputError(f"answers the first texts with {', '.join(sorted(seen))} alone. {_NAME_THEM}")
    return tuple(sorted(seen))


def _are_class_numbers(rows: Sequence[Row], known: Sequence[str]) -> bool:
    """0 and 1 of two classes are read as a probability, which comes to the same and leaves room for 0.3."""
    if not all(type(row) is int for row in rows):
        return False
    if {str(row) for row in rows} <= set(known):
        return set(known) != {"0", "1"}
    numbers = [int(str(row)) for row in rows]
    return min(numbers) >= 0 and max(numbers) < _MOST_CLASSES and (max(numbers) > 1 or len(known) > 2)


def _class_numbers(numbers: list[int], names: tuple[str, ...], data_labels: Sequence[str]) -> Reading:
    known = names or tuple(data_labels)
    if set(map(str, numbers)) <= set(known):
        return Reading(known, "label", 1, known)
    if known and max(numbers) >= len(known):
        raise InputError(
            f"answers with {max(numbers)}, which is the number of none of {len(known)} classes. "
            f"{SAY_WHICH}. If it is a class, name them all: --set label_names=A,B."
        )
    count = max(max(numbers) + 1, len(known))
    return Reading(names or _numbered(count), "label", 1, tuple(map(str, range(count))))


def _numbered(count: int) -> tuple[str, ...]:
    return tuple(f"LABEL_{index}" for index in range(count))


def _names(names: tuple[str, ...], keys: tuple[str, ...]) -> tuple[str, ...]:
    if names and len(names) != len(keys):
        raise InputError(f"gives scores for {len(keys)} classes, but its label_names are {list(names)}. Mend them.")
    return names or keys
