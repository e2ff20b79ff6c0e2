"""Whole commands, as a user runs them."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import transformers

import advbench
from advbench.models.fast.allocator import reuse_freed_memory

PIPELINE_BATCHES = (1, 4, 8, 16, 32, 64)
_TRIAL_TEXTS = 128


def first_answer(model: str, data_dir: Path | None) -> None:
    """In an empty folder, so it also pays for a new MLflow store."""
    flags = ["--model", model, "--no-train", "--attack", "threats", "--dataset", "sst2", "--examples", "100", "--json"]
    flags += ["--data-dir", str(data_dir.absolute())] if data_dir else []
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        command = [sys.executable, "-m", "advbench", "run", *flags]
        with subprocess.Popen(command, cwd=folder, stdout=output, stderr=subprocess.PIPE, text=True) as process:
            notes = []
            for note in process.stderr or ():
                notes.append(note)
                if note.startswith("So far"):
                    print(f"  {time.perf_counter() - started:4.0f} s  {note}", end="", flush=True)
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            raise RuntimeError("".join(notes))
        output.seek(0)
        queries = sum(cell["mean_queries"] for cell in json.load(output) if cell["mode"] == "direct")
    # Linux counts kilobytes, and macOS bytes.
    peak = usage.ru_maxrss * (1024 if sys.platform == "linux" else 1) / 1e9
    print(f"  {seconds:4.0f} s  in all, {peak:.2f} GB, {queries:.0f} queries an attacked sentence")


def by_pipeline(folder: Path, texts: Sequence[str]) -> tuple[float, int, list[str]]:
    """Seconds at the batch size that a trial finds best, that size, and the labels."""
    pipeline = transformers.pipeline("text-classification", str(folder), device="cpu")

    def timed(part: Sequence[str], size: int) -> tuple[float, list[str]]:
        started = time.perf_counter()
        labels = [answer["label"] for answer in pipeline(list(part), batch_size=size, truncation=True, max_length=128)]
        return time.perf_counter() - started, labels

    timed(texts[:8], 8)
    best = min(PIPELINE_BATCHES, key=lambda size: timed(texts[:_TRIAL_TEXTS], size)[0])
    seconds, labels = timed(texts, best)
    return seconds, best, labels


def by_advbench(folder: Path, texts: Sequence[str]) -> tuple[float, list[str]]:
    """As `advbench predict` does it."""
    reuse_freed_memory()
    model = advbench.load(folder, device="cpu")
    model.predict(["A text to warm up with."])
    started = time.perf_counter()
    labels = [prediction.label for prediction in model.stream(texts)]
    return time.perf_counter() - started, labels
