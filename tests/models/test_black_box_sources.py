"""Estimators, files, MLflow models and transformers objects are opened and asked as they should be."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit

from advbench import InputError
from advbench.core.code_files import CodeReference
from black_boxes import PROBES, find, fitted, load, logits, probabilities
from support import ROOT, review_rows, wrapper_file


@pytest.fixture(scope="module")
def rows():
    texts, labels = zip(*review_rows(60), strict=True)
    return list(texts), list(labels), [(text,) for text in texts[:5]]


@pytest.fixture(scope="module")
def logistic(rows):
    from sklearn.linear_model import LogisticRegression

    return fitted(LogisticRegression(), *rows[:2])


def test_other_names_are_left_to_transformers(tiny):
    assert find(tiny.folder).weights.folder == tiny.folder and find("minilm").name.endswith("all-MiniLM-L6-v2")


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


def test_an_mlflow_model_gets_its_texts_under_the_columns_of_its_signature():
    from advbench.models.mlflow_access import import_mlflow

    mlflow = import_mlflow()

    class Filter(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input, params=None):
            return [0.9 if "win" in body else 0.2 for body in model_input["body"].str.lower()]

    signature = mlflow.models.infer_signature([{"subject": "a", "body": "b"}])
    mlflow.pyfunc.save_model("logged", python_model=Filter(), signature=signature, pip_requirements=[])
    pairs = [("win", "hello"), ("hello", "WIN big")]
    assert probabilities(find("logged", True).load(pairs), pairs)[:, 1] == pytest.approx([0.2, 0.9])
