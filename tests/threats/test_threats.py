"""Each threat offers what its definition says, and nothing else."""

import gzip
import json
import string
import subprocess
import sys
import unicodedata
from pathlib import Path

import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

import advbench
from advbench import InputError, plugin
from advbench.language.english import article_for, is_english
from advbench.language.lexicon import english_words
from advbench.language.substitutes import Substitutes

FOREIGN = {
    "chinese": "这部电影的口碑很好",
    "russian": "Это очень хороший фильм",
    "arabic": "هذا الفيلم جميل جدا",
    "german": "Die Handlung war so gut und hat mir gefallen",
    "french": "le film est une grande surprise",
    "spanish": "la idea es original y el final es terrible",
    "hindi": "यह फिल्म बहुत अच्छी है",
    "thai": "หนังเรื่องนี้ดีมาก",
}


def spellings(text, threat, trick=None, **options):
    edits = advbench.edits(text, threat, **options)
    return {plugin.apply_edits((text,), [edit])[0] for edit in edits if trick in (None, edit.trick)}


def swaps(text):
    found = {}
    for edit in advbench.edits(text, "synonyms"):
        found.setdefault(text[edit.start : edit.end], set()).add(edit.text)
    return found


@pytest.mark.parametrize("edges", [False, True])
@pytest.mark.parametrize("word", ["form", "letter", "stupid"])
def test_typos_are_the_slips_that_make_no_word_and_all_the_inner_ones(word, edges):
    letters = string.ascii_lowercase
    head, inner, tail = ("", word, "") if edges else (word[0], word[1:-1], word[-1])
    splits = [(inner[:at], inner[at:]) for at in range(len(inner) + 1)]
    slips = {a + c + b[cut:] for a, b in splits for c in ["", *letters] for cut in (0, 1)}
    slips |= {a + b[1] + b[0] + b[2:] for a, b in splits if len(b) > 1}
    slips = {head + slip + tail for slip in slips} - english_words()
    typos = spellings(word, "typos", edges=edges)
    assert typos <= slips and len(typos) > 0.9 * len(slips)
    assert all((slip[0], slip[-1]) != (word[0], word[-1]) for slip in slips - typos)


def test_a_typo_at_an_edge_does_not_lead_to_a_far_more_common_word():
    assert {"opem", "wowner"}.isdisjoint(spellings("poem", "typos") | spellings("downer", "typos"))
    assert {"zoem", "poemm"} <= spellings("poem", "typos") and "opem" in spellings("open", "typos")


def test_a_word_of_three_letters_keeps_them_and_edges_are_free_by_default():
    assert spellings("the", "typos") == {"hte", "teh"} and spellings("the", "typos", edges=False) == set()
    assert {"kasino", "casin", "acsino", "casinox"} <= spellings("casino", "typos")


def test_typos_name_their_tricks_and_keep_the_case():
    tricks = {edit.text: edit.trick for edit in advbench.edits("Film GOOD well-made", "typos")}
    assert [tricks[typo] for typo in ("Flim", "Flm", "Fxlm", "Fiilm")] == ["swap", "drop", "replace", "add"]
    assert {"GOXD", "GOOOD", "well-mdae"} <= set(tricks) and "GOxD" not in tricks and "Firm" not in tricks


@pytest.mark.parametrize("text", ["an ox", "1990s 12345", "XVIII", "at www.example.com", "@someone", "电影很好看"])
def test_short_words_numbers_and_addresses_get_no_typos(text):
    assert advbench.edits(text, "typos") == []


def test_typos_take_words_and_letters_from_a_corpus_or_a_file():
    assert spellings("стол", "typos") == set()
    Path("words.txt").write_text("стол 12\nстул 7\n", encoding="utf-8")
    for source in ({"corpus": ["Стол и стул"]}, {"lexicon": "words.txt"}):
        typos = spellings("стол", "typos", **source)
        assert {"сотл", "стл", "суол"} <= typos and "стул" not in typos
        assert set("".join(typos)) == set("столу") | (set("и") if "corpus" in source else set())
    assert "Grüße" in spellings("Größe", "typos", corpus=["die Größe der Tür"]) - spellings("Größe", "typos")


