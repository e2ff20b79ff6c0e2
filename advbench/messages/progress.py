"""Progress bars and notes, on standard error."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

log = logging.getLogger("advbench")


def in_notebook() -> bool:
    """Return whether this runs in a Jupyter kernel."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel")


@contextmanager
def showing_progress(wanted: bool | None) -> Iterator[None]:
    """Show or hide notes and bars within the block, as `wanted`.

    None leaves it to the logger's level, but for a notebook in which nobody has set one.
    """
    if wanted is None and (log.level != logging.NOTSET or not in_notebook()):
        yield
        return
    level, added = log.level, None if log.hasHandlers() else logging.StreamHandler(sys.stderr)
    log.setLevel(logging.WARNING if wanted is False else logging.INFO)
    if added:
        log.addHandler(added)
    try:
        yield
    finally:
        log.setLevel(level)
        if added:
            log.removeHandler(added)


def progress_bar(title: str, total: int, done: int, unit: str) -> Any:
    """Return a bar named `title` at `done` of `total` units. It shows if notes do, and seldom redraws in a file."""
    # In a notebook without ipywidgets it warns, and then draws the bar as text.
    with warnings.catch_warnings(action="ignore"):
        from tqdm.auto import tqdm

    interval = 0.2 if sys.stderr.isatty() or in_notebook() else 20
    return tqdm(
        desc=title,
        total=total,
        initial=done,
        unit=unit,
        mininterval=interval,
        maxinterval=60,
        smoothing=0,
        dynamic_ncols=True,
        disable=not log.isEnabledFor(logging.INFO),
    )
