"""The goal: any label but the true one."""

import math
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from textattack.goal_function_results import ClassificationGoalFunctionResult, GoalFunctionResultStatus
from textattack.goal_functions import ClassificationGoalFunction, GoalFunction, UntargetedClassification
from textattack.shared import AttackedText

from advbench.plugin import Logits
from advbench_attacks.components.victim import Victim, as_texts

Score = Literal["odds", "probability", "margin", "label"]
"""What a search climbs.

odds: log((1 - p) / p). It orders texts as TextAttack's 1 - p does, but never goes flat on a confident victim.
probability: 1 - p, for searches that add or multiply scores. margin: the best wrong logit less the true one.
label: 1 if the answer is wrong, else 0.
"""


class _Result(ClassificationGoalFunctionResult):
    """A success is confirmed when a search first asks for it, so probes that only rank words cost no draws."""

    @property
    def goal_status(self) -> int:
        if callable(self._status):
            self._status: int | Callable[[], int] = self._status()
        return int(self._status)

    @goal_status.setter
    def goal_status(self, status: int | Callable[[], int]) -> None:
        self._status = status


def has_succeeded(result: Any) -> bool:
    """Return whether a goal's result is a success. A randomized victim's error is confirmed first."""
    return bool(result.goal_status == GoalFunctionResultStatus.SUCCEEDED)


def _once_confirmed(status: int, victim: Victim, text: AttackedText, label: int) -> Callable[[], int]:
    searching = GoalFunctionResultStatus.SEARCHING
    return lambda: status if victim.confirms_error(as_texts(text.tokenizer_input), label) else searching


def safeguard(goal: GoalFunction, victim: Victim) -> None:
    """Make any goal for a classifier as wary of a randomized victim as `Misclassify` is. It keeps its own score."""
    if isinstance(goal, Misclassify) or not isinstance(goal, ClassificationGoalFunction):
        return
    status_of_one_draw = goal._get_goal_status
    ends = (GoalFunctionResultStatus.SUCCEEDED, GoalFunctionResultStatus.SKIPPED)

    def confirmed_status(model_output: Any, attacked_text: AttackedText, check_skip: bool = False) -> Any:
        status, label = status_of_one_draw(model_output, attacked_text, check_skip), goal.ground_truth_output
        is_error = status in ends and model_output.argmax() != label
        return _once_confirmed(status, victim, attacked_text, label) if is_error else status

    goal.use_cache = False
    goal._get_goal_status = confirmed_status
    goal._goal_function_result_type = lambda: _Result


class Misclassify(UntargetedClassification):
    """TextAttack's goal, for a victim that returns logits and may be randomized."""

    def __init__(self, victim: Victim, score: Score = "probability") -> None:
        # Caching is the model's business: a cache by text would freeze one draw of a randomized victim.
        super().__init__(victim, use_cache=False)
        self._score = score

    def _process_model_outputs(self, inputs: Any, scores: Any) -> Logits:
        return np.asarray(scores.numpy(), dtype=np.float64)

    def _goal_function_result_type(self) -> type:
        return _Result

    def _is_goal_complete(self, model_output: Logits, _: Any) -> bool:
        return bool(model_output.argmax() != self.ground_truth_output)

    def _get_goal_status(self, model_output: Logits, attacked_text: AttackedText, check_skip: bool = False) -> Any:
        status = GoalFunctionResultStatus
        if not self._is_goal_complete(model_output, attacked_text):
            return status.SEARCHING
        if_wrong = status.SKIPPED if check_skip else status.SUCCEEDED
        return _once_confirmed(if_wrong, self.model, attacked_text, self.ground_truth_output)

    def _get_score(self, model_output: Logits, attacked_text: Any) -> float:
        if self._score == "label":
            return float(self._is_goal_complete(model_output, attacked_text))
        others: list[float] = model_output.tolist()
        true, best = others.pop(self.ground_truth_output), max(others)
        if self._score == "margin":
            return best - true
        odds = best - true + math.log(sum(math.exp(other - best) for other in others))
        return odds if self._score == "odds" else math.exp(min(odds, 0)) / (1 + math.exp(-abs(odds)))
