import json
import re
import shlex
from itertools import combinations
from pathlib import Path

import pytest
import yaml

from advbench import InputError
from advbench.core.settings import DataSettings
from advbench.data.load import load_dataset
from advbench.data.matching import label_position, match_labels
from advbench.data.replays import read_replays
from support import write_csv

TWO, THREE = ["LABEL_0", "LABEL_1"], ["LABEL_0", "LABEL_1", "LABEL_2"]
POLAR, SCALE = ["negative", "positive"], ["negative", "neutral", "positive"]
STARS = ["1 star", "2 stars", "3 stars", "4 stars", "5 stars"]


def rows_of(labels, each=3):
    return [(f"{label}|text {number}", label) for label in labels for number in range(each)]


def load(rows, model=None, **settings):
    path = write_csv(Path("a.csv"), rows)
    data = load_dataset(str(path), None, None, DataSettings(**settings), for_training=model is None)
    return data if model is None else match_labels(data, model)


def classes(data):
    """Each label as the file wrote it, and its class."""
    return {e.texts[0].partition("|")[0]: e.label for e in [*data.train, *data.validation, *data.evaluation]}


def mends(error):
    """Each label_map that a message proposes, as a shell would pass it on."""
    found = [
        shlex.split(flag)[0].partition("=")[2] for flag in re.findall(r"--set ('[^']*'|label_map=\S+)", str(error))
    ]
    found += [yaml.safe_load(config)["set"]["label_map"] for config in re.findall(r"`(set: .*?)`", str(error))]
    assert found
    return found


def question(*arguments, **settings):
    with pytest.raises(InputError) as raised:
        load(*arguments, **settings)
    return mends(raised.value)


@pytest.mark.parametrize(
    ("model", "expected", "is_said"),
    [
        ([-1, 0, 1], {-1: 0, 0: 1, 1: 2}, False),
        ([1, -1], {-1: 1, 1: 0}, False),
        (["-1.0", "1.0"], {-1: 0}, False),
        (POLAR, {-1: 0, 1: 1}, False),
        (["POSITIVE", "NEGATIVE"], {-1: 1, 1: 0}, False),
        (["not_toxic", "toxic"], {-1: 0, 1: 1}, False),
        (SCALE, {-1: 0, 0: 1, 1: 2}, False),
        (SCALE, {-1: 0, 1: 2}, True),
        (TWO, {-1: 0, 1: 1}, True),
        (TWO, {0: 0, 1: 1}, False),
        (TWO, {1: 0, 2: 1}, True),
        (TWO, {0: 0, 4: 1}, True),
        (TWO, {1: 1}, True),
        (THREE, {1: 0, 3: 2}, True),
        (THREE, {0: 0, 2: 2}, True),
        (THREE, {1: 0, 2: 1, "3+": 2}, True),
        (STARS, {1: 0, 2: 1, 4: 3}, True),
        (STARS, {0: 0, 1: 1, 2: 2, 3: 3, 4: 4}, False),
        (["1", "2", "3"], {1: 0, 2: 1}, False),
        (["LABEL_1", "LABEL_2", "LABEL_3"], {1: 0, 2: 1}, True),
        (TWO, {False: 0, True: 1}, True),
        (TWO, {True: 1}, True),
        (["True", "False"], {0: 1, 1: 0}, False),
        (["positive", "negative"], {False: 1, True: 0}, False),
        (TWO, {"ham": 0, "spam": 1}, True),
        (THREE, {"negative": 0, "neutral": 1, "positive": 2}, True),
        (["POSITIVE", "NEGATIVE"], {"neg": 1, "pos": 0}, False),
        (["toxic", "non-toxic"], {"not_toxic": 1, "toxic": 0}, False),
        (["spam", "ham"], {"not spam": 1, "is_spam": 0}, False),
        (["spam", "ham"], {"legit": 1, "phishing": 0}, True),
        (["ok", "very bad"], {False: 0, True: 1}, True),
        ([1, -1], {"negative": 1, "positive": 0}, False),
        (["spam", "abuse", "none"], {"Spam": 0, "none": 2}, False),
    ],
    ids=str,
)
def test_a_finished_models_names_decide_and_a_likely_reading_is_said(caplog, model, expected, is_said):
    data = load(rows_of(expected), model)
    assert classes(data) == {str(label): place for label, place in expected.items()}
    assert len(set(data.label_names)) == len(model)
    assert ("are read as the model's" in caplog.text) == is_said


