"""What `steady` costs on clean texts, in accuracy and in time. The figures go to benchmarks/results/steady/clean.json.

Usage: python benchmarks/steady_checks.py DATA_DIR PART...
"""

import json
import time
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from more_itertools import chunked

from advbench.config.request import make_requests
from advbench.data.splits import stratified_sample
from advbench.models.fast.allocator import tune_memory
from advbench.pipeline.calibration import calibrate
from advbench.pipeline.executor import LocalExecutor
from advbench.pipeline.plan import make_plan
from advbench.pipeline.trained_models import ensure_trained
from advbench.results.folder import MODELS

ROOT = Path(__file__).parents[1]
FIGURES = ROOT / "benchmarks" / "results" / "steady" / "clean.json"
WARM_UP, TURN = 32, 64


def measure(part: str, data_dir: Path, models: Path, size: int) -> dict[str, Any]:
    """Return the figures of `none` and `steady`, trained as the study's `part` says, on `size` test rows."""
    flags = {"config": ROOT / "configs" / "studies" / "steady.yaml", "part": part, "data_dir": data_dir}
    rows, executor, rng = make_plan(make_requests(flags)[0]).rows, LocalExecutor(), np.random.default_rng(0)
    for row in rows:
        assert row.training
        ensure_trained(row.training, models, executor)
    calibrations = calibrate(rows, models, executor)
    predictors = [row.victim(models).calibrated(found).load() for row, found in zip(rows, calibrations, strict=True)]
    dataset = rows[0].data.dataset
    examples = stratified_sample(dataset.evaluation, size, 0)
    # The typo makes the reader build its tables, which it does once.
    for predictor in predictors:
        predictor.logits([tuple(f"{text} xeam" for text in e.texts) for e in dataset.validation[:WARM_UP]], rng)
    right: list[list[bool]] = [[] for _ in rows]
    seconds = [0.0 for _ in rows]
    # They take turns, so that a busy spell of the machine slows both.
    for turn in chunked(examples, TURN):
        for at, predictor in enumerate(predictors):
            started = time.process_time()
            answers = predictor.logits([example.texts for example in turn], rng).argmax(axis=1)
            seconds[at] += time.process_time() - started
            right[at] += (answers == [example.label for example in turn]).tolist()
    gains = 100 * np.subtract(right[1], right[0], dtype=float)
    return {
        "trained_on": min(len(dataset.train), rows[0].training.settings.train_size or len(dataset.train)),
        "rows": len(examples),
        "accuracy": {row.name: round(100 * np.mean(each), 2) for row, each in zip(rows, right, strict=True)},
        "half_interval": round(1.96 * gains.std() / len(gains) ** 0.5, 2),
        "milliseconds": {row.name: round(1000 * s / len(examples), 2) for row, s in zip(rows, seconds, strict=True)},
    }


def main(
    data_dir: Path,
    parts: list[str],
    out: Annotated[Path, typer.Option(help="The study's result folder, with its models.")] = Path("results/steady"),
    size: Annotated[int, typer.Option(help="The most test rows.")] = 2000,
) -> None:
    tune_memory()
    for folder in (out / MODELS, FIGURES.parent):
        folder.mkdir(parents=True, exist_ok=True)
    for part in parts:
        print(part, figures := measure(part, data_dir, out / MODELS, size), flush=True)
        stored = json.loads(FIGURES.read_bytes()) if FIGURES.exists() else {}
        FIGURES.write_text(json.dumps(stored | {part: figures}, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    typer.run(main)
