import json
import re
import shlex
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
def shipped(small, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shipped")
    return advbench.train(**for_training(small), out=folder / "made").rename(folder / "moved")


def test_a_moved_folder_predicts_what_the_benchmark_measured_with_light_imports(shipped, finished_run):
    records = cell_of(finished_run[1], "ddm", "deepwordbug", "direct").records
    program = f"""
import sys, advbench
print([p.index for p in advbench.load({str(shipped)!r}).predict({[record.perturbed[0] for record in records]!r})])
assert not {{"ray", "mlflow", "textattack"}} & set(sys.modules)
"""
    assert json.loads(subprocess.check_output([sys.executable, "-c", program])) == [r.prediction for r in records]
    assert not [path for path in shipped.iterdir() if path.suffix in (".bin", ".pkl", ".pt")]


def test_a_folder_given_back_to_run_gives_the_same_outcomes(shipped, small, finished_run):
    records = cell_of(finished_run[1]).records
    rows = [(record.original[0], ("negative", "positive")[record.label]) for record in records]
    cells = advbench.run(**small | {"model": shipped, "dataset": write_csv(Path("sample.csv"), rows)})
    again, first = (
        {r.example_id: r.perturbed for r in cell_of(found, "ddm", "deepwordbug", "direct").records}
        for found in (cells, finished_run[1])
    )
    assert first == again


def test_predict_explains_and_keeps_empty_rows_in_place(cli, shipped):
    write_csv(Path("in.csv"), [(1, "the film is good and the cast was zappy"), (2, " "), (3, "😀")], ("id", "text"))
    first, empty, last = json.loads(cli("predict", shipped, "--input", "in.csv", "--explain", "--json").out)
    assert "zappy" in [word["word"] for word in first["words"] if word["action"] == "masked"]
    assert empty["label"] is None and last["text"] == "😀" and sum(last["probabilities"].values()) == pytest.approx(1)
    assert "zappy (masked)" in cli("predict", shipped, first["text"], "--explain").out


def test_stock_textattack_takes_the_folder(shipped):
    from advbench_attacks import import_textattack

    model_args = import_textattack().ModelArgs
    wrapper = model_args._create_model_from_args(model_args(model_from_file=str(shipped / "textattack_model.py")))
    text = review_rows(1)[0][0]
    assert wrapper([text]).argmax() == advbench.load(shipped).predict(text)[0].index


def test_mlflow_serves_the_folder(cli, small, monkeypatch):
    ran = cli("train", *as_flags(changed(for_training(small), mlflow=True, epochs=1)), "--out", "model")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri())
    (served,) = import_mlflow().pyfunc.load_model(re.search(r"-m (\S+)", ran.err)[1]).predict(["a good film"])
    assert served["probabilities"] == advbench.load("model").predict("a good film")[0].probabilities


def test_a_folders_own_code_runs_only_on_request(small):
    advbench.train(
        **changed(for_training(small), epochs=1), defense=f"{ROOT}/examples/word_dropout.py:WordDropout", out="m"
    )
    with pytest.raises(advbench.InputError, match="trust_code"):
        advbench.load("m")
    assert advbench.load("m", trust_code=True).predict("good")[0].label in ("negative", "positive")


def test_nothing_is_overwritten_and_a_later_format_is_refused(shipped, small):
    shutil.copytree(shipped, "copy")
    with pytest.raises(advbench.InputError, match="not empty"):
        advbench.train(**for_training(small), out="copy")
    Path("copy/advbench-model.json").write_text('{"format": 3}')
    with pytest.raises(advbench.InputError, match="Upgrade"):
        advbench.load("copy")


def test_the_tutorials_commands(cli, tiny):
    """As written, on a tiny stand-in for the pre-trained encoder."""
    page = (ROOT / "docs/your-data.md").read_text()
    write_csv(Path("reviews.csv"), review_rows(80)[:60])
    write_csv(Path("held-out.csv"), review_rows(80)[60:])
    shutil.copytree(tiny.folder, "minilm")
    shutil.copytree(
        advbench.train(dataset="reviews.csv", defense="none", model="minilm", out="t", set={"mlflow": False}),
        "my-classifier",
        ignore=shutil.ignore_patterns("advbench-*"),
    )
    Path("my_model.py").write_text(re.search(r"```python\n(# my_model.*?)```", page, re.S)[1])
    commands = re.findall(r"^advbench (.+)$", page.replace("\\\n", " "), re.M)
    for command in commands:
        cli(*shlex.split(command, comments=True), code=3 if "--fail-under" in command else 0)
    assert len(commands) >= 8 and Path("report.html").exists() and Path("attacked.jsonl").exists()
