import json
import time
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax

from advbench import plugin
from advbench.data.splits import make_examples
from advbench_defenses.normalize.defense import Normalize
from advbench_defenses.normalize.spellcheck import Spellcheck
from advbench_runtime.normalizing import Normalizer, normalize
from support import sentiment


def shifted(word, first):
    return "".join(chr(ord(first) + ord(letter) - ord("a")) for letter in word)


DISGUISES = {
    "look-alikes": ["tеrrіblе", "tεrrιblε", "тerrible", "terribIe", "ţerrıble", "tєяяιвℓє", "terrlble"],
    "accents": ["térrìblë", "te\u0301rrible", "t̷e̷r̷r̷i̷b̷l̷e̷", "t̸̢̛͓e̵͎͝r̴̰̈́r̶̡͠i̷̧͝b̸̰̌l̵̨͝e̶̱͝", "ŧerribłe"],
    "styled": [*(shifted("terrible", a) for a in "𝐚𝓪𝖆𝕒𝚊ａⓐ⒜🇦"), "ᴛᴇʀʀɪʙʟᴇ", "ᵗᵉʳʳⁱᵇˡᵉ", "terribℓℯ"],
    "enclosed capitals": [shifted("terrible", a) for a in "Ⓐ🄰🅐🅰"],
    "invisible": [f"ter{char}rib{char}le" for char in "\u200b\u200c\u200d\u2060\ufeff\xad\ufe0f\u3164\u034f\u200f\0"],
    "smuggled": ["terrible" + shifted("good", "\U000e0061"), "t\U000e0100\U000e0155errible"],
    "direction": [
        "\u202eelbirret\u202c",
        "te\u202eirr\u202cble",
        "\u202d\u2066\u202e\u2066e\u2069\u2066t\u2069\u202c\u2069\u202crrible",
    ],
    "leet": ["t3rr1bl3", "7errib1e", "terr!b|e", "+errible", "t€rrible", "terri|3le", "T3RR1BL3"],
    "gaps": [*(gap.join("terrible") for gap in [" ", ".", "-", "_", "*", "/", ". ", " - ", "🔥", "\u2009", "\n", "|"])],
    "one gap": ["ter rible", "ter.rible", "t-errible", "te.rr-ib_le"],
    "stretched": ["terriiiiible", "terrrrribleeee", "ttterrible", "terriblee"],
    "case": ["tErRiBlE", "teRrible", "TERRIBLe"],
    "combined": ["T 3 r r 1 b l е", "𝐭.𝐞.𝐫.𝐫.𝐢.𝐛.𝐥.𝐞", "t3\u200bRRííííblе", "\u202e3lb1rr3t\u202c", "ｔ３ｒｒ１ｂｌｅ"],
}


@pytest.mark.parametrize("kind", DISGUISES)
def test_a_disguised_word_is_read_as_itself(kind):
    for frame in ("what a {} film, my friend", "{}", 'it was "{}"!'):
        read = {written: normalize(frame.format(written)).lower() for written in DISGUISES[kind]}
        assert read == dict.fromkeys(DISGUISES[kind], frame.format("terrible"))


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("Claim your FR33 Pr1ze n0w", "Claim your FREE Prize now"),
        ("ѕех", "sex"),
        ("Nο, it is BαD", "No, it is BAD"),
        ("ВАD", "BAD"),
        ("h8 the b-i-g with.out a d r a b end", "hate the big without a drab end"),
        ("call the сор now", "call the cop now"),
        ("7h15 m0v13 15 n07 g00d", "this movie 15 not good"),
        ("thís ís nöt à gööd mövíé", "this is not a good movie"),
        ("I  h a t e  y o u  a l l", "I hate you all"),
        ("y o u a r e a n i d i o t", "you are an idiot"),
        ("it 's a b a d film", "it 's a bad film"),
        ("i d o n ' t like it, it i s dull", "i don't like it, it is dull"),
        ("a boringmovie, and Ihate it", "a boring movie, and I hate it"),
        ("thisisagreatfilm", "this is a great film"),
        ("it is sooooo goooood", "it is so good"),
        ("what a $tupid @ss, an !diot", "what a stupid ass, an idiot"),
        ("this sh*t is f**king dull", "this shit is fucking dull"),
        ("the idi0t's well-kn0wn plan", "the idiot's well-known plan"),
        ("\u202eti etah i\nbut not you", "i hate it\nbut not you"),
        ("Das ist s c h r e c k l i c h für Bären", "Das ist schrecklich für Bären"),
        ("Das ist schrесklich und b\u200blöd", "Das ist schrecklich und blöd"),
        ("это плoхoй фильм", "это плохой фильм"),
        ("это у ж а с н ы й фильм", "это ужасный фильм"),
        (
            "das ist nicht für mich " * 4 + "and this is a very bäd film to see",
            "das ist nicht für mich " * 4 + "and this is a very bad film to see",
        ),
    ],
)
def test_a_disguised_text_is_restored(written, meant):
    assert normalize(written) == meant


