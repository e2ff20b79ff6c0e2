"""Copy a study's finished rows to benchmarks/results, and write the docs' tables from what is there."""

from pathlib import Path
from typing import Annotated

import typer

from advbench.core.errors import InputError, unknown_name
from advbench.results.summary import summarize_folder
from studies.cells import RESULTS, as_published, merged, read_cells, row_key, write_cells
from studies.pages import PAGES, with_tables

STUDIES = sorted(path.stem for path in (Path(__file__).parents[1] / "configs" / "studies").glob("*.yaml"))
_ONE_TABLE = ("leaderboard", "filters")


def add_rows(path: Path, folder: Path, machine: str, defenses: list[str], part: str | None = None) -> None:
    """Copy the rows of the result folder `folder` into the file `path`, in place of any with another protocol."""
    cells = [cell for cell in summarize_folder(folder) if cell.part]
    if not cells:
        raise InputError(f"'{folder}' has no finished cell of a study. Give the folder that the config's `out` names.")
    if part is not None:
        if part not in (parts := {str(cell.part) for cell in cells}):
            raise unknown_name("part", part, parts)
        cells = [cell for cell in cells if cell.part == part]
    for name in set(defenses) - {cell.defense for cell in cells}:
        raise unknown_name("defense", name, (cell.defense for cell in cells))
    new = [as_published(cell, machine) for cell in cells if not defenses or cell.defense in defenses]
    old = read_cells(path)
    now = merged(old, new, is_one_table=path.parent.name in _ONE_TABLE)
    write_cells(path, now)
    for own_part, defense, seed in sorted(set(map(row_key, old)) - set(map(row_key, now))):
        typer.echo(f"Removed {defense} with seed {seed} from {own_part}: it has another protocol.", err=True)


def main(
    study: Annotated[str | None, typer.Argument(help=f"{', '.join(STUDIES)}; or none, for the tables alone.")] = None,
    folder: Annotated[Path | None, typer.Argument(help="The study's result folder.")] = None,
    machine: Annotated[str | None, typer.Option(help="The processor and threads that measured the rows.")] = None,
    defense: Annotated[list[str] | None, typer.Option(help="Copy only this row. May be repeated.")] = None,
    part: Annotated[str | None, typer.Option(help="Copy only this part's rows.")] = None,
) -> None:
    try:
        if study is not None:
            if study not in STUDIES:
                raise unknown_name("study", study, STUDIES)
            if folder is None or not machine:
                raise InputError("Give the study's result folder and --machine too.")
            add_rows(RESULTS / study / "cells.json", folder, machine, defense or [], part)
        for page in PAGES:
            page.write_text(with_tables(page.read_text(encoding="utf-8")), encoding="utf-8")
    except InputError as error:
        typer.echo(error, err=True)
        raise typer.Exit(2) from None


if __name__ == "__main__":
    typer.run(main)
