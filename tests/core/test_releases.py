"""What users wrote and stored with each release. Nothing in its folder under releases/ is ever changed."""

import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import advbench
from advbench.deploy.folder import MANIFEST, STATISTICS
from advbench.models.mlflow_access import import_mlflow
from advbench_runtime.decision import Decision
from advbench_runtime.steady import Steady
from support import FIRST_RELEASE, review_rows


@pytest.fixture(autouse=True, params=["first", "second"])
def release(request, _in_scratch_folder):
    shutil.copytree(FIRST_RELEASE.with_name(request.param), ".", dirs_exist_ok=True)
    return request.param


def only(name):
    return pytest.mark.parametrize("release", [name], indirect=True)


def printed(name):
    return json.loads(Path("printed", name).read_text())


def assert_holds(now, then):
    """All that was there is there still. There may be more."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_holds(now[key], value)
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_holds(*pair)
    else:
        assert now == (pytest.approx(then, abs=1e-4) if isinstance(then, float) else then)


@pytest.mark.slow
def test_the_result_folder_reports_what_it_did(cli):
    assert_holds(json.loads(cli("report", "results", "--format", "json").out), printed("report.json"))
    for name in ("table", "csv", "md", "latex", "html"):
        assert "deepwordbug" in cli("report", "results", "--format", name).out


@pytest.mark.slow
def test_the_config_goes_on_in_the_result_folder_without_training_or_attacking_again(cli, release):
    before = pl.read_parquet("results/records/**/*.parquet")
    ran = cli("run", "--config", "config.yaml", "--out", "results", "--json")
    assert_holds(json.loads(ran.out), printed("report.json"))
    assert "Reusing 36 stored records" in ran.err and "Training" not in ran.err
    assert pl.read_parquet("results/records/**/*.parquet").select(before.columns).equals(before)
    advbench.run(config="config.yaml", out="results", attack="deepwordbug,pruthi")
    assert pl.read_parquet("results/records/**/*.parquet")["provenance"].null_count() == 36 * (release == "first")
    assert json.loads(Path("results/advbench.json").read_text())["format"] == 3
    assert len(list(Path("results/models").glob("*/config.json"))) == 2


def test_the_model_folder_predicts_what_it_did(cli):
    ran = cli("predict", "model", "the film is good", "a dull plot", "--explain", "--json")
    assert_holds(json.loads(ran.out), printed("predict.json"))
    assert runpy.run_path("model/textattack_model.py")["model"](["a dull plot"]).shape == (1, 2)


@pytest.mark.slow
def test_the_logged_model_is_served():
    served = import_mlflow().pyfunc.load_model("mlflow-model").predict(["the film is good", "a dull plot"])
    assert_holds(served, [{key: then[key] for key in ("label", "probabilities")} for then in printed("predict.json")])


@pytest.mark.slow
@only("second")
@pytest.mark.parametrize("defense", ["steady", "normalize+ddm", "spellcheck", "roben"])
def test_a_filters_folder_gives_the_verdicts_that_it_did(cli, defense):
    now = json.loads(cli("predict", f"defended/{defense}", "the film is g00d", "a dull plot", "--json").out)
    kept = ("text", "label", "index", "blocked")
    assert_holds(now, [{key: then[key] for key in kept} for then in printed(f"{defense}.json")])


@only("second")
def test_a_stored_steady_model_drops_no_sentence_of_a_long_text():
    manifest, statistics = (json.loads(Path("defended/steady", n).read_text()) for n in (MANIFEST, STATISTICS))
    steady = Steady(manifest["defense"]["parameters"] | {"harmful": []}, statistics, Decision())
    text = " ".join(f"{sentence}." for sentence, _ in review_rows(20))
    assert steady.reading((text,), lambda inputs: np.zeros((len(inputs), 2))) == (text,)


@pytest.mark.slow
@only("second")
def test_results_of_the_old_threats_open_and_stand_apart_from_new_ones(cli):
    # Detection is counted over words, and an invisible character splits none.
    then = [{key: value for key, value in cell.items() if key != "detection"} for cell in printed("filter-report.json")]
    assert_holds(json.loads(cli("report", "filter-results", "--format", "json").out), then)
    again = "--model", "defended/steady", "--dataset", "reviews.csv", "--examples", 4, "--set", "mlflow=false"
    cli("run", *again, "--attack", "typos", "--out", "new")
    assert "another protocol for typos" in cli("report", "filter-results", "new").err


@pytest.mark.slow
def test_the_search_folder_goes_on_and_its_winner_runs(cli):
    search = "--set", "b_m=0.3", "--space", "inference_b_m=0.1,0.2", "--grid", "--out", "search", "--json"
    winner = printed("tune.json")["trials"][printed("tune.json")["best"] - 1]
    assert advbench.run(config="search/best.yaml", examples=2)[-1].parameters.items() >= winner["parameters"].items()
    stored = pl.read_parquet("search/trials/**/*.parquet", columns=["example_id", "perturbed", "outcome"])
    now = json.loads(cli("tune", "--config", "config.yaml", *search).out)
    assert now.keys() >= printed("tune.json").keys() and now["floor"] == printed("tune.json")["floor"]
    for trial, then in zip(now["trials"][1:], printed("tune.json")["trials"], strict=True):
        assert trial.keys() >= then.keys() and (trial["parameters"], trial["cla"]) == (then["parameters"], then["cla"])
    kept = pl.read_parquet("search/trials/**/*.parquet", columns=stored.columns)
    assert set(stored.rows()) <= set(kept.rows())
    assert len(list(Path("search/models").glob("*/config.json"))) == 2


@pytest.mark.slow
@only("first")
def test_the_program_runs():
    runpy.run_path("program.py", run_name="__main__")
