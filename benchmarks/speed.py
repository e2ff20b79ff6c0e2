"""Every figure of docs/speed.md. Nothing else should run meanwhile."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import torch
import typer

import speed_threats
from advbench.core.settings import DataSettings, TrainSettings
from advbench.core.types import Dataset
from advbench.data.load import load_dataset
from advbench.data.splits import stratified_sample
from advbench.models.source import MPNET, find_model
from advbench.pipeline.executor import LocalExecutor
from advbench.pipeline.trained_models import ensure_trained
from advbench.training.objective import Objective
from advbench.training.task import TrainingTask
from speed_commands import Timed, timed_run
from speed_sides import MAX_LENGTH

ROOT = Path(__file__).parents[1]
CACHE = ROOT / ".bench_cache"
PAGE = ROOT / "docs" / "speed.md"
PARTS = ("first-answer", "run", "estimate", "threats")
SST2_VICTIM = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


@dataclass(frozen=True)
class Figure:
    """A row of the page's table, which is found there by its `name`."""

    name: str
    size: str
    ours: str
    beside: str = ""
    ratio: str = ""
    target: str = ""
    is_met: bool = True

    def __str__(self) -> str:
        target = self.target + ", missed" * (not self.is_met)
        return f"| {self.name} | {self.size} | {self.ours} | {self.beside} | {self.ratio} | {target} |"


def first_answer(data_flags: list[str], examples: int) -> Iterator[Figure]:
    flags = ["--model", SST2_VICTIM, "--no-train", "--attack", "threats", "--dataset", "sst2"]
    flags += ["--examples", str(examples), *data_flags]
    run = timed_run(flags)
    yield Figure("First answer", f"{examples} texts", f"{run.seconds:.0f} s")
    second = run.second_of(r"So far .* worst-case")
    share = second / run.seconds
    yield Figure("Its first figures", "", f"{second:.0f} s", "", f"{share:.0%}", "20%", share <= 0.2)
    yield Figure("Its memory", "", f"{run.peak_gb:.2f} GB", target="2 GB", is_met=run.peak_gb < 2)
    yield from _announced("DistilBERT", run)
    each = (f"{cell['attack']} {cell['held']:.0f}% / {cell['mean_queries'] or 0:.0f}" for cell in run.cells)
    print(f"Held / queries: {', '.join(each)}")


def make_run(train_size: int, examples: int) -> Iterator[Figure]:
    flags = ["--defense", "ddm", "--attack", "all", "--examples", str(examples), "--set", f"train_size={train_size}"]
    run = timed_run(flags)
    yield Figure("`make run`", f"{examples} texts", f"{run.seconds:.0f} s")
    yield Figure("Its training", f"{train_size:,} texts", f"{run.training_seconds:.0f} s")
    yield from _announced("MiniLM", run)


def estimate(train_size: int, examples: int) -> Iterator[Figure]:
    """The other parts have a small model and a middling one."""
    flags = ["--model", "bert", "--defense", "none", "--attack", "typos,disguises", "--examples", str(examples)]
    yield from _announced(
        "BERT", timed_run([*flags, "--set", f"train_size={train_size}", "--set", "validation_size=64"])
    )


def _announced(model: str, run: Timed) -> Iterator[Figure]:
    for what in ("Time left", "Time to train"):
        if said := run.announced(what):
            taken = run.seconds - run.second_of(what) if what == "Time left" else run.training_seconds
            factor = max(said / taken, taken / said)
            times = f"{said:.0f} s", f"{taken:.0f} s"
            yield Figure(f"{what}, {model}", "", *times, f"{factor:.1f}x off", "2x", factor <= 2)


