"""How much of the evasions that someone has seen lies within the threats."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from advbench.core.corpus import Corpus
from advbench.core.errors import InputError
from advbench.core.registry import ATTACK_GROUPS
from advbench.core.words import apply_edits, lower_case_words, word_spans
from advbench.data.formats import read_table
from advbench.threats.base import THREATS, Threat
from advbench.threats.listing import make_threat
from advbench.threats.rewrites import Rewrite, rewrites

Pairs = str | PathLike[str] | Iterable[tuple[str, str]]

_COLUMNS = ("original", "perturbed")
_DEFAULT_THREATS = ("typos", "disguises", "synonyms", "markup", "encodings")


@dataclass(frozen=True)
class Share:
    """The percent of the changed words that lie within one threat, and within each of its tricks."""

    covered: float
    tricks: dict[str, float]


@dataclass(frozen=True)
class Miss:
    """A change that no threat can make, in the pair number `row`, counted from 1."""

    row: int
    original: str
    perturbed: str


@dataclass(frozen=True)
class Coverage:
    """What `coverage` returns. Shares are in percent."""

    covered: float
    """Of the originals' words that changed, those whose change some threat can make."""
    changed_words: int
    pairs: int
    """Those in which a word changed."""
    covered_pairs: float
    """Of those pairs, the ones in which every changed word is covered."""
    added_words: int
    """Words that stand for none of the original's. They are not among the changed words."""
    threats: dict[str, Share]
    """A change may lie within several."""
    outside: list[Miss]


def measure_coverage(pairs: Pairs, given: Sequence[str | Path | Threat]) -> Coverage:
    """Return how much of the changes in `pairs` the threats can make.

    `given` names the threats to ask. Threats of the user's own join the built-in ones, unless some of those are named.
    """
    rows = _read(pairs)
    # The originals stand in for a training split, which gives the typos of other languages their letters.
    foreign = {word for original, _ in rows for word in lower_case_words(original) if not word.isascii()}
    corpus = Corpus(tuple((word,) for word in sorted(foreign)))
    threats = {name: threat.knowing(corpus) for name, threat in _threats(given).items()}
    counts: dict[str, Counter[str]] = {name: Counter() for name in threats}
    changed = covered = added = 0
    outside, changed_rows = [], set()
    for row, (original, perturbed) in enumerate(rows, 1):
        for rewrite, tricks in _explained(original, perturbed, threats):
            if not rewrite.words:
                added += len(word_spans(rewrite.text))
                continue
            changed_rows.add(row)
            changed += rewrite.words
            covered += rewrite.words * bool(tricks)
            for name, trick in tricks.items():
                counts[name][trick] += rewrite.words
            if not tricks:
                outside.append(Miss(row, original[rewrite.start : rewrite.end], rewrite.text))
    if not changed:
        raise InputError("No pair has a changed word. Give each original with the evasion that was made of it.")
    shares = {
        name: Share(100 * tricks.total() / changed, {trick: 100 * n / changed for trick, n in tricks.most_common()})
        for name, tricks in counts.items()
    }
    whole = 100 * len(changed_rows - {miss.row for miss in outside}) / len(changed_rows)
    return Coverage(100 * covered / changed, changed, len(changed_rows), whole, added, shares, outside)


def _explained(original: str, perturbed: str, threats: dict[str, Threat]) -> list[tuple[Rewrite, dict[str, str]]]:
    """Each change, with its trick in every threat that can make it."""
    for name, threat in threats.items():
        for edit in threat.additions(original):
            words = len(word_spans(original[edit.start : edit.end]))
            if words and apply_edits((original,), [edit]) == (perturbed,):
                return [(Rewrite(edit.start, edit.end, words, edit.text), {name: edit.trick})]
    return [(rewrite, _tricks(original, rewrite, threats)) for rewrite in rewrites(original, perturbed)]


def _tricks(original: str, rewrite: Rewrite, threats: dict[str, Threat]) -> dict[str, str]:
    asked = threats.items() if rewrite.words else ()
    found = {name: threat.trick_of(original, rewrite.start, rewrite.end, rewrite.text) for name, threat in asked}
    return {name: trick for name, trick in found.items() if trick}


def _threats(given: Sequence[str | Path | Threat]) -> dict[str, Threat]:
    named = [name for each in given for name in (ATTACK_GROUPS[each] if each == "threats" else [each])]
    if not any(isinstance(each, str) and each in THREATS.names() for each in named):
        named = [*_DEFAULT_THREATS, *named]
    threats: dict[str, Threat] = {}
    for each in named:
        name = type(each).__name__ if isinstance(each, Threat) else Path(str(each).rpartition(".py:")[2]).name
        threat = make_threat(each, {})
        if threats.setdefault(name, threat) != threat:
            raise InputError(f"Two threats would both be called '{name}'. Rename one.")
    return threats


def _read(pairs: Pairs) -> list[tuple[str, str]]:
    if isinstance(pairs, str | PathLike):
        columns = read_table(Path(pairs).expanduser(), _COLUMNS).columns
        if missing := [name for name in _COLUMNS if name not in columns]:
            raise InputError(
                f"'{pairs}' has no column '{missing[0]}', only {', '.join(columns)}. "
                "Name the texts as they were 'original', and the evasions 'perturbed'."
            )
        # A row that lacks either text shows no change.
        rows = zip(*(columns[name] for name in _COLUMNS), strict=True)
        return [("", "") if {old, new} & {None, ""} else (str(old), str(new)) for old, new in rows]
    given = list(pairs)
    if not all(isinstance(pair, tuple | list) and [type(text) for text in pair] == [str, str] for pair in given):
        raise InputError("`pairs` must be a file's path, or a list of (original, perturbed) strings.")
    return given
