"""The program: its commands, and what each kind of failure looks like."""

import errno
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from advbench.cli import coverage, doctor, listing, predicting, reporting, running
from advbench.cli.interrupts import ending_on_interrupt
from advbench.cli.output import BAD_INPUT, INTERRUPTED, say, show_progress
from advbench.core.errors import InputError
from advbench.models.fast.allocator import tune_memory

app = typer.Typer(
    help="Train defenses for text classifiers, attack them, and report numbers that hold.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (running.run, running.train, running.tune, reporting.report, reporting.export, predicting.predict):
    app.command()(command)
app.command()(coverage.coverage)
app.command()(running.ship)
app.command("list")(listing.list_everything)
app.command()(reporting.ui)
app.command()(doctor.doctor)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(f"advbench {version('advbench')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


def main(arguments: list[str] | None = None) -> None:
    """Run the command that `arguments`, or else the command line, names. Bad input exits with 2 and one message."""
    tune_memory()
    show_progress()
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with ending_on_interrupt():
            app(arguments, prog_name="advbench")
    except InputError as error:
        say(f"Error: {error}")
        sys.exit(BAD_INPUT)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        say(f"Error: Cannot write to the disk ({error.strerror}). What was stored is safe: make room, and run again.")
        sys.exit(BAD_INPUT)
    except SystemExit as stop:
        if stop.code == INTERRUPTED:
            say("Interrupted. The same command goes on from here.")
        raise
