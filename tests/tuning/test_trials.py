"""What a search pays for, and which examples judge its winner. No Ray process is started."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from advbench.config.request import make_request
from advbench.pipeline.executor import LocalExecutor
from advbench_tuning import trial as trials
from advbench_tuning.lead import measure_lead
from advbench_tuning.search import make_scheduler
from advbench_tuning.study import Rung, make_study
from advbench_tuning.trial import Limits, TrialResult, attempt, measure_point, try_defaults
from support import changed


class Counting(LocalExecutor):
    def __init__(self):
        super().__init__()
        self.trained_on = []

    def train(self, task, folder, checkpoint):
        self.trained_on.append(task.settings.train_size)
        super().train(task, folder, checkpoint)


@pytest.fixture
def study(small):
    def make(space, **flags):
        arguments = changed(small, epochs=2, train_size=160, batch_size=8, **flags.pop("settings", {}))
        return make_study(make_request(arguments | {"attack": "typos", "out": "search", "space": space} | flags))

    return make


def test_the_defaults_are_those_of_a_run_without_a_search(study):
    searched = study({"learning_rate": "1e-4:1e-3", "inference_b_m": "0.1,0.3"})
    assert searched.defaults == {"b_m": 0.2, "learning_rate": 5e-3, "inference_b_m": None}


def test_only_trials_with_trainings_of_their_own_start_with_a_short_one(study):
    assert study({}).rungs == [Rung(8, 25), Rung(8), Rung(16)]
    assert study({"inference_b_m": "0.1:0.3"}, settings={"b_m": 0.2}).rungs == [Rung(4), Rung(8), Rung(16)]
    assert study({}, grid=True).rungs == [Rung(16)]


def test_half_of_a_small_validation_split_is_kept_from_the_search(study):
    searched = study({}, examples=1000)
    assert searched.examples == len(searched.plan({}).rows[0].data.dataset.validation) // 2


@pytest.mark.slow
def test_the_first_rung_costs_a_quarter_and_equal_trainings_are_shared(study):
    searched, executor = study({"inference_b_m": "0.1:0.3"}, examples=8), Counting()
    for share in (0.1, 0.3):
        result = attempt(searched, {"b_m": 0.4, "inference_b_m": share}, searched.rungs[0], executor)
        assert (result.status, result.training, result.n) == ("stopped early", 25, 4)
    assert executor.trained_on == [40]


@pytest.mark.slow
def test_the_lead_is_measured_on_examples_that_the_search_did_not_see(study):
    searched, executor = study({"inference_b_m": "0.1:1"}, settings={"b_m": 0.2}, examples=6), Counting()
    winner = {"inference_b_m": 1.0}
    (seen,) = measure_point(searched, winner, searched.rungs[-1], executor)
    lead = measure_lead(searched, winner, executor)
    for point, side in (({}, "defaults"), (winner, "winner")):
        (cell,) = measure_point(searched, point, Rung(12), executor)
        fresh = [record for record in cell.records if record.example_id not in {r.example_id for r in seen.records}]
        assert len(fresh) == lead.n == 6
        assert getattr(lead.held, side) == pytest.approx(100 * sum(record.held for record in fresh) / 6)
        assert getattr(lead.cla, side) == pytest.approx(100 * sum(record.clean_accuracy for record in fresh) / 6)
    assert lead.cla.winner < lead.cla.defaults and executor.trained_on == [160]


def test_a_rung_at_which_the_defaults_have_not_learned_stops_nobody(study, monkeypatch):
    learned = TrialResult(0, {}, "finished", n=25, cla=90, held=30)
    results = iter([replace(learned, void="CLA is 50."), replace(learned, cla=75), learned])
    monkeypatch.setattr(trials, "attempt", lambda *_: next(results))
    ladder = try_defaults(study({}), Limits(80), None)
    assert [(rung, limits.floor, result.score) for rung, limits, result in ladder] == [
        (Rung(8), 55, 30),
        (Rung(16), 80, 30),
    ]


@pytest.mark.parametrize(("score", "decision"), [(10, "STOP"), (30, "CONTINUE")])
def test_even_the_first_trial_is_stopped_if_it_lags_behind_the_defaults(score, decision):
    scheduler = make_scheduler([TrialResult(0, {}, "", score=value) for value in (20, 50, 50)])
    first = SimpleNamespace(trial_id="first")
    scheduler.on_trial_add(None, first)
    assert scheduler.on_trial_result(None, first, {"rung": 1, "score": score}) == decision