def threats(data_dir: Path | None, sizes: tuple[int, int], train_size: int) -> Iterator[Figure]:
    queries, broken = {"black box": 0, "tuned": 0}, {"black box": 0, "tuned": 0}
    cases = {}
    for name, title, size in (("ag_news", "AG News", sizes[1]), ("sst2", "SST-2", sizes[0])):
        data = load_dataset(name, data_dir, None, DataSettings())
        cases[title] = _minilm(data, train_size), stratified_sample(data.validation, size, 0)
    compared = speed_threats.compare(cases)
    for title, target in (("SST-2", 20), ("AG News", 10)):
        runs, size = compared[title], len(cases[title][1])
        (ours, our_breaks), (theirs, their_breaks) = (
            (sum(runs[side].seconds.values()), sum(runs[side].broken.values())) for side in ("advbench", "tuned")
        )
        sides = f"{ours:.0f} s, {our_breaks} breaks", f"{theirs:.0f} s, {their_breaks} breaks"
        is_met = theirs / ours >= target and our_breaks >= their_breaks
        yield Figure(f"Threats, {title}", f"{size} texts", *sides, f"{theirs / ours:.1f}x", f"{target}x", is_met)
        for side in queries:
            queries[side] += sum(runs[side].queries.values())
            broken[side] += sum(runs[side].broken.values())
    share = queries["black box"] / queries["tuned"]
    is_met = share <= 1 / 3 and broken["black box"] >= broken["tuned"]
    counts = (f"{queries[side]:,}, {broken[side]} breaks" for side in queries)
    yield Figure("Queries to a black box", "both", *counts, f"{share:.0%}", "33%", is_met)


def _minilm(data: Dataset, size: int) -> Path:
    """Return the folder of a victim that is trained once, and kept."""
    settings = TrainSettings(epochs=1, learning_rate=1e-4, train_size=size, validation_size=64)
    source, labels = find_model("minilm"), data.label_names
    task = TrainingTask("Training", source, Objective(), settings, MAX_LENGTH, 0, labels, data.train, data.validation)
    return ensure_trained(task, CACHE, LocalExecutor())


def with_figure(page: str, figure: Figure) -> str:
    """Return `page` with `figure` in place of the row of its name, if it has one."""
    return re.sub(rf"^\| {re.escape(figure.name)} \|.*$", lambda _: str(figure), page, flags=re.MULTILINE)


def main(
    data_dir: Path | None = None,
    only: Annotated[list[str] | None, typer.Option(help=", ".join(PARTS))] = None,
    write: Annotated[bool, typer.Option(help="Put each figure into docs/speed.md as it is measured.")] = False,
    first_examples: int = 100,
    run_size: Annotated[tuple[int, int], typer.Option(help="Texts trained on and attacked.")] = (6826, 100),
    estimate_size: Annotated[tuple[int, int], typer.Option(help="The same for BERT.")] = (640, 40),
    threat_examples: Annotated[tuple[int, int], typer.Option(help="Of SST-2 and of AG News.")] = (50, 20),
    victim_train_size: int = 1600,
) -> None:
    if not set(only or ()) <= set(PARTS):
        raise typer.BadParameter(f"choose among {', '.join(PARTS)}", param_hint="--only")
    # No side may pay for a download, or fail after the other has been timed.
    for model in (SST2_VICTIM, "minilm", "distilbert", "bert", MPNET):
        find_model(model)
    parts = {
        "first-answer": first_answer(["--data-dir", str(data_dir.absolute())] if data_dir else [], first_examples),
        "run": make_run(*run_size),
        "estimate": estimate(*estimate_size),
        "threats": threats(data_dir, threat_examples, victim_train_size),
    }
    print(f"{torch.get_num_threads()} threads, {torch.backends.cpu.get_cpu_capability()}")
    print("| Figure | Size | advbench | Beside | Ratio | Target |", flush=True)
    for figure in (figure for part in only or PARTS for figure in parts[part]):
        print(figure, flush=True)
        if write:
            PAGE.write_text(with_figure(PAGE.read_text(encoding="utf-8"), figure), encoding="utf-8")


if __name__ == "__main__":
    typer.run(main)
