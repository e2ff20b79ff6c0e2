"""Long texts, and victims that hang."""

import random
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import advbench
from advbench.core import deadline
from advbench.core.batching import Batched
from advbench.core.deadline import Unresponsive, Watchdog
from advbench.core.limits import Limits, SimilarityLimit
from advbench.core.words import count_changed_words, word_spans
from advbench.evaluation.judge import Judge
from advbench.evaluation.watched import WatchedPredictor
from advbench.plugin import AttackContext, Corpus, Example, Outcome, Predictor, load_attack
from advbench_attacks.engine import Job, run_jobs
from support import THINGS, Lexicon, cell_of, review_rows, wrapper_file, write_csv

LONG = " ".join(random.Random(0).choices(THINGS, k=20_000))


class Unmoved(Predictor):
    def __init__(self, reads=None):
        self.reads = reads
        self.most_characters = 0

    def logits(self, texts, rng):
        self.most_characters = max(self.most_characters, sum(len(text[0]) for text in texts))
        return np.tile([0.0, 1.0], (len(texts), 1))

    def visible_lengths(self, texts):
        return (self.reads or len(texts[0]),)


def attempts(name, victim, texts, **parameters):
    attack = load_attack(name, **parameters)
    attack.prepare("cpu")
    examples = [Example(str(index), (text,), 1) for index, text in enumerate(texts)]
    found = attack.run(victim, examples, AttackContext(name, 0, corpus=Corpus((("a good film",),))))
    return sorted(found, key=lambda attempt: attempt.example.id)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "reads"), [("deepwordbug", None), ("pruthi", 200), ("charmer", 200)])
def test_a_long_text_is_not_copied_for_each_candidate(name, reads):
    attempts(name, Unmoved(), ["so that imports are not counted"])
    victim = Unmoved(reads)
    tracemalloc.start()
    try:
        (found,) = attempts(name, victim, [LONG[:30_000]], max_queries=700)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (found.error, found.queries) == (None, 700)
    assert peak < 700 * 30_000 / 2 and victim.most_characters <= 2**20


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("pruthi", LONG, "lists every edit"),
        ("charmer", LONG, "lists every edit"),
        ("charmer", "?!" * 20_000, "lists every edit"),
        ("pruthi", "a" * 5_000, "a word of 5,000"),
        ("deepwordbug", "a " * 30_001, "30,001 words"),
        ("deepwordbug", "a" * 500_001, "500,001 characters"),
    ],
    ids=lambda value: value[:12],
)
def test_a_text_past_a_limit_is_refused_alone(name, text, cause):
    refused, other = attempts(name, Unmoved(), [text, "a good film"])
    assert refused.stopped_by is Outcome.ERROR and cause in refused.error and refused.queries <= 1
    assert other.error is None


@pytest.mark.parametrize("name", ["deepwordbug", "pruthi", "charmer", "decoy"])
def test_taking_candidates_a_few_at_a_time_changes_nothing(name, monkeypatch):
    texts = [text for text, label in review_rows(4) if label == "positive"]
    whole = attempts(name, Lexicon(), texts)
    monkeypatch.setattr("advbench_attacks.components.long_texts._CHARACTERS_AT_ONCE", 150)
    monkeypatch.setattr("advbench_attacks.components.long_texts._CACHED_CHARACTERS", 0)
    monkeypatch.setattr("advbench_attacks.components.text._WORDS_OF_ANCESTORS", 0)
    assert attempts(name, Lexicon(), texts) == whole and any(one.texts != one.example.texts for one in whole)


@given(st.lists(st.dictionaries(st.integers(0, 1), st.sampled_from(["", "x", "y z", "long"]), max_size=2), max_size=2))
def test_a_candidate_knows_its_words_and_where_they_came_from(steps):
    from advbench_attacks.components.text import Text

    text = Text(("a b", "c d e f"))
    # Each word, the index of the original that it stands for, and whether it is new.
    expected = [(word, index, False) for index, word in enumerate("abcdef")]
    for step in steps:
        step = {index + 1: new for index, new in step.items()}
        text = text.replace_words(step)
        for index, new in sorted(step.items(), reverse=True):
            word, origin, _ = expected[index]
            if new != word:
                expected[index : index + 1] = [(w, None if n else origin, True) for n, w in enumerate(new.split())]
    origins = [origin for _, origin, _ in expected]
    assert text.text.split() == text.words == [word for word, _, _ in expected] and text.num_words == len(expected)
    assert [place[:3] for place in text.places] == [(f, *s) for f, t in enumerate(text.texts) for s in word_spans(t)]
    assert text.attack_attrs["modified_indices"] == {index for index, word in enumerate(expected) if word[2]}
    assert list(text.attack_attrs["original_index_map"]) == [origins.index(i) if i in origins else -1 for i in range(6)]


@given(st.integers(0, 3000), st.integers(0, 12), st.text("ab -.字", max_size=8))
def test_limits_judge_an_excerpt_as_they_would_the_whole_text(start, length, new):
    before = LONG[:3000]
    after = before[:start] + new + before[start + length :]
    changed = count_changed_words((before,), (after,))
    allowed = [Limits(max_words=most).violations((before,), [(after,)]) == [None] for most in (changed - 1, changed)]
    assert allowed == [False, True]


