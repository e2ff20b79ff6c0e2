"""Data is read as the model needs it: filters' labels, two columns of text, texts alone, and fine-tuning."""

import json
from pathlib import Path

import numpy as np
import pytest

import advbench
from advbench import InputError
from advbench.config.request import make_request
from advbench.core.settings import DataSettings
from advbench.data.replays import read_replays
from advbench.data.unlabelled import stream_texts
from advbench.pipeline.plan import make_plan
from support import QUIET, cell_of, write_csv

LABELS = ["toxic", "severe_toxic", "threat"]


def scoring(labels, multi_label=False):
    """A model that finds each of its labels where a text has that word."""

    def model(texts):
        low, high = (0.1, 0.9) if multi_label else (-2.0, 3.0)
        return [[high if label in text.split() else low for label in labels] for text in texts]

    model.label_names, model.multi_label = labels, multi_label
    return model


TOXICITY = scoring(LABELS, multi_label=True)


def planned(dataset, model=TOXICITY, examples=100, harmful=None, no_train=False, **settings):
    flags = {"model": model, "dataset": dataset, "attack": "typos", "defense": "none", "examples": examples}
    flags |= {"harmful": harmful, "no_train": no_train, "set": settings}
    return [row.data for row in make_plan(make_request(flags)).rows]


def classes(data):
    splits = data.dataset.train, data.dataset.validation, data.dataset.evaluation
    return {e.texts[0].split(" #")[0]: data.dataset.label_names[e.label] for split in splits for e in split}


def file_of(header, *rows, copies=4):
    rows = [(f"{text} #{number}", *cells) for text, *cells in rows for number in range(copies)]
    return write_csv(Path("a.csv"), rows, header)


@pytest.mark.parametrize(
    ("column", "yes", "no"),
    [
        ("toxic", 1, 0),
        ("Is_Toxic", "TRUE", "FALSE"),
        ("toxic", "yes", "no"),
        ("toxic", 1.0, 0.0),
        ("not_toxic", 0, 1),
        ("safe", 0, 1),
        ("label", "toxic", "not_toxic"),
        ("label", "Toxic", "clean"),
        ("label", "toxic", "other"),
        ("label", True, False),
    ],
)
@pytest.mark.parametrize("labels", [LABELS, ["toxic", "neutral"], ["neutral", "toxic"], ["toxic", "ok", "threat"]])
def test_harmful_rows_are_told_from_harmless_ones_in_any_spelling_and_order(labels, column, yes, no):
    file = file_of(("text", column), ("you fool", yes), ("hello", no))
    (data,) = planned(file, scoring(labels, labels is LABELS), harmful="toxic")
    assert {e.texts[0][:8] for e in data.sample} == {"you fool"} and len(data.harmless) == 4
    assert classes(data)["hello"] in ("none", "neutral", "ok")


@pytest.mark.parametrize(("labels", "column"), [(["nonsense", "fine"], "nonsense"), (["True", "False"], "spam")])
def test_a_yes_is_what_its_column_is_named_for(labels, column):
    (data,) = planned(file_of(("text", column), ("yes", 1), ("no", 0)), scoring(labels), harmful=column)
    assert classes(data) == {"yes": labels[0], "no": labels[1]}


JIGSAW = ("comment_text", "id", "toxic", "Severe Toxic", "threat", "verified")
FLAGS = [("a b toxic", 7, 1, 0, 0, 1), ("a toxic threat", 8, 1, 0, 1, 0), ("a b threat", 9, 0, 0, 1, 1)]
FLAGS += [("a b c", 6, 0, 0, 0, 1), ("a b unscored", 5, -1, -1, -1, 0)]
LISTS = [("a b toxic", ["toxic"]), ("a toxic threat", ["toxic", "threat"]), ("a b threat", ["threat"]), ("a b c", [])]
FILES = {
    "columns": lambda: file_of(JIGSAW, *FLAGS),
    "commas": lambda: file_of(("text", "labels"), *((text, ",".join(tags)) for text, tags in LISTS)),
    "bars": lambda: file_of(("text", "labels"), *((text, " | ".join(tags) or "clean") for text, tags in LISTS)),
    "from pandas": lambda: file_of(("text", "labels"), *LISTS),
    "lists": lambda: [{"text": f"{text} #{n}", "labels": tags} for text, tags in LISTS for n in range(4)],
}


@pytest.mark.parametrize("kind", FILES)
@pytest.mark.parametrize(("harmful", "of_both"), [("threat", "threat"), ("toxic,threat", "toxic"), (None, "toxic")])
def test_a_row_with_any_harmful_label_is_harmful(kind, harmful, of_both):
    (data,) = planned(FILES[kind](), harmful=harmful)
    assert classes(data) == {"a b toxic": "toxic", "a toxic threat": of_both, "a b threat": "threat", "a b c": "none"}


def test_a_sheet_of_short_comments_with_a_total_is_read():
    rows = [(1, "fool", 1, 0), (2, "idiot", 1, 0), (3, "hello", 0, 0), ("Total", "", 2, 0)]
    (data,) = planned(write_csv(Path("a.csv"), rows, ("id", "comment_text", "toxic", "threat")), harmful="toxic")
    assert classes(data) == {"fool": "toxic", "idiot": "toxic", "hello": "none"}


