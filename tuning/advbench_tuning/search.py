"""Running a search. A repeat replays the stored trials, which takes seconds, and goes on from there."""

import io
import json
import logging
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, redirect_stdout
from dataclasses import dataclass, fields, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import optuna
import ray
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search import BasicVariantGenerator
from ray.tune.search.optuna import OptunaSearch

from advbench.core.environment import changed_environment
from advbench.core.errors import InputError
from advbench.core.files import write_json
from advbench.core.identity import derive_seed
from advbench.core.migrations import SEARCH_FOLDER
from advbench.core.space import Range
from advbench.distributed.cluster import Cluster, connect
from advbench.distributed.dispatch import RayExecutor
from advbench.messages.progress import log
from advbench.pipeline.announce import announce
from advbench.pipeline.check import check
from advbench.pipeline.executor import Executor, LocalExecutor
from advbench.results.folder import MODELS, read_json
from advbench.results.store import locked
from advbench_tuning.lead import measure_lead
from advbench_tuning.outcome import SearchResult, track, write_outcome
from advbench_tuning.spaces import Point, extremes, grid_points, rounded
from advbench_tuning.study import Rung, Study
from advbench_tuning.trial import Figures, Limits, TrialResult, attempt, measure, try_defaults

STATE_FILE = "search.json"
CLA_ALLOWANCE, FPR_ALLOWANCE = 10, 1

_TUNE_ENVIRONMENT = {
    # With its own handler, Tune returns after Ctrl-C as if the search had ended.
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_MAX_PENDING_TRIALS_PG": "64",
}


class _Journal(tune.Callback):
    """On the driver: notes each point before it is tried, and each result as it comes."""

    def __init__(self, study: Study, key: str, with_mlflow: bool) -> None:
        self._study, self._key, self._with_mlflow = study, key, with_mlflow
        self._path = study.folder / STATE_FILE
        new: dict[str, Any] = {"format": SEARCH_FOLDER.version, "points": {}}
        state = read_json(self._path) if self._path.exists() else new
        SEARCH_FOLDER.require(state.get("format"), self._path)
        self._state = state
        self.points: list[Point] = state["points"].setdefault(key, [])
        self.results: list[TrialResult] = []

    def on_trial_start(self, iteration: int, trials: list[Any], trial: Any, **_: object) -> None:
        self.points += [known.config for known in trials[len(self.points) :]]
        write_json(self._path, self._state)

    def on_trial_complete(self, iteration: int, trials: list[Any], trial: Any, **_: object) -> None:
        values = {item.name: trial.last_result.get(item.name) for item in fields(TrialResult)}
        self.note(replace(TrialResult(**values), number=trials.index(trial) + 2, parameters=rounded(trial.config)))

    def on_trial_error(self, iteration: int, trials: list[Any], trial: Any, **_: object) -> None:
        self.note(TrialResult(trials.index(trial) + 2, rounded(trial.config), "failed", error="its worker was lost"))

    def note(self, result: TrialResult) -> None:
        self.results.append(result)
        log.info("Trial %d, %s: %s", result.number, json.dumps(result.parameters), result)
        if self._with_mlflow:
            track(self._study, self._key, result)


@dataclass(frozen=True)
class _Climber:
    """Takes a trial up the rungs. It runs on the driver's node, where the data and the search's folder are."""

    study: Study
    cluster: Cluster
    rungs: list[tuple[Rung, Limits]]
    shard_size: int
    directory: str

    def run(self, config: Point) -> None:
        import torch

        os.chdir(self.directory)
        torch.set_num_threads(self.cluster.attack_share.threads)
        with _executor(self.cluster, self.shard_size) as executor:
            for number, (rung, limits) in enumerate(self.rungs):
                result = attempt(self.study, rounded(config), rung, executor)
                tune.report(vars(result) | {"rung": 2**number, "score": limits.score(result)})
                if result.error:
                    return


