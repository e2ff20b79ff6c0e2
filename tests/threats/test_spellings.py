"""What a threat generates and what it recognizes are one set, and that set holds what people write."""

import base64
import codecs
import html
import random
from itertools import product
from urllib.parse import unquote

import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st

import advbench
from advbench import plugin
from advbench.threats.disguises import Disguises
from advbench.threats.lattice import END, NOTHING, START, Lattice, way
from advbench.threats.markup import Markup
from advbench.threats.mixture import Mixture
from advbench.threats.typos import Typos


def trick(old, new, threat=Disguises):
    return threat().trick_of(old, 0, len(old), new)


def drawn(threat, text, count):
    rng, (start, end) = random.Random(0), plugin.word_spans(text)[0]
    return list(filter(None, (threat.draw_edit(text, start, end, rng) for _ in range(count))))


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("prize", "prrriiize", "stretched"),
        ("prize", "prize" + "e" * 30, "stretched"),
        ("jackpot", "jckpt", "vowelless"),
        ("jackpot", "j*ckp*t", "masked"),
        ("jackpot", "j***pot", "masked"),
        ("jackpot", "j*pot", "masked"),
        ("bonus", "bonu$$", "stacked"),
        ("idiot", "¡diot", "leet"),
        ("prize", "prize1", "affixed"),
        ("casino", "kasino", "sound"),
        ("lottery", "lotteree", "sound"),
        ("loser", "looser", "stretched"),
        ("jackpot", "j4ckp0ttt", "stacked"),
        ("prize", "P.R.1.Z.E", "stacked"),
        ("prize", "PIRZE", "stacked"),
        ("prize", "pRIzE", "case"),
        ("claim your prize", "claim_your_prize", "joined"),
        ("your prize", "your&prize", "joined"),
        ("your prize", "y0ur_pr1ze", "stacked"),
        ("prize", "p🔥r🔥i🔥z🔥e", "emoji"),
        ("prize", "🇵🇷🇮🇿🇪", "styled"),
        ("корова", "kopoвa", "lookalike"),
        ("prize", "pirze", None),
        ("prize", "p****", None),
        ("prize", "prize", None),
        ("prize", "gift", None),
        ("hate", "h@t", None),
        ("bed", "b@d", None),
        ("too", "700", None),
        ("bad", "84d", None),
        ("remarkable", "r*****able", None),
        ("casino", "k a s i n o", None),
        ("no", "no1", None),
        ("100", "1000", None),
        ("your, prize", "your,prize", None),
    ],
)
def test_what_people_write_is_a_disguise_and_what_misleads_is_none(old, new, expected):
    assert trick(old, new) == expected


@pytest.mark.parametrize("threat", [Disguises(), Markup()], ids=["disguises", "markup"])
@pytest.mark.parametrize("text", ["Jackpot is here", "don't", "хорошо", "好", "جميل", "2nd"])
def test_all_that_is_listed_or_drawn_is_recognized(threat, text):
    start, end = plugin.word_spans(text)[0]
    for edit in [*threat.word_edits(text, start, end), *drawn(threat, text, 60)]:
        assert threat.trick_of(text, edit.start, edit.end, edit.text), edit


@settings(max_examples=25, deadline=None)
@given(st.text(st.characters(categories=["L", "M", "N", "Pd", "Cf"]), min_size=1, max_size=5))
def test_so_it_is_for_any_word(text):
    if plugin.word_spans(text):
        for edit in drawn(Disguises(), text, 5):
            assert Disguises().trick_of(text, edit.start, edit.end, edit.text), edit


