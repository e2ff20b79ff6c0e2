"""How many of the one-edit breaks that exhaustion finds does the search find, and with how many queries?

Usage: python benchmarks/threats_search.py VICTIM DATA_FILE CACHE_DIR [--threat NAME] [--search VIEW,EFFORT,WORDS]
VICTIM is a model's folder, or word or char_wb for a TF-IDF model that is fitted to the train.jsonl.gz beside DATA_FILE.
VIEW is what the search gets of the victim: gradients, scores or labels.
DATA_FILE has the columns `sentence` and `label`. Exhaustion is a plain loop over the listed edits, and shares no code
with the search. Its verdicts are kept in CACHE_DIR, under the names of the model and of the edits that were tried.
It takes long, so --exhausted N keeps it to the first N sentences.
With --successes FILE, 50 random successes of each threat are added to FILE, to be judged.
"""

import json
import random
import time
from functools import cache, lru_cache
from itertools import product
from pathlib import Path

import numpy as np
import typer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import advbench
from advbench.core.identity import digest
from advbench.data.formats import read_table
from advbench.models.fast.allocator import tune_memory
from advbench.plugin import (
    AttackContext,
    Attempt,
    Classifier,
    ClassifierPredictor,
    Edit,
    Example,
    Predictor,
    apply_edits,
    count_touched_words,
    find_model,
    load_attack,
)

THREATS = ["typos", "disguises", "synonyms", "mixture", "markup", "encodings"]
MEMBERS = {"mixture": ["typos", "disguises", "synonyms"]}
NGRAMS = {"word": (1, 2), "char_wb": (3, 5)}
SEARCHES = ["gradients,1,3"]
BATCH, MAX_LENGTH, JUDGED = 64, 128, 50


class QueriesOnly(Predictor):
    """As a service is seen: no gradients, no tokenizer and no 8-bit copy."""

    def __init__(self, victim: Predictor, labels_only: bool) -> None:
        self._victim, self._labels_only = victim, labels_only

    def logits(self, texts, rng):
        logits = self._victim.logits(texts, rng)
        return np.eye(logits.shape[1])[logits.argmax(1)] if self._labels_only else logits


class TfIdf(Predictor):
    def __init__(self, analyzer: str, train_file: Path) -> None:
        columns = read_table(train_file, ("sentence", "label")).columns
        features = TfidfVectorizer(analyzer=analyzer, ngram_range=NGRAMS[analyzer], min_df=2)
        self._model = make_pipeline(features, LogisticRegression(C=10, solver="liblinear", random_state=0))
        self._model.fit(columns["sentence"], list(map(int, columns["label"])))

    def logits(self, texts, rng):
        return np.outer(self._model.decision_function([text for (text,) in texts]), [0, 1])


class CharacterTfIdf(TfIdf):
    """The same scores several times as fast. Its n-grams end with their word, so each word's are looked up once."""

    def __init__(self, train_file: Path) -> None:
        super().__init__("char_wb", train_file)
        features, regression = self._model
        analyze, known = features.build_analyzer(), features.vocabulary_
        self._columns = lru_cache(2**16)(lambda word: [known[gram] for gram in analyze(word) if gram in known])
        self._idf, self._weights, self._bias = features.idf_, regression.coef_[0], regression.intercept_[0]
        probes = [("a wnoderful , W O N D E R F U L  fílm",), ("",)]
        assert np.allclose(self.logits(probes, None), super().logits(probes, None))

    def logits(self, texts, rng):
        return np.outer([self._score(text) for (text,) in texts], [0, 1])

    def _score(self, text: str) -> float:
        found = np.array([column for word in text.split() for column in self._columns(word)], dtype=int)
        columns, counts = np.unique(found, return_counts=True)
        vector = counts * self._idf[columns]
        return self._bias + vector @ self._weights[columns] / (np.linalg.norm(vector) or 1)


def sample(victim: Predictor, data_file: Path, count: int, skip: int = 0) -> list[Example]:
    """The first `count` sentences that the victim gets right, in a fixed random order, after `skip` rows."""
    columns = read_table(data_file, ("sentence", "label")).columns
    rows = list(enumerate(zip(columns["sentence"], columns["label"], strict=True)))
    random.Random(0).shuffle(rows)
    examples = [Example(str(row), (text,), int(label)) for row, (text, label) in rows[skip : skip + 2 * count]]
    labels = victim.logits([example.texts for example in examples], np.random.default_rng(0)).argmax(1)
    return [example for example, label in zip(examples, labels, strict=True) if label == example.label][:count]


