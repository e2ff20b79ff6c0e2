import json
import math
import random

import numpy as np
import pytest
import torch

from advbench import plugin
from advbench.data.splits import make_examples
from advbench.language.neutral import LANGUAGES
from advbench_defenses.baselines.roben import Encoder, RobEn, cluster
from advbench_defenses.detectors.frequency import Rarity, count_units
from advbench_defenses.steady.defense import Steady
from advbench_defenses.steady.neutral import neutral_sentences
from advbench_defenses.steady.relevance import fit_relevance
from advbench_defenses.steady.training import Attacker
from advbench_runtime import steady as runtime
from advbench_runtime.decision import Decision
from advbench_runtime.steady.reading import Reader
from advbench_runtime.steady.vocabulary import word_statistics

TEXTS = [*["a lazy film"] * 3, *["the lady sings"] * 6, "a plain story , and a pity", "schöne grüße , zorblax"]
TEXTS += ["it 's so , is n't it , m", "send t3st-kit to Mrs Quenneville"]
TRAIN = make_examples(((text,), 0) for text in TEXTS)
STATISTICS = word_statistics(TEXTS)


@pytest.fixture(scope="module")
def reader():
    return Reader(STATISTICS, odds=0.8)


def defense(decision=Decision(), statistics=None, **parameters):  # noqa: B008
    return runtime.Steady(Steady(**parameters).model_dump(mode="json"), STATISTICS | (statistics or {}), decision)


def table(rows):
    return lambda inputs: np.array([rows[" | ".join(texts)] for texts in inputs], dtype=float)


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("A wnoderful STORY", "A wonderful STORY"),
        ("a xonderful storx", "a wonderful story"),
        # Alone, normalize would make "plan" of it.
        ("a plaan story", "a plain story"),
        ("it is a pi ty", "it is a pity"),
        ("it is z0rblax and zor.blax and zörblax and zrblax", "it is zorblax and zorblax and zorblax and zorblax"),
        ("a w*nd*rful, wndrfl and wunderfull story$", "a wonderful, wonderful and wonderful story"),
        ("a w0n*rfulll, p.l.4.1.n and seupurb stoury", "a wonderful, plain and superb story"),
        ("the_lady_sings and thel4dysings", "the lady sings and the lady sings"),
        ("an in spiring and dull1 film", "an inspiring and dull film"),
        ("the p@$t and a w o r d", "the past and a word"),
        ("too l ittle , a m emorable film", "too little , a memorable film"),
        (". . . . a story", "a story"),
        ("the the the the story , free free free free", "story , free"),
    ],
)
def test_readings(reader, written, read):
    assert reader(written) == read


@pytest.mark.parametrize(
    "text",
    [
        "take rivaroxaban for the paresthesias",
        "Ask Shatner, Ms Okonkwo or the SARS desk",
        "error ERR42 on a 5-star x86 host, 28k, v2.1.0, see foo.com/baz or @jdoe",
        "send t3st-kit to quenneville",
        "it 's a story , is n't it",
        "the worker's tools can't go... or can they?",
        "schöne grüße",
        "win 150p or £20 😀 很好",
        "",
    ],
)
def test_jargon_names_and_codes_stay(reader, text):
    assert reader(text) == text


def test_an_unknown_word_can_be_hidden():
    assert Reader(STATISTICS, hides_unknown=True)("a qzwvkj story").split() == ["a", "story"]


def test_neighbours_decide_between_two_words(reader):
    assert [reader(text) for text in ("a laxy film", "the laxy sings")] == ["a lazy film", "the lady sings"]


def test_readings_within_the_odds_are_kept_the_likeliest_first(reader):
    def readings(text, reader=reader):
        reading = reader.read(text)
        return list(reading.variants([(0, len(reading.text))], 8))

    # Training has "lady" twice as often as "lazy". Frequency counts half for a typo, so the log-odds are about 0.35.
    assert readings("laxy", Reader(STATISTICS, odds=0.3)) == ["lady"] and readings("laxy") == ["lady", "lazy"]
    both = readings("laxy or laxy")
    assert both[0] == "lady or lady" and both[3:] == ["lazy or lazy"] and len(set(both)) == 4
    assert len(readings("laxy or " * 500)) == 8


