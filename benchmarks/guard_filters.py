"""The study `filters`, from data to table: python benchmarks/guard_filters.py DATA_DIR/filters --machine NAME

The folder has sms_spam, davidson_hate and germeval2018_de as .jsonl.gz files, with the columns text and label.
Run it from the repository's root. What results/filters already has is kept.
"""

from pathlib import Path
from typing import Annotated

import polars as pl
import skops.io
import typer
import yaml
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

import advbench
import publish
from studies.cells import RESULTS

# The file, its harmless label, and the names of the harmless and the harmful class.
SETS = {
    "tweets": ("davidson_hate", "neither", ("none", "toxic")),
    "sms": ("sms_spam", "ham", ("ham", "spam")),
    "german": ("germeval2018_de", "other", ("other", "offense")),
}
FOLDER = Path("results/filters")
_CONFIG = Path("configs/studies/filters.yaml")
_HELD_OUT, _MOST_HELD_OUT, _FEWER = 0.2, 3000, 1200
_MINILM = {"tweets": {"train_size": 6000, "epochs": 1}, "sms": {"epochs": 2}}


def write_splits(source: Path, name: str, folder: Path) -> None:
    file, harmless, classes = SETS[name]
    rows = pl.read_ndjson(source / f"{file}.jsonl.gz").unique("text", maintain_order=True)
    labelled = [(text, classes[label != harmless]) for text, label in rows.select("text", "label").rows()]
    size, splits = min(round(_HELD_OUT * len(labelled)), _MOST_HELD_OUT), {}
    for split in ("test", "validation"):
        labels = [label for _, label in labelled]
        labelled, splits[split] = train_test_split(labelled, test_size=size, random_state=0, stratify=labels)
    folder.mkdir(parents=True)
    for split, part in (splits | {"train": labelled}).items():
        pl.DataFrame(part, schema=["text", "label"], orient="row").write_ndjson(folder / f"{split}.jsonl")


def write_tfidf(data: Path, path: Path) -> None:
    train = pl.read_ndjson(data / "train.jsonl")
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=30, max_iter=300, class_weight="balanced"))
    skops.io.dump(model.fit(train["text"].to_list(), train["label"].to_list()), path)


def write_fewer(data: Path, folder: Path) -> None:
    """The first rows of the held-out splits, for a filter that is slow to ask."""
    folder.mkdir()
    for split, rows in (("train", None), ("validation", _FEWER), ("test", _FEWER)):
        pl.read_ndjson(data / f"{split}.jsonl", n_rows=rows).write_ndjson(folder / f"{split}.jsonl")


def prepare(source: Path, out: Path = FOLDER) -> None:
    for name in SETS:
        if not (out / name).exists():
            write_splits(source, name, out / name)
        if not (path := out / f"tfidf-{name}.skops").exists():
            write_tfidf(out / name, path)
    if not (out / "fewer-tweets").exists():
        write_fewer(out / "tweets", out / "fewer-tweets")
    for name, settings in _MINILM.items():
        if not (path := out / f"minilm-{name}").exists():
            settings = settings | {"validation_size": 300, "learning_rate": 1e-4, "mlflow": False}
            advbench.train(model="minilm", defense="none", dataset=str(out / name), set=settings, out=path)


def main(
    source: Annotated[Path, typer.Argument(help="The folder of the three data sets.")],
    machine: Annotated[str, typer.Option(help="The processor and threads that measure the rows.")],
    part: Annotated[list[str] | None, typer.Option(help="Only this part. May be repeated.")] = None,
    examples: Annotated[int | None, typer.Option(help="Another number of texts. Stored records are reused.")] = None,
) -> None:
    prepare(source)
    for name in part or yaml.safe_load(_CONFIG.read_bytes())["parts"]:
        # A folder for each part, so that several can run at once.
        advbench.run(config=_CONFIG, part=name, examples=examples, out=FOLDER / "runs" / name, progress=True)
        publish.add_rows(RESULTS / "filters" / "cells.json", FOLDER / "runs" / name, machine, [])
    publish.main()


if __name__ == "__main__":
    typer.run(main)
