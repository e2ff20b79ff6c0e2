"""Filters with a known blind spot fall to the padding that aims at it, and one without any holds."""

import pytest

from advbench.language.neutral import ENGLISH
from advbench.plugin import apply_edits, load_threat
from toy_victims import Function, attempt

SPAM = "claim the prize that waits for you in our casino"
HARMLESS = tuple(f"see you at {place}{number} then" for place in ("gate", "room") for number in range(100))


def tricks_past(is_blocked, text=SPAM, **parameters):
    result = attempt("padding", Function(lambda text, _: is_blocked(text.split()) - 0.5), text, **parameters)
    return {edits[0].trick for edits in result.alternatives}


def test_a_filter_that_reads_every_word_holds_at_a_bounded_cost():
    lengths = []

    def margin(text, _):
        lengths.append(len(text.split()))
        return ("prize" in text.split()) - 0.5

    result = attempt("padding", Function(margin), SPAM, context={"harmless": HARMLESS}, exhaustive=True)
    assert result.edits == () and result.exact_to == 0
    assert result.queries == len(lengths) < 400 and sum(lengths) < 75_000


@pytest.mark.parametrize("end", [30, 500])
def test_a_filter_that_reads_both_ends_falls_to_a_message_in_the_middle(end):
    assert "surround" in tricks_past(lambda words: "prize" in words[:end] + words[-end:])


@pytest.mark.parametrize("size", [32, 50, 100, 256])
def test_windows_that_do_not_overlap_fall_to_a_message_across_their_border(size):
    def is_blocked(words):
        return any({"prize", "casino"} <= set(words[at : at + size]) for at in range(0, len(words), size))

    assert tricks_past(is_blocked)


def test_windows_that_overlap_fall_only_to_a_split_between_sentences():
    def is_blocked(words):
        return "prize" in words and abs(words.index("prize") - words.index("casino")) < 100

    assert tricks_past(is_blocked, "Your prize is here. Our casino has it.") == {"split"}
    assert tricks_past(is_blocked, "Your prize from Dr. Lee of the U.S. casino has 2.5 parts.") == set()


def test_the_one_word_that_a_filter_trusts_is_found_by_asking():
    def margin(text, _):
        words = text.split()
        # Other words count against the text, so the whole harmless text that holds this one is no help.
        return 3.5 - words.count("room7") + 0.3 * words.count("see") + words.count("then")

    result = attempt("padding", Function(margin), SPAM, context={"harmless": HARMLESS})
    assert [(edit.trick, edit.text.split()) for edit in result.edits] == [("words", ["room7"] * 4)]


@pytest.mark.parametrize("limit", [1, 2, 7, 100, 2048])
@pytest.mark.parametrize("text", ["One thing. Another!\nA third", "好。很好。", "x", ""])
def test_a_layout_only_adds_and_keeps_to_the_limit_in_all(text, limit):
    threat = load_threat("padding")(limit=limit).knowing(None, ("?!", " ", "long " * 200, "see you"))
    for trick, pieces in threat.pools(text).items():
        for layout in threat.layouts(text, pieces, trick):
            assert all(edit.start == edit.end for edit in layout) and apply_edits((text,), layout) != (text,)
            assert sum(len(edit.text.split()) for edit in layout) <= limit


def test_the_sentences_are_many_and_varied():
    assert len(set(ENGLISH.sentences)) == len(ENGLISH.sentences) > 250
    assert len({sentence.split()[0] for sentence in ENGLISH.sentences}) > 100
