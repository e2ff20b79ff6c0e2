"""Train defenses for text classifiers, attack them, and report numbers that hold.

This module, `advbench.plugin` and `advbench.testing` are the public interface. All else may change between releases.
"""

from typing import TYPE_CHECKING

from advbench.api import coverage, edits, load, read, run, ship, train, tune
from advbench.core.errors import InputError
from advbench.core.imports import on_demand

_ON_DEMAND = {
    "Cell": "advbench.results.cell",
    "Record": "advbench.core.types",
    "Results": "advbench.reports.results",
    "normalize": "advbench_runtime.normalizing",
}

if TYPE_CHECKING:
    from advbench.core.types import Record
    from advbench.reports.results import Results
    from advbench.results.cell import Cell
    from advbench_runtime.normalizing import normalize
else:
    __getattr__ = on_demand(__name__, _ON_DEMAND)

__all__ = [
    "Cell",
    "InputError",
    "Record",
    "Results",
    "coverage",
    "edits",
    "load",
    "normalize",
    "read",
    "run",
    "ship",
    "train",
    "tune",
]
