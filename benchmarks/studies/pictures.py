"""The leaderboard's two pictures."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from advbench.core.registry import CONTROL, THREAT_ATTACKS
from studies.leaderboard import Entry, main_entries

_GREY, _BLUE = "#9aa0a6", "#1f6feb"
# The same cells give the same file, and a defense's name is never read as a formula.
_STYLE = {"svg.hashsalt": "advbench", "svg.fonttype": "none", "text.parse_math": False, "font.size": 11}


def draw_clean_against_held(axes: Axes, entries: Sequence[Entry]) -> None:
    """Points crowd near zero, so their names stand in a column, each at the end of a line."""
    cleans = [entry.mean("cla") for entry in entries]
    top, names_at = max(entry.interval[1] for entry in entries) + 3, max(cleans) + 2
    for entry, clean, height in zip(entries, cleans, np.linspace(top - 3, 0, len(entries)), strict=True):
        held, colour = entry.mean("held"), _GREY if entry.name == CONTROL else _BLUE
        axes.vlines(clean, *entry.interval, color=colour, linewidth=1.5, alpha=0.5)
        axes.plot(clean, held, "o", color=colour)
        line = {"arrowstyle": "-", "color": "#d0d7de", "linewidth": 0.8, "relpos": (0, 0.5), "shrinkB": 5}
        axes.annotate(entry.name, (clean, held), (names_at, height), arrowprops=line, va="center")
    axes.set(xlim=(min(cleans) - 2, names_at + 3), ylim=(-2, top))
    axes.set(xlabel="Clean accuracy, %", ylabel="Held under the mixture, %")


def draw_before_and_after(axes: Axes, entries: Sequence[Entry]) -> None:
    control = next(entry for entry in entries if entry.name == CONTROL)
    places = np.arange(len(THREAT_ATTACKS) + 1)
    sides = ((control, "Undefended", _GREY, -0.2), (entries[0], f"With {entries[0].name}", _BLUE, 0.2))
    for entry, label, colour, shift in sides:
        heights = [entry.mean("cla"), *(entry.mean("held", attack) for attack in THREAT_ATTACKS)]
        axes.bar_label(axes.bar(places + shift, heights, 0.38, color=colour, label=label), fmt="%.1f", padding=2)
    axes.set_xticks(places, ["No attack", *map(str.title, THREAT_ATTACKS)])
    axes.set(ylim=(0, 100), ylabel="Sentences still right, %")
    axes.legend(frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 0.95))


def write_pictures(folder: Path) -> None:
    entries = main_entries()
    pictures = {
        "clean-against-held": (draw_clean_against_held, max(4, len(entries) / 4)),
        "before-and-after": (draw_before_and_after, 2.8),
    }
    for name, (draw, height) in pictures.items():
        with matplotlib.rc_context(_STYLE):
            figure = Figure((7.5, height), layout="constrained")
            axes = figure.subplots()
            axes.spines[["top", "right"]].set_visible(False)
            draw(axes, entries)
            figure.savefig(folder / f"{name}.svg", metadata={"Date": None, "Creator": None})
