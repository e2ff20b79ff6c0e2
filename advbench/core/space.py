"""Search spaces, free of any tuning library."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    log: bool = False


Space = Mapping[str, Range | tuple[object, ...]]
"""For each setting, a range or its choices."""
