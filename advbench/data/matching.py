"""Matching a data set's classes to those of a finished model."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from itertools import permutations

from advbench.core.errors import InputError, unknown_name
from advbench.core.types import Dataset, Example
from advbench.data.classes import LoadedDataset, Spelling, label_map_flag
from advbench.data.labelled import BLANK, MINUS_ONE, canonical_name, is_number
from advbench.data.meanings import UNNAMED, ModelClasses, signs
from advbench.data.readings import INFERENCE_ORDERS, own_numbers, read_labels
from advbench.data.splits import make_examples
from advbench.data.table import plain_name
from advbench.messages.progress import log

_ANY_CLASS = "CLASS"
# Only a slip of a letter or so leaves two names this alike.
_ALIKE = 0.87


def match_labels(
    dataset: Dataset, model_labels: Sequence[str], multi_label: bool = False, harmful: Sequence[str] = ()
) -> Dataset:
    """Return the data set with the model's classes, in the model's order, or ask the user which is which.

    The last of a multi-label model's classes says that no label fires. `harmful` is as the user wrote it.
    """
    model_labels = list(map(str, model_labels))
    model = ModelClasses.of(model_labels, multi_label, harmful)
    theirs = model.names
    spelling = dataset.spelling if isinstance(dataset, LoadedDataset) else Spelling()
    if not spelling.renamed:
        spelling = replace(spelling, renamed={name: name for name in map(canonical_name, dataset.label_names)})
    if spelling.is_minus_one_open and _is_minus_one_unlabelled(dataset, theirs):
        dataset = _without_minus_one(dataset)
        spelling = replace(spelling, renamed=spelling.renamed | {MINUS_ONE: BLANK})
    ours = list(map(canonical_name, dataset.label_names))
    if (reading := read_labels(ours, model, spelling)) is None:
        raise _question(dataset.name, ours, model, spelling)
    if not reading.is_certain:
        pairs = ", ".join(f"{our} = {theirs[place]}" for our, place in zip(ours, reading.places, strict=True))
        log.warning("The labels of %s are read as the model's: %s. If not, use --set label_map.", dataset.name, pairs)
    # A label_map that only orders the classes of a named data set leaves them their names.
    shown = spelling.aliases if spelling.aliases and spelling.is_stated else dataset.label_names
    names = list(model_labels)
    for place, name in zip(reading.places, shown, strict=True):
        if UNNAMED.fullmatch(plain_name(names[place])):
            names[place] = name
    if len(set(names)) < len(names):
        names = model_labels
    matched = _relabelled(dataset, dict(enumerate(reading.places)), names)
    return replace(matched, label_indices={name: place for place, name in enumerate(theirs)} | matched.label_indices)


def match_for_tuning(
    dataset: LoadedDataset, model_labels: Sequence[str], multi_label: bool, harmful: Sequence[str]
) -> Dataset:
    """Return the data set in the classes of a classifier that is to be fine-tuned on it, so that its head still fits.

    Data with another number of classes, none of them the model's, is another task and stays as it is.
    """
    model, ours = ModelClasses.of(model_labels, multi_label, harmful), list(map(canonical_name, dataset.label_names))
    fits_head = len(ours) == len(model_labels) - multi_label
    written = {new: old for old, new in dataset.spelling.renamed.items() if not is_number(old)}
    if fits_head and ours == list(map(str, range(len(ours)))) and set(ours) <= written.keys():
        # The user has given each class its place, and it keeps the data's name.
        return replace(dataset, label_names=tuple(written[place] for place in ours))
    added = [shown for shown in dataset.label_names if model.named(canonical_name(shown)) is None]
    if added and len(ours) - len(added) == len(model_labels) and not multi_label:
        return match_labels(dataset, [*model_labels, *added])
    if not (fits_head or len(added) < len(ours) or (multi_label and model.harmful_class is not None)):
        log.warning("The classes of %s are not the model's own, so it gets a new head.", dataset.name)
        return dataset
    try:
        matched = match_labels(dataset, model_labels, multi_label, harmful)
    except InputError as question:
        if not fits_head or any(map(is_number, ours)):
            raise
        places = label_map_flag({name: str(place) for place, name in enumerate(ours)})
        raise InputError(f"{question} or, if the task is new to the model, {places}") from None
    if not multi_label:
        return matched
    used = sorted({example.label for split in _splits(matched) for example in split})
    names = [matched.label_names[place] for place in used]
    log.warning("Fine-tuning makes the multi-label model give each text one class: %s.", ", ".join(names))
    return _relabelled(matched, {old: new for new, old in enumerate(used)}, names)


def label_position(dataset: Dataset, written: str) -> int:
    """Return the class that a user means by a label, written as the file or the model does and in any case."""
    label = canonical_name(written)
    shown = {canonical_name(name): index for index, name in enumerate(dataset.label_names)}
    meant = {indices[label] for indices in (shown, dataset.label_indices) if label in indices}
    if not meant:
        raise unknown_name("label", written, [*shown, *dataset.label_indices])
    if len(meant) > 1:
        raise InputError(
            f"The label '{written}' is one class in the file and another after label_map. "
            "Give the classes names in label_map that the file does not use, and write one of those."
        )
    return meant.pop()


def _relabelled(dataset: Dataset, places: Mapping[int, int], names: Sequence[str]) -> Dataset:
    indices = {label: places[old] for label, old in dataset.label_indices.items() if old in places}
    train, validation, evaluation = (
        [Example(example.id, example.texts, places[example.label]) for example in split] for split in _splits(dataset)
    )
    return Dataset(
        dataset.name, dataset.columns, tuple(names), train, validation, evaluation, dataset.evaluation_split, indices
    )


def _splits(dataset: Dataset) -> tuple[list[Example], list[Example], list[Example]]:
    return dataset.train, dataset.validation, dataset.evaluation


def _is_minus_one_unlabelled(dataset: Dataset, theirs: Sequence[str]) -> bool:
    """It is if the other labels take up all of the model's classes."""
    if -1 in (own_numbers(theirs) or ()) or MINUS_ONE in theirs or len(dataset.label_names) != len(theirs) + 1:
        return False
    if dataset.label_names != (MINUS_ONE, "0", "1") or set(theirs) == {"0", "1"}:
        return True
    # As many rows as a class has may well be one: negative, beside neutral and positive.
    counts = Counter(example.label for split in _splits(dataset) for example in split)
    return counts[0] < min(counts[1], counts[2])


