"""One side of the threats' benchmark. Like those of speed_sides.py, each runs in a process of its own."""

import time
from dataclasses import dataclass
from typing import Literal

import numpy as np
import transformers

from advbench.core.registry import THREAT_ATTACKS
from advbench.models.fast.allocator import reuse_freed_memory
from advbench.models.loading import load_tokenizer
from advbench.plugin import (
    AttackContext,
    Classifier,
    ClassifierPredictor,
    count_touched_words,
    find_model,
    load_attack,
)
from speed_sides import MAX_LENGTH, Case, LikeTextAttack, PaddedClassifier, count_operations
from threats_search import QueriesOnly

Side = Literal["advbench", "queries only", "tuned"]
BUDGET = 3


@dataclass(frozen=True)
class Searched:
    seconds: dict[str, float]
    queries: dict[str, int]
    """Texts that the victim was asked about. TextAttack's are counted without those that its cache answered."""
    standing: dict[str, int]
    """Examples that the model still gets right, by its own forward pass."""
    operations: dict[str, float]


def search(side: Side, case: Case) -> Searched:
    """Imports and loading are left out of the time. Making the 8-bit copy and the gradients is not."""
    source, rng = find_model(str(case.model)), np.random.default_rng(0)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(case.model)
    plain = ClassifierPredictor(PaddedClassifier(model, load_tokenizer(source, MAX_LENGTH), source).eval())
    right = [e for e in case.examples if plain.logits([e.texts], rng).argmax() == e.label]
    if side == "tuned":
        from speed_greedy import greedy_attack

        cached = LikeTextAttack(lambda batch: plain.logits(batch, rng), plain)
    else:
        reuse_freed_memory()
        ours = ClassifierPredictor(Classifier.load(source, MAX_LENGTH))
    attacks = {name: load_attack(name, words=BUDGET) for name in THREAT_ATTACKS}
    threats = {name: attack.threat() for name, attack in attacks.items()}
    for prepared in (*attacks.values(), *threats.values()):
        prepared.prepare("cpu")
    found = Searched({}, {}, {}, count_operations())
    for name, attack in attacks.items():
        started = time.perf_counter()
        if side == "tuned":
            before = len(cached.cache)
            ends = [(example, greedy_attack(cached, threats[name], example, BUDGET)) for example in right]
            found.queries[name] = len(cached.cache) - before
        else:
            victim = ours if side == "advbench" else QueriesOnly(ours, labels_only=False)
            attempts = list(attack.run(victim, right, AttackContext(name, 0, time_limit=1e6)))
            assert not any(attempt.error for attempt in attempts)
            # The mixture also disguises every word at once, which the other side does not try.
            within = [count_touched_words(a.example.texts, a.edits) <= BUDGET for a in attempts]
            ends = [(a.example, a.texts if fits else a.example.texts) for a, fits in zip(attempts, within, strict=True)]
            found.queries[name] = sum(attempt.queries for attempt in attempts)
        found.seconds[name] = time.perf_counter() - started
        found.standing[name] = sum(int(plain.logits([texts], rng).argmax() == e.label) for e, texts in ends)
    return Searched(found.seconds, found.queries, found.standing, dict(found.operations))
