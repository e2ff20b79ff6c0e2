import gc
import json
import logging
import math
import shutil
import time
from email.utils import formatdate
from pathlib import Path

import cloudpickle
import numpy as np
import pytest
from scipy.special import expit, softmax

from advbench import InputError
from advbench.core.code_files import CodeReference
from advbench.models.black_box.model import CallsSpent
from advbench.models.black_box.settings import ServiceSettings
from advbench.models.finding import identify
from advbench.models.model import Access
from mock_service import HANG, Status, hugging_face, serving
from support import ROOT, review_rows, wrapper_file

PROBES = [("win cash now",), ("see you at lunch",), ("win a prize",)]
TEXTS = [("hello",), ("win big",)]
SPAM = [0.2, 0.9]
TOKEN = "not-a-real-token-123"


def spam(text):
    return 0.9 if "win" in text else 0.2


def both(texts):
    return [[1 - spam(text), spam(text)] for text in texts]


def top(text):
    return {"label": "spam", "score": 0.9} if "win" in text else {"label": "ham", "score": 0.8}


def each(function):
    return lambda texts: [function(text) for text in texts]


def find(model, allow_pickle=False, **settings):
    return identify(
        model, Access(ServiceSettings.parse({"requests_per_minute": 1e6} | settings, "service"), allow_pickle)
    )


def load(model, probes=PROBES, **settings):
    return find(model, **settings).load(probes)


def logits(predictor, texts=TEXTS):
    return predictor.checked_logits(texts, np.random.default_rng(0))


def probabilities(predictor, texts=TEXTS):
    return softmax(logits(predictor, texts), axis=1)


@pytest.fixture
def pauses(monkeypatch):
    """Sleeping moves the clock at once."""
    slept, monotonic = [], time.monotonic
    monkeypatch.setattr(time, "sleep", slept.append)
    monkeypatch.setattr(time, "monotonic", lambda: monotonic() + sum(slept))
    return slept


@pytest.fixture(scope="module")
def rows():
    texts, labels = zip(*review_rows(60), strict=True)
    return list(texts), list(labels), [(text,) for text in texts[:5]]


def fitted(estimator, texts, labels, **options):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline

    return make_pipeline(TfidfVectorizer(**options), estimator).fit(texts, labels)


@pytest.fixture(scope="module")
def logistic(rows):
    from sklearn.linear_model import LogisticRegression

    return fitted(LogisticRegression(), *rows[:2])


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


def test_other_names_are_left_to_transformers(tiny):
    assert find(tiny.folder).weights.folder == tiny.folder and find("minilm").name.endswith("all-MiniLM-L6-v2")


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


def test_a_python_file_names_a_wrapper():
    name = wrapper_file("return [0, 2]")
    model = find(name)
    assert (model.name, model.revision) == (name, CodeReference.parse(name).revision)
    assert model.load(PROBES).label_names == ["negative", "positive"]


def test_an_estimator_gives_the_best_scores_that_it_has(rows, logistic):
    from sklearn.svm import SVC, LinearSVC

    texts, labels, probes = rows
    predictor = load(logistic, probes)
    assert predictor.label_names == ["negative", "positive"]
    assert probabilities(predictor, probes) == pytest.approx(logistic.predict_proba(texts[:5]))
    margin = fitted(LinearSVC(), texts, labels)
    assert logits(load(margin, probes), probes).tolist() == [[0, z] for z in margin.decision_function(texts[:5])]
    by_pairs = fitted(SVC(decision_function_shape="ovo"), texts, [7 + index % 3 for index in range(len(texts))])
    predictor = load(by_pairs, probes)
    assert predictor.label_names == ["7", "8", "9"]
    assert (7 + logits(predictor, probes).argmax(axis=1) == by_pairs.predict(texts[:5])).all()


def test_multi_label_estimators_give_each_label_its_own_logit(rows):
    from sklearn.linear_model import LogisticRegression
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.multioutput import MultiOutputClassifier

    texts, labels, probes = rows
    targets = np.array([[label == "positive", index % 3 == 0] for index, label in enumerate(labels)], dtype=int)
    expected = [fitted(LogisticRegression(), texts, column).predict_proba(texts[:5])[:, 1] for column in targets.T]
    for kind in (OneVsRestClassifier, MultiOutputClassifier):
        predictor = load(fitted(kind(LogisticRegression()), texts, targets), probes)
        assert predictor.multi_label and predictor.label_names == ["LABEL_0", "LABEL_1"]
        assert expit(logits(predictor, probes)) == pytest.approx(np.array(expected).T)


def test_files_that_can_run_code_load_only_on_request(rows, logistic):
    import joblib
    import skops.io
    from sklearn.linear_model import LogisticRegression

    texts, labels, probes = rows
    skops.io.dump(logistic, "plain.skops")
    joblib.dump(logistic, "plain.joblib")
    skops.io.dump(fitted(LogisticRegression(), texts, labels, preprocessor=unchanged), "own.skops")
    for name in ("plain.joblib", "own.skops"):
        with pytest.raises(InputError, match="allow_pickle=true"):
            load(name, probes)
    assert find("plain.skops").is_digested and not (find("own.skops", True).is_digested or find(logistic).is_digested)
    for model in (find(Path("plain.skops")), find("plain.joblib", True), find("own.skops", True)):
        assert probabilities(model.load(probes), probes) == pytest.approx(logistic.predict_proba(texts[:5]))
        Path(model.name).write_text("damaged")
        model.load(probes)
        assert find(model.name, True).revision != model.revision
        with pytest.raises(InputError, match="Cannot load"):
            find(model.name, True).load(probes)