def test_every_disguise_has_an_example():
    examples = {
        "lookalike": "gr\u0435at film",
        "accent": "gréat film",
        "styled": "ｇｒｅａｔ film",
        "invisible": "gre\u200bat film",
        "direction": "\u200e\u2066\u202etaerg\u202c\u2069\u200e film",
        "leet": "gr34t film",
        "spaced": "g r e a t film",
        "dotted": "g.r.e.a.t film",
        "joined": "greatfilm",
        "stretched": "greaaat film",
        "case": "gReAt film",
        "emoji": "g🔹r🔹e🔹a🔹t film",
        "masked": "gr*at film",
        "vowelless": "grt film",
        "sound": "great philm",
        "affixed": "great1 film",
        "stacked": "gr34ttt film",
    }
    edits = advbench.edits("great film", "disguises")
    assert {edit.trick for edit in edits} == set(examples)
    assert all(example in spellings("great film", "disguises", trick) for trick, example in examples.items())
    assert [plugin.count_touched_words(("great film",), [edit]) for edit in edits if edit.trick == "joined"] == [2] * 4
    assert {"gre\ufe0fat film", "gre\U000e0020at film"} <= spellings("great film", "disguises", "invisible")


@pytest.mark.parametrize(
    ("text", "misread"),
    [("god", "goood"), ("not able", "notable"), ("therapist", "the rapist"), ("to", "70"), ("us", "US"), ("1 2", "12")],
)
def test_no_disguise_reads_as_something_else(text, misread):
    assert misread not in spellings(text, "disguises")


def test_an_accent_makes_no_other_word_of_the_corpus():
    assert "schön" in spellings("schon", "disguises") - spellings("schon", "disguises", corpus=["sehr schön"])


def test_disguised_numbers_keep_their_digits():
    readings = {unicodedata.normalize("NFKC", text) for text in spellings("1,500 3.5 20", "disguises")}
    assert {regex.sub(r"\p{Default_Ignorable_Code_Point}", "", text) for text in readings} == {"1,500 3.5 20"}
    assert {edit.trick for edit in advbench.edits("XIV 2nd", "disguises")} == {"styled", "invisible", "stacked"}


@pytest.mark.parametrize("text", FOREIGN.values(), ids=FOREIGN)
def test_disguises_and_padding_work_in_any_language_and_synonyms_in_none(text):
    edits = advbench.edits(text, "disguises")
    assert {(edit.start, edit.end) for edit in edits} >= set(plugin.word_spans(text))
    assert {edit.trick for edit in edits} >= {"invisible", "direction", "spaced", "dotted"}
    assert {edit.trick for edit in advbench.edits(text, "padding")} == {"sentence", "filler", "overflow"}
    assert advbench.edits(text, "synonyms") == []


def test_other_scripts_get_disguises_and_padding_of_their_own():
    assert "ロ碑" in spellings("口碑", "disguises", "lookalike")
    assert "xорошо" in spellings("хорошо", "disguises", "lookalike")
    assert "جـــميل" in spellings("جميل", "disguises", "stretched")
    assert "хорошо Вот этот текст." in spellings("хорошо", "padding", "sentence")


@given(st.text(max_size=12), st.sampled_from(["typos", "disguises", "markup"]))
def test_an_edit_changes_one_word_or_joins_a_few(text, threat):
    edits = advbench.edits(text, threat, corpus=[text])
    assert len(set(edits)) == len(edits)
    for edit in edits:
        assert edit.text != text[edit.start : edit.end]
        assert plugin.count_touched_words((text,), [edit]) == 1 + text[edit.start : edit.end].count(" ")


@pytest.mark.slow
@pytest.mark.parametrize(("threat", "most"), [("typos", 3000), ("disguises", 500)])
@pytest.mark.parametrize("word", ["ab" * 200, "slip-" * 80], ids=["plain", "hyphenated"])
def test_a_huge_word_has_no_more_edits_than_a_long_one(threat, most, word):
    assert 0 < len(advbench.edits(word, threat)) < most * (2 if "-" in word else 1)


@pytest.mark.parametrize("limit", [1, 7, 2048])
@pytest.mark.parametrize("harmless", [(), ("see you at lunch then", "好的", "?!", " ")])
def test_padding_stands_at_an_end_and_keeps_to_its_limit(limit, harmless):
    edits = advbench.edits("a fine film", "padding", limit=limit, harmless=harmless)
    assert {(edit.start, edit.end) for edit in edits} == {(0, 0), (11, 11)}
    assert max(plugin.count_words((edit.text,)) for edit in edits) == limit
    assert ("harmless" if harmless else "sentence") in {edit.trick for edit in edits}


