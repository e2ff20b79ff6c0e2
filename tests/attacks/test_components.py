import json
from pathlib import Path

import pytest
import yaml

import advbench
from advbench.config.request import make_requests


def write_config(parts, **shared):
    Path("study.yaml").write_text(yaml.safe_dump(json.loads(json.dumps(shared, default=str)) | {"parts": parts}))
    return "study.yaml"


def test_a_part_wins_over_its_config_and_flags_over_both():
    parts = {"big": {"preset": "paper", "examples": 9, "set": {"epochs": 2}}, "plain": None}
    config = write_config(parts, examples=7, dataset="mr", set={"epochs": 5})
    big, plain = make_requests({"config": config, "dataset": "rte"})
    assert (big.part, big.options.model, big.options.examples, big.options.dataset) == ("big", ("bert",), 9, ("rte",))
    assert (plain.part, plain.options.model, plain.options.examples) == ("plain", None, 7)
    assert [[o.value for o in r.overrides if o.key == "epochs"][-1] for r in (big, plain)] == [2, 5]
    assert [request.part for request in make_requests({"config": config, "part": "plain"})] == ["plain"]


@pytest.mark.slow
def test_parts_share_models_and_keep_their_own_tables(cli, small):
    config = write_config({"few": {"examples": 4, "defense": "none"}, "many": {"defense": "ddm"}}, **small, out="out")
    first = advbench.run(config=config, part="few")
    assert {(cell.part, cell.defense, cell.n) for cell in first} == {("few", "none", 4)}
    ran = cli("run", "--config", config)
    assert "\nfew: " in ran.out and "\nmany: " in ran.out and "Part: few" not in ran.err
    assert len([*Path("out").glob("**/model.safetensors")]) == 2
    cells = json.loads(cli("report", "out", "--format", "json").out)
    assert {(cell["part"], cell["defense"], cell["n"]) for cell in cells} == {
        ("few", "none", 4),
        ("many", "none", 16),
        ("many", "ddm", 16),
    }


@pytest.mark.parametrize(
    ("parts", "arguments", "message"),
    [
        ({"a": {}, "b": {"defense": "ddmm"}}, ["run"], "ddmm"),
        ({"a": {}, "b": {"defense": "adversarial-training", "set": {"epochs": 1}}}, ["run"], "only from epoch 2"),
        ({"a": {"out": "x"}}, ["run"], "part 'a'"),
        ({"../a": {}}, ["run"], "cannot name a part"),
        ({"models": {}}, ["run"], "cannot name a part"),
        (["a"], ["run"], "needs names"),
        ({"first": {}}, ["run", "--part", "frist"], "first"),
        ({}, ["run", "--part", "a"], "--part needs"),
        ({"a": {}}, ["train", "--out", "model"], "only `advbench run`"),
    ],
)
def test_a_bad_part_is_refused_before_any_part_runs(cli, small, parts, arguments, message):
    ran = cli(*arguments, "--config", write_config(parts, **small), code=2)
    assert message in ran.err and not Path("advbench-results").exists()
