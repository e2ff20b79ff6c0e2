"""Steady's ablation, and attacks outside its threats, from the study `threats`."""

from advbench.core.registry import STANDARD_ATTACKS, THREAT_ATTACKS
from studies.cells import Row, rows_of
from studies.layout import ATTACK_TITLES, Lines, p_value

_ABLATIONS = {
    "plain-training": "Training on edits (edits=0)",
    "one-reading": "All readings but the likeliest (readings=1)",
    "no-sifting": "Sifting (window=0)",
}
_OUTSIDE = [
    ("edges", "typos", "Typos with edges=true"),
    ("charmer", "charmer", "Charmer"),
    *(("standard", attack, ATTACK_TITLES[attack]) for attack in STANDARD_ATTACKS),
]


def _held(row: Row, attack: str) -> str:
    return f"{row.cells[attack, 'direct']['held']:.1f}"


def ablation_table() -> Lines:
    whole = rows_of("threats", "whole")["steady"]
    lines = [["<Taken away", "<Threat", "Held with it", "Held without", "p"]]
    for part, title in _ABLATIONS.items():
        row = rows_of("threats", part)["steady"]
        for attack in (attack for attack in THREAT_ATTACKS if (attack, "direct") in row.cells):
            p = p_value(row, whole, [(attack, "direct")])
            lines.append([title, attack, _held(whole, attack), _held(row, attack), p])
    return lines


def outside_table() -> Lines:
    lines = [["<Attack", "Sentences", "none, clean", "none", "steady, clean", "steady"]]
    for part, attack, title in _OUTSIDE:
        cells = [rows_of("threats", part)[name].cells[attack, "direct"] for name in ("none", "steady")]
        lines.append([title, str(cells[0]["n"]), *(f"{cell[key]:.0f}" for cell in cells for key in ("cla", "held"))])
    return lines


TABLES = {"threats-ablation": ablation_table, "threats-outside": outside_table}
