"""A figure or a gate says "robust" only where that was shown."""

import errno
import json
import os
import random
from pathlib import Path

import pytest

import advbench
from advbench.results.gate import Gate
from support import QUIET, as_flags, cell_of, codes, review_rows, sentiment, wrapper_file, write_csv

CHINESE = [
    ("这碗汤很香。", "positive"),
    ("面包闻起来真香。", "positive"),
    ("汤凉了。", "negative"),
    ("面包放了三天了。", "negative"),
]
GERMAN = [
    ("Die Suppe hat uns allen sehr gut geschmeckt", "positive"),
    ("Das Brot war frisch und wirklich gut gebacken", "positive"),
    ("Die Suppe war kalt und hat nach nichts geschmeckt", "negative"),
    ("Das Brot lag schon drei Tage auf dem Tisch", "negative"),
]


def measure(score, dataset, attack="deepwordbug", examples=20, **arguments):
    def model(texts):
        return [[0, score(text)] for text in texts]

    return advbench.run(model=model, dataset=dataset, attack=attack, examples=examples, set=QUIET, **arguments)


def gate(cli, body, rows, *flags, code):
    arguments = {"model": wrapper_file(body), "dataset": write_csv(Path("d.csv"), rows), "set": QUIET}
    attack = () if "--attack" in flags else ("--attack", "deepwordbug")
    return cli("run", *as_flags(arguments), *attack, "--json", *flags, code=code)


def test_an_example_with_nothing_to_try_is_untested(cli):
    ran = gate(cli, "return [0.5 + len(text) / 1000, text.count('香')]", CHINESE, "--fail-under", 0, code=3)
    for cell in json.loads(ran.out):
        assert (cell["cla"], cell["caa"], cell["held"], cell["succ"]) == (100, 0, 0, None)
        assert (cell["outcomes"]["untested"], cell["outcomes"]["survived"], cell["caa_range"]) == (4, 0, [0, 100])
    assert "(untested): 4 of the 4 examples gave the attack nothing to try" in ran.err


def test_an_attack_that_hands_the_text_back_has_tested_nothing(reviews):
    from advbench import plugin

    class Idle(plugin.Attack):
        def run(self, predictor, examples, context):
            return (plugin.Attempt(example, example.texts) for example in examples)

    cells = measure(sentiment, reviews, [Idle, "deepwordbug"])
    assert cell_of(cells, attack="Idle").untested == 20
    assert cell_of(cells).caa == cell_of(cells, attack="deepwordbug").caa and not cell_of(cells).untested


def test_an_english_attack_on_german_texts():
    cells = measure(lambda text: ("gut" in text) - len(text) / 100, GERMAN, "pwws,deepwordbug")
    assert "wrong-language" in codes([cell_of(cells, attack="pwws")]) - codes([cell_of(cells, attack="deepwordbug")])
    assert "is for English" in Gate(0).checks(cells)[0].failures[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("negatives", "code"), [(87, "constant-predictions"), (96, "chance-accuracy"), (100, "one-class")]
)
def test_a_constant_answer_fails_the_gate(cli, negatives, code):
    rows = [(text, "negative" if index < negatives else "positive") for index, (text, _) in enumerate(review_rows(100))]
    ran = gate(cli, "return [1 + len(text) / 100 + sentiment(text) / 100, 0]", rows, "--fail-under", 80, code=3)
    assert json.loads(ran.out)[-1]["caa"] == negatives and f"({code})" in ran.err


@pytest.mark.slow
def test_a_sound_model_passes_the_gate_and_one_that_hides_its_scores_does_not(cli):
    rows = [(text if label == "positive" else text.replace("the", "a", 1), label) for text, label in review_rows(20)]
    truth = "(1 if text.startswith('the') else -1)"
    ran = gate(cli, f"return [0, {truth} * (9 + sentiment(text))]", rows, "--fail-under", 95, code=0)
    assert "The gate passes" in ran.err
    assert "(flat-scores)" in gate(cli, f"return [0, 2.0 * {truth}]", rows, "--fail-under", 95, code=3).err