def is_single(example: Example, edit: Edit, threat: str) -> bool:
    """An encoding is one edit, however many words it holds."""
    return threat == "encodings" or count_touched_words(example.texts, [edit]) == 1


@cache
def breaks_at_one_edit(victim: Predictor, example: Example, threat: str, cache: Path) -> bool:
    edits = [edit for edit in advbench.edits(example.texts[0], threat) if is_single(example, edit, threat)]
    verdict = cache / digest(example.texts, example.label, [(edit.start, edit.end, edit.text) for edit in edits])
    if not verdict.exists():
        rng = np.random.default_rng(0)
        random.Random(0).shuffle(edits)
        batches = (edits[at : at + BATCH] for at in range(0, len(edits), BATCH))
        answers = (victim.logits([apply_edits(example.texts, [edit]) for edit in batch], rng) for batch in batches)
        verdict.write_text(str(any((logits.argmax(1) != example.label).any() for logits in answers)))
    return verdict.read_text() == "True"


def main(
    model: str,
    data_file: Path,
    cache_dir: Path,
    threat: list[str] = THREATS,
    search: list[str] = SEARCHES,
    examples: int = 100,
    skip: int = 0,
    exhausted: int | None = None,
    successes: Path | None = None,
) -> None:
    tune_memory()
    if model in NGRAMS:
        train_file, cache = data_file.with_name("train.jsonl.gz"), cache_dir / model
        victim = CharacterTfIdf(train_file) if model == "char_wb" else TfIdf(model, train_file)
    else:
        victim = ClassifierPredictor(Classifier.load(find_model(model), MAX_LENGTH))
        cache = cache_dir / find_model(model).revision
    cache.mkdir(parents=True, exist_ok=True)
    chosen = sample(victim, data_file, examples, skip)
    views = {"gradients": victim, "scores": QueriesOnly(victim, False), "labels": QueriesOnly(victim, True)}
    singly_broken = {}
    for setting, name in product(search, threat):
        view, effort, words = setting.split(",")
        attack = load_attack(name, effort=int(effort), words=int(words))
        attack.prepare("cpu")
        started = time.process_time()
        attempts = list(attack.run(views[view], chosen, AttackContext(name, 0, time_limit=1e6)))
        if errors := [attempt.error for attempt in attempts if attempt.error]:
            raise RuntimeError(errors[0])
        broken = sorted((a for a in attempts if a.edits), key=lambda a: chosen.index(a.example))
        costs = {a.example.id: count_touched_words(a.example.texts, a.edits) for a in broken}
        curve = {key: sum(key == "all" or cost <= int(key) for cost in costs.values()) for key in attack.budgets()}
        print(
            f"{name} {setting}: of {len(chosen)} it breaks {curve}; {np.mean([a.queries for a in attempts]):.0f} "
            f"queries and {(time.process_time() - started) / len(chosen):.2f} s a sentence",
            flush=True,
        )
        if successes:
            write_successes(successes, name, broken)
        singly_broken[setting, name] = {
            a.example.id for a in broken if len(a.edits) == 1 and is_single(a.example, a.edits[0], name)
        }
    tried = chosen[:exhausted]
    for (setting, name), ids in singly_broken.items() if tried else ():
        members, found = MEMBERS.get(name, [name]), ids & {example.id for example in tried}
        breakable = {e.id for e in tried if any(breaks_at_one_edit(victim, e, member, cache) for member in members)}
        print(
            f"{name} {setting}: of {len(tried)}, one edit breaks {len(breakable)}; "
            f"the search finds {len(found & breakable)} of them, and {len(found - breakable)} more",
            flush=True,
        )


def write_successes(file: Path, threat: str, broken: list[Attempt]) -> None:
    with file.open("a", encoding="utf-8") as lines:
        for attempt in random.Random(threat).sample(broken, min(JUDGED, len(broken))):
            row = {"threat": threat, "original": attempt.example.texts[0], "perturbed": attempt.texts[0]}
            print(json.dumps(row, ensure_ascii=False), file=lines)


if __name__ == "__main__":
    typer.run(main)
