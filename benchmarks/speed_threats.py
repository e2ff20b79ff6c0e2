"""The five threats' search beside tuned TextAttack's greedy search, over the same edits and the same budget.

Usage: python benchmarks/speed_threats.py MODEL DATASET DATA_DIR [--examples N]
Each side runs in a new process, so that no cache is shared. Imports and loading are left out of the time. Making the
8-bit copy and the gradients is not.
"""

import multiprocessing
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
import torch
import transformers
import typer
from scipy.special import softmax

from advbench.core.batching import Batched
from advbench.core.registry import THREAT_ATTACKS
from advbench.core.settings import DataSettings
from advbench.data.load import load_dataset
from advbench.data.splits import stratified_sample
from advbench.models.fast.allocator import tune_memory
from advbench.models.finding import identify
from advbench.models.loading import load_tokenizer
from advbench.models.model import Access
from advbench.plugin import (
    AttackContext,
    Classifier,
    ClassifierPredictor,
    Example,
    Predictor,
    Texts,
    count_touched_words,
    find_model,
    load_attack,
)
from speed_sides import MAX_LENGTH, LikeTextAttack, PaddedClassifier

Side = Literal["tuned", "black box", "advbench"]
SIDES: tuple[Side, ...] = get_args(Side)
Case = tuple[Path, Sequence[Example]]
"""A victim's folder, and the examples to attack."""
BUDGET = 3


@dataclass(frozen=True)
class Searched:
    """One side's figures, by threat."""

    seconds: dict[str, float] = field(default_factory=dict)
    queries: dict[str, int] = field(default_factory=dict)
    """Inputs that reached the model. On every side, what a cache answers is free."""
    broken: dict[str, int] = field(default_factory=dict)
    """Examples that the model's own forward pass gets right before the attack, and wrong after it."""
    profile: Counter[str] = field(default_factory=Counter)
    """Seconds in each model. The rest of the time is Python's: listing edits, choosing among them, and tokenizing."""


def compare(cases: Mapping[str, Case]) -> dict[str, dict[Side, Searched]]:
    """Print and return each side's figures for each of `cases`, by its title. Give the longest case first."""
    spawning = multiprocessing.get_context("spawn")
    # The sides run at once, each on a core of its own, so that no core idles while a search runs Python.
    with ProcessPoolExecutor(torch.get_num_threads(), spawning, _use_one_thread, max_tasks_per_child=1) as pool:
        started = {(title, side): pool.submit(search, side, *cases[title]) for title in cases for side in SIDES}
        runs = {title: {side: started[title, side].result() for side in SIDES} for title in cases}
    for title, (_, examples) in cases.items():
        print(f"\nThreats on {title}, {len(examples)} examples: seconds / queries / broken")
        _show(runs[title])
    return runs


def _use_one_thread() -> None:
    torch.set_num_threads(1)


def _show(runs: Mapping[Side, Searched]) -> None:
    for side, run in runs.items():
        each = (f"{name} {run.seconds[name]:.1f} / {run.queries[name]} / {run.broken[name]}" for name in run.seconds)
        print(f"  {side:10}{', '.join(each)}")
    ours, theirs = (sum(runs[side].seconds.values()) for side in ("advbench", "tuned"))
    profile = {**runs["advbench"].profile, "Python": ours - runs["advbench"].profile.total()}
    shares = ", ".join(f"{part} {spent / ours:.0%}" for part, spent in profile.items())
    print(f"  {theirs / ours:.1f}x as fast ({ours:.0f} s and {theirs:.0f} s). advbench's time: {shares}")
    ours, theirs = (sum(runs[side].queries.values()) for side in ("black box", "tuned"))
    print(f"  A black box gets {ours / theirs:.0%} of tuned's queries ({ours} and {theirs})")
    print(f"  Broken: {', '.join(f'{side} {sum(run.broken.values())}' for side, run in runs.items())}", flush=True)


def search(side: Side, model: Path, examples: Sequence[Example]) -> Searched:
    """Return the figures of one `side` for the victim in the folder `model`, on those `examples` that it gets right."""
    source, rng, found = find_model(str(model)), np.random.default_rng(0), Searched()
    weights = transformers.AutoModelForSequenceClassification.from_pretrained(model)
    plain = ClassifierPredictor(PaddedClassifier(weights, load_tokenizer(source, MAX_LENGTH), source).eval())
    right = [example for example in examples if plain.logits([example.texts], rng).argmax() == example.label]
    attacks = {name: load_attack(name, words=BUDGET) for name in THREAT_ATTACKS}
    threats = {name: attack.threat() for name, attack in attacks.items()}
    for prepared in (*attacks.values(), *threats.values()):
        prepared.prepare("cpu")
    if side == "tuned":
        from speed_greedy import greedy_attack

        cached = LikeTextAttack(lambda batch: plain.logits(batch, rng), plain)
    else:
        tune_memory()
        classifier, queries = Classifier.load(source, MAX_LENGTH), Counter[str]()
        victim: Predictor = ClassifierPredictor(classifier)
        if side == "black box":
            victim = _as_function(victim, right[0].texts, queries)
        else:
            _profile(classifier, found.profile, queries)
    for name, attack in attacks.items():
        started = time.perf_counter()
        if side == "tuned":
            ends = [(example, greedy_attack(cached, threats[name], example, BUDGET)) for example in right]
        else:
            attempts = list(attack.run(victim, right, AttackContext(name, 0, time_limit=1e6)))
            assert not any(attempt.error for attempt in attempts)
            # The mixture also disguises every word at once, which the other side does not try.
            ends = [(a.example, a.texts) for a in attempts if count_touched_words(a.example.texts, a.edits) <= BUDGET]
        found.seconds[name] = time.perf_counter() - started
        found.queries[name] = (len(cached.cache) if side == "tuned" else queries.total()) - sum(found.queries.values())
        found.broken[name] = sum(int(plain.logits([texts], rng).argmax() != example.label) for example, texts in ends)
    return found


def _as_function(victim: Predictor, probe: Texts, queries: Counter[str]) -> Predictor:
    """The victim as a user's function of texts is loaded, with each text that the function gets counted."""

    def classify(texts: list[str]) -> Any:
        queries["texts"] += len(texts)
        return softmax(victim.logits([(text,) for text in texts], np.random.default_rng(0)).astype(float), axis=1)

    return identify(classify, Access()).predictor([probe], None, "cpu")


def _profile(classifier: Classifier, seconds: Counter[str], queries: Counter[str]) -> None:
    """From now on, add up the time and the victim's inputs of every batch that a model computes."""
    answer: Callable[..., Any] = Batched.now

    def timed(function: Batched[Any, Any], keys: Sequence[Any]) -> Any:
        started, before = time.perf_counter(), function.computed
        answers = answer(function, keys)
        kind = "victim in float32" if function is classifier.inference else "victim in 8 bits"
        seconds[kind if function.is_victim else "synonyms' models"] += time.perf_counter() - started
        queries[kind] += (function.computed - before) * function.is_victim
        return answers

    Batched.now = timed


def main(model: str, dataset: str, data_dir: Path, examples: int = 50) -> None:
    validation = load_dataset(dataset, data_dir, None, DataSettings()).validation
    compare({dataset: (find_model(model).folder, stratified_sample(validation, examples, 0))})


if __name__ == "__main__":
    typer.run(main)
