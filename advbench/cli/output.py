"""Standard output is for results, and standard error for everything else."""

import logging
import sys

from rich.console import Console

from advbench.messages.escaping import printable

FAILED, BAD_INPUT, BELOW_THRESHOLD, INTERRUPTED = 1, 2, 3, 130
_WIDTH_IN_A_FILE = 120


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return ("Warning: " if record.levelno >= logging.WARNING else "") + printable(record.getMessage())


def show_progress() -> None:
    """Send the notes and warnings of the `advbench` logger to standard error."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter())
    log = logging.getLogger("advbench")
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)


def say(message: str) -> None:
    """Print a message on standard error."""
    print(printable(message), file=sys.stderr)


def console() -> Console:
    """Return a console on standard output that reads no markup in what it prints."""
    return Console(width=None if sys.stdout.isatty() else _WIDTH_IN_A_FILE, highlight=False, markup=False, emoji=False)
