import json
import subprocess
import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest

import advbench
import advbench_runtime
from advbench.deploy import exporting
from support import review_rows, write_csv

BAIT = ("prize", "jackpot", "bonus", "lottery")
THINGS = ("train", "lunch", "garden", "meeting", "letter", "window", "coffee", "ticket", "report", "holiday")
DAYS = ("today", "tomorrow", "tonight", "soon", "again", "later", "first", "there", "here", "now")
NAME = "quarrelthwaite"
ROWS = [
    (f"{verb} the {BAIT[at % 4] if is_spam else 'parcel'} after {thing} {day}", "spam" if is_spam else "ham")
    for at, (thing, day) in enumerate((thing, day) for thing in THINGS for day in DAYS)
    for verb, is_spam in (("take", False), ("fetch", False), ("take", True))
] + [(f"ask {NAME} about the {thing}", "ham") for thing in THINGS[:4]]


def spam_filter(texts):
    return [0.9 if set(text.split()) & set(BAIT) else 0.3 if "offer" in text else 0.1 for text in texts]


spam_filter.label_names = ["ham", "spam"]


def ship(out, **flags):
    return advbench.ship(**{"model": spam_filter, "dataset": ROWS, "harmful": "spam", "out": out} | flags)


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    return ship(tmp_path_factory.mktemp("shipped") / "filter", defense="normalize", threshold=0.25)


def test_a_folder_wraps_a_function_with_the_measured_defense_and_threshold(shipped):
    texts = ["take the pr1ze", "a kind offer", "take the parcel"]
    found = advbench_runtime.load(shipped, model=spam_filter).predict(texts)
    assert [(each.label, each.blocked) for each in found] == [("spam", True), ("spam", True), ("ham", False)]
    assert [each.probabilities["spam"] for each in found] == pytest.approx([0.9, 0.3, 0.1])
    assert advbench.load(shipped, model=spam_filter).predict(texts) == found


@pytest.mark.slow
@pytest.mark.parametrize("defense", ["normalize", "guard", "normalize+guard"])
def test_a_folder_explains_what_blocked_a_text_and_holds_no_rare_word(defense, tmp_path):
    folder = ship(tmp_path / "filter", defense=defense, set={"guard.word_queries": 200} if "guard" in defense else {})
    (found,) = advbench_runtime.load(folder, model=spam_filter).predict("take the j4ckp0t", explain=True)
    assert found.blocked and "jackpot" in found.reading[0]
    assert not any(NAME in path.read_text(encoding="utf-8") for path in folder.iterdir())
    assert [path.name for path in tmp_path.iterdir()] == ["filter"]


def test_each_label_of_a_multi_label_function_keeps_its_own_probability(tmp_path):
    def model(texts):
        return [
            {"spam": score, "abuse": 0.8 if "fool" in text else 0.2}
            for text, score in zip(texts, spam_filter(texts), strict=True)
        ]

    model.multi_label = True
    folder = ship(tmp_path / "filter", model=model, defense="normalize")
    found = advbench_runtime.load(folder, model=model).predict(["a pr1ze for a f00l", "hello"])
    assert found[0].probabilities == pytest.approx({"spam": 0.9, "abuse": 0.8})
    assert [each.blocked for each in found] == [True, False]


def test_the_runtime_needs_nothing_heavy(shipped):
    code = (
        f"import sys, advbench_runtime; m = advbench_runtime.load({str(shipped)!r}, model=lambda t: [0.9] * len(t));"
        "assert m.predict('a pr1ze')[0].blocked; print(*{name.partition('.')[0] for name in sys.modules})"
    )
    imported = set(
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    )
    assert "numpy" in imported and not imported & {"advbench", "advbench_defenses", "torch", "pydantic", "scipy"}


def test_the_two_distributions_agree():
    root = Path(__file__).parents[2]
    small, whole = (tomllib.loads((at / "pyproject.toml").read_text())["project"] for at in (root / "defenses", root))
    assert advbench_runtime.__version__ == version("advbench")
    assert set(small["dependencies"]) <= set(whole["dependencies"])
    assert not any(each.startswith("advbench") for each in whole["dependencies"])


