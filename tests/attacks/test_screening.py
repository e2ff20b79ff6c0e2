"""An 8-bit copy may choose what is tried. It never gives a verdict, and never makes a record depend on its sample."""

import numpy as np
import pytest
import torch

import advbench
from advbench import plugin
from advbench.core.wrappers import judged_for
from advbench.models.fast.quantized import QuantizedLinear, has_fast_8_bits
from advbench.plugin import AttackContext, Classifier, ClassifierPredictor, CleanedPredictor, Example, load_attack
from advbench_attacks.resources.sets import MINILM, Resources
from advbench_defenses.normalize.defense import Normalize
from advbench_defenses.steady.defense import Steady
from advbench_runtime.decision import Decision
from support import Lexicon, review_rows, sharpen
from toy_victims import TEXT, Function, Keywords, attempt, cost, is_wrong

TEXTS = [(text,) for text, _ in review_rows(12)] + [("a wnoderful st0ry. It was a table. " * 3,), ("好 ?",)]
needs_8_bits = pytest.mark.skipif(not has_fast_8_bits(), reason="this processor has no fast 8-bit products")


@pytest.fixture(scope="module")
def minilm():
    torch.manual_seed(0)
    classifier = Classifier.load(plugin.find_model("minilm"), 64, ("negative", "positive"))
    sharpen(classifier, TEXTS)
    return classifier


def screened_by(screen, victim):
    victim.rough = lambda: screen
    return victim


@needs_8_bits
def test_a_product_in_8_bits_is_near_the_real_one_beside_a_channel_a_hundred_times_as_wide():
    torch.manual_seed(0)
    layer, widths = torch.nn.Linear(256, 64), torch.tensor([100.0] + [1.0] * 255)
    layer.weight.data[:, 0] /= 100
    screen, rows = QuantizedLinear(layer), torch.randn(64, 256) * widths
    with torch.inference_mode():
        screen(torch.randn(256, 256) * widths)
        assert (screen(rows) - layer(rows)).std() < 0.03 * layer(rows).std()
        assert torch.allclose(screen.then_gelu(rows), torch.nn.functional.gelu(layer(rows)), atol=0.1)


@pytest.mark.slow
@needs_8_bits
def test_quantized_answers_are_near_and_do_not_depend_on_the_batch(minilm):
    real = ClassifierPredictor(minilm)
    together, exact = real.rough().logits(TEXTS, None), real.logits(TEXTS, None)
    assert 0 < np.abs(together - exact).mean() < 0.2 * exact.std()
    minilm.eval()
    alone = np.concatenate([real.rough().logits([text], None) for text in TEXTS])
    assert np.allclose(alone, together, rtol=0, atol=1e-4)


@pytest.mark.slow
@needs_8_bits
@pytest.mark.parametrize("defense", [Normalize(), Steady()], ids=["normalize", "steady"])
def test_a_defenses_quantized_copy_defends_and_leaves_its_real_answers_alone(minilm, defense):
    statistics = defense.statistics([Example(str(at), text, 0) for at, text in enumerate(TEXTS)], minilm.tokenizer)
    real, rng = judged_for(1, defense.predictor(minilm, statistics), Decision((1,))), np.random.default_rng(0)
    before = real.logits(TEXTS, rng)
    disguised, plain = real.rough().logits([("a g r e a t film",), ("a great film",)], rng)
    assert (disguised == plain).all()
    assert (real.rough().logits(TEXTS, rng) != before).any()
    assert (real.logits(TEXTS, rng) == before).all()


def test_a_predictor_with_logits_of_its_own_and_a_small_model_have_no_quantized_copy(minilm, classifier):
    for base, arguments in ((ClassifierPredictor, [minilm]), (CleanedPredictor, [ClassifierPredictor(minilm), str])):
        assert type("Own", (base,), {"logits": Lexicon.logits})(*arguments).rough() is None
    assert ClassifierPredictor(classifier).rough() is None


@pytest.mark.parametrize("name", ["typos", "padding"])
def test_a_quantized_copy_that_is_always_wrong_breaks_nothing(name):
    result = attempt(name, screened_by(Function(lambda *_: -1), Function(lambda *_: 1)))
    assert (result.edits, result.alternatives, result.stopped_by, result.wrong_once) == ((), (), None, False)


