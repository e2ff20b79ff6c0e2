"""The two variants with which the DDM paper lessens its reliance on one detector. Both use DDM's trained model."""

from typing import ClassVar, Literal

import numpy as np

from advbench_defenses.ddm import DDM, DetectorName
from advbench_defenses.masking import Action
from advbench_defenses.strategies import Masking


class _ByChance(Masking):
    def action(self, rng: np.random.Generator) -> Action:
        draw = rng.random()
        return "masked" if draw < 0.6 else "mask inserted" if draw < 0.9 else "kept"


class ProbabilisticDDM(DDM):
    """DDM where a suspected word is masked (60%), gets a mask before it (30%) or stays (10%)."""

    masking_class = _ByChance
    randomized: ClassVar[bool] = True

    inference_masking: Literal["RO-S"] = "RO-S"
    """Fixed: the rule applies to the most suspicious words."""


class EnsembleDDM(DDM):
    """DDM with the FGWS, WDR and MLMD scores mixed by rank, at up to 24 passes a query."""

    version = 2

    detector: DetectorName = "ensemble"
    """What scores the words at inference: fgws, wdr, mlmd or ensemble."""
