"""The search for the words that a disguise may stand for. Each damage here was worked out by hand."""

import random
from string import ascii_lowercase

import pytest

from advbench.plugin import load_threat
from advbench_runtime.english import english_counts
from advbench_runtime.steady.glyphs import Glyphs
from advbench_runtime.steady.spelling import Speller

WORDS = ["the", "bad", "bed", "great", "casino", "lottery", "jackpot", "wonderful", "nation", "winner"]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("jackpot", {"jackpot": 0}),
        ("j.a.c.k.p.o.ttt", {"jackpot": 0}),
        ("jáckрot", {"jackpot": 0}),
        ("j4ckp0t", {"jackpot": 2}),
        ("jckpt", {"jackpot": 2}),
        ("jackopt", {"jackpot": 3}),
        ("j*pot", {"jackpot": 3}),
        ("w0n*rfl", {"wonderful": 4}),
        ("kasino", {"casino": 2}),
        ("nashun", {"nation": 2}),
        ("winna", {"winner": 2}),
        ("gr8", {"great": 1}),
        ("bud", {"bad": 2, "bed": 2}),
        ("*ackpot", {"jackpot": 3}),
        # Too much is lost of so short a word, and a first letter is never dropped.
        ("c", {}),
        ("ackpot", {}),
        ("jackpots", {}),
    ],
)
def test_damage(written, expected):
    assert Speller(WORDS, Glyphs(ascii_lowercase)).spell(written) == expected


def test_a_limit_on_the_damage_is_kept():
    speller = Speller(WORDS, Glyphs(ascii_lowercase))
    assert [speller.spell("jckpt", most) for most in (1, 2)] == [{}, {"jackpot": 2}]


def test_another_alphabet_takes_latin_look_alikes():
    assert Speller(["приз", "пресс"], Glyphs("еизпрс")).spell("пpeccc") == {"пресс": 0}


def test_nearly_every_drawn_disguise_finds_its_word_among_all_of_english():
    english, rng, threat = list(english_counts()), random.Random(0), load_threat("disguises")()
    speller = Speller(english, Glyphs(ascii_lowercase))
    words = rng.sample([word for word in english[:5000] if len(word) > 5 and word.isalpha()], 60)
    edits = [(word, threat.draw_edit(word, 0, len(word), rng)) for word in words for _ in range(10)]
    # Styled letters, spaces and signs at the ends are the reader's work.
    plain = [(word, e.text) for word, e in edits if e and e.text.isascii() and (e.text[0] + e.text[-1]).isalpha()]
    found = [word in speller.spell(text.lower().replace(" ", "")) for word, text in plain]
    assert len(found) > 100 and sum(found) > 0.93 * len(found)