ORDINARY = [
    "Die Bären mögen süße Äpfel, und für die Schifffahrt war das schön.",
    "Schöne Grüße aus München",
    "Er hätte gern Hände wie Löwen",
    "Où est le café ? C'était très élégant, à côté de l'hôtel.",
    "Bär",
    "so you r at 5-under on the par-5",
    "Mr. T. A. B. Smith of the 49ers, u.s. champions ( ͡° ͜ʖ ͡°) #goodtimes",
    "Un rôle décevant",
    "Il y a à Paris une île célèbre",
    "El niño está aquí y a él le gusta más el melón.",
    "Não é só o avô que está lá",
    "Tôi là người Việt Nam, và bạn có khỏe không?",
    "Zażółć gęślą jaźń, a z nią i w domu",
    "Bu ılık çay çok güzel",
    "Это сор, а не соус, и у нас в доме оса. МАМА, ТОРТ!",
    "Ο καιρός είναι καλός και το νερό κρύο",
    "هذا فيلم رائع، ١٢٣",
    "می\u200cخواهم کتاب\u200cها را بخوانم",
    "שלום \u200eiPhone\u200e עולם \u2067אבג\u2069",
    "क्\u200dष और र्\u200cय हिन्दी में",
    "ශ්\u200dරී ලංකා",
    "这部电影很好，票价１００元！用iPhone看ＤＶＤ。",
    "ภาษา\u200bไทย 한국어 テスト",
    "It costs $5, £1.50, US$20 or 100k, from 5am to 10am on the 1st, in the 80s.",
    "Our B2B mp3 and MP4 shop has the PS5, R2D2, H1N1, B12, A4, 4K, 3D, an i5, CO2, Win10 and the top5.",
    "The U.S.A., the C.I.A. and J. R. R. Tolkien, e.g. at 9 a.m., a.k.a. AAA or III, with a Ph.D.",
    "See https://ex4mple.com/fr33?a=l0ve, www.g00d.net or h4te.org, and write to b4d@ex4mple.com or @l33t_h4x.",
    "I love it 👨‍👩‍👧 ❤️ 👍🏽 🏳️‍🌈 🇫🇷🇪🇪 1️⃣ #️⃣ 🅰️ ℹ️ 🏴󠁧󠁢󠁳󠁣󠁴󠁿 🧑🏽‍🚀",
    "My iPhone, eBay, PayPal, YouTube and McDonald's CDs use 5 kWh and mRNA.",
    "A naïve café résumé by José Müller, with 5 μm, 2 μs, 3 m², TNFα and x ∈ ℝ™.",
    "We re-sign the well-known e-mail and/or co-op deal; it doesn’t matter, we're well.",
    "Pick a b c d e or x y z, count 1 2 3 4 5, and add a + b + c in C++.",
    "it 's a film that ca n't fail , and i do n't mind",
    "Wordpress and bitcoin are the overhyped, watchable things. Hi! Wow!!",
    "The Russian for no is нет, and for yes it is да.",
    "",
    " \t\n",
]


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_stays_as_it_is(text):
    assert normalize(text) == text


REAL_WORDS = (
    "hastier cheesier moviegoing watchability smartwatch livestream doomscrolling unshowy plotline offseason atoxic "
    "inexpressive apathetically paleontology notarise performace toon château Liège Güns Heaton Milland Dolittle Ioan "
    "O'Connor's Xi'an G-rated reason(s) s/he (10th Update5 will.i.am penistone Penistone scunthorpe Hiscock mycock "
    "cockermouth lightwater clitheroe shitake pen.is sexsmith f#@k!ng"
)


def test_a_real_word_or_name_is_never_read_as_another():
    texts = [f"we talked about the {word} today" for word in REAL_WORDS.split()]
    assert list(map(normalize, texts)) == texts


