from pathlib import Path

import numpy as np
import pytest

import advbench
from advbench import plugin
from advbench.core.registry import ATTACKS
from advbench.plugin import AttackContext, Attempt, Corpus, Example, Outcome
from advbench_attacks import Recipe
from support import FIRST_RELEASE, Lexicon, cell_of, review_rows, wrapper_file, write_csv

GOOD_FILM = Example("good", ("the film is good and very funny",), 1)
CORPUS = Corpus(tuple((text,) for text, _ in review_rows(8)))


class Unmoved(plugin.Predictor):
    def __init__(self):
        self.asked = []

    def logits(self, texts, rng):
        self.asked += [text[0] for text in texts]
        return np.tile([0.0, 1.0], (len(texts), 1))


class Slipping(Lexicon):
    """Wrong on a third of its calls, whatever the text."""

    def logits(self, texts, rng):
        return super().logits(texts, rng) * rng.choice([-1, 1, 1], size=(len(texts), 1))


def named(name, **parameters):
    if name == "Shout":
        return plugin.load_attack(f"{FIRST_RELEASE}/program.py:Shout", **parameters)
    if name.startswith("textattack:"):
        return plugin.load_attack("textattack", recipe=name.partition(":")[2], **parameters)
    return plugin.load_attack(name, **parameters)


def attempt(attack, victim, example=GOOD_FILM, seed=0, randomized=False):
    attack.prepare("cpu")
    (found,) = attack.run(victim, [example], AttackContext("attack", seed, randomized=randomized, corpus=CORPUS))
    assert found.error is None
    return found


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *((name, "这碗汤很香。") for name in ("textfooler", "deepwordbug", "textbugger", "pwws", "pruthi", "decoy")),
        *((name, "这碗汤很香。") for name in ("labels-only", "textattack:DeepWordBugGao2018", "textattack:Pruthi2019")),
        ("deepwordbug", "it is not"),
        ("Shout", "?!"),
    ],
)
def test_an_example_with_no_candidate_is_untested(name, text):
    assert attempt(named(name), Unmoved(), Example("odd", (text,), 1)).stopped_by is Outcome.UNTESTED


@pytest.mark.parametrize(
    ("name", "before_candidates"),
    # The clean text, and then a probe for each of 3 content words, or for 31 characters and their 32 gaps.
    [("deepwordbug", 4), ("textattack:DeepWordBugGao2018", 4), ("charmer", 64), ("decoy", 1), ("Shout", 1)],
)
def test_a_budget_that_ends_before_the_first_candidate_makes_no_survivor(name, before_candidates):
    ends = [attempt(named(name, max_queries=before_candidates + more), Unmoved()).stopped_by for more in (0, 1)]
    assert ends == [Outcome.UNTESTED, Outcome.OUT_OF_BUDGET]


def test_swaps_that_only_rank_words_are_no_candidates():
    assert attempt(named("pwws", max_queries=10), Unmoved()).stopped_by is Outcome.UNTESTED
    assert attempt(named("pwws"), Unmoved()).stopped_by is None


def test_a_victims_own_time_out_is_a_time_out():
    class Remote(Lexicon):
        def logits(self, texts, rng):
            raise TimeoutError("no reply")

    (found,) = named("deepwordbug").run(Remote(), [GOOD_FILM], AttackContext("attack", 0))
    assert (found.stopped_by, found.error) == (Outcome.TIMEOUT, "TimeoutError: no reply")


def test_attacks_with_english_candidates_say_so():
    any_language = {"deepwordbug", "deepwordbug-margin", "pruthi", "charmer", "textattack"}
    recipes = {name: cls for name in ATTACKS.names() if issubclass(cls := ATTACKS.load(name), Recipe)}
    assert {name for name, cls in recipes.items() if not cls.english_only} == any_language


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("dull", "hum-drum"),
        ("DULL", "HUM-DRUM"),
        ("Dull", "Hum-drum"),
        ("DuLl", "HuM-drum"),
        ("dULL", "hUM-DRUM"),
        ("So-So", "Hum-Drum"),
        ("D", "Hum-drum"),
    ],
)
def test_a_substitute_keeps_the_pattern_of_capitals(word, expected):
    from advbench_attacks import components
    from advbench_attacks.components.text import Text

    for swap in (components.WordSwapFrom(lambda _: ["hum-drum"]), components.WordSwapAt(lambda *_: ["hum-drum"])):
        assert [text.text for text in swap(Text((word,)))] == [expected]