def search(study: Study) -> SearchResult:
    """Try the defaults and then the study's points, measure the winner's lead, and write and return the outcome."""
    plan, options = study.plan(extremes(study.space)[0]), study.options
    workers = options.workers or (None if options.address else options.trial_workers)
    if workers is not None and workers < options.trial_workers:
        raise InputError("--trial-workers come out of --workers. Raise --workers.")
    if any(model.is_remote for model in plan.models.values()):
        raise InputError("A search would send an endpoint more texts than can be counted. Sweep with `run --set`.")
    settings = plan.settings.model_copy(update={"train_workers": plan.settings.train_workers or options.trial_workers})
    with locked(study.folder):
        journal = _Journal(study, study.key(plan), settings.mlflow)
        log.info("For each trial:")
        announce(plan, check(plan), study.folder / MODELS)
        with connect(options.address, workers, settings, plan.plugin_modules) as cluster:
            with _executor(cluster, settings.shard_size) as executor:
                control, limits = _limits(study, bool(plan.rows[0].data.harmless), executor)
                ladder = try_defaults(study, limits, executor)
            rungs, defaults = [step[:2] for step in ladder], [step[2] for step in ladder]
            journal.note(replace(defaults[-1], number=1))
            for_trial = replace(cluster, workers=options.trial_workers)
            at_once = max(1, cluster.workers // max(options.trial_workers, cluster.train_workers))
            climber = _Climber(study, for_trial, rungs, settings.shard_size, str(Path.cwd()))
            _run_trials(climber, make_scheduler(defaults), journal, at_once)
            trials = sorted(journal.results, key=lambda result: result.number)
            if all(trial.error for trial in trials):
                raise InputError(f"Every trial failed. The first: {trials[0].error}")
            outcome = SearchResult(trials, limits.floor, control, limits.ceiling)
            if outcome.best and outcome.best is not trials[0] and not trials[0].error:
                log.info("Comparing trial %d with the defaults on fresh examples.", outcome.best.number)
                with _executor(cluster, settings.shard_size) as executor:
                    outcome = replace(outcome, lead=measure_lead(study, outcome.best.parameters, executor))
        write_outcome(study, outcome)
    return outcome


def make_scheduler(defaults: Sequence[TrialResult]) -> ASHAScheduler:
    """Return ASHA, knowing the result of the `defaults` at each rung, so that even the first trial can be stopped."""
    # max_t lies past the last rung: a trial ends by itself there.
    scheduler = ASHAScheduler("rung", "score", "max", max_t=2 ** len(defaults) - 1, reduction_factor=2)
    trial: Any = SimpleNamespace(trial_id="defaults")
    controller: Any = None
    scheduler.on_trial_add(controller, trial)
    for number, result in enumerate(defaults):
        scheduler.on_trial_result(controller, trial, {"rung": 2**number, "score": result.score})
    return scheduler


def _limits(study: Study, is_filter: bool, executor: Executor) -> tuple[Figures | None, Limits]:
    """The undefended model is measured only if a limit follows from it."""
    floor = study.options.min_cla
    if floor is not None and not is_filter:
        return None, Limits(floor)
    control = Figures.of(measure(study, study.control_plan(), study.folder / "none", executor))
    floor = max(0, control.cla - CLA_ALLOWANCE) if floor is None else floor
    log.info("Undefended: CLA %.1f, held %.1f. The floor on CLA is %.1f.", control.cla, control.held, floor)
    return control, Limits(floor, 100 if control.fpr is None else control.fpr + FPR_ALLOWANCE)


def _run_trials(climber: _Climber, scheduler: ASHAScheduler, journal: _Journal, at_once: int) -> None:
    study, count = climber.study, climber.study.options.trials
    if study.options.grid:
        points = [point for point in grid_points(study.space, count) if point != study.defaults]
        if not points:
            return
        searcher, count = BasicVariantGenerator(points, max_concurrent=at_once), len(points)
    else:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        # Another seed after each interruption, or the sampler would draw its first points again.
        seed = derive_seed(study.options.seed, len(journal.points))
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=min(10, max(4, count // 3)))
        optuna_search = OptunaSearch(
            metric="score", mode="max", sampler=sampler, points_to_evaluate=journal.points[:count]
        )
        searcher = tune.search.ConcurrencyLimiter(optuna_search, at_once)
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    # Tune prints a banner that names the temporary folder.
    with (
        tempfile.TemporaryDirectory() as storage,
        changed_environment(_TUNE_ENVIRONMENT),
        redirect_stdout(io.StringIO()),
    ):
        tune.Tuner(
            tune.with_resources(lambda config: climber.run(config), _reservation(climber.cluster)),
            param_space={key: _domain(side) for key, side in study.space.items()},
            tune_config=tune.TuneConfig(search_alg=searcher, scheduler=scheduler, num_samples=count, reuse_actors=True),
            run_config=tune.RunConfig(name="search", storage_path=storage, verbose=0, callbacks=[journal]),
        ).fit()


@contextmanager
def _executor(cluster: Cluster, shard_size: int) -> Iterator[Executor]:
    if _works_in_place(cluster):
        local = LocalExecutor()
        yield local
        local.release()
    else:
        with closing(RayExecutor(cluster, shard_size)) as executor:
            yield executor


def _works_in_place(cluster: Cluster) -> bool:
    """One worker on this machine need not pay for starting other processes, unless it trains on another device."""
    on_one_device = bool(cluster.attack_share.gpus) == bool(cluster.train_share.gpus)
    return cluster.is_own and cluster.workers == cluster.train_workers == 1 and on_one_device


def _domain(side: Range | tuple[object, ...]) -> Any:
    if isinstance(side, Range):
        return (tune.loguniform if side.log else tune.uniform)(side.low, side.high)
    return tune.choice(list(side))


def _reservation(cluster: Cluster) -> Any:
    """A trial that hands its work to others holds no CPU, or they could wait for it for ever."""
    bundle = {f"node:{ray.util.get_node_ip_address()}": 0.001}
    if _works_in_place(cluster):
        bundle |= {"CPU": 1, "GPU": cluster.attack_share.gpus}
    return tune.PlacementGroupFactory([bundle])
