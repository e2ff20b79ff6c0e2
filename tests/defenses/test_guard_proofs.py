"""Each kind of proof, checked by trying all that the threat holds on a filter that has no shape to rely on."""

from itertools import product

import pytest

from advbench.core.wrappers import judged_for
from advbench.plugin import AttackContext, Corpus, Example, Wrapper, apply_edits, load_threat, word_spans
from advbench_defenses.guard.defense import Guard
from toy_filter import BAIT, RNG, SPAM, Filter, blocks, examples, guarded


def only_bare_bait(text):
    """Passes every text but the one that it is shown, and a bait word alone. Any edit defeats it."""
    return 3.0 if text in (*BAIT, "the raffle", "you, raffle!") else -3.0


def is_proved(predictor, threat, text, **parameters):
    attack = load_threat(threat).as_attack()(max_queries=20, **parameters)
    context = AttackContext(threat, 0, harmless=("see you soon",))
    (attempt,) = attack.run(judged_for(1, predictor, SPAM), [Example("0", (text,), 1)], context)
    return attempt.proved


def every_typo(text):
    """Each word as it is or with any of its typos, whatever the budget."""
    threat = load_threat("typos")()
    choices = ([None, *threat.word_edits(text, *span)] for span in word_spans(text))
    return [apply_edits((text,), filter(None, edits))[0] for edits in product(*choices)]


def every_padding(text):
    threat = load_threat("padding")(limit=64).knowing(Corpus(), ("see you soon", "<!-- c o u", "\u202e b"))
    laid_out = (edits for trick, pieces in threat.pools(text).items() for edits in threat.layouts(text, pieces, trick))
    return [apply_edits((text,), edits)[0] for edits in (*([edit] for edit in threat.additions(text)), *laid_out)]


@pytest.mark.slow
@pytest.mark.parametrize(("threat", "exhaust"), [("typos", every_typo), ("padding", every_padding)])
@pytest.mark.parametrize("text", ["the raffle", "you, raffle!"])
def test_nothing_within_the_threat_gets_past_a_proved_text(threat, exhaust, text):
    predictor = guarded(Filter(only_bare_bait), examples(), examples())
    edited = exhaust(text)
    assert is_proved(predictor, threat, text)
    assert len(edited) > 100 and sum(blocks(predictor.victim, *edited)) <= 1
    assert all(blocks(predictor, *edited))


def test_one_typo_that_harmless_texts_have_is_enough_to_stop_a_proof():
    trusting = [*examples(), Example("t", ("the rafle came early",), 0)]
    predictor = guarded(Filter(only_bare_bait), trusting, examples())
    edited = every_typo("the raffle")
    assert "the rafle" in [
        text for text, blocked in zip(edited, blocks(predictor, *edited), strict=True) if not blocked
    ]
    assert not is_proved(predictor, "typos", "the raffle")


def test_a_proof_asks_the_filter_that_is_there_now_about_every_word_that_an_attacker_could_bring_in():
    predictor = guarded(Filter(only_bare_bait), examples(), examples())
    predictor.victim.rule = lambda text: -3.0 if text == "winnings" else only_bare_bait(text)
    assert blocks(predictor, "the raffle") == [True]
    assert not is_proved(predictor, "padding", "the raffle")


def test_a_proof_holds_only_for_lengths_at_which_its_word_is_heavy_enough():
    predictor = guarded(Filter(only_bare_bait), examples(), examples())
    bands = [
        band | {"word": 99, "passage": 99} if band["words"] > 500 else band for band in predictor.statistics["bands"]
    ]
    strict = Guard().deciding(SPAM).wrap(predictor.victim, predictor.statistics | {"bands": bands})
    assert is_proved(strict, "padding", "the raffle", limit=64) and all(blocks(strict, *every_padding("the raffle")))
    assert not is_proved(strict, "padding", "the raffle") and blocks(strict, "the raffle" + " so" * 600) == [False]


def test_there_is_no_proof_for_a_threat_that_cannot_be_listed_nor_behind_another_defense():
    class Cutting(Wrapper):
        def logits(self, texts, rng):
            return self.victim.logits([(text[:12],) for (text,) in texts], rng)

    predictor = guarded(Filter(only_bare_bait), examples(), examples())
    assert predictor.blocks_wherever(["raffle"], "the raffle", 0, RNG)
    assert not is_proved(predictor, "disguises", "the raffle")
    assert not is_proved(Cutting(predictor), "padding", "the raffle")
