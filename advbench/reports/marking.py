"""Cutting a text into runs, by whether an attack changed them and whether a defense suspected them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from rapidfuzz.distance import Levenshtein

from advbench.core.types import Record, Suspect
from advbench.core.words import Span, align


@dataclass(frozen=True)
class Run:
    text: str
    is_edit: bool
    is_suspected: bool


def runs(text: str, edits: Sequence[Span], suspects: Sequence[Suspect]) -> list[Run]:
    suspected = [(suspect.start, suspect.end) for suspect in suspects if suspect.action]
    cuts = sorted({0, len(text), *(at for span in (*edits, *suspected) for at in span)})
    return [
        Run(text[start:end], *(any(low <= start < high for low, high in spans) for spans in (edits, suspected)))
        for start, end in pairwise(cuts)
    ]


def marked(record: Record) -> list[tuple[list[Run], list[Run]]]:
    """The original and the attacked form of each of the record's texts."""
    pairs = []
    for field, (before, after) in enumerate(zip(record.original or record.perturbed, record.perturbed, strict=True)):
        edits = align(before, after)
        removed, added = [s for edit in edits for s in edit.removed], [s for edit in edits for s in edit.added]
        if not edits:
            # Only spaces or punctuation differ, if anything does.
            blocks = [block for block in Levenshtein.opcodes(before, after) if block.tag != "equal"]
            removed, added = [(b.src_start, b.src_end) for b in blocks], [(b.dest_start, b.dest_end) for b in blocks]
        suspects = [suspect for suspect in record.suspects or () if suspect.field == field]
        pairs.append((runs(before, removed, ()), runs(after, added, suspects)))
    return pairs
