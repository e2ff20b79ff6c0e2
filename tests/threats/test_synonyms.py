"""Swaps that a model finds likely, and that change what a sentence says or break its grammar, are not offered."""

import pytest

from advbench.plugin import load_threat


def offered(text, word):
    start = text.index(word)
    return {edit.text for edit in load_threat("synonyms")().word_edits(text, start, start + len(word))}


@pytest.mark.parametrize(
    ("text", "word", "good", "bad"),
    [
        ("It was a long and tedious film about birds.", "film", "movie", {"documentary", "filming"}),
        ("The show is a pleasant blend of music and talk.", "blend", "mixture", {"blending"}),
        ("The cold keeps the milk fresh for a week.", "keeps", None, {"stays"}),
        ("She had a strange dream last night.", "dream", None, {"nightmare", "dreaming"}),
        ("That was a bad idea from the start.", "bad", None, {"worst", "worse", "good"}),
        ("He looked at her for a long time.", "looked", "stared", {"seemed"}),
    ],
)
def test_another_thing_a_rare_sense_and_a_word_of_the_same_stem_are_left_out(text, word, good, bad):
    found = offered(text, word)
    assert found.isdisjoint(bad) and (good is None or good in found)


def test_a_misspelling_is_told_from_a_synonym_without_a_model(monkeypatch):
    threat, text = load_threat("synonyms")(), "It is a huge problem."
    assert threat.trick_of("We saw the film.", 11, 15, "movie") == "synonym"
    monkeypatch.setattr(type(threat), "word_edits", None)
    assert threat.trick_of(text, 8, 12, "hgue") is threat.trick_of(text, 8, 12, "tiny") is None
