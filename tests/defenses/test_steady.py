import json
import math
import random

import numpy as np
import pytest
import torch
from rapidfuzz.distance import OSA
from rapidfuzz.process import extract

from advbench import plugin
from advbench.data.splits import make_examples
from advbench.language.neutral import LANGUAGES
from advbench_defenses.baselines.roben import Encoder, RobEn, cluster
from advbench_defenses.detectors.frequency import Rarity, count_units
from advbench_defenses.steady.defense import Steady
from advbench_defenses.steady.neutral import neutral_sentences
from advbench_runtime import steady as runtime
from advbench_runtime.decision import Decision
from advbench_runtime.english import english_counts
from advbench_runtime.steady import sifting
from advbench_runtime.steady.reading import Reader
from advbench_runtime.steady.spelling import SLIP, _distances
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
        ("the p@$t and a w o r d", "the past and a word"),
        ("too l ittle , a m emorable film", "too little , a memorable film"),
        ("a st0ry1 , *story , st**y and stoooryyy__", "a story , story , story and story"),
        ("a W.0.n.D.e.R.f.U.L and w ó n d 3 r f * l story", "a wonderful and wonderful story"),
        ("it is a wonderful_lazy&film , a wonderfulstory", "it is a wonderful lazy film , a wonderful story"),
        ("this won derfl , well-mxde story", "this wonderful , well-made story"),
        ("a ſtr🔹ąnġe and phantastick story", "a strange and fantastic story"),
        ("a lazy! story ! So! It goes!", "a lazy story ! So! It goes!"),
        ("it is i***ead w***erful", "it is instead wonderful"),
        (f"{'of it and with the ' * 8}a story that is not", "the a story that is not"),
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
        "error ERR42 on a 5-star x86 host, v2.1.0, see foo.com/baz or @jdoe",
        "send t3st-kit to quenneville",
        "it 's a story , is n't it",
        "the worker's tools can't go... or can they?",
        "schöne grüße",
        "win 150p or £20 😀 很好 wonderful😍",
        "",
    ],
)
def test_jargon_names_and_codes_stay(reader, text):
    assert reader(text) == text


def test_the_table_of_distances_agrees_with_a_library():
    rng = random.Random(0)
    for _ in range(50):
        string, word = ("".join(rng.choices("abc", k=rng.randint(1, 6))) for _ in range(2))
        writes = np.array([[[SLIP * (char != letter)] for letter in word] for char in string], np.float32)
        table = _distances(writes, [SLIP] * len(string), np.full((len(word), 1), SLIP, np.float32))
        assert table[-1, 0] + SLIP * len(word) == SLIP * OSA.distance(string, word)


@pytest.mark.parametrize("typo", ["laxy", "xlazy", "alzy", "lazyx", "lzy", "wonderflu", "zzzz", "aaaa"])
def test_the_sources_of_a_typo_are_all_words_one_slip_away(reader, typo):
    near = extract(typo, list(english_counts()), scorer=OSA.distance, score_cutoff=1, limit=None)
    assert reader.vocabulary.sources(typo) == {word for word, _, _ in near}


def test_english_decides_where_the_training_texts_do_not(reader):
    assert [reader(text) for text in ("ice xream", "american xream")] == ["ice cream", "american dream"]


def test_an_unknown_word_can_be_hidden():
    assert Reader(STATISTICS, hides_unknown=True)("a qzwvkj story").split() == ["a", "story"]


def test_neighbours_decide_between_two_words(reader):
    assert [reader(text) for text in ("a laxy film", "the laxy sings")] == ["a lazy film", "the lady sings"]


def test_readings_within_the_odds_are_kept_the_likeliest_first(reader):
    def readings(text, reader=reader):
        reading = reader.read(text)
        return list(reading.variants([(0, len(reading.text))], 8))

    # Training has "lady" twice as often as "lazy", and English a little more so: the log-odds are just over 0.69.
    assert readings("laxy", Reader(STATISTICS, odds=0.6)) == ["lady"] and readings("laxy") == ["lady", "lazy"]
    both = readings("laxy or laxy")
    assert both[0] == "lady or lady" and both[3:] == ["lazy or lazy"] and len(set(both)) == 4
    assert len(readings("laxy or " * 500)) == 8


@pytest.mark.slow
@pytest.mark.parametrize(
    ("decision", "expected"),
    [(Decision(), [2 / 3, -1 / 3]), (Decision((1,)), [0, 1]), (Decision(multi_label=True), [2, 1])],
    ids=["mean by likelihood", "a filter's worst", "each label's highest"],
)
def test_readings_are_combined_by_the_decision(decision, expected):
    model = table({"lady": [0, 1], "lazy": [2, -3], "film": [0, 2]})
    found = defense(decision, odds=1).logits([("laxy",), ("film",)], model)
    assert found[0] == pytest.approx(expected, abs=0.01) and found[1].tolist() == [0, 2]


LIMITS = {"whole": None, "sentence": 0, "longest": 64}


def by_share_of(real, asked):
    """A model whose relevance is that of training: from -1 for no word of `real` to 1 for those alone."""

    def model(inputs):
        asked.extend(inputs)
        shares = [min(np.mean([word in real.split() for word in text.split()]) for text in texts) for texts in inputs]
        return np.array([[2 * share - 1.0] * 2 for share in shares]) / 4

    return model


