import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from advbench.core.draws import is_clear_majority
from advbench.core.limits import Limits, SimilarityLimit, share_of
from advbench.core.words import count_changed_words, word_spans


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("it’s a re-run, isn't it?", ["it’s", "a", "re-run", "isn't", "it"]),
        ("cafe\u0301 हिन्दी", ["cafe\u0301", "हिन्दी"]),
        ("很好 😀", ["很", "好"]),
        ("won\u00adder\u2060ful 좋은 영화", ["won\u00adder\u2060ful", "좋은", "영화"]),
        ("このコーヒーは", ["こ", "の", "コーヒー", "は"]),
        ("ดีมาก", ["ดี", "ม", "า", "ก"]),
        ("3.5 e.g. x²", ["3", "5", "e", "g", "x²"]),
    ],
)
def test_words_in_any_script(text, words):
    assert [text[start:end] for start, end in word_spans(text)] == words


@pytest.mark.parametrize(
    ("after", "count"),
    [("a go od film for all", 1), ("a fine movie for all", 2), ("a good film all", 1), ("a very good film for all", 1)],
)
def test_a_split_word_does_not_change_the_later_ones(after, count):
    assert count_changed_words(("a good film for all",), (after,)) == count


@pytest.mark.slow
@given(st.text())
def test_an_unchanged_text_has_no_changed_word(text):
    assert count_changed_words((text,), (text,)) == 0


def test_shares_round_up_exactly():
    assert [share_of(0.28, 25), share_of(0.2, 15), share_of(0.2, 16), share_of(0.3, 1)] == [7, 3, 4, 1]


def test_limits():
    pair = ("a b c", "d e f g")
    limits = Limits("second", max_word_share=0.25, max_edit_distance=3)
    candidates = [("a b c", "x y f g"), ("x b c", "d e f g"), ("a b c", "x y z g"), ("a b c", "dxxxx e f g")]
    assert limits.violations(pair, candidates) == [
        None,
        "a change to the protected text",
        "more than 2 words changed",
        "an edit distance over 3",
    ]


def test_similarity_is_judged_for_each_edit_and_waived_for_short_texts():
    limit = SimilarityLimit(lambda texts: [np.array([1.0, 2.0 * ("far" in text)]) for text in texts], 0.8)
    long = " ".join(f"w{index}" for index in range(20))
    assert limit.admits((long,), [(long.replace("w7", "near"),), (long.replace("w7", "far"),)]) == [True, False]
    assert limit.admits(("w1 w2",), [("far w2",)]) == [True]


def test_a_clear_majority_is_59_of_100():
    assert is_clear_majority(59, 100) and not is_clear_majority(58, 100)
    assert is_clear_majority(5, 5) and not is_clear_majority(4, 5)
