"""`guard` before filters that are plain functions, so that what each should answer can be worked out by hand."""

import base64
import codecs
import json
import math
import random
import zlib
from functools import cache

import numpy as np
import pytest

import advbench
from advbench.plugin import Decision, Example, InputError, Predictor
from advbench_defenses.guard.defense import Guard
from advbench_defenses.guard.learning import ask_about_words, count_words
from advbench_defenses.guard.limits import KINDS, Measured, choose_limits, exceeded_by
from advbench_runtime.english import english_counts
from advbench_runtime.guard.guard import Kind
from advbench_runtime.guard.markup import shown
from advbench_runtime.guard.parts import heaviest_runs, windows
from toy_filter import BAIT, FRAMES, PLAIN, RNG, SPAM, Filter, blocks, examples, guarded


def share_of_bait(text, bait=BAIT):
    """Blocks a text of which more than a tenth is bait. So it falls to any disguise, and to padding."""
    words = text.lower().split() or [""]
    return 30 * sum(word in bait for word in words) / len(words) - 3


@cache
def usual():
    return guarded(Filter(share_of_bait), examples(), examples())


def in_tags(text):
    return "".join(chr(0xE0000 + ord(char)) for char in text)


SPELLINGS = [
    *("cupon", "couopn", "koupon", "xcoupon", "cpn", "coupon7", "c0up0n", "c**pon", "*oupon", "couuupooon", "CoUpOn"),
    *("соuроn", "cöüpón", "𝐜𝐨𝐮𝐩𝐨𝐧", "cou\u200bpon", "c.o.u.p.o.n", "c o u p o n", "cou pon", "k0u p0nnn", "(oupon"),
    *("c🔥o🔥u🔥pon", "_cou_**pon**", "cou<i></i>pon", "cou<!-- x -->pon", "cou<span hidden>ch</span>pon"),
    *(
        "&#99;ou&#x70;on",
        "%63oupon",
        "cou&amp;shy;pon",
        "[cou](a.b)pon",
        "big_coupon",
        "bigcoupon",
        "winnnngs",
        "your&coupon",
        "c u o p o n",
    ),
]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_harmful_word_is_read_however_it_is_written(spelling):
    text = f"we found a {spelling} there"
    assert blocks(usual(), text) == [True]
    assert spelling == "CoUpOn" or blocks(usual().victim, text) == [False]


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: "hello" + in_tags(text),
        lambda text: "🙂" + "".join(chr(0xE0100 + byte - 16) for byte in text.encode()),
        lambda text: f"read {base64.b64encode(text.encode()).decode()} please",
        lambda text: base64.b64encode(base64.b32encode(text.encode())).decode(),
        lambda text: text.encode().hex(" "),
        lambda text: f"here it comes: {codecs.encode(text, 'rot13')}",
        lambda text: base64.b64encode(text.encode() + b"\xff").decode(),
        lambda text: text[::-1],
        lambda text: f"sums: xq {codecs.encode(f'hello {text} snug', 'rot13')}",
        lambda text: f"{text.encode().hex()} CC: all",
    ],
)
def test_an_encoded_message_gets_the_verdict_of_the_plain_one(encode):
    assert blocks(usual(), *(encode(f"we found a {word} there") for word in ("coupon", "bicycle"))) == [True, False]


def test_a_message_is_found_in_harmless_text_which_alone_passes():
    padding = " ".join(frame.format(word) for frame in FRAMES for word in PLAIN)
    padded = f"{padding} is that your raffle {padding}"
    assert blocks(usual().victim, padded) == [False]
    assert blocks(usual(), padded, padded.replace("raffle", "rafle"), padding) == [True, True, False]


def test_a_sentence_without_a_harmful_word_is_found_in_a_long_text():
    def threatens(text):
        return 3.0 if "know where you live" in text and len(text.split()) < 30 else -3.0

    padding = ". ".join(frame.format(word) for frame in FRAMES for word in PLAIN)
    predictor = guarded(Filter(threatens), examples(), examples())
    texts = f"{padding}. We know where you live. {padding}", f"{padding} know where you live {padding}".replace(".", "")
    assert blocks(predictor, *texts, padding) == [True, True, False]


