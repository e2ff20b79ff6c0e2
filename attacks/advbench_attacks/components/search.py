"""Greedy search over words in order of their importance."""

from typing import Any

from textattack import Attack
from textattack.constraints.pre_transformation import RepeatModification, StopwordModification
from textattack.goal_function_results import GoalFunctionResult
from textattack.search_methods import GreedyWordSwapWIR, SearchMethod
from textattack.transformations import Transformation

from advbench.plugin import STOPWORDS
from advbench_attacks.components.constraints import make_similarities_exact
from advbench_attacks.components.goal import Misclassify, Score, has_succeeded
from advbench_attacks.components.victim import Victim


class GreedyByImportance(GreedyWordSwapWIR):
    """TextAttack's search, but it follows words across a split, and sees a flip that is not the top score."""

    def perform_search(self, initial_result: GoalFunctionResult) -> GoalFunctionResult:
        """Return the most similar success at the first word that has any, or else the best result."""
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
            if len(wrong := [r.attacked_text for r in results if r.output != r.ground_truth_output]) > 1:
                make_similarities_exact(wrong)
            by_similarity = sorted(results, key=lambda r: -r.attacked_text.attack_attrs.get("similarity_score", 0))
            if success := next(filter(has_succeeded, by_similarity), None):
                return success
            # A wrong answer that was not confirmed is a lucky draw, and its score would block every later swap.
            usual = next((result for result in results if result.output == result.ground_truth_output), None)
            if usual is not None and usual.score > best.score:
                best = usual
        return best


def word_attack(
    victim: Victim, swap: Transformation, constraints: list[Any], search: SearchMethod, score: Score
) -> Attack:
    """Return an attack as the standard recipes are built: no stop word is changed, and no word twice."""
    constraints = [RepeatModification(), StopwordModification(STOPWORDS), *constraints]
    return Attack(Misclassify(victim, score), constraints, swap, search)
