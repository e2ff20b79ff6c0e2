"""FAT, TAVAT, ChildTuning, Match-Tuning, RobustT, RMLM and ATINTER, against values worked out apart."""

import math
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file
from torch.nn.functional import cross_entropy

import advbench
from advbench.plugin import Classifier, Example, Objective, Step
from advbench_defenses.baselines import atinter, childtuning, fat, match_tuning, rmlm, robustt, subnetworks, tavat
from brief import briefly, tiny_t5
from families import build, save
from support import FIRST_RELEASE, cell_of, changed, sharpen
from training.test_phases import EXAMPLES, fitted, named_task, task_of
from two_texts import LABELS, LENGTHS, TEXTS, WIDTH, output_at, unit

PAIR = [Example(name, texts, int(label)) for name, texts, label in zip("ab", TEXTS, LABELS, strict=True)]


def new_step(**fields):
    return Step([np.random.default_rng(seed) for seed in (0, 1)], **{"examples": PAIR, "batch_examples": PAIR} | fields)


@pytest.fixture
def batch(classifier):
    sharpen(classifier, TEXTS)
    return classifier.pad([text.tokens for text in classifier.tokenizer.encode(TEXTS)])


def random_start(batch, size):
    sizes = torch.tensor([size / math.sqrt(length * WIDTH) for length in LENGTHS])[:, None, None]
    return new_step().noise(batch, WIDTH, uniform=True) * sizes


def loss_and_gradient(classifier, batch, offset):
    offset = offset.detach().requires_grad_()
    loss = cross_entropy(output_at(classifier, batch, offset).logits, LABELS)
    return loss, torch.autograd.grad(loss, offset, retain_graph=True)[0]


def test_fat_starts_along_its_last_step_and_trains_on_the_end_alone(classifier, batch):
    objective, memory = fat.FAT(step_size=0.2, start_size=0.5).objective(), {}
    weight, start, losses = classifier.model.bert.pooler.dense.weight, random_start(batch, 0.5), []
    for _ in range(2):
        ascent = 0.2 * unit(loss_and_gradient(classifier, batch, start)[1])
        expected, _ = loss_and_gradient(classifier, batch, start + ascent)
        classifier.zero_grad()
        losses.append(objective.loss(classifier, batch, LABELS, new_step(memory=memory)))
        losses[-1].backward()
        assert torch.allclose(losses[-1], expected, atol=1e-4)
        assert torch.allclose(weight.grad, torch.autograd.grad(expected, weight)[0], atol=1e-3)
        start = start.abs() * ascent.sign()
    assert losses[1] > losses[0] + 0.01
    assert {name: signs.nbytes for name, signs in memory.items()} == {"a": 12 * WIDTH / 8, "b": 6 * WIDTH / 8}


def test_fat_keeps_signs_of_any_width():
    signs = torch.tensor([[1, 0, 1, 0, 0, 0, 0, 1, 0, 1]]).bool()
    assert fat._packed(signs).tolist() == [[1 + 4 + 128, 2]] and torch.equal(
        fat._unpacked(fat._packed(signs), 10), signs
    )


@pytest.mark.parametrize(("radius", "factor"), [(None, 1), (20, 1), (5, 0.5)])
def test_tavats_step_for_the_text_and_for_each_token(radius, factor):
    gradient = torch.tensor([[[3.0, 0], [0, 4]]])
    of_text, of_tokens = torch.tensor([[[-11.0, 0], [0, 0]]]), torch.tensor([[[3.0, 0], [0, -1]]])
    # The text moves by (3, 4) and each token by 5, to lengths of 8 and 4. The shorter token is then halved.
    # The sum, [[0, 0], [0, 6]], is 10 long once 8 more stand in its first row.
    of_text[0, 0, 1] = 8
    text, tokens = tavat.TAVAT(step_size=5, radius=radius).objective().climb(of_text, of_tokens, gradient)
    assert torch.allclose(text, factor * torch.tensor([[[-8.0, 8], [0, 4]]]))
    assert torch.allclose(tokens, factor * torch.tensor([[[8.0, 0], [0, 2]]]))