def test_a_filters_figures_on_yes_or_no_columns():
    file = file_of(JIGSAW, *FLAGS, ("a b missed", 4, 1, 0, 0, 0), ("not so toxic", 3, 0, 0, 0, 0))
    cell = cell_of(advbench.run(model=TOXICITY, dataset=file, harmful="toxic", attack="typos", set=QUIET))
    assert (cell.n, cell.harmless) == (12, 12) and (cell.recall, cell.fpr) == pytest.approx((200 / 3, 100 / 3))


@pytest.mark.parametrize("kind", ["columns", "commas"])
def test_several_labels_serve_for_training_and_for_a_model_of_two_unnamed_classes(tiny, kind):
    (trained,) = planned(FILES[kind](), tiny.folder, harmful="threat")
    (finished,) = planned(FILES[kind](), lambda texts: [[0, len(text)] for text in texts], harmful="threat")
    for data in (trained, finished):
        assert {text for text, name in classes(data).items() if name == "threat"} == {"a toxic threat", "a b threat"}
    assert finished.decision.harmful == (1,)


@pytest.mark.parametrize(
    ("header", "rows", "model", "message"),
    [
        (("text", "verified", "pinned"), [("a", 1, 0)], TOXICITY, "label_column=NAME"),
        (("text", "toxic", "threat"), [("a", 1, 0.4)], TOXICITY, "row 2 has '0.4' under 'threat'"),
        (("text", "toxic", "threat"), [("a", 1, 1)], scoring(LABELS), "several labels"),
        (("text", "label"), [("a", 0), ("b", 1)], TOXICITY, "label_map=0:CLASS,1:CLASS"),
        (("text", "label"), [("a", "toxic"), ("b", "rude")], TOXICITY, "label_map=rude:CLASS,toxic:toxic"),
    ],
)
def test_doubtful_labels_are_refused(header, rows, model, message):
    with pytest.raises(InputError, match=message):
        planned(file_of(header, *rows), model)


MAILS = [("spam", "see below", "spam"), ("", "more spam", "spam"), ("lunch", "", "ham"), ("", "", "ham")]
JOINED = {("spam\nsee below",), ("more spam",), ("lunch",)}
PAIRED = {("spam", "see below"), ("", "more spam"), ("lunch", "")}


def mail_texts(model, header=("subject", "body"), **settings):
    file = write_csv(Path("mail.csv"), MAILS, (*header, "label"))
    (data,) = planned(file, model, no_train=True, text_columns=header, **settings)
    return {example.texts for example in data.dataset.evaluation}


def saved(tiny, names, **config):
    import transformers

    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        tiny.folder, id2label=dict(enumerate(names)), **config
    )
    model.save_pretrained("model")
    transformers.AutoTokenizer.from_pretrained(tiny.folder).save_pretrained("model")
    return "model"


def test_a_model_of_one_text_gets_two_columns_joined(tiny):
    def of_pairs(pairs):
        return [[0, len(subject) - len(body)] for subject, body in pairs]

    assert mail_texts(scoring(["ham", "spam"])) == mail_texts(scoring(["ham", "spam"]), ("text1", "text2")) == JOINED
    assert mail_texts(of_pairs) == PAIRED
    assert mail_texts(saved(tiny, ["ham", "spam"])) == JOINED
    assert mail_texts("model", pairs=True) == PAIRED
    assert mail_texts("model", ("premise", "hypothesis")) == {("spam", "see below")}
    assert mail_texts(saved(tiny, ["ham", "spam"], finetuning_task="mrpc")) == PAIRED


def test_joined_columns_are_joined_for_replays_and_predictions_too():
    file = write_csv(Path("mail.csv"), MAILS[:3], ("subject", "body", "label"))
    (data,) = planned(file, scoring(["ham", "spam"]), text_columns="subject,body")
    assert {replay.texts for replay in read_replays(file, data.dataset)} == JOINED
    assert set(stream_texts(file, data.dataset.columns, DataSettings())) == JOINED


TEXTS = ["a toxic remark", "well, so toxic", "a threat to you", "good morning", "see you soon"]


@pytest.mark.parametrize("kind", ["text", "id", "lines", "columns", "ignored"])
def test_a_models_own_answers_stand_in_for_labels(kind):
    Path("a.txt").write_text("\n".join(TEXTS))
    given = {
        "text": write_csv(Path("text.csv"), zip(TEXTS), ("text",)),
        "id": write_csv(Path("id.csv"), enumerate(TEXTS), ("id", "text")),
        "lines": "a.txt",
        "columns": {"text": TEXTS},
        "ignored": write_csv(Path("ignored.csv"), [(text, "threat") for text in TEXTS]),
    }[kind]
    (data,) = planned(given, **({"label_column": "none"} if kind == "ignored" else {}))
    assert classes(data) == dict(zip(TEXTS, ["toxic", "toxic", "threat", "none", "none"], strict=True))
    assert data.stamp["labels"] == "model"


