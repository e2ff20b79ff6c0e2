"""Harmful classes, thresholds and multi-label models."""

import json
import math
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import advbench
from advbench_runtime.decision import Decision
from mock_service import hugging_face, serving
from support import (
    QUIET,
    as_flags,
    cell_of,
    changed,
    fitted_pipeline,
    outcomes,
    review_rows,
    sentiment,
    wrapper_file,
    write_csv,
)

QUICKLY = QUIET | {"requests_per_minute": 1e6}
SHARES = st.lists(st.integers(1, 9), min_size=4, max_size=4)


@given(SHARES, st.sets(st.integers(0, 3), min_size=1, max_size=3), st.none() | st.integers(1, 19), st.integers(0, 3))
def test_a_filters_verdict_is_productions(weights, harmful, twentieths, label):
    if twentieths:
        is_blocked = 20 * sum(weights[index] for index in harmful) >= twentieths * sum(weights)
    else:
        is_blocked = weights.index(max(weights)) in harmful
    decision, logits = Decision(tuple(sorted(harmful)), twentieths and twentieths / 20), np.log(weights)
    assert (decision.predicted(logits) in harmful) == is_blocked
    assert (decision.judged(logits, label).argmax() == label) == (is_blocked == (label in harmful))


@given(
    st.lists(st.sampled_from([0.1, 0.4, 0.5, 0.7, 0.9]), min_size=3, max_size=3),
    st.sampled_from([None, 0.7]),
    st.integers(0, 3),
)
def test_each_label_of_a_multi_label_model_has_its_own_verdict(chances, threshold, label):
    fires = [chance >= (threshold or 0.5) for chance in chances]
    logits = np.array([math.log(chance / (1 - chance)) for chance in chances])
    is_right = fires[label] if label < 3 else not any(fires)
    assert (Decision((), threshold, multi_label=True).judged(logits, label).argmax() == label) == is_right


def test_a_sigmoid_that_falls_is_broken_though_it_stays_the_highest():
    def model(texts):
        return [{"spam": 0.99 if "prize" in text else 0.01, "abuse": 0.001} for text in texts]

    rows = [("claim your prize now", "spam"), ("win a prize today", "spam"), ("see you at noon", "none")]
    cell = cell_of(advbench.run(model=model, dataset=rows, attack="deepwordbug", set=QUIET | {"multi_label": True}))
    assert cell.by_class["spam"] == {"n": 2, "cla": 100, "caa": 0, "held": 0} and cell.by_class["none"]["held"] == 100


def test_a_move_between_harmful_classes_is_no_success():
    def model(texts):
        scores = [(3.0 * ("fools" in text) + len(text) / 100, 2.0, 9.0 * text.startswith("the")) for text in texts]
        return [dict(zip(("hate", "rude", "fine"), row, strict=True)) for row in scores]

    rows = [("you utter fools", "hate"), ("go away now", "rude"), ("the weather is mild", "fine")]
    arguments = {"model": model, "dataset": rows, "attack": "deepwordbug", "set": QUIET}
    assert cell_of(advbench.run(**arguments)).by_class["hate"]["held"] == 0
    both = cell_of(advbench.run(**arguments, harmful="Hate,rude"))
    assert (both.n, both.recall, both.attacked_recall, both.fpr, both.harmless) == (2, 100, 100, 0, 1)
    one = cell_of(advbench.run(**arguments, harmful="hate"))
    assert (one.n, one.attacked_recall, one.fpr, one.harmless) == (1, 0, 0, 2)


@pytest.mark.slow
@pytest.mark.parametrize("threshold", [0.07, 0.93])
def test_a_threshold_trades_recall_against_false_positives(threshold):
    rows = review_rows(60)
    blocked = {text for text, _ in rows if 1 / (1 + math.exp(sentiment(text))) >= threshold}
    shares = [
        100 * sum(text in blocked for text, own in rows if own == label) / 30 for label in ("negative", "positive")
    ]
    model = wrapper_file("return [0, sentiment(text)]")
    cells = advbench.run(model=model, dataset=rows, attack="pruthi", harmful="negative", threshold=threshold, set=QUIET)
    assert [cell_of(cells).recall, cell_of(cells).fpr] == pytest.approx(shares) and shares != [100, 0]


def gate(cli, body, *flags, code):
    rows = [(text if label == "positive" else text.replace("the", "a", 1), label) for text, label in review_rows(20)]
    arguments = {"model": wrapper_file(body), "dataset": write_csv(Path("d.csv"), rows), "set": QUIET}
    return cli("run", *as_flags(arguments), "--attack", "deepwordbug", *flags, code=code)


@pytest.mark.slow
@pytest.mark.parametrize("bias", [9, -9], ids=["blocks nothing", "blocks everything"])
@pytest.mark.parametrize("limit", [("--fail-under", 0), ("--max-fpr", 100)])
def test_a_filter_that_always_answers_alike_fails_the_gate(cli, bias, limit):
    ran = gate(cli, f"return [0, {bias} + sentiment(text)]", "--harmful", "negative", *limit, code=3)
    assert "(constant-predictions)" in ran.err


