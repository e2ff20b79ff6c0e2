"""The leaderboard's two pictures."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from advbench.core.registry import CONTROL, THREAT_ATTACKS
from studies.leaderboard import Entry, control_of, main_entries

_GREY, _BLUE = "#9aa0a6", "#1f6feb"
# The same cells give the same file, and a defense's name is never read as a formula.
_STYLE = {"svg.hashsalt": "advbench", "svg.fonttype": "none", "text.parse_math": False, "font.size": 11}


def draw_clean_against_held(axes: Axes, entries: Sequence[Entry]) -> None:
    """Points crowd near zero, so the scale is stretched there, and each carries its rank in place of its name."""
    first_at: dict[tuple[float, float], int] = {}
    for rank, entry in enumerate(entries, 1):
        clean, held, colour = entry.mean("cla"), entry.held(), _GREY if entry.name == CONTROL else _BLUE
        first = first_at.setdefault((clean, held), rank)
        axes.plot([], [], " ", label=f"{rank}. {entry.name}" + ("" if first == rank else f" (at {first})"))
        if first != rank:
            continue
        axes.vlines(clean, *entry.interval, color=colour, linewidth=1, alpha=0.35)
        disc = {"boxstyle": "circle,pad=0.2", "facecolor": colour, "edgecolor": "white"}
        axes.text(clean, held, str(rank), bbox=disc, color="white", size=8, ha="center", va="center", zorder=99 - rank)
    axes.set_yscale("asinh", linear_width=3)
    ticks = [0, 1, 2, 5, 10, 20, 50, 100]
    axes.set_yticks(ticks, map(str, ticks))
    axes.minorticks_off()
    axes.set(ylim=(-0.6, 100), xlabel="Clean accuracy, %", ylabel="Held under the mixture, % (stretched near 0)")
    axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1), handlelength=0, labelspacing=0.3)


def draw_before_and_after(axes: Axes, entries: Sequence[Entry]) -> None:
    control = control_of(entries)
    places = np.arange(len(THREAT_ATTACKS) + 1)
    sides = ((control, "Undefended", _GREY, -0.2), (entries[0], f"With {entries[0].name}", _BLUE, 0.2))
    for entry, label, colour, shift in sides:
        heights = [entry.mean("cla"), *(entry.held(attack) for attack in THREAT_ATTACKS)]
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
