"""Which classes a data set has, and which of them each label means."""

import re
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from advbench.core.errors import InputError
from advbench.core.types import Dataset, Example
from advbench.data.labelled import BLANK, MINUS_ONE, LabelledRows, canonical_map, canonical_name, is_number
from advbench.data.splits import make_examples
from advbench.messages.progress import log

_RANGE = re.compile(r"(?:[<>≤≥]=? ?)?(\d+) ?(?:\+|or more|or less|(?:-|–|to) ?\d+)?")


@dataclass(frozen=True)
class Spelling:
    """How the source writes its labels, which matching them to a finished model needs."""

    renamed: dict[str, str] = field(default_factory=dict)
    """Each label of the source and what it became: a class's canonical name, or BLANK if its rows are left out."""
    is_stated: bool = False
    """`label_map` gave every class its name."""
    is_numbered: bool = False
    """The classes are in an order that the source gives them, and not in the alphabet's."""
    is_minus_one_open: bool = False
    """-1 stands as a class until the model's labels say whether it is one."""
    aliases: tuple[str, ...] = ()
    """The source's own names for classes that go by another."""


@dataclass(frozen=True)
class LoadedDataset(Dataset):
    """A data set in its own classes, before they are matched to a model's."""

    spelling: Spelling = field(default_factory=Spelling)


@dataclass(frozen=True)
class Classes:
    """A data set's classes in order, and the class of each label as a file may write it."""

    names: tuple[str, ...]
    indices: dict[str, int]
    spelling: Spelling


def label_map_flag(renamed: Mapping[str, str]) -> str:
    """Return the setting that renames labels so, as it is typed. Nothing after a colon leaves those rows out."""
    if any(mark in label for pair in renamed.items() for label in pair for mark in ",:"):
        return f"`set: {{label_map: {dict(renamed)}}}` in a file for --config"
    return "--set " + shlex.quote("label_map=" + ",".join(f"{old}:{new}" for old, new in renamed.items()))


def settle_classes(
    splits: dict[str, LabelledRows], label_map: Mapping[str, str], catalog_names: Sequence[str], for_training: bool
) -> tuple[Classes, dict[str, list[Example]]]:
    """Return the classes that the splits have after `label_map`, and the examples of each split.

    `catalog_names` are a named data set's classes. For training, the first split alone decides which there are.

    The label -1 marks a row without one in a named data set or a ClassLabel, among names, or alone in a split. It is a
    class beside other negative numbers, or for training beside one other number. Beside 0 and 1 the user is asked.
    """
    mapping = canonical_map(label_map)
    first = max(splits.values(), key=lambda rows: bool(rows.class_names))
    declared = catalog_names or first.class_names
    if not catalog_names:
        splits = {role: _in_order_of(declared, rows) for role, rows in splits.items()}
    # A label_map that is written in a ClassLabel's numbers sets its names aside.
    by_number = bool(mapping) and mapping.keys().isdisjoint(map(canonical_name, declared))
    splits, is_open = _settle_minus_one(splits, mapping, declared, for_training)
    if catalog_names or (declared and not by_number):
        classes, by_label = _declared_classes(declared, splits, mapping)
    else:
        classes = _inferred_classes(list(splits.values()), mapping, for_training)
        by_label = classes.indices
    known = {*classes.indices, *classes.spelling.renamed, *(label for s in splits.values() for label in s.first_places)}
    if unused := [label for label in mapping if label not in known and mapping[label] != BLANK]:
        log.warning("label_map names %s, which %s does not have.", ", ".join(unused), first.origin)
    examples = {role: _examples(rows, by_label) for role, rows in splits.items()}
    return replace(classes, spelling=replace(classes.spelling, is_minus_one_open=is_open)), examples


def _examples(split: LabelledRows, by_label: Mapping[str, int]) -> list[Example]:
    if dropped := [label for label in split.first_places if label not in by_label]:
        count = sum(map(split.count, dropped))
        log.warning("Left out %d rows of %s, as label_map asks.", count, split.origin)
    return make_examples((texts, by_label[label]) for texts, label in split.rows if label in by_label)


