"""Seeded, label-stratified splits and samples. None depends on the order of the rows."""

import hashlib
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from advbench.core.types import Example, Texts

HELD_OUT_SHARE = 0.1


def _hash(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=6).hexdigest()


def text_key(texts: Texts) -> str:
    """The same for texts that differ only in spacing, letter case and how accents are composed."""
    return _hash("\n".join(" ".join(unicodedata.normalize("NFC", text).casefold().split()) for text in texts))


def make_examples(rows: Iterable[tuple[Texts, int]]) -> list[Example]:
    """An id comes from the text, so it is the same from any source. Repeats of a text get `-2`, `-3` and so on."""
    seen: Counter[str] = Counter()
    examples = []
    for key, label, texts in sorted((text_key(texts), label, texts) for texts, label in rows):
        seen[key] += 1
        examples.append(Example(key if seen[key] == 1 else f"{key}-{seen[key]}", texts, label))
    return examples


def hold_out(examples: Sequence[Example], parts: int) -> list[list[Example]]:
    """Return the rest, then `parts` fixed tenths of each class. Repeats of a text stay on one side."""
    repeats: dict[str, list[Example]] = defaultdict(list)
    for example in examples:
        repeats[example.id.partition("-")[0]].append(example)
    by_label: dict[int, list[list[Example]]] = defaultdict(list)
    for key in sorted(repeats):
        by_label[repeats[key][0].label].append(repeats[key])
    splits: list[list[Example]] = [[] for _ in range(parts + 1)]
    for _, groups in sorted(by_label.items()):
        # A class too small to give each part a text keeps them all for training.
        quota = max(1, round(HELD_OUT_SHARE * len(groups))) if len(groups) > parts else 0
        for rank, group in enumerate(groups):
            splits[rank // quota + 1 if rank < quota * parts else 0] += group
    return splits


def stratified_sample(examples: Sequence[Example], size: int | None, seed: int) -> list[Example]:
    """Classes keep their shares, and a smaller sample is the start of a larger one."""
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
    """Changes with any character or label."""
    state = hashlib.blake2b(digest_size=6)
    for example in examples:
        state.update("\0".join((*example.texts, str(example.label), "")).encode())
    return state.hexdigest()
