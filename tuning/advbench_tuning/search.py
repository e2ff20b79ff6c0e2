"""Running a search. A repeat replays the stored trials, which takes seconds, and goes on from there."""

import json
import logging
import tempfile
from dataclasses import replace
from pathlib import Path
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
from advbench.messages.progress import log
from advbench.pipeline.check import check
from advbench.pipeline.estimate import announce
from advbench.results.folder import MODELS, read_json
from advbench.results.store import locked
from advbench_tuning.outcome import SearchResult, TrialResult, track, write_outcome
from advbench_tuning.spaces import Point, extremes, grid_points, rounded
from advbench_tuning.study import Study
from advbench_tuning.trial import Trial, measure, trial_executor, works_in_place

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

    def __init__(self, study: Study, key: str, size: int, with_mlflow: bool) -> None:
        self._study, self._key, self._size, self._with_mlflow = study, key, size, with_mlflow
        self._path = study.folder / STATE_FILE
        new: dict[str, Any] = {"format": SEARCH_FOLDER.version, "points": {}}
        state = read_json(self._path) if self._path.exists() else new
        SEARCH_FOLDER.require(state.get("format"), self._path)
        self._state = state
        self.points: list[Point] = state["points"].setdefault(key, [])
        self._numbers: dict[str, int] = {}
        self.results: list[TrialResult] = []

    def on_trial_start(self, iteration: int, trials: list[Any], trial: Any, **_: object) -> None:
        self._numbers = {known.trial_id: number for number, known in enumerate(trials, start=1)}
        self.points += [known.config for known in trials[len(self.points) :]]
        write_json(self._path, self._state)

    def on_trial_complete(self, iteration: int, trials: list[Any], trial: Any, **_: object) -> None:
        self._note(trial, trial.last_result)

    def on_trial_error(self, iteration: int, trials: list[Any], trial: Any, **_: object) -> None:
        self._note(trial, {"error": "its worker was lost"})

    def _note(self, trial: Any, last: dict[str, Any]) -> None:
        status = "failed" if last.get("error") else "finished" if last["n"] == self._size else "stopped early"
        names = "n", "cla", "caa", "held", "void", "errors", "score", "fpr"
        figures: dict[str, Any] = {name: None if status == "failed" else last.get(name) for name in names}
        number = self._numbers.get(trial.trial_id, 0)
        result = TrialResult(number, rounded(trial.config), status, error=last.get("error"), **figures)
        self.results.append(result)
        log.info("Trial %d, %s: %s", number, json.dumps(result.parameters), result.summary)
        if self._with_mlflow:
            track(self._study, self._key, result)


def search(study: Study) -> SearchResult:
    plan = study.plan(extremes(study.space)[0])
    options, size = plan.options, min(len(row.data.sample) for row in plan.rows)
    workers = options.workers or (None if options.address else study.trial_workers)
    if workers is not None and workers < study.trial_workers:
        raise InputError("--trial-workers come out of --workers. Raise --workers.")
    settings = plan.settings.model_copy(update={"train_workers": plan.settings.train_workers or study.trial_workers})
    with locked(study.folder):
        journal = _Journal(study, study.key(plan), size, settings.mlflow)
        log.info("For each trial:")
        if any(model.is_remote for model in plan.models.values()):
            raise InputError("A search would send an endpoint more texts than can be counted. Sweep with `run --set`.")
        announce(plan, check(plan), study.folder / MODELS)
        with connect(options.address, workers, settings, plan.plugin_modules) as cluster:
            for_trial = replace(cluster, workers=study.trial_workers)
            control, floor, ceiling = None, study.min_cla, 100.0
            if floor is None or plan.rows[0].data.harmless:
                with trial_executor(for_trial, settings.shard_size) as executor:
                    control = measure(study.control_plan(), study.folder / "none", study.folder / MODELS, executor)
                floor = max(0, control.cla - CLA_ALLOWANCE) if floor is None else floor
                ceiling = ceiling if control.fpr is None else control.fpr + FPR_ALLOWANCE
                log.info("Undefended: CLA %.1f, held %.1f. The floor on CLA is %.1f.", control.cla, control.held, floor)
            trial = Trial(study, for_trial, floor, ceiling, study.rungs(size), settings.shard_size, str(Path.cwd()))
            at_once = max(1, cluster.workers // max(study.trial_workers, cluster.train_workers))
            _run_trials(trial, journal, at_once)
        outcome = SearchResult(sorted(journal.results, key=lambda result: result.number), floor, control, ceiling)
        if all(result.error for result in outcome.trials):
            raise InputError(f"Every trial failed. The first: {outcome.trials[0].error}")
        write_outcome(study, outcome)
    return outcome


def _run_trials(trial: Trial, journal: _Journal, at_once: int) -> None:
    study = trial.study
    space = {key: _domain(side) for key, side in study.space.items()}
    if study.is_grid:
        points = grid_points(study.space, study.trials)
        searcher, count = BasicVariantGenerator(points, max_concurrent=at_once), len(points)
    else:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        # Another seed after each interruption, or the sampler would draw its first points again.
        seed = derive_seed(study.request.options.seed, len(journal.points))
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=min(10, max(4, study.trials // 3)))
        optuna_search = OptunaSearch(sampler=sampler, points_to_evaluate=journal.points[: study.trials])
        searcher, count = tune.search.ConcurrencyLimiter(optuna_search, at_once), study.trials
    scheduler = None
    if len(trial.rungs) > 1:
        # max_t lies past the last rung: a trial ends by itself there.
        scheduler = ASHAScheduler("rung", max_t=2 ** len(trial.rungs) - 1, grace_period=1, reduction_factor=2)
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    with tempfile.TemporaryDirectory() as storage, changed_environment(_TUNE_ENVIRONMENT):
        tune.Tuner(
            tune.with_resources(lambda config: trial.run(config), _reservation(trial.cluster)),
            param_space=space,
            tune_config=tune.TuneConfig(
                metric="score",
                mode="max",
                search_alg=searcher,
                scheduler=scheduler,
                num_samples=count,
                reuse_actors=True,
            ),
            run_config=tune.RunConfig(name="search", storage_path=storage, verbose=0, callbacks=[journal]),
        ).fit()


def _domain(side: Range | tuple[object, ...]) -> Any:
    if isinstance(side, Range):
        return (tune.loguniform if side.log else tune.uniform)(side.low, side.high)
    return tune.choice(list(side))


def _reservation(cluster: Cluster) -> Any:
    """A trial that hands its work to others holds no CPU, or they could wait for it for ever."""
    bundle = {f"node:{ray.util.get_node_ip_address()}": 0.001}
    if works_in_place(cluster):
        bundle |= {"CPU": 1, "GPU": cluster.attack_share.gpus}
    return tune.PlacementGroupFactory([bundle])
