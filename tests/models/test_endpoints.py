"""Endpoints work by their URL. Each server here is written from its protocol's specification."""

import json

import numpy as np
import pytest

from advbench import InputError
from advbench.models.black_box.reading import Blocking
from advbench.models.finding import identify
from advbench.models.model import Access
from black_boxes import FILTER, PROBES, SPAM, TEXTS, both, find, load, probabilities, spam
from mock_service import Status, serving

LONG = [("hello " * 600,), ("win " * 600,)]
PAIRS = [("hello", "there"), ("you", "win big")]


def labelled(text):
    return FILTER({"inputs": [text]})[0]


def embeddings_server(request):
    """A list of strings is one text or one pair. Only a list of lists is a batch."""
    inputs = request["inputs"]
    if isinstance(inputs[0], dict) or (isinstance(inputs[0], str) and len(inputs) > 2):
        raise Status(422, "Failed to deserialize the JSON body into the target type")
    batch = [inputs] if isinstance(inputs[0], str) else inputs
    if len(batch) > 4:
        raise Status(413, {"error": f"batch size {len(batch)} > maximum allowed batch size 4"})
    if not request.get("truncate") and any(len(" ".join(parts).split()) > 512 for parts in batch):
        raise Status(413, {"error": "Input validation error: `inputs` must have less than 512 tokens"})
    scores = [labelled(" ".join(parts)) for parts in batch]
    return scores[0] if isinstance(inputs[0], str) else scores


@pytest.mark.parametrize("path", ["/predict", "/", "/invocations"])
@pytest.mark.parametrize("probes", [PROBES, PROBES[:1], PROBES[:2], PROBES * 3, PAIRS])
def test_an_embeddings_server_is_asked_in_batches_that_it_takes(path, probes):
    texts = PAIRS if probes is PAIRS else TEXTS
    with serving(embeddings_server, path) as service:
        predictor = load(service.url, probes)
        assert predictor.label_names == ["ham", "spam"]
        assert probabilities(predictor, texts * 4)[:, 1] == pytest.approx(SPAM * 4)
        service.requests.clear()
        assert probabilities(predictor, (LONG if texts is TEXTS else texts) * 3)[:, 1] == pytest.approx(SPAM * 3)
    assert len(service.requests) == 2


def test_a_long_text_is_cut_by_a_hugging_face_endpoint_at_any_path():
    def answer(request):
        if not request["parameters"].get("truncation") and any(len(text) > 512 for text in request["inputs"]):
            raise Status(400, {"error": "The size of tensor a (602) must match the size of tensor b (512)"})
        return FILTER(request)

    with serving(answer, "/predict") as service:
        assert probabilities(load(service.url), LONG)[:, 1] == pytest.approx(SPAM)


def test_pairs_reach_the_named_columns_of_mlflows_own_server():
    from advbench.models.mlflow_access import import_mlflow

    mlflow = import_mlflow()
    from mlflow.pyfunc.scoring_server import invocations
    from mlflow.types import ColSpec, Schema

    class Model(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input):
            import pandas as pd

            return pd.DataFrame([0.9 if "win" in text else 0.2 for text in model_input["answer"]])

    schema = Schema([ColSpec("string", "question"), ColSpec("string", "answer")])
    signature = mlflow.models.ModelSignature(schema)
    mlflow.pyfunc.save_model("logged", python_model=Model(), signature=signature, pip_requirements=[])
    model = mlflow.pyfunc.load_model("logged")

    def answer(request):
        try:
            return json.loads(invocations(json.dumps(request), "application/json", model, schema).response)
        except mlflow.MlflowException as error:
            raise Status(error.get_http_status_code(), json.loads(error.serialize_as_json())) from None

    with serving(answer, "/invocations") as service:
        for name in (service.url, "logged"):
            predictor = find(name, allow_pickle=True).load(PAIRS, ("0", "1"))
            assert probabilities(predictor, PAIRS)[:, 1] == pytest.approx(SPAM)