def test_tavat_starts_from_its_table_and_adds_to_it(classifier, batch):
    objective, step = tavat.TAVAT().objective(), new_step()
    objective.before_training(classifier, PAIR, step)
    table = step.memory["table"].clone()
    assert (table.min(), table.max()) == pytest.approx((-0.2 / WIDTH**0.5, 0.2 / WIDTH**0.5), rel=0.01)
    of_text, of_tokens = random_start(batch, 0.2), table[batch.ids]
    of_tokens[1, 6:] = 0
    of_tokens /= of_tokens.norm()
    first, gradient = loss_and_gradient(classifier, batch, of_text + of_tokens)
    of_text, of_tokens = objective.climb(of_text, of_tokens, gradient)
    second, _ = loss_and_gradient(classifier, batch, of_text + of_tokens)
    for row, length in enumerate(LENGTHS):
        for place in range(length):
            table[batch.ids[row, place]] += of_tokens[row, place]
    loss, weight = objective.loss(classifier, batch, LABELS, step), classifier.model.bert.pooler.dense.weight
    loss.backward()
    assert torch.allclose(loss, (first + second) / 2, atol=1e-4) and torch.allclose(
        step.memory["table"], table, atol=1e-5
    )
    assert torch.allclose(weight.grad, torch.autograd.grad((first + second) / 2, weight)[0], atol=1e-3)


def set_gradients(classifier, value):
    for weight in classifier.parameters():
        weight.grad = torch.full_like(weight, value)


def test_childtuning_f_keeps_a_new_quarter_of_the_clipped_gradient_four_times_as_large(classifier):
    objective, kept = childtuning.ChildTuningF(child_share=0.25).objective(), []
    step = new_step(clip=lambda: torch.nn.utils.clip_grad_value_(classifier.parameters(), 1))
    for _ in range(2):
        set_gradients(classifier, 3)
        objective.adjust_gradients(classifier, step)
        gradients = torch.cat([weight.grad.flatten() for weight in classifier.parameters()])
        assert gradients.unique().tolist() == [0, 4]
        kept.append(gradients / 4)
    assert (kept[0].mean(), (kept[0] * kept[1]).mean()) == pytest.approx((1 / 4, 1 / 16), abs=0.01)


def test_childtuning_d_ranks_by_the_squares_of_each_tensors_clipped_gradient(classifier):
    step, layer = new_step(), classifier.model.bert.encoder.layer[1]
    entries = sum(weight.numel() for weight in classifier.model.bert.encoder.parameters())
    objective = childtuning.ChildTuningD(child_share=1.5 / entries).objective()
    measuring = objective.training_phases()[0].objective
    measuring.before_training(classifier, PAIR, step)
    # The first is clipped to (0.6, 0.8). The sums of squares are 0.36 and 0.64, 0.5 and 0.
    for clipped, small in (([30, 40], [0.5, 0]), ([0, 0], [-0.5, 0])):
        set_gradients(classifier, 0)
        layer.output.dense.bias.grad[:2], layer.output.LayerNorm.bias.grad[:2] = torch.tensor([clipped, small])
        measuring.adjust_gradients(classifier, step)
        assert all(weight.grad is None for weight in classifier.parameters())
    assert step.memory["information"].topk(4).values.tolist() == pytest.approx([0.64, 0.5, 0.36, 0], abs=1e-5)
    objective.before_training(classifier, PAIR, step)
    set_gradients(classifier, 1)
    objective.adjust_gradients(classifier, step)
    assert sum(weight.grad.sum() for weight in classifier.model.bert.encoder.parameters()) == 2
    assert layer.output.dense.bias.grad[1] == layer.output.LayerNorm.bias.grad[0] == 1
    assert all(weight.grad.all() for name, weight in classifier.named_parameters() if ".layer." not in name)


