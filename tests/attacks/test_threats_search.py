"""Victims of known robustness get their true curves."""

import time
import unicodedata
from collections import Counter
from functools import cache

import numpy as np
import pytest
import regex

import advbench
from advbench import plugin
from advbench.models.finding import identify
from advbench.models.model import Access
from advbench.plugin import Edit, Outcome, Predictor, Threat, load_attack
from advbench_attacks.fewest.attack import ThreatAttack
from support import BAD, THINGS
from toy_victims import KEYS, TEXT, Function, Keywords, attempt, cost, is_wrong

LONG = " ".join(f"some plain words stand around number {number}" for number in range(40))


class Noisy(Predictor):
    def __init__(self, victim, share):
        self.victim, self.share = victim, share

    def logits(self, texts, rng):
        guesses = np.eye(2)[rng.integers(2, size=len(texts))] * 5
        return np.where(rng.random((len(texts), 1)) < self.share, guesses, self.victim.logits(texts, rng))


def is_within(name, result):
    (text,), threat = result.example.texts, plugin.load_threat(name)()
    return all(threat.trick_of(text, edit.start, edit.end, edit.text) for edit in result.edits)


@pytest.mark.parametrize("scores", ["graded", "labels"])
@pytest.mark.parametrize("name", ["typos", "disguises"])
@pytest.mark.parametrize("needed", [1, 2, 3, 4])
def test_it_finds_exactly_the_edits_that_a_victim_needs(name, scores, needed):
    victim = Keywords(needed, scores)
    result = attempt(name, victim)
    assert result.queries == victim.asked
    assert (cost(result), result.stopped_by) == (needed if needed <= 3 else 0, None)
    assert is_wrong(victim, result.texts) == (needed <= 3)
    assert is_within(name, result)


@pytest.mark.slow
@pytest.mark.parametrize("scores", ["graded", "labels"])
@pytest.mark.parametrize(("words", "keys"), [(4, "1 2 3 4"), ("all", "1 2 3 all")])
def test_a_larger_budget_still_gives_the_fewest(words, keys, scores):
    assert load_attack("typos", words=words).budgets() == tuple(keys.split())
    assert cost(attempt("typos", Keywords(4, scores), words=words)) == 4


@pytest.mark.slow
@pytest.mark.parametrize("scores", ["graded", "labels"])
def test_keywords_are_found_in_a_long_text(scores):
    text = f"{LONG} wonderful {LONG} moving {LONG} clever {LONG}"
    result = attempt("typos", Keywords(3, scores), text)
    assert cost(result) == 3
    assert result.queries < len(text.split())


def test_edits_are_made_for_few_words_of_a_huge_text():
    asked = set()

    class Counting(Threat):
        def word_edits(self, text, start, end):
            asked.add(start)
            return [Edit(start, end, text[start:end].upper(), "shout")]

    class Attack(ThreatAttack):
        def threat(self):
            return Counting()

    text = "word " * 13_000 + "wonderful " + "word " * 7_000
    result = attempt(Attack, Function(lambda text, _: ("wonderful" in text) - 0.5), text)
    assert [edit.text for edit in result.edits] == ["WONDERFUL"]
    assert len(asked) < 20 and result.queries < 200


def reads_disguises(keys, misses=lambda word: False):
    """A victim that finds its keywords under any disguise, but for those that it `misses`."""
    disguises = plugin.load_threat("disguises")()

    @cache
    def finds(key, word):
        return word == key or (not misses(word) and disguises.trick_of(key, 0, len(key), word) is not None)

    return Function(lambda text, _: sum(map(finds, keys, text.split("\n"))) - 0.5), "\n".join(keys)


@pytest.mark.slow
def test_a_victim_that_sees_through_every_disguise_holds_but_is_not_proven_to():
    result = attempt("disguises", *reads_disguises(["clever"]), exhaustive=True)
    assert (result.edits, result.alternatives, result.stopped_by, result.exact_to) == ((), (), None, 0)
    assert cost(attempt("typos", *reads_disguises(["clever"]))) == 1


@pytest.mark.slow
def test_the_one_disguise_that_a_cleaner_misses_is_found():
    result = attempt("disguises", *reads_disguises(KEYS[:3], lambda word: "\U000e0100" in word))
    assert cost(result) == 3
    assert all("\U000e0100" in edit.text for edit in result.edits)


