"""Cutting a text into runs, by whether an attack changed them and whether a defense suspected them."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import regex
from rapidfuzz.distance import LCSseq

from advbench.core.types import Edit, Record, Suspect
from advbench.core.words import Span, word_spans
from advbench.messages.escaping import printable

_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\p{Cf}\u2800]|(?! )\p{Zs}")
_LONGEST_DISGUISE = 3
"""An insertion with more visible characters is added text, and no disguise of the word beside it."""
_KEPT_CHARACTERS = 70


@dataclass(frozen=True)
class Run:
    """A stretch of a text that is marked in one way throughout."""

    text: str
    """As it is shown: on one line, with a code point for each character that a reader would miss."""
    is_edit: bool
    is_suspected: bool


def marked(record: Record, *, is_brief: bool = False) -> list[tuple[list[Run], list[Run]]]:
    """Return the runs of each text of `record`, before and after. Long edits are cut; if `is_brief`, all long runs."""
    pairs = []
    for field, (before, after) in enumerate(zip(record.original or record.perturbed, record.perturbed, strict=True)):
        edits = [edit for edit in record.edits if edit.field == field] or list(_differences(before, after))
        added, shift = [], 0
        revealed: dict[int, str] = {}
        for edit in sorted(edits, key=lambda edit: (edit.start, edit.end, edit.text)):
            start = edit.start + shift
            added.append((start, start + len(edit.text)))
            revealed |= {start + index: shown for index, shown in _revealed(before, edit)}
            shift += len(edit.text) - (edit.end - edit.start)
        suspects = [suspect for suspect in record.suspects or () if suspect.field == field]
        removed = [(edit.start, edit.end) for edit in edits]
        pairs.append((_runs(before, removed, (), {}, is_brief), _runs(after, added, suspects, revealed, is_brief)))
    return pairs


def _runs(
    text: str, edits: Sequence[Span], suspects: Sequence[Suspect], revealed: Mapping[int, str], is_brief: bool
) -> list[Run]:
    def shown(start: int, end: int) -> str:
        return "".join(revealed.get(at) or printable(text[at]) for at in range(start, end))

    suspected = [(suspect.start, suspect.end) for suspect in suspects if suspect.action]
    cuts = sorted({0, len(text), *(min(at, len(text)) for span in (*edits, *suspected) for at in span)})
    runs = []
    for start, end in pairwise(cuts):
        is_edit, is_suspected = (any(low <= start < high for low, high in spans) for spans in (edits, suspected))
        if (is_edit or is_brief) and end - start > 3 * _KEPT_CHARACTERS:
            left, right = start + _KEPT_CHARACTERS, end - _KEPT_CHARACTERS
            part = f"{shown(start, left)} … ({right - left:,} more characters) … {shown(right, end)}"
        else:
            part = shown(start, end) if is_edit else printable(text[start:end])
        runs.append(Run(part, is_edit, is_suspected))
    return runs


def _differences(before: str, after: str) -> Iterator[Edit]:
    """For an attack that does not report its edits: what lies between the words that the two texts share."""
    old, new = word_spans(before, punctuation=True), word_spans(after, punctuation=True)
    blocks = LCSseq.editops([before[s:e] for s, e in old], [after[s:e] for s, e in new]).as_matching_blocks()
    shared = [(old[block.a + step], new[block.b + step]) for block in blocks for step in range(block.size)]
    ends = [((0, 0), (0, 0)), *shared, ((len(before),) * 2, (len(after),) * 2)]
    for (last_old, last_new), (next_old, next_new) in pairwise(ends):
        start, end, text = last_old[1], next_old[0], after[last_new[1] : next_new[0]]
        if before[start:end] == text:
            continue
        if start < end and before[start] == text[:1] == " ":
            start, text = start + 1, text[1:]
        if start < end and before[end - 1] == text[-1:] == " ":
            end, text = end - 1, text[:-1]
        yield Edit(start, end, text, "")


def _revealed(original: str, edit: Edit) -> Iterator[tuple[int, str]]:
    """The characters that an edit brings in and a reader would miss. A text's own alphabet is left as it is."""
    removed = original[edit.start : edit.end]
    word = removed or original[max(0, edit.start - 1) : edit.end + 1].strip()
    is_added_text = not removed and len(_INVISIBLE.sub("", edit.text)) > _LONGEST_DISGUISE
    new = {character for character in set(edit.text) if edit.text.count(character) > removed.count(character)}
    for index, character in enumerate(edit.text):
        code = f"<U+{ord(character):04X}>"
        if character in new and _INVISIBLE.match(character):
            yield index, code
        elif character in new and not is_added_text and _is_foreign(character, word):
            yield index, character + code


def _is_foreign(character: str, word: str) -> bool:
    kind = unicodedata.category(character)
    if not word or kind[0] in "CZ" or (character.isascii() and kind[0] != "L"):
        return False
    if word.isascii():
        return not character.isascii()
    scripts = {_script(letter) for letter in word if letter.isalpha()} or {"LATIN"}
    return kind[0] != "P" and _script(character) not in scripts


def _script(character: str) -> str:
    """The first word of its name, such as CYRILLIC or MATHEMATICAL. Japanese mixes three scripts."""
    script = unicodedata.name(character, "").partition(" ")[0]
    return "CJK" if script.startswith(("HIRAGANA", "KATAKANA")) else script
