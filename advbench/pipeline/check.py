"""Everything that can be refused is refused here, before any long work."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from advbench.core.contracts import BaseDefense, StandaloneDefense
from advbench.core.errors import InputError, describe
from advbench.core.registry import CONTROL
from advbench.messages.progress import log
from advbench.models.predictor import ClassifierPredictor
from advbench.models.tokens import Tokenizer
from advbench.pipeline.plan import Plan
from advbench.pipeline.row import PlannedRow
from advbench.training.defense import Defense, behind

if TYPE_CHECKING:
    from advbench.models.classifier import Classifier


@dataclass(frozen=True)
class Checked:
    """What checking had to find out, so that no later step does it again."""

    device: str | None
    """None on a cluster, whose workers may have devices that the driver lacks."""
    tokenizers: dict[str, Tokenizer]
    """By the model's name."""


def check(plan: Plan) -> Checked:
    """Raise `InputError` if `plan` cannot work. Return the device and the tokenizers that checking found.

    This imports torch and TextAttack, which a run that finds all its results stored never pays for.
    """
    from advbench.models.devices import choose_device

    _check_workers(plan)
    device = None if plan.options.address else str(choose_device(plan.settings.device))
    tokenizers = {}
    for rows in plan.groups():
        first, classifier = rows[0], None
        if weights := first.model.source.weights:
            from advbench.models.classifier import Classifier

            new_head = None if first.model.is_finished else first.data.dataset.label_names
            classifier = Classifier.load(weights, first.max_length, new_head)
            tokenizers[first.model.name] = classifier.tokenizer
        for row in rows:
            if row.seed == first.seed:
                _check_row(row, classifier, device or "cpu", plan.uses_ray)
    for attack in plan.attacks.values():
        if attack.plugin.uses_gradients and (opaque := _without_gradients(plan.rows)) and plan.settings.modes == "both":
            raise InputError(f"'{attack.name}' needs gradients, which '{opaque}' does not give. Run it without.")
        # On Ray the workers attack, so the driver's copies of the helper models stay off the GPU.
        attack.plugin.prepare("cpu" if plan.uses_ray or plan.settings.attack_gpus == 0 else device or "cpu")
    return Checked(device, tokenizers)


def _check_workers(plan: Plan) -> None:
    for name, model in plan.models.items():
        if plan.uses_ray and (model.is_remote or model.max_calls):
            raise InputError(
                f"One process counts and paces the texts sent to {name}. Leave out --workers and --address."
            )
    if plan.options.address:
        from advbench.distributed.cluster import require_answer

        require_answer(plan.options.address)


def _check_row(row: PlannedRow, classifier: Classifier | None, device: str, has_workers: bool) -> None:
    defense, statistics, name = row.defense, row.statistics, row.planned.name
    if isinstance(defense, StandaloneDefense):
        predictor = defense.predictor(statistics, device)
        # A trial would load weights that only the workers need, and that the driver may not have room for.
        if has_workers and defense.protocol():
            return
        try:
            predictor.logits([row.data.sample[0].texts], np.random.default_rng(0))
        except ValueError as error:
            # One reply that cannot be read is that example's error, and no reason to refuse the run.
            if isinstance(error, InputError):
                raise
        return
    assert isinstance(defense, Defense)
    if defense.calibration_size and not (row.calibration_sample or row.planned.is_shipped):
        log.warning("'%s' runs uncalibrated: the data has no validation split apart from the one reported on.", name)
    if row.data.decision.multi_label and not defense.only_wraps:
        raise InputError(f"'{name}' takes a model's labels to exclude each other. Use a defense such as normalize.")
    for each, label in zip(row.defenses, [*(front.name for front in row.fronts), name], strict=True):
        _check_cleaning(each, label, row.data.sample[0].texts[0])
    if classifier is None:
        row.victim(Path()).load()
        return
    behind(row.fronts, ClassifierPredictor(classifier))
    for need in sorted(defense.needs if not row.planned.is_shipped else ()):
        if not classifier.offers(need):
            raise InputError(f"'{name}' needs {need}, which '{row.model.name}' lacks. Use --model distilbert or bert.")
    if row.training:
        if row.training.settings.epochs < (fewest := row.training.objective.min_epochs):
            raise InputError(f"'{name}' acts only from epoch {fewest}. Use --set epochs={fewest} or more.")
        defense.check(classifier)
    elif name != CONTROL and not row.planned.is_shipped:
        needs_heads = bool(defense.objective().heads(classifier))
        if needs_heads or type(defense.predictor(classifier, statistics)) is ClassifierPredictor:
            raise InputError(f"'{name}' acts in training, so it cannot defend a finished model. Leave out --no-train.")


def _check_cleaning(defense: BaseDefense, name: str, text: str) -> None:
    if not (isinstance(defense, Defense) and defense.only_wraps):
        return
    try:
        cleaned = defense.clean(text)
    except Exception as error:
        raise InputError(f"'{name}' fails on the sample's first text ({describe(error)}). Mend it.") from error
    if not isinstance(cleaned, str):
        raise InputError(f"'{name}' turns a text into {cleaned!r:.60}. It must take one text and return one.")


def _without_gradients(rows: Sequence[PlannedRow]) -> str | None:
    for row in rows:
        if isinstance(row.defense, StandaloneDefense) or not row.model.source.weights:
            return row.info.model
    return None
