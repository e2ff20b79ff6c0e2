import json
import tracemalloc
import zipfile
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from advbench import InputError
from advbench.core.settings import DataSettings
from advbench.data import opening, table
from advbench.data.load import load_dataset
from advbench.data.matching import match_labels
from advbench.data.objects import name_of
from advbench.data.unlabelled import stream_texts

TEXTS = [
    'a "fine", long; film',
    "the naïve\nplot of it",
    "007",
    "café 😊 and a bun",
    "it was 2024-01-02",
    "so very dull",
]
LABELS = ["good", "bad", "bad", "good", "good", "bad"]
ROWS = list(zip(TEXTS, LABELS, strict=True))
NUMBERS = [int(label == "good") for label in LABELS]


def frame(**options):
    return pd.DataFrame({"text": TEXTS, "label": LABELS}, **options)


def polars():
    return pl.DataFrame({"text": TEXTS, "label": LABELS})


def encoded(names=("good", "bad")):
    rows = datasets.Dataset.from_dict({"text": TEXTS, "label": [names.index(label) for label in LABELS]})
    return rows.cast_column("label", datasets.ClassLabel(names=list(names)))


def load(name="data", given=None, for_training=False, **settings):
    return load_dataset(str(name), None, None, DataSettings(**settings), for_training=for_training, given=given)


def shown(data):
    return sorted((*example.texts, data.label_names[example.label]) for example in data.evaluation)


def streamed(path, **settings):
    return [text for (text,) in stream_texts(Path(path), ["text"], DataSettings(**settings))]


ORIENTS = ("columns", "index", "split", "table", "records", "values")
PACKINGS = ("gz", "bz2", "xz", "zip", "tar", "tar.gz", "tar.xz")
WRITERS = {
    **{f"{how}.json": lambda path, how=how: frame().to_json(path, orient=how) for how in ORIENTS},
    **{
        f"keyed-{how}.json": lambda p, how=how: frame(index=list("fedcba")).to_json(p, orient=how, indent=1)
        for how in ORIENTS
    },
    **{f"a.csv.{ending}": lambda path: frame().to_csv(path) for ending in PACKINGS},
    "other-names.json": lambda path: frame().set_axis(["utterance", "verdict"], axis=1).to_json(path, orient="index"),
    "lines.json.bz2": lambda path: frame().to_json(path, orient="records", lines=True),
    "a.tsv.zip": lambda path: frame().to_csv(path, sep="\t", encoding="utf-16"),
    "a.csv.zst": lambda path: Path(path).write_bytes(pa.compress(frame().to_csv().encode(), "zstd", asbytes=True)),
    "numbered.csv": lambda path: pd.DataFrame(ROWS).to_csv(path),
    "unnamed-index.csv": lambda path: frame().set_axis(["utterance", "verdict"], axis=1).to_csv(path),
    "index.csv": lambda path: frame().rename(columns={"label": "verdict"}).reset_index().to_csv(path),
    "index.parquet": lambda path: frame(index=[9, 4, 7, 1, 2, 8]).rename(columns={"label": "verdict"}).to_parquet(path),
    "category.parquet": lambda path: frame().astype("category").set_index("text").to_parquet(path),
    "a.parquet.gzip": lambda path: frame().to_parquet(path, compression="gzip"),
    "a.parquet.zst": lambda path: Path(path).write_bytes(pa.compress(frame().to_parquet(), "zstd", asbytes=True)),
    "a.feather": lambda path: frame().astype({"label": "category"}).to_feather(path),
    "a.xlsx": lambda path: frame().to_excel(path, startrow=2, startcol=1),
    "polars.json": lambda path: polars().write_json(path),
    "polars.csv": lambda path: polars().with_row_index().write_csv(path, include_bom=True, separator=";"),
    "polars.parquet": lambda path: polars().cast({"label": pl.Enum(["good", "bad"])}).write_parquet(path),
    "polars.arrow": lambda path: polars().cast({"label": pl.Categorical}).write_ipc(path, compression="zstd"),
    "polars.arrows": lambda path: polars().write_ipc_stream(path),
    "datasets.json": lambda path: datasets.Dataset.from_pandas(frame()).to_json(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_table_as_a_library_writes_it_is_read_for_run_and_for_predict(name):
    WRITERS[name](name)
    assert shown(load(name)) == sorted(ROWS)
    assert streamed(name) == TEXTS


def test_class_names_in_arrow_and_parquet_files_match_a_model_of_another_order():
    encoded().save_to_disk("saved")
    encoded().to_parquet("a.parquet")
    for path in (*Path("saved").glob("*.arrow"), "a.parquet"):
        assert shown(match_labels(load(path), ["bad", "good"])) == sorted(ROWS)
        assert load(path, for_training=True).label_names == ("good", "bad")
        assert shown(match_labels(load(path), ["LABEL_0", "LABEL_1"])) == sorted(ROWS)


def test_excels_escape_for_a_carriage_return_is_undone():
    pd.DataFrame({"text": ["one_x000D_\ntwo"], "label": [1]}).to_excel("a.xlsx")
    assert streamed("a.xlsx") == ["one\r\ntwo"]


DEEP = "[" * 10_000 + "]" * 10_000


@pytest.mark.parametrize("content", [DEEP, f'{{"text": "a", "label": 0}}\n{DEEP}\n', f"{DEEP}\n{{}}"], ids=range(3))
@pytest.mark.parametrize("read", [load, streamed])
def test_deeply_nested_json_gets_one_message(read, content):
    Path("a.jsonl").write_text(content)
    with pytest.raises(InputError, match="is nested too deeply"):
        read("a.jsonl")


@pytest.mark.parametrize(
    "name", ["a.csv.gz", "a.csv.bz2", "a.csv.xz", "a.csv.zip", "a.csv.tar", "a.csv.zst", "a.arrow"]
)
def test_a_damaged_file_gets_a_message(name):
    Path(name).write_text("text,label\nfine,1\n")
    with pytest.raises(InputError, match="whole"):
        load(name)


def test_an_archive_of_several_files_is_refused():
    with zipfile.ZipFile("a.csv.zip", "w") as archive:
        for name in ("train.csv", "test.csv", "__MACOSX/._test.csv"):
            archive.writestr(name, "text,label\nfine,1\n")
    with pytest.raises(InputError, match="holds 2 files"):
        load("a.csv.zip")


@pytest.mark.parametrize(("encoding", "text"), [("shift_jis", "、とても良い"), ("cp437", "müde")])
def test_another_encoding_is_read_once_it_is_named(encoding, text):
    Path("a.csv").write_bytes(f"text,label\n{text},1\n".encode(encoding))
    with pytest.raises(InputError, match="encoding=NAME"):
        load("a.csv")
    assert shown(load("a.csv", encoding=encoding)) == [(text, "1")]
    assert streamed("a.csv", encoding=encoding) == [text]
    with pytest.raises(InputError, match="no encoding 'latin-99'"):
        load("a.csv", encoding="latin-99")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "windows-1252"])