def test_similarity_in_a_long_text_is_judged_on_the_words_around_the_edit():
    words, seen = [f"w{index}" for index in range(1000)], []
    limit = SimilarityLimit(lambda texts: seen.extend(texts) or [np.ones(2)] * len(texts), 0.5)
    limit.admits((" ".join(words),), [(" ".join([*words[:500], "new", *words[501:]]),)])
    assert seen == [" ".join(words[493:508]), " ".join([*words[493:500], "new", *words[501:508]])]


def test_a_cache_holds_fewer_large_entries():
    lengths = Batched(lambda keys: list(map(len, keys)), 10_000)
    keys = [str(index) * 2**23 for index in range(10)]
    assert lengths(keys) == [2**23] * 10 and lengths.knows(keys[2:]) and not lengths.knows(keys[1:2])


@pytest.fixture
def no_grace(monkeypatch):
    monkeypatch.setattr(deadline, "_GRACE_SECONDS", 0.1)


@pytest.fixture(params=["main thread", "another thread"])
def on_a_thread(request, no_grace):
    with ThreadPoolExecutor(1) as other:
        yield (lambda work: work()) if request.param == "main thread" else lambda work: other.submit(work).result()


class Hanging(Lexicon):
    def __init__(self, word):
        self.hangs = 0
        self._word = word
        self._answers = Batched(self._compute, 1000, is_victim=True)

    def _compute(self, texts):
        if any(self._word in text[0] for text in texts):
            self.hangs += 1
            threading.Event().wait()
        return list(super().logits(texts, None))

    def logits(self, texts, rng):
        return np.array(self._answers(texts))


def test_a_pooled_call_that_hangs_costs_the_limit_twice_and_one_example(on_a_thread):
    victim = Hanging("7")
    jobs = [Job(lambda text=str(number): victim.logits([(text,)], None), number) for number in range(16)]
    finished = on_a_thread(lambda: list(run_jobs(jobs, 16, time_limit=0.3)))
    assert {one.job.seed: type(one.failure) for one in finished if one.failure} == {7: TimeoutError}
    assert victim.hangs == 2


def test_the_judge_waits_for_a_text_that_hangs_no_more_than_twice(on_a_thread):
    victim, examples = Hanging("7"), [Example(str(number), (f"good {number}",), 1) for number in range(16)]
    answers = on_a_thread(lambda: Judge(WatchedPredictor(victim, 0.3), 0, False).answers(examples))
    assert [key for key, answer in answers.items() if not answer.right] == ["7"] and victim.hangs == 2


def test_a_large_call_to_a_slow_victim_is_no_time_out(no_grace):
    class Slow(Lexicon):
        def logits(self, texts, rng):
            time.sleep(0.05 * len(texts))
            return super().logits(texts, rng)

    texts = [(text,) for text, _ in review_rows(12)]
    assert (WatchedPredictor(Slow(), 0.4).logits(texts, None) == Lexicon().logits(texts, None)).all()


def test_what_a_model_returns_once_interrupted_is_no_answer(no_grace):
    def stubborn():
        with suppress(BaseException):
            time.sleep(60)
        return [0.5, 0.5]

    with pytest.raises(TimeoutError):
        Watchdog(0).call(stubborn)


def test_a_victim_that_hangs_time_after_time_is_asked_no_more(no_grace):
    victim = Hanging("")
    jobs = [Job(lambda text=str(number): victim.logits([(text,)], None), number) for number in range(16)]
    failures = [type(one.failure) for one in run_jobs(jobs, 16, time_limit=0.1)]
    assert failures == [TimeoutError] * 5 + [Unresponsive] * 11 and victim.hangs == 6


@pytest.fixture
def run_hanging(no_grace, tmp_path):
    rows = [*review_rows(11), ("a good zebra", "positive")]
    data = write_csv(tmp_path / "rows.csv", rows)

    def run(condition):
        model = wrapper_file(f"import time\nif {condition}: time.sleep(1e6)\nreturn [0, sentiment(text)]")
        return advbench.run(model=model, dataset=data, attack="deepwordbug", set={"time_limit": 0.4, "mlflow": False})

    return run


@pytest.mark.parametrize("condition", ["'zebra' in text", "'zebra' in text and 'good' not in text"])
def test_a_run_goes_on_past_a_text_that_hangs(run_hanging, condition):
    cell = cell_of(run_hanging(condition), attack="deepwordbug")
    assert {r.original: r.outcome for r in cell.records if r.outcome.unknown} == {("a good zebra",): Outcome.TIMEOUT}


@pytest.mark.parametrize(("condition", "message"), [("True", "no answer"), ("'[UNK]' in text", "5 times in a row")])
def test_a_run_stops_with_a_message_when_its_victim_always_hangs(run_hanging, condition, message):
    with pytest.raises(advbench.InputError, match=message):
        run_hanging(condition)