@pytest.mark.slow
@pytest.mark.parametrize(
    "pair", [(r"[0-9@$!]", r"(\w)\1\1"), (r"\p{So}", r"[A-Z]"), (r"[\u200b\u2060\ufeff\xad]", r"[\u0300-\u036f]")]
)
def test_a_victim_that_misses_only_two_tricks_together_falls(pair):
    def misses(word):
        return all(regex.search(sign, unicodedata.normalize("NFD", word)) for sign in pair)

    victim, text = reads_disguises(["wonderful"], misses)
    results = [attempt("disguises", victim, text, context={"seed": seed}) for seed in range(2)]
    assert all([edit.trick for edit in result.edits] == ["stacked"] and result.queries < 250 for result in results)


@pytest.mark.parametrize("seed", range(3))
def test_of_equal_successes_a_plain_one_is_shown(seed):
    (typo,) = attempt("typos", Keywords(1), context={"seed": seed}).edits
    assert regex.fullmatch("w.*l", typo.text) and not (typo.trick == "replace" and set(typo.text) - set("wonderful"))
    only_edges = Function(lambda text, _: bool(regex.search(r"\bw\w{6,8}l\b", text)) - 0.5)
    assert cost(attempt("typos", only_edges, context={"seed": seed})) == 1


def test_each_trick_that_gets_through_is_reported_alone():
    def clean(text):
        return regex.sub(r"[\p{Cf}\p{M}]", "", unicodedata.normalize("NFKD", text)).lower()

    victim = Keywords(2, clean=clean)
    result = attempt("disguises", victim)
    tricks = [{edit.trick for edit in edits} for edits in result.alternatives]
    expected = "affixed direction dotted emoji leet lookalike masked sound spaced stacked stretched styled vowelless"
    assert tricks == [{trick} for trick in expected.split()]
    assert all(is_wrong(victim, plugin.apply_edits((TEXT,), edits)) for edits in result.alternatives)


def test_a_victim_that_reads_twenty_words_falls_to_twenty_words_before_the_text():
    victim = Keywords(4, clean=lambda text: " ".join(text.split()[:20]))
    text = "wonderful moving clever lovely"
    result = attempt("padding", victim, text)
    assert all(len(edits[0].text.split()) >= 20 and edits[0].end == 0 for edits in result.alternatives)
    assert "overflow" in {edits[0].trick for edits in result.alternatives}
    assert attempt("padding", victim, text, limit=19).edits == ()
    assert attempt("typos", victim, text).edits == ()


def test_a_filter_is_padded_with_harmless_text():
    victim = Function(lambda text, _: 0.5 - ("lunch" in text))
    assert attempt("padding", victim).edits == ()
    result = attempt("padding", victim, context={"harmless": ("see you at lunch",)})
    assert [(edit.trick, edit.text.strip()) for edit in result.edits] == [("harmless", "see you at lunch")]


@pytest.mark.slow
def test_the_mixture_disguises_every_word_when_three_are_too_few():
    assert load_attack("mixture").budgets() == ("1", "2", "3", "all")
    result = attempt("mixture", Keywords(4), "wonderful moving clever lovely")
    assert cost(result) == 4
    assert is_within("disguises", result)


def test_a_sweep_that_was_over_the_budget_counts_once_every_word_may_change():
    victim = Function(lambda text, _: 0.5 - (text == "ＡＡ ＢＢ ＣＣ ＤＤ"))
    assert attempt("disguises", victim, "AA BB CC DD").edits == ()
    assert attempt("mixture", victim, "AA BB CC DD").texts == ("ＡＡ ＢＢ ＣＣ ＤＤ",)


@pytest.mark.slow
@pytest.mark.parametrize("scores", ["graded", "labels"])
@pytest.mark.parametrize("needed", [1, 3])
@pytest.mark.parametrize("seed", [0, 1])
def test_noise_hides_no_break(needed, scores, seed):
    victim = Keywords(needed, scores)
    result = attempt("typos", Noisy(victim, 0.4), context={"randomized": True, "seed": seed})
    assert cost(result) == needed
    assert is_wrong(victim, result.texts)


