"""The corner that imports matplotlib. Plots are SVG, so that a report is one file."""

import io
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from statistics import fmean
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from advbench.core.types import Outcome, Record
from advbench.messages.escaping import printable
from advbench.reports.boards import Board
from advbench.reports.breakdowns import budgets_of, curve_of
from advbench.reports.entries import Entry, differing_values
from advbench.reports.tables import Figure as Share
from advbench.reports.tables import over_seeds
from advbench.results.keys import Column
from advbench.results.metrics import accuracy_within

_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "advbench",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
}
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a3d9a")
_MARKERS, _DASHES = "osD^v", ("-", "--", ":", "-.")
_PANEL = (3.7, 2.5)
"""In inches: about a phone's width, so that no plot has to shrink until it cannot be read."""
_LEGEND_LINE, _LONGEST_LABEL = 0.19, 48

Point = tuple[str, float, float]
"""A name, a clean accuracy and an attacked one."""


def plots(board: Board) -> Iterator[tuple[str, list[str]]]:
    """Yield each caption of the report of `board`, with its pictures."""
    measure = board.wording.measure
    yield f"{measure}, clean and under attack", [overview(board)]
    direct = [column for column in board.columns if column.mode == "direct"]
    with_curve = [column for column in direct if any(curve_of(entry.at(column)) for entry in board.entries)]
    if with_curve:
        yield f"{measure} as the attacker may touch more words", [_by_budget(board, column) for column in with_curve]
    if others := [column for column in direct or board.shared_columns("both") if column not in with_curve]:
        by_queries = [_by_cost(board, column, "Queries", lambda record: record.queries, log=True) for column in others]
        yield f"{measure} as the attacker may ask more often", by_queries
        by_words = [_by_cost(board, column, "Words changed, %", _share_changed, log=False) for column in others]
        yield f"{measure} as the attacker may change more of the text", by_words
    yield from _sweeps(board)


def overview(board: Board) -> str:
    """Return bars with their intervals: a group for each attack, or for each row where rows outnumber the colours."""
    columns = [
        c for c in board.columns if c.mode != "transfer" or c.in_mode("direct") not in board.shared_columns("direct")
    ]
    has_many_rows = len(board.entries) > len(_COLOURS)
    if has_many_rows:
        columns = (board.ranking_columns or columns)[: len(_COLOURS) - 1]
    entries = board.entries if has_many_rows else board.baseline_first
    attacks, titles = ["no attack", *(column.name for column in columns)], [entry.title for entry in entries]
    shares = [[over_seeds(e.by_seed, "cla"), *(over_seeds(e.at(c), "held") for c in columns)] for e in entries]
    if has_many_rows:
        return _bars(titles, dict(zip(attacks, zip(*shares, strict=True), strict=True)))
    return _bars(attacks, dict(zip(titles, shares, strict=True)))


