"""A gate passes only on what was shown, and a model that cannot be digested is attacked anew."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

import advbench
from advbench import plugin
from advbench.results.gate import Gate
from advbench.results.metrics import sample_needed
from support import QUIET, as_flags, cell_of, changed, codes, review_rows, sentiment, write_csv

BAIT = ["prize", "lottery", "jackpot", "voucher", "casino"]
PLAIN = ["dinner", "meeting", "homework", "garden", "recipe"]
FRAMES = ["your {} is waiting", "ask about the {} today", "look at this {} now", "did you see the {}"]
MESSAGES = [(frame.format(w), label) for frame in FRAMES for ws, label in ((BAIT, "spam"), (PLAIN, "ham")) for w in ws]
FILTERS = f"""
from pathlib import Path

def scored(is_spam):
    def model(texts):
        return [[0, 4 * is_spam(text) - 2 + sum(map(ord, text)) % 97 / 100] for text in texts]
    model.label_names = ["ham", "spam"]
    return model

def has_bait(text):
    return any(word in {BAIT} for word in text.lower().split())

def is_odd(text):
    return any(word not in {" ".join([*PLAIN, *FRAMES]).split()} for word in text.split())

plain = scored(has_bait)
strict = scored(is_odd)
blunt = scored(lambda text: is_odd(text) or "garden" in text)
switched = scored(lambda text: is_odd(text) if Path("switch").read_text() == "on" else has_bait(text))
"""


@pytest.fixture
def gate(cli):
    Path("m.py").write_text(FILTERS)
    flags = as_flags({"dataset": write_csv(Path("d.csv"), MESSAGES), "harmful": "spam", "examples": 10, "set": QUIET})

    def run(models, *more, code):
        names = ",".join(f"m.py:{name}" for name in models.split(","))
        attack = () if "--attack" in more else ("--attack", "typos")
        return cli("run", "--model", names, *flags, *attack, *more, code=code)

    return run


@pytest.mark.slow
def test_a_filter_that_lost_its_protection_fails_in_the_old_folder(gate):
    Path("switch").write_text("on")
    gate("switched", "--fail-under", 50, code=0)
    assert "is attacked anew" in gate("switched", "--fail-under", 50, code=0).err
    Path("switch").write_text("off")
    gate("switched", "--fail-under", 50, code=3)


@pytest.mark.slow
def test_a_lost_protection_also_retires_the_attacks_that_are_not_run_again(gate):
    Path("switch").write_text("on")
    gate("switched", code=0)
    gate("switched", "--attack", "pruthi", code=0)
    assert {cell.attack for cell in advbench.read("advbench-results")} == {"typos", "pruthi", "worst-case"}
    Path("switch").write_text("off")
    assert "has changed" in gate("switched", "--attack", "pruthi", code=0).err
    assert {cell.attack for cell in advbench.read("advbench-results")} == {"pruthi", "worst-case"}


@pytest.mark.slow
@pytest.mark.parametrize(("switch", "code", "said"), [("on", 0, "Reusing 10 stored"), ("off", 3, "has changed")])
def test_an_interrupted_run_resumes_only_if_the_tried_texts_get_the_same_answers(gate, monkeypatch, switch, code, said):
    Path("switch").write_text("on")

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr("advbench.pipeline.schedule.Schedule._cascade", interrupt)
        gate("switched", code=130)
    Path("switch").write_text(switch)
    assert said in gate("switched", "--fail-under", 50, code=code).err


@pytest.mark.slow
def test_a_cleaning_function_that_stopped_cleaning_is_noticed(caplog):
    state = {"is_on": True}

    class Switched(plugin.Defense):
        def clean(self, text):
            return "prize" if state["is_on"] and text not in dict(MESSAGES) else text

    def model(texts):
        return [{"ham": 0, "spam": 4 * any(word in BAIT for word in text.split()) - 2} for text in texts]

    arguments = {"model": model, "dataset": MESSAGES, "harmful": "spam", "examples": 4, "set": QUIET}
    assert cell_of(advbench.run(**arguments, defense=Switched, attack="typos"), "Switched").held == 100
    state["is_on"] = False
    assert cell_of(advbench.run(**arguments, defense=Switched, attack="typos"), "Switched").held == 0


@pytest.mark.parametrize(("percent", "size"), [(100, 1), (50, 10), (10, 10), (2, 50), (0.3, 334), (0, 100)])
def test_the_size_that_a_limit_needs(percent, size):
    assert sample_needed(percent) == size


@pytest.mark.slow
def test_a_sample_too_small_for_the_limit_does_not_pass(gate):
    assert "at least 20 attacked examples" in gate("strict", "--examples", 1, "--fail-under", 95, code=2).err
    assert not Path("advbench-results").exists()
    assert "a limit of 95 needs 20" in gate("strict", "--fail-under", 95, code=3).err
    assert "a limit of 1 needs 100" in gate("strict", "--max-fpr", 1, code=3).err
    gate("strict", "--examples", 20, "--fail-under", 95, "--max-fpr", 5, code=0)


def test_survivors_that_ran_out_of_queries_do_not_pass(gate):
    ran = gate("strict", "--set", "max_queries=12", "--fail-under", 50, "--json", code=3)
    assert json.loads(ran.out)[0]["outcomes"]["out_of_budget"] == 10 and "cut short" in ran.err


def test_replayed_texts_alone_are_refused(gate):
    write_csv(Path("seen.csv"), MESSAGES)
    assert "queries the model" in gate("plain", "--attack", "seen.csv", "--fail-under", 50, code=2).err
    transfer = "--defense", "normalize", "--set", "modes=transfer"
    assert "queries the model" in gate("plain", *transfer, "--fail-under", 50, code=2).err


def test_a_class_that_the_sample_lacks_is_refused(cli):
    Path("m.py").write_text(FILTERS)
    rows = [(f"{text} {n}", label) for n in range(2) for text, label in MESSAGES if label == "ham"] + MESSAGES[:1]
    flags = as_flags({"model": "m.py:strict", "dataset": write_csv(Path("d.csv"), rows), "attack": "typos"})
    # The one spam row stands in the middle of the 41.
    assert "--examples 21 or more" in cli("run", *flags, "--examples", 12, "--fail-under", 50, code=2).err


@pytest.mark.slow
def test_padding_does_not_excuse_flat_scores(reviews):
    def model(texts):
        return [[0, 1] if sentiment(text) > 0 else [1, 0] for text in texts]

    def is_void(attack):
        cells = advbench.run(model=model, dataset=reviews, attack=attack, examples=10, set=QUIET)
        return any("flat-scores" in reason for reason in Gate(0).checks(cells)[0].failures)

    assert is_void("deepwordbug,padding") and not is_void("deepwordbug,typos")


@pytest.mark.slow
def test_a_model_folder_knows_its_training_texts(cli, small):
    training = {key: value for key, value in changed(small, epochs=1).items() if key != "attack"}
    advbench.train(**training, defense="none", out="m")
    write_csv(Path("mixed.csv"), [(text.upper(), label) for text, label in review_rows(400)[:20]])
    write_csv(Path("new.csv"), [(f"{text} and a song", label) for text, label in review_rows(20)])
    assert "train-test-overlap" in codes(advbench.run(model="m", dataset="mixed.csv", attack="pruthi", set=QUIET))
    assert "train-test-overlap" not in codes(advbench.run(model="m", dataset="new.csv", attack="pruthi", set=QUIET))


@pytest.mark.slow
def test_only_the_new_model_can_fail_a_relative_gate(gate):
    gate("plain,strict", "--no-worse", "--fail-under", 50, code=0)
    Path("switch").write_text("off")
    gate("plain,switched", "--no-worse", code=0)
    assert "under typos: it loses 10 examples and gains 0" in gate("strict,plain", "--no-worse", code=3).err
    assert "on harmless texts: it loses 4 examples" in gate("strict,blunt", "--no-worse", code=3).err
    assert "OLD,NEW" in gate("strict", "--no-worse", code=2).err


@pytest.mark.slow
def test_reports_carry_the_verdict_of_the_last_run(gate, cli):
    def report(name, code=0):
        return cli("report", "advbench-results", "--format", name, code=code).out

    gate("strict,plain", "--fail-under", 50, code=3)
    cases = {
        case.get("name"): case.find("failure") for case in ElementTree.fromstring(report("junit")).iter("testcase")
    }
    assert cases["m.py:strict with none"] is None and "under 50" in cases["m.py:plain with none"].text
    assert report("md").startswith("## The gate fails\n\n- m.py:plain with none has an attacked recall of 0.0")
    gate("strict", "--fail-under", 50, code=0)
    assert report("md").startswith("## The gate passes")
    gate("strict", code=0)
    assert "The gate" not in report("md") and not report("junit", code=2)


@pytest.mark.parametrize("attack", ["deepwordbug", "typos"])
def test_a_victims_own_time_out_has_one_outcome(reviews, attack):
    class SlowService(TimeoutError):
        pass

    def model(texts):
        if any(text not in clean for text in texts):
            raise SlowService
        return [[0, sentiment(text)] for text in texts]

    clean = dict(review_rows(400))
    cells = advbench.run(model=model, dataset=reviews, attack=attack, examples=2, set=QUIET)
    assert cells[0].outcomes["timeout"] == 2
