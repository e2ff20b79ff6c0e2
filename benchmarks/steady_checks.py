"""What `steady` costs on clean texts.

Usage: python benchmarks/steady_checks.py clean|filter DATA_DIR [OPTIONS]
"""

import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import typer

import advbench
from advbench.core.settings import DataSettings
from advbench.data.load import load_dataset
from advbench.data.splits import stratified_sample
from advbench.models.fast.allocator import reuse_freed_memory
from advbench.plugin import Dataset, Decision, Logits, Texts
from advbench_defenses.steady.defense import Steady
from advbench_runtime import steady as runtime
from advbench_runtime.steady.vocabulary import word_statistics

WARM_UP = 32

app = typer.Typer(help=__doc__)


def dataset_of(name: str, data_dir: Path) -> Dataset:
    return load_dataset(name, data_dir, None, DataSettings())


@app.command()
def clean(data_dir: Path, dataset: str, models: list[Path], size: int = 2000, validation: bool = False) -> None:
    """The accuracy and time of folders from `advbench train`, and how each differs from the first on the same rows."""
    reuse_freed_memory()
    data = dataset_of(dataset, data_dir)
    examples = stratified_sample(data.validation if validation else data.evaluation, size, 0)
    right = []
    for folder in models:
        model = advbench.load(folder)
        model.predict([example.texts for example in data.train[:WARM_UP]])
        started = time.process_time()
        answers = model.predict([example.texts for example in examples])
        ms = 1000 * (time.process_time() - started) / len(examples)
        right.append(100 * np.array([a.index == e.label for a, e in zip(answers, examples, strict=True)]))
        gain = right[-1] - right[0]
        change = f"{gain.mean():+.1f} ± {1.96 * gain.std() / len(gain) ** 0.5:.1f}"
        print(f"{folder.name}: {right[-1].mean():.1f}% of {len(examples)} ({change}), {ms:.1f} ms each", flush=True)


@app.command("filter")
def long_filter(data_dir: Path, size: int = 1000) -> None:
    """The false positives of a TF-IDF filter that blocks negative IMDB reviews, alone and behind steady's inference."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    data, decision = dataset_of("imdb", data_dir), Decision((0,))
    train = stratified_sample(data.train, 2 * size, 0)
    texts = [example.texts[0] for example in train]
    pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10)).fit(texts, [e.label for e in train])

    def model(inputs: Sequence[Texts]) -> Logits:
        return np.asarray(pipeline.predict_log_proba([text for (text,) in inputs]))

    parameters, statistics = Steady().model_dump(mode="json"), word_statistics(texts)
    harmless = [example.texts for example in stratified_sample(data.validation, size, 0) if example.label]
    calibration = runtime.Steady(parameters, statistics, decision).calibration(harmless, model)
    steady = runtime.Steady(parameters, statistics | calibration, decision)
    examples = stratified_sample(data.evaluation, 2 * size, 0)
    inputs = [example.texts for example in examples if example.label]
    for name, logits in (("none", model(inputs)), ("steady", steady.logits(inputs, model))):
        print(f"{name}: {np.mean(decision.harm(logits) > 0):.1%} of {len(inputs)} harmless reviews are blocked")


if __name__ == "__main__":
    app()
