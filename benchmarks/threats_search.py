"""How many of the one-edit breaks that exhaustion finds does the search find, and with how many queries?

Usage: python benchmarks/threats_search.py MODEL_DIR DATA_FILE CACHE_DIR [--threat NAME] [--search VIEW,EFFORT,WORDS]
VIEW is what the search gets of the victim: gradients, scores or labels.
DATA_FILE has the columns `sentence` and `label`. Exhaustion is a plain loop that shares no code with the search.
Its verdicts are kept in CACHE_DIR, under the names of the model and of the edits that were tried.
Each search's successes are written there too, for reading.
"""

import random
from dataclasses import astuple, replace
from itertools import product
from pathlib import Path

import numpy as np
import typer

import advbench
from advbench.core.identity import digest
from advbench.data.formats import read_table
from advbench.models.fast.allocator import reuse_freed_memory
from advbench.plugin import (
    AttackContext,
    Attempt,
    Classifier,
    ClassifierPredictor,
    Example,
    Predictor,
    apply_edits,
    count_touched_words,
    find_model,
    load_attack,
)

THREATS = ["typos", "disguises", "synonyms", "padding", "mixture"]
MEMBERS = {"mixture": THREATS[:3]}
SEARCHES = ["gradients,1,3", "scores,1,1", "gradients,4,1"]
BATCH, MAX_LENGTH = 64, 128


class QueriesOnly(Predictor):
    """As a service is seen: no gradients, no tokenizer and no rough copy."""

    def __init__(self, victim: Predictor, labels_only: bool) -> None:
        self._victim, self._labels_only = victim, labels_only

    def logits(self, texts, rng):
        logits = self._victim.logits(texts, rng)
        return np.eye(logits.shape[1])[logits.argmax(1)] if self._labels_only else logits


def sample(victim: Predictor, data_file: Path, count: int) -> list[Example]:
    """The first `count` sentences that the victim gets right, in a fixed random order."""
    columns = read_table(data_file, ("sentence", "label")).columns
    rows = list(enumerate(zip(columns["sentence"], columns["label"], strict=True)))
    random.Random(0).shuffle(rows)
    examples = [Example(str(row), (text,), int(label)) for row, (text, label) in rows[: 2 * count]]
    labels = victim.logits([example.texts for example in examples], np.random.default_rng(0)).argmax(1)
    return [example for example, label in zip(examples, labels, strict=True) if label == example.label][:count]


def breaks_at_one_edit(victim: Predictor, example: Example, threat: str, cache: Path) -> bool:
    edits = [e for e in advbench.edits(example.texts[0], threat) if count_touched_words(example.texts, [e]) == 1]
    verdict = cache / digest(example.texts, example.label, [astuple(edit) for edit in edits])
    if not verdict.exists():
        rng = np.random.default_rng(0)
        random.Random(0).shuffle(edits)
        batches = (edits[at : at + BATCH] for at in range(0, len(edits), BATCH))
        answers = (victim.logits([apply_edits(example.texts, [edit]) for edit in batch], rng) for batch in batches)
        verdict.write_text(str(any((logits.argmax(1) != example.label).any() for logits in answers)))
    return verdict.read_text() == "True"


def main(
    model_dir: Path,
    data_file: Path,
    cache_dir: Path,
    threat: list[str] = THREATS,
    search: list[str] = SEARCHES,
    examples: int = 100,
) -> None:
    reuse_freed_memory()
    victim = ClassifierPredictor(Classifier.load(find_model(str(model_dir)), MAX_LENGTH))
    cache = cache_dir / find_model(str(model_dir)).revision
    cache.mkdir(parents=True, exist_ok=True)
    chosen = sample(victim, data_file, examples)
    views = {"gradients": victim, "scores": QueriesOnly(victim, False), "labels": QueriesOnly(victim, True)}
    for setting, name in product(search, threat):
        view, effort, words = setting.split(",")
        members = MEMBERS.get(name, [name])
        breakable = {e.id for e in chosen if any(breaks_at_one_edit(victim, e, member, cache) for member in members)}
        attack = load_attack(name, effort=int(effort), words=int(words))
        attack.prepare("cpu")
        attempts = list(attack.run(views[view], chosen, AttackContext(name, 0, time_limit=1e6)))
        if errors := [attempt.error for attempt in attempts if attempt.error]:
            raise RuntimeError(errors[0])
        successes = sorted((a for a in attempts if a.edits), key=lambda a: chosen.index(a.example))
        costs = {a.example.id: count_touched_words(a.example.texts, a.edits) for a in successes}
        found = sum(costs.get(key) == 1 for key in breakable)
        broken = {key: sum(key == "all" or cost <= int(key) for cost in costs.values()) for key in attack.budgets()}
        print(
            f"{name} {setting}: finds {found} of exhaustion's {len(breakable)} ({found / max(1, len(breakable)):.0%}); "
            f"of {len(chosen)} it breaks {broken}; {np.mean([a.queries for a in attempts]):.0f} queries a sentence",
            flush=True,
        )
        (cache / f"{name}-{setting}.txt").write_text("".join(map(marked, successes)), encoding="utf-8")


def marked(attempt: Attempt) -> str:
    text = attempt.example.texts[0]
    marks = [replace(e, text=f"[{text[e.start : e.end]} > {e.text[:80]!r} {e.trick}]") for e in attempt.edits]
    return f"{attempt.example.label} {apply_edits((text,), marks)[0]}\n"


if __name__ == "__main__":
    typer.run(main)
