"""What `advbench.run` and `advbench.read` return."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import polars as pl

from advbench.core.errors import InputError
from advbench.core.files import replacing
from advbench.reports.boards import make_boards
from advbench.reports.rendering import format_of, render
from advbench.reports.terminal import in_memory, print_headline
from advbench.results.cell import Cell
from advbench.results.gate import Check, stored_checks
from advbench.results.parquet import records_frame
from advbench.results.summary import summarize_folder

_TEXTS = ("dataset", "model", "defense", "attack", "mode")
_FIGURES = ("cla", "caa", "held", "succ", "mean_queries")
_OF_FILTERS = ("recall", "attacked_recall", "fpr")
_REPR_WIDTH = 100


class Results(list[Cell]):
    """A list of cells: one for each defense, attack, mode and seed."""

    def __init__(self, cells: Iterable[Cell] = (), checks: Iterable[Check] = ()) -> None:
        super().__init__(cells)
        self.checks = list(checks)
        """A gate's verdict on each defended model, with its `name` and `failures`. Empty if there was no gate."""

    @classmethod
    def read(cls, folders: Sequence[str | PathLike[str]]) -> Self:
        """Return the cells and checks that `folders` hold, or raise `InputError` if one has no finished cell."""
        found = {folder: summarize_folder(folder) for folder in (Path(each).expanduser() for each in folders)}
        for folder, cells in found.items():
            if not cells:
                raise InputError(f"'{folder}' has no finished cell. Run the command that wrote it again.")
        return cls(
            (replace(cell, folder=str(folder)) for folder, cells in found.items() for cell in cells),
            (check for folder in found for check in stored_checks(folder)),
        )

    def table(self) -> pl.DataFrame:
        """Return a row for each cell, with its figures in percent and the codes of its findings."""
        apart = [name for name in ("folder", "part") if len({getattr(cell, name) for cell in self}) > 1]
        figures = [*(_OF_FILTERS if any(cell.blocking.harmful for cell in self) else ()), *_FIGURES]
        schema: dict[str, pl.DataType] = dict.fromkeys([*apart, *_TEXTS], pl.String())
        schema |= dict.fromkeys(("seed", "n"), pl.Int64())
        schema |= dict.fromkeys(figures, pl.Float64()) | dict.fromkeys(("errors", "untested"), pl.Int64())
        frame = pl.DataFrame({name: [cell.measured(name) for cell in self] for name in schema}, schema)
        budgets = dict.fromkeys(budget for cell in self for budget in cell.breakdown.curve or ())
        return frame.with_columns(
            *(
                pl.Series(f"curve_{key}", [(cell.breakdown.curve or {}).get(key) for cell in self], pl.Float64)
                for key in budgets
            ),
            pl.Series("findings", [[finding.code for finding in cell.findings] for cell in self], pl.List(pl.String)),
        )

    def records(self) -> pl.DataFrame:
        """Return a row for each example under each attack, as stored: the worst case would only repeat them."""
        stored = [cell for cell in self if cell.mode != "both"] or self
        frames = [records_frame(vars(cell), cell.records) for cell in stored]
        return pl.concat(frames) if frames else pl.DataFrame()

    def report(
        self, path: str | PathLike[str], format: str | None = None, columns: str | Sequence[str] | None = None
    ) -> Path:
        """Write what `advbench report` writes, and return the file's path.

        Args:
            path: The file to write.
            format: "table", "json", "csv", "md", "latex", "html" or "junit". Default: by the file's name, or "table".
            columns: The measures and attacks of the main table, such as ["cla", "held", "typos"]. Default: the usual.
        """
        file = Path(path).expanduser()
        text = render(self, format or format_of(file), columns, checks=self.checks)
        with replacing(file) as scratch:
            scratch.write_text(text, encoding="utf-8")
        return file

    def __repr__(self) -> str:
        console = in_memory(_REPR_WIDTH)
        with console.capture() as captured:
            for board in make_boards(self):
                print_headline(console, board)
        return captured.get().strip() or "Results([])"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """IPython would print a list's members."""
        printer.text(repr(self))

    def _repr_html_(self) -> str | None:
        from advbench.reports.html import for_notebook

        return for_notebook(make_boards(self)) if self else None