def test_an_encoding_is_told_wherever_a_block_ends(monkeypatch, encoding):
    Path("a.txt").write_bytes(("é é€ éé\n" * 20).encode(encoding))
    for size in range(40, 60):
        monkeypatch.setattr(opening, "_BLOCK_BYTES", size)
        assert streamed("a.txt") == ["é é€ éé"] * 20


def test_one_late_accent_makes_a_file_windows_1252(monkeypatch):
    monkeypatch.setattr(opening, "_BLOCK_BYTES", 64)
    Path("a.csv").write_bytes(b"text,label\n" + b"fine,1\n" * 50 + "café,0\n".encode("windows-1252"))
    assert shown(load("a.csv"))[0] == ("café", "0") and streamed("a.csv")[-1] == "café"


def test_predict_holds_only_a_part_of_a_large_file(monkeypatch):
    monkeypatch.setattr(opening, "MAX_FILE_BYTES", 2**16)
    monkeypatch.setattr(table, "ROWS_PER_PART", 50)
    Path("a.jsonl").write_text((json.dumps({"text": "word " * 800}) + "\n") * 2000)
    tracemalloc.start()
    count = sum(1 for _ in stream_texts(Path("a.jsonl"), ["text"], DataSettings()))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 2000 and peak < Path("a.jsonl").stat().st_size / 4


OBJECTS = {
    "frame": lambda: frame(index=[5, 5, 3, 9, 0, 1]),
    "categories": lambda: frame().astype({"label": pd.CategoricalDtype(["unused", "good", "bad"])}),
    "text as index": lambda: frame().set_index("text"),
    "missing": lambda: pd.DataFrame([*ROWS, (pd.NA, "bad"), ("no label", pd.NA), (np.nan, None)], dtype="string"),
    "polars": lambda: polars().cast({"label": pl.Categorical}),
    "lazy": lambda: polars().lazy(),
    "arrow": lambda: polars().to_arrow(),
    "dataset": lambda: encoded(("bad", "good")).shuffle(0).with_format("numpy"),
    "one split": lambda: datasets.DatasetDict(train=encoded(("bad", "good"))),
    "list": lambda: [*ROWS, (pd.NA, "bad"), ("no label", np.float32("nan"))],
    "numpy scalars": lambda: list(zip(np.array(TEXTS), np.array(LABELS), strict=True)),
    "records": lambda: frame().to_dict("records"),
    "columns": lambda: {"text": frame()["text"], "label": np.array(LABELS)},
}


