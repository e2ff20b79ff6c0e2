"""advbench beside TextAttack's own loop and transformers' Trainer, on CPUs. docs/speed.md explains the sides."""

import multiprocessing
import operator
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import fmean, median, stdev
from typing import Annotated, Any

import torch
import typer

import advbench
import speed_commands
import speed_threats
import speed_training
from advbench.core.registry import DEFENSES, STANDARD_ATTACKS
from advbench.core.settings import DataSettings, TrainSettings
from advbench.core.types import Dataset, Outcome, Record
from advbench.data.load import load_dataset
from advbench.data.splits import stratified_sample
from advbench.models.fast.linear import FrozenLinear
from advbench.models.fast.rough import RoughLinear, has_fast_8_bits
from advbench.models.source import find_model
from advbench.pipeline.executor import LocalExecutor
from advbench.pipeline.trained_models import ensure_trained
from advbench.results.stored import CellInfo, StoredCell
from advbench.results.writer import RecordWriter
from advbench.training.objective import Objective
from advbench.training.task import TrainingTask
from speed_sides import MAX_LENGTH, Case, Measured, measure

ATTACKS = (*STANDARD_ATTACKS, "pwws")
SST2_VICTIM = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
MODELS = Path(__file__).parents[1] / ".bench_cache"
PARTS = ("threats", "first-answer", "predict", "attacks", "stock", "records", "training", "scaling", "import")