def test_of_equal_values_only_the_share_is_chosen():
    assert subnetworks.highest(torch.tensor([1.0, 2, 1, 1, 0]), 0.4).tolist() == [True, True, False, False, False]


def test_match_tuning_mixes_by_the_softmax_of_the_vectors_products(classifier, batch):
    objective = match_tuning.MatchTuning(match_temperature=0.8 / math.log(3)).objective()
    # The variance is 1.25 and the products are [[1, 0], [0, 4]], so the weights are as 3 to 1 and as 1 to 81.
    mixed = objective.mixed(torch.tensor([[1.0, 0], [0, 2]]), new_step())
    assert torch.allclose(mixed, torch.tensor([[3 / 4, 2 / 4], [1 / 82, 162 / 82]]))

    output = output_at(classifier, batch)
    vectors = classifier.model.bert.pooler(output.hidden_states[-1])
    temperature = 2 * ((vectors[0] - vectors[1]).norm() / 2) ** 2
    expected = cross_entropy((vectors @ vectors.T / temperature).softmax(1) @ output.logits, LABELS)
    loss = match_tuning.MatchTuning(match_temperature=2).objective().loss(classifier, batch, LABELS, new_step())
    assert torch.allclose(loss, expected, atol=1e-5) and abs(loss - cross_entropy(output.logits, LABELS)) > 0.01
    assert torch.allclose(classifier(batch), output.logits)


def test_robustts_gates():
    # 1.2 x sigmoid(1.5 ln x) - 0.1, where x is the odds of the draw times exp(score).
    scores, draws = torch.tensor([4.0, 1, 1, 100, 0.01]).log(), torch.tensor([0.5, 0.5, 0.2, 0.5, 0.5])
    assert robustt.gates(scores, draws).tolist() == pytest.approx(
        [1.2 * 8 / 9 - 0.1, 0.5, 1.2 / 9 - 0.1, 1, 0], abs=1e-6
    )


def test_robustts_search_gates_the_matrices_and_raises_its_penalty(classifier, batch):
    search, step = robustt.RobustT(steps=1, start_size=0).objective().search, new_step()
    search.before_training(classifier, PAIR, step)
    # Two layers of four 32 x 32 and two 32 x 64 matrices, and the pooler, which comes last.
    assert step.memory["scores"].tolist() == pytest.approx([math.log(5)] * (2 * (4 * 1024 + 2 * 2048) + 1024))

    def loss(progress):
        return search.loss(classifier, batch, LABELS, new_step(memory=step.memory, progress=progress)).item()

    penalty = 0.5 / (1 + 1 / (5 * 11 ** (2 / 3)))
    assert [loss(at) - loss(0) for at in (0.1, 0.25, 0.9)] == pytest.approx([0, penalty / 2, penalty], abs=1e-5)
    step.memory["scores"][:], step.memory["scores"][-1024:] = 50, -50
    closed = loss(0)
    assert abs(closed - cross_entropy(classifier(batch), LABELS).item()) > 0.01
    classifier.model.bert.pooler.dense.weight.data.zero_()
    assert closed == pytest.approx(cross_entropy(classifier(batch), LABELS).item(), abs=1e-5)


def test_robustt_removes_the_lowest_scores_from_the_pretrained_weights(classifier):
    objective, pretrained = robustt.RobustT(sparsity=0.5).objective(), classifier.model.state_dict()
    expected = {name: weight.clone() for name, weight in pretrained.items()}
    step = new_step(tools=objective.prepare(classifier, PAIR), memory={"scores": torch.arange(17 * 1024.0)})
    for weight in classifier.parameters():
        weight.data += 1
    objective.before_training(classifier, PAIR, step)
    # Of 17 x 1024: the first layer's 8 x 1024, and half of the next matrix.
    for name in expected:
        if ".layer.0." in name and expected[name].ndim == 2:
            expected[name].zero_()
    expected["bert.encoder.layer.1.attention.self.query.weight"][:16] = 0
    torch.testing.assert_close(classifier.model.state_dict(), expected, atol=0, rtol=0)