@pytest.mark.parametrize(
    ("model", "labels", "readings"),
    [
        (THREE, [1, 2], [[1, 2], [0, 1], [0, 2]]),
        (["World", "Sports", "Business", "Sci/Tech"], [1, 2, 3], [[1, 2, 3], [0, 1, 2]]),
        (THREE, [2, 3], [[1, 2], [0, 2]]),
        (SCALE, [0, 1], [[0, 1], [0, 2]]),
        (THREE, [-1, 0, 1], [[None, 0, 1], [0, 1, 2]]),
        (POLAR, [-1, 0, 1], [[None, 0, 1], [0, None, 1]]),
        (POLAR, [-1], [[0]]),
        (["spam", "ham"], [-1, 1], [[None, 1], [None, 0], [0, 1], [1, 0]]),
        (["spam", "ham"], [0, 1], [[0, 1], [1, 0]]),
        (POLAR[::-1], [0, 1], [[0, 1], [1, 0]]),
        (["fine", "very bad"], [False, True], [[0, 1], [1, 0]]),
        (["a: b", "c, d"], ["x", "y"], [[0, 1], [1, 0]]),
        (POLAR, ["good, really", "bad"], [[1, 0], [0, 1]]),
        (TWO, ["hate", "normal"], [[0, 1], [1, 0]]),
    ],
    ids=str,
)
def test_labels_that_could_mean_two_things_get_a_question_whose_answers_work(model, labels, readings):
    answered = [classes(load(rows_of(labels), model, label_map=mend)) for mend in question(rows_of(labels), model)]
    assert [[found.get(str(label)) for label in labels] for found in answered] == readings


@pytest.mark.slow
@pytest.mark.parametrize("model", [TWO, THREE, POLAR[::-1], SCALE, ["1", "2"], ["0", "1", "2"], STARS], ids=str)
def test_any_numbers_are_read_without_merging_classes_or_have_a_mend_that_works(model):
    for labels in (labels for size in (1, 2, 3, 4) for labels in combinations(range(-2, 5), size)):
        try:
            found = classes(load(rows_of(labels, 1), model))
        except InputError as error:
            filled = [mend.replace("CLASS", model[0]) for mend in mends(error)]
            assert all(load(rows_of(labels, 1), model, label_map=mend).evaluation for mend in filled)
        else:
            assert len(set(found.values())) == len(found) >= len(set(labels) - {-1})


def test_advice_leaves_open_what_only_the_order_would_say():
    assert question(rows_of(["positive", "mixed", "other"]), POLAR) == ["mixed:CLASS,other:CLASS,positive:positive"]
    assert question(rows_of(["phishing", "spam"]), ["ham", "spam"]) == ["phishing:CLASS,spam:spam"]
    assert question(rows_of("abc"), THREE) == ["a:CLASS,b:CLASS,c:CLASS"]


def test_an_answer_may_be_in_numbers_and_a_second_question_is_in_the_files_own_labels():
    assert classes(load(rows_of([1, 2]), THREE, label_map="1:1,2:2")) == {"1": 1, "2": 2}
    (mend,) = question(rows_of(["a", "b"]), POLAR, label_map="a:nagative,b:positive")
    assert mend == "a:negative,b:positive"


@pytest.mark.parametrize(("model", "labels"), [(TWO, [0, 1]), (THREE, [0, 1, 2]), (POLAR, POLAR), (None, [0, 1, 2])])
def test_unlabelled_rows_leave_the_data_as_it_is_without_them(caplog, model, labels):
    rows = rows_of(labels)
    with_them = load([(rows[0][0], -1), *rows], model)
    assert "Left out 1 rows" in caplog.text
    without = load(rows, model)
    for name in ("train", "evaluation", "label_names", "label_indices"):
        assert getattr(with_them, name) == getattr(without, name)


@pytest.mark.parametrize("for_training", [True, False])
def test_a_split_of_hidden_labels_is_not_reported_on(for_training):
    Path("glue").mkdir()
    for split, labels in {"train": [0, 1], "dev": [0, 1], "test": [-1]}.items():
        write_csv(Path(f"glue/{split}.csv"), rows_of(labels))
    data = load_dataset("glue", None, None, DataSettings(), for_training=for_training)
    assert (data.evaluation_split, data.label_names) == ("validation", ("0", "1"))


