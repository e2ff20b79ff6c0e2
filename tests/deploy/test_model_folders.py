"""A model folder from `advbench train`, and what opens it."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import advbench
from advbench.models.mlflow_access import import_mlflow, tracking_uri
from support import ROOT, as_flags, cell_of, changed, review_rows, write_csv


def for_training(small):
    return {key: value for key, value in small.items() if key != "attack"}


@pytest.fixture(scope="module")
def model_folder(small, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model_folder")
    return advbench.train(**for_training(small), out=folder / "made").rename(folder / "moved")


@pytest.mark.slow
def test_a_moved_folder_predicts_what_the_benchmark_measured_with_light_imports(model_folder, finished_run):
    records = cell_of(finished_run[1], "ddm", "deepwordbug", "direct").records
    program = f"""
import sys, advbench
print([p.index for p in advbench.load({str(model_folder)!r}).predict({[record.perturbed[0] for record in records]!r})])
assert not {{"ray", "mlflow", "textattack"}} & set(sys.modules)
"""
    assert json.loads(subprocess.check_output([sys.executable, "-c", program])) == [r.prediction for r in records]
    assert not [path for path in model_folder.iterdir() if path.suffix in (".bin", ".pkl", ".pt")]


@pytest.mark.slow
def test_a_folder_given_back_to_run_gives_the_same_outcomes(model_folder, small, finished_run):
    records = cell_of(finished_run[1]).records
    rows = [(record.original[0], ("negative", "positive")[record.label]) for record in records]
    cells = advbench.run(**small | {"model": model_folder, "dataset": write_csv(Path("sample.csv"), rows)})
    again, first = (
        {r.example_id: r.perturbed for r in cell_of(found, "ddm", "deepwordbug", "direct").records}
        for found in (cells, finished_run[1])
    )
    assert first == again


def test_predict_explains_and_keeps_empty_rows_in_place(cli, model_folder):
    write_csv(Path("in.csv"), [(1, "the film is good and the cast was zappy"), (2, " "), (3, "😀")], ("id", "text"))
    first, empty, last = json.loads(cli("predict", model_folder, "--input", "in.csv", "--explain", "--json").out)
    assert "zappy" in [word["word"] for word in first["words"] if word["action"] == "masked"]
    assert empty["label"] is None and last["text"] == "😀" and sum(last["probabilities"].values()) == pytest.approx(1)
    assert "zappy (masked)" in cli("predict", model_folder, first["text"], "--explain").out


def test_stock_textattack_takes_the_folder(model_folder):
    from advbench_attacks import import_textattack

    model_args = import_textattack().ModelArgs
    wrapper = model_args._create_model_from_args(model_args(model_from_file=str(model_folder / "textattack_model.py")))
    text = review_rows(1)[0][0]
    assert wrapper([text]).argmax() == advbench.load(model_folder).predict(text)[0].index


@pytest.mark.slow
def test_mlflow_serves_the_folder(cli, small, monkeypatch):
    ran = cli("train", *as_flags(changed(for_training(small), mlflow=True, epochs=1)), "--out", "model")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri())
    (served,) = import_mlflow().pyfunc.load_model(re.search(r"-m (\S+)", ran.err)[1]).predict(["a good film"])
    assert served["probabilities"] == advbench.load("model").predict("a good film")[0].probabilities


@pytest.mark.slow
def test_a_folders_own_code_runs_only_on_request(small):
    advbench.train(
        **changed(for_training(small), epochs=1), defense=f"{ROOT}/examples/word_dropout.py:WordDropout", out="m"
    )
    with pytest.raises(advbench.InputError, match="trust_code"):
        advbench.load("m")
    assert advbench.load("m", trust_code=True).predict("good")[0].label in ("negative", "positive")


def test_nothing_is_overwritten_and_a_later_format_is_refused(model_folder, small):
    shutil.copytree(model_folder, "copy")
    with pytest.raises(advbench.InputError, match="not empty"):
        advbench.train(**for_training(small), out="copy")
    Path("copy/advbench-model.json").write_text('{"format": 3}')
    with pytest.raises(advbench.InputError, match="Upgrade"):
        advbench.load("copy")