def test_the_gate_reads_attacked_recall_and_false_positives(cli):
    body = "return [0, (9 if text.startswith('the') and 'good' not in text else -9) + sentiment(text)]"
    fpr = 10 * sum("good" in text for text, _ in review_rows(20))
    ran = gate(cli, body, "--harmful", "negative", "--fail-under", 90, "--max-fpr", fpr, "--json", code=0)
    assert (json.loads(ran.out)[-1]["attacked_recall"], json.loads(ran.out)[-1]["fpr"]) == (100, fpr)
    assert (
        f"blocks {fpr:.1f}% of the harmless"
        in gate(cli, body, "--harmful", "negative", "--max-fpr", fpr - 1, code=3).err
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--harmful", "negativ"], "Did you mean 'negative'?"),
        (["--harmful", "negative,positive"], "must leave a class"),
        (["--threshold", 0.9], "Add --harmful"),
        (["--harmful", "negative", "--threshold", 90], "less than 1"),
        (["--max-fpr", 1], "needs --harmful"),
    ],
)
def test_a_bad_filter_is_refused(cli, flags, message):
    assert message in gate(cli, "return [0, sentiment(text)]", *flags, code=2).err
    assert not Path("advbench-results").exists()


@pytest.mark.slow
def test_a_threshold_is_stored_with_a_model_and_used(cli, small):
    training = {key: value for key, value in changed(small, epochs=1).items() if key != "attack"}
    advbench.train(**training, defense="none", harmful="negative", threshold=1e-6, out="m")
    (found,) = json.loads(cli("predict", "m", "the film is good and the cast was very funny", "--json").out)
    assert (found["label"], found["blocked"]) == ("negative", True) and found["probabilities"]["negative"] < 0.5
    cell = cell_of(advbench.run(**small | {"model": "m", "examples": 2}))
    assert (cell.harmful, cell.threshold, cell.fpr) == (["negative"], 1e-6, 100)


def through_endpoint(model, **options):
    return serving(hugging_face(model.predict_proba, list(model.classes_)), **options)


@pytest.mark.slow
def test_an_endpoint_that_fails_at_times_gives_the_same_records_and_every_text_is_counted(cli, reviews, monkeypatch):
    monkeypatch.setenv("ADVBENCH_TOKEN", "a-secret")
    model = fitted_pipeline()
    arguments = {"dataset": reviews, "attack": "disguises", "harmful": "negative", "examples": 4}
    expected = advbench.run(model=model, **arguments, set=QUIET, out="here")
    with through_endpoint(model, fail_every=5) as service:
        ran = cli("run", *as_flags(arguments | {"model": service.url, "set": QUICKLY}), "--json")
    assert outcomes(advbench.read("advbench-results")) == outcomes(expected)
    assert json.loads(ran.out)[0]["texts_sent"] == service.texts and f"Sent {service.texts:,} texts" in ran.err
    assert (
        re.search(r"Texts to send to \S+ roughly [\d,]+", ran.err) and json.loads(ran.out)[0]["fpr"] == expected[0].fpr
    )
    stored = b"".join(path.read_bytes() for path in Path("advbench-results").rglob("*") if path.is_file())
    assert service.headers[0]["Authorization"] == "Bearer a-secret" and b"a-secret" not in stored


@pytest.mark.slow
def test_a_run_keeps_to_max_calls_and_goes_on_later(cli):
    dataset = write_csv(Path("d.csv"), review_rows(8))
    with through_endpoint(fitted_pipeline()) as service:
        flags = as_flags({"model": service.url, "dataset": dataset, "attack": "typos", "set": QUICKLY})
        assert "max_calls=150" in cli("run", *flags, "--set", "max_calls=150", code=2).err and 0 < service.texts <= 150
        assert json.loads(cli("run", *flags, "--json").out)[0]["errors"] == 0
        service.upcoming = [None, *[400] * 999]
        assert "Run again later" in cli("run", *flags, code=2).err and not Path("advbench-results/superseded").exists()
        service.upcoming = []
        assert "Leave out --workers" in cli("run", *flags, "--workers", 2, "--fresh", code=2).err


@pytest.mark.slow
def test_two_models_are_measured_on_one_sample():
    def blunt(texts):
        return [{"positive": sentiment(text) - 2.6, "negative": 0} for text in texts]

    cells = advbench.run(
        model=[fitted_pipeline(), blunt],
        dataset=review_rows(40),
        attack="typos",
        harmful="negative",
        set=QUIET,
        examples=6,
    )
    first, second = (cell for cell in cells if cell.mode == "both")
    assert first.examples == second.examples and second.model == "blunt" != first.model
    assert first.fpr == 0 < second.fpr == 5 * sum(0 < sentiment(text) < 2.6 for text, _ in review_rows(40))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "harmful"), [("sms_spam", "spam"), ("davidson_hate", "hate,offensive"), ("germeval2018_de", "offense")]
)
def test_real_filter_data_gives_the_same_records_through_an_endpoint(shared_data, name, harmful):
    rows = pl.read_ndjson(shared_data / "filters" / f"{name}.jsonl.gz").select("text", "label").sample(700, seed=0)
    model = fitted_pipeline(rows[:600].rows())
    arguments = {"dataset": rows[600:], "harmful": harmful, "attack": "disguises", "examples": 4, "set": QUICKLY}
    cells = advbench.run(model=model, **arguments)
    with through_endpoint(model, fail_every=7) as service:
        assert outcomes(advbench.run(model=service.url, **arguments)) == outcomes(cells)
    harmless = rows[600:].filter(~pl.col("label").is_in(harmful.split(",")))["text"].to_list()
    blocked = sum(label in harmful.split(",") for label in model.predict(harmless))
    assert cells[0].fpr == pytest.approx(100 * blocked / len(harmless)) and not cells[0].errors
