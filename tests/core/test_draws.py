"""A victim that is wrong on 3 answers in 10 is judged so, whether it draws for each text or once for a whole call."""

import numpy as np
import pytest

from advbench.core.draws import expected_answer, is_mostly_wrong
from advbench.plugin import Predictor


class Flipping(Predictor):
    def __init__(self, once_a_call, jitter):
        self.once_a_call, self.jitter = once_a_call, jitter

    def logits(self, texts, rng):
        flips = np.broadcast_to(rng.random(1 if self.once_a_call else len(texts)) < 0.3, len(texts))
        return np.eye(2)[flips.astype(int)] + self.jitter * rng.random((len(texts), 2))


@pytest.fixture(params=[(False, 0), (True, 0), (True, 0.1)], ids=["each text", "once a call", "both"])
def victim(request):
    return Flipping(*request.param)


def test_it_seldom_passes_for_reliable_and_has_its_accuracy(victim):
    accuracies = np.array([expected_answer(victim, ("a",), 0, np.random.default_rng(n)).accuracy for n in range(200)])
    # 15 or more of 16 draws are right with a chance of 2.6%.
    assert (accuracies >= 0.9).mean() < 0.06 and accuracies.mean() == pytest.approx(0.7, abs=0.03)


def test_a_search_does_not_take_it_for_mostly_wrong(victim):
    assert sum(is_mostly_wrong(victim, ("a",), 0, np.random.default_rng(seed)) for seed in range(200)) < 5