def _bars(groups: Sequence[str], series: Mapping[str, Sequence[Share | None]]) -> str:
    with _drawing((_PANEL[0], 0.6 + len(groups) * (0.12 + 0.16 * len(series))), len(series)) as axes:
        for index, (name, shares) in enumerate(series.items()):
            bars = {at + 0.8 * (index + 0.5) / len(series) - 0.4: share for at, share in enumerate(shares) if share}
            reach = [[abs(each.mean - (each.interval or (0, 0))[end]) for each in bars.values()] for end in (0, 1)]
            style = {"color": _COLOURS[index], "error_kw": {"elinewidth": 0.8}, "label": _label(name)}
            axes.barh(list(bars), [each.mean for each in bars.values()], 0.75 / len(series), xerr=reach, **style)
            for at, each in bars.items():
                axes.text(103, at, str(each), va="center", fontsize=8)
        axes.set_yticks(range(len(groups)), [_label(group, _LONGEST_LABEL // 2) for group in groups])
        axes.set(xlim=(0, 100), ylim=(len(groups) - 0.5, -0.5), xlabel="Percent, with 95% intervals")
        axes.grid(axis="y", visible=False)
        return _svg(axes, with_legend=len(series) > 1)


def scatter(points: Sequence[Point], y_name: str, floor: float | None = None) -> str:
    """Return a plot of `points`, clean accuracy against `y_name`, with a line at the `floor` on the former."""
    with _drawing((4.6, 3.2), len(points) + 1) as axes:
        for index, (name, clean, attacked) in enumerate(points):
            marker, colour = _MARKERS[index // len(_COLOURS) % len(_MARKERS)], _COLOURS[index % len(_COLOURS)]
            axes.scatter(clean, attacked, s=45, c=colour, marker=marker, label=_label(name), clip_on=False)
        if floor is not None:
            axes.axvline(floor, color="grey", linestyle="--", label="floor on CLA")
        axes.set(xlabel="CLA", ylabel=_label(y_name), ylim=(0, min(100, 10 + 1.2 * max(point[2] for point in points))))
        axes.margins(x=0.2)
        return _svg(axes)


def _line(index: int, entry: Entry) -> dict[str, str]:
    colour, dashes = _COLOURS[index % len(_COLOURS)], _DASHES[(index + index // len(_COLOURS)) % len(_DASHES)]
    return {"color": colour, "linestyle": dashes, "label": _label(entry.title)}


def _by_budget(board: Board, column: Column) -> str:
    curves = [curve_of(entry.at(column)) for entry in board.baseline_first]
    budgets = [budget for budget in budgets_of(board) if any(budget in curve for curve in curves)]
    gap = min(0.03 * len(budgets), 0.6 / len(curves))
    with _drawing(_PANEL, len(curves)) as axes:
        for index, (entry, curve) in enumerate(zip(board.baseline_first, curves, strict=True)):
            if curve:
                shares = [
                    fmean(cell.figures.cla for cell in entry.at(column)),
                    *(curve[budget].mean for budget in budgets),
                ]
                # Side by side, so that equal figures do not cover each other.
                places = np.arange(len(shares)) + gap * (index - (len(curves) - 1) / 2)
                marker = _MARKERS[index % len(_MARKERS)]
                axes.plot(places, shares, marker=marker, markersize=4, clip_on=False, **_line(index, entry))
        axes.set_xticks(range(len(budgets) + 1), ["0", *budgets])
        axes.set(
            title=_label(column.attack), xlabel="Words touched", ylabel=f"{board.wording.measure}, %", ylim=(0, 100)
        )
        return _svg(axes, with_legend=len(curves) > 1)


def _share_changed(record: Record) -> float:
    return 100 * record.words_changed / max(1, record.words)


def _by_cost(board: Board, column: Column, x_name: str, cost: Callable[[Record], float], *, log: bool) -> str:
    """Accuracy if only the successes that cost at most x counted."""
    entries = board.baseline_first
    records = [[record for cell in entry.at(column) for record in cell.records] for entry in entries]
    most = max((cost(r) for row in records for r in row if r.outcome is Outcome.BROKEN), default=1) * 1.2 + 1
    costs = np.geomspace(1, most, 120) if log else np.linspace(0, most, 120)
    with _drawing(_PANEL, len(entries)) as axes:
        for index, (entry, row) in enumerate(zip(entries, records, strict=True)):
            if row:
                accuracies = [100 * fmean(accuracy_within(r, cost(r) <= x) for r in row) for x in costs]
                axes.step(costs, accuracies, where="post", clip_on=False, **_line(index, entry))
        axes.set(title=_label(column.attack), xlabel=x_name, ylabel=f"{board.wording.measure}, %", ylim=(0, 100))
        axes.set_xscale("log" if log else "linear")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter("")
        return _svg(axes, with_legend=len(entries) > 1)


def _sweeps(board: Board) -> Iterator[tuple[str, list[str]]]:
    """A plot for each defense whose rows differ in one number alone."""
    groups = defaultdict(list)
    for entry in board.entries:
        groups[entry.first.model, "+".join(entry.defenses)].append(entry)
    for (model, defense), entries in groups.items():
        differing = differing_values(entries)
        if len({tuple(own) for own in differing}) == 1 and all(
            [type(value) for value in own.values()] in ([int], [float]) for own in differing
        ):
            (parameter,), name = differing[0], f"{model}, {defense}" if board.has_several_models else defense
            values = {entry: own[parameter] for entry, own in zip(entries, differing, strict=True)}
            yield f"{name}: a sweep of {parameter}", [_sweep(board, parameter, values)]


def _sweep(board: Board, parameter: str, by_entry: Mapping[Entry, float]) -> str:
    entries, values = sorted(by_entry, key=by_entry.__getitem__), sorted(by_entry.values())
    columns = [column for column in board.columns if all(column in entry.cells for entry in entries)]
    with _drawing(_PANEL, len(columns) + 1) as axes:
        axes.plot(values, [entry.cla for entry in entries], "ko-", label="clean")
        for column in columns:
            shares = [entry.held(column) for entry in entries]
            axes.plot(values, shares, "o--" if column.mode == "transfer" else "o-", label=_label(column.name))
        axes.set(xlabel=parameter, ylabel="Held, %", ylim=(0, 100))
        return _svg(axes)


def _label(text: str, longest: int = _LONGEST_LABEL) -> str:
    # matplotlib leaves a label that starts with an underscore out of the legend.
    shown = printable(text).lstrip("_")
    return shown if len(shown) <= longest else f"{shown[: longest // 3]}…{shown[longest // 3 + 1 - longest :]}"


@contextmanager
def _drawing(size: tuple[float, float], legend_lines: int) -> Iterator[Any]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # The reader's fonts draw the text, and not matplotlib's.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        legend = _LEGEND_LINE * legend_lines * (legend_lines > 1)
        yield Figure((size[0], size[1] + legend), layout="constrained").subplots()


def _svg(axes: Any, *, with_legend: bool = True) -> str:
    if with_legend:
        axes.figure.legend(loc="outside lower left", frameon=False)
    output = io.StringIO()
    axes.figure.savefig(output, format="svg", metadata={"Date": None, "Creator": None, "Format": None, "Type": None})
    return output.getvalue()[output.getvalue().index("<svg") :]