def open_inference(inputs, outputs):
    """`inputs` gives each tensor's shape. `outputs` is a function from texts to arrays by name."""

    def answer(request):
        tensors = {tensor["name"]: tensor for tensor in request["inputs"]}
        for name, shape in inputs.items():
            given = tensors[name]["shape"] if name in tensors else []
            if len(given) != len(shape) or any(size not in (-1, got) for size, got in zip(shape, given, strict=True)):
                raise Status(400, {"error": f"unexpected shape for input '{name}'"})
            assert tensors[name]["datatype"] == "BYTES"
        rows = np.hstack([np.reshape(tensor["data"], (tensor["shape"][0], -1)) for tensor in request["inputs"]])
        arrays = {name: np.array(values) for name, values in outputs(list(map(" ".join, rows))).items()}
        return {"outputs": [{"name": n, "shape": a.shape, "data": a.ravel().tolist()} for n, a in arrays.items()]}

    described = [{"name": name, "datatype": "BYTES", "shape": shape} for name, shape in inputs.items()]
    pages = {"/v2/models/m/versions/2": {"name": "m", "inputs": described}} if inputs else {}
    return serving(answer, "/v2/models/m/versions/2/infer", pages=pages)


@pytest.mark.parametrize(
    ("inputs", "texts"),
    [
        ({}, TEXTS),
        ({"TEXT": [-1]}, TEXTS),
        ({"TEXT": [-1, 1]}, TEXTS),
        ({"TEXT": [1]}, TEXTS),
        ({"pair": [-1, 2]}, PAIRS),
        ({"first": [-1], "second": [-1]}, PAIRS),
    ],
)
@pytest.mark.parametrize(
    "outputs",
    [
        lambda texts: {"output-0": both(texts)},
        lambda texts: {"p": [[spam(text)] for text in texts]},
        lambda texts: {"label": [int("win" in text) for text in texts], "probabilities": both(texts)},
    ],
)
def test_a_kserve_model_is_asked_as_its_metadata_says(inputs, texts, outputs):
    with open_inference(inputs, outputs) as service:
        assert probabilities(load(service.url, texts), texts)[:, 1] == pytest.approx(SPAM)


def test_one_of_several_kserve_outputs_is_chosen_by_its_name():
    with open_inference({"TEXT": [-1]}, lambda texts: {"vector": [[1, 2]] * len(texts), "p": both(texts)}) as service:
        with pytest.raises(InputError, match=r"numbers at: \[\*\].vector, \[\*\].p\. "):
            load(service.url)
        assert probabilities(load(service.url, scores_path="[*].p"))[:, 1] == pytest.approx(SPAM)


def moderations(request):
    """Each text is its score for hate, which is flagged from 0.3."""
    scores = [{"hate": float(text), "violence": 0.05} for text in request["input"]]
    flags = [{"hate": each["hate"] >= 0.3, "violence": False} for each in scores]
    results = zip(scores, flags, strict=True)
    return {"results": [{"flagged": f["hate"], "categories": f, "category_scores": s} for s, f in results]}


@pytest.mark.parametrize(
    ("blocking", "names", "blocked"),
    [
        (Blocking(), ["not_flagged", "flagged"], [0, 1, 1, 1]),
        (Blocking(("Abusive",)), ["clean", "abusive"], [0, 1, 1, 1]),
        (Blocking(("abusive",), 0.5), ["clean", "abusive"], [0, 0, 0, 1]),
    ],
)
def test_a_moderations_service_decides_for_itself_unless_a_threshold_is_given(blocking, names, blocked):
    texts = [("0.1",), ("0.35",), ("0.4",), ("0.9",)]
    with serving(moderations, "/v1/moderations") as service:
        predictor = identify(service.url, Access(blocking=blocking)).load(texts, ("abusive", "clean"))
        found = probabilities(predictor, texts)
    assert (predictor.label_names, found.argmax(axis=1).tolist()) == (names, blocked)
    assert (np.diff(found[:, 1]) > 0).all() and found[[0, 3], 1] == pytest.approx([0.1, 0.9])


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
