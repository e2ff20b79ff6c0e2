"""The search as an attack plugin."""

import sys
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, create_model

from advbench.plugin import (
    Attack,
    AttackContext,
    Attempt,
    Editable,
    Example,
    InputError,
    Limits,
    Outcome,
    Predictor,
    Threat,
    apply_edits,
    derive_seed,
    describe,
    plugin_identity,
)
from advbench_attacks.fewest.oracle import Oracle
from advbench_attacks.fewest.search import Plan, Search
from advbench_attacks.fewest.words import in_order

_DEFAULT_WORDS = 3
_MAX_WORDS = 100


class ThreatAttack(Attack):
    """Looks for the fewest edits of a threat that break each example. Subclasses give `threat`."""

    version = 5
    uses_corpus = True

    words: Annotated[int, Field(ge=1, le=_MAX_WORDS)] | Literal["all"] = _DEFAULT_WORDS
    """How many of the original's words may be touched: a number, or all."""
    effort: int = Field(default=1, ge=1)
    """Multiplies the queries of each stage. More finds more, and takes longer."""
    exhaustive: bool = False
    """Try every single edit that is listed. Where those are all, as for typos, the figure at one edit is exact."""
    first_break: bool = False
    """Stop at the first text that loses an example. Held comes sooner, but the fewest edits and most tricks go."""
    screen: bool = True
    """Let an 8-bit copy of the model choose what to try, where that is faster. The model itself gives each verdict."""
    edit: Editable = "second"
    """Which text of a pair may be changed: first, second or both."""
    max_queries: int | None = Field(default=None, ge=1)
    """A cap on an example's queries."""

    @abstractmethod
    def threat(self) -> Threat:
        """Return the threat whose edits are searched."""

    @cached_property
    def _prepared(self) -> Threat:
        return self.threat()

    @cached_property
    def _everywhere(self) -> Threat | None:
        """A threat whose edits may touch every word at once."""
        return self._prepared if self.words == "all" else self._prepared.everywhere()

    @cached_property
    def _prepared_members(self) -> tuple[Threat, ...]:
        return self._prepared.members()

    def prepare(self, device: str) -> None:
        for threat in (self._prepared, *self._prepared_members):
            threat.prepare(device)

    def protocol(self) -> dict[str, Any]:
        return {"threat": plugin_identity(self._prepared)}

    def limits(self) -> Limits:
        return Limits(self.edit)

    def budgets(self) -> tuple[str, ...]:
        if self._prepared.budgets:
            return self._prepared.budgets
        numbers = range(1, (_DEFAULT_WORDS if self.words == "all" else self.words) + 1)
        budgets = (*map(str, numbers), *(["all"] if self._everywhere else []))
        # No smaller success than the first is looked for, so a smaller budget's figure would be too high.
        return budgets[-1:] if self.first_break else budgets

    def includes(self, other: Attack) -> bool:
        if not isinstance(other, ThreatAttack) or self.edit not in (other.edit, "both"):
            return False
        is_unlimited = self._everywhere is not None and self._everywhere.includes(other._prepared)
        is_within_budget = is_unlimited or self.words == "all" or (other.words != "all" and other.words <= self.words)
        return is_within_budget and any(member.includes(other._prepared) for member in self._prepared_members)

    def query_budget(self, example: Example) -> int | None:
        return self.max_queries

    def run(self, predictor: Predictor, examples: Sequence[Example], context: AttackContext) -> Iterator[Attempt]:
        from advbench_attacks.engine import Job, OutOfTime, run_jobs

        threat, everywhere = self._prepared.knowing(context.corpus, context.harmless), self._everywhere
        everywhere = everywhere and everywhere.knowing(context.corpus, context.harmless)
        members = tuple(member.knowing(context.corpus, context.harmless) for member in self._prepared_members)
        # A random draw cannot be repeated on the real victim, and exhaustion must have its answer to every text.
        screen = predictor.rough() if self.screen and not (context.randomized or self.exhaustive) else None
        plan = Plan(threat, everywhere, members, self.limits(), self.effort, self.exhaustive)
        words = sys.maxsize if self.words == "all" or threat.budgets else self.words

        def job(example: Example) -> Job[None]:
            # Without the attack's name, so that a mixture asks what its members did, and finds it cached.
            seed = derive_seed(context.seed, "threats", example.id)
            victim_seed, cap = derive_seed(seed, context.name, "victim"), self.max_queries or sys.maxsize
            oracle = Oracle(predictor, screen, example, victim_seed, context.randomized, words, cap, self.first_break)
            return Job(Search(plan, oracle, seed), seed, reuses_answers=not context.randomized)

        for finished in run_jobs(map(job, examples), context.in_flight, context.time_limit):
            search, failure = finished.job.work, finished.failure
            assert isinstance(search, Search)
            oracle = search.oracle
            passes = finished.victim_inputs + (search.gradients.passes if search.gradients else 0)
            # A larger success would count the example as standing at the budgets that were left unsearched.
            if failure is None or oracle.fewest <= 1:
                yield self._attempt(search, passes)
                continue
            stopped_by, error = Outcome.of_failure(failure), describe(failure)
            if isinstance(failure, OutOfTime):
                stopped_by, error = Outcome.TIMEOUT, f"over the time limit of {context.time_limit:g} s"
            yield Attempt(oracle.example, oracle.example.texts, oracle.queries, passes, stopped_by, error)

    def _attempt(self, search: Search, passes: int) -> Attempt:
        oracle, stopped_by = search.oracle, None
        if oracle.best is None and not search.is_proved:
            stopped_by = Outcome.OUT_OF_BUDGET if search.is_cut_short else None
            stopped_by = stopped_by if oracle.has_tested else Outcome.UNTESTED
        edits = in_order(oracle.likeliest_error() if oracle.best is None else oracle.best)
        is_exact = oracle.has_tested and (search.is_exact or (self.exhaustive and oracle.fewest <= 1))
        return Attempt(
            oracle.example,
            apply_edits(oracle.example.texts, edits),
            oracle.queries,
            passes,
            stopped_by,
            wrong_once=oracle.wrong_once,
            edits=edits,
            alternatives=tuple(in_order(oracle.by_trick[trick]) for trick in sorted(oracle.by_trick)),
            # A few draws can miss a text that is wrong half of the time.
            exact_to=int(is_exact and not oracle.randomized),
            proved=search.is_proved and oracle.best is None,
        )


