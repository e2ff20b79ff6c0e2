import pytest

from advbench.core.dependence import training_identity
from advbench.core.identity import digest
from advbench.core.registry import DEFENSES
from advbench.core.settings import TrainSettings

# Computed before these objectives were renamed.
KEYS = {
    "atinter": "9193db7ae6a1",
    "childtuning-d": "5a444b5a7dce",
    "childtuning-f": "0e59db742692",
    "creat": "2c45927f3269",
    "infobert": "67596292c169",
    "r3f": "14280e023cad",
}


@pytest.mark.parametrize("name", KEYS)
def test_a_renamed_objective_still_finds_its_trained_models(name):
    objective = DEFENSES.load(name)().objective()
    assert digest(training_identity(objective, {}, "m", 8, TrainSettings(), 0, ("a", "b"), ())) == KEYS[name]
