"""`steady` beside `none`, from the study `steady`."""

import json
from statistics import fmean

from advbench.results.metrics import wilson_interval
from studies.cells import RESULTS, all_rows, rows_of
from studies.layout import Lines

# Each attack's part of the study, and its title.
_ATTACKS = {
    "typos": ("sst2", "typos"),
    "disguises": ("sst2", "disguises"),
    "synonyms": ("sst2", "synonyms"),
    "mixture": ("sst2", "mixture"),
    "padding": ("padding", "padding"),
    "charmer": ("charmer", "Charmer, one edit"),
    "deepwordbug": ("deepwordbug", "DeepWordBug"),
}
_INFORMED = {"typos": "Misreadings", "disguises": "DisguisedMisreadings", "padding": "PaddingThatPasses"}
_ABLATIONS = {
    "one-reading": "Further readings (readings=1)",
    "plain-training": "Training on edits and padding (edits=0)",
    "no-sifting": "Leaving out padding (window=0)",
}
_DATA = {"sst2": "SST-2", "ag-news": "AG News", "imdb": "IMDB", "qqp": "QQP pairs", "distilbert": "SST-2, DistilBERT"}


def _searched(attack: str) -> list[bool]:
    return rows_of("steady", _ATTACKS[attack][0])["steady"].held(attack)


def _both(first: list[bool], second: list[bool]) -> list[bool]:
    """A smaller sample is the start of a larger one, so this is on the smaller."""
    return [a and b for a, b in zip(first, second, strict=False)]


def _percent(held: list[bool]) -> str:
    return f"{100 * fmean(held):.1f}"


def attacks_table() -> Lines:
    """Return the shares that hold under each attack."""
    lines = [["<Attack", "Sentences", "none: clean", "none: held", "steady: clean", "steady: held"]]
    for attack, (part, title) in _ATTACKS.items():
        figures = []
        for name in ("none", "steady"):
            row = rows_of("steady", part)[name]
            held = row.held(attack)
            figures += [f"{row.cells[attack, 'direct']['cla']:.1f}", _percent(held)]
        low, high = wilson_interval(sum(held), len(held))
        lines.append([title, str(len(held)), *figures[:-1], f"{figures[-1]} ({low:.0f} to {high:.0f})"])
    return lines


def informed_table() -> Lines:
    """Return what the search leaves, what the attack that knows the reader does, and what both do."""
    informed = rows_of("steady", "informed")["steady"]
    lines = [["<Threat", "Sentences", "The search", "Informed", "Both"]]
    for threat, attack in _INFORMED.items():
        theirs = informed.held(attack)
        ours = _searched(threat)[: len(theirs)]
        lines.append([threat, str(len(theirs)), *map(_percent, (ours, theirs, _both(ours, theirs)))])
    return lines


def ablation_table() -> Lines:
    """Return what is held with and without each part of the defense, on the same sentences."""
    lines = [["<Taken away", "<Threat", "Sentences", "Held with it", "Without"]]
    for row in all_rows("steady"):
        if row.part in _ABLATIONS and row.defense == "steady":
            for threat in (attack for attack, mode in row.cells if mode == "direct"):
                without = row.held(threat)
                figures = map(_percent, (_searched(threat)[: len(without)], without))
                lines.append([_ABLATIONS[row.part], threat, str(len(without)), *figures])
    return lines


def clean_table() -> Lines:
    """Return the accuracies and times that benchmarks/steady_checks.py stored."""
    stored = json.loads((RESULTS / "steady" / "clean.json").read_bytes())
    lines = [["<Data", "Training texts", "Test rows", "none", "steady", "Difference", "Time"]]
    for part, title in _DATA.items():
        found = stored[part]
        (none, steady), (before, after) = found["accuracy"].values(), found["milliseconds"].values()
        sizes = [f"{found[key]:,}" for key in ("trained_on", "rows")]
        difference = f"{steady - none:+.1f} ± {found['half_interval']:.1f}"
        lines.append([title, *sizes, f"{none:.1f}", f"{steady:.1f}", difference, f"{after / before:.2f}x"])
    return lines


TABLES = {
    "steady-attacks": attacks_table,
    "steady-informed": informed_table,
    "steady-ablation": ablation_table,
    "steady-clean": clean_table,
}