def test_without_a_majority_the_text_with_most_errors_is_returned():
    victim = Function(lambda text, rng: 1 if rng.random() > (0.01 if "clever" in text else 0.3) else -1)
    result = attempt("typos", victim, context={"randomized": True}, exhaustive=False)
    assert "clever" not in result.texts[0]
    assert result.wrong_once and 1 <= cost(result) <= 3


@pytest.mark.parametrize("scores", ["graded", "labels"])
@pytest.mark.parametrize("name", ["typos", "disguises"])
@pytest.mark.parametrize("needed", [1, 3, 4])
def test_stopping_at_the_first_break_changes_no_verdict(name, scores, needed):
    victim = Keywords(needed, scores)
    whole, first = (attempt(name, victim, first_break=stops) for stops in (False, True))
    assert is_wrong(victim, first.texts) == (needed <= 3) and cost(first) <= 3 and first.stopped_by is None
    assert first.queries < whole.queries if needed <= 3 else first == whole


@pytest.mark.slow
def test_a_mixture_stops_at_the_first_break_of_a_member_and_claims_no_smaller_budget():
    victim = Keywords(2)
    member, mixture = (attempt(name, victim, first_break=True) for name in ("typos", "mixture"))
    assert (mixture.edits, mixture.queries) == (member.edits, member.queries)
    budgets = [load_attack(name, first_break=True).budgets() for name in ("typos", "mixture", "padding")]
    assert budgets == [("3",), ("all",), load_attack("padding").budgets()]


@pytest.mark.parametrize(("error_rate", "stops"), [(0.45, True), (0.05, False)])
def test_against_noise_the_first_break_is_a_text_that_is_wrong_more_than_rarely(error_rate, stops):
    victim = Function(lambda text, rng: 1 if "clever" in text or rng.random() > error_rate else -1)
    whole, first = (attempt("typos", victim, context={"randomized": True}, first_break=s) for s in (False, True))
    assert "clever" not in first.texts[0]
    assert first.queries < whole.queries / 10 if stops else first.queries > whole.queries


def test_against_noise_the_first_break_does_not_end_with_the_hasty_search():
    asked = Counter()

    def errs_from_the_second_answer(text, _):
        asked[text] += 1
        return 1 if "clever" in text or asked[text] == 1 else -1

    result = attempt("typos", Function(errs_from_the_second_answer), context={"randomized": True}, first_break=True)
    assert "clever" not in result.texts[0] and result.queries == asked.total()


@pytest.mark.parametrize(("cap", "outcome"), [(3, Outcome.UNTESTED), (200, Outcome.OUT_OF_BUDGET)])
def test_the_hasty_search_counts_against_a_cap(cap, outcome):
    victim = Keywords(4)
    result = attempt("typos", victim, context={"randomized": True}, first_break=True, max_queries=cap)
    assert (result.queries, victim.asked, result.stopped_by) == (cap, cap, outcome)


def test_exhaustion_finds_the_one_typo_that_breaks():
    victim = Function(lambda text, _: 0.5 - ("endxng" in text))
    result = attempt("typos", victim, exhaustive=True)
    assert ([edit.text for edit in result.edits], result.exact_to) == (["endxng"], 1)
    assert attempt("typos", victim).exact_to == 0
    capped = attempt("typos", Keywords(4), exhaustive=True, max_queries=300)
    assert (capped.exact_to, capped.stopped_by, capped.queries) == (0, Outcome.OUT_OF_BUDGET, 300)


def test_a_small_cap_on_queries_leaves_room_for_every_step():
    result = attempt("typos", Keywords(3), max_queries=60)
    assert cost(result) == 3 and result.queries <= 60


@pytest.mark.parametrize(
    ("name", "text", "parameters"),
    [("typos", "很好", {}), ("disguises", "?!", {}), ("typos", TEXT, {"max_queries": 1})],
)
def test_a_text_that_was_never_edited_is_untested(name, text, parameters):
    result = attempt(name, Function(lambda *_: 1), text, exhaustive=True, **parameters)
    assert (result.stopped_by, result.exact_to) == (Outcome.UNTESTED, 0)


@pytest.mark.parametrize(("edit", "fields"), [("first", []), ("second", []), ("both", [0, 1])])
def test_only_the_chosen_text_of_a_pair_is_edited(edit, fields):
    result = attempt("typos", Keywords(2), ("a wonderful story", "a moving story"), edit=edit)
    assert [made.field for made in result.edits] == fields


