import csv
import gzip
import io
import json
import re
from collections import Counter
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from advbench import InputError
from advbench.core.settings import DataSettings
from advbench.core.types import Dataset
from advbench.data import opening
from advbench.data.load import load_dataset
from advbench.data.matching import match_labels
from advbench.data.splits import hold_out, make_examples, stratified_sample, with_validation
from advbench.data.unlabelled import stream_texts
from support import review_rows, write_csv

ROWS = [('a "fine", long; film', "1"), ("naïve\nplot", "0"), ("=1+1", "1"), ("007", "0"), ("café", "1")]


def read(path, **settings):
    data = load_dataset(str(path), None, None, DataSettings(**settings), for_training=False)
    return sorted((example.texts[0], data.label_names[example.label]) for example in data.evaluation)


def delimited(rows, header=("text", "label"), **dialect):
    output = io.StringIO()
    csv.writer(output, **dialect).writerows([header, *rows])
    return output.getvalue()


def workbook():
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in [["Reviews"], [], ["Text", "Label"], *((text, float(label)) for text, label in ROWS)]:
        book.active.append(row)
    book.active["A6"].data_type = "s"
    book.save(content)
    return content.getvalue()


def parquet():
    content = io.BytesIO()
    pl.DataFrame(ROWS, schema=["text", "label"], orient="row").write_parquet(content)
    return content.getvalue()


OBJECTS = [{"text": text, "label": int(label)} for text, label in ROWS]
FILES = {
    "fenced.csv": f"```csv\n{delimited(ROWS)}```\n".encode(),
    "plain.csv": delimited(ROWS).encode(),
    "semicolons.csv": delimited(ROWS, delimiter=";").encode("utf-8-sig"),
    "windows.csv": delimited(ROWS).encode("windows-1252"),
    "wide.tsv": delimited(ROWS, delimiter="\t").encode("utf-16"),
    "titled.csv": ("Reviews, 2024\n\n" + delimited(ROWS, (" Text ", "LABEL")) + ",\n\n").encode(),
    "floats.csv": delimited([(text, f" {label}.0") for text, label in ROWS]).encode(),
    "exponents.csv": delimited([(text, f"{int(label):.18e}") for text, label in ROWS]).encode(),
    "spaced.csv": ("label, text\n" + "".join(f"{label}, {delimited([], [text])}" for text, label in ROWS)).encode(),
    "list.jsonl": json.dumps(OBJECTS, indent=1).encode(),
    "other-names.csv": delimited([(i, *row) for i, row in enumerate(ROWS)], ("id", "review", "sentiment")).encode(),
    "packed.csv.gz": gzip.compress(delimited(ROWS).encode()),
    "list.json": json.dumps(OBJECTS).encode(),
    "lines.jsonl": "\r\n".join(map(json.dumps, OBJECTS)).encode(),
    "table.parquet": parquet(),
    "book.xlsx": workbook(),
}


@pytest.mark.parametrize("name", FILES)
def test_an_ordinary_file_reads_as_a_clean_one(name):
    Path(name).write_bytes(FILES[name])
    assert read(name) == sorted(ROWS)
    assert list(stream_texts(Path(name), ["text"], DataSettings())) == [(text,) for text, _ in ROWS]


def test_spellings_of_one_label_are_one_class_and_a_stray_nul_is_text():
    texts = [f"review number {number} of this rather long film" for number in range(3)] + ["it was padded\0"]
    write_csv(Path("odd.csv"), zip(texts, ["Good", "good.", "ｇｏｏｄ", "bad"], strict=True))
    assert read("odd.csv") == sorted(zip(texts, ["good", "good", "good", "bad"], strict=True))


def test_class_names_that_end_in_a_full_stop_match_the_models():
    data = Dataset("named", ("text",), ("Misc.", "News"), [], [], make_examples([(("a",), 0)]), "test")
    assert match_labels(data, ["News", "Misc."]).evaluation[0].label == 1


def test_composed_and_decomposed_accents_give_one_id():
    assert make_examples([(("caf\u00e9",), 0)])[0].id == make_examples([(("cafe\u0301",), 0)])[0].id


TEXTS = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1).filter(str.strip)


@given(st.lists(st.tuples(TEXTS, st.sampled_from(["0", "1"])), min_size=1, max_size=8), st.sampled_from(",;\t|"))
def test_any_text_comes_back_exactly(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(delimited(rows, delimiter=separator).encode())
    assert read(path) == sorted(rows)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "text,label\nfine,1\nwell, not so,0\n", "row 3 has more cells"),
        ("a.csv", 'text,label\nfine,1\n"open,0\n', "row 3 has unbalanced quotes"),
        ("a.csv", "text,label\nfine,1\ndull,0.5\n", "row 3 has the label '0.5'"),
        ("a.csv", "text,label\nfine,1\ngood,1\ndull,neg\n", "row 4 has 'neg'"),
        ("a.csv", "a fine film here,1\na dull film here,0\na good one too,1\n", "no header"),
        ("a.csv", "text,stars,year\nfine,1,2020\n", "label_column=NAME"),
        ("a.jsonl", '{"text": "a", "label": 1}\n{"text"\n', "row 2 is not JSON"),
        ("a.parquet", "text", "not a whole Parquet"),
        ("a.xlsx", "text", "not a whole xlsx"),
        ("a.doc", "text", "Cannot tell the format"),
        ("a.csv", "text,label\n" + "x" * 1_000_001 + ",1\n", "row 2 has a text of over 1,000,000"),
    ],
    ids=range(11),
)
def test_a_doubtful_file_is_refused_with_its_row(name, content, message):
    Path(name).write_text(content)
    with pytest.raises(InputError, match=re.escape(message)):
        read(name)