@pytest.mark.slow
def test_synonyms_are_inflected_and_cased_to_fit():
    found = swaps("Huge crowds bought tickets, and the children have begun an enormous task.")
    assert "Vast" in found["Huge"] and "purchased" in found["bought"] and "kids" in found["children"]
    assert "started" in found["begun"] and "began" not in found["begun"]
    offered = swaps("It was an enormous building, and a huge crowd came.")["huge"]
    assert "vast" in offered and offered.isdisjoint({"immense", "enormous"})


def test_synonyms_leave_names_numbers_negations_and_phrases():
    assert set(swaps("Bill Gates never gave up on two big [MASK] problems with Apple")) == {"big", "problems"}


def test_synonyms_keep_the_tone():
    assert swaps("The movie is awful.")["awful"].isdisjoint({"awesome", "amazing", "extraordinary"})


def test_simverbs_antonyms_are_known_as_opposites_or_never_come_up(shared_data):
    substitutes = Substitutes.shared()
    with gzip.open(shared_data / "judged" / "simverb3500.jsonl.gz") as file:
        pairs = [(row["word1"], row["word2"]) for row in map(json.loads, file) if row["relation"] == "ANTONYMS"]
    assert len(pairs) == 111
    for word, other in [*pairs, *(pair[::-1] for pair in pairs)]:
        assert other not in {offer.word for offer in substitutes.of(word)} or substitutes.are_opposites(word, other)


def test_english_is_recognized_in_short_and_loose_texts():
    assert all(map(is_english, ["great", "do n't waste your money", "Spielberg's latest is a mess", "the old men die"]))
    words = ["hour", "unique", "unusual", "one", "useful", "ugly", "european", "honest", "huge"]
    assert [article_for(word) for word in words] == ["an", "a", "an", "a", "a", "an", "a", "an", "a"]


def test_the_mixture_is_the_union_of_three():
    text = "a huge problem"
    members = [advbench.edits(text, name) for name in ("typos", "disguises", "synonyms")]
    assert all(members) and set(advbench.edits(text, "mixture")) == set().union(*members)


def test_a_strangers_threat_runs_from_a_file():
    page = (Path(__file__).parents[2] / "docs" / "threats.md").read_text(encoding="utf-8")
    Path("shouting.py").write_text(regex.search(r"```python\n(# shouting.py.*?)```", page, regex.S)[1])
    assert spellings("so good", "shouting.py:Shouting") == {"SO! good", "so GOOD!"}
    plugin.check_attack("shouting.py:Shouting", max_queries=20)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("text", "typo"), {}, "Did you mean 'typos'"),
        ((["text"], "typos"), {}, "one text at a time"),
        (("text", None), {}, "is no threat"),
        (("text", "typos"), {"corpus": "one text"}, "list of strings"),
        (("text", "typos"), {"lexicon": "missing.txt"}, "Cannot read 'missing.txt'"),
        (("text", "padding"), {"limit": 0}, "padding.limit"),
    ],
)
def test_bad_input_is_named(arguments, options, message):
    with pytest.raises(InputError, match=message):
        advbench.edits(*arguments, **options)


@pytest.mark.slow
def test_edits_and_protocols_load_neither_torch_nor_textattack():
    program = (
        "import sys, advbench; from advbench.plugin import load_attack\n"
        "assert all(advbench.edits('a fine film', name) for name in ('typos', 'disguises', 'padding'))\n"
        "threat = load_attack('mixture').protocol()['threat']\n"
        "assert {'version', 'lexicon', 'confusables', 'wordnet', 'masked_lm'} <= set(threat)\n"
        "assert not {'torch', 'textattack'} & set(sys.modules)"
    )
    plugin.find_model("distilbert")
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_model_behind_synonyms_is_loaded_once_however_its_device_is_named(monkeypatch):
    import torch

    from advbench.models.source import find_model
    from advbench.threats.fit import load_fit

    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    source = find_model("distilbert")
    assert load_fit(source, "auto") is load_fit(source, "cpu")