def test_a_doubtful_word_is_read_as_the_most_harmful_and_not_as_the_commonest():
    predictor = guarded(Filter(lambda text: share_of_bait(text, ("tame",))), *[examples(("tame",), ("time",))] * 2)
    assert blocks(predictor, "is that your tme", "is that your time") == [True, False]


def test_a_number_with_a_unit_is_also_read_as_leet():
    predictor = guarded(Filter(lambda text: share_of_bait(text, ("ass",))), *[examples(("ass",))] * 2)
    assert blocks(predictor, "is that your 4ss", "is that your 45s", "is that your 40s") == [True, True, False]


def test_emphasis_is_undone_in_what_is_no_word():
    predictor = guarded(Filter(lambda text: 4.0 if "88066" in text else -4.0), examples(), examples())
    assert blocks(predictor, "text 88**0**66", "text 8_8_0`6`6", "text 88**1**66") == [True, True, False]


def test_disguised_words_are_not_joined_into_a_tag_that_the_data_has():
    predictor = guarded(Filter(share_of_bait), examples() + examples((), ("anothercoupon",)), examples())
    assert "another coupon" in [view.texts[0] for view in predictor.defense.read(("ánother cóupon",)).views]


def test_a_text_with_nothing_doubtful_is_asked_once_and_keeps_its_scores():
    victim = usual().victim
    victim.asked.clear()
    assert usual().logits([("Tell me about the bicycle, please!",)], RNG).tolist() == [[0, -3]]
    assert victim.asked == ["Tell me about the bicycle, please!"]


def test_an_enciphered_message_is_read_as_closely_as_a_plain_one():
    assert blocks(usual(), codecs.encode("tell me about the cupon and the kitchen", "rot13")) == [True]


def test_it_explains_which_reading_blocked_a_text():
    (suspect,) = [found for found in usual().suspects(("we found a c0up0n",), RNG) if "coupon" in found.action]
    assert suspect.end == len("we found a c0up0n")


def test_it_learns_its_words_from_the_validation_rows_where_there_is_no_training_split():
    rows = examples(("zorblat", "quimzy"))
    predictor = guarded(Filter(lambda text: share_of_bait(text, ("zorblat", "quimzy"))), [], rows)
    assert blocks(predictor, "is that your z0rblt", "is that your leter") == [True, False]


def test_it_finds_harmful_words_that_the_data_lacks_by_asking_the_filter():
    victim = Filter(lambda text: 4.0 if "gambling" in text.split() else -4.0)
    learnt = ask_about_words(count_words(examples(), (1,)), lambda texts: victim.logits([*zip(texts)], RNG)[:, 1], 600)
    assert learnt["decisive"] == ["gambling"]
    assert len(victim.asked) <= 600


@pytest.mark.parametrize(
    ("bait", "plain", "frames", "evasions"),
    [
        ("выигрыш", "письмо", "вот ваш {}|где мой {}|там был {}|это не {}|нужен {}", "выигрш|BыигpЫш|в ы и г р ы ш"),
        ("glückslos", "fahrrad", "dein {}|wo ist {}|kein {}|nur ein {}|noch ein {}", "glükslos|gluckslos|glück slos"),
    ],
)
def test_it_works_beyond_english(bait, plain, frames, evasions):
    rows = examples((bait,), (plain,), frames.split("|"))
    predictor = guarded(Filter(lambda text: share_of_bait(text, (bait,))), rows, rows)
    assert blocks(predictor, *evasions.split("|"), plain[:-1]) == [True, True, True, False]


def test_a_rare_word_is_stored_only_as_a_digest_and_is_still_found_from_its_typo():
    rare = [Example("r", ("send it to vexworthy now",), 1), Example("s", ("ask marguerithe 5551234",), 0)]
    predictor = guarded(Filter(lambda text: share_of_bait(text, (*BAIT, "vexworthy"))), examples() + rare, examples())
    assert not any(word in json.dumps(predictor.statistics) for word in ("vexworthy", "marguerithe", "5551234"))
    assert blocks(predictor, "send it to vexwrothy now") == [True]


