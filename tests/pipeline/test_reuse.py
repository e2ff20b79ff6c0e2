"""Old results never pass for new ones."""

import json
import logging
import random
import shutil
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import polars as pl
import pytest
import yaml

import advbench
from advbench import plugin
from advbench.config.request import make_request, make_requests
from advbench.core.registry import ATTACKS
from advbench.pipeline.plan import make_plan
from support import FIRST_RELEASE, QUIET, as_flags, cell_of, changed, sentiment, wrapper_file

WEIGHTED = "from pathlib import Path\nreturn [0, float(Path('weight').read_text()) * sentiment(text)]"


@pytest.fixture
def weighted(reviews):
    Path("weight").write_text("1")
    return as_flags({"model": wrapper_file(WEIGHTED), "dataset": reviews, "attack": "deepwordbug", "set": QUIET})


def stored():
    return pl.read_parquet("advbench-results/records/**/*.parquet")


@pytest.mark.slow
@pytest.mark.parametrize("examples", [10, 14, 6])
def test_a_model_with_other_weights_is_measured_anew(cli, weighted, examples):
    cli("run", *weighted, "--examples", 10, "--fail-under", 0)
    Path("weight").write_text("-1")
    ran = cli("run", *weighted, "--examples", examples, "--json", "--fail-under", 0, code=3)
    assert [cell["cla"] for cell in json.loads(ran.out)] == [0, 0] and "victim.py:model has changed" in ran.err
    assert stored()["outcome"].to_list() == ["misclassified"] * examples
    # Nothing of the first model comes back with its sample, and nothing of it was deleted.
    assert json.loads(cli("run", *weighted, "--examples", 10, "--json").out)[0]["cla"] == 0
    retired = pl.read_parquet("advbench-results/superseded/retired-*/**/*.parquet")
    assert len(retired.filter(pl.col("outcome") != "misclassified")) == 10


def test_other_scores_under_the_same_labels_are_another_model(cli, weighted):
    cli("run", *weighted, "--examples", 10)
    assert "has changed" not in cli("run", *weighted, "--examples", 10).err
    Path("weight").write_text("0.9")
    ran = cli("run", *weighted, "--examples", 10)
    assert "has changed" in ran.err and "Reusing" not in ran.err


def test_a_model_that_differs_only_on_attacked_texts(reviews, caplog):
    clean = dict(pl.read_csv(reviews).iter_rows())
    state = {"is_hardened": False}

    def model(texts):
        return [[0, 9.0 if state["is_hardened"] and text not in clean else sentiment(text)] for text in texts]

    arguments = {"model": model, "dataset": reviews, "attack": "deepwordbug", "examples": 10, "set": QUIET}
    before = advbench.run(**arguments)
    state["is_hardened"] = True
    assert (
        cell_of(advbench.run(**arguments)).by_class["positive"]["held"]
        == 100
        > cell_of(before).by_class["positive"]["held"]
    )
    assert "has changed" in caplog.text


@pytest.mark.slow
def test_a_randomized_model_is_the_same_until_its_rates_change(reviews, caplog):
    rng, state = random.Random(0), {"slips": 0.05}

    def model(texts):
        return [[0, sentiment(text) * (-1 if rng.random() < state["slips"] else 1)] for text in texts]

    arguments = {"model": model, "dataset": reviews, "attack": "deepwordbug", "examples": 10, "set": QUIET}
    assert advbench.run(**arguments)[0].cla == advbench.run(**arguments)[0].cla and "has changed" not in caplog.text
    state["slips"] = 0.35
    assert cell_of(advbench.run(**arguments)).cla < 80 and "has changed" in caplog.text


@pytest.mark.slow
def test_rows_of_an_older_model_leave_with_it(small, caplog):
    shutil.copytree(FIRST_RELEASE / "results/models", "models")
    first, second = sorted(path.parent for path in Path("models").glob("*/config.json"))
    arguments = small | {"model": "mine", "no_train": True, "examples": 4}
    shutil.copytree(first, "mine")
    advbench.run(**arguments, defense=str.lower)
    shutil.copytree(second, "mine", dirs_exist_ok=True)
    caplog.set_level(logging.INFO, "advbench")
    advbench.run(**arguments)
    assert {cell.defense for cell in advbench.read("advbench-results")} == {"none"}
    assert "the model has changed" in caplog.text


@pytest.mark.slow
def test_fresh_trains_and_attacks_again_and_deletes_nothing(cli, small, finished_run):
    shutil.copytree(finished_run[0], "advbench-results")
    assert "Reusing 16 stored records" in cli("run", *as_flags(small), "--defense", "none").err
    ran = cli("run", *as_flags(small), "--defense", "none", "--fresh")
    assert "--fresh" in ran.err and "Training none" in ran.err and "Reusing" not in ran.err
    (retired,) = Path("advbench-results/superseded").iterdir()
    assert len(list(retired.rglob("model.safetensors"))) == len(list(retired.rglob("*.parquet"))) == 1


def test_every_result_says_what_made_it(finished_run):
    made = finished_run[1][0].provenance
    assert (made["advbench"], made["device"]) == (version("advbench"), "cpu")
    assert made["libraries"]["torch"] == version("torch") and made["date"] <= datetime.now(UTC).date().isoformat()
    assert {*map(str, map(json.loads, finished_run[1].records()["provenance"]))} <= {
        str(c.provenance) for c in finished_run[1]
    }


