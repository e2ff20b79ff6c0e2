"""Planted victims and data, each beside a sound one."""

from pathlib import Path

import pytest

import advbench
from advbench.results.findings import REMEDIES
from support import ROOT, cell_of, codes, review_rows, wrapper_file, write_csv

SOUND = "return [0, sentiment(text)]"
# Right whatever the edit: no attack touches a stop word, and the label hangs on one.
UNBREAKABLE = "truth = 1 if text.startswith('the') else -1\n"


@pytest.fixture
def measure(reviews):
    def run(body, attack="deepwordbug", dataset=reviews, examples=30, defense=None, **settings):
        arguments = {"attack": attack, "dataset": dataset, "examples": examples, "defense": defense}
        return advbench.run(model=wrapper_file(body), set=settings | {"mlflow": False}, **arguments)

    return run


@pytest.fixture
def marked():
    rows = [(text if label == "positive" else text.replace("the", "a", 1), label) for text, label in review_rows(100)]
    return write_csv(Path("marked.csv"), rows)


@pytest.mark.slow
def test_a_sound_victim_raises_nothing(measure):
    assert "labels-only-stronger" not in codes(measure(SOUND, "deepwordbug,labels-only"))
    cells = measure(SOUND, "deepwordbug,pwws")
    assert codes(cells) == set() and cell_of(cells).cla == 100 > cell_of(cells).caa


@pytest.mark.slow
def test_a_victim_that_slips_once_in_100_scores_about_99(measure, marked):
    cells = measure(UNBREAKABLE + "return [0, -truth if rng.random() < 0.01 else truth]", dataset=marked, examples=100)
    cell = cell_of(cells, attack="deepwordbug")
    assert 98 <= cell.caa <= 99.9 and 98 <= cell.cla <= 99.9 and cell.single_draw_caa < 90
    assert "undeclared-randomness" in codes(cells)


@pytest.mark.slow
@pytest.mark.parametrize("attack", ["deepwordbug", "deepwordbug-margin"])
def test_scaling_the_logits_hides_nothing(measure, attack):
    body = "pos = sum(w in GOOD for w in text.split()); neg = sum(w in BAD for w in text.split())\n"
    body += (
        "z = (pos - neg) * (pos + neg - 0.5) + len(text) / 1e4 * (pos - neg) if pos + neg == 2 else 0.1 * (neg - pos)\n"
    )
    plain, scaled = (measure(body + f"return [0, {scale} * z]", attack) for scale in (1, 1000))
    assert (cell_of(scaled).cla, cell_of(scaled).caa) == (100, 0)
    assert [r.perturbed for r in cell_of(plain).records] == [r.perturbed for r in cell_of(scaled).records]
    assert (codes(plain), codes(scaled)) == (set(), {"saturated-scores"})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("return [0, 1] if sentiment(text) > 0 else [1, 0]", "flat-scores"),
        ("return [0, 9 + sentiment(text)]", "constant-predictions"),
        ("return [0, len(text) % 7 - 3.1]", "chance-accuracy"),
        ("return [sentiment(text), 0]", "permuted-labels"),
        (
            "return [0, sentiment(text) if '[UNK]' not in text or 'film' not in text else float('nan')]",
            "unknown-outcomes",
        ),
    ],
)
def test_a_planted_victim(measure, body, code):
    assert code in codes(measure(body))


@pytest.mark.slow
def test_errors_count_as_lost_and_are_tried_again(measure, marked):
    body = UNBREAKABLE + "import os\nassert os.path.exists('mended') or '[UNK]' not in text\nreturn [0, truth]"
    cell = cell_of(measure(body, dataset=marked))
    assert (cell.caa, cell.errors, cell.caa_range) == (0, 30, (0, 100))
    Path("mended").touch()
    assert cell_of(measure(body, dataset=marked)).caa == 100


def test_a_time_out_is_no_survival(measure):
    cell = cell_of(measure(SOUND, time_limit=1e-9))
    assert (cell.caa, cell.outcomes["timeout"]) == (0, 30)


def test_a_small_budget(measure):
    assert "out-of-budget" in codes(measure(SOUND, max_queries=8))


MISLEADING = "z = sentiment(text)\nreturn [0, (1 / z if abs(z) > 0.01 else z)]"


@pytest.mark.slow
def test_scores_that_mislead_a_search(measure):
    assert "labels-only-stronger" in codes(measure(MISLEADING, "deepwordbug,labels-only"))


def defense_file(expression):
    Path("defense.py").write_text(f"""
import numpy as np
from advbench.plugin import ClassifierPredictor, Defense, Objective, Predictor
class Changed(Predictor):
    def __init__(self, victim): self.victim = victim
    def logits(self, texts, rng):
        z = self.victim.logits(texts, rng)
        return {expression}
class Mine(Defense):
    def objective(self): return Objective()
    def predictor(self, classifier, statistics): return Changed(ClassifierPredictor(classifier))
    def wrap(self, victim, statistics): return Changed(victim)
""")
    return "defense.py:Mine"


@pytest.mark.slow
def test_a_defense_that_only_hides_its_scores(measure):
    cells = measure(SOUND, defense=defense_file("np.eye(2)[z.argmax(1)]"))
    assert cell_of(cells, "Mine", "deepwordbug", "direct").caa > cell_of(cells, "Mine").caa == cell_of(cells).caa
    assert {"direct-weaker-than-transfer", "untrained-defense"} <= codes(cells)


@pytest.mark.slow
def test_a_sound_defense_raises_no_doubt_about_its_figures(measure):
    assert codes(measure(SOUND, defense=defense_file("2 * z"))) == {"untrained-defense"}


@pytest.mark.slow
def test_clean_accuracy_bought_away(measure):
    cells = measure(SOUND, defense=defense_file("z + [0, 2.6]"))
    assert "clean-accuracy-cost" in codes(c for c in cells if c.defense == "Mine") - codes([cell_of(cells)])


@pytest.mark.slow
def test_test_rows_in_the_training_data(measure):
    rows = review_rows(80)
    write_csv(Path("data/test.csv"), rows[:40])
    write_csv(Path("data/train.csv"), rows[40:])
    assert codes(measure(SOUND, dataset="data")) == set()
    write_csv(Path("data/train.csv"), [(text.upper(), label) for text, label in rows[20:]])
    assert codes(measure(SOUND, dataset="data")) == {"train-test-overlap"}


@pytest.mark.slow
def test_truncation(small, finished_run):
    settings = small["set"] | {"max_length": 8, "epochs": 1}
    assert "truncation" in codes(advbench.run(**small | {"set": settings}, defense="none")) - codes(finished_run[1])


@pytest.mark.slow
def test_the_audit_is_a_cascade_within_its_limits(measure, marked):
    cell = cell_of(measure(SOUND, "audit", examples=12, alphabet_size=3))
    assert [stage["tried"] for stage in cell.stages] == [12, *(s["tried"] - s["broke"] for s in cell.stages[:-1])]
    assert cell.caa == pytest.approx(100 * (12 - sum(stage["broke"] for stage in cell.stages)) / 12)
    held = cell_of(measure(UNBREAKABLE + "return [0, truth]", "audit", marked, 2, max_queries=30))
    assert [stage["attack"] for stage in held.stages][-3:] == ["decoy", "labels-only", "charmer"]


def test_every_finding_is_documented():
    page = (ROOT / "docs/findings.md").read_text()
    assert [code for code in REMEDIES if f"`{code}`" not in page] == []