def test_the_commands_open_a_folder_around_a_function(shipped, tmp_path, cli):
    (tmp_path / "m.py").write_text("from test_shipping import spam_filter")
    wrapped = f"{tmp_path / 'm.py'}:spam_filter"
    shown = cli("predict", shipped, "take the pr1ze", "--explain", "--set", f"wrapped_model={wrapped}")
    assert "spam\t0.900" in shown.out and "read as: take the prize" in shown.out
    texts = write_csv(tmp_path / "t.csv", [("a prize", "a pr1ze", "spam")], ("original", "perturbed", "label"))
    flags = {"dataset": ROWS, "attack": texts, "examples": 2, "out": tmp_path / "results"}
    cells = advbench.run(model=shipped, set={"wrapped_model": wrapped, "mlflow": False}, **flags)
    assert {(cell.defense, cell.threshold, cell.caa) for cell in cells} == {("none", 0.25, 0), ("normalize", 0.25, 100)}
    with pytest.raises(advbench.InputError, match="wrapped_model"):
        advbench.run(model=shipped, **flags)


@pytest.mark.parametrize(
    ("model", "error", "message"),
    [
        (None, advbench.InputError, "holds no model"),
        (lambda texts: [[0.2, 0.3, 0.5]] * len(texts), advbench.InputError, "does not answer as the measured model"),
        (lambda texts: [7.5] * len(texts), advbench.InputError, "outside 0 to 1"),
        (lambda texts: [np.nan] * len(texts), ValueError, "not finite"),
    ],
)
def test_another_model_than_the_measured_one_gives_no_verdict(shipped, model, error, message):
    with pytest.raises(error, match=message):
        advbench_runtime.load(shipped, model=model).predict(["hello", "there"])


def test_a_later_format_is_refused_and_other_word_lists_are_named(shipped, tmp_path):
    manifest = json.loads((shipped / "advbench-shipped.json").read_text())
    (tmp_path / "statistics.json").write_text("{}")
    (tmp_path / "advbench-shipped.json").write_text(json.dumps(manifest | {"format": 2}))
    with pytest.raises(advbench.InputError, match="has format 2"):
        advbench_runtime.load(tmp_path, model=spam_filter)
    (tmp_path / "advbench-shipped.json").write_text(json.dumps(manifest | {"versions": {"symspellpy": "0.1"}}))
    with pytest.warns(UserWarning, match=r"measured with symspellpy==0\.1"):
        advbench_runtime.load(tmp_path, model=spam_filter)


def test_a_defense_that_the_runtime_lacks_is_refused(tmp_path):
    with pytest.raises(advbench.InputError, match="'spellcheck' cannot be shipped"):
        ship(tmp_path / "filter", defense="spellcheck")


def test_nothing_is_written_if_the_folder_answers_otherwise(tmp_path, monkeypatch):
    monkeypatch.setattr(exporting, "as_function", lambda *_: lambda texts: [0.1] * len(texts))
    with pytest.raises(advbench.InputError, match="another verdict"):
        ship(tmp_path / "filter", defense="normalize")
    assert not (tmp_path / "filter").exists()


@pytest.fixture(scope="module")
def trained(small, tmp_path_factory):
    flags = {name: value for name, value in small.items() if name != "attack"}
    return advbench.train(**flags, defense="normalize", out=tmp_path_factory.mktemp("trained") / "model")


@pytest.mark.slow
def test_a_transformer_is_shipped_as_onnx_and_is_measured_from_there(trained, reviews, tmp_path):
    folder = advbench.ship(model=trained, dataset=reviews, examples=4, out=tmp_path / "onnx")
    texts = [text for text, _ in review_rows(6, seed=5)] + ["a g00d film", "", "so good " * 400, "\ud83d"]
    measured, found = (load.predict(texts) for load in (advbench.load(trained), advbench_runtime.load(folder)))
    assert len({round(each.probabilities[each.label], 5) for each in measured}) > 5
    assert [each.probabilities for each in found] == [pytest.approx(each.probabilities, abs=1e-5) for each in measured]
    text, label = review_rows(1)[0]
    replayed = write_csv(tmp_path / "t.csv", [(text, f"{text} !", label)], ("original", "perturbed", "label"))
    cells = advbench.run(
        model=folder, dataset=reviews, attack=replayed, set={"mlflow": False}, out=tmp_path / "results"
    )
    assert {cell.defense for cell in cells} == {"none", "normalize"}
    with pytest.raises(advbench.InputError, match="holds its own model"):
        advbench_runtime.load(folder, model=spam_filter)


def test_an_onnx_model_with_other_logits_is_not_written(trained, reviews, tmp_path, monkeypatch):
    monkeypatch.setattr(exporting.Transformer, "_logits", lambda self, texts: np.array([0.0, 9.0]))
    with pytest.raises(advbench.InputError, match="logits differ"):
        advbench.ship(model=trained, dataset=reviews, examples=4, out=tmp_path / "onnx")
    assert not (tmp_path / "onnx").exists()
