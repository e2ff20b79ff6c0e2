"""Who wins a search, and what is said of it."""

import numpy as np
import pytest

from advbench.results.metrics import paired_interval
from advbench_tuning.lead import Difference, Lead
from advbench_tuning.outcome import SearchResult
from advbench_tuning.trial import Limits, TrialResult


def trial(number, held, caa=None, cla=90.0, **others):
    return TrialResult(number, {}, "finished", 16, cla, held if caa is None else caa, held=held, training=100, **others)


def lead(gained, lost, n):
    before, after = [0] * gained + [1] * lost, [1] * gained + [0] * lost
    same = [0] * (n - gained - lost)
    return Lead(n, Difference.between(before + same, after + same), Difference.between([1] * n, [1] * n))


def test_the_paired_interval_is_bonett_and_prices():
    # With 7 gains and 1 loss in 21, p = 8/23 and q = 2/23: p - q ± 1.96 sqrt((p + q - (p - q)²) / 23).
    assert lead(7, 1, 21).held.interval == pytest.approx((1.34, 50.84), abs=0.01)


@pytest.mark.parametrize(("n", "gain", "loss"), [(16, 0.1, 0.1), (50, 0.2, 0.05), (100, 0.02, 0.0)])
def test_the_paired_interval_covers_the_true_gain(n, gain, loss):
    draws = np.random.default_rng(0).choice([1, -1, 0], (400, n), p=[gain, loss, 1 - gain - loss])
    intervals = [paired_interval((row < 0).tolist(), (row > 0).tolist()) for row in draws]
    assert np.mean([low <= 100 * (gain - loss) <= high for low, high in intervals]) >= 0.93


@pytest.mark.parametrize(
    ("gained", "lost", "opening"),
    [(2, 0, "Within chance: trial 2"), (8, 0, "Trial 2 holds more"), (0, 8, "Trial 2 holds less")],
)
def test_the_verdict_opens_with_whether_the_lead_may_be_chance(gained, lost, opening):
    outcome = SearchResult([trial(1, 0), trial(2, 12.5)], 80, None, lead=lead(gained, lost, 16))
    assert outcome.verdict.startswith(opening) and repr(outcome).startswith(opening)
    assert f"({100 * (gained - lost) / 16:+.1f} points, 95% interval" in outcome.as_dict()["verdict"]


def test_the_defaults_win_a_tie_unless_they_break_a_limit():
    assert SearchResult([trial(1, 25), trial(2, 25)], 80, None).verdict.startswith("The defaults stay")
    outcome = SearchResult([trial(1, 50, cla=70), trial(2, 25)], 80, None, lead=lead(0, 4, 16))
    assert outcome.best.number == 2 and outcome.verdict.endswith("The defaults do not qualify: under the floor.")


def test_a_search_in_which_nothing_learns_names_no_winner():
    unlearned = SearchResult([trial(1, 50, void="CLA is 50."), trial(2, 40, void="CLA is 50.")], 40, None)
    assert unlearned.best is None and [finding.code for finding in unlearned.findings] == ["no-trial-learned"]
    assert SearchResult([*unlearned.trials, trial(3, 0, 45), trial(4, 10, 10)], 40, None).best.number == 4


def test_a_search_crowns_no_filter_that_blocks_more_harmless_texts():
    eager, fair = trial(1, 80, fpr=30), trial(2, 20, fpr=3)
    assert SearchResult([eager, fair], 80, None, ceiling=4).best is fair
    assert [finding.code for finding in SearchResult([eager], 80, None, ceiling=4).findings] == ["over-the-ceiling"]
    assert [Limits(80, 4).score(each) for each in (eager, fair)] == [-26, 20]


def test_the_limits_of_an_early_rung_move_with_the_defaults_and_allow_for_luck():
    assert Limits(80, 4).moved(trial(1, 0, cla=70, fpr=9), trial(1, 0, cla=85, fpr=3)) == Limits(65 - 12.5, 10)
