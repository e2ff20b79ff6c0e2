"""Search spaces as users write them, and their points."""

import math
from itertools import product
from typing import Any

import numpy as np

from advbench.core.errors import InputError
from advbench.core.space import Range, Space

Point = dict[str, Any]


def parse_dimension(key: str, given: Any) -> Range | tuple[object, ...]:
    """Return the range or the choices of `key`. `given` is a text as for --space, a `Range`, or a list."""
    if isinstance(given, list | tuple) and given:
        return tuple(dict.fromkeys(given))
    text = f"{given.low}:{given.high}{':log' * given.log}" if isinstance(given, Range) else str(given)
    if ":" not in text:
        choices = tuple(dict.fromkeys(_value(part.strip()) for part in text.split(",") if part.strip()))
        if choices:
            return choices
    low, high, *scale = [*text.split(":"), *([] if ":" in text else [""])]
    try:
        found = Range(float(low), float(high), log=scale == ["log"])
        if scale in ([], ["log"]) and (0 if found.log else -math.inf) < found.low < found.high < math.inf:
            return found
    except ValueError:
        pass
    raise InputError(f"Cannot read the space '{text}' of {key}. Write LOW:HIGH, LOW:HIGH:log (over 0) or A,B,C.")


def extremes(space: Space) -> list[Point]:
    """Return points that between them hold every choice and both ends of every range."""
    values = {key: (side.low, side.high) if isinstance(side, Range) else side for key, side in space.items()}
    count = max(map(len, values.values()))
    return [{key: options[index % len(options)] for key, options in values.items()} for index in range(count)]


def grid_points(space: Space, trials: int) -> list[Point]:
    """Return a grid: every choice, and for each range as many even steps as `trials` allows, two at least."""
    ranges = sum(isinstance(side, Range) for side in space.values())
    choices = math.prod(len(side) for side in space.values() if not isinstance(side, Range))
    steps = max(2, int((trials / choices) ** (1 / max(1, ranges)) + 1e-9))
    axes = [
        (np.geomspace if side.log else np.linspace)(side.low, side.high, steps).tolist()
        if isinstance(side, Range)
        else side
        for side in space.values()
    ]
    return [rounded(dict(zip(space, values, strict=True))) for values in product(*axes)]


def rounded(point: Point) -> Point:
    """Return `point` with three digits, which are more than a search can tell apart and read well in a config."""
    return {key: float(f"{value:.3g}") if isinstance(value, float) else value for key, value in point.items()}


def _value(text: str) -> object:
    if text in ("true", "false"):
        return text == "true"
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            pass
    return text