@pytest.mark.parametrize(
    "labels",
    [[-1, 1], [-2, -1, 0, 1, 2], [1, 2, 10], [0, 2], ["false", "true"], [1, 2, "3+"], ["<1", 1, "2-9", 10]],
    ids=str,
)
def test_training_keeps_every_class_in_its_order(labels):
    data = load(rows_of(labels[::-1]))
    assert data.label_names == tuple(map(str, labels))
    assert classes(data) == {str(label): place for place, label in enumerate(labels)}


@pytest.mark.parametrize(
    ("labels", "answers"),
    [([-1, 0, 1], [("-1", "0", "1"), ("0", "1")]), ([1, 2, "other"], [("1", "2", "other"), ("1", "2")])],
)
def test_training_asks_about_an_odd_label(labels, answers):
    assert [load(rows_of(labels), label_map=mend).label_names for mend in question(rows_of(labels))] == answers


def test_a_class_that_training_lacks_can_be_left_out():
    Path("d").mkdir()
    write_csv(Path("d/train.csv"), rows_of("ab"))
    write_csv(Path("d/test.csv"), rows_of("abc"))
    with pytest.raises(InputError, match="row 8 has the label 'c'") as raised:
        load_dataset("d", None, None, DataSettings())
    assert len(load_dataset("d", None, None, DataSettings(label_map=mends(raised.value)[0])).evaluation) == 6


def named(name, labels, model=None, **settings):
    Path(name).mkdir(exist_ok=True)
    columns = ("premise", "hypothesis") if name == "mnli" else ("text",)
    for split in ("train", "validation", "test"):
        rows = [dict.fromkeys(columns, text) | {"label": label} for text, label in rows_of(labels)]
        Path(f"{name}/{split}.json").write_text(json.dumps(rows))
    data = load_dataset(name, Path(), None, DataSettings(**settings), for_training=model is None)
    return data if model is None else match_labels(data, model)


def test_the_order_of_an_unnamed_inference_model_is_asked_for():
    with pytest.raises(InputError) as raised:
        named("mnli", [0, 1, 2], THREE)
    hub, textattack = (named("mnli", [0, 1, 2], THREE, label_map=mend) for mend in mends(raised.value))
    assert (hub.label_names, classes(hub)) == (("entailment", "neutral", "contradiction"), {"0": 0, "1": 1, "2": 2})
    assert textattack.label_names == ("contradiction", "entailment", "neutral")
    assert classes(textattack) == classes(named("mnli", [0, 1, 2], THREE, label_map="0:1,1:2,2:0"))
    assert classes(textattack) == {"0": 1, "1": 2, "2": 0}
    assert read_replays([{"premise": "a", "hypothesis": "b", "label": 0}], textattack)[0].label == 1


def test_label_map_applies_to_a_named_data_set():
    assert classes(named("mr", [0, 1], ["POS", "NEG"])) == {"0": 1, "1": 0}
    assert classes(named("mr", [0, 1], ["up", "down"], label_map="negative:down,positive:up")) == {"0": 1, "1": 0}
    assert classes(named("mr", [0, 1], label_map="negative:positive,positive:negative")) == {"0": 1, "1": 0}
    merged = named("mnli", [0, 1, 2], label_map="neutral:other,contradiction:other")
    assert (merged.label_names, classes(merged)) == (("entailment", "other"), {"0": 0, "1": 1, "2": 1})
    assert named("ag_news", range(4), label_map="sports:").label_names == ("World", "Business", "Sci/Tech")


def test_a_copy_of_a_named_data_set_that_counts_from_one_has_a_mend():
    with pytest.raises(InputError, match="has the label '4'") as raised:
        named("ag_news", [1, 2, 3, 4])
    data = named("ag_news", [1, 2, 3, 4], label_map=mends(raised.value)[0])
    assert data.label_names == ("World", "Sports", "Business", "Sci/Tech")
    assert classes(data) == {"1": 0, "2": 1, "3": 2, "4": 3}


def test_a_flag_may_write_a_label_as_the_file_or_the_model_does():
    data = load(rows_of(["junk"]), ["Spam", "Ham"], label_map="junk:spam")
    assert [label_position(data, written) for written in ("JUNK", "spam", " ham ")] == [0, 0, 1]
    data = load(rows_of([1, 2]), TWO)
    assert [label_position(data, written) for written in ("1", "2.0", "label_1")] == [0, 1, 1]
    with pytest.raises(InputError, match="Did you mean 'spam'"):
        label_position(load(rows_of(["spam", "ok"])), "Spamm")
    with pytest.raises(InputError, match="one class in the file and another"):
        label_position(load(rows_of([1, 2]), label_map="1:0,2:1"), "1")
