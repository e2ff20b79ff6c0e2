"""Our cells beside the SST-2 figures of Yang et al. (2025), "Defensive Dual Masking for Robust Adversarial Defense"."""

from statistics import fmean

from advbench.core.registry import CONTROL, STANDARD_ATTACKS
from studies.cells import Row, rows_of
from studies.layout import ATTACK_TITLES, DIRECT_COLUMNS, Lines, caas, p_value, with_interval, with_mean

_TITLES = {CONTROL: "none", "ddm": "DDM", "ddm-probabilistic": "DDM, probabilistic", "mi4d": "MI4D"}
# Table 3: CLA, and CAA under each standard attack.
_PAPER = {
    CONTROL: (91.6, (4.6, 5.1, 15.3, 27.1)),
    "ddm": (91.9, (63.3, 70.3, 71.3, 71.5)),
    "mi4d": (92.0, (44.1, 42.7, 54.7, 67.0)),
}
# Section 5.3 gives only the mean.
_PAPER_PROBABILISTIC = 71.4
# Tables 5 and 6, for each standard attack. The ensemble's FPR is not given, and its CAA only as a plot.
_PAPER_DETECTORS = {
    "FGWS": {
        "recall": (69.1, 76.7, 77.8, 78.1),
        "fpr": (8.9, 12.9, 6.5, 9.7),
        "weighted_f1": (87.2, 87.6, 90.6, 89.0),
        "caa": (63.3, 70.3, 71.3, 71.5),
    },
    "WDR": {
        "recall": (71.9, 77.1, 71.5, 77.4),
        "fpr": (8.2, 12.9, 8.0, 9.9),
        "weighted_f1": (88.3, 87.7, 88.3, 88.9),
        "caa": (66.7, 71.5, 65.5, 70.7),
    },
    "MLMD": {
        "recall": (73.1, 79.8, 79.3, 74.8),
        "fpr": (8.0, 12.5, 6.2, 10.3),
        "weighted_f1": (88.7, 88.2, 91.2, 88.1),
        "caa": (67.0, 73.1, 73.5, 68.5),
    },
    "Ensemble": {"recall": (74.0, 80.1, 79.3, 78.9), "weighted_f1": (88.9, 88.2, 91.2, 89.5)},
}
_QUALITY = {"recall": "Recall", "fpr": "FPR", "weighted_f1": "Weighted F1"}


def main_table() -> Lines:
    rows = rows_of("ddm", "bert")
    lines = [["<Defense", "<Figures", "CLA", *ATTACK_TITLES.values(), "Mean", "p against none"]]
    for name, title in _TITLES.items():
        if name in _PAPER:
            lines.append([title, "paper", f"{_PAPER[name][0]:.1f}", *with_mean(_PAPER[name][1], 1), ""])
        else:
            lines.append([title, "paper", *[""] * 5, f"{_PAPER_PROBABILISTIC:.1f}", ""])
        if (row := rows.get(name)) is None:
            lines.append(["", "ours: not measured", *[""] * 7])
            continue
        cla = f"{row.shared['cla']:.0f}"
        if name != CONTROL:
            lines.append(["", "ours, transfer", cla, *_figures(row, "transfer", "caa"), ""])
        p = p_value(row, rows[CONTROL], DIRECT_COLUMNS) if row.cells.keys() >= set(DIRECT_COLUMNS) else ""
        lines.append(["", "ours, direct", cla, *_figures(row, "direct", "caa"), p])
        if row.shared["randomized"]:
            lines.append(["", "ours, direct, one draw", "", *_figures(row, "direct", "single_draw_caa"), ""])
    return lines


def _figures(row: Row, mode: str, metric: str) -> list[str]:
    """Under each attack, and their mean if none is missing."""
    cells = [row.cells.get((attack, mode)) for attack in STANDARD_ATTACKS]
    if all(cells):
        return with_mean([cell[metric] for cell in cells if cell])
    return [*(f"{cell[metric]:.0f}" if cell else "not measured" for cell in cells), ""]


def detector_table() -> Lines:
    swept = rows_of("ddm", "shortlist").values()
    rows = {row.shared["parameters"].get("detector"): row for row in swept}
    lines = [["<Detector", "<Figures", *_QUALITY.values(), "CAA", "p against FGWS", "CLA"]]
    for title, paper in _PAPER_DETECTORS.items():
        row = rows[title.lower()]
        theirs = [f"{fmean(paper[key]):.1f}" if key in paper else "" for key in (*_QUALITY, "caa")]
        p = p_value(row, rows["fgws"], [(attack, "transfer") for attack in STANDARD_ATTACKS])
        lines.append([title, "paper", *theirs, "", ""])
        lines.append(["", "ours", *_detector_figures(row), p, with_interval(row.shared, "cla", 0)])
    return lines


def _detector_figures(row: Row) -> list[str]:
    found = [row.cells[attack, "transfer"]["detection"] for attack in STANDARD_ATTACKS]
    means = [*(fmean(rates[key] for rates in found) for key in _QUALITY), fmean(caas(row, "transfer"))]
    return [f"{mean:.1f}" for mean in means]


TABLES = {"ddm": main_table, "ddm-detectors": detector_table}
