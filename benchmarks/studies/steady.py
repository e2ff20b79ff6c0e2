"""`steady` beside `none`, from the study `steady`."""

import json
from statistics import fmean

from advbench.results.metrics import wilson_interval
from studies.cells import RESULTS, all_rows, rows_of
from studies.layout import Lines

_OUTSIDE = {"deepwordbug": "DeepWordBug", "charmer": "Charmer, one edit"}
_INFORMED = {"typos": "Misreadings", "disguises": "DisguisedMisreadings", "padding": "PaddingThatPasses"}
_ABLATIONS = {
    "one-reading": "One reading (readings=1)",
    "plain-training": "Plain training (edits=0)",
    "no-sifting": "Padding is read (window=0)",
}
_DATA = {"sst2": "SST-2", "ag-news": "AG News", "imdb": "IMDB", "qqp": "QQP pairs", "distilbert": "SST-2, DistilBERT"}


def _points_lost(threat: str, held: list[bool]) -> str:
    """Against the threat's own search on the whole defense. A smaller sample is the start of a larger one."""
    searched = _searched(threat)[: len(held)]
    return f"{100 * (fmean(searched) - fmean(held)):.0f}"


def _searched(threat: str) -> list[bool]:
    return rows_of("steady", "padding" if threat == "padding" else "sst2")["steady"].held(threat)


def attacks_table() -> Lines:
    """Return the shares that hold under the attacks that lie outside the threats."""
    lines = [["<Attack", "Sentences", "none", "steady"]]
    for attack, title in _OUTSIDE.items():
        sides = [rows_of("steady", attack)[name].held(attack) for name in ("none", "steady")]
        lines.append([title, str(len(sides[0])), *map(_with_interval, sides)])
    return lines


def _with_interval(held: list[bool]) -> str:
    low, high = wilson_interval(sum(held), len(held))
    return f"{100 * fmean(held):.1f} ({low:.0f} to {high:.0f})"


def losses_table() -> Lines:
    """Return what is lost without each part of the defense, and to attacks that know its reader."""
    lines = [["<Change", "<Threat", "Points lost"]]
    for row in all_rows("steady"):
        if row.part in _ABLATIONS and row.defense == "steady":
            threats = (attack for attack, mode in row.cells if mode == "direct")
            lines += [[_ABLATIONS[row.part], threat, _points_lost(threat, row.held(threat))] for threat in threats]
    informed = rows_of("steady", "informed")["steady"]
    for threat, attack in _INFORMED.items():
        both = [own and other for own, other in zip(informed.held(attack), _searched(threat), strict=False)]
        lines.append(["An informed attack too", threat, _points_lost(threat, both)])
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


TABLES = {"steady-attacks": attacks_table, "steady-losses": losses_table, "steady-clean": clean_table}