def _in_order_of(declared: Sequence[str], split: LabelledRows) -> LabelledRows:
    """Splits that were encoded apart may number their classes differently."""
    if not split.class_names or list(split.class_names) == list(declared):
        return split
    if not set(split.class_names) <= set(declared):
        names = ", ".join(split.class_names)
        raise InputError(f"{split.origin} has classes that the first split lacks ({names}). Give them one ClassLabel.")
    new = {str(number): str(declared.index(name)) for number, name in enumerate(split.class_names)}
    rows = [(texts, new.get(label, label)) for texts, label in split.rows]
    return replace(split, rows=rows, first_places={new.get(old, old): at for old, at in split.first_places.items()})


def _settle_minus_one(
    splits: dict[str, LabelledRows], mapping: Mapping[str, str], declared: Sequence[str], for_training: bool
) -> tuple[dict[str, LabelledRows], bool]:
    """The splits without the rows that -1 marks as unlabelled, and whether that is left for the model to decide."""
    if MINUS_ONE in mapping or (declared and MINUS_ONE in map(canonical_name, declared)):
        return splits, False
    as_class = label_map_flag({**mapping, MINUS_ONE: declared[0] if declared else MINUS_ONE})
    # GLUE hides the labels of a whole split.
    hidden = [role for role, rows in splits.items() if len(splits) > 1 and rows.first_places.keys() == {MINUS_ONE}]
    splits = splits | {role: _unlabelled(splits[role], as_class) for role in hidden}
    deciding = list(splits.values())[: 1 if for_training else None]
    labels = {label for rows in deciding for label in rows.first_places}
    others = labels - {MINUS_ONE}
    is_passed_over = len(others) > 1 and others <= mapping.keys()
    if MINUS_ONE in labels and all(map(is_number, others)) and not declared and not is_passed_over:
        if any(int(label) < 0 for label in others) or (for_training and len(others) <= 1):
            return splits, False
        if not for_training:
            return splits, True
        if others == {"0", "1"}:
            raise InputError(
                f"{deciding[0].first_places[MINUS_ONE]} has the label -1, beside 0 and 1. If it is a third class, use "
                f"{as_class} and if it marks rows without a label, use {label_map_flag({**mapping, MINUS_ONE: BLANK})}"
            )
    return {role: _unlabelled(rows, as_class) for role, rows in splits.items()}, False


def _unlabelled(split: LabelledRows, as_class: str) -> LabelledRows:
    if MINUS_ONE not in split.first_places:
        return split
    message = "Left out %d rows with the label -1, as unlabelled; the first is %s. If -1 is a class, say so, as in %s"
    log.warning(message, split.count(MINUS_ONE), split.first_places[MINUS_ONE], as_class)
    return split.without(MINUS_ONE)


