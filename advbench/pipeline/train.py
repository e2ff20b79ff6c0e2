"""`advbench train`: one defended model, in a folder that stands on its own."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from advbench.config.request import make_request
from advbench.core.errors import InputError
from advbench.deploy.describing import describe_model
from advbench.evaluation.tasks import ProfileTask
from advbench.evaluation.victims import VictimSpec
from advbench.messages.progress import log
from advbench.pipeline.announce import announce
from advbench.pipeline.calibration import calibrate
from advbench.pipeline.check import check
from advbench.pipeline.executor import open_executor
from advbench.pipeline.plan import Plan, make_plan
from advbench.pipeline.row import PlannedRow
from advbench.pipeline.trained_models import ensure_trained
from advbench.results import tracking
from advbench.results.metrics import wilson_interval
from advbench.results.store import locked
from advbench.training.defense import Defense, Front
from advbench.training.history import History


@dataclass(frozen=True)
class Built:
    """A defended model that is trained, calibrated and measured, and not yet in its folder."""

    out: Path
    work: Path
    victim: VictimSpec
    links: list[Front]
    """Its defenses, in the order in which a text passes them."""
    clean: dict[str, Any]


def train(flags: Mapping[str, Any]) -> Path:
    """Do what `advbench train` does with these `flags`, and return the model folder."""
    plan = make_plan(make_request(flags), purpose="train")
    row = _only_row(plan)
    with building(plan, row) as built:
        assert built.victim.model and built.victim.model.weights
        trained, info = built.victim.model.weights.folder, replace(row.info, threshold=built.victim.decision.threshold)
        describe_model(trained, built.links, info, row.data.dataset.columns, built.clean)
        trained.replace(built.out)
    if plan.settings.mlflow:
        with tracking.tolerating_failure():
            _track(built.out, row, built.clean["cla"])
    return built.out


@contextmanager
def building(plan: Plan, row: PlannedRow) -> Iterator[Built]:
    """Yield the model of `row`, built as `plan` says. The block moves what it keeps from `work` to `out`."""
    out = plan.options.out.expanduser().absolute()
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"'{out}' is not empty. Give --out a new folder, or remove this one.")
    # Beside the model, so that an interrupted training resumes and the folder appears whole.
    work = out.with_name(f".{out.name}.training")
    plan = replace(plan, rows=[row])
    announce(plan, check(plan), work)
    with locked(work):
        with open_executor(plan) as executor:
            if row.training:
                ensure_trained(row.training, work, executor)
            victim = row.victim(work).calibrated(calibrate([row], work, executor)[0])
            task = ProfileTask(victim, row.data.sample, row.seed, row.data.harmless)
            ((_, (profile,)),) = executor.evaluate([task])
        right, n = sum(answer.accuracy for answer in profile.answers.values()), len(profile.answers)
        clean = {"cla": 100 * right / n, "cla_interval": wilson_interval(right, n), "n": n}
        if profile.harmless:
            clean |= {"fpr": 100 * len(profile.blocked) / profile.harmless, "harmless": profile.harmless}
        assert isinstance(victim.defense, Defense)
        yield Built(
            out, work, victim, [*victim.fronts, Front(row.planned.name, victim.defense, victim.statistics)], clean
        )
    shutil.rmtree(work)
    figure = "Recall" if row.info.harmful else "Clean accuracy"
    log.info("%s with the defense on: %.1f on %d examples.", figure, clean["cla"], n)
    if profile.harmless:
        log.info("False positives: %.1f%% of %d harmless rows.", clean["fpr"], profile.harmless)


def _only_row(plan: Plan) -> PlannedRow:
    if len(plan.rows) != 1:
        raise InputError(
            f"That would be {len(plan.rows)} models. Give one defense, data set, seed and value of each setting."
        )
    if plan.rows[0].training is None:
        raise InputError(
            f"There is nothing to train for '{plan.rows[0].name}' here. Give a pre-trained encoder as --model."
        )
    return plan.rows[0]


def _track(out: Path, row: PlannedRow, cla: float) -> None:
    from advbench.deploy.serving import log_model

    info = row.info
    tracker = tracking.Tracker(out.name, f"model-{info.victim}")
    params = {"defense": info.defense, "dataset": info.dataset, "model": info.model} | info.parameters | info.settings
    run_id = tracker.log_child(
        f"train {row.name}", info.victim, params, {"cla": cla}, {}, asdict(History.read(out))["curves"]
    )
    if run_id is not None:
        log.info("Serve it with: mlflow models serve --env-manager local -m %s", log_model(out, run_id))
        tracker.finish(run_id)
