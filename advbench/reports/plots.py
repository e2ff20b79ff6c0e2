"""The corner that imports matplotlib. Plots are SVG, so that a report is one file."""

import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from advbench.core.display import printable
from advbench.core.types import Outcome, Record
from advbench.reports.boards import Board, Entry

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
_PANELS_PER_ROW = 4

Point = tuple[str, float, float]
"""A name, a clean accuracy and an attacked one."""


def plots(board: Board) -> Iterator[tuple[str, str]]:
    """Captions and their pictures."""
    if columns := board.ranking_columns:
        points = [(e.title, fmean(cell.cla for cell in e.by_seed), board.score(e)) for e in board.entries]
        yield "Clean against attacked accuracy", scatter(points, f"CAA, {', '.join(name for name, _ in columns)}")
    if any(mode in ("direct", "both") for _, mode in board.columns):
        yield "Accuracy against the query budget", _curves(board, "Queries", lambda record: record.queries, log=True)
        yield "Accuracy against words changed", _curves(board, "Words changed, %", _share_changed, log=False)
    for (defense, parameter), entries in _sweeps(board).items():
        yield f"{defense}: a sweep of {parameter}", _sweep(board, parameter, entries)


def scatter(points: Sequence[Point], y_name: str, floor: float | None = None) -> str:
    with matplotlib.rc_context(_STYLE):
        figure = Figure((6.5, 3.4), layout="constrained")
        axes = figure.subplots()
        for index, (name, clean, attacked) in enumerate(points):
            marker = _MARKERS[index // len(_COLOURS) % len(_MARKERS)]
            axes.scatter(
                clean,
                attacked,
                s=45,
                c=_COLOURS[index % len(_COLOURS)],
                marker=marker,
                label=_label(name),
                clip_on=False,
            )
        if floor is not None:
            axes.axvline(floor, color="grey", linestyle="--", label="floor on CLA")
        axes.set(xlabel="CLA", ylabel=_label(y_name), ylim=(0, min(100, 10 + 1.2 * max(point[2] for point in points))))
        axes.margins(x=0.2)
        return _svg(figure, axes)


def _share_changed(record: Record) -> float:
    return 100 * record.words_changed / max(1, record.words)


def _curves(board: Board, x_name: str, cost: Callable[[Record], float], *, log: bool) -> str:
    """Accuracy if only the successes that cost at most x counted."""
    columns = [column for column in board.columns if column[1] == "direct"] or board.columns[-1:]
    rows, width = -(-len(columns) // _PANELS_PER_ROW), min(len(columns), _PANELS_PER_ROW)
    with matplotlib.rc_context(_STYLE):
        figure = Figure((1.8 + 2.3 * width, 2.6 * rows), layout="constrained")
        panels = figure.subplots(rows, width, sharey=True, squeeze=False).ravel()
        for axes in panels[len(columns) :]:
            axes.set_visible(False)
        for axes, column in zip(panels, columns, strict=False):
            records = [[record for cell in entry.at(column) for record in cell.records] for entry in board.entries]
            most = max((cost(r) for row in records for r in row if r.outcome is Outcome.BROKEN), default=1) * 1.2 + 1
            costs = np.geomspace(1, most, 120) if log else np.linspace(0, most, 120)
            for index, (entry, row) in enumerate(zip(board.entries, records, strict=True)):
                accuracies = [
                    100 * fmean(_accuracy_within(r, cost(r) <= x) for r in row) if row else np.nan for x in costs
                ]
                style = {"color": _COLOURS[index % len(_COLOURS)], "linestyle": _DASHES[index // len(_COLOURS) % 4]}
                axes.step(costs, accuracies, where="post", label=_label(entry.title), **style)
            axes.set(title=_label(column[0]), xlabel=x_name, ylim=(0, 100), xscale="log" if log else "linear")
            axes.xaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_minor_formatter("")
        panels[0].set_ylabel("Accuracy, %")
        return _svg(figure, panels[0])


def _accuracy_within(record: Record, is_affordable: bool) -> float:
    return record.accuracy if is_affordable or record.outcome.unknown else record.clean_accuracy


def _sweeps(board: Board) -> dict[tuple[str, str], list[Entry]]:
    found = defaultdict(list)
    for entry in board.entries:
        if match := re.fullmatch(r"(.+)\[(\w+)=[-+\d.e]+\]", entry.title):
            found[match[1], match[2]].append(entry)
    return {key: entries for key, entries in found.items() if len(entries) > 1}


def _sweep(board: Board, parameter: str, entries: Sequence[Entry]) -> str:
    by_value = sorted(((float(e.title.rpartition("=")[2][:-1]), e) for e in entries), key=lambda pair: pair[0])
    values = [value for value, _ in by_value]
    with matplotlib.rc_context(_STYLE):
        figure = Figure((6.5, 3.4), layout="constrained")
        axes = figure.subplots()
        axes.plot(values, [fmean(cell.cla for cell in e.by_seed) for _, e in by_value], "ko-", label="clean")
        for column in (column for column in board.columns if all(column in entry.cells for entry in entries)):
            accuracies = [fmean(cell.caa for cell in entry.at(column)) for _, entry in by_value]
            axes.plot(values, accuracies, "o--" if column[1] == "transfer" else "o-", label=_label(", ".join(column)))
        axes.set(xlabel=parameter, ylabel="Accuracy, %", ylim=(0, 100))
        return _svg(figure, axes)


def _label(text: str) -> str:
    # matplotlib leaves a label that starts with an underscore out of the legend.
    return printable(text).lstrip("_")


def _svg(figure: Any, labelled: Any) -> str:
    figure.legend(*labelled.get_legend_handles_labels(), loc="outside right upper", frameon=False)
    output = io.StringIO()
    figure.savefig(output, format="svg", metadata={"Date": None, "Creator": None, "Format": None, "Type": None})
    return output.getvalue()[output.getvalue().index("<svg") :]