def test_a_file_past_the_limit_is_refused_even_if_it_is_small_when_packed(monkeypatch):
    monkeypatch.setattr(opening, "MAX_FILE_BYTES", 1000)
    Path("a.csv.gz").write_bytes(gzip.compress(b"text,label\n" + b"a,1\n" * 1000))
    with pytest.raises(InputError, match="holds more than"):
        read("a.csv.gz")


def test_empty_and_unlabelled_rows_are_counted(caplog):
    assert read(write_csv(Path("a.csv"), [("fine", 1), (" ", 0), ("hm", "N/A"), ("eh", "")])) == [("fine", "1")]
    assert (
        "2 rows with no label" in caplog.text and "1 rows with an empty text; the first is a.csv, row 3" in caplog.text
    )


def test_a_sheets_total_and_error_cells_are_no_classes(caplog):
    rows = [("fine", 1), ("total", 1), ("dull", 0), ("hm", "#DIV/0!"), ("Total", 2)]
    assert read(write_csv(Path("a.csv"), rows)) == [("dull", "0"), ("fine", "1"), ("total", "1")]
    assert "a sheet's total; the first is a.csv, row 6" in caplog.text


def test_labels_follow_the_models_names():
    data = load_dataset(
        str(write_csv(Path("a.csv"), [("x", "Bad"), ("y", "good")])), None, None, DataSettings(), for_training=False
    )
    assert {e.texts[0]: e.label for e in match_labels(data, ["GOOD", "BAD"]).evaluation} == {"x": 1, "y": 0}
    with pytest.raises(InputError, match="label_map"):
        match_labels(data, ["POSITIVE", "NEGATIVE"])
    assert read("a.csv", label_map="bad:NEGATIVE,good:POSITIVE") == [("x", "negative"), ("y", "positive")]


def test_a_split_is_stratified_and_keeps_repeats_together():
    rows = [((text,), int(label == "positive")) for text, label in review_rows(200)]
    splits = hold_out(make_examples([*rows, *(((text.upper(),), label) for (text,), label in rows)]), parts=2)
    assert [Counter(example.label for example in split) for split in splits] == [{0: n, 1: n} for n in (160, 20, 20)]
    assert sum(len({example.texts[0].lower() for example in split}) for split in splits) == 200


@pytest.mark.parametrize(
    ("train", "evaluation", "sizes"), [(0, 60, [0, 20, 40]), (90, 60, [60, 30, 60]), (90, 300, [90, 100, 200])]
)
def test_a_third_is_held_out_for_validation_and_not_reported_on(train, evaluation, sizes):
    def examples(name, count):
        return make_examples(((f"{name} {index // 2}",), int(index < count / 5)) for index in range(count))

    data = Dataset("a", ("text",), ("ham", "spam"), examples("seen", train), [], examples("new", evaluation), "test")
    data = with_validation(data)
    assert [len(split) for split in (data.train, data.validation, data.evaluation)] == sizes
    assert sum(example.label for example in data.validation) == sizes[1] / 5
    assert {e.texts for e in data.validation}.isdisjoint(e.texts for e in data.train + data.evaluation)
    assert with_validation(data) is data


def test_a_sample_is_stratified_nested_and_free_of_row_order():
    examples = make_examples(((f"text {index}",), int(index < 25)) for index in range(100))
    sample = stratified_sample(examples, 20, 0)
    assert Counter(example.label for example in sample) == {0: 15, 1: 5}
    assert stratified_sample(examples[::-1], 40, 0)[:20] == sample != stratified_sample(examples, 20, 1)


def test_a_datasets_folder_keeps_its_class_names():
    import datasets

    rows = datasets.Dataset.from_dict({"text": ["a", "b"], "label": [1, 0]})
    datasets.DatasetDict(test=rows.cast_column("label", datasets.ClassLabel(names=["no", "yes"]))).save_to_disk("saved")
    assert read("saved") == [("a", "yes"), ("b", "no")]


def test_the_default_data():
    data = load_dataset("rt-sentences", None, None, DataSettings())
    splits = data.train, data.validation, data.evaluation
    assert [len(split) for split in splits] == [6826, 852, 852]
    assert len({example.texts for split in splits for example in split}) == 8530


@pytest.mark.parametrize(("name", "sizes"), [("sst2", [6920, 872, 1821]), ("rte", [2241, 249, 277])])
def test_named_splits(shared_data, name, sizes):
    data = load_dataset(name, shared_data, None, DataSettings())
    assert [len(split) for split in (data.train, data.validation, data.evaluation)] == sizes


def test_an_unreachable_hub_names_data_dir(monkeypatch):
    import datasets
    import huggingface_hub

    def refuse(*_, **__):
        raise ConnectionError("no route")

    monkeypatch.setattr(huggingface_hub.HfApi, "dataset_info", refuse)
    monkeypatch.setattr(datasets, "load_dataset", refuse)
    with pytest.raises(InputError, match="--data-dir"):
        load_dataset("ag_news", None, None, DataSettings())
