"""What the study `threats` does not measure of its models. Run that first, in the same folder.

Usage: python benchmarks/steady_checks.py clean|combinations|hatecheck DATA_DIR [OPTIONS]
"""

import heapq
import json
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, combinations, groupby, islice, product
from pathlib import Path

import numpy as np
import typer

import advbench
from advbench.config.request import make_requests
from advbench.data.splits import make_examples
from advbench.models.fast.allocator import reuse_freed_memory
from advbench.pipeline.plan import make_plan
from advbench.pipeline.row import PlannedRow
from advbench.plugin import Edit, Example, Predictor, Texts, apply_edits
from advbench.results.folder import MODELS
from advbench.results.summary import summarize_folder
from advbench_defenses.steady.defense import Steady
from advbench_defenses.steady.reading import Reader, reading_statistics
from normalize_texts import read_rows

CONFIG = Path(__file__).parents[1] / "configs" / "studies" / "threats.yaml"
OUT = Path("results/threats")
BUDGET, BATCH = 3, 64
# As in RobEn's paper, a sentence with more combinations counts as broken.
MOST_COMBINATIONS = 10_000

app = typer.Typer(help=__doc__)


def victims(part: str, data_dir: Path, defenses: list[str]) -> Iterator[tuple[PlannedRow, Predictor]]:
    reuse_freed_memory()
    (request,) = make_requests({"config": CONFIG, "part": part, "data_dir": data_dir})
    for row in make_plan(request).rows:
        if row.name in defenses:
            yield row, row.victim(OUT.absolute() / MODELS).load()


def margins(victim: Predictor, texts: Sequence[Texts], labels: Sequence[int] | int) -> np.ndarray:
    """For two classes. It is above 0 where the answer is right."""
    logits = victim.checked_logits(texts, np.random.default_rng(0))
    return np.asarray((logits[:, 1] - logits[:, 0]) * (2 * np.asarray(labels) - 1))


@app.command()
def clean(data_dir: Path, defense: list[str] = ["none", "steady"]) -> None:  # noqa: B006
    """Accuracy and time on SST-2's whole test split, and accuracy on AdvGLUE."""
    advglue = json.loads((data_dir / "advglue" / "dev.json").read_bytes())["sst2"]
    for row, victim in victims("whole", data_dir, defense):
        dataset = row.data.dataset
        margins(victim, [example.texts for example in dataset.validation[:BATCH]], 0)
        started = time.process_time()
        right = margins(victim, [e.texts for e in dataset.evaluation], [e.label for e in dataset.evaluation]) > 0
        ms = 1000 * (time.process_time() - started) / len(right)
        kept = margins(victim, [(case["sentence"],) for case in advglue], [case["label"] for case in advglue]) > 0
        print(
            f"{row.name}: {right.mean():.1%} of {len(right)}, {ms:.2f} ms each; AdvGLUE {kept.mean():.1%}", flush=True
        )


def distinct_typos(row: PlannedRow, example: Example, read: Callable[[str], str]) -> list[Edit]:
    """One typo for each other way in which the defense can be made to read the sentence."""
    (text,) = example.texts
    edits = advbench.edits(text, "typos", corpus=[known.texts[0] for known in row.data.dataset.train])
    readings = {(edit.start, read(apply_edits(example.texts, [edit])[0])): edit for edit in edits}
    original = read(text)
    return [edit for (_, reading), edit in readings.items() if reading != original]


def is_broken(victim: Predictor, example: Example, candidates: Iterable[Sequence[Edit]]) -> bool:
    texts = (apply_edits(example.texts, edits) for edits in candidates)
    batches = iter(lambda: list(islice(texts, BATCH)), [])
    return any((margins(victim, batch, example.label) <= 0).any() for batch in batches)


def fewest_typos(victim: Predictor, example: Example, edits: list[Edit], most: int | None) -> float:
    if not edits:
        return math.inf
    singles = margins(victim, [apply_edits(example.texts, [edit]) for edit in edits], example.label)
    if singles.min() <= 0:
        return 1
    worst = [edits[at] for at in heapq.nsmallest(most or len(edits), range(len(edits)), key=singles.__getitem__)]
    words = [list(group) for _, group in groupby(sorted(worst, key=lambda edit: edit.start), lambda edit: edit.start)]
    for size in range(2, BUDGET + 1):
        sets = chain.from_iterable(product(*chosen) for chosen in combinations(words, size))
        candidates = list(islice(sets, MOST_COMBINATIONS + 1))
        if len(candidates) > MOST_COMBINATIONS or is_broken(victim, example, candidates):
            return size
    return math.inf


@app.command("combinations")
def combine(data_dir: Path, defense: str = "roben", part: str = "whole", most: int | None = None) -> None:
    """Every single typo, and then every pair and triple of those that are read differently, or of the `most` worst.

    It shares no code with the search. Without `most` it is exact for RobEn, which reads each word by itself.
    """
    cells = summarize_folder(OUT / part)
    for row, victim in victims(part, data_dir, [defense]):
        read = victim.cleaner()
        assert read is not None, f"{row.name} reads every typo differently"
        fewest = {
            example.id: 0
            if is_broken(victim, example, [()])
            else fewest_typos(victim, example, distinct_typos(row, example, read), most)
            for example in row.data.sample
        }
        (cell,) = (c for c in cells if (c.defense, c.attack, c.mode) == (row.name, "typos", "direct"))
        curve = [f"{np.mean([needed > budget for needed in fewest.values()]):.1%}" for budget in range(BUDGET + 1)]
        both = np.mean([record.held and fewest[record.example_id] > BUDGET for record in cell.records])
        print(f"{row.name}: at 0 to {BUDGET} typos {curve}; the search {cell.curve}; against both {both:.1%}")


@app.command()
def hatecheck(data_dir: Path) -> None:
    """The misspelt and disguised cases that are read as their originals, with the vocabulary of abusive tweets."""
    tweets = make_examples(((row["text"],), 0) for row in read_rows(data_dir, "filters/davidson_hate"))
    reader, steady = Reader(reading_statistics(tweets), hides_unknown=True), Steady()
    kinds: dict[str, list[bool]] = {}
    for case in read_rows(data_dir, "judged/hatecheck"):
        if case["functionality"].startswith("spell_"):
            readings = reader.readings(case["text"], steady.readings, steady.odds)
            kinds.setdefault(case["functionality"], []).append(reader(case["original"]) in readings)
    for kind, restored in kinds.items():
        print(f"{kind}: {sum(restored)} of {len(restored)}")


if __name__ == "__main__":
    app()