class Listed(plugin.Defense):
    files: tuple[Path, ...] = ()
    helper: str = "a"

    def protocol(self):
        return {"helper": Path(self.helper).read_text()} if Path(self.helper).exists() else {}

    def objective(self):
        return Reading(self.helper)


@dataclass(frozen=True)
class Reading(plugin.Objective):
    helper: str


def row_of(small, defense):
    return make_plan(make_request(small | {"defense": defense})).rows[-1]


@pytest.mark.parametrize("named", ["lists/words.txt", "lists"])
def test_the_content_of_a_parameters_file_counts(small, named):
    Path("lists").mkdir()
    victims = []
    for content in ("one", "two", "one"):
        Path("lists/words.txt").write_text(content)
        victims.append(row_of(small, Listed(files=[named])).info.victim)
    assert victims[0] == victims[2] != victims[1]


@pytest.mark.parametrize(("value", "is_default"), [(1, True), (1.0, True), (2, False)])
def test_a_default_given_by_hand_names_the_same_training(small, value, is_default):
    given, plain = row_of(changed(small, consistency=value), "steady"), row_of(small, "steady")
    assert (given.training.key == plain.training.key) == is_default
    assert (given.info.victim == plain.info.victim) == is_default


def test_a_helpers_revision_names_the_training_that_uses_it(small, tiny):
    shutil.copytree(tiny.folder, "helper")
    users = {"generat": {"generator": "helper"}, "ddm": {"filler": "helper", "train_masking": "RP-S"}}
    users["ddm-ensemble"] = {"filler": "helper"}

    def keys():
        return [row_of(changed(small, **settings), name).training.key for name, settings in users.items()]

    before = keys()
    Path("helper/vocab.txt").write_text(Path("helper/vocab.txt").read_text() + "\nnew")
    assert [old == new for old, new in zip(before, keys(), strict=True)] == [False, False, True]


def test_a_stages_version_names_the_audit(reviews, monkeypatch):
    def protocol():
        model = wrapper_file("return [sentiment(text), 0]")
        return advbench.run(model=model, dataset=reviews, attack="audit", examples=2, set=QUIET)[-1].protocol

    before = protocol()
    monkeypatch.setattr(ATTACKS.load("decoy"), "version", 99)
    assert protocol() != before


def test_a_function_that_is_defined_anew_is_another_defense(small):
    def victim(table):
        return row_of(small, lambda text: text.translate(table)).info.victim

    assert victim({1: 2}) == victim({1: 2}) != victim({1: 3})


def test_doubtful_survivors_of_the_first_release_alone_are_attacked_again(cli):
    shutil.copytree(FIRST_RELEASE, ".", dirs_exist_ok=True)
    (path,) = Path("results/records").glob("*-none-*/*/*.parquet")
    frame = pl.read_parquet(path)
    idle = frame[:1].with_columns(
        outcome=pl.lit("survived"), accuracy=1.0, perturbed="original", queries=pl.lit(3, pl.Int64)
    )
    pl.concat([idle, frame[1:]]).write_parquet(path)
    assert "unverified-survivors" in cli("report", "results").out
    advbench.run(config="config.yaml", out="results")
    now = pl.read_parquet("results/records/**/*.parquet")
    assert now.filter(pl.col("provenance").is_not_null())["example_id"].to_list() == idle["example_id"].to_list()
    assert pl.read_parquet(path)["outcome"].equals(frame["outcome"])


def rate(config, small, **flags):
    Path("c.yaml").write_text(yaml.safe_dump(config))
    given = {"config": "c.yaml", "model": small["model"], "dataset": "rt-sentences", "attack": "deepwordbug"} | flags
    (request,) = make_requests(given)
    return request, make_plan(request).rows[-1].training.settings.learning_rate


BY_DATASET = {"train_by_dataset": {"rt-sentences": {"learning_rate": 0.1}}}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("config", "flags", "expected"),
    [
        (BY_DATASET | {"set": {"learning_rate": 0.2}}, {}, 0.1),
        (BY_DATASET | {"set": {"ddm.learning_rate": 0.2}}, {}, 0.2),
        (BY_DATASET, {"learning_rate": 0.3}, 0.3),
        ({"set": {"ddm.learning_rate": 0.2}}, {"learning-rate": 0.3}, 0.3),
        ({"set": {"ddm.learning_rate": 0.2}}, {"train.learning_rate": 0.3}, 0.3),
        ({"preset": "paper", "defense": "mi4d", "set": {"learning_rate": 0.2}}, {}, 0.2),
        ({"preset": "paper", "defense": "mi4d"}, {}, 2e-5),
        (BY_DATASET | {"set": {"ddm.learning_rate": 0.2}, "parts": {"a": {"set": {"learning_rate": 0.4}}}}, {}, 0.4),
    ],
)
def test_one_precedence_which_a_written_config_keeps(small, config, flags, expected):
    request, found = rate(config | {"seed": 0}, small, set=flags)
    assert found == expected == rate(request.as_config(["defense", "seed"]), small)[1]


def test_a_config_wins_over_its_presets_settings_for_a_data_set(small, reviews):
    shutil.copytree(reviews.parent, "sst2")
    for split in ("train", "validation", "test"):
        shutil.copy(reviews, f"sst2/{split}.csv")
    flags = {"dataset": "sst2", "data_dir": "."}
    assert rate({"preset": "generat"}, small, **flags)[1] == 2e-6
    assert rate({"preset": "generat", "set": {"learning_rate": 0.2}}, small, **flags)[1] == 0.2
