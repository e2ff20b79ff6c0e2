"""Spaces as users write them."""

import pytest

from advbench.core.space import Range
from advbench_tuning.spaces import grid_points
from support import as_flags


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--defense", "none"], "nothing to search"),
        (["--space", "b_m=0.5:0.1"], "Cannot read the space"),
        (["--space", "b_m=0.1:7"], "Bad value 7.0"),
        (["--space", "bm=0.1:0.3"], "Did you mean 'b_m'?"),
        (["--space", "epochs=1:3"], "whole number"),
        (["--set", "inference_b_m=0.1,0.2"], "Move it to --space"),
    ],
)
def test_a_bad_search_is_refused(cli, small, arguments, message):
    assert message in cli("tune", *as_flags(small), *arguments, code=2).err


def test_a_grid_has_every_choice_and_even_steps():
    points = grid_points({"rate": Range(1, 100, log=True), "unit": ("word", "piece")}, 6)
    assert [tuple(point.values()) for point in points] == [(r, u) for r in (1, 10, 100) for u in ("word", "piece")]