def test_robustts_removed_weights_stay_removed(tiny):
    weights, _ = fitted(named_task(tiny, "robustt").trainer())
    assert sum(int((weight == 0).sum()) for weight in weights.values() if weight.ndim == 2) - WIDTH == 5223


def with_filler(classifier, **parameters):
    objective = rmlm.RMLM(**parameters).objective()
    classifier.heads.update(objective.heads(classifier))
    objective.prepare(classifier.eval(), [])
    return objective, classifier.heads["filler"]


def test_rmlms_corruption_has_the_shares_of_the_published_code(classifier):
    batch, count = classifier.pad([classifier.tokenizer.encode([("film the " * 15,)])[0].tokens] * 400), 400 * 15
    corrupted, is_picked = rmlm.Corruption(classifier.tokenizer, 0.5)(batch, [*map(np.random.default_rng, range(400))])
    assert is_picked[:, 1:-1].float().mean() == pytest.approx(0.5, abs=0.02) and not is_picked[:, [0, -1]].any()
    assert torch.equal(corrupted.ids[~is_picked], batch.ids[~is_picked])
    spelt = classifier.tokenizer.pretrained.convert_ids_to_tokens
    found = Counter(spelt(corrupted.ids[:, 2:-1:2].flatten().tolist()))
    # "the" has no synonym, so it gets a mask in place of one.
    expected = [0.5 + 0.5 * 0.9 * 0.9 * 0.8 * 0.5, 0.5 * 0.9 * 0.1, 0.5 * 0.9 * 0.9 * (0.2 + 0.8 * 0.5)]
    assert [found[piece] / count for piece in ("the", "[UNK]", "[MASK]")] == pytest.approx(expected, abs=0.015)
    assert len(found) > 80


def test_rmlms_synonyms_are_wordnets_of_one_piece(classifier):
    pretrained = classifier.tokenizer.pretrained
    options = rmlm.Corruption(classifier.tokenizer, 1)._options("synonym", pretrained.convert_tokens_to_ids("dull"))
    assert pretrained.convert_ids_to_tokens(options) == ["boring"]


def test_rmlms_filler_learns_the_picked_pieces_and_the_classifier_reads_its_mixtures(classifier, tiny, batch):
    objective, filler = with_filler(classifier, corruption_rate=0.5)
    language_model, step = transformers.BertForMaskedLM.from_pretrained(tiny.folder), new_step()
    corrupted, is_picked = filler.corrupt(batch, step.rngs)
    output = language_model(corrupted.ids, batch.attention, labels=batch.ids.masked_fill(~is_picked, -100))
    restoring = objective.training_phases()[0].objective
    assert torch.allclose(restoring.loss(classifier, batch, LABELS, new_step()), output.loss, atol=1e-5)

    table = classifier.model.get_input_embeddings().weight
    embeddings = table[batch.ids]
    for row, (length, rng) in enumerate(zip(LENGTHS, step.rngs, strict=True)):
        uniform = torch.rand(
            length - 2, len(table), generator=torch.Generator().manual_seed(rng.integers(2**63).item())
        )
        odds = output.logits[row, 1 : length - 1].exp() / -uniform.log()
        embeddings[row, 1 : length - 1] = odds / odds.sum(1, keepdim=True) @ table
    expected = cross_entropy(classifier.model(inputs_embeds=embeddings, attention_mask=batch.attention).logits, LABELS)
    assert torch.allclose(objective.loss(classifier, batch, LABELS, new_step()), expected, atol=1e-4)

    rates = objective.trained_weights(classifier, step)
    of_filler = {name: rates[weight] for name, weight in filler.model.named_parameters() if weight in rates}
    # The output matrix is the word embeddings.
    head = [name for name, _ in language_model.named_parameters() if name.startswith("cls.") or "word_emb" in name]
    assert of_filler == dict.fromkeys(head, 1 / 3) and {rates[weight] for weight in classifier.model.parameters()} == {
        1
    }


