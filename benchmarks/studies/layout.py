"""What the studies' tables have in common."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from advbench.core.registry import STANDARD_ATTACKS
from advbench.reports.paired import paired_p_value
from advbench.reports.text_formats import markdown_text
from studies.cells import Published, Row

Lines = list[list[str]]
"""The header first. A heading that starts with `<` is that of a text column."""

ATTACK_TITLES = dict(zip(STANDARD_ATTACKS, ("TextFooler", "BERT-Attack", "DeepWordBug", "TextBugger"), strict=True))
DIRECT_COLUMNS = [(attack, "direct") for attack in STANDARD_ATTACKS]


def markdown(lines: Lines) -> str:
    header, *body = lines
    rule = ["---" if heading.startswith("<") else "--:" for heading in header]
    escaped = [[markdown_text(text) for text in line] for line in ([name.lstrip("<") for name in header], *body)]
    return "\n".join(f"| {' | '.join(line)} |" for line in (escaped[0], rule, *escaped[1:]))


def caas(row: Row, mode: str) -> list[float]:
    return [row.cells[attack, mode]["caa"] for attack in STANDARD_ATTACKS]


def with_mean(values: Sequence[float], digits: int = 0) -> list[str]:
    return [*(f"{value:.{digits}f}" for value in values), f"{fmean(values):.1f}"]


def with_interval(cell: Published, metric: str, digits: int = 1) -> str:
    low, high = cell[f"{metric}_interval"]
    return f"{cell[metric]:.{digits}f} ({low:.0f} to {high:.0f})"


def p_value(row: Row, other: Row, columns: Sequence[tuple[str, str]], field: str = "accuracies") -> str:
    """The paired test of `advbench report`, on each example's mean over the columns."""
    if row is other:
        return ""
    first, second = (np.mean([side.cells[column][field] for column in columns], axis=0) for side in (row, other))
    p = paired_p_value(first.tolist(), second.tolist())
    return "under 0.001" if p < 0.001 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"