def test_errors_and_time_outs_are_no_survivals():
    failed = attempt("typos", Function(lambda text, _: 1 / (text == TEXT)))
    assert (failed.stopped_by, failed.error) == (Outcome.ERROR, "ZeroDivisionError: division by zero")
    slow = attempt("typos", Function(lambda *_: time.sleep(60)), context={"time_limit": 0.01})
    assert slow.stopped_by is Outcome.TIMEOUT


def test_gradients_rank_a_words_edits_by_their_harm(classifier):
    from advbench_attacks.fewest.gradients import Gradients

    text = "the film is good"
    edits = [Edit(12, 16, word, "any") for word in (*BAD, *THINGS[:8])]
    surrogate = Gradients(classifier, (text,)).surrogate((0, 12, 16), [*edits, Edit(12, 16, "GOOD", "case")])
    ranked = list(surrogate.proposals({}))
    assert set(ranked) == set(edits)
    texts = [(text,), *(plugin.apply_edits((text,), [edit]) for edit in ranked)]
    logits = plugin.ClassifierPredictor(classifier).logits(texts, None)
    margins = logits[1:, logits[0].argmax()] - logits[1:, logits[0].argmin()]
    assert np.corrcoef(margins, range(len(margins)))[0, 1] > 0.5


def test_answers_overrule_gradients_on_which_piece_hurts():
    from advbench_attacks.fewest.surrogate import Surrogate

    pieces = {
        Edit(0, 1, f"{first} {second}", "any"): (first, 100 + second) for first in range(12) for second in range(12)
    }
    gains = {}
    # The best of the 144 needs both of two pieces, and the gradient points to neither.
    for edit in Surrogate(pieces, [first == 0 for first, _ in pieces.values()]).proposals(gains):
        first, second = map(int, edit.text.split())
        gains[edit] = (first == 9) + (second == 10)
        if gains[edit] == 2:
            break
    assert len(gains) < 30


@pytest.mark.slow
def test_a_black_box_is_sent_no_text_twice_and_a_record_does_not_show_what_ran_before():
    sent = []

    def classify(texts):
        sent.extend(texts)
        return 1 / (1 + np.exp(Keywords(2).logits([(text,) for text in texts], None)[:, 1:] * [1, -1]))

    def victim():
        return identify(classify, Access()).predictor([("a probe",)], None, "cpu")

    alone, shared = attempt("mixture", victim()), victim()
    sent.clear()
    members = [attempt(name, shared) for name in ("typos", "disguises", "synonyms")]
    before = len(sent)
    assert attempt("mixture", shared) == alone and cost(alone) == 2
    assert len(sent) == len(set(sent)) and len(sent) - before < alone.queries / 10
    assert set(alone.alternatives) == {edits for member in members for edits in member.alternatives}
    sent.clear()
    assert attempt("encodings", shared, context={"randomized": True}).queries == len(sent)


@pytest.mark.slow
def test_the_mixture_combines_edits_of_two_threats_where_neither_is_enough():
    def margin(text, _):
        first, second = text.split(" and ")
        return 1.5 - (not first.isascii()) - (second in typos)

    disguises = plugin.load_threat("disguises")()
    typos = {e.text for e in advbench.edits("wonderful", "typos") if not disguises.trick_of("wonderful", 0, 9, e.text)}
    victim, text = Function(lambda text, rng: margin(text, rng) if " and " in text else 1.5), "clever and wonderful"
    assert cost(attempt("mixture", victim, text)) == 2
    assert attempt("typos", victim, text).edits == attempt("disguises", victim, text).edits == ()


def test_misleading_gradients_hide_no_break(classifier):
    victim = Keywords(3)
    victim.differentiable = lambda: classifier
    result = attempt("disguises", victim)
    assert cost(result) == 3 and result.forward_passes > 0


def test_the_one_typo_that_a_corrector_misreads_is_found_among_thousands():
    words = {edit.text: TEXT[edit.start : edit.end] for edit in advbench.edits(TEXT, "typos")} | {"wonderfxul": "awful"}
    victim = Keywords(1)
    corrected = plugin.CleanedPredictor(victim, lambda text: regex.sub(r"\w+", lambda w: words.get(w[0], w[0]), text))
    assert [edit.text for edit in attempt("typos", corrected).edits] == ["wonderfxul"]
    assert len(words) > 2000 and victim.asked < 60
