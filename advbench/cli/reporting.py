"""The commands that read result folders."""

import os
import socket
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from advbench.cli.output import console, say
from advbench.core.errors import InputError, unknown_name

Folders = Annotated[list[Path], Argument(metavar="DIR...", help="Result folders.")]


class Format(StrEnum):
    """What `advbench report` can write."""

    TABLE = "table"
    JSON = "json"
    CSV = "csv"
    MD = "md"
    LATEX = "latex"
    HTML = "html"
    JUNIT = "junit"


def report(
    folders: Folders,
    format: Annotated[Format | None, Option(help="By default, what --output's name implies, or table.")] = None,
    output: Annotated[Path | None, Option(metavar="FILE", help="Write here, not to standard output.")] = None,
    columns: Annotated[
        str | None, Option(metavar="A,B", help="The main table's measures and attacks, such as cla,held,typos.")
    ] = None,
) -> None:
    """Tabulate one or many result folders. The first is the baseline."""
    from advbench.reports.rendering import render
    from advbench.reports.results import Results

    results = Results.read(folders)
    if output:
        results.report(output, format, columns)
        say(f"Wrote {output}.")
    else:
        sys.stdout.write(render(results, format or Format.TABLE, columns, console(), results.checks))


def export(
    folders: Folders,
    output: Annotated[Path, Option(metavar="FILE", help="A .jsonl, .parquet or .csv file.")],
    dataset: Annotated[str | None, Option(metavar="NAME", help="Which data set, if there are several.")] = None,
) -> None:
    """Write the texts that broke a model, with their true labels, as training data."""
    from advbench.reports.export import export_texts
    from advbench.reports.results import Results

    cells = Results.read(folders)
    if dataset not in (None, *(cell.dataset for cell in cells)):
        raise unknown_name("data set", str(dataset), (cell.dataset for cell in cells))
    say(f"Wrote {export_texts([cell for cell in cells if dataset in (None, cell.dataset)], output)} texts to {output}.")


def ui(port: Annotated[int, Option(min=1, max=65535, help="The port, on this machine alone.")] = 5000) -> None:
    """Open MLflow's pages on the runs so far."""
    from advbench.models.mlflow_access import quiet_environment, tracking_uri
    from advbench.results.tracking import runs_page

    uri = tracking_uri()
    if uri.startswith(("http://", "https://")):
        raise InputError("MLFLOW_TRACKING_URI names a server, which has its own pages. Open it in a browser.")
    if uri.startswith("sqlite:///") and not Path(uri.removeprefix("sqlite:///")).exists():
        raise InputError(f"There is no {uri.removeprefix('sqlite:///')}. Run this where you ran `advbench run`.")
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        raise InputError(f"Cannot use port {port} ({error.strerror}). Give another with --port.") from None
    say(f"Open http://127.0.0.1:{port}{runs_page()} for the runs. To compare some, tick them and press Compare.")
    server = ["server", "--backend-store-uri", uri, "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    environment = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"} | quiet_environment()
    os.execve(sys.executable, [sys.executable, "-m", "mlflow", *server], environment)
