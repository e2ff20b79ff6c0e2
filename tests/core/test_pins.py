import json

import pytest

import pins

PINNED = json.loads(pins.FILE.read_text(encoding="utf-8"))


@pytest.mark.slow
@pytest.mark.parametrize("key", pins.NAMES)
def test_outcomes_change_only_with_the_version(key):
    now, then, mend = pins.pin_of(key), PINNED.get(key), f"run: python tests/pins.py {key.split()[1]}"
    assert then and now["version"] == then["version"], f"This version has no pin; {mend}"
    assert pins.differences(now, then) == [], f"Stored results would pass for new ones. Raise the version, and {mend}"


def test_a_pin_notices_another_text_score_or_default():
    attack, defense = PINNED["attack deepwordbug"], PINNED["defense ddm"]
    assert pins.differences(attack | {"outcome": attack["outcome"][::-1]}, attack) == ["outcome"]
    moved = [[logit + 0.002 for logit in row] for row in defense["outcome"]]
    assert pins.differences(defense | {"outcome": moved}, defense) == ["outcome"]
    assert pins.differences(defense | {"defaults": defense["defaults"] | {"b_m": 0.25}}, defense) == ["b_m"]