def apart(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def matmul_rates() -> dict[str, float]:
    """Operations a second at a large product: in float32 by the faster of torch's kernel and ours, and in 8 bits."""
    layer, rows = torch.nn.Linear(1024, 3072), torch.randn(2048, 1024)
    kernels = [("float32", layer), ("float32", FrozenLinear(layer))]
    kernels += [("int8", RoughLinear(layer))] if has_fast_8_bits() else []
    rates: dict[str, float] = {}
    with torch.inference_mode():
        for kind, product in kernels * 12:
            started = time.perf_counter()
            product(rows)
            rates[kind] = max(rates.get(kind, 0), 2 * 2048 * 1024 * 3072 / (time.perf_counter() - started))
    return rates


def share_of_limit(operations: dict[str, float], rates: dict[str, float], spent: float) -> str:
    limit = sum(count / rates[kind] for kind, count in operations.items())
    return f"{limit / spent:.0%} of the limit ({limit:.1f} s)"


def training_task(data: Dataset, model: str, size: int, batch_size: int) -> TrainingTask:
    settings = TrainSettings(epochs=1, batch_size=batch_size, learning_rate=1e-4)
    train, validation = stratified_sample(data.train, size, 0), data.validation[:872]
    source, labels = find_model(model), data.label_names
    return TrainingTask("Training", source, Objective(), settings, MAX_LENGTH, 0, labels, train, validation, "cpu")


def trained(task: TrainingTask) -> Path:
    return apart(ensure_trained, replace(task, validation=task.validation[:50]), MODELS, LocalExecutor())


def case(data: Dataset, defense: str, examples: int) -> Case:
    """DDM masks for the same weights as `none` has, since only its inference is timed."""
    is_sst2 = data.name == "sst2"
    model = find_model(SST2_VICTIM).folder if is_sst2 else trained(training_task(data, "distilbert", 400, 16))
    statistics = DEFENSES.load(defense)().statistics(data.train, None)
    return Case(model, defense, statistics, stratified_sample(data.validation, examples, 0), ATTACKS)


def seconds(run: Measured) -> float:
    return sum(run.seconds.values())


def queries(run: Measured) -> int:
    return sum(count for _, count in run.outcomes.values())


def compare(title: str, peer: Any, compared: Case, rates: dict[str, float]) -> None:
    ours, theirs = (apart(measure, side, compared) for side in ("advbench", peer))
    same = sum(ours.outcomes[key] == outcome for key, outcome in theirs.outcomes.items())
    print(f"\n{title}, {compared.defense}, {len(compared.examples)} examples")
    for name, run in (("advbench", ours), (peer, theirs)):
        each = ", ".join(f"{attack} {spent:.1f}" for attack, spent in run.seconds.items())
        counts = f"{queries(run)} queries, {run.passes} passes, {run.peak_gb:.2f} GB"
        print(f"  {name:9}{seconds(run):6.1f} s ({each}), {counts}")
    print(
        f"  {seconds(theirs) / seconds(ours):.2f}x as fast; {same} of {len(ours.outcomes)} outcomes identical; "
        f"{share_of_limit(ours.operations, rates, seconds(ours))}",
        flush=True,
    )


def compare_predicting(data: Dataset, data_dir: Path | None) -> None:
    texts, folder = [example.texts[0] for example in data.validation], MODELS / "shipped"
    print(f"\nPredicting {len(texts)} sentences with DistilBERT")
    if not folder.exists():
        # One small step makes it a model folder.
        brief = {"train_size": 16, "validation_size": 2, "learning_rate": 1e-6, "mlflow": False}
        advbench.train(defense="none", model=SST2_VICTIM, dataset="sst2", data_dir=data_dir, out=folder, set=brief)
    (ours, labels), (theirs, size, expected) = (
        apart(side, folder, texts) for side in (speed_commands.by_advbench, speed_commands.by_pipeline)
    )
    same = sum(map(operator.eq, labels, expected))
    print(f"  {theirs / ours:.2f}x as fast ({ours:.1f} s and {theirs:.1f} s in batches of {size}); {same} labels equal")


def time_records(count: int = 2000) -> None:
    text, info = ("a sentence of a usual length, neither very short nor long",), CellInfo("typos", "direct", {}, count)
    naming = {"dataset": "d", "model": "m", "defense": "none", "seed": 0} | vars(info)
    with tempfile.TemporaryDirectory() as folder:
        writer, spent = RecordWriter(Path(folder), naming, StoredCell(info)), []
        for number in range(count):
            record = Record(str(number), 0, text, text, Outcome.SURVIVED)
            started = time.perf_counter()
            writer.add([record])
            spent.append(1000 * (time.perf_counter() - started))
    each = (f"{median(spent[at : at + 50]):.1f} ms at record {at}" for at in (0, 200, count - 50))
    print(f"\nWriting a record: {', '.join(each)}", flush=True)


def compare_training(task: TrainingTask, seeds: int) -> None:
    print(f"\nTraining MiniLM on {len(task.train)} sentences")
    sides = speed_training.by_advbench, speed_training.by_transformers
    runs = [[apart(train, replace(task, seed=seed)) for train in sides] for seed in range(seeds)]
    for train, own in zip(sides, zip(*runs, strict=True), strict=True):
        times, accuracies = zip(*own, strict=True)
        spread = f" ± {stdev(accuracies):.1f}" if seeds > 1 else ""
        each = ", ".join(f"{accuracy:.1f}" for accuracy in accuracies)
        print(f"  {train.__name__}: {fmean(times):.1f} s, accuracy {fmean(accuracies):.1f}{spread} ({each})")


def main(
    data_dir: Path | None = None,
    threat_examples: Annotated[tuple[int, int], typer.Option(help="Of SST-2 and of AG News.")] = (50, 10),
    sst2_examples: int = 16,
    ag_news_examples: int = 3,
    training_seeds: int = 5,
    only: Annotated[list[str] | None, typer.Option(help=", ".join(PARTS))] = None,
) -> None:
    parts = only or PARTS
    if not set(parts) <= set(PARTS):
        raise typer.BadParameter(f"choose among {', '.join(PARTS)}", param_hint="--only")
    data = cache(lambda name: load_dataset(name, data_dir, None, DataSettings()))
    rates = matmul_rates()
    spoken = ", ".join(f"{rate / 1e9:.0f} billion operations a second in {kind}" for kind, rate in rates.items())
    print(f"{torch.get_num_threads()} threads, {torch.backends.cpu.get_cpu_capability()}, {spoken}", flush=True)

    if "first-answer" in parts:
        print("\nThe first answer", flush=True)
        speed_commands.first_answer(SST2_VICTIM, data_dir)
    if "predict" in parts:
        compare_predicting(data("sst2"), data_dir)
    if "records" in parts:
        time_records()
    for name, size in zip(("sst2", "ag_news"), threat_examples, strict=True):
        if size and "threats" in parts:
            compared = case(data(name), "none", size)
            speed_threats.compare(name, compared.model, compared.examples)
    for name, size in {"sst2": sst2_examples, "ag_news": ag_news_examples}.items():
        for defense in ("none", "ddm") if size and "attacks" in parts else ():
            compare(name, "tuned", case(data(name), defense, size), rates)
    if "stock" in parts:
        compare("sst2", "stock", replace(case(data("sst2"), "none", sst2_examples), attacks=("deepwordbug",)), rates)

    task = cache(lambda: training_task(data("sst2"), "minilm", 2400, 32))
    if "training" in parts:
        compare_training(task(), training_seeds)
    if "scaling" in parts:
        print("\nDeepWordBug on MiniLM")
        for size in (80, 800):
            scaled = replace(case(data("sst2"), "none", size), model=trained(task()), attacks=("deepwordbug",))
            run = apart(measure, "advbench", scaled)
            print(f"  {size} examples: {seconds(run):.1f} s, {queries(run)} queries, {run.peak_gb:.2f} GB", flush=True)
    if "import" in parts:
        print("\nImports", flush=True)
        for flags in ([], ["--eager"]) * 3:
            # Not by `apart`, whose process starts with this file's imports.
            subprocess.run([sys.executable, Path(__file__).with_name("speed_import.py"), *flags], check=True)


if __name__ == "__main__":
    typer.run(main)
