"""What a table is made of, apart from how a format draws it."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from statistics import fmean, stdev

from advbench.core.types import Finding
from advbench.reports.boards import Board
from advbench.reports.entries import Entry
from advbench.results.cell import Cell
from advbench.results.keys import Column
from advbench.results.metrics import Interval


@dataclass(frozen=True)
class Figure:
    """A number in a table. `notes` are the numbers of the findings about it."""

    mean: float
    deviation: float | None = None
    """Over seeds, where there are several."""
    interval: Interval | None = None
    notes: tuple[int, ...] = ()
    is_best: bool = False
    digits: int = 1
    form: str = "{}"
    """Where the number stands among its marks."""

    def __str__(self) -> str:
        return self.form.format(f"{self.mean:.{self.digits}f}")

    @property
    def span(self) -> str:
        """The interval. A rate of a few percent needs a decimal."""
        return "{0:.{2}f}-{1:.{2}f}".format(*self.interval, int(self.interval[1] < 10)) if self.interval else ""


@dataclass(frozen=True)
class Name:
    """A text in a table. `notes` are the numbers of the findings about it."""

    text: str
    notes: tuple[int, ...] = ()
    detail: str = ""
    """For a format that has room for a second line."""

    def __str__(self) -> str:
        return self.text


Value = Figure | Name | None


@dataclass
class Table:
    """A title, a header, rows of figures and names, and the remarks below them."""

    title: str
    header: list[tuple[str, str]]
    """Each column's group, perhaps empty, and its own name."""
    rows: list[list[Value]] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    key: str = "table"
    """Names its kind in a LaTeX label."""

    @property
    def figures(self) -> list[Figure]:
        return [value for row in self.rows for value in row if isinstance(value, Figure)]

    @property
    def groups(self) -> list[tuple[str, int]]:
        """The header's upper line: each group, with its number of columns."""
        return [(group, len(list(members))) for group, members in groupby(self.header, key=lambda pair: pair[0])]

    def is_text_column(self, index: int) -> bool:
        """Return whether the column at `index` names the rows."""
        return not self.header[index][0] and any(isinstance(row[index], Name) for row in self.rows)

    def side_by_side(self, widths: Sequence[int], room: int) -> list[list[int]]:
        """Return the columns of each part that fits the `room`. All have the names, and a group stays together."""
        indices = range(len(self.header))
        names = [index for index in indices if self.is_text_column(index)]
        parts: list[list[int]] = []
        for _, members in groupby((i for i in indices if i not in names), key=lambda i: self.header[i][0] or i):
            group = list(members)
            if parts and sum(widths[index] for index in (*parts[-1], *group)) <= room:
                parts[-1] += group
            else:
                parts.append([*names, *group])
        return [sorted(part) for part in parts or [names]]

    @property
    def interval_legend(self) -> str:
        """What its intervals cover, for a format to say where it shows them."""
        has_seeds = any(figure.deviation is not None for figure in self.figures)
        return "95% intervals, over the choice of examples" + (" and over the seeds." if has_seeds else ".")


def headings(*names: str, group: str = "") -> list[tuple[str, str]]:
    """Return the header of columns with these `names`, under `group`."""
    return [(group, name) for name in names]


def figure(values: Iterable[float | None], digits: int = 1, form: str = "{}") -> Figure | None:
    """Return the mean of those `values` that are known, to be shown with `digits` decimals in `form`."""
    known = [value for value in values if value is not None]
    return Figure(fmean(known), digits=digits, form=form) if known else None


def count(values: Sequence[int], form: str = "{}") -> Figure:
    """Return the mean of the counts `values`, to be shown in `form`, with a decimal only if they disagree."""
    return Figure(fmean(values), digits=int(len(set(values)) > 1), form=form)


def over_seeds(cells: Sequence[Cell], metric: str) -> Figure | None:
    """Return the mean of the field `metric` over `cells`, with the examples' interval widened by Student's."""
    cells = [cell for cell in cells if getattr(cell, metric) is not None]
    if not cells:
        return None
    values = [getattr(cell, metric) for cell in cells]
    mean, deviation = fmean(values), stdev(values) if len(values) > 1 else None
    intervals = [interval for cell in cells if (interval := getattr(cell, f"{metric}_interval", None))]
    if not intervals:
        return Figure(mean, deviation)
    by_seeds = 0.0
    if deviation:
        from scipy.special import stdtrit

        by_seeds = float(stdtrit(len(values) - 1, 0.975)) * deviation / math.sqrt(len(values))
    below, above = (math.hypot(fmean(ends) - mean, by_seeds) for ends in zip(*intervals, strict=True))
    return Figure(mean, deviation, (max(0.0, mean - below), min(100.0, mean + above)))


def spelled_out(finding: Finding, is_filter: bool) -> Finding:
    """Return `finding` without the papers' abbreviations, in a filter's words if it `is_filter`."""
    names = (
        {"CLA": "recall", "CAA": "attacked recall"}
        if is_filter
        else {"CLA": "clean accuracy", "CAA": "accuracy under attack"}
    )

    def plain(text: str) -> str:
        return re.sub(r"\bC[LA]A\b", lambda m: names[m[0]] if m.start() else names[m[0]].capitalize(), text)

    return replace(finding, evidence=plain(finding.evidence), remedy=plain(finding.remedy))


class Notes:
    """A board's findings, numbered. One that all of a row's cells have stands beside the row's name."""

    def __init__(self, board: Board, *, is_plain: bool = False) -> None:
        places: dict[Finding, list[str]] = {}
        self._numbers: dict[tuple[str, Column | None], list[int]] = {}
        for entry in board.baseline_first:
            for finding, columns in entry.findings:
                is_about_row = len(columns) == len(entry.cells)
                where = "" if is_about_row else " under " + ", ".join(column.name for column in columns)
                places.setdefault(finding, []).append(entry.title + where)
                for column in [None] if is_about_row else columns:
                    self._numbers.setdefault((entry.title, column), []).append(list(places).index(finding) + 1)
        self.listed = [
            ("; ".join(where), spelled_out(finding, board.is_filter) if is_plain or board.is_filter else finding)
            for finding, where in places.items()
        ]

    def of(self, entry: Entry, column: Column | None = None) -> tuple[int, ...]:
        """Return the numbers of the findings about `entry` in `column`, or else about its whole row."""
        return tuple(sorted(self._numbers.get((entry.title, column), ())))

    def lines(self, *, with_advice: bool = True) -> list[str]:
        """Return a line for each finding. Unless `with_advice`, it ends with the evidence's first sentence."""
        return [
            f"[{number}] {where}: {finding.code}. "
            + (f"{finding.evidence} {finding.remedy}" if with_advice else re.split(r"(?<=\.) ", finding.evidence)[0])
            for number, (where, finding) in enumerate(self.listed, start=1)
        ]


def listed(names: Sequence[str]) -> str:
    """Return `names` as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