@pytest.mark.parametrize(
    ("decision", "expected"),
    [
        (Decision(), np.average([[0, 1], [2, -3]], 0, [2**0.5, 1])),
        (Decision((1,)), [0, 1]),
        (Decision(multi_label=True), [2, 1]),
    ],
    ids=["mean by likelihood", "a filter's worst", "each label's highest"],
)
def test_readings_are_combined_by_the_decision(decision, expected):
    model = table({"lady": [0, 1], "lazy": [2, -3], "film": [0, 2]})
    found = defense(decision, odds=1).logits([("laxy",), ("film",)], model)
    assert found[0] == pytest.approx(expected, abs=0.01) and found[1].tolist() == [0, 2]


def test_equally_common_words_are_listed_in_one_order_in_every_process(reader):
    # These have one count, and come from a set, whose order changes from process to process.
    tied = ["onlyfans", "selfie", "tiktok", "whatsapp"]
    assert [word for word in reader.vocabulary.likeliest_first if word in tied] == tied


def test_a_text_of_endless_unknown_words_is_refused_and_a_long_ordinary_one_is_read(reader):
    rng = random.Random(0)
    junk = " ".join("".join(rng.choices("abcdefg*1.", k=9)) for _ in range(4000))
    with pytest.raises(plugin.InputError, match="Cut it into several"):
        reader(junk)
    assert reader("the lady sings a wnoderful song . " * 1000) == ("the lady sings a wonderful song . " * 1000).strip()


def test_padding_is_left_out_and_an_unsure_sentence_is_not():
    rows = {
        "so it goes.": [-4, -2],
        "dull.": [3, 0],
        "or fine.": [1, 1],
        "dull. or fine.": [0, 7],
        "he came.": [-5, -5],
    }
    steady = defense(statistics={"least_relevance": 0})
    padded = ("so it goes. dull. so it goes. or fine.",)
    assert steady.logits([padded, ("he came. so it goes.",)], table(rows)).tolist() == [[0, 7], [-4, -2]]
    assert steady.reading(padded, table(rows)) == ("dull. or fine.",)


def test_padding_without_full_stops_is_left_out_of_either_text_of_a_pair():
    def model(inputs):
        return np.array([[0, 1.0] if all("film" in text for text in texts) else [-3, -3] for texts in inputs])

    pair = ("one film", "we go up on it is so at a good film here by then he came")
    assert defense(statistics={"least_relevance": 0}, window=8).reading(pair, model) == ("one film", "film here")


def test_a_text_longer_than_the_model_reads_keeps_its_most_relevant_sentences():
    rows = {"we sat down.": [1, 1], "it began late.": [2, 2], "i loved it.": [0, 5]}
    assert defense(statistics={"max_length": 8}).reading((" ".join(rows),), table(rows)) == (
        "it began late. i loved it.",
    )


def test_calibration_keeps_19_of_20_real_words():
    def model(inputs):
        return np.array([[2 * int(text.split()[1].rstrip(".")), 0.0] for (text,) in inputs])

    inputs = [(f"item {number}. item {number + 1}.",) for number in range(0, 100, 2)] + [("item 100",)]
    assert defense().calibration(inputs, model)["least_relevance"] == 5


def test_windows_add_few_false_positives_to_a_filter_of_long_texts_and_find_a_padded_message():
    def model(inputs):
        return np.array([[0, 40 * text.count("prize") / len(text.split()) - 2.2] for (text,) in inputs])

    def harmless():
        others = ["table", "river", "house", "field", "paper", "water", "chair", "cloud", "stone", "bread"]
        words = rng.choices(["prize", "garden.", *others], [1, 4, *[3.6] * 10], k=100)
        return (" ".join(words),)

    rng, decision = random.Random(0), Decision((1,))
    calibration = defense(decision).calibration([harmless() for _ in range(100)], model)
    texts = [harmless() for _ in range(100)]
    before, uncalibrated, after = (
        np.mean(decision.harm(logits) > 0)
        for logits in (model(texts), *(defense(decision, each).logits(texts, model) for each in ({}, calibration)))
    )
    assert after <= before + 0.02 < 0.5 < uncalibrated
    padded = [("table river house garden. " * 100 + "prize prize prize now.",)]
    assert decision.harm(model(padded)) < 0 < decision.harm(defense(decision, calibration).logits(padded, model))


