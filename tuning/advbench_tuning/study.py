"""What a search is asked to do, checked before it starts."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path

from advbench.config.choices import choose_defenses
from advbench.config.options import Options
from advbench.config.request import Request
from advbench.core.errors import InputError
from advbench.core.identity import digest
from advbench.core.registry import CONTROL
from advbench.core.settings import TrainSettings
from advbench.core.space import Range, Space
from advbench.pipeline.plan import Plan, make_plan
from advbench_tuning.spaces import Point, extremes, parse_dimension

_SMALLEST_RUNG = 4
_SHORT_TRAINING = 25


@dataclass(frozen=True)
class Rung:
    """A step after which a trial may be stopped: the examples attacked, and the percentage of the training data."""

    examples: int
    training: int = 100


@dataclass(frozen=True)
class Study:
    """A search of `space` for the defense named `defense`, kept in `folder`."""

    request: Request
    defense: str
    space: Space
    folder: Path

    @property
    def options(self) -> Options:
        """The request's flags."""
        return self.request.options

    def plan(self, point: Point, examples: int | None = None) -> Plan:
        """Return the plan of one trial. It evaluates on validation data, and has dropped the test split."""
        request = self.request.with_settings(self.settings(point))
        options = request.options.model_copy(update={"examples": examples or request.options.examples})
        return _plan_of(self.defense, replace(request, options=options))

    def settings(self, point: Point) -> dict[str, object]:
        """Return `point` as the keys and values of `--set`."""
        return {f"{self.defense}.{key}": value for key, value in point.items()}

    @cached_property
    def defaults(self) -> Point:
        """The values that the searched keys have in a run without a search."""
        row = self.plan({}).rows[0]
        values = (row.training.settings.model_dump() if row.training else {}) | row.defense.model_dump(mode="json")
        return {key: values.get(key) for key in self.space}

    @cached_property
    def examples(self) -> int:
        """The size of the sample that ranks the trials. As many validation examples again are left for the winner."""
        return min(len(row.data.sample) for row in self.plan({}, 2 * self.options.examples).rows) // 2

    @cached_property
    def rungs(self) -> list[Rung]:
        """The cheapest first. A short training is worth its cost only where trials do not all share a whole one."""
        if self.options.grid:
            return [Rung(self.examples)]
        tasks = [self.plan(point).rows[0].training for point in ({}, *extremes(self.space))]
        trains_anew = len({task and task.key for task in tasks}) > 1
        first = Rung(self.examples // 2, _SHORT_TRAINING) if trains_anew else Rung(self.examples // 4)
        early = [rung for rung in (first, Rung(self.examples // 2)) if rung.examples >= _SMALLEST_RUNG]
        return [*early, Rung(self.examples)]

    def shortened(self, point: Point, percent: int) -> Point:
        """Return `point`, trained on `percent` of the examples that it would be trained on."""
        if percent == 100:
            return point
        tasks = [row.training for row in self.plan(point).rows if row.training]
        whole = min(min(len(task.train), task.settings.train_size or len(task.train)) for task in tasks)
        return point | {"train_size": max(2, whole * percent // 100)}

    def control_plan(self) -> Plan:
        """Return the plan of the undefended model, under the same settings and on the same sample."""
        plan = self.plan({}, self.examples)
        models = plan.options.model or (plan.rows[0].model.name,)
        options = plan.options.model_copy(update={"defense": (CONTROL,), "model": models})
        # As in a preset, settings for the defense that is absent here are passed over.
        overrides = tuple(replace(override, origin="preset") for override in self.request.overrides)
        return _plan_of(CONTROL, replace(self.request, options=options, overrides=overrides))

    def key(self, plan: Plan) -> str:
        """Return a name for the search with the trial `plan`, apart from how many trials it has and where they run."""
        space = {key: asdict(side) if isinstance(side, Range) else side for key, side in self.space.items()}
        rows = [row.info.folder_name for row in plan.rows]
        attacks = [attack.identity for attack in plan.attacks.values()]
        return digest(rows, attacks, space, self.options.grid, self.options.min_cla)


def make_study(request: Request) -> Study:
    """Return the search that `request` asks for, or raise `InputError`."""
    names = request.options.defense or ("ddm",)
    if len(names) != 1 or names == ("all",):
        raise InputError("A search is for one defense. Give --defense one name.")
    if len(request.options.model or ()) > 1:
        raise InputError("A search is on one model. Give --model one.")
    request = replace(request, options=request.options.model_copy(update={"defense": names}))
    choice = list(choose_defenses(names, with_control=False).values())[-1]
    name = choice.name
    given = {key.rpartition(".")[2].lower().replace("-", "_"): text for key, text in request.options.space.items()}
    fixed = {override.name for override in request.overrides if override.origin == "flag"}
    fixed |= choice.instance.model_fields_set if choice.instance else set()
    searched = {key: side for key, side in choice.plugin.search_space.items() if key not in fixed}
    searched |= {key: parse_dimension(key, text) for key, text in given.items()}
    if not searched:
        raise InputError(
            f"'{name}' has nothing to search. Name a parameter, as in --space learning_rate=1e-5:1e-4:log."
        )
    for key, side in searched.items():
        field = (TrainSettings.model_fields | choice.plugin.model_fields).get(key)
        if field and isinstance(side, Range) and field.annotation in (int, int | None):
            raise InputError(f"{key} is a whole number. Give its choices, as in --space {key}=1,2,4.")
    study = Study(request, name, searched, request.options.out.expanduser().absolute())
    for point in extremes(searched):
        _check(study.plan(point))
    if not study.examples:
        raise InputError("A search needs two validation examples at least, and should have hundreds. Add rows.")
    return study


def _plan_of(defense: str, request: Request) -> Plan:
    """Without the rows that a run adds for comparison."""
    plan = make_plan(request, "tune")
    return replace(plan, rows=[row for row in plan.rows if row.planned.name == defense])


def _check(plan: Plan) -> None:
    if not plan.attacks or any(row.data.fixed_sets for row in plan.rows):
        raise InputError("A search is scored under direct attack. Give --attack no fixed set of texts.")
    if len({row.name for row in plan.rows}) > 1:
        raise InputError("A list of values in --set makes several models. Move it to --space.")
    if plan.rows[0].planned.is_shipped:
        raise InputError("A model folder keeps its settings. Give --model the encoder that it was trained from.")
