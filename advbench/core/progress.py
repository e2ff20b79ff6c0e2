"""Progress bars and notes, on standard error."""

import logging
import sys
from typing import Any

from tqdm import tqdm

log = logging.getLogger("advbench")


def progress_bar(title: str, total: int, done: int, unit: str) -> Any:
    """A bar with the time left. It shows when the `advbench` logger shows notes, and seldom redraws in a log file."""
    interval = 0.2 if sys.stderr.isatty() else 20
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
