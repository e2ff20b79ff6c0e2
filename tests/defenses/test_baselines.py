"""Each baseline's defining formula, against values worked out from transformers' own model."""

import math

import numpy as np
import pytest
import torch
import transformers
from torch.nn.functional import cross_entropy

import advbench
from advbench.core.contracts import Predictor
from advbench.core.registry import DEFENSES
from advbench.core.types import Example
from advbench.models.classifier import Classifier
from advbench.models.source import find_model
from advbench.training.objective import Step
from advbench_defenses.baselines import ascent, infobert, purification, ranmask, rsmi
from support import Lexicon, cell_of, changed, review_rows, sharpen
from two_texts import LABELS, LENGTHS, TEXTS, WIDTH, output_at, unit


def new_step(**fields):
    return Step([np.random.default_rng(seed) for seed in (0, 1)], **fields)


@pytest.fixture
def batch(classifier):
    sharpen(classifier, TEXTS)
    return classifier.pad([text.tokens for text in classifier.tokenizer.encode(TEXTS)])


def loss_of(name, classifier, batch, step=None, **parameters):
    objective = DEFENSES.load(name)(**parameters).objective()
    classifier.heads.update(objective.heads(classifier))
    objective.prepare(classifier, [])
    return objective.loss(classifier, batch, LABELS, step or new_step())


def test_freelb_trains_on_the_mean_gradient_of_its_ascent_steps(classifier, batch):
    sizes = torch.tensor([0.5 / math.sqrt(length * WIDTH) for length in LENGTHS])[:, None, None]
    offset, losses = new_step().noise(batch, WIDTH, uniform=True) * sizes, []
    for _ in range(3):
        losses.append(cross_entropy(output_at(classifier, batch, offset.requires_grad_()).logits, LABELS))
        offset = offset.detach() + 0.2 * unit(torch.autograd.grad(losses[-1], offset, retain_graph=True)[0])
    weight = classifier.model.bert.pooler.dense.weight
    (expected,) = torch.autograd.grad(sum(losses) / 3, weight)
    loss = loss_of("freelb", classifier, batch, steps=3, step_size=0.2, start_size=0.5)
    loss.backward()
    assert losses[0] < losses[1] < losses[2]
    assert torch.allclose(loss, sum(losses) / 3, atol=1e-4) and torch.allclose(weight.grad, expected, atol=1e-3)
    assert DEFENSES.load("freelb-pp")().objective() == DEFENSES.load("freelb")(steps=30).objective()


def test_an_ascent_step_is_shrunk_to_the_radius_for_each_example():
    offset, gradient = torch.tensor([[[3.0, 0]], [[0, 0]]]), torch.tensor([[[0.0, 9]], [[0, 0]]])
    assert torch.allclose(ascent.ascend(offset, gradient, 4, 1), torch.tensor([[[0.6, 0.8]], [[0, 0]]]))


def test_infoberts_anchors_and_bounds(classifier, batch):
    assert infobert.anchors(torch.tensor([[9.0, 0, 1, 2, 3, 4, 5, 6, 7, 8, -1]]), [10]) == [
        (0, i) for i in (6, 7, 8, 9)
    ]
    tokens, texts = torch.tensor([[1.0], [2.0]]), torch.tensor([[3.0], [0.5]])
    bound = infobert.contrastive_bound(lambda pairs: pairs.prod(-1, keepdim=True), tokens, texts)
    expected = [3 - math.log((math.exp(3) + math.exp(6)) / 2), 1 - math.log((math.exp(0.5) + math.exp(1)) / 2)]
    assert bound.tolist() == pytest.approx(expected, abs=1e-5)

    step, output = new_step(), output_at(classifier, batch)
    step.noise(batch, WIDTH, uniform=True)
    real = torch.cat([states[:length] for states, length in zip(output.hidden_states[0], LENGTHS, strict=True)])
    spread = sum((real[i] - real[j]).norm() ** 2 / 2 for i, j in enumerate(step.rngs[0].permutation(18))) / 18
    loss = loss_of("infobert", classifier, batch, steps=1, start_size=0, bottleneck=0.1, anchoring=0)
    assert torch.allclose(loss, cross_entropy(output.logits, LABELS) + 0.1 * spread, atol=1e-4)


def test_flooding_mirrors_the_loss_at_its_level_by_the_whole_batchs_mean(classifier, batch):
    plain = cross_entropy(output_at(classifier, batch).logits, LABELS).item()
    assert loss_of("flooding", classifier, batch, level=plain / 2).item() == pytest.approx(plain)
    assert loss_of("flooding", classifier, batch, level=plain + 1).item() == pytest.approx(plain + 2)
    with_others = new_step(batch_mean=lambda own: own.detach() + 5)
    assert loss_of("flooding", classifier, batch, with_others, level=plain + 1).item() == pytest.approx(plain, abs=1e-5)