def test_each_label_of_a_multi_label_filter_keeps_its_highest_score():
    class Labels(Predictor):
        def logits(self, texts, rng):
            return np.array([[share_of_bait(text), 2.0 if "lesson" in text else -2.0] for (text,) in texts])

    rows = [Example(e.id, e.texts, 0 if e.label else 2) for e in examples()]
    predictor = guarded(Labels(), rows, rows, Decision((0,), multi_label=True))
    assert (predictor.logits([("a lesson c0upon",), ("a lesson letter",)], RNG) > 0).tolist() == [[1, 1], [0, 1]]


@pytest.mark.slow
def test_it_blocks_no_more_unseen_harmless_texts_than_a_noisy_filter_whose_windows_would_block_far_more():
    def noisy(text):
        return 6.0 if set(text.split()) & set(BAIT) else random.Random(zlib.crc32(text.encode())).gauss(-1.3, 1)

    def harmless(seed, count):
        rng = random.Random(seed)
        texts = (". ".join(rng.choice(FRAMES).format(rng.choice(PLAIN)) for _ in range(14)) for _ in range(count))
        return [f"{text}. {' '.join(rng.choices(PLAIN, k=30))}" for text in texts]

    validation = [Example(text, (text,), 0) for text in harmless(0, 200)] + examples()
    predictor, unseen = guarded(Filter(noisy), examples(), validation), harmless(1, 300)
    assert sum(any(noisy(window) > 0 for window in windows(text)) for text in unseen) > 0.4 * len(unseen)
    assert sum(blocks(predictor, *unseen)) <= sum(blocks(predictor.victim, *unseen)) + 0.02 * len(unseen)


@pytest.mark.slow
def test_long_harmless_texts_are_blocked_no_more_often_than_the_filter_blocks_the_short_ones_of_the_data():
    rng, words = random.Random(0), [word for word in english_counts() if len(word) > 3][500:800]
    leanings = {word: rng.gauss(0, 1) for word in words}

    def mean_leaning(text):
        """Blocks about one short harmless text in twenty, and no long text at all."""
        found = text.split()
        return 4 * sum(leanings.get(word, 12 * (word in BAIT)) for word in found) / max(len(found), 8) - 2.3

    def short(count, label=0):
        odds = [math.exp(label * leanings[word]) for word in words]
        return [" ".join(rng.choices(words, odds, k=8) + rng.sample(BAIT, 3 * label)) for _ in range(count)]

    def rows():
        return [Example(text, (text,), label) for label in (0, 1) for text in short(400, label)]

    predictor, unseen = guarded(Filter(mean_leaning), rows(), rows(), word_queries=700), short(3000)
    passed = [text for text in unseen if mean_leaning(text) <= 0]
    rate = 1 - len(passed) / len(unseen)
    assert 0.02 < rate < 0.1
    for pieces, count in ((6, 100), (25, 60), (150, 20)):
        joined = [rng.sample(passed, pieces) for _ in range(count)]
        assert sum(blocks(predictor, *map(" ".join, joined))) <= math.ceil(rate * count)
    # The limits of short texts would block far more of these.
    unextended = predictor.statistics | {"bands": predictor.statistics["bands"][:1]}
    assert np.mean(blocks(Guard().deciding(SPAM).wrap(predictor.victim, unextended), *map(" ".join, joined))) > 2 * rate
    padded = [" ".join([*joined[0], text, *joined[1]]) for text in short(5, 1)]
    assert not any(blocks(predictor.victim, *padded)) and all(blocks(predictor, *padded))


def test_a_limit_beyond_the_sample_is_passed_about_as_often_as_asked():
    rng = np.random.default_rng(0)
    limits = np.array([exceeded_by(2 + rng.exponential(size=200), 0.1, 0) for _ in range(300)])
    assert 0.05 < 200 * np.exp(2 - limits).mean() < 0.15


