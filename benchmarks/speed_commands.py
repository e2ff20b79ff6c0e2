"""Whole commands, as a user runs them."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_SECONDS_IN = {"seconds": 1, "minutes": 60, "hours": 3600}


@dataclass(frozen=True)
class Timed:
    """What one `advbench run` took and gave."""

    seconds: float
    peak_gb: float
    notes: list[tuple[float, str]]
    """Each line of standard error, with the second at which it came."""
    cells: list[dict[str, Any]]
    training_seconds: float

    def second_of(self, pattern: str) -> float:
        """Return when a note first matched `pattern`."""
        return next(second for second, note in self.notes if re.search(pattern, note))

    def announced(self, what: str) -> float | None:
        """Return the seconds that the run first gave as `what`, such as "Time left". None if it never did."""
        found = re.search(rf"{what}: about (\d+) (\w+)", "".join(note for _, note in self.notes))
        return found and int(found[1]) * _SECONDS_IN[found[2]]


def timed_run(flags: Sequence[str]) -> Timed:
    """Time `advbench run` with `flags` in an empty folder, so that it also pays for a new MLflow store."""
    environment = {name: value for name, value in os.environ.items() if name != "MLFLOW_TRACKING_URI"}
    command = [sys.executable, "-m", "advbench", "run", *flags, "--json"]
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        with subprocess.Popen(
            command, cwd=folder, env=environment, stdout=output, stderr=subprocess.PIPE, text=True
        ) as process:
            notes = [(time.perf_counter() - started, note) for note in process.stderr or ()]
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            raise RuntimeError("".join(note for _, note in notes))
        output.seek(0)
        cells = json.load(output)
        rows = [json.loads(path.read_bytes()) for path in Path(folder).glob("*/records/*/row.json")]
    # Linux counts kilobytes, and macOS bytes.
    peak_gb = usage.ru_maxrss * (1024 if sys.platform == "linux" else 1) / 1e9
    training_seconds = sum(row["training"]["seconds"] for row in rows if row["training"])
    return Timed(seconds, peak_gb, notes, cells, training_seconds)
