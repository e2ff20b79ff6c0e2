"""A request, resolved to rows and attacks. Planning loads no weights and writes nothing."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

from advbench.config.choices import Choice, choose_attacks, choose_defenses
from advbench.config.options import Command
from advbench.config.overrides import Overrides
from advbench.config.request import Options, Request
from advbench.core.code_files import CodeReference
from advbench.core.contracts import Attack, BaseAttack, BaseDefense, FixedSet, Suite
from advbench.core.dependence import changed_parameters, plugin_identity
from advbench.core.errors import InputError
from advbench.core.registry import CONTROL
from advbench.core.settings import DataSettings, ModelSettings, RunSettings
from advbench.messages.progress import log
from advbench.models.black_box.settings import ServiceSettings
from advbench.models.lengths import TRAINING_LENGTHS
from advbench.models.model import Model
from advbench.pipeline.chosen_model import ChosenModel, default_model, given_models
from advbench.pipeline.given import as_given, with_defense
from advbench.pipeline.row import PlannedDefense, PlannedRow
from advbench.pipeline.sampling import sample_data
from advbench.results.gate import Gate
from advbench.training.defense import Defense
from advbench.training.task import TrainingTask
from advbench_runtime.decision import Decision


@dataclass(frozen=True)
class PlannedAttack:
    """An attack with its parameters, under the name that its cells get."""

    name: str
    plugin: Attack
    asked: bool
    """False if it is only a stage of the suite."""
    plugin_name: str
    """`name` without the values of a sweep."""

    @cached_property
    def identity(self) -> dict[str, Any]:
        return plugin_identity(self.plugin)


@dataclass(frozen=True)
class Plan:
    """The rows and attacks of one request, with the settings that they share."""

    options: Options
    settings: RunSettings
    rows: list[PlannedRow]
    attacks: dict[str, PlannedAttack]
    suite: tuple[str, Suite] | None
    part: str | None
    purpose: Command

    @property
    def plugin_modules(self) -> list[str]:
        plugins = [*(each for row in self.rows for each in row.defenses), *(a.plugin for a in self.attacks.values())]
        return sorted({type(plugin).__module__ for plugin in plugins if not CodeReference.of_class(type(plugin))})

    @property
    def gate(self) -> Gate:
        return Gate(self.options.fail_under, self.options.max_fpr, self.options.no_worse)

    @property
    def uses_ray(self) -> bool:
        return self.options.address is not None or max(self.options.workers or 1, self.settings.train_workers or 1) > 1

    @property
    def models(self) -> dict[str, Model]:
        return {row.model.name: row.model.source for row in self.rows}

    def groups(self) -> list[list[PlannedRow]]:
        """Return the rows of each model on each data set."""
        shared = {id(row.data): row.data for row in self.rows}
        return [[row for row in self.rows if row.data is data] for data in shared.values()]

    def title_of(self, row: PlannedRow) -> str:
        """Return the name of `row`, with whatever else tells it from the other rows."""
        infos = [other.info for other in self.rows]
        varying = [key for key in ("dataset", "model", "seed") if len({getattr(info, key) for info in infos}) > 1]
        return ", ".join([row.name, *(f"{key} {getattr(row.info, key)}" for key in varying)])

    def replays_on(self, row: PlannedRow) -> bool:
        """Return whether the texts made against a control are replayed on `row`."""
        return row.name != CONTROL and any(other.name == CONTROL for other in self.rows)

    def control_of(self, row: PlannedRow) -> PlannedRow:
        """Return the undefended row with the model, data and seed of `row`."""
        return next(r for r in self.rows if r.name == CONTROL and r.data is row.data and r.seed == row.seed)


def make_plan(request: Request, purpose: Command = "run") -> Plan:
    """Return the plan of `request` for the command `purpose`, or raise `InputError`.

    Only a run has a control. Training has no attacks, and tuning evaluates on the validation split.
    """
    options = request.options
    attack_choices = {} if purpose in ("train", "ship") else choose_attacks(options.attack)
    # Which defense is the default depends on the model, whose own settings are needed first.
    sections = Overrides([replace(override, origin="preset") for override in request.overrides], {})
    settings, model_settings = sections.section("run", RunSettings), sections.section("model", ModelSettings)
    models = given_models(options, purpose == "train", model_settings, sections.section("service", ServiceSettings))
    named = options.defense or ((CONTROL,) if models and all(model.is_finished for model in models) else ("ddm",))
    defense_choices = choose_defenses(named, with_control=purpose == "run", for_filter=bool(options.harmful))
    choices: list[Choice[Any]] = [link for choice in defense_choices.values() for link in (*choice.fronts, choice)]
    overrides = Overrides(request.overrides, {c.name: c.plugin for c in (*choices, *attack_choices.values())})
    defenses = dict(variant for choice in defense_choices.values() for variant in _variants(choice, overrides))
    attacks = {
        choice.name + ending: (attack, choice)
        for choice in attack_choices.values()
        for ending, attack in overrides.variants(choice).items()
    }
    planned = {
        name: PlannedAttack(name, a, c.asked, c.name) for name, (a, c) in attacks.items() if isinstance(a, Attack)
    }
    suite = _suite({name: attack for name, (attack, _) in attacks.items()}, settings)
    fixed_sets = {name: attack for name, (attack, _) in attacks.items() if isinstance(attack, FixedSet)}
    rows, data_settings = [], sections.section("data", DataSettings)
    # What is written for deployment runs in float32, so it is calibrated and checked in that.
    precision = "float32" if purpose in ("train", "ship") else model_settings.inference_precision
    for position, model in enumerate(models or [default_model((d.plugin for d in defenses.values()), model_settings)]):
        own = _with_shipped(model, defenses, model_settings) if model.manifest else defenses
        device = "cpu" if options.address else settings.device
        calibrates = options.at_fpr is not None or any(defense.calibrates for defense in own.values())
        sampled = sample_data(
            options, data_settings, model, fixed_sets, purpose == "tune", settings.time_limit, calibrates, device
        )
        for number, data in enumerate(sampled):
            max_length = model.length_for(data.dataset)
            given = as_given(request, attack_choices.values(), model, position, number)
            for seed, (label, defense) in product(dict.fromkeys(options.seed), own.items()):
                row = PlannedRow(label, _told(defense, data.decision), data, seed, model, None, max_length, settings)
                row = replace(row, given=with_defense(given, defense), at_fpr=options.at_fpr, precision=precision)
                _require_weights_for_precision(row)
                rows.append(replace(row, training=_training(row, overrides)))
                _require_rows_for_threshold(rows[-1])
    if len(models) > 1 and (own_model := [n for n, d in defenses.items() if not isinstance(d.plugin, Defense)]):
        raise InputError(f"'{own_model[0]}' brings its own model. Run it with one --model, or none.")
    return Plan(options, settings, rows, planned, suite, request.part, purpose)


def _variants(choice: Choice[BaseDefense], overrides: Overrides) -> Iterator[tuple[str, PlannedDefense]]:
    links = (*choice.fronts, choice)
    for chosen in product(*(overrides.variants(link).items() for link in links)):
        fronts = []
        for link, (_, plugin) in zip(choice.fronts, chosen, strict=False):
            if not (isinstance(plugin, Defense) and plugin.only_wraps) or plugin.calibration_size:
                raise InputError(
                    f"'{link.name}' needs the model itself, so it cannot stand before another. Put it last."
                )
            fronts.append((link.name, plugin))
        label = "+".join(link.name + ending for link, (ending, _) in zip(links, chosen, strict=True))
        yield label, PlannedDefense(choice.name, chosen[-1][1], tuple(fronts))


def _require_weights_for_precision(row: PlannedRow) -> None:
    if row.precision != "float32" and not (isinstance(row.defense, Defense) and row.model.source.weights):
        raise InputError(
            f"inference_precision is for a transformer that advbench loads, and the row '{row.name}' of "
            f"'{row.model.name}' has none. Leave the setting out, or make that row another run."
        )


def _require_rows_for_threshold(row: PlannedRow) -> None:
    if row.at_fpr is None:
        return
    if not row.data.decision.harmful:
        raise InputError("--at-fpr sets a filter's threshold. Add --harmful, with the labels that it must block.")
    # A threshold that rests on one or two blocked texts is chance.
    if (found := len(row.harmless_validation)) < (needed := math.ceil(3 * 100 / row.at_fpr)):
        raise InputError(
            f"--at-fpr {row.at_fpr:g} needs {needed} harmless rows that are not reported on, and "
            f"'{row.data.dataset.name}' has {found} for validation. Add harmless rows, or raise --at-fpr."
        )


def _told(planned: PlannedDefense, decision: Decision) -> PlannedDefense:
    fronts = tuple((name, front.deciding(decision)) for name, front in planned.fronts)
    return replace(planned, plugin=planned.plugin.deciding(decision), fronts=fronts)


def _training(row: PlannedRow, overrides: Overrides) -> TrainingTask | None:
    if row.model.is_finished or not isinstance(row.defense, Defense):
        return None
    assert row.model.source.weights is not None
    data, settings = row.data, row.settings
    training = overrides.training(row.planned.name, data.dataset.name)
    if not (row.model.max_length or "batch_size" in training.model_fields_set):
        # A step then takes about the memory that it takes on short texts.
        shrinking = math.ceil(row.max_length / TRAINING_LENGTHS[0])
        training = training.model_copy(update={"batch_size": training.batch_size // shrinking})
    return TrainingTask(
        f"Training {row.name}",
        row.model.source.weights,
        row.defense.objective(),
        training,
        row.max_length,
        row.seed,
        data.dataset.label_names,
        data.dataset.train,
        data.dataset.validation,
        settings.device,
        settings.checkpoint_seconds,
        row.defense.protocol(),
    )


def _suite(attacks: dict[str, BaseAttack], settings: RunSettings) -> tuple[str, Suite] | None:
    suites = [(name, attack) for name, attack in attacks.items() if isinstance(attack, Suite)]
    if not suites:
        return None
    name, suite = suites[0]
    if len(suites) > 1 or settings.modes != "both" or any(stage.attack not in attacks for stage in suite.stages):
        raise InputError(f"'{name}' runs with no other suite, sweep of attacks or `modes`. Make those another run.")
    changes = {key: value for stage in suite.stages for key, value in changed_parameters(attacks[stage.attack]).items()}
    shown = " ".join(f"{key}={value}" for key, value in sorted(changes.items()))
    return f"{name}-{suite.version}" + (f"[{shown}]" if shown else ""), suite


def _with_shipped(
    model: ChosenModel, defenses: Mapping[str, PlannedDefense], settings: ModelSettings
) -> dict[str, PlannedDefense]:
    """A model folder is measured with its own defense too, and others may stand before that."""
    manifest = model.manifest
    assert manifest is not None
    fronts = tuple((front.name, front.defense) for front in manifest.fronts)
    shipped = PlannedDefense(manifest.name, manifest.defense, fronts, is_shipped=True)
    own = dict(defenses) | {manifest.name: shipped}
    changed = ["max_length"] * (settings.max_length not in (None, manifest.max_length))
    for label, asked in defenses.items():
        if f"+{label}".endswith(f"+{manifest.name}"):
            given = asked.plugin.model_fields_set
            changed += sorted(
                key for key in given if getattr(asked.plugin, key) != getattr(manifest.defense, key, None)
            )
            own[label] = replace(shipped, fronts=(*asked.fronts[: len(asked.fronts) - len(fronts)], *fronts))
    if changed:
        raise InputError(f"'{model.name}' is measured with its own settings. Leave out {changed[0]}, or train anew.")
    if manifest.name != CONTROL:
        log.info(
            "%s is measured with its defense, %s. The row '%s' is its weights alone.",
            model.name,
            manifest.name,
            CONTROL,
        )
    return own