def test_label_smoothing(classifier, batch):
    logits = output_at(classifier, batch).logits
    standard = cross_entropy(logits, LABELS, label_smoothing=0.3)
    adversarial = 0.7 * cross_entropy(logits, LABELS) + 0.3 * cross_entropy(logits, logits.argmin(1))
    assert abs(standard - adversarial) > 0.01
    assert torch.allclose(loss_of("label-smoothing", classifier, batch, alpha=0.3), standard)
    assert torch.allclose(loss_of("label-smoothing", classifier, batch, alpha=0.3, adversarial=True), adversarial)


def test_r3f(classifier, batch):
    p = output_at(classifier, batch).logits.softmax(1)
    q = output_at(classifier, batch, 0.1 * new_step().noise(batch, WIDTH)).logits.softmax(1)
    divergence = (p * (p / q).log() + q * (q / p).log()).sum() / 2
    expected = -(p[0, 1].log() + p[1, 0].log()) / 2 + 3 * divergence
    assert divergence > 1e-3
    assert torch.allclose(loss_of("r3f", classifier, batch, noise=0.1, lambda_kl=3), expected, atol=1e-4)


def test_creat(classifier, batch):
    clean, start = output_at(classifier, batch), (0.01 * new_step().noise(batch, WIDTH)).requires_grad_()
    moved = output_at(classifier, batch, start)
    cosines = (unit(moved.hidden_states[-1][:, 0]) * unit(clean.hidden_states[-1][:, 0].detach())).sum(1)
    (gradient,) = torch.autograd.grad(cross_entropy(moved.logits, LABELS) - 500 * cosines.mean(), start)
    attacked = output_at(classifier, batch, 0.1 * unit(start.detach() + 0.1 * unit(gradient)))
    expected = (cross_entropy(clean.logits, LABELS) + cross_entropy(attacked.logits, LABELS)) / 2
    assert torch.allclose(loss_of("creat", classifier, batch, tau=500), expected, atol=1e-4)
    assert not torch.allclose(loss_of("creat", classifier, batch, tau=0), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("bound", "words", "kept", "radius"),
    [(0.95, 20, 6, 1), (0.95, 20, 2, 5), (0.95, 40, 4, 5), (0.95, 20, 14, 0), (0.5, 20, 2, None), (0.75, 8, 2, 0)],
)
def test_ranmasks_radius(bound, words, kept, radius):
    assert ranmask.certified_radius(bound, words, kept) == radius


def test_ranmasks_certificate_holds_against_the_worst_replacement():
    class Alarm(Predictor):
        """Any copy that shows the attacker's word is lost."""

        def logits(self, texts, rng):
            return np.array([[float("evil" in text[0]), 0.5] for text in texts])

    voting, rng = ranmask.RanMASK(mask_rate=0.9, copies=2000).wrap(Alarm(), {}), np.random.default_rng(0)
    assert ranmask.masked_copy(("fine " * 20,), 0.9, "_", rng)[0].split().count("fine") == 2
    certificate = voting.certificate(("fine " * 20,), rng)
    # Of the 190 pairs of words, 105 avoid five changed ones, and only 91 avoid six.
    assert (certificate.label, certificate.radius) == (1, 5)
    assert voting.logits([("evil " * r + "fine " * (20 - r),) for r in (5, 6)], rng).argmax(1).tolist() == [1, 0]


@pytest.mark.slow
def test_a_run_shows_certified_accuracy(small, cli):
    arguments = changed(small, copies=5, certificate_copies=50, mask_rate=0.7, modes="transfer") | {"examples": 6}
    cell = cell_of(advbench.run(**arguments, defense="ranmask"), "ranmask", "deepwordbug")
    assert cell.certified[0] <= 100 and "Certified accuracy" in cli("report", "advbench-results").out


def test_rsmi_masks_the_most_salient_tokens_and_adds_noise_and_the_gradient(classifier, batch):
    offset = torch.zeros(2, 12, WIDTH, requires_grad=True)
    (gradient,) = torch.autograd.grad(cross_entropy(output_at(classifier, batch, offset).logits, LABELS) * 2, offset)
    ids = batch.ids.clone()
    for row, (length, shortlist) in enumerate(zip(LENGTHS, (5, 1), strict=True)):
        ranked = sorted(range(length), key=lambda place: -gradient[row, place].norm())[:shortlist]
        ids[row, [place for place in ranked if 0 < place < length - 1][:2]] = classifier.tokenizer.mask_id
    noise, first_layer = 0.2 * new_step().noise(batch, WIDTH), classifier.model.bert.encoder.layer[0]
    with first_layer.register_forward_hook(lambda *call: (call[-1][0] + noise,)):
        expected = cross_entropy(output_at(classifier, batch, gradient / 16, ids).logits, LABELS)
    assert (ids != batch.ids).sum() >= 2
    assert torch.allclose(loss_of("rsmi", classifier, batch), expected, atol=1e-4)