def test_rmlm_samples_every_piece_from_its_filler(classifier):
    _, filler = with_filler(classifier)
    pretrained, decoder = classifier.tokenizer.pretrained, filler.model.get_output_embeddings()
    decoder.weight.zero_(), decoder.bias.fill_(-50)
    decoder.bias[pretrained.convert_tokens_to_ids(["good", "bad"])] = torch.tensor([math.log(3), 0])
    inputs = rmlm.TwoDraws(classifier).inputs(classifier.tokenizer.encode(TEXTS * 100), np.random.default_rng(0))
    found = Counter(piece for tokens in inputs for piece in pretrained.convert_ids_to_tokens(tokens.ids))
    assert (found["[CLS]"], found["[SEP]"], found["good"] + found["bad"]) == (200, 200, 1400)
    assert found["good"] / 1400 == pytest.approx(3 / 4, abs=0.04)


def test_rmlm_takes_its_first_draw_unless_a_surer_one_disagrees(classifier, monkeypatch):
    with_filler(classifier)
    draws = [[1, 0], [5, 0], [1, 0], [0, 2], [3, 0], [0, 2]]
    monkeypatch.setattr(classifier, "logits", lambda inputs: np.array(draws[: len(inputs)], dtype=float))
    logits = rmlm.TwoDraws(classifier).logits([TEXTS[0]] * 3, np.random.default_rng(0))
    assert logits.tolist() == [[1, 0], [0, 2], [3, 0]]


def test_atinter_pairs_an_original_with_each_number_of_the_attacks_changes():
    original, attacked = "the film is very very good fun", "the movie is very very goood f un"
    rng = np.random.default_rng(0)
    drawn = [atinter.partial_attacks("a dull and weak plot", "a drab and lame plot", rng) for _ in range(10)]
    assert {tuple(texts) for texts in drawn} == {
        ("a dull and weak plot", between, "a drab and lame plot")
        for between in ("a drab and weak plot", "a dull and lame plot")
    }
    texts = atinter.partial_attacks(original, attacked, rng)
    assert (texts[0], texts[-1], len(set(texts))) == (original, attacked, 5)


def test_atinter_trains_on_what_broke_the_classifier_by_t5s_own_loss(batch):
    classifier = advbench.load(FIRST_RELEASE / "model").predictor.classifier
    objective = atinter.ATINTER(**briefly("atinter")).objective()
    classifier.heads.update(objective.heads(classifier))
    train = [Example("a", ("the film is good",), 1), Example("b", ("the plot is bad",), 0)]
    pairs = objective.before_training(classifier.eval(), train, new_step(tools=objective.prepare(classifier, train)))
    assert {pair.texts[1] for pair in pairs} == {"the film is good", "the plot is bad"} and len(pairs) > 2
    for example in train:
        forms = [pair.texts[:1] for pair in pairs if pair.texts[1:] == example.texts]
        answers = classifier.logits([text.tokens for text in classifier.tokenizer.encode(forms)]).argmax(1)
        assert forms[0] == example.texts and (len(forms) == 1 or answers[-1] != example.label)

    t5, tokenizer = (
        transformers.T5ForConditionalGeneration.from_pretrained(tiny_t5()),
        classifier.heads["rewriter"].tokenizer,
    )
    pairs = [Example("a", ("the flim is good", "the film is good"), 1), Example("b", ("bda", "bad"), 0)]
    read = tokenizer(["Correct the text: the flim is good", "Correct the text: bda"], padding=True, return_tensors="pt")
    targets = tokenizer(["the film is good", "bad"], padding=True, return_tensors="pt").input_ids
    expected = t5(read.input_ids, read.attention_mask, labels=targets.masked_fill(targets == 0, -100)).loss
    assert torch.allclose(objective.loss(classifier, batch, LABELS, new_step(examples=pairs)), expected, atol=1e-5)


