"""Our cells beside the SST-2 figures of Yang et al. (2025), "Defensive Dual Masking for Robust Adversarial Defense"."""

from statistics import fmean

import numpy as np

from advbench.core.registry import CONTROL, STANDARD_ATTACKS, WORST_CASE
from advbench.reports.paired import paired_p_value
from studies.cells import Row, rows_of
from studies.layout import Lines

_ATTACK_TITLES = ("TextFooler", "BERT-Attack", "DeepWordBug", "TextBugger")
_TITLES = {
    CONTROL: "none",
    "ddm": "DDM",
    "ddm-probabilistic": "DDM, probabilistic",
    "ddm-ensemble": "DDM, ensemble",
    "mi4d": "MI4D",
    "generat": "GenerAT",
    "steady": "steady",
}
# Table 3: CLA, CAA under each standard attack, and their mean. Section 5.3 gives only a mean.
_PAPER = {
    CONTROL: ("91.6", "4.6", "5.1", "15.3", "27.1", "13.0"),
    "ddm": ("91.9", "63.3", "70.3", "71.3", "71.5", "69.1"),
    "ddm-probabilistic": ("", "", "", "", "", "71.4"),
    "mi4d": ("92.0", "44.1", "42.7", "54.7", "67.0", "52.1"),
}


def attacks_table() -> Lines:
    """Return each defense's CAA, direct and by transfer, with its tuned form and its paper's figures under it."""
    defaults, tuned = rows_of("papers", "ensemble") | rows_of("papers", "defaults"), rows_of("papers", "tuned")
    lines = [["<Defense", "<Figures", "CLA", *_ATTACK_TITLES, "Mean", "Held", "p"]]
    for name, title in _TITLES.items():
        lines.append([title, "default", *_figures(defaults[name], defaults[CONTROL])])
        if name in tuned and name != CONTROL:
            lines.append(["", "tuned", *_figures(tuned[name], defaults[CONTROL])])
        if name in _PAPER:
            lines.append(["", "paper", *_PAPER[name], "", ""])
    return lines


def _figures(row: Row, control: Row) -> list[str]:
    modes = ["direct"] if row is control else ["direct", "transfer"]
    by_mode = [[row.cells[attack, mode]["caa"] for attack in STANDARD_ATTACKS] for mode in modes]
    columns = zip(*([*caas, fmean(caas)] for caas in by_mode), strict=True)
    return [
        f"{row.shared['cla']:.0f}",
        *("/".join(f"{caa:.0f}" for caa in column) for column in columns),
        f"{row.cells[WORST_CASE, 'both']['held']:.0f}",
        _p_value(row, control),
    ]


def _p_value(row: Row, control: Row) -> str:
    """The paired test of `advbench report`, on each example's mean accuracy under the direct attacks."""
    if row is control:
        return ""
    by_attack = ([side.cells[name, "direct"]["accuracies"] for name in STANDARD_ATTACKS] for side in (row, control))
    p = paired_p_value(*(np.mean(side, axis=0).tolist() for side in by_attack))
    return "under 0.001" if p < 0.001 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


TABLES = {"papers": attacks_table}