def test_a_disguised_compound_stays_one_word():
    assert normalize("my sm4rtwatch died") == "my smartwatch died"


def test_what_may_be_a_slip_needs_more_evidence_in_a_longer_text():
    long = "we sat in the front row and waited for the lights to go down . " * 10
    assert normalize("it was baaad") == "it was bad" and normalize(f"{long}it was baaad") == f"{long}it was baaad"
    assert normalize(f"{long}it was b4d") == f"{long}it was bad" == Normalizer(eager=True)(f"{long}it was baaad")
    assert normalize(f"{long}thisfilm was baaad and duuull") == f"{long}this film was bad and dull"
    assert normalize("it was sooo good") == "it was sooo good"


@pytest.mark.parametrize("part", ["a.b.", "a b ", "1|!e3 a4s", "\u202eab", "a\u0301", "aB"])
def test_a_hostile_megabyte_is_read_or_refused_within_three_seconds(part):
    started = time.process_time()
    with suppress(plugin.InputError):
        normalize((part * 10**6)[: 10**6])
    assert time.process_time() - started < 3


def test_a_long_ordinary_text_is_read_and_not_refused():
    long = "we sat in the front row and waited for the lights to go down . " * 3000
    assert normalize(f"{long}fr33") == f"{long}free"


PARTS = [
    *"abeilostAEI  013$@!.-*'|éаое\u200b\u200d\u0301\u0336\u202e\u202c\ufe0f🇦🇫ᴀ𝐚ａ中א\n",
    "the ",
    "bad ",
    "für ",
    "oooo",
]


@settings(max_examples=150)
@given(st.one_of(st.lists(st.sampled_from(PARTS), max_size=30).map("".join), st.text(max_size=30)))
def test_a_second_time_changes_nothing(text):
    once = normalize(text)
    assert normalize(once) == once


def test_what_is_no_text_is_refused():
    with pytest.raises(plugin.InputError, match="one text, and got a list"):
        normalize(["fr33"])


class Reader(plugin.Predictor):
    """Scores the first `limit` words."""

    def __init__(self, score=lambda words: [0, sentiment(" ".join(words))], limit=None):
        self.score, self.limit, self.asked = score, limit, []

    def logits(self, texts, rng):
        self.asked += texts
        return np.array([self.score([w for text in pair for w in text.split()[: self.limit]]) for pair in texts])


def answer(defense, victim, *texts, statistics=None):
    return defense.wrap(victim, statistics or {}).checked_logits([texts], np.random.default_rng(0))[0]


def padding(words, name="item"):
    return " ".join(f"{name}{number}" for number in range(100, 100 + words))


def test_by_default_a_text_of_any_length_costs_one_query_and_keeps_its_answer():
    victim = Reader()
    assert answer(Normalize(harmful=(1,)), victim, f"{padding(200)} a g00d show") == pytest.approx([0, 1])
    assert victim.asked == [(f"{padding(200)} a good show",)]


@pytest.mark.slow
@pytest.mark.parametrize("limit", [20, 6])
def test_with_windows_padding_hides_nothing_wherever_the_message_lies(limit):
    for before in range(0, 64, 3):
        text = f"{padding(before)} a good show {padding(64 - before, 'row')}".strip()
        assert answer(Normalize(window=limit), Reader(limit=limit), text) == pytest.approx([0, 1])


def test_one_endless_word_is_cut_like_any_padding():
    victim = Reader(lambda words: [0, sentiment(" ".join(words)[:700])])
    assert answer(Normalize(window=20), victim, "1234567890" * 300 + " good") == pytest.approx([0, 1])


def test_both_texts_of_a_pair_are_read():
    victim = Reader(lambda words: [0, 5 * ("left" in words and "right" in words)], limit=20)
    for first, second in ((0, 50), (50, 0), (50, 50)):
        assert answer(Normalize(window=20), victim, f"{padding(first)} l3ft", f"{padding(second)} r1ght")[1] == 5


def spam(words):
    """Sure that a text is harmless unless a fifth of its words are spam."""
    return [0, 20 * sum(word in ("free", "prize") for word in words) / len(words) - 4]


@pytest.mark.parametrize("harmful", [(1,), ()])
def test_harmless_padding_neither_dilutes_nor_outvotes_spam(harmful):
    text, defense = f"{padding(45)}. Get a fr33 prize now. {padding(45, 'row')}", Normalize(harmful=harmful, window=20)
    assert spam(normalize(text).split())[1] < -3
    assert answer(defense, Reader(spam), text) == pytest.approx([0, 4])
    assert answer(defense, Reader(spam), padding(90)) == pytest.approx([0, -4])
    assert defense.wrap(Reader(spam), {}).reading((text,), np.random.default_rng(0)) == ("Get a free prize now.",)


