"""What a defense learns from validation data: where it comes from, and where it is kept."""

import json
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest

import advbench
from advbench import InputError, plugin
from advbench.config.request import make_request
from advbench.deploy.folder import Manifest
from advbench.pipeline.plan import make_plan
from advbench_defenses.detectors.thresholds import threshold_for
from advbench_defenses.generat import GenerAT
from support import QUIET, changed, review_rows, write_csv

ROWS = review_rows(28)
TRAIN, VALIDATION, TEST = ROWS[:16], ROWS[16:24], ROWS[24:]


class Shifted(plugin.Predictor):
    def __init__(self, victim, shift):
        self.victim, self.shift = victim, shift

    def logits(self, texts, rng):
        return self.victim.logits(texts, rng) + np.array([0, self.shift])


class Shifting(plugin.Defense):
    """Adds the number of its validation examples to the second logit."""

    seen: ClassVar[list] = []

    def wrap(self, victim, statistics):
        return Shifted(victim, statistics.get("shift", 0))

    def calibrate(self, predictor, validation):
        self.seen.append({example.texts[0] for example in validation})
        return {"shift": len(validation)}


def indifferent(texts):
    return np.full((len(texts), 2), 0.5)


@pytest.fixture
def flags():
    for name, rows in {"train": TRAIN, "validation": VALIDATION, "test": TEST}.items():
        write_csv(Path("data", f"{name}.csv"), rows)
    replayed = write_csv(Path("replayed.csv"), [("a film", "positive")], ("perturbed", "label"))
    Shifting.seen.clear()
    return {"model": indifferent, "dataset": "data", "attack": str(replayed), "defense": Shifting, "set": QUIET}


def margin(cells):
    return next(cell for cell in cells if cell.defense == "Shifting" and cell.mode == "fixed").records[0].margin


def test_a_run_calibrates_once_on_validation_data_and_again_when_that_changes(flags):
    assert margin(advbench.run(**flags)) == pytest.approx(8)
    other = write_csv(Path("other.csv"), [("a plot", "positive")], ("perturbed", "label"))
    assert margin(advbench.run(**flags | {"attack": str(other)})) == pytest.approx(8)
    assert Shifting.seen == [{text for text, _ in VALIDATION}]
    write_csv(Path("data/validation.csv"), VALIDATION[:6])
    assert margin(advbench.run(**flags)) == pytest.approx(6)


def test_the_split_that_is_reported_on_is_never_calibrated_on(flags, tiny):
    advbench.run(**flags, split="validation")
    (seen,) = Shifting.seen
    assert seen and seen < {text for text, _ in TRAIN}
    row = make_plan(make_request(flags | {"model": tiny.folder, "split": "validation"})).rows[-1]
    assert {example.texts[0] for example in row.calibration_sample} < {text for text, _ in TRAIN}
    assert row.calibration_sample and not set(row.calibration_sample) & set(row.training.train)


def test_a_search_calibrates_on_other_examples_than_it_scores(flags, monkeypatch):
    monkeypatch.setattr(Shifting, "calibration_size", 4)
    row = make_plan(make_request(flags | {"examples": 4}), "tune").rows[-1]
    assert {example.texts[0] for example in (*row.calibration_sample, *row.data.sample)} == dict(VALIDATION).keys()


def test_a_calibration_that_cannot_be_stored_is_refused(flags, monkeypatch):
    monkeypatch.setattr(Shifting, "calibrate", lambda *_: {"shift": float("nan")})
    with pytest.raises(InputError, match="Cannot store the calibration of 'Shifting'"):
        advbench.run(**flags)


def test_a_defense_that_calibrates_cannot_stand_before_another(flags):
    Path("front.py").write_text(
        "from advbench.plugin import Defense\nclass Front(Defense):\n"
        "    def clean(self, text): return text\n    def calibrate(self, predictor, validation): return {}\n"
    )
    with pytest.raises(InputError, match="Put it last"):
        make_plan(make_request(flags | {"defense": "front.py:Front+normalize"}))


@pytest.mark.parametrize(("false_alarms", "expected"), [(0, 9), (0.1, 8), (0.25, 7), (0.3, 6), (0.95, 0)])
def test_a_threshold_lets_through_no_more_than_its_share(false_alarms, expected):
    assert threshold_for([3, 9, 0, 5, 1, 8, 2, 7, 4, 6], false_alarms) == expected


@pytest.mark.slow
def test_a_generat_folder_keeps_its_threshold_and_an_earlier_one_flags_from_a_half(flags, small):
    trained = changed(small, epochs=1, false_alarms=0.25)
    advbench.train(model=trained["model"], dataset="data", defense="generat", out="model", set=trained["set"])

    def suspects():
        predictions = advbench.load("model").predict([text for text, _ in VALIDATION], explain=True)
        return [found for prediction in predictions for found in prediction.suspects]

    # Eight texts of ten words.
    assert sum(found.action == "flagged" for found in suspects()) == 20
    row = make_plan(make_request({"model": "model", "dataset": "data"})).rows[-1]
    assert "threshold" in row.statistics and not row.calibration_sample

    manifest = json.loads(Path("model/advbench-model.json").read_text())
    del manifest["defense"]["parameters"]["false_alarms"]
    Path("model/advbench-model.json").write_text(json.dumps(manifest | {"format": 1}))
    Path("model/statistics.json").write_text("{}")
    assert Manifest.read(Path("model")).defense == GenerAT(false_alarms=None)
    assert all((found.action == "flagged") == (found.score > 0.5) for found in suspects())


def test_generat_without_a_detection_head_has_nothing_to_calibrate():
    assert [GenerAT(**given).calibration_size for given in ({}, {"ptd": False}, {"lambda_ptd": 0})] == [200, 0, 0]