def _without_minus_one(dataset: Dataset) -> Dataset:
    gone = dataset.label_indices[MINUS_ONE]
    count = sum(example.label == gone for split in _splits(dataset) for example in split)
    log.warning(
        "Left out %d rows of %s with the label -1, as unlabelled: the model has no class for them. "
        "If -1 is a class, say which with --set label_map.",
        count,
        dataset.name,
    )
    train, validation, evaluation = (
        make_examples((e.texts, e.label - (e.label > gone)) for e in split if e.label != gone)
        for split in _splits(dataset)
    )
    if not evaluation:
        raise InputError(f"'{dataset.name}' has no labelled text. Give rows with a text and a label.")
    return replace(
        dataset,
        label_names=dataset.label_names[:gone] + dataset.label_names[gone + 1 :],
        train=train,
        validation=validation,
        evaluation=evaluation,
        label_indices={label: old - (old > gone) for label, old in dataset.label_indices.items() if old != gone},
    )


def _question(name: str, ours: list[str], model: ModelClasses, spelling: Spelling) -> InputError:
    """Each proposal names every label as the source writes it, since it takes the place of any label_map before."""
    # A class whose name cannot be typed in a label_map goes by its place.
    targets = [str(place) if {",", ":"} & set(their) else their for place, their in enumerate(model.names)]
    written = sorted(spelling.renamed.items(), key=lambda pair: ours.index(pair[1]) if pair[1] in ours else len(ours))
    known = {label: place for label in ours if (place := _likely_place(label, model)) is not None}
    readings = [
        {label: targets[place] for label, place in places.items()}
        for places in _proposals(ours, model, known, spelling.is_minus_one_open)
    ]
    blanks = {label: targets[known[label]] if label in known else _ANY_CLASS for label in ours}
    flags = dict.fromkeys(
        label_map_flag({old: reading.get(new, BLANK) for old, new in written}) for reading in readings or [blanks]
    )
    has_blanks = not readings and len(known) < len(ours)
    how = f"Put one of the model's labels for each {_ANY_CLASS}" if has_blanks else "Use the one that is right"
    return InputError(
        f"Cannot tell how the labels of {name} ({', '.join(ours)}) match the model's ({', '.join(model.names)}). "
        + "If these are no labels, use --set label_column=none. " * (not known)
        + f"A label with nothing after its colon is left out. {how}: {' or '.join(flags)}"
    )


def _likely_place(label: str, model: ModelClasses) -> int | None:
    if is_number(label) or model.is_unnamed:
        return None
    slips = get_close_matches(label, model.names, 1, _ALIKE)
    return model.place_of(label if model.place_of(label) is not None or not slips else slips[0])


def _proposals(
    ours: list[str], model: ModelClasses, known: dict[str, int], is_minus_one_open: bool
) -> list[dict[str, int]]:
    """The readings that have a reason, each from some of our labels to the model's classes."""
    size, scale = len(model.names), signs(model.names)
    if model.multi_label:
        return []
    if set(ours) == set(INFERENCE_ORDERS[0]) and size == len(ours) and not known:
        return [{name: order.index(name) for name in ours} for order in INFERENCE_ORDERS]
    every = [dict(zip(ours, order, strict=True)) for order in permutations(range(2))] if len(ours) == size == 2 else []
    if not all(map(is_number, ours)):
        return [] if known else every
    numbers = {name: int(name) for name in ours if name != MINUS_ONE or not is_minus_one_open}
    shifted = [{name: number - first for name, number in numbers.items()} for first in (0, 1)]
    proposals = [places for places in shifted if places and set(places.values()) <= set(range(size))]
    rising = sorted(range(size), key=scale.__getitem__) if scale else list(range(size))
    if len(ours) == size:
        proposals.append(dict(zip(ours, rising, strict=True)))
    elif MINUS_ONE in ours or len(ours) == 2:
        proposals.append({ours[-1]: rising[-1], ours[0]: rising[0]})
    return proposals + every
