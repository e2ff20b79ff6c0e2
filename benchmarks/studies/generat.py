"""Our cells beside Table 3 of Zhao and Mao (2023), the paper of GenerAT."""

from studies.cells import rows_of
from studies.layout import Lines, p_value, with_interval

# With and without the generative attack, and perturbed-token detection: the paper's accuracy on advSST-2.
_PAPER = {
    "Neither": (False, False, 59.2),
    "Attack": (True, False, 62.1),
    "Detection": (False, True, 65.4),
    "Both": (True, True, 69.6),
}
_FIXED = ("advglue", "fixed")
_DIRECT = [("textfooler", "direct"), ("deepwordbug", "direct")]


def _name(gaa: bool, ptd: bool) -> str:
    return f"generat[gaa={gaa} ptd={ptd}]"


def advglue_table() -> Lines:
    rows = rows_of("generat", "advglue")
    lines = [["<Trained with", "advSST-2, paper", "advSST-2, ours", "p against neither", "Clean, ours"]]
    for title, (gaa, ptd, paper) in _PAPER.items():
        row = rows[_name(gaa, ptd)]
        cell, p = row.cells[_FIXED], p_value(row, rows[_name(False, False)], [_FIXED])
        lines.append([title, f"{paper:.1f}", with_interval(cell, "caa"), p, with_interval(cell, "cla")])
    return lines


def direct_table() -> Lines:
    rows = rows_of("generat", "direct")
    lines = [["<Trained with", "CLA", "TextFooler", "DeepWordBug", "p against neither", "The two by transfer"]]
    for title, (gaa, ptd, _) in _PAPER.items():
        row = rows[_name(gaa, ptd)]
        figures = [with_interval(row.cells[column], "caa", 0) for column in _DIRECT]
        transfer = " and ".join(f"{row.cells[attack, 'transfer']['caa']:.0f}" for attack, _ in _DIRECT)
        p = p_value(row, rows[_name(False, False)], _DIRECT)
        lines.append([title, f"{row.shared['cla']:.0f}", *figures, p, transfer if p else ""])
    return lines


TABLES = {"generat-advglue": advglue_table, "generat-direct": direct_table}
