import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from torch.nn.functional import cross_entropy, kl_div

import advbench
from advbench.models.classifier import Classifier
from advbench.models.source import find_model
from advbench.training.objective import Objective, Step
from advbench_defenses.generat import GenerAT
from support import sharpen

TEXTS = [("the film is good and the story was very funny",), ("a dull weak script",)]
LABELS = torch.tensor([1, 0])
SIZES = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}


def set_up(classifier, **parameters):
    objective = GenerAT(**{"mask_share": 0.5} | parameters).objective()
    classifier.heads.update(objective.heads(classifier))
    generator = objective.prepare(classifier, [])
    batch = classifier.pad([text.tokens for text in classifier.tokenizer.encode(TEXTS)])
    return objective, batch, lambda: Step([np.random.default_rng(seed) for seed in (0, 1)], 0, generator)


@pytest.mark.parametrize(("parameters", "ptd", "skl"), [({}, 1.5, 4), ({"ptd": False}, 0, 4), ({"gaa": False}, 1.5, 0)])
def test_the_loss_is_the_sum_of_its_terms(classifier, parameters, ptd, skl):
    sharpen(classifier, TEXTS)
    objective, batch, step = set_up(classifier, **parameters)
    perturbed = objective.perturb(classifier, batch, objective.task_gradient(classifier, batch, LABELS)[2], step())
    clean, changed = (
        classifier.model(ids, batch.attention, output_hidden_states=True) for ids in (batch.ids, perturbed.ids)
    )
    p, q = clean.logits.softmax(1), changed.logits.softmax(1)
    divergence = kl_div(p.log(), q, reduction="batchmean") + kl_div(q.log(), p, reduction="batchmean")
    detection = 0
    for row, length in enumerate((12, 6) if ptd else ()):
        replaced = classifier.heads["detector"](changed.hidden_states[-1][row, :length])[:, 0].sigmoid()
        is_same = (batch.ids == perturbed.ids)[row, :length]
        detection -= torch.where(is_same, 1 - replaced, replaced).log().mean() / 2
    expected = cross_entropy(clean.logits, LABELS) + ptd * detection + skl * divergence
    assert divergence > 1e-3
    assert torch.allclose(objective.loss(classifier, batch, LABELS, step()), expected, atol=1e-5)


def test_without_both_parts_it_is_plain_fine_tuning():
    assert GenerAT(gaa=False, ptd=False).objective() == Objective()


def test_the_gradient_steers_the_generator_and_only_text_is_replaced(classifier):
    objective, batch, step = set_up(classifier, step_size=3)
    gradient = objective.task_gradient(classifier, batch, LABELS)[2]
    steered, plain = (
        o.perturb(classifier, batch, gradient, step()) for o in (objective, replace(objective, step_size=0))
    )
    assert not torch.equal(steered.ids, plain.ids)
    changes = steered.ids != batch.ids
    assert changes.sum(1).tolist() == [5, 2] and not changes[batch.ids < 5].any()


def test_the_generator_is_frozen_and_the_embeddings_are_not(classifier):
    objective, batch, step = set_up(classifier)
    objective.loss(classifier, batch, LABELS, step()).backward()
    assert classifier.model.get_input_embeddings().weight.grad.any()
    assert all(weight.grad is None for weight in step().tools.parameters())


def save(tiny, name, model):
    shutil.copytree(tiny.folder, name)
    model.save_pretrained(name)


def takes_a_step(name, **parameters):
    classifier = Classifier.load(find_model(name), 32, ("n", "p"))
    objective, batch, step = set_up(classifier, **parameters)
    assert objective.loss(classifier, batch, LABELS, step()).isfinite()
    return step().tools


def test_an_electra_pair(tiny):
    sizes = SIZES | {"vocab_size": tiny.config["vocab_size"], "embedding_size": 16}
    generator = transformers.ElectraForMaskedLM(transformers.ElectraConfig(**sizes | {"hidden_size": 8}))
    save(tiny, "e-generator", generator)
    save(tiny, "e-discriminator", transformers.ElectraForPreTraining(transformers.ElectraConfig(**sizes)))
    assert torch.equal(
        takes_a_step("e-discriminator").head[0].dense.weight, generator.generator_predictions.dense.weight
    )


def test_deberta_v3_with_its_published_layout(tiny):
    relative = {"relative_attention": True, "position_biased_input": False, "pos_att_type": ["p2c", "c2p"]}
    config = transformers.DebertaV2Config(
        vocab_size=tiny.config["vocab_size"], pooler_hidden_size=32, initializer_range=0.2, **SIZES, **relative
    )
    save(tiny, "deberta", transformers.DebertaV2Model(config))
    weights = {f"deberta.{name}": weight for name, weight in transformers.DebertaV2Model(config).state_dict().items()}
    shapes = {"dense.weight": (32, 32), "dense.bias": (32,), "LayerNorm.weight": (32,), "LayerNorm.bias": (32,)}
    shapes["bias"] = (config.vocab_size,)
    weights |= {f"lm_predictions.lm_head.{name}": torch.randn(shape) for name, shape in shapes.items()}
    weights["deberta.embeddings.position_embeddings.weight"] = positions = torch.randn(512, 32)
    torch.save(weights, "deberta/pytorch_model.generator.bin")
    config.to_json_file("deberta/generator_config.json")
    with pytest.raises(advbench.InputError, match="allow_pickle"):
        takes_a_step("deberta")
    generator = takes_a_step("deberta", allow_pickle=True)
    assert torch.equal(generator.head[-1].bias, weights["lm_predictions.lm_head.bias"])

    # The enhanced mask decoder, for each text alone. With one layer, its keys and values are the embeddings.
    classifier, stack = Classifier.load(find_model("deberta"), 32, ("n", "p")), generator.encoder.encoder
    batch, normalised = classifier.pad([t.tokens for t in classifier.tokenizer.encode(TEXTS)]), torch.randn(2, 12, 32)
    expected = []
    for row, length in enumerate((12, 6)):
        context, mask = normalised[row : row + 1, :length], torch.ones(1, 1, length, length)
        query = context + positions[:length]
        for _ in range(2):
            query = stack.layer[0](context, mask, query_states=query, rel_embeddings=stack.rel_embeddings.weight)[0]
        expected.append(generator.head(query[0]))
    assert torch.allclose(generator(batch, normalised, batch.attention.bool()), torch.cat(expected), atol=1e-3)


def test_a_model_without_a_generator_is_refused_before_training(small):
    with pytest.raises(advbench.InputError, match="'generat' needs masked-LM weights"):
        advbench.run(**small | {"model": "minilm"}, defense="generat")
    assert not Path("advbench-results").exists()


def test_a_model_without_a_mask_token_is_refused_before_training(small, tiny):
    shutil.copytree(tiny.folder, "plain")
    transformers.BertTokenizerFast("plain/vocab.txt", mask_token=None).save_pretrained("plain")
    with pytest.raises(advbench.InputError, match="'mi4d' needs a mask token"):
        advbench.run(**small | {"model": "plain"}, defense="mi4d")
