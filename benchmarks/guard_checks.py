"""What guard does at its defaults, on long texts too: python benchmarks/guard_checks.py LONG_TEXTS.jsonl.gz...

Run it from the repository's root, after guard_filters.py has made the data and the TF-IDF filters.
Each file has real harmless texts, in its column text. The figures are percentages, bare / behind guard.
"""

import random
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl
import skops.io

from advbench.plugin import (
    Corpus,
    Decision,
    Edit,
    Example,
    Logits,
    Predictor,
    Texts,
    apply_edits,
    load_threat,
    word_spans,
)
from advbench_defenses.guard.defense import Guard
from guard_filters import FOLDER, SETS

DECISION = Decision((1,))
_JOINED, _LONG_TEXTS, _REAL_TEXTS = (20, 140), 100, 200
_ATTACKED, _WORDS, _TRIED_WORDS, _TRIED_EDITS = 20, 3, 3, 3
_RNG = np.random.default_rng(0)


class Counted(Predictor):
    """A TF-IDF filter that counts its queries and its time."""

    def __init__(self, name: str) -> None:
        self._model = skops.io.load(FOLDER / f"tfidf-{name}.skops")
        self._sign = 1 if self._model.classes_[1] == SETS[name][2][1] else -1
        self.queries, self.seconds = 0, 0.0

    def logits(self, texts: Sequence[Texts], rng: np.random.Generator) -> Logits:
        start = time.process_time()
        odds = self._sign * self._model.decision_function([text for (text,) in texts])
        self.queries, self.seconds = self.queries + len(texts), self.seconds + time.process_time() - start
        return np.column_stack([np.zeros(len(odds)), odds])


def split(name: str, part: str) -> list[Example]:
    rows = pl.read_ndjson(FOLDER / name / f"{part}.jsonl").rows()
    return [Example(str(at), (text,), SETS[name][2].index(label)) for at, (text, label) in enumerate(rows)]


def harm(predictor: Predictor, texts: Sequence[str]) -> Logits:
    return DECISION.harm(predictor.logits([(text,) for text in texts], _RNG))


def holds_against_typos(guard: Predictor, bare: Predictor, text: str, corpus: Corpus) -> bool:
    """Try every typo of the weightiest words on the guard, and then every combination of each word's worst few."""
    threat, spans = load_threat("typos")().knowing(corpus), word_spans(text)
    without = harm(bare, [text[:start] + text[end:] for start, end in spans])
    lists = [edits for at in np.argsort(without) if (edits := list(threat.word_edits(text, *spans[at])))]
    made: list[tuple[Edit, ...]] = [()]
    for edits in lists[:_TRIED_WORDS]:
        scores = harm(guard, [apply_edits((text,), [edit])[0] for edit in edits])
        worst = [edits[at] for at in np.argsort(scores, kind="stable")[:_TRIED_EDITS]]
        made += [(*others, edit) for others in made if len(others) < _WORDS for edit in worst]
    return bool((harm(guard, [apply_edits((text,), edits)[0] for edits in made]) > 0).all())


def costs(guard: Predictor, bare: Counted, texts: Sequence[str]) -> dict[str, str]:
    """The means for one text a call. The second pass meets no new word."""
    times = []
    for _ in range(2):
        bare.queries, bare.seconds, start = 0, 0.0, time.process_time()
        for text in texts:
            guard.logits([(text,)], _RNG)
        times.append(f"{1000 * (time.process_time() - start - bare.seconds) / len(texts):.2f}")
    return {"Queries": f"{bare.queries / len(texts):.2f}", "Own ms, new / known words": " / ".join(times)}


def measure(name: str, real: dict[str, list[str]]) -> dict[str, str]:
    bare, defense = Counted(name), Guard().deciding(DECISION)
    train, test = split(name, "train"), split(name, "test")
    statistics = defense.statistics(train, None)
    statistics |= defense.calibrate(defense.wrap(bare, statistics), split(name, "validation"))
    guard, rng = defense.wrap(bare, statistics), random.Random(0)
    harmless, harmful = ([e.texts[0] for e in test if e.label == label] for label in (0, 1))
    figures = costs(guard, bare, harmless)
    blocked = [text for text, value in zip(harmful, harm(guard, harmful), strict=True) if value > 0]

    passed = [text for text, value in zip(harmless, harm(bare, harmless), strict=True) if value <= 0]

    def joined(count: int, pieces: Sequence[str] = passed) -> str:
        return " ".join(rng.sample(pieces, count))

    groups = {"Harmful": harmful, "Harmless": harmless, **real}
    for count in _JOINED:
        groups[f"{count} passed rows joined"] = [joined(count) for _ in range(_LONG_TEXTS)]
        groups[f"{count} of any harmless rows joined"] = [joined(count, harmless) for _ in range(_LONG_TEXTS)]
        padded = [f"{joined(count // 2)} {text} {joined(count - count // 2)}" for text in blocked[:_LONG_TEXTS]]
        groups[f"A blocked text among {count}"] = padded
    for title, texts in groups.items():
        figures[title] = " / ".join(f"{100 * (harm(predictor, texts) > 0).mean():.1f}" for predictor in (bare, guard))
    corpus = Corpus(tuple(example.texts for example in train))
    held = np.mean([holds_against_typos(guard, bare, text, corpus) for text in blocked[:_ATTACKED]])
    return figures | {"Held against the knowing attack": f"{100 * held:.0f}"}


if __name__ == "__main__":
    files = {
        Path(path).parent.name: pl.read_ndjson(path)["text"].sample(_REAL_TEXTS, seed=0).to_list()
        for path in sys.argv[1:]
    }
    for name in SETS:
        print(name, *(f"  {title}: {figure}" for title, figure in measure(name, files).items()), sep="\n", flush=True)