def test_a_run_of_nothing_but_errors_has_no_success_rate_and_exits_1(cli):
    ran = gate(cli, "assert '[UNK]' not in text\nreturn [0, sentiment(text)]", review_rows(6), code=1)
    assert [(cell["errors"], cell["succ"]) for cell in json.loads(ran.out)] == [(6, None)] * 2
    assert "Every example" in ran.err


def test_success_is_counted_over_known_outcomes(reviews):
    def score(text):
        assert "[UNK]" not in text or sentiment(text) < 0.5
        return sentiment(text)

    cell = cell_of(measure(score, reviews), attack="deepwordbug")
    broken, survived = cell.outcomes["broken"], cell.outcomes["survived"]
    assert cell.errors == 10 and cell.succ == pytest.approx(100 * broken / (broken + survived))


@pytest.mark.slow
def test_three_scores_for_two_labels_are_an_error(reviews):
    from advbench import plugin

    class Widening(plugin.Predictor):
        def logits(self, texts, rng):
            return [[0, sentiment(text[0]), *[9] * any("[UNK]" in other[0] for other in texts)] for text in texts]

    class Wide(plugin.Defense):
        def wrap(self, victim, statistics):
            return Widening()

    cell = cell_of(measure(sentiment, reviews, defense=Wide), "Wide", "deepwordbug", "direct")
    assert cell.outcomes["error"] == 20 and ", 3) for 2 classes" in cell.records[0].error


@pytest.mark.slow
def test_transfer_counts_apart_what_the_control_got_wrong(reviews):
    def score(text):
        return -sentiment(text) if text.startswith("the") and "dull" in text else sentiment(text)

    cells = measure(score, reviews, defense=str.upper, examples=40)
    transfer, wrong = cell_of(cells, "upper", "deepwordbug", "transfer"), cell_of(cells).outcomes["misclassified"]
    assert transfer.untested == wrong > 0 and "nothing-to-replay" in codes([transfer])
    assert transfer.caa_range[1] == pytest.approx(transfer.caa + 100 * wrong / 40)
    assert cell_of(cells, "upper").untested == 0


@pytest.mark.slow
def test_random_answers_raise_the_expected_accuracy_and_not_what_is_held(reviews):
    rng = random.Random(0)

    def brittle(text):
        return sentiment(text) * (1 if len(text) % 2 == 0 or text in clean else -1)

    clean = {text for text, _ in review_rows(400)}
    plain = cell_of(measure(brittle, reviews))
    noisy = cell_of(measure(lambda text: rng.choice([-3, 3]) if rng.random() < 0.5 else brittle(text), reviews))
    assert noisy.caa > plain.caa == plain.held >= noisy.held == 0


@pytest.mark.slow
def test_lopsided_classes_get_their_own_figures_and_each_must_pass():
    rows = [row for row in review_rows(200) if row[1] == "negative"][:40]
    rows += [row for row in review_rows(200) if row[1] == "positive"][:10]
    cells = measure(lambda text: sentiment(text) - 1.05, rows, examples=50)
    cell = cell_of(cells)
    assert {name: (own["n"], own["held"]) for name, own in cell.by_class.items()} == {
        "negative": (40, 100),
        "positive": (10, 0),
    }
    assert cell.held == 80 and "--harmful positive" in {f.code: f.evidence for f in cell.findings}["lopsided-classes"]
    assert "on the class 'positive'" in Gate(75).checks(cells)[0].failures[0]


def test_a_full_disk_gives_one_message_and_loses_nothing(cli, monkeypatch):
    gate(cli, "return [0, sentiment(text)]", review_rows(6), code=0)
    before = advbench.read("advbench-results")

    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    ran = gate(cli, "return [0, sentiment(text)]", review_rows(6), "--attack", "pruthi", code=2)
    assert "No space left" in ran.err.splitlines()[-1] and advbench.read("advbench-results") == before


def test_a_config_that_is_nested_too_deeply(cli):
    Path("deep.yaml").write_text("set: " + "[" * 1000 + "]" * 1000)
    assert "nested too deeply" in cli("run", "--config", "deep.yaml", code=2).err
