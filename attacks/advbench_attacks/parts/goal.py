"""The goal: any label but the true one."""

from typing import Any

import numpy as np
from textattack.goal_functions import UntargetedClassification
from textattack.models.wrappers import ModelWrapper

from advbench.core.contracts import Logits


class Misclassify(UntargetedClassification):
    """TextAttack's goal for a victim that returns logits, with a score that stays informative when it is confident."""

    def __init__(self, victim: ModelWrapper) -> None:
        # Caching is the model's business: a cache by text would freeze one draw of a randomized victim.
        super().__init__(victim, use_cache=False)

    def _process_model_outputs(self, inputs: Any, scores: Any) -> Logits:
        logits = np.asarray(scores.numpy(), dtype=np.float64)
        weights = np.exp(logits - logits.max(axis=1, keepdims=True))
        probabilities: Logits = weights / weights.sum(axis=1, keepdims=True)
        return probabilities

    def _is_goal_complete(self, model_output: Logits, _: Any) -> bool:
        return bool(model_output.argmax() != self.ground_truth_output)

    def _get_score(self, model_output: Logits, _: Any) -> float:
        """1 - p(label), summed over the other classes: the subtraction would round small values to 0."""
        label = self.ground_truth_output
        return float(model_output[:label].sum() + model_output[label + 1 :].sum())
