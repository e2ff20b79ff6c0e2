"""Search spaces, free of any tuning library."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Range:
    """The values from `low` to `high` that a search may try. With `log` it spreads them evenly by their logarithm."""

    low: float
    high: float
    log: bool = False


Space = Mapping[str, Range | tuple[object, ...]]
"""For each setting, a range or its choices."""