def test_padding_is_left_out_and_an_unsure_sentence_is_not():
    rows = {
        "so it goes.": [-4, -2],
        "dull.": [3, 0],
        "or fine.": [1, 1],
        "dull. or fine.": [0, 7],
        "he came.": [-5, -5],
    }
    steady = defense(statistics={"relevance": LIMITS})
    padded = ("so it goes. dull. so it goes. or fine. dull.",)
    assert steady.logits([padded, ("he came. so it goes.",)], table(rows)).tolist() == [[0, 7], [-4, -2]]
    assert steady.reading(padded, table(rows)) == ("dull. or fine.",)


def test_padding_without_full_stops_is_trimmed_from_either_text_of_a_pair():
    real = "this film has good acting throughout"
    padded = f"{'we go up on it by then ' * 4}so so {real}"
    steady = defense(statistics={"relevance": LIMITS | {"longest": 20}})
    for pair, field in (((padded, "film"), 0), (("film", padded), 1)):
        left = steady.reading(pair, by_share_of(real, []))[field]
        assert left.endswith("film has good acting throughout") and len(left.split()) <= 8


def test_a_long_text_without_padding_is_read_once():
    real, asked = "we sat down. it began late. i loved it.", []
    steady, model = defense(statistics={"relevance": LIMITS | {"whole": 0.9}}), by_share_of(real, asked)
    steady.logits([(real,)], model)
    assert asked == [(real,)]
    assert steady.reading((f"tea is hot. {real}",), model) == (real,)


def test_calibration_bounds_what_is_read_again_and_dropped():
    def model(inputs):
        return (
            np.array([[np.mean([int(word.strip(".")) - 100 for word in text.split()])] * 2 for (text,) in inputs]) / 4
        )

    # 100 sentences of one word, whose relevance is their number less 100. A text has two, so 10 words are 5 texts.
    inputs = [(f"{number}. {number + 1}.",) for number in range(0, 100, 2)]
    assert sifting.calibration(inputs, model) == {"whole": -89.5, "sentence": -98, "longest": 1}
    assert sifting.calibration([(f"{number}.",) for number in range(101)], model)["whole"] is None


def test_blank_and_endless_texts():
    steady = defense(statistics={"relevance": LIMITS})
    assert steady.logits([("",), (" ",), ("x" * 5000,)], lambda inputs: np.ones((len(inputs), 2))).shape == (3, 2)
    with pytest.raises(plugin.InputError, match="unknown words"):
        steady.key("qzx zxq " * 5000)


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


@pytest.mark.slow
def test_training_teaches_the_mean_logit_to_tell_padding(classifier):
    train = make_examples(((f"{a} {b} film",), 0) for a in ("good", "dull", "great") for b in ("funny", "bad", "weak"))
    batch = classifier.pad([text.tokens for text in classifier.tokenizer.encode([e.texts for e in train])])
    step = plugin.Step([np.random.default_rng(at) for at in range(9)], progress=1, examples=train)
    optimizer = torch.optim.Adam(classifier.parameters(), 0.01)
    for _ in range(40):
        optimizer.zero_grad()
        Steady().objective().loss(classifier, batch, torch.zeros(9, dtype=torch.long), step).backward()
        optimizer.step()
    asked = [("good bad film",), ("the door is on the left",)]
    real, padding = plugin.ClassifierPredictor(classifier.eval()).logits(asked, None).mean(axis=1)
    assert real > 0.1 and padding < -0.1


def test_without_sifting_the_model_is_that_of_no_defense():
    assert Steady(window=0).objective() == Steady(harmful=(1,)).objective() == plugin.Objective()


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


@pytest.mark.slow
def test_a_model_of_version_1_still_predicts():
    stored = {"readings": 8, "odds": 2, "hide_unknown": True, "edits": 3, "consistency": 1, "window": 64, "harmful": []}
    statistics = {"words": ["lazy"], "counts": {"a": 3, "lazy": 3, "zorblax": 1}, "pairs": {"a lazy": 3}}
    steady = runtime.Steady(
        Steady.parse(Steady.restore_parameters(stored), "steady").model_dump(mode="json"), statistics, Decision()
    )
    assert steady.logits([("a laxy zrblax",)], table({"a lazy zorblax": [1, 2]})).tolist() == [[1, 2]]


def test_harmful_classes_must_be_some_of_the_models(classifier):
    for harmful in ((2,), (0, 1)):
        with pytest.raises(plugin.InputError, match="the classes are 0 to 1"):
            Steady(harmful=harmful).check(classifier)


@pytest.mark.parametrize(("fidelity", "merged"), [(0.39, True), (0.41, False)])
def test_roben_merges_while_its_objective_falls(fidelity, merged):
    # Apart, the typo "ladn" takes "lawn" to a second cluster, which costs 0.1. Together, their one-hot vectors lie at
    # 0.3 * 2 * 0.25^2 + 0.1 * 2 * 0.75^2 = 0.15 from their centroid. So they merge while 0.15 f < 0.1 (1 - f).
    clusters = cluster({"laden": 0.3, "lawn": 0.1, "lemon": 0.05}, fidelity)
    assert clusters == {"laden": "laden", "lawn": "laden" if merged else "lawn", "lemon": "lemon"}


@pytest.mark.slow
def test_roben_reads_a_typo_as_its_commonest_source_and_masks_the_rest(classifier):
    encoder = Encoder(RobEn(words=300, fidelity=1).statistics(TRAIN, None), classifier.tokenizer)
    assert encoder("A laxy, lazy flim: qzwvkj") == "a lady, lazy film: [MASK]"
    merging = Encoder(RobEn(words=300).statistics(TRAIN, None), classifier.tokenizer)
    assert merging("lazy") == "lady"