@pytest.mark.slow
def test_atinters_classifier_is_the_plain_one_and_reads_what_the_rewriter_learnt(tiny):
    class Taught(atinter.RewriterTraining):
        def attacked(self, classifier, examples, step):
            return {example.id: replace(example, texts=("song " + example.texts[0],)) for example in examples}

    trainer = replace(task_of(tiny, Taught(tiny_t5(), 40, 0.02, "deepwordbug", 2))).trainer()
    (weights, _), (plain, _) = fitted(trainer), fitted(task_of(tiny, Objective()).trainer())
    assert all(torch.equal(weights[name], plain[name]) for name in plain)
    classifier, rng = trainer.classifier, np.random.default_rng(0)
    originals = [example.texts for example in advbench.plugin.stratified_sample(EXAMPLES, 2, 0)]
    attacked, predictor = [("song " + text,) for (text,) in originals], atinter.Rewritten(classifier)
    assert [predictor.cleaned(texts) for texts in attacked] == originals
    assert np.array_equal(predictor.logits(attacked, rng), predictor.victim.logits(originals, rng))
    assert [(word.start, word.end, word.action) for word in predictor.suspects(attacked[0], rng)] == [(0, 4, "removed")]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "helper"), [("rmlm", "filler"), ("atinter", "rewriter")])
def test_a_model_folder_holds_its_helper_and_can_be_attacked(small, name, helper):
    shutil.copytree(tiny_t5() if name == "atinter" else small["model"], "helper")
    arguments = changed(small, epochs=1, train_size=16, validation_size=4, **briefly(name) | {helper: "helper"})
    folder = advbench.train(
        **{key: arguments[key] for key in ("model", "dataset", "set")}, defense=name, out="m", examples=2
    )
    shutil.rmtree("helper")
    stored, loaded = load_file(folder / "heads.safetensors"), advbench.load(folder).predictor
    heads = getattr(loaded, "victim", loaded).classifier.heads.state_dict()
    assert all(torch.equal(stored[key], heads[key]) for key in stored)
    settings = {"mlflow": False, "max_queries": 4}
    cells = advbench.run(model=folder, dataset=small["dataset"], attack="deepwordbug", examples=2, set=settings)
    assert (cell_of(cells, name).n, cell_of(cells, name).errors) == (2, 0)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("fat", {"epochs": 1}, "epochs=2"),
        ("atinter", {"rewriter": str(FIRST_RELEASE / "encoder")}, "is none. Use --set rewriter="),
        ("rmlm", {"filler": "other"}, "vocabularies differ"),
        ("rmlm", {"filler": "t5"}, "cannot fill masks"),
    ],
)
def test_what_cannot_work_is_refused_before_training(small, name, settings, message):
    from advbench.testing import write_tiny_bert

    write_tiny_bert(Path("other"), "other words")
    shutil.copytree(tiny_t5(), "t5")
    with pytest.raises(advbench.InputError, match=message):
        advbench.run(**changed(small, **settings), defense=name)
    assert not list(Path().glob("advbench-results/models/*"))


def test_a_decoders_matrices_can_be_pruned_but_its_vectors_not_mixed(tiny):
    classifier = Classifier.load(save(*build("gpt2", tiny)), 32)
    # Four in each of two layers, and none of them is a `Linear`.
    assert len(robustt.prunable(classifier)) == 8
    assert len(childtuning.layer_weights(classifier)) == len(list(classifier.model.transformer.h.parameters()))
    with pytest.raises(advbench.InputError, match="Use an encoder"):
        match_tuning.MatchTuning().check(classifier)
