"""An attack that is written as a TextAttack recipe and run by the engine."""

from __future__ import annotations

import math
import sys
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from pydantic import Field

from advbench.plugin import (
    Attack,
    AttackContext,
    Attempt,
    Editable,
    Example,
    Limits,
    Outcome,
    Predictor,
    Texts,
    count_words,
    derive_seed,
    describe,
    import_textattack,
)

if TYPE_CHECKING:
    import textattack
    from textattack.models.wrappers import ModelWrapper

    from advbench_attacks.components.victim import Victim


def as_model_wrapper(predictor: Predictor, seed: int = 0) -> ModelWrapper:
    """Return a predictor as a TextAttack `ModelWrapper` that gives logits, and draws from a stream with `seed`."""
    from advbench_attacks.components.victim import Victim

    return Victim(predictor, seed)


class Recipe(Attack):
    """Subclasses give `build`. Budgets, time limits, random streams and batching are added here."""

    queries_per_word: int = Field(default=50, ge=1)
    """An example's query budget, for each word of its text."""
    max_queries: int | None = Field(default=None, ge=1)
    """A cap on that budget."""
    edit: Editable = "second"
    """Which text of a pair may be changed: first, second or both."""

    @abstractmethod
    def build(self, victim: Victim) -> textattack.Attack:
        """Return the TextAttack attack on `victim`.

        It is called once for each example, so keep models and tables outside it.
        """

    @property
    def draws_per_query(self) -> int:
        """How many of a randomized victim's answers are averaged into one."""
        return 1

    def prepare(self, device: str) -> None:
        import_textattack()

    def limits(self) -> Limits:
        return Limits(self.edit)

    def query_budget(self, example: Example) -> int | None:
        return min(self.queries_per_word * max(1, count_words(example.texts)), self.max_queries or sys.maxsize)

    def run(self, predictor: Predictor, examples: Sequence[Example], context: AttackContext) -> Iterator[Attempt]:
        from advbench_attacks.engine import Job, OutOfTime, run_jobs

        searches = (Search(self, predictor, example, context) for example in examples)
        jobs = (Job(search, search.seed, sum(map(len, search.example.texts))) for search in searches)
        for finished in run_jobs(jobs, context.in_flight, context.time_limit):
            search = finished.job.work
            assert isinstance(search, Search)
            texts, stopped_by = finished.result or (search.example.texts, Outcome.ERROR)
            error = None
            if isinstance(finished.failure, OutOfTime):
                stopped_by, error = Outcome.TIMEOUT, f"over the time limit of {context.time_limit:g} s"
            elif finished.failure is not None:
                stopped_by, error = Outcome.of_failure(finished.failure), describe(finished.failure)
            passes = finished.victim_inputs + search.victim.gradient_passes
            yield Attempt(search.example, texts, search.queries, passes, stopped_by, error, search.victim.wrong_once)


class Search:
    """One example under one recipe."""

    def __init__(self, recipe: Recipe, predictor: Predictor, example: Example, context: AttackContext) -> None:
        from advbench_attacks.components.victim import Victim

        self.recipe = recipe
        self.predictor = predictor
        self.example = example
        self.seed = derive_seed(context.seed, context.name, example.id)
        self.budget = recipe.query_budget(example) or math.inf
        victim_seed = derive_seed(self.seed, "victim")
        self.victim = Victim(predictor, victim_seed, context.randomized, recipe.draws_per_query, context.corpus)
        self._goal: Any = None

    @property
    def queries(self) -> int:
        return int(getattr(self._goal, "num_queries", 0))

    def set_up(self) -> tuple[textattack.Attack, textattack.shared.AttackedText]:
        """Return the attack, and the text to give its `attack` method."""
        from advbench_attacks.components.constraints import EditableWords
        from advbench_attacks.components.goal import safeguard
        from advbench_attacks.components.text import Text

        attack = self.recipe.build(self.victim)
        attack.pre_transformation_constraints.append(EditableWords())
        self._goal = attack.goal_function
        safeguard(self._goal, self.victim)
        self._goal.query_budget = self.budget
        self._goal.batch_size = sys.maxsize
        editable_lengths = list(self.predictor.visible_lengths(self.example.texts))
        if (protected := Limits(self.recipe.edit).protected_field(self.example.texts)) is not None:
            editable_lengths[protected] = 0
        return attack, Text(self.example.texts, editable_lengths)

    def __call__(self) -> tuple[Texts, Outcome | None]:
        from advbench_attacks.components.candidates import CandidateWatch
        from advbench_attacks.components.long_texts import bound_memory, require_attackable
        from advbench_attacks.components.victim import as_texts

        attack, text = self.set_up()
        require_attackable(text)
        bound_memory(attack, text, self.victim.draws)
        if self.budget == 1:
            # TextAttack's beam search fails if the clean text has used up the budget.
            self._goal.init_attack_example(text, self.example.label)
            return self.example.texts, Outcome.UNTESTED
        watch = CandidateWatch(attack)
        final = as_texts(attack.attack(text, self.example.label).perturbed_result.attacked_text.tokenizer_input)
        if final == self.example.texts and not watch.has_tested:
            return final, Outcome.UNTESTED
        return final, Outcome.OUT_OF_BUDGET if self.queries >= self.budget else None