@pytest.mark.parametrize("needed", [1, 2, 3])
def test_the_real_victim_is_asked_seldom_and_has_the_last_word(needed):
    victim, near = Keywords(needed), Keywords(needed)
    # It is never wrong itself: at most, it comes near.
    screen = Function(lambda text, rng: near.logits([(text,)], rng)[0, 1] + 0.7)
    result = attempt("typos", screened_by(screen, victim))
    assert victim.asked < 10 and result.queries == victim.asked + near.asked
    assert cost(result) == needed and is_wrong(victim, result.texts)


def test_the_nearest_texts_are_checked_even_where_the_quantized_copy_is_sure():
    near = Keywords(1)
    screen = Function(lambda text, rng: near.logits([(text,)], rng)[0, 1] + 9)
    assert is_wrong(near, attempt("typos", screened_by(screen, Keywords(1))).texts)


@pytest.mark.parametrize(
    "options", [{"exhaustive": True}, {"screen": False}, {"context": {"randomized": True}}], ids=str
)
def test_when_no_quantized_copy_is_asked(options):
    screen = Keywords(1)
    assert cost(attempt("typos", screened_by(screen, Keywords(1)), **options)) == 1
    assert screen.asked == 0


@pytest.mark.parametrize("cap", [3, 8, 30])
def test_a_cap_leaves_queries_for_the_real_victim(cap):
    victim = screened_by(Keywords(4), Keywords(4))
    result = attempt("typos", victim, max_queries=cap)
    assert result.queries <= cap and victim.asked > 0


def test_every_padding_is_tried_before_an_example_stands():
    (needle,) = [edit for edit in advbench.edits(TEXT, "padding") if edit.text == " " + " ".join("0" * 16)]

    def margin(text, _):
        return 0.5 - (text == TEXT + needle.text)

    assert attempt("padding", screened_by(Function(margin), Function(margin))).edits == (needle,)


@pytest.mark.slow
@needs_8_bits
def test_a_record_is_the_same_in_any_sample(minilm):
    victim, attack = ClassifierPredictor(minilm), load_attack("typos", words=2)
    labels = victim.logits(TEXTS, None).argmax(1).tolist()
    examples = [Example(str(at), TEXTS[at], labels[at]) for at in range(3)]
    together = {found.example.id: found for found in attack.run(victim, examples, AttackContext("typos", 0))}
    minilm.eval()
    (alone,) = attack.run(victim, examples[2:], AttackContext("typos", 0))
    assert alone == together["2"] and alone.queries > 5


@needs_8_bits
def test_quantized_similarities_stay_well_within_the_band_that_is_checked_again():
    text = "Shares of the airline dropped sharply after a disappointing quarter, analysts said"
    edits = advbench.edits(text, "typos")[::60] + advbench.edits(text, "disguises")[::60]
    texts = [text, *(plugin.apply_edits((text,), [edit])[0] for edit in edits), *(other for (other,) in TEXTS)]

    def cosines(encoder):
        vectors = torch.from_numpy(np.stack(encoder(texts)))
        return torch.cosine_similarity(vectors[:1], vectors[1:])

    screen, exact = (load(MINILM, "cpu") for load in (plugin.load_rough_sentence_encoder, plugin.load_sentence_encoder))
    assert 0 < (cosines(screen) - cosines(exact)).abs().max() < 0.04


@pytest.mark.slow
@pytest.mark.parametrize("name", ["textfooler", "textbugger"])
def test_recipes_end_as_they_do_with_exact_similarities(name, monkeypatch):
    more = " and that is about all which can be said of the camera"
    rows = review_rows(4)
    examples = [Example(text, (text + more,), int(label == "positive")) for text, label in rows]

    def ends(encoder):
        monkeypatch.setattr(Resources, "rough_encoder", encoder)
        attack = load_attack(name)
        attack.prepare("cpu")
        return {(a.texts, a.queries, a.error) for a in attack.run(Lexicon(), examples, AttackContext(name, 0))}

    exact, rng = plugin.load_sentence_encoder(MINILM, "cpu"), np.random.default_rng(0)

    def noisy(_, texts):
        return [
            vector + np.float32(0.1 * vector.std()) * rng.standard_normal(384, np.float32) for vector in exact(texts)
        ]

    assert ends(noisy) == ends(None)
