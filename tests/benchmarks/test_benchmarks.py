"""The peer in the speed benchmark must be a fair one."""

import pytest

from advbench.plugin import Example, load_threat
from attacks.test_threats_search import TEXT, Keywords, is_wrong


@pytest.mark.parametrize(
    ("threat", "needed", "breaks"), [("disguises", 3, True), ("disguises", 4, False), ("padding", 1, True)]
)
def test_textattacks_greedy_search_breaks_what_the_budget_allows(threat, needed, breaks):
    from speed_greedy import greedy_attack

    victim = Keywords(needed, clean=lambda text: " ".join(text.split()[:100]))
    final = greedy_attack(victim, load_threat(threat)(), Example("a", (TEXT,), 1), 3)
    assert is_wrong(victim, final) == breaks