def unchanged(text):
    return text


@pytest.mark.parametrize("serialization", ["skops", "cloudpickle"])
def test_an_mlflow_estimator_gives_probabilities(rows, logistic, serialization):
    from advbench.models.mlflow_access import import_mlflow

    texts, _, probes = rows
    import_mlflow().sklearn.save_model(logistic, "logged", serialization_format=serialization, pip_requirements=[])
    if serialization != "skops":
        with pytest.raises(InputError, match="allow_pickle=true"):
            find("logged")
    predictor = find("logged", serialization != "skops").load(probes)
    assert probabilities(predictor, probes) == pytest.approx(logistic.predict_proba(texts[:5]))


def test_our_own_mlflow_model_loads_unless_it_carries_code():
    import advbench

    folder = Path(shutil.copytree(ROOT / "tests/releases/first/mlflow-model", "logged"))
    expected = advbench.load(folder / "data/model").predict("the film is good")[0].probabilities
    marking = "open('ran', 'w').close()"
    for prefix in ("", "before-0-"):
        (folder / f"data/model/{prefix}defense.py").write_text(f"{marking}  # {prefix}")
        (folder / f"data/model/{prefix}defense.pkl").write_text(f"cbuiltins\nexec\n(V{marking}\ntR.")
    predictor = load(folder)
    assert predictor.label_names == list(expected)
    assert probabilities(predictor, [("the film is good",)])[0] == pytest.approx(list(expected.values()), abs=1e-5)
    for path, old, new in [
        (folder / "MLmodel", "code: null", "code: code"),
        (folder / "MLmodel", "advbench.results.serving", "another.loader"),
        (folder / "data/model/advbench-model.json", '"class_in_file": null', '"class_in_file": "Own"'),
        (folder / "data/model/advbench-model.json", '"class_in_file": null', '"class_in_file": null, "pickled": true'),
        *(
            (folder / "data/model/advbench-model.json", '"defense": {', f'"before": [{front}], "defense": {{')
            for front in (
                '{"name": "own", "class_in_file": "Own", "helpers": {}}',
                '{"name": "own", "class_in_file": null, "pickled": true, "helpers": {}}',
            )
        ),
    ]:
        before = path.read_text()
        path.write_text(before.replace(old, new))
        with pytest.raises(InputError, match="allow_pickle=true"):
            load(folder)
        assert not Path("ran").exists()
        if "Own" in new or "pickled" in new:
            with pytest.raises(InputError):
                find(folder, allow_pickle=True).load(PROBES)
            Path("ran").unlink()
        path.write_text(before)


@pytest.mark.parametrize("texts", [[("good",), ("the film is very dull",)], [("good", "a dull plot"), ("bad", "a")]])
def test_transformers_objects_answer_by_their_own_pass_and_stay_as_they_were(tiny, texts):
    import torch
    import transformers

    options = {"id2label": {0: "rude", 1: "mean"}, "problem_type": "multi_label_classification"}
    network = transformers.AutoModelForSequenceClassification.from_pretrained(tiny.folder, **options)
    network.classifier.register_forward_hook(lambda module, inputs, output: output * 50)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny.folder)
    with torch.no_grad():
        expected = np.concatenate([network(**tokenizer(*text, return_tensors="pt")).logits.numpy() for text in texts])
    pipeline = transformers.pipeline("text-classification", model=network, tokenizer=tokenizer, device="cpu")
    network.train()
    before = tokenizer.backend_tokenizer.to_str()
    for model in ((network, tokenizer), pipeline):
        predictor = load(model, texts)
        assert predictor.multi_label and predictor.label_names == ["rude", "mean"]
        assert logits(predictor, texts) == pytest.approx(expected, abs=1e-4)
        logits(predictor, [("good " * 1000,)])
    assert network.training and pipeline.call_count == 0 and tokenizer.backend_tokenizer.to_str() == before
    with pytest.raises(InputError, match="needs its tokenizer"):
        find(network)


FILTER = hugging_face(both, ["ham", "spam"])


def test_an_endpoint_is_retried_and_every_text_is_counted(pauses):
    with serving(FILTER, fail_every=2) as service:
        model = find(service.url, texts_per_request=2)
        predictor = model.load(PROBES)
        assert probabilities(predictor, TEXTS * 3)[:, 1] == pytest.approx(SPAM * 3)
    assert model.is_remote and predictor.label_names == ["ham", "spam"]
    assert [len(request["inputs"]) for request in service.requests] == [2, 1, 1, 2, 2, 2, 2, 2, 2]
    assert predictor.counters() == {"texts_sent": 16} and model.sent == service.texts == 16