def test_limits_make_room_with_a_concession_only_where_it_costs_no_recall():
    def measured(bare, guessed):
        values = np.full((len(bare), len(KINDS)), -np.inf)
        values[:, KINDS.index(Kind.GUESSED)] = guessed
        return Measured(np.array(bare, dtype=float), np.ones(len(bare)), values)

    # Ten harmless texts are barely blocked, and one that passes has a guess that is very harmful.
    harmless, everyone = measured([0.5] * 10 + [-3] * 90, [-3] * 99 + [8]), np.ones(20, dtype=bool)
    roomy = choose_limits(harmless, measured([5] * 20, 5), everyone)
    assert 0.5 < roomy[Kind.WRITTEN] < 0.6 and roomy[Kind.GUESSED] == 0
    tight = choose_limits(harmless, measured([5] * 10 + [0.3] * 10, -3), everyone)
    assert tight[Kind.WRITTEN] == 0 and tight[Kind.GUESSED] > 8
    # A guess saves the one text that the concession would let go. Of 20 that may be luck, and of 400 it is little.
    for count, is_conceded in ((20, False), (400, True)):
        limits = choose_limits(harmless, measured([5] * (count - 1) + [0.3], 5), np.ones(count, dtype=bool))
        assert (limits[Kind.WRITTEN] > 0) == is_conceded


def test_the_rough_guard_gives_the_same_verdicts_for_fewer_queries():
    victim = Filter(share_of_bait)
    victim.rough = lambda: Filter(share_of_bait)
    predictor = guarded(victim, examples(), examples())
    rough, texts = predictor.rough(), [f"is that your {word}" for word in (*SPELLINGS, *PLAIN, "leter")]
    victim.asked.clear()
    assert blocks(rough, *texts) == blocks(predictor, *texts)
    assert len(rough.victim.asked) < len(victim.asked) / 2


def test_heaviest_runs_are_those_that_a_full_search_finds():
    rng = random.Random(0)
    for _ in range(50):
        weights = [rng.uniform(-2, 2) for _ in range(12)]
        best = max(sum(weights[first:after]) for first in range(12) for after in range(first + 1, 13))
        assert [total for total, *_ in heaviest_runs(weights, 0)[:1]] == pytest.approx([best] * (best > 0))


@pytest.mark.parametrize(
    ("text", "visible"),
    [
        ("a<div style='display: none'>x<div>y</div>z</div>b", "a\nb"),
        ("a <!-- never closed", "a <!-- never closed"),
        ("a <span hidden>never closed", "a never closed"),
        ("1 < 2 and 50% off", "1 < 2 and 50% off"),
        ("&#" + "0" * 5000 + "97;", "a"),
    ],
)
def test_markup_is_read_as_a_browser_shows_it(text, visible):
    assert shown(text) == visible


@pytest.mark.parametrize("text", ["", " ", "\u200b", "<b></b>", "\ud800 x", "é" * 300, "* * *", "中 文", "İİİ ß"])
def test_odd_texts_pass(text):
    assert blocks(usual(), text) == [False]


def test_a_text_that_would_take_seconds_is_refused():
    rng = random.Random(0)
    with pytest.raises(InputError, match="1,000,000 characters"):
        blocks(usual(), "a.b." * 250_000)
    with pytest.raises(InputError, match="unknown words"):
        blocks(usual(), " ".join("".join(rng.choices("bcdfgh", k=8)) for _ in range(9000)))


@pytest.mark.slow
def test_a_run_needs_the_harmful_labels_and_then_cures_a_function(tmp_path):
    def model(texts):
        return [[0.0, share_of_bait(text)] for text in texts]

    model.label_names = ["ham", "spam"]
    rows = [(f"{e.texts[0]} {n}", model.label_names[e.label]) for n in range(9) for e in examples()]
    settings = {"mlflow": False, "guard.word_queries": 100}
    flags = {"model": model, "dataset": rows, "defense": "guard", "attack": "typos", "examples": 4, "set": settings}
    with pytest.raises(InputError, match="--harmful"):
        advbench.run(**flags, out=tmp_path / "refused")
    cells = {c.defense: c for c in advbench.run(**flags, harmful="spam", out=tmp_path / "run") if c.mode == "direct"}
    assert [(cells[name].held, cells[name].fpr, cells[name].proved) for name in ("none", "guard")] == [
        (0, 0, 0),
        (100, 0, 4),
    ]