def test_the_stock_goal_does_not_stop_at_a_lucky_draw():
    found = [attempt(named("Shout"), Slipping(), seed=seed, randomized=True) for seed in range(3)]
    assert all(one.wrong_once for one in found)
    # No one typo fools the victim, but a lucky draw would end the search among the first 7 candidates.
    assert all(one.queries > 1 + 7 for one in found)


def test_the_stock_goal_asks_a_randomized_victim_anew():
    import textattack

    class Caching(type(named("Shout"))):
        def build(self, victim):
            stock = super().build(victim)
            goal = textattack.goal_functions.UntargetedClassification(victim)
            return textattack.Attack(
                goal, stock.constraints, stock.transformation, textattack.search_methods.BeamSearch()
            )

    victim = Unmoved()
    assert attempt(Caching(), victim, randomized=True).queries == len(victim.asked) > len(set(victim.asked))


def test_misclassify_is_public():
    from advbench_attacks import Misclassify, components

    assert Misclassify is components.Misclassify


@pytest.mark.parametrize("precision", ["float", "bfloat16"])
def test_semattack_breaks_a_trained_model(precision):
    classifier = advbench.load(FIRST_RELEASE / "model").predictor.classifier
    victim = plugin.ClassifierPredictor(getattr(classifier, precision)().eval())
    examples = [Example(text, (text,), int(label == "positive")) for text, label in review_rows(2)]
    attack = named("semattack", bank_texts=8, steps=30)
    attack.prepare("cpu")
    found = list(attack.run(victim, examples, AttackContext("semattack", 0, corpus=CORPUS)))
    labels = np.array([one.example.label for one in found])
    assert (victim.logits([one.example.texts for one in found], None).argmax(1) == labels).all()
    assert (victim.logits([one.texts for one in found], None).argmax(1) != labels).any()


class Idle(plugin.Attack):
    def run(self, predictor, examples, context):
        for example in examples:
            predictor.logits([(example.texts[0] + "!",)], np.random.default_rng(0))
            yield Attempt(example, example.texts, queries=1)


class OnlyProbing(Recipe):
    def build(self, victim):
        from advbench_attacks import components

        nothing = components.WordSwapFrom(lambda word: [])
        return components.word_attack(victim, nothing, [], components.GreedyByImportance("unk"), "odds")


class Padding(plugin.Attack):
    copies: int = 1

    def run(self, predictor, examples, context):
        for example in examples:
            texts = (*example.texts[:-1], example.texts[-1] + f" {context.harmless[0]}" * self.copies)
            predictor.logits([texts], np.random.default_rng(0))
            yield Attempt(example, texts, queries=1)


@pytest.mark.parametrize(("attack", "parameters"), [(Idle, {}), (OnlyProbing(), {}), (Padding(), {"copies": 0})])
def test_the_contract_fails_an_attack_that_does_nothing(attack, parameters):
    with pytest.raises(AssertionError, match="does nothing"):
        plugin.check_attack(attack, **parameters)


def test_the_contract_takes_a_class_and_refuses_what_is_no_attack():
    plugin.check_attack(Padding, copies=2)
    with pytest.raises(advbench.InputError, match="is no attack"):
        plugin.check_attack(Path)


@pytest.mark.slow
def test_the_audit_breaks_a_randomized_victim_only_where_it_is_mostly_wrong():
    # It slips on a tenth of its calls. Otherwise a typo fools it on the first text, and nothing does on the second.
    body = """
truth = 1 if text == 'good film' else -1
return [0, -truth if rng.random() < 0.1 else truth]
"""
    rows = [("good film", "positive"), ("dull", "negative")]
    arguments = {"dataset": write_csv(Path("rows.csv"), rows), "set": {"mlflow": False, "max_queries": 60}}
    cells = advbench.run(model=wrapper_file(body), attack="audit", **arguments)
    worst = cell_of(cells)
    assert {record.original[0]: record.outcome.held for record in worst.records} == {"good film": False, "dull": True}
    stages = {stage["attack"]: (stage["tried"], stage["broke"]) for stage in worst.stages}
    assert stages["deepwordbug"] == (2, 1) and stages["expectation"] == (1, 0)
    # The mean of a tenth and nine tenths, from a few hundred draws.
    assert 44 < worst.caa < 56 and worst.single_draw_caa == 0 and not worst.errors
    assert "undeclared-randomness" in {finding.code for cell in cells for finding in cell.findings}