def test_rsmi_takes_its_second_stage_only_if_the_first_is_split(classifier):
    predictor, asked = rsmi.RSMI().predictor(classifier, {}), []
    replies = iter([[[0, 1]] * 5 + [[0, 1]] * 4 + [[1, 0]], [[3, 0]] * 25 + [[0, 1]] * 25])
    predictor._draws = lambda keys: asked.append(len(keys)) or np.array(next(replies), dtype=float)
    assert predictor.logits(TEXTS, np.random.default_rng(0)).tolist() == [[0, 1], [1.5, 0.5]] and asked == [10, 50]


def test_purification_averages_the_probabilities_of_refilled_copies():
    class Filler:
        def fill(self, questions, count):
            return [[["good" if start == end else "song"] for _, start, end in places] for _, places in questions]

    class Watching(Lexicon):
        def logits(self, texts, rng):
            seen.extend(text.split() for (text,) in texts)
            return super().logits(texts, rng)

    seen, settings = [], purification.Purification(replace_rate=0.3, insert_rate=0.2, copies=8)
    text = "bad one two three weak five six dull eight nine"
    (logits,) = purification.Purifying(Watching(), Filler(), settings).logits([(text,)], np.random.default_rng(0))
    assert [(len(words), words.count("song"), words.count("good")) for words in seen] == [(12, 3, 2)] * 8
    margins = Lexicon().logits([(" ".join(words),) for words in seen], None)[:, 1]
    assert np.ptp(margins) > 1 and math.exp(logits[1]) == pytest.approx(np.mean(1 / (1 + np.exp(-margins))))


def test_mvp_is_the_masked_lms_logit_for_each_label_word_over_four_templates(classifier, tiny, batch):
    language_model, tokenizer = (
        transformers.BertForMaskedLM.from_pretrained(tiny.folder),
        classifier.tokenizer.pretrained,
    )
    templates = ["Sentiment of the statement is [MASK] . {}", "This is a [MASK] statement {}"]
    templates += ["{} [SEP] [MASK]", "{} [SEP] The statement is [MASK]"]
    logits = torch.zeros(2, 2)
    for row, (text,) in enumerate(TEXTS):
        for template in templates:
            ids = tokenizer(template.format(text), return_tensors="pt").input_ids
            at_mask = language_model(ids).logits[ids == tokenizer.mask_token_id][0]
            logits[row] += at_mask[tokenizer.convert_tokens_to_ids(["negative", "positive"])] / 4
    assert torch.allclose(loss_of("mvp", classifier, batch), cross_entropy(logits, LABELS), atol=1e-5)
    with pytest.raises(advbench.InputError, match="label_words"):
        loss_of("mvp", classifier, batch, label_words="good stupendous")


@pytest.mark.slow
def test_adversarial_training_swaps_in_texts_that_break_the_model(small):
    folder = advbench.train(**{k: v for k, v in small.items() if k != "attack"}, defense="none", out="model")
    classifier = Classifier.load(find_model(str(folder)), 32)
    train = [Example(str(i), (text,), int(label == "positive")) for i, (text, label) in enumerate(review_rows(20))]
    objective = DEFENSES.load("adversarial-training")(training_attack="deepwordbug").objective()
    step = new_step(tools=objective.prepare(classifier, train))
    assert objective.examples(classifier, train, 1, step) == train
    second = objective.examples(classifier, train, 2, step)
    attacked = [new for new, old in zip(second, train, strict=True) if new != old]
    answers = advbench.load(folder).predict([example.texts for example in attacked])
    assert [example.label for example in second] == [example.label for example in train]
    assert [answer.index for answer in answers] == [1 - example.label for example in attacked] and len(attacked) == 4

    def on_three_workers(work, items):
        shares.extend(items[rank::3] for rank in range(3))
        return [result for share in shares[-3:] for result in work(share)]

    shares = []
    assert objective.examples(classifier, train, 2, new_step(tools=step.tools, spread=on_three_workers)) == second
    assert [len(share) for share in shares[:3]] == [2, 1, 1]


@pytest.mark.slow
def test_adversarial_training_never_keeps_its_clean_epoch(small):
    arguments = changed({k: v for k, v in small.items() if k != "attack"}, training_attack="deepwordbug", train_size=20)
    with pytest.raises(advbench.InputError, match="epochs=2"):
        advbench.train(**changed(arguments, epochs=1), defense="adversarial-training", out="model")
    # Nothing is learnt, so the second epoch is no better than the first.
    folder = advbench.train(
        **changed(arguments, epochs=2, learning_rate=1e-12), defense="adversarial-training", out="m"
    )
    assert '"best_epoch": 2' in (folder / "training.json").read_text()


@pytest.mark.parametrize("name", ["ranmask", "purification"])
def test_a_defense_that_votes_over_copies_hides_no_gradients(tiny, classifier, name):
    defense = DEFENSES.load(name)(**({"filler": str(tiny.folder)} if name == "purification" else {}))
    assert defense.predictor(classifier, {}).differentiable() is classifier
