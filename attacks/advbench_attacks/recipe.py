"""An attack that is written as a TextAttack recipe and run by the engine."""

from __future__ import annotations

import sys
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from advbench.core.contracts import Attack, AttackContext, Predictor
from advbench.core.errors import describe
from advbench.core.identity import derive_seed
from advbench.core.types import Attempt, Example, Outcome, Texts
from advbench.core.words import count_words
from advbench_attacks.bootstrap import import_textattack

if TYPE_CHECKING:
    import textattack
    from textattack.models.wrappers import ModelWrapper


def as_model_wrapper(predictor: Predictor, seed: int = 0) -> ModelWrapper:
    """Any predictor as a TextAttack `ModelWrapper` that returns logits and draws from a stream of its own."""
    from advbench_attacks.parts.victim import Victim

    return Victim(predictor, seed)


class Recipe(Attack):
    """Subclasses give `build`. Budgets, time limits, random streams and batching are added here."""

    queries_per_word: int = Field(50, ge=1)
    """An example's query budget, for each word of its text."""
    edit: Literal["first", "second", "both"] = "second"
    """Which text of a pair may be changed."""

    @abstractmethod
    def build(self, victim: ModelWrapper) -> textattack.Attack:
        """Called once for each example, so keep models and tables outside it."""

    def protocol(self) -> dict[str, Any]:
        return {}

    def prepare(self, device: str) -> None:
        import_textattack()

    def run(self, predictor: Predictor, examples: Sequence[Example], context: AttackContext) -> Iterator[Attempt]:
        from advbench_attacks.engine import Job, OutOfTime, run_jobs

        searches = (Search(self, predictor, example, context) for example in examples)
        jobs = (Job(search, search.seed) for search in searches)
        for finished in run_jobs(jobs, context.in_flight, context.time_limit):
            search = finished.job.work
            assert isinstance(search, Search)
            texts, stopped_by = finished.result or (search.example.texts, Outcome.ERROR)
            error = None
            if isinstance(finished.failure, OutOfTime):
                stopped_by, error = Outcome.TIMEOUT, f"over the time limit of {context.time_limit:g} s"
            elif finished.failure is not None:
                error = describe(finished.failure)
            yield Attempt(search.example, texts, search.queries, finished.victim_inputs, stopped_by, error)


class Search:
    """One example under one recipe."""

    def __init__(self, recipe: Recipe, predictor: Predictor, example: Example, context: AttackContext) -> None:
        self.recipe = recipe
        self.predictor = predictor
        self.example = example
        self.seed = derive_seed(context.seed, context.name, example.id)
        self.budget = recipe.queries_per_word * max(1, count_words(example.texts))
        self._goal: Any = None

    @property
    def queries(self) -> int:
        return int(getattr(self._goal, "num_queries", 0))

    def set_up(self, victim: ModelWrapper) -> tuple[textattack.Attack, textattack.shared.AttackedText]:
        """The attack, and the text to give its `attack` method."""
        from advbench_attacks.parts.constraints import EditableWords
        from advbench_attacks.parts.text import Text

        attack = self.recipe.build(victim)
        attack.pre_transformation_constraints.append(EditableWords())
        self._goal = attack.goal_function
        self._goal.query_budget = self.budget
        self._goal.batch_size = sys.maxsize
        editable_lengths = list(self.predictor.visible_lengths(self.example.texts))
        if len(editable_lengths) == 2 and self.recipe.edit != "both":
            editable_lengths[0 if self.recipe.edit == "second" else 1] = 0
        return attack, Text.of(self.example.texts, editable_lengths)

    def __call__(self) -> tuple[Texts, Outcome | None]:
        attack, text = self.set_up(as_model_wrapper(self.predictor, derive_seed(self.seed, "victim")))
        final = attack.attack(text, self.example.label).perturbed_result.attacked_text.tokenizer_input
        texts = (final,) if isinstance(final, str) else tuple(final)
        return texts, Outcome.OUT_OF_BUDGET if self.queries >= self.budget else None