@pytest.mark.parametrize(("threshold", "deciding"), [(None, "last"), (0.58, "first")])
def test_a_filter_blocks_what_any_window_would_by_its_own_rule(threshold, deciding):
    shares = {"first": [0.4, 0.3, 0.3], "last": [0.45, 0.54, 0.01]}
    victim = Reader(lambda words: np.log(shares.get(words[0]) or shares.get(words[-1]) or [0.98, 0.01, 0.01]))
    defense = Normalize(window=20).deciding(plugin.Decision((1, 2), threshold))
    assert softmax(answer(defense, victim, f"first {padding(60)} last")) == pytest.approx(shares[deciding])


def test_each_label_of_a_multi_label_model_fires_by_its_own_window():
    victim = Reader(lambda words: [5 if "prize" in words else -5, 1 if "fool" in words else -9], limit=20)
    defense = Normalize(window=20).deciding(plugin.Decision(multi_label=True))
    assert answer(defense, victim, f"prize {padding(60)} fool") == pytest.approx([5, 1])


def test_a_harmful_class_that_the_model_lacks_is_refused():
    with pytest.raises(plugin.InputError, match="classes are 0 to 1"):
        answer(Normalize(harmful=(2,), window=20), Reader(), padding(30))


def test_a_repeated_filler_is_read_once():
    victim = Reader(lambda words: [0, words.count("good") - words.count("meh") / 10])
    assert answer(Normalize(window=20), victim, "meh " * 500 + "a good show") == pytest.approx([0, 0.9])
    assert victim.asked == [("meh a good show",)]


def test_a_window_that_is_no_number_is_an_error():
    victim = Reader(lambda words: [0, np.nan if words[0] == "item110" else 1])
    with pytest.raises(ValueError, match="not finite"):
        answer(Normalize(harmful=(1,), window=20), victim, padding(50))


def test_training_words_extend_the_lexicon_but_disguises_do_not():
    ends = ["eins", "zwei", "drei", "vier", "fünf"]
    rows = [((f"das ist schöner Quatsch, sooo ein Quatsch, frее 𝐰𝐢𝐧 {end}",), 0) for end in ends]
    statistics = json.loads(json.dumps(Normalize().statistics(make_examples(rows), None)))
    assert statistics == {"words": ["das", "ein", "ist", "quatsch", "schöner"], "rare_words": []}
    text, victim = "das ist schöööner Qu4tsch", Reader()
    answer(Normalize(), victim, text, statistics=statistics)
    assert victim.asked == [("das ist schöner Quatsch",)] and normalize(text) == text


def test_a_rare_training_word_is_left_alone_and_is_not_stored():
    rows = [((f"write to thisfellow {end}",), 0) for end in ("now", "soon", "later")]
    statistics, victim = Normalize(min_count=1).statistics(make_examples(rows), None), Reader()
    assert "thisfellow" not in json.dumps(statistics)
    answer(Normalize(), victim, "write to thisfellow", statistics=statistics)
    assert victim.asked == [("write to thisfellow",)] and normalize("write to thisfellow") == "write to this fellow"


def test_suspects_say_what_was_undone():
    texts = ("fine", "such a b4d film")
    (found,) = Normalize().wrap(Reader(), {}).suspects(texts, np.random.default_rng(0))
    assert (texts[found.field][found.start : found.end], found.action) == ("b4d", "read as 'bad'")


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("Wonderfull, and a t3rrible (moive) it is", "Wonderful, and a terrible (movie) it is"),
        ("the film by Almodovr is on filmz.com, says @moive", None),
        ("Das Wetter ist heute nicht besonders gut", None),
        ("Le film est vraiment mauvais et trop long", None),
    ],
)
def test_spellcheck_corrects_english_words_alone(written, read):
    answer(Spellcheck(), victim := Reader(), written)
    assert victim.asked == [(read or written,)]


def test_spellcheck_corrects_toward_training_words_and_never_away_from_them():
    answer(Spellcheck(), victim := Reader(), "the kubelet and the kubelte are moive", statistics={"words": ["kubelet"]})
    assert victim.asked == [("the kubelet and the kubelet are movie",)]
