import random
import subprocess
import sys
import time

import numpy as np
import pytest

from advbench.core.batching import Batched
from advbench.core.contracts import AttackContext
from advbench.core.registry import ATTACKS, STANDARD_ATTACKS
from advbench.core.types import Example, Outcome
from advbench.core.words import count_changed_words
from advbench_attacks.engine import Job, OutOfTime, run_jobs, seed_global_streams
from advbench_attacks.recipe import Search
from support import Lexicon, review_rows

EXAMPLES = [Example(str(i), (text,), int(label == "positive")) for i, (text, label) in enumerate(review_rows(6))]
EXAMPLES.append(
    Example("long", ("a clever script and a moving ending make this a lovely film for a long cold night",), 1)
)


class Pooled(Lexicon):
    def __init__(self):
        self.batches = []
        self._answers = Batched(self._compute, 10_000, is_victim=True)

    def _compute(self, texts):
        self.batches.append(len(texts))
        if any("explosive" in text[0] for text in texts):
            raise RuntimeError("boom")
        return list(super().logits(texts, None))

    def logits(self, texts, rng):
        return np.array(self._answers(texts))


def attempts(name, victim, examples=EXAMPLES, **parameters):
    attack = ATTACKS.load(name)(**parameters)
    attack.prepare("cpu")
    return attack, {found.example.id: found for found in attack.run(victim, examples, AttackContext(name, 0))}


@pytest.mark.slow
@pytest.mark.parametrize("name", [*STANDARD_ATTACKS, "pwws"])
def test_the_engine_gives_the_texts_and_queries_of_textattacks_own_loop(name):
    pooled, alone = Pooled(), Pooled()
    recipe, found = attempts(name, pooled)
    for example in EXAMPLES:
        search = Search(recipe, alone, example, AttackContext(name, 0))
        seed_global_streams(search.seed)
        attack, text = search.set_up()
        result = attack.attack(text, example.label)
        assert (found[example.id].texts, found[example.id].queries) == ((result.perturbed_text(),), result.num_queries)
    assert any(found[example.id].texts != example.texts for example in EXAMPLES)
    assert len(pooled.batches) < len(alone.batches) / 2


@pytest.mark.parametrize(("name", "stock"), [("deepwordbug", "DeepWordBugGao2018"), ("pruthi", "Pruthi2019")])
def test_our_subclasses_give_what_the_stock_recipe_gives(name, stock):
    from advbench_attacks import as_model_wrapper, import_textattack

    recipe, found = attempts(name, Lexicon(), EXAMPLES[:4], queries_per_word=1000)
    for example in EXAMPLES[:4]:
        seed_global_streams(Search(recipe, Lexicon(), example, AttackContext(name, 0)).seed)
        attack = getattr(import_textattack().attack_recipes, stock).build(as_model_wrapper(Lexicon()))
        result = attack.attack(example.texts[0], example.label)
        assert found[example.id].queries == result.num_queries
        if name == "deepwordbug":
            assert found[example.id].texts == (result.perturbed_text(),)


def test_an_error_in_one_example_stops_no_other():
    _, found = attempts("deepwordbug", Pooled(), [Example("bad", ("an explosive film",), 1), *EXAMPLES])
    assert (found["bad"].stopped_by, found.pop("bad").error) == (Outcome.ERROR, "RuntimeError: boom")
    assert found == attempts("deepwordbug", Pooled())[1]


def test_the_budget_is_kept():
    _, found = attempts("textbugger", Lexicon(), EXAMPLES[:6], max_queries=8)
    assert {(attempt.queries, attempt.stopped_by) for attempt in found.values()} == {(8, Outcome.OUT_OF_BUDGET)}


def test_a_job_that_hangs_is_timed_out_alone():
    slow, quick = run_jobs([Job(lambda: time.sleep(60), 0), Job(lambda: 7, 0)], 2, time_limit=0.05)
    assert isinstance(slow.failure, OutOfTime) and quick.result == 7


def test_each_job_has_its_own_random_stream():
    echo = Batched(list, 1)

    def work():
        return [echo([random.random()])[0] for _ in range(3)]

    for finished in run_jobs([Job(work, 1), Job(work, 2)], 2, 10):
        own = random.Random(finished.job.seed)
        assert finished.result == [own.random() for _ in range(3)]


@pytest.mark.parametrize(
    ("edit", "expected"), [("first", [True, False]), ("second", [False, True]), ("both", [True, True])]
)
def test_only_the_chosen_text_of_a_pair_is_edited(edit, expected):
    pair = Example("pair", ("a good <SPLIT> film", "a funny story"), 1)
    _, found = attempts("deepwordbug", Lexicon(), [pair], edit=edit)
    assert [
        count_changed_words((a,), (b,)) > 0 for a, b in zip(pair.texts, found["pair"].texts, strict=True)
    ] == expected


def test_words_that_the_model_never_reads_cost_no_query():
    class Short(Lexicon):
        def visible_lengths(self, texts):
            return (len("good film"),)

    _, found = attempts("deepwordbug", Short(), [Example("long", ("good film " + "funny story " * 50,), 1)])
    assert found["long"].queries <= 1 + 2 + 2 * 4


def test_a_flip_is_seen_even_if_another_candidate_scores_higher():
    class ThreeClasses(Lexicon):
        def logits(self, texts, rng):
            # Of the two typos that keep the length, neither flips, but they take more probability.
            by_length = {4: [0.1, 0, 0], 3: [0, 0.1, -9], 5: [9, 0, 0]}
            return np.array([[9, 0, 0] if text == ("good",) else by_length[len(text[0])] for text in texts])

    _, found = attempts("deepwordbug", ThreeClasses(), [Example("one", ("good",), 0)])
    assert len(found["one"].texts[0]) == 3


@pytest.mark.slow
def test_textattack_gets_its_seldom_used_libraries_at_first_use():
    program = """
import logging, os, sys
from advbench_attacks import import_textattack
assert not {"torch", "textattack"} & set(sys.modules)
mine = logging.getLogger("mine")
os.environ.update(TOKENIZERS_PARALLELISM="false")
os.environ.pop("TA_CACHE_DIR", None)
textattack = import_textattack()
assert not mine.disabled and os.environ["TOKENIZERS_PARALLELISM"] == "false" and "TA_CACHE_DIR" not in os.environ
assert not {"bert_score", "matplotlib", "jieba", "pinyin"} & set(sys.modules)
stand_in = sys.modules[textattack.transformations.ChineseHomophoneCharacterSwap.__module__].pinyin
assert stand_in.get("\\u4f60", format="strip") == "ni"
import pinyin
assert pinyin.__file__ and pinyin.get is stand_in.get
"""
    subprocess.run([sys.executable, "-c", program], check=True)
