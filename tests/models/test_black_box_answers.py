"""Whatever form a black box answers in, it is read alike."""

import gc
import math

import cloudpickle
import numpy as np
import pytest
from scipy.special import expit

from advbench import InputError
from black_boxes import PROBES, SPAM, TEXTS, both, each, find, load, logits, probabilities, spam
from mock_service import hugging_face


def top(text):
    return {"label": "spam", "score": 0.9} if "win" in text else {"label": "ham", "score": 0.8}


def as_tensor(texts):
    import torch

    return torch.tensor(both(texts), requires_grad=True).log() + 3


def as_frame(texts):
    import pandas as pd

    return pd.DataFrame(both(texts), columns=["ham", "spam"])


@pytest.mark.parametrize(
    ("function", "names"),
    [
        (both, None),
        (as_tensor, None),
        (each(spam), None),
        (lambda texts: np.array([[math.log(spam(text) / (1 - spam(text)))] for text in texts]), None),
        (each(lambda text: {"score": spam(text)}), None),
        (as_frame, ["ham", "spam"]),
        (each(lambda text: {"spam": spam(text), "ham": 1 - spam(text)}), ["ham", "spam"]),
        (lambda texts: hugging_face(both, ["ham", "spam"])({"inputs": texts}), ["ham", "spam"]),
        (each(top), ["ham", "spam"]),
        (each(lambda text: [top(text)]), ["ham", "spam"]),
        (lambda texts: [[top(text) for text in texts]], ["ham", "spam"]),
    ],
)
@pytest.mark.parametrize("texts_per_request", [1, 32])
def test_every_form_of_answer_gives_the_same_probabilities(function, names, texts_per_request):
    predictor = load(function, texts_per_request=texts_per_request)
    assert predictor.label_names == (names or ["LABEL_0", "LABEL_1"]) and not predictor.multi_label
    assert probabilities(predictor)[:, 1] == pytest.approx(SPAM, abs=1e-6)


@pytest.mark.parametrize(
    ("function", "data_labels", "names", "winners"),
    [
        (lambda text: top(text)["label"], (), ["ham", "spam"], [0, 1]),
        (lambda text: "win" in text, (), ["LABEL_0", "LABEL_1"], [0, 1]),
        (lambda text: 2 if "win" in text else 0, (), ["LABEL_0", "LABEL_1", "LABEL_2"], [0, 2]),
        (lambda text: 2 if "win" in text else 1, ("1", "2"), ["1", "2"], [0, 1]),
        (lambda text: "spam", ("ham", "spam"), ["ham", "spam"], [1, 1]),
        (lambda text: "HAM" if text == "hello" else "SPAM", ("ham", "spam"), ["HAM", "SPAM"], [0, 1]),
        (lambda text: {"spam": spam(text)}, ("spam", "valid"), ["valid", "spam"], [0, 1]),
        (lambda text: {"spam": 0.1 if text == "hello" else 0.9}, ("spam", "valid"), ["spam", "valid"], [1, 0]),
        (
            lambda text: {"label": "LABEL_0", "score": spam(text)},
            ("LABEL_0", "LABEL_1"),
            ["LABEL_0", "LABEL_1"],
            [0, 1],
        ),
    ],
)
def test_classes_are_found_though_the_first_texts_show_only_some(function, data_labels, names, winners):
    predictor = find(each(function)).load(PROBES, data_labels)
    assert (predictor.label_names, logits(predictor).argmax(axis=1).tolist()) == (names, winners)


def test_the_labels_below_the_top_one_share_what_is_left():
    predictor = load(each(top), label_names="spam,ham,scam")
    assert probabilities(predictor) == pytest.approx(np.array([[0.1, 0.8, 0.1], [0.9, 0.05, 0.05]]))


def test_scores_that_do_not_add_up_are_asked_about():
    function = each(lambda text: [spam(text), 0.5])
    with pytest.raises(InputError, match=r"multi_label=true.*score_kind=logits"):
        load(function)
    assert logits(load(function, score_kind="logits")).tolist() == [[0.2, 0.5], [0.9, 0.5]]
    predictor = load(function, multi_label=True)
    assert predictor.multi_label and expit(logits(predictor)) == pytest.approx(np.array([[0.2, 0.5], [0.9, 0.5]]))


def test_logits_that_happen_to_add_up_to_one_stay_logits():
    assert logits(load(each(lambda text: [0.3, 0.7] if text == "hello" else [-1, 4]))).tolist()[0] == [0.3, 0.7]


@pytest.mark.parametrize(
    ("usual", "odd", "message"),
    [
        ([0.1, 0.9], [0.1, 0.1, 0.8], r"shape \(3,\).*\(2,\)"),
        ([0.1, 0.9], [-2, 3], "outside 0 to 1"),
        ([0.1, 0.9], [0.1, 0.1], "do not add up"),
        ([0.1, 0.9], "spam", "unlike its first answers"),
        ([0.1, 0.9], None, "NoneType"),
        ({"ham": 0.1, "spam": 0.9}, {"ham": 0.1, "scam": 0.9}, "'scam'"),
        ("spam", "error", "'error'"),
    ],
)
def test_another_kind_of_answer_in_mid_run_is_an_error(usual, odd, message):
    predictor = load(each(lambda text: odd if text == "hello" else usual), label_names="ham,spam")
    with pytest.raises(ValueError, match=message):
        logits(predictor)


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        (3, {}, "is no model"),
        (dict, {}, "is no model"),
        (lambda texts: 1 / 0, {}, "ZeroDivisionError"),
        (lambda texts: [[0.1, 0.9]], {}, r"shape \(1, 2\) for 3 texts"),
        (each(lambda text: "spam"), {}, "label_names=A,B"),
        (both, {"label_names": "a,b,c"}, "2 classes"),
        (each(top), {"label_names": "a,b"}, "answers with ham, spam"),
        (each(top), {"multi_label": True}, "only its top label"),
        (both, {"max_calls": 2}, "Raise max_calls"),
        ("absent.skops", {}, "no file"),
        ("models:/absent/1", {}, "no MLflow store"),
        ("http://", {}, "no URL"),
        (both, {"request_template": "{texts}"}, "as JSON"),
        (both, {"request_template": '{"a": 1}'}, "where the text belongs"),
        (both, {"scores_path": "a[["}, "JMESPath"),
    ],
)
def test_bad_input_is_named(model, settings, message):
    with pytest.raises(InputError, match=message):
        load(model, **settings)


def test_probes_are_sent_once_and_queries_every_time():
    asked = []
    model = find(lambda texts: asked.extend(texts) or both(texts))
    packed = cloudpickle.dumps(model)
    predictor = model.load(PROBES)
    model.load(PROBES)
    cloudpickle.loads(packed).load(PROBES)
    logits(predictor, TEXTS * 2)
    assert len(asked) == model.sent == 7


def test_a_worker_reads_scores_as_the_driver_decided():
    model = find(each(lambda text: "spam"))
    model.load(PROBES, ("ham", "spam"))
    packed = cloudpickle.dumps(model)
    del model
    gc.collect()
    arrived = cloudpickle.loads(packed)
    assert arrived.load(PROBES).label_names == ["ham", "spam"] and arrived.sent == 0