def test_without_labels_each_filter_is_attacked_on_the_texts_that_it_blocks():
    def wary(texts):
        return [[0.6 * ("you" in text), 0.1, 0.1] for text in texts]

    wary.label_names, wary.multi_label = LABELS, True
    first, second = planned({"text": TEXTS}, [TOXICITY, wary], harmful="toxic")
    assert {e.texts[0] for e in first.sample} == set(TEXTS[:2]) and len(first.harmless) == 3
    assert {e.texts[0] for e in second.sample} == {"a threat to you", "see you soon"}
    with pytest.raises(InputError, match="blocks no text"):
        advbench.run(model=wary, dataset={"text": TEXTS}, harmful="toxic", threshold=0.7, attack="typos", set=QUIET)
    assert "labels" not in planned(FILES["commas"]())[0].stamp


@pytest.mark.parametrize("limit", [{"max_fpr": 50}, {"at_fpr": 5}, {"no_worse": True}])
def test_what_turns_on_a_models_mistakes_needs_labels(limit):
    flags = {"model": [TOXICITY, scoring(LABELS)], "dataset": {"text": TEXTS}, "harmful": "toxic", "attack": "typos"}
    with pytest.raises(InputError, match="needs true labels"):
        make_plan(make_request(flags | limit))


def test_only_as_many_texts_are_asked_about_as_the_sample_needs(tiny):
    texts = {"text": [f"{'toxic' if number % 50 == 0 else 'plain'} {number}" for number in range(5000)]}
    few, many = (planned(texts, examples=n, harmful="toxic")[0].dataset.evaluation for n in (3, 100))
    assert (len(few), len(many)) == (1000, 5000) and many[:1000] == few
    with pytest.raises(InputError, match="raise max_calls"):
        planned(texts, max_calls=100)
    with pytest.raises(InputError, match="Training needs"):
        planned(texts, tiny.folder)


def logits(folder, labels=None):
    from advbench.models.classifier import Classifier
    from advbench.models.source import find_model

    classifier = Classifier.load(find_model(folder), 16, labels)
    return classifier.logits([text.tokens for text in classifier.tokenizer.encode([("a good film",), ("dull",)])])


MULTI = {"problem_type": "multi_label_classification"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("names", "config", "written", "expected", "outputs"),
    [
        (["spam", "ham"], {}, ["spam", "ham"], ["spam", "ham"], [0, 1]),
        (["SPAM", "HAM"], {}, ["Spam", "not_spam"], ["SPAM", "HAM"], [0, 1]),
        (["c", "b", "a"], {}, ["c", "a"], ["c", "a"], [0, 2]),
        (["spam", "ham"], {}, ["spam", "ham", "fraud"], ["spam", "ham", "fraud"], [0, 1, None]),
        (["toxic"], {}, ["toxic", "clean"], ["toxic", "not toxic"], [0, None]),
        (["threat", "toxic"], MULTI, ["toxic", "not_toxic"], ["toxic", "none"], [1, None]),
        (["toxic", "threat"], MULTI, ["toxic", "threat"], ["toxic", "threat"], [0, 1]),
    ],
    ids=str,
)
def test_fine_tuning_starts_from_the_scores_that_the_model_gave(tiny, names, config, written, expected, outputs):
    model = saved(tiny, names, **config)
    (data,) = planned(file_of(("text", "label"), *zip(written, written, strict=True)), model)
    assert classes(data) == dict(zip(written, expected, strict=True))
    before, after = logits(model)[:, -len(names) :], logits(model, data.dataset.label_names)
    for name, output in zip(expected, outputs, strict=True):
        score = 0 if output is None else before[:, output]
        assert np.allclose(after[:, data.dataset.label_names.index(name)], score, atol=1e-6) and before.all()


def test_fine_tuning_asks_about_other_names_and_takes_either_answer(tiny):
    model, file = saved(tiny, ["up", "down"]), file_of(("text", "label"), ("a", "fall"), ("b", "rise"))
    with pytest.raises(InputError, match=r"fall:down,rise:up.*new to the model, --set label_map=fall:0,rise:1"):
        planned(file, model)
    assert classes(planned(file, model, label_map="fall:down,rise:up")[0]) == {"a": "down", "b": "up"}
    assert planned(file, model, label_map="fall:1,rise:0")[0].dataset.label_names == ("rise", "fall")
    other = file_of(("text", "label"), *zip("abc", "xyz", strict=True))
    assert planned(other, model)[0].dataset.label_names == ("x", "y", "z")


def test_a_multi_label_model_is_trained_and_saved_with_one_class_for_each_text(tiny):
    file = file_of(("text", "toxic"), ("bad", 1), ("good", 0))
    model, settings = saved(tiny, LABELS, **MULTI), QUIET | {"epochs": 1}
    folder = advbench.train(model=model, dataset=file, defense="none", harmful="toxic", set=settings, out="tuned")
    config = json.loads((folder / "config.json").read_text())
    assert config["id2label"] == {"0": "toxic", "1": "none"} and "multi" not in str(config.get("problem_type"))
