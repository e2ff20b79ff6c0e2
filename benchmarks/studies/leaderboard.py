"""The leaderboard's tables."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import fmean

from advbench.core.registry import CONTROL, STANDARD_ATTACKS, WORST_CASE
from advbench.pipeline.choices import choose_defenses
from advbench.pipeline.request import make_requests
from studies.cells import Row, rows_of
from studies.layout import ATTACK_TITLES, DIRECT_COLUMNS, Lines, caas, p_value, with_interval

_STUDY = "leaderboard"
_CONFIG = Path(__file__).parents[2] / "configs" / "studies" / "leaderboard.yaml"
_WORST = (WORST_CASE, "both")


def _ranked(part: str) -> list[Row]:
    """By the audit's worst case, and among equals by the mean under direct attack."""

    def strength(row: Row) -> tuple[float, float]:
        return row.cells[_WORST]["caa"], fmean(caas(row, "direct"))

    rows = list(rows_of(_STUDY, part).values())
    for row in rows:
        if _WORST not in row.cells or row.cells[_WORST]["stages"] is None:
            raise ValueError(f"The audit of '{row.defense}' in '{part}' is unfinished. Finish it and publish again.")
    return sorted(rows, key=strength, reverse=True)


def _both_modes(row: Row) -> Iterator[str]:
    for attack in STANDARD_ATTACKS:
        cells = [row.cells[attack, mode] for mode in ("direct", "transfer") if (attack, mode) in row.cells]
        yield " / ".join(f"{cell['caa']:.0f}" for cell in cells)


def accuracy_table(part: str) -> Lines:
    rows = _ranked(part)
    control = next(row for row in rows if row.defense == CONTROL)
    lines = [["<Defense", "CLA", *ATTACK_TITLES.values(), "Mean, direct", "p against none", "Audit"]]
    for row in rows:
        mean, p = f"{fmean(caas(row, 'direct')):.1f}", p_value(row, control, DIRECT_COLUMNS)
        audit = with_interval(row.cells[_WORST], "caa")
        lines.append([row.defense, f"{row.shared['cla']:.1f}", *_both_modes(row), mean, p, audit])
    return lines


def cost_table(part: str) -> Lines:
    lines = [["<Defense", "Training, minutes", "One text, ms", "<Findings"]]
    for row in _ranked(part):
        codes = sorted({code for cell in row.cells.values() for code in cell["findings"]})
        costs = f"{row.shared['train_seconds'] / 60:.1f}", f"{row.shared['latency_ms']:.0f}"
        lines.append([row.defense, *costs, ", ".join(codes)])
    return lines


def planned_defenses() -> dict[str, list[str]]:
    """By part."""
    requests = make_requests({"config": _CONFIG})
    return {str(request.part): list(choose_defenses(request.options.defense or ())) for request in requests}


def missing_table() -> Lines:
    lines = [["<Part", "<Not measured"]]
    for part, names in planned_defenses().items():
        measured = {name.partition("[")[0] for name in rows_of(_STUDY, part)}
        if missing := [name for name in names if name not in measured]:
            lines.append([part, ", ".join(missing)])
    return lines


TABLES = {
    "leaderboard": partial(accuracy_table, "minilm"),
    "leaderboard-costs": partial(cost_table, "minilm"),
    "leaderboard-missing": missing_table,
}