def _declared_classes(
    declared: Sequence[str], splits: dict[str, LabelledRows], mapping: Mapping[str, str]
) -> tuple[Classes, dict[str, int]]:
    """The classes of a source that names them, and the class of each cell, which is a name or a place among them."""
    own = list(map(canonical_name, declared))
    numbers = {str(place): name for place, name in enumerate(own)}
    by_number = {name: mapping[number] for number, name in numbers.items() if number in mapping and number not in own}
    renamed = {name: mapping.get(name, by_number.get(name, name)) for name in own}
    cells = renamed | {number: renamed[name] for number, name in numbers.items()}
    extra = {old: new for old, new in mapping.items() if old not in cells}
    places = {label: place for rows in reversed(splits.values()) for label, place in rows.first_places.items()}
    if odd := [label for label in places if label not in cells and label not in extra]:
        in_order = sorted(places, key=int) if all(map(is_number, places)) and len(places) == len(own) else []
        proposal = dict(zip(in_order, own, strict=False)) or {**mapping, **dict.fromkeys(odd, own[0])}
        raise InputError(
            f"{places[odd[0]]} has the label '{odd[0]}', not one of: {', '.join(cells)}. "
            f"Mend it, or say which class each label is, for instance {label_map_flag(proposal)}"
        )
    if extra := {old: new for old, new in extra.items() if old in places}:
        # The file has a numbering of its own, so a number in the map is the file's and renames no class.
        renamed = {name: mapping.get(name, name) for name in own}
    targets = [name for name in dict.fromkeys([*renamed.values(), *extra.values()]) if name != BLANK]
    if set(targets) <= set(own):
        targets.sort(key=own.index)
    elif all(map(is_number, targets)):
        targets.sort(key=int)
    by_cell = {cell: targets.index(new) for cell, new in (cells | extra).items() if new in targets}
    if not mapping:
        # Two names may differ only in case.
        targets, by_cell = own, by_cell | {str(place): place for place in range(len(own))}
    names = tuple(declared) if targets == own else tuple(declared[own.index(t)] if t in own else t for t in targets)
    indices = {name: index for index, name in enumerate(targets)} | by_cell
    indices |= {name: targets.index(new) for name, new in renamed.items() if new != BLANK}
    sources = {new: old for old, new in zip(declared, renamed.values(), strict=False)}
    aliases = tuple(sources.get(target, target) for target in targets)
    written = {label: (cells | extra)[label] for label in places} if extra else renamed
    is_stated = bool(mapping) and set(targets) <= set(mapping.values())
    return Classes(names, indices, Spelling(written, is_stated, True, aliases=aliases)), by_cell


def _inferred_classes(splits: Sequence[LabelledRows], mapping: Mapping[str, str], for_training: bool) -> Classes:
    """Numbers in numeric order, or names in alphabetical order."""
    places = {label: place for rows in reversed(splits) for label, place in rows.first_places.items()}
    renamed = {label: mapping.get(label, label) for label in places}
    # A label that training never sees is a slip, such as another spelling, far more often than a class.
    counts = Counter(renamed[label] for rows in splits[: 1 if for_training else None] for _, label in rows.rows)
    del counts[BLANK]
    if len(counts) > max(20, counts.total() / 2):
        raise InputError(
            f"{counts.total()} rows have {len(counts)} different labels, such as '{next(iter(counts))}'. "
            "Name the column of classes with --set label_column=NAME, or use label_column=none for texts alone."
        )
    names = sorted(counts, key=_numeric_order if any(map(is_number, counts)) else None)
    unstated = [label for label in places if label in counts and label not in mapping]
    words = [label for label in unstated if not is_number(label) and not _RANGE.fullmatch(label)]
    if words and any(map(is_number, unstated)):
        odd = min((words, list(filter(is_number, unstated))), key=lambda kind: sum(counts[label] for label in kind))
        kept, dropped = dict(zip(odd, odd, strict=True)), dict.fromkeys(odd, BLANK)
        raise InputError(
            f"The labels mix numbers and names: {places[odd[0]]} has '{odd[0]}'. Use one kind throughout, or keep such "
            f"labels with {label_map_flag({**mapping, **kept})} or leave their rows out with "
            f"{label_map_flag({**mapping, **dropped})}"
        )
    if names and (unseen := [label for label, new in renamed.items() if new != BLANK and new not in counts]):
        raise InputError(
            f"{places[unseen[0]]} has the label '{unseen[0]}', and the training data only {', '.join(names)}. "
            f"Mend it, or leave such rows out with {label_map_flag({**mapping, **dict.fromkeys(unseen, BLANK)})}"
        )
    indices = {name: index for index, name in enumerate(names) if mapping.get(name) != BLANK}
    indices |= {old: names.index(new) for old, new in mapping.items() if new in counts}
    is_numbered = all(is_number(name) or _RANGE.fullmatch(name) for name in names)
    return Classes(tuple(names), indices, Spelling(renamed, bool(mapping) and not unstated, is_numbered))


def _numeric_order(label: str) -> tuple[float, bool, str]:
    """<1, 1, 2, 3+, and then names."""
    found = _RANGE.fullmatch(label)
    return int(label) if is_number(label) else int(found[1]) if found else float("inf"), label[0] not in "<≤", label
