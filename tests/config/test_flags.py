"""A flag is declared once."""

import inspect
import re
from pathlib import Path

import pytest

import advbench
from advbench.config.options import Options, flags_of
from advbench.config.request import make_request
from support import QUIET, review_rows, sentiment


@pytest.mark.parametrize("command", ["run", "train", "tune"])
def test_the_command_and_the_function_follow_the_declaration(cli, command):
    declared = set(flags_of(command))
    shown = {name.replace("-", "_") for name in re.findall(r"(?m)^  --([\w-]+)", cli(command, "--help").out)}
    assert (
        shown - {"json", "help"}
        == declared
        == set(inspect.signature(getattr(advbench, command)).parameters) - {"progress"}
    )


def test_a_keyword_of_another_command_is_a_type_error():
    with pytest.raises(TypeError, match="trials"):
        advbench.run(trials=3)


def test_every_option_is_a_key_of_a_config():
    Path("c.yaml").write_text("at-fpr: 2\nfail_under: 60\ntrials: 3\nspace: {b_m: [0.1, 0.2]}")
    expected = Options(at_fpr=2, fail_under=60, trials=3, space={"b_m": [0.1, 0.2]})
    assert make_request({"config": "c.yaml"}).options == expected


@pytest.mark.slow
def test_python_gets_the_gates_verdict():
    def model(texts):
        return [{"negative": 0, "positive": sentiment(text)} for text in texts]

    results = advbench.run(model=model, dataset=review_rows(10), attack="typos", fail_under=90, set=QUIET)
    assert "which is under 90" in results.checks[0].failures[0]
    assert advbench.read("advbench-results").checks == results.checks


def test_a_list_flag_that_is_repeated_drops_no_value(cli, monkeypatch):
    asked = {}

    def note(**flags):
        asked.update(flags)
        raise advbench.InputError("noted")

    monkeypatch.setattr(advbench, "run", note)
    cli("run", "--attack", "typos", "--attack", "padding,markup", "--model", "a", "--model", "b", code=2)
    assert (asked["attack"], asked["model"]) == ("typos,padding,markup", "a,b")