def test_a_lattice_draws_and_recognizes_the_same_strings():
    lattice = Lattice(max_damage=1, is_legible=lambda spelling: len(spelling.text) <= 4)
    first, second = lattice.node(0), lattice.node(1)
    lattice.link(START, [way("a"), way("4", "leet", damage=1)], first)
    lattice.link(first, [NOTHING, way(".-", "dotted")], second)
    lattice.link(first, [way("a", "stretched")], first)
    lattice.link(second, [way("b"), way("8", "leet", damage=1)], END)
    strings = ["".join(signs) for length in range(6) for signs in product("ab48.-", repeat=length)]
    expected = {text for text in strings if regex.fullmatch(r"(?!ab$|4.*8|.{5})[a4]a*[.-]?[b8]", text)}
    rng = random.Random(0)
    assert {text for text in strings if lattice.recognize(text)} == expected
    assert {spelling.text for spelling in (lattice.draw(rng) for _ in range(8000)) if spelling} == expected


def test_each_short_string_that_is_recognized_as_a_disguise_is_drawn(monkeypatch):
    strings = ("".join(signs) for length in (2, 3) for signs in product("uUpP.", repeat=length))
    recognized = {text for text in strings if trick("up", text)}
    assert {"u.p", "uP", "Upp", "U.P"} <= recognized
    # A draw starts by choosing its tricks. Of all choices, these are the ones that can give such strings.
    monkeypatch.setattr(Disguises().lattice("up"), "_tricks", ["case", "dotted", "stretched"])
    assert recognized <= {edit.text for edit in drawn(Disguises(), "up", 4000)}


def test_the_mixture_recognizes_its_members_edits():
    assert [trick("prize", new, Mixture) for new in ("pr1zeee", "pr1ze")] == ["stacked", "leet"]


def test_the_mixture_offers_no_proof_from_the_forms_of_typos_alone():
    assert list(Typos().forms("a prize")) and not list(Mixture().forms("a prize"))


def test_markup_shows_as_the_plain_word():
    def shown(markup):
        text = regex.sub(r"<span [^>]*>[^<]*</span>|<!--.*?-->|<[^>]*>", "\0", markup)
        text = regex.sub(r"(\*{1,3}|_{1,2}|`)(\w+?)\1", r"\2", text)
        return regex.sub(r"[\0\p{Cf}]", "", unquote(html.unescape(text)))

    edits = [*advbench.edits("café", "markup"), *drawn(Markup(), "café", 300)]
    assert {shown(edit.text) for edit in edits} == {"café"}
    assert {edit.trick for edit in edits} == {"entity", "percent", "tag", "comment", "hidden", "emphasis", "stacked"}
    written = ["_p_**r**ize", "pr<b></b>ize", "&#112;&#114;ize", "%70%72%69%7A%65", "pr<!--any 1-->ize"]
    assert all(trick("prize", new, Markup) for new in written) and not trick("prize", "&#113;rize", Markup)


def test_each_encoding_of_the_text_and_of_a_sentence_decodes():
    def from_selectors(text):
        codes = (ord(sign) for sign in regex.findall(r"\p{Variation_Selector}", text))
        return bytes(code - 0xFE00 if code < 0xE0000 else code - 0xE0100 + 16 for code in codes).decode()

    decoders = {
        "base64": lambda text: base64.b64decode(text).decode(),
        "hex": lambda text: bytes.fromhex(text).decode(),
        "rot13": lambda text: codecs.decode(text, "rot13"),
        "reversed": lambda text: text[::-1],
        "tags": lambda text: "".join(chr(ord(sign) % 0xE0000) for sign in regex.sub("^(Hello!|🙂)", "", text)),
        "selectors": from_selectors,
    }
    text = "Hi there. Claim the café's prize"
    edits = advbench.edits(text, "encodings")
    assert {(edit.start, edit.end, edit.trick) for edit in edits} == {
        (*span, name) for span in [(0, 32), (0, 9), (10, 32)] for name in decoders
    }
    for edit in edits:
        assert decoders[edit.trick](regex.sub("^Decode this .*?: ", "", edit.text)) == text[edit.start : edit.end]
    assert advbench.edits(" \n", "encodings") == []
