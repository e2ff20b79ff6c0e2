"""Filters are compared at equal false positives."""

import math
import zlib

import pytest

import advbench
from advbench import plugin
from advbench.reports.rendering import render
from support import QUIET, cell_of

ROWS = [(f"note number {n}", "ham") for n in range(900)] + [(f"prize number {n}", "spam") for n in range(60)]
RUN = {"dataset": ROWS, "harmful": "spam", "attack": "typos", "examples": 2, "set": QUIET}


def odds(text):
    return 3 * ("prize" in text) + zlib.crc32(text.encode()) / 2**30 - 5


def shy(texts):
    return [{"ham": 0, "spam": odds(text)} for text in texts]


def eager(texts):
    return [{"ham": 0, "spam": odds(text) + 3} for text in texts]


@pytest.mark.slow
def test_each_row_gets_the_threshold_of_rows_that_are_not_reported_on():
    seen = []

    class Watching(plugin.Defense):
        def wrap(self, victim, statistics):
            return victim

        def calibrate(self, predictor, validation):
            seen.append((self.decision.threshold, [e.texts[0] for e in validation if "note" in e.texts[0]]))
            return {}

        @property
        def calibration_size(self):
            return len(ROWS)

    cells = advbench.run(model=[shy, eager], defense=Watching, at_fpr=10, **RUN)
    second, first = (cell for cell in cells if (cell.defense, cell.mode) == ("none", "both"))
    (bare_threshold, held_out), _ = seen
    cut = sorted(map(odds, held_out), reverse=True)[len(held_out) // 10]
    assert first.threshold == bare_threshold == pytest.approx(1 / (1 + math.exp(-cut)), rel=2e-3)
    reported = [text for text, label in ROWS if label == "ham" and text not in held_out]
    expected = 100 * sum(odds(text) > cut + 1e-3 for text in reported) / len(reported)
    assert first.fpr == second.fpr == pytest.approx(expected) and first.harmless == len(reported) == 600
    assert second.threshold > first.threshold and "unequal" not in render(cells, "md")
    assert cell_of(advbench.run(model=shy, at_fpr=30, **RUN)).fpr > 20


@pytest.mark.slow
@pytest.mark.parametrize("name", ["md", "table", "html"])
def test_a_report_says_first_that_false_positives_are_unequal(name):
    text = render(advbench.run(model=[shy, eager], **RUN), name)
    assert 0 <= text.index("These filters are compared at unequal false positives, from 0.0%") < text.index("Recall")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"at_fpr": 0.5}, "needs 600 harmless rows .* has 300"),
        ({"at_fpr": 5, "threshold": 0.5}, "Leave out --threshold"),
        ({"at_fpr": 5, "harmful": None}, "Add --harmful"),
    ],
)
def test_what_cannot_set_a_threshold_is_refused(arguments, message):
    with pytest.raises(advbench.InputError, match=message):
        advbench.run(model=shy, **RUN | arguments)
