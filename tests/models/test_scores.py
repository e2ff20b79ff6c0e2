"""What a service's numbers mean is read rightly, or asked about."""

from pathlib import Path

import pandas as pd
import pytest

import advbench
from advbench import InputError
from advbench.models.black_box.reading import Blocking
from advbench.models.black_box.settings import ServiceSettings
from advbench.models.finding import identify
from advbench.models.model import Access
from black_boxes import PROBES, SPAM, both, each, find, fitted, logits, probabilities, spam
from mock_service import serving
from support import QUIET, cell_of, review_rows, write_csv

ONE_TEXT = {"request_template": '{"text": "{text}"}', "requests_per_minute": 1e6}


def severity(text):
    return 4 if "win" in text else 0


def on_scale(model, threshold, harmful=("abuse",), labels=("abuse", "fine"), **settings):
    blocking = Blocking(harmful, threshold)
    return identify(model, Access(ServiceSettings.parse(settings, "service"), False, blocking)).load(PROBES, labels)


@pytest.mark.parametrize(
    ("answer", "labels", "expected"),
    [
        (lambda text: {"0": spam(text)}, ("0", "1"), [0, 1]),
        (lambda text: {"0": int("win" in text)}, ("0", "1"), [0, 1]),
        (lambda text: {"label": 2 if "win" in text else 1}, ("0", "1", "2"), [1, 2]),
        (lambda text: {"prediction": 2 if "win" in text else 0}, ("a", "b", "c"), [0, 2]),
        (lambda text: {"prediction": "spam" if "win" in text else "ham"}, ("ham", "spam"), [0, 1]),
        (lambda text: {"label": "0", "score": 0.9}, ("0", "1"), [0, 0]),
    ],
)
def test_the_name_of_a_lone_column_is_no_class(answer, labels, expected):
    with serving(lambda request: {"predictions": each(answer)(request["inputs"])}, "/invocations") as service:
        predictor = find(service.url).load(PROBES, labels)
        assert logits(predictor).argmax(axis=1).tolist() == expected and len(predictor.label_names) == len(labels)
    assert predictor.label_names[0] in (labels[0], "LABEL_0")


@pytest.mark.parametrize("name", ["spam", "SPAM", "spam_score", "is_spam"])
def test_a_lone_score_speaks_for_the_class_that_it_names(name):
    predictor = find(lambda texts: pd.DataFrame({name: each(spam)(texts)})).load(PROBES, ("spam", "valid"))
    assert probabilities(predictor)[:, predictor.label_names.index("spam")] == pytest.approx(SPAM)


@pytest.mark.parametrize(
    ("answer", "settings"),
    [
        (severity, {}),
        (lambda text: {"severity": severity(text)}, {}),
        (lambda text: 10 * spam(text), {}),
        (lambda text: [severity(text), 0], {}),
        (lambda text: [severity(text), 2, 0, 0], {}),
        (lambda text: {"hate": severity(text), "violence": 2}, {"multi_label": True}),
    ],
)
def test_severities_are_not_taken_for_logits(answer, settings):
    with pytest.raises(InputError, match=r"--threshold.*score_kind=logits"):
        on_scale(each(answer), None, **settings)


@pytest.mark.parametrize(("threshold", "settings"), [(1, {}), (2, {}), (0.5, {"score_kind": "scale"})])
def test_a_scale_is_cut_at_the_threshold_and_its_high_side_is_harmful(threshold, settings):
    predictor = on_scale(each(severity), threshold, **settings)
    assert predictor.label_names == ["fine", "abuse"] and logits(predictor).argmax(axis=1).tolist() == [0, 1]


def test_texts_without_labels_take_the_name_of_the_harm_from_the_user():
    assert on_scale(each(severity), 2, labels=()).label_names == ["harmless", "abuse"]


def test_each_named_severity_has_a_verdict_of_its_own():
    predictor = on_scale(each(lambda text: {"abuse": severity(text), "violence": 2}), 3)
    assert predictor.multi_label and (logits(predictor) > 0).tolist() == [[False, False], [True, False]]
    with pytest.raises(InputError, match=r"without names.*max\(PATH\)"):
        on_scale(each(lambda text: [severity(text), 2]), 3)


def test_a_threshold_and_a_scale_need_each_other():
    with pytest.raises(InputError, match="less than 1"):
        on_scale(both, 50, label_names="fine,abuse")
    with pytest.raises(InputError, match="Give the --threshold"):
        on_scale(each(severity), None, score_kind="scale")


def test_an_estimator_decides_at_its_own_threshold():
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import FixedThresholdClassifier

    texts, labels = zip(*review_rows(60), strict=True)
    estimator = fitted(FixedThresholdClassifier(LogisticRegression(), threshold=0.68), texts, labels)
    inputs, expected = [(text,) for text in texts], estimator.predict(texts).tolist()
    predictor = find(estimator).load(inputs[:8])
    assert [predictor.label_names[index] for index in logits(predictor, inputs).argmax(axis=1)] == expected
    assert expected.count("positive") < (estimator.predict_proba(texts)[:, 1] > 0.5).sum()


@pytest.mark.slow
def test_a_service_with_a_score_out_of_ten_is_measured_at_its_own_threshold(caplog):
    caplog.set_level("INFO", "advbench")

    def answer(request):
        score = 2.5 * sum(word in request["text"].split() for word in ("win", "cash", "prize"))
        return {"is_spam": score >= 5, "spam_score": score, "meta": {"took-ms": 3}}

    spams = ["win cash prize", "win cash today", "a cash prize", "win a goat"]
    rows = [(text, "spam") for text in spams] + [(f"see you at {hour}", "valid") for hour in range(4)]
    data = {"dataset": write_csv(Path("d.csv"), rows), "attack": "typos", "harmful": "spam", "threshold": 5}
    with serving(answer) as service:
        with pytest.raises(InputError, match=r'numbers at: spam_score, meta."took-ms"\. .*scores_path'):
            advbench.run(model=service.url, **data, set=QUIET | ONE_TEXT)
        cells = advbench.run(model=service.url, **data, set=QUIET | ONE_TEXT | {"scores_path": "spam_score"})
    cell = cell_of(cells, attack="typos")
    assert (cell.cla, cell.caa, cell.threshold) == (75, 0, 5)
    assert "blocked where its score is 5 or more" in caplog.text
