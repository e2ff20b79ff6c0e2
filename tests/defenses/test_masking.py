import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from advbench.models.tokens import NO_POSITION
from advbench.training.objective import Step
from advbench_defenses.ddm import DDM
from advbench_defenses.ddm_variants import ProbabilisticDDM
from advbench_defenses.detectors.ensemble import Ensemble
from advbench_defenses.detectors.probing import MLMD, WDR
from advbench_defenses.masking import count_by_score_share, plain_words
from advbench_defenses.mi4d import MI4D

COUNTS = {"counts": {"the": 90, "is": 80, "and": 70, "very": 60, "film": 50, "good": 9, "funny": 3}}
TEXT = "the film is very zap and funny"


def shown(classifier, tokens):
    return " ".join(classifier.tokenizer.pretrained.convert_ids_to_tokens(tokens.ids[1:-1]))


def at_inference(defense, classifier, text=TEXT, seed=0):
    encoded = classifier.tokenizer.encode([(text,)])
    return defense.predictor(classifier, COUNTS).inputs(encoded, np.random.default_rng(seed))[0]


def in_training(defense, classifier, text=TEXT, progress=0.0):
    objective = defense.objective()
    step = Step([np.random.default_rng(0)], progress, objective.prepare(classifier, []))
    return objective.inputs(classifier, classifier.tokenizer.encode([(text,)]), step)[0]


def test_training_puts_masks_after_cls(classifier):
    tokens = in_training(DDM(), classifier)
    assert shown(classifier, tokens) == "[MASK] [MASK] the film is very z ##a ##p and funny"
    assert tokens.positions == [0, NO_POSITION, NO_POSITION, *range(1, 11)]


def test_masks_push_no_text_past_the_limit(classifier):
    assert shown(classifier, in_training(DDM(), classifier, "film " * 50)).split() == ["[MASK]"] * 6 + ["film"] * 30


def test_inference_masks_the_rarest_words(classifier):
    tokens = at_inference(DDM(), classifier)
    assert shown(classifier, tokens) == "the film is very [MASK] and [MASK]"
    assert tokens.positions == [0, 1, 2, 3, 4, NO_POSITION, 6, NO_POSITION, 8]


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({"unit": "piece"}, "the film is very [MASK] [MASK] ##p and funny"),
        ({"b_m": 0.01}, "the film is very [MASK] and funny"),
        ({"inference_b_m": 0.4}, "the [MASK] is very [MASK] and [MASK]"),
        ({"masker": "unk"}, "the film is very [UNK] and [UNK]"),
        ({"masker": "pad"}, "the film is very [PAD] and [PAD]"),
        ({"inference_masking": "IM"}, "[MASK] [MASK] the film is very z ##a ##p and funny"),
        ({"inference_masking": "none"}, "the film is very z ##a ##p and funny"),
    ],
)
def test_ablations(classifier, parameters, expected):
    assert shown(classifier, at_inference(DDM(**parameters), classifier)) == expected


def test_predicted_words_replace_the_suspects(classifier, tiny):
    words = shown(classifier, at_inference(DDM(inference_masking="RP-S", filler=str(tiny.folder)), classifier)).split()
    assert [*words[:4], words[5]] == ["the", "film", "is", "very", "and"] and len(words) == 7 and "[MASK]" not in words


def test_a_curriculum_moves_the_budget(classifier):
    defense = DDM(b_m=0.5, curriculum_start=0.1)
    masks = [in_training(defense, classifier, "film " * 10, at).positions.count(NO_POSITION) for at in (0, 0.5, 1)]
    assert masks == [1, 3, 5]


def test_a_share_of_the_scores_sets_the_budget():
    assert [count_by_score_share([1, 7, 4, 2], share) for share in (0.1, 0.6, 0.61, 0.95)] == [1, 1, 2, 3]


def test_the_60_30_10_rule(classifier):
    seen = Counter(shown(classifier, at_inference(ProbabilisticDDM(), classifier, "the funny", s)) for s in range(2000))
    expected = {"the [MASK]": 0.6, "the [MASK] funny": 0.3, "the funny": 0.1}
    assert {text: count / 2000 for text, count in seen.items()} == pytest.approx(expected, abs=0.03)


def test_mi4d_inserts_30_percent_and_removes_nothing(classifier):
    text = "the film is very good and the story is funny"
    draws = {shown(classifier, at_inference(MI4D(), classifier, text, seed)) for seed in range(10)}
    draws.add(shown(classifier, in_training(MI4D(), classifier, text)))
    assert len(draws) > 5
    assert all(d.count("[MASK]") == 3 and d.replace("[MASK]", "").split() == text.split() for d in draws)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.sampled_from(["film", "zap", "😀", "很", "naïve", "!?", "it’s"]), min_size=1, max_size=7),
    st.integers(1, 100),
)
def test_any_text_gets_its_budget_of_masks_without_positions(classifier, words, percent):
    for tokens in (f(DDM(b_m=percent / 100), classifier, " ".join(words)) for f in (at_inference, in_training)):
        masks = [index for index, token in enumerate(tokens.ids) if token == classifier.tokenizer.mask_id]
        assert len(masks) == -(-percent * len(words) // 100)
        assert masks == [index for index, position in enumerate(tokens.positions) if position == NO_POSITION]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text(st.characters(codec="utf-8"), max_size=40))
def test_suspects_lie_in_the_text_and_do_not_overlap(classifier, text):
    suspects = DDM().predictor(classifier, COUNTS).suspects((text + " [SEP]",), np.random.default_rng(0))
    ends = [at for suspect in suspects for at in (suspect.start, suspect.end)]
    assert ends == sorted(ends) and ends[-1] <= len(text) + 6


def classify(texts):
    return np.array([[0.0, 3 * text.count("good") - text.count("dull")] for (text,) in texts])


def scores_of(detector, text="good dull film"):
    return detector([(text,)], [plain_words((text,))])[0]


def test_wdr_is_minus_the_margin_without_the_word():
    assert scores_of(WDR(classify, "[UNK]")) == [1, -3, -2]


def test_mlmd_is_the_probability_lost_to_fillers():
    class Filler:
        def fill(self, questions, count):
            return [[["dull", "the"]] for _ in questions]

    def p(logit):
        return 1 / (1 + math.exp(-logit))

    expected = [p(2) - (p(-2) + p(-1)) / 2, p(2) - (p(2) + p(3)) / 2, p(2) - (p(1) + p(2)) / 2]
    assert scores_of(MLMD(classify, Filler())) == pytest.approx(expected)


def test_the_ensemble_averages_scaled_scores():
    voters = [lambda *_: [[10, 20, 50]], lambda *_: [[-1, -3, -2]], lambda *_: [[4, 4, 4]]]
    assert scores_of(Ensemble(voters)) == pytest.approx([1 / 3, 0.25 / 3, 1.5 / 3])