@pytest.mark.parametrize("for_training", [True, False])
@pytest.mark.parametrize("kind", OBJECTS)
def test_an_object_gives_the_examples_of_its_csv(kind, for_training):
    frame().to_csv("a.csv")
    given = OBJECTS[kind]()
    data, expected = load("sst2", given, for_training), load("a.csv", None, for_training)
    assert name_of(given) and data.name == "sst2" and data.label_names == ("bad", "good")
    assert (data.train, data.validation, data.evaluation) == (expected.train, expected.validation, expected.evaluation)
    assert {type(example.texts[0]) for example in data.evaluation} == {str}


def test_a_frame_is_left_as_it_was():
    given = frame().astype({"label": "category"}).set_index("text")
    before = given.copy(deep=True)
    load(given=given, label_map="good:1,bad:0")
    pd.testing.assert_frame_equal(given, before)


@pytest.mark.parametrize("kind", ["int8", "float32", "Int64", "category"])
def test_numbers_of_any_type_are_labels(kind):
    labels = pd.Series(NUMBERS).astype(kind)
    for given in (frame().assign(label=labels), list(zip(TEXTS, labels.to_numpy(), strict=True))):
        assert shown(load(given=given)) == sorted(zip(TEXTS, map(str, NUMBERS), strict=True))


def test_pairs_come_nested_or_flat():
    expected = [("a", "b", "true"), ("c", "d", "false")]
    assert shown(load(given=[(("a", "b"), np.True_), (["c", "d"], False)])) == expected
    assert shown(load(given=[("a", "b", True), ("c", "d", False)])) == expected


def test_splits_may_be_of_any_kind_and_number_their_classes_differently(caplog):
    data = load(given={"Train": frame(), "dev": polars().head(2), "test": ROWS[:3], "extra": ROWS}, for_training=True)
    assert [len(split) for split in (data.train, data.validation, data.evaluation)] == [6, 2, 3]
    assert "not extra" in caplog.text
    assert shown(load(given={"train": frame(), "test": encoded()})) == sorted(ROWS)
    data = load(given=datasets.DatasetDict(train=encoded(), test=encoded(("bad", "good"))), for_training=True)
    assert data.label_names == ("good", "bad") and shown(data) == sorted(ROWS)


def test_a_class_label_is_a_place_even_among_names_that_are_numbers():
    rows = datasets.Dataset.from_dict({"text": list("abcd"), "label": [0, 1, 2, -1]})
    rows = rows.cast_column("label", datasets.ClassLabel(names=["1", "2", "3"]))
    assert shown(load(given=rows)) == [("a", "1"), ("b", "2"), ("c", "3")]
    assert shown(load(given=rows, label_map="1:low,2:,3:high")) == [("a", "low"), ("c", "high")]
    assert shown(load(given=encoded(), label_map="0:good,1:bad")) == sorted(ROWS)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([(1, "the label first")], "row 1 is not like"),
        ([("a", 0), ("b", "c", 1)], "row 2 is not like"),
        ([("a", [0, 1])], "one whole number or one name"),
        (zip(TEXTS, LABELS, strict=True), r"list\(...\)"),
        ({"first": ROWS, "second": ROWS}, "Name them train"),
        ({"train": ROWS, "test": "test.csv"}, "is a str"),
        ({"train": ROWS, "test": []}, "has no rows"),
        ({"text": TEXTS, "label": [1]}, "lists of one length"),
        (pd.DataFrame(), "has no rows"),
        (pd.DataFrame([["a", "b", 1]], columns=["text", "text", "label"]), "two columns named"),
        (polars().lazy().select("nothing"), "Cannot collect"),
    ],
    ids=range(11),
)
def test_a_doubtful_object_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        load(given=given)


def test_names_and_paths_are_no_data_objects():
    for other in ("sst2", Path("a.csv"), ["sst2", Path("a.csv")], ("mr", "sst2"), [], None, [frame()], [ROWS, ROWS]):
        assert name_of(other) is None
    assert list(map(name_of, (frame(), polars().lazy(), encoded(), ROWS))) == [
        "DataFrame",
        "LazyFrame",
        "Dataset",
        "list",
    ]