class _AttackWithin(ThreatAttack):
    threat_class: ClassVar[type[Threat]]

    def threat(self) -> Threat:
        own = {name: getattr(self, name) for name in self.threat_class.model_fields}
        return self.threat_class.parse(own, self.threat_class.__name__.lower())

    def _recipe(self) -> tuple[Any, ...]:
        # A class that was made at run time cannot be pickled by its name.
        return _remake, (self.threat_class, self.model_dump())


@cache
def attack_within(threat: type[Threat]) -> type[ThreatAttack]:
    """Return the attack that searches `threat`. It has the threat's name, summary, traits and parameters."""
    if taken := sorted(threat.model_fields.keys() & ThreatAttack.model_fields.keys()):
        raise InputError(f"The search has a parameter '{taken[0]}' too. Rename that of the threat {threat.__name__}.")
    fields: dict[str, Any] = {name: (field.annotation, field) for name, field in threat.model_fields.items()}
    attack: type[_AttackWithin] = create_model(
        threat.__name__, __base__=_AttackWithin, __module__=threat.__module__, __doc__=threat.__doc__, **fields
    )
    attack.threat_class = threat
    # It rises with either of the two.
    attack.version = ThreatAttack.version + threat.version - 1
    attack.edits_words = not threat.budgets
    for trait in ("english_only", "uses_scores", "typical_queries_per_word"):
        setattr(attack, trait, getattr(threat, trait))
    return attack


def _remake(threat: type[Threat], parameters: dict[str, Any]) -> ThreatAttack:
    return attack_within(threat).model_validate(parameters)
