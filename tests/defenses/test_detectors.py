"""How WDR, MLMD and their ensemble choose words. The victim's second logit is 3 for each "good", less 1 for "dull"."""

import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest

import advbench
from advbench.core.dependence import plugin_identity
from advbench.plugin import Example, InputError, Predictor
from advbench_defenses.ddm import DDM
from advbench_defenses.ddm_variants import EnsembleDDM
from advbench_defenses.detectors.ensemble import by_rank
from advbench_defenses.detectors.probing import WDR, QuickMLMD
from advbench_defenses.masking import plain_words
from support import FIRST_RELEASE

COUNTS = {"counts": {"the": 90, "good": 40, "film": 20, "dull": 5}}


class Victim(Predictor):
    def __init__(self):
        self.asked = []

    def logits(self, texts, rng):
        self.asked += [text for (text,) in texts]
        return np.array([[0.0, 3 * text.count("good") - text.count("dull")] for (text,) in texts])


class Filler:
    """Fills a place with where it starts."""

    def __init__(self):
        self.passes = []

    def fill(self, questions, count):
        self.passes += [[start for _, start, _ in places] for _, places in questions]
        return [[[f"at{start}"] * count for _, start, _ in places] for _, places in questions]


@pytest.fixture
def filler(monkeypatch):
    filler = Filler()
    monkeypatch.setattr("advbench.plugin.load_masked_lm", lambda *_: filler)
    return filler


def read_by_the_model(defense, text, statistics=COUNTS):
    victim = Victim()
    defense.wrap(victim, statistics).logits([(text,)], np.random.default_rng(0))
    return victim.asked


def scores(defense, text, statistics=COUNTS):
    return [found.score for found in defense.wrap(Victim(), statistics).suspects((text,), np.random.default_rng(0))]


@pytest.mark.parametrize(
    ("scoring", "expected"),
    # The words pull by 3, 3, -1 and 0, and leave 2, 2, 6 and 5. Centred, a logit z is the vector (-z/2, z/2).
    [("disagreement", [-3, -3, 3, 0]), ("influence", [pull / math.sqrt(2) for pull in (3, 3, 1, 0)])],
)
def test_a_word_is_scored_by_its_pull(scoring, expected):
    assert scores(DDM(detector="wdr", scoring=scoring), "good good dull film") == pytest.approx(expected)


def test_disagreement_among_three_classes_ignores_a_shift_of_the_logits():
    logits = {"a": [13, 10, 10], "[UNK]": [-5, -2, -5]}
    detector = WDR(lambda texts: np.array([logits[text] for (text,) in texts]), "[UNK]", "disagreement")
    # The rest is (-1, 2, -1), and the pull (2, -1, -1) less that: (3, -3, 0).
    assert detector([("a",)], [plain_words(("a",))]) == [[pytest.approx(9)]]


@pytest.mark.parametrize("detector", ["wdr", "mlmd"])
def test_a_clean_text_keeps_the_word_that_carries_its_label(detector, filler):
    text = "the good good dull film"
    assert read_by_the_model(DDM(detector=detector), text)[-1] == "the good good [MASK] film"
    assert read_by_the_model(DDM(detector=detector, scoring="reaction"), text)[-1] == "the [MASK] good dull film"


def test_only_the_rarest_words_are_tried_and_the_others_follow_by_rarity():
    defense, text = DDM(detector="wdr", probed_words=2, b_m=0.75), "the dull good film"
    assert read_by_the_model(defense, text) == [
        text,
        "the [UNK] good film",
        "the dull good [UNK]",
        "the" + " [MASK]" * 3,
    ]
    assert scores(defense, text) == pytest.approx([-1 - math.log(91), 1.5, -1 - math.log(41), 0])


def test_without_training_data_every_word_is_tried():
    defense = DDM(detector="wdr", probed_words=1)
    assert scores(defense, "film good good dull", defense.statistics([], None)) == pytest.approx([0, -3, -3, 3])


def test_the_language_model_fills_words_that_lie_apart_in_one_pass(filler):
    texts = [("a b c d e f g",), ("",), ("a b",)]
    questions = [(text, tuple(word.place for word in plain_words(text))) for text in texts]
    found = QuickMLMD(None, filler, "influence").substitutes(questions)
    assert filler.passes == [[0, 4, 8, 12], [2, 6, 10], [0, 2]]
    assert found == [[[f"at{start}"] for start in range(0, 14, 2)], [], [["at0"], ["at2"]]]


def test_equal_scores_share_a_rank():
    assert by_rank([7, -2, 7, 100, 0]) == [0.625, 0, 0.625, 1, 0.25]
    assert (by_rank([3]), by_rank([])) == ([0], [])


def test_the_ensemble_mixes_ranks(filler):
    # By rarity the ranks are 0, 1 and 1/2. By influence they are 1, 1/2 and 0, for WDR and MLMD alike.
    assert scores(EnsembleDDM(), "good dull film") == pytest.approx([2 / 6, 5 / 6, 2 / 6])
    assert scores(EnsembleDDM(fgws_weight=0), "good dull film") == pytest.approx([1, 1 / 2, 0])


@pytest.mark.parametrize(("detector", "passes"), [("wdr", 12), ("mlmd", 14), ("ensemble", 24)])
def test_a_long_text_costs_no_more_passes_than_are_declared(detector, passes, filler):
    defense = DDM(detector=detector)
    asked = read_by_the_model(defense, " ".join(f"word{number}" for number in range(60)))
    assert len(set(asked)) + len(filler.passes) == passes == defense.passes_per_query


def test_only_texts_that_score_above_the_clean_ones_are_masked():
    defense = DDM(detector="wdr", scoring="reaction", false_alarms=0.25)
    # Without their most telling word, these keep margins of 6, 3, 0 and -1.
    clean = ["good good good", "good good", "good", "good dull"]
    learnt = defense.calibrate(defense.wrap(Victim(), {}), [Example(text, (text,), 1) for text in clean])
    assert learnt == {"threshold": 0}
    assert [read_by_the_model(defense, text, learnt)[-1] for text in clean] == [*clean[:3], "[MASK] dull"]


def test_a_detector_that_cannot_flag_a_text_is_refused():
    with pytest.raises(InputError, match="false_alarms needs detector=wdr or mlmd"):
        EnsembleDDM.parse({"false_alarms": 0.1}, "ddm-ensemble")


def test_results_with_the_earlier_wdr_are_not_reused():
    earlier = {"class": "DDM", "version": 1, "parameters": {}}
    assert plugin_identity(DDM()) == earlier
    assert plugin_identity(DDM(detector="wdr")) != earlier | {"parameters": {"detector": "wdr"}}


def test_a_model_folder_of_the_first_release_still_scores_by_reaction():
    shutil.copytree(FIRST_RELEASE / "model", "model")
    path = Path("model/advbench-model.json")
    manifest = json.loads(path.read_text())
    manifest["defense"]["parameters"]["detector"] = "wdr"
    path.write_text(json.dumps(manifest))
    model = advbench.load("model")
    classifier = model.predictor.classifier
    texts = [("dull film",), ("[UNK] film",), ("dull [UNK]",)]
    intact, *changed = classifier.logits([text.tokens for text in classifier.tokenizer.encode(texts)])
    expected = [row[1 - intact.argmax()] - row[intact.argmax()] for row in changed]
    (prediction,) = model.predict("dull film", explain=True)
    assert [found.score for found in prediction.suspects] == pytest.approx(expected, abs=1e-5)