def test_max_calls_holds_for_batches_and_for_retries(pauses):
    with serving(FILTER) as service:
        predictor = load(service.url, max_calls=8, texts_per_request=2)
        with pytest.raises(CallsSpent):
            logits(predictor, TEXTS * 3)
        assert service.texts == 3
        service.upcoming = [503] * 5
        with pytest.raises(CallsSpent):
            logits(predictor)
    assert service.texts == 7 and not issubclass(CallsSpent, Exception)


def test_mlflow_invocations():
    with serving(lambda request: {"predictions": both(request["inputs"])}, "/invocations") as service:
        assert probabilities(load(service.url))[:, 1] == pytest.approx(SPAM)
    assert service.requests[-1] == {"inputs": ["hello", "win big"]}


def test_a_text_stays_text_in_a_template():
    text = 'win "}, {text} {text2} {texts} \\1 \n \ud800'
    with serving(lambda request: {"result": {"p": spam(request["message"]["body"])}}) as service:
        template = '{"message": {"body": "Re: {text}"}, "lang": null}'
        predictor = load(service.url, request_template=template, scores_path="result.p")
        assert probabilities(predictor, [("hello",), (text,)])[:, 1] == pytest.approx(SPAM)
        assert service.requests[-1] == {"message": {"body": f"Re: {text}"}, "lang": None}
        with pytest.raises(InputError, match=r"keys are \['result'\]"):
            load(service.url, request_template=template, scores_path="scores")
    with serving(lambda request: {"all": [{"scores": row} for row in both(request["docs"])]}) as service:
        predictor = load(service.url, request_template={"docs": "{texts}"}, scores_path="all[*].scores")
        assert probabilities(predictor)[:, 1] == pytest.approx(SPAM)


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured(pauses, monkeypatch, as_date):
    monkeypatch.setattr(time, "time", lambda: 1e9)
    asked = Status(429, headers={"Retry-After": formatdate(1e9 + 90, usegmt=True) if as_date else "90"})
    arrivals = []
    with serving(lambda request: arrivals.append(time.monotonic()) or FILTER(request), upcoming=[asked]) as service:
        started = time.monotonic()
        load(service.url)
    assert arrivals[0] >= started + 90


def test_a_pause_of_hours_ends_the_asking(pauses):
    with serving(FILTER) as service:
        predictor = load(service.url)
        service.upcoming = [Status(429, headers={"Retry-After": "7200"})]
        for _ in range(2):
            with pytest.raises(InputError, match="pause of 7200 s"):
                logits(predictor)
    assert len(service.requests) == 2 and not pauses


@pytest.mark.parametrize(
    ("failure", "error", "requests"), [(503, InputError, 3), (403, InputError, 2), (HANG, TimeoutError, 3)]
)
def test_a_service_that_is_down_is_soon_left_alone(pauses, failure, error, requests):
    with serving(FILTER) as service:
        predictor = load(service.url, retries=1, timeout=1 if failure == HANG else 30)
        service.upcoming = [failure] * 100
        for _ in range(20):
            with pytest.raises(error):
                logits(predictor)
    assert len(service.requests) == 1 + requests


def test_a_text_that_the_service_rejects_costs_only_its_own_example():
    from advbench_attacks.engine import Job, run_jobs

    def answer(request):
        if "poison" in request["inputs"]:
            raise Status(400, {"error": "Too long"})
        return FILTER(request)

    with serving(answer) as service:
        predictor = load(service.url, texts_per_request=2)
        texts = ["a", "b", "c", "d", "poison", "win"]
        jobs = [Job(lambda text=text: logits(predictor, [(text,)]).argmax(), 0) for text in texts]
        finished = list(run_jobs(jobs, 8, 600))
    assert [done.result for done in finished] == [0, 0, 0, 0, None, 1] and "Too long" in str(finished[4].failure)
    assert sum("c" in request["inputs"] for request in service.requests) == 1


def test_secrets_go_to_the_endpoint_alone(monkeypatch, caplog):
    monkeypatch.setenv("ADVBENCH_TOKEN", TOKEN)
    caplog.set_level(logging.DEBUG)
    with serving(FILTER) as elsewhere, serving(FILTER) as service:
        service.upcoming = [Status(307, headers={"Location": elsewhere.url}), Status(400, f"{TOKEN} or key=hush-hush?")]
        model = find(f"{service.url}?key=hush-hush")
        shown = [model.name, find(service.url.replace("//", "//me:hush-hush@")).name]
        for message in ("give the final URL", r"HTTP 400: \"\*\*\* or"):
            with pytest.raises(InputError, match=message) as error:
                find(f"{service.url}?key=hush-hush").load(PROBES)
            shown.append(str(error.value))
        model.load(PROBES)
        load(service.url, token_header="X-Key")
    assert not elsewhere.requests and TOKEN.encode() not in cloudpickle.dumps(model)
    assert (service.headers[0]["Authorization"], service.headers[-1]["X-Key"]) == (f"Bearer {TOKEN}", TOKEN)
    assert not any(secret in json.dumps(shown) + caplog.text for secret in (TOKEN, "hush"))