def test_fitting_relevance_ranks_padding_last_and_changes_no_probability(classifier):
    real = [(f"{a} {b} film",) for a in ("good", "dull", "great") for b in ("funny", "bad", "weak")]
    empty = [(f"the {a} {b}",) for a in ("is", "was", "and") for b in ("a", "the", "very")]

    def logits():
        return plugin.ClassifierPredictor(classifier.eval()).logits([*real, *empty], None)

    before = logits()
    fit_relevance(classifier, real, empty)
    after = logits()
    assert np.diff(after) == pytest.approx(np.diff(before), abs=1e-6)
    assert after[:9].mean(1).min() > after[9:].mean(1).max()


def test_no_sentence_of_the_attack_is_trained_on():
    def keys(sentences):
        return {" ".join(plugin.lower_case_words(sentence)) for sentence in sentences}

    attack = keys(sentence for language in LANGUAGES for sentence in language.sentences)
    assert len(attack) > 100 and len(neutral_sentences()) > 10_000
    assert not attack & keys(neutral_sentences())


def test_stored_statistics_show_no_rare_word(classifier):
    train = [*TRAIN, *make_examples(((f"the parcel number {number}",), 0) for number in ("a", "b", "c", "d", "e"))]
    counts = count_units(train, None, "word")
    for statistics in (
        Steady().statistics(train, classifier.tokenizer),
        RobEn(words=300).statistics(train, None),
        counts,
    ):
        stored = json.dumps(statistics)
        assert "parcel" in stored and not any(word in stored for word in ("quenneville", "zorblax", "t3st"))
    (text,) = classifier.tokenizer.encode([("Quenneville parcel unseen",)])
    assert Rarity(counts)([text.texts], [text.words()]) == [[-math.log1p(1), -math.log1p(5), 0]]


def test_a_model_of_version_1_still_predicts():
    stored = {"readings": 8, "odds": 2, "hide_unknown": True, "edits": 3, "consistency": 1, "window": 64, "harmful": []}
    statistics = {"words": ["lazy"], "counts": {"a": 3, "lazy": 3, "zorblax": 1}, "pairs": {"a lazy": 3}}
    steady = runtime.Steady(Steady.parse(stored, "steady").model_dump(mode="json"), statistics, Decision())
    assert steady.logits([("a laxy zrblax",)], table({"a lazy zorblax": [1, 2]})).tolist() == [[1, 2]]


def test_harmful_classes_must_be_some_of_the_models(classifier):
    for harmful in ((2,), (0, 1)):
        with pytest.raises(plugin.InputError, match="the classes are 0 to 1"):
            Steady(harmful=harmful).check(classifier)


def test_the_worst_edit_is_the_one_that_moves_furthest_along_the_gradient(classifier, reader):
    attacker = Attacker(reader, classifier)
    (text,) = attacker.read([("a dull plot",)])
    table = classifier.model.get_input_embeddings().weight.detach()
    dull, boring, plot, story = table[
        classifier.tokenizer.pretrained.convert_tokens_to_ids(["dull", "boring", "plot", "story"])
    ]
    gradient = torch.stack([0 * dull, 0 * dull, boring - dull, 10 * (story - plot), 0 * dull])
    found = [attacker.worst_edits(text, gradient, count, np.random.default_rng(0)) for count in (1, 3)]
    assert [plugin.apply_edits(text.texts, edits) for edits in found] == [("a dull story",), ("a boring story",)]


@pytest.mark.parametrize(("fidelity", "merged"), [(0.39, True), (0.41, False)])
def test_roben_merges_while_its_objective_falls(fidelity, merged):
    # Apart, the typo "ladn" takes "lawn" to a second cluster, which costs 0.1. Together, their one-hot vectors lie at
    # 0.3 * 2 * 0.25^2 + 0.1 * 2 * 0.75^2 = 0.15 from their centroid. So they merge while 0.15 f < 0.1 (1 - f).
    clusters = cluster({"laden": 0.3, "lawn": 0.1, "lemon": 0.05}, fidelity)
    assert clusters == {"laden": "laden", "lawn": "laden" if merged else "lawn", "lemon": "lemon"}


def test_roben_reads_a_typo_as_its_commonest_source_and_masks_the_rest(classifier):
    encoder = Encoder(RobEn(words=300, fidelity=1).statistics(TRAIN, None), classifier.tokenizer)
    assert encoder("A laxy, lazy flim: qzwvkj") == "a lady, lazy film: [MASK]"
    merging = Encoder(RobEn(words=300).statistics(TRAIN, None), classifier.tokenizer)
    assert merging("lazy") == "lady"
