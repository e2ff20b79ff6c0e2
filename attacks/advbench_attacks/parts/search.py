"""Greedy search over words in order of their importance."""

from typing import Any

from textattack import Attack
from textattack.constraints.pre_transformation import RepeatModification, StopwordModification
from textattack.goal_function_results import GoalFunctionResult, GoalFunctionResultStatus
from textattack.models.wrappers import ModelWrapper
from textattack.search_methods import GreedyWordSwapWIR
from textattack.transformations import Transformation

from advbench_attacks.parts.goal import Misclassify
from advbench_attacks.resources.stopwords import STOPWORDS


class GreedyByImportance(GreedyWordSwapWIR):
    """TextAttack's search, but it follows words across a split, and sees a flip that is not the top score."""

    def perform_search(self, initial_result: GoalFunctionResult) -> GoalFunctionResult:
        original = initial_result.attacked_text
        order, out_of_budget = self._get_index_order(original)
        best = initial_result
        for index in order:
            if out_of_budget:
                break
            candidates = self.get_transformations(
                best.attacked_text, original_text=original, indices_to_modify=[index], shifted_idxs=True
            )
            results, out_of_budget = self.get_goal_results(candidates)
            results.sort(key=lambda result: -result.score)
            flips = [result for result in results if result.goal_status == GoalFunctionResultStatus.SUCCEEDED]
            if flips:
                return max(flips, key=lambda result: result.attacked_text.attack_attrs.get("similarity_score", 0))
            if results and results[0].score > best.score:
                best = results[0]
        return best


def greedy_attack(victim: ModelWrapper, transformation: Transformation, constraints: list[Any], ranking: str) -> Attack:
    """What the standard recipes share: no stop word is changed, and no word twice."""
    constraints = [RepeatModification(), StopwordModification(STOPWORDS), *constraints]
    return Attack(Misclassify(victim), constraints, transformation, GreedyByImportance(ranking))
