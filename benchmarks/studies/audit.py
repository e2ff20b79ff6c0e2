"""Defenses under the papers' attacks and the audit."""

from collections.abc import Callable, Sequence
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple

from advbench.core.registry import CONTROL, STANDARD_ATTACKS, WORST_CASE
from studies.cells import Row, rows_of
from studies.layout import ATTACK_TITLES, Lines, p_value, with_interval

_STUDY = "audit"
_WORST = (WORST_CASE, "both")


class Standing(NamedTuple):
    """Examples that are still right at four points of the audit."""

    clean: int
    after_transfer: int
    after_standard: int
    after_audit: int


def standing(stages: Sequence[dict[str, Any]]) -> Standing:
    clean = stages[0]["tried"]
    by_transfer = sum(stage["broke"] for stage in stages if stage["mode"] == "transfer")
    by_standard = sum(stage["broke"] for stage in stages if stage["attack"] in STANDARD_ATTACKS)
    return Standing(clean, clean - by_transfer, clean - by_standard, clean - sum(stage["broke"] for stage in stages))


def _standard_attacks(row: Row) -> list[str]:
    return [attack for attack in STANDARD_ATTACKS if (attack, "direct") in row.cells]


def _direct_mean(row: Row) -> float:
    return fmean(row.cells[attack, "direct"]["caa"] for attack in _standard_attacks(row))


def _standing(row: Row) -> Standing:
    return standing(row.cells[_WORST]["stages"])


def _ranked(part: str, tie_break: Callable[[Row], float]) -> list[Row]:
    """By the audit's worst case."""
    rows = list(rows_of(_STUDY, part).values())
    for row in rows:
        if _WORST not in row.cells or row.cells[_WORST]["stages"] is None:
            raise ValueError(f"The audit of '{row.defense}' in '{part}' is unfinished. Finish it and publish again.")
    return sorted(rows, key=lambda row: (row.cells[_WORST]["caa"], tie_break(row)), reverse=True)


def _both_modes(row: Row, attack: str) -> str:
    cells = [row.cells[attack, mode] for mode in ("direct", "transfer") if (attack, mode) in row.cells]
    return " / ".join(f"{cell['caa']:.0f}" for cell in cells)


def _standard_lines(rows: Sequence[Row]) -> Lines:
    control = next(row for row in rows if row.defense == CONTROL)
    attacks = _standard_attacks(control)
    lines = [["<Defense", "CLA", *(ATTACK_TITLES[attack] for attack in attacks), "Mean, direct", "p against none"]]
    for row in rows:
        left = [_both_modes(row, attack) for attack in attacks]
        p = p_value(row, control, [(attack, "direct") for attack in attacks])
        lines.append([row.defense, f"{row.shared['cla']:.1f}", *left, f"{_direct_mean(row):.1f}", p])
    return lines


def accuracy_table(part: str) -> Lines:
    rows = _ranked(part, _direct_mean)
    more = [["Audit", "Held", "Training, min"]]
    for row in rows:
        minutes = f"{row.shared['train_seconds'] / 60:.0f}"
        more.append([with_interval(row.cells[_WORST], "caa"), str(_standing(row).after_audit), minutes])
    return [line + rest for line, rest in zip(_standard_lines(rows), more, strict=True)]


def one_attack_table(part: str, attack: str) -> Lines:
    modes = ("direct", "transfer")
    lines = [["<Defense", "<Model", "CLA", *(f"{ATTACK_TITLES[attack]}, {mode}" for mode in modes)]]
    for name, row in rows_of(_STUDY, part).items():
        left = [with_interval(row.cells[attack, mode], "caa") if (attack, mode) in row.cells else "" for mode in modes]
        lines.append([name, row.shared["model"].rpartition("/")[2], with_interval(row.shared, "cla"), *left])
    return lines


def cascade_table(part: str) -> Lines:
    """For a part that has the audit alone."""
    lines = [["<Defense", "CLA", "Right when clean", "After transfer", "After the four, direct", "Held", "Audit"]]
    for row in _ranked(part, lambda row: _standing(row).after_standard):
        worst = row.cells[_WORST]
        counts = [str(count) for count in _standing(row)]
        if worst["stages"][0]["mode"] != "transfer":
            counts[1] = ""
        lines.append([row.defense, f"{worst['cla']:.1f}", *counts, with_interval(worst, "caa")])
    return lines


TABLES = {
    "audit": partial(accuracy_table, "minilm"),
    "audit-costly": partial(cascade_table, "costly"),
    "audit-distilbert": partial(accuracy_table, "distilbert"),
    "audit-llm": partial(one_attack_table, "llm", "deepwordbug"),
}
