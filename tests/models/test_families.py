"""The models that people have: each gives transformers' own answers, or is refused with a mend."""

import json
import shutil
from pathlib import Path

import numpy as np
import peft
import pytest
import torch
from torch.nn.functional import cross_entropy

from advbench import InputError
from advbench.core.registry import DEFENSES
from advbench.core.settings import TrainSettings
from advbench.data.splits import make_examples
from advbench.models.classifier import Classifier
from advbench.models.heads import is_multi_label, label_names, revision_as_read
from advbench.models.source import find_model
from advbench.training.group import CheckpointFile
from advbench.training.objective import Objective
from advbench.training.task import TrainingTask
from families import FAMILIES, TEXTS, build, logits_of, one_by_one, save

EXAMPLES = make_examples((texts, index % 2) for index, texts in enumerate(TEXTS))
LABELS = ("negative", "positive")


def task_of(source, objective=None, **settings):
    settings = TrainSettings(epochs=1, learning_rate=1e-2, **settings)
    return TrainingTask("", source, objective or Objective(), settings, 12, 0, LABELS, EXAMPLES, EXAMPLES, "cpu")


def edit_json(path, **changes):
    Path(path).write_text(json.dumps(json.loads(Path(path).read_text()) | changes))


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_answers_as_in_transformers_and_trains(tiny, family):
    model, tokenizer = build(family, tiny)
    source, expected = save(model, tokenizer), one_by_one(model, tokenizer)
    classifier = Classifier.load(source, 12)
    assert expected.std(0).max() > 1e-2
    assert torch.allclose(logits_of(classifier), expected, atol=1e-4)
    assert classifier.max_positions >= 128

    batch = classifier.pad([text.tokens for text in classifier.tokenizer.encode(TEXTS)])
    embeddings = classifier.embed(batch).detach().requires_grad_()
    logits, hidden = classifier.encode(batch, embeddings)
    assert torch.allclose(logits, expected, atol=1e-4) and hidden[-1].shape[:2] == batch.ids.shape
    (gradient,) = torch.autograd.grad(cross_entropy(logits, torch.zeros(len(TEXTS), dtype=torch.long)), embeddings)
    assert gradient[:, 0].any(1).all() and not gradient[batch.attention == 0].any()

    task_of(source).run(Path("trained"), CheckpointFile(Path("checkpoint")))
    trained, after = find_model("trained"), type(model).from_pretrained("trained")
    assert label_names(trained) == list(LABELS) and not is_multi_label(trained)
    assert not torch.allclose(after.get_input_embeddings().weight, model.get_input_embeddings().weight, atol=1e-3)
    assert torch.allclose(logits_of(Classifier.load(trained, 12)), one_by_one(after, tokenizer), atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "refused"),
    [
        ("gpt2, no pad token", {"ddm", "mi4d", "ranmask", "rsmi", "generat"}),
        ("bart", {"ddm", "rsmi", "generat"}),
        ("xlnet", {"ddm", "rsmi", "generat"}),
        ("longformer", {"ddm", "rsmi", "generat"}),
        ("albert", {"rsmi", "generat"}),
        ("modernbert", {"ddm", "generat"}),
        ("deberta", {"ddm", "generat"}),
    ],
)
def test_a_defense_takes_a_step_or_is_refused_before_training(tiny, family, refused):
    source, found = save(*build(family, tiny)), set()
    classifier = Classifier.load(source, 12, LABELS)
    given = {"generat": {"generator": str(tiny.folder)}, "infobert": {"steps": 1}}
    for name in ("ddm", "mi4d", "ranmask", "rsmi", "generat", "mvp", "infobert", "creat"):
        defense = DEFENSES.load(name)(**given.get(name, {}))
        try:
            if not all(map(classifier.offers, defense.needs)):
                raise InputError
            defense.check(classifier)
        except InputError:
            found.add(name)
            continue
        assert task_of(source, defense.objective()).trainer().compute_gradients(EXAMPLES, 0).isfinite(), name
    assert found == refused | {"mvp"}


@pytest.mark.parametrize("family", ["gpt2", "bart"])
def test_a_decoders_text_vector_is_the_one_that_its_head_reads(tiny, family):
    classifier = Classifier.load(save(*build(family, tiny)), 12)
    batch = classifier.pad([text.tokens for text in classifier.tokenizer.encode(TEXTS[:4])])
    logits, hidden = classifier.encode(batch)
    head = classifier.model.score if family == "gpt2" else classifier.model.classification_head
    assert torch.allclose(head(classifier.text_vectors(batch, hidden[-1])), logits, atol=1e-5)


def test_a_text_without_tokens_gets_an_answer(tiny):
    classifier = Classifier.load(save(*build("gpt2, no pad token", tiny)), 12)
    assert np.isfinite(classifier.logits([text.tokens for text in classifier.tokenizer.encode([("",), ("a",)])])).all()


def test_the_first_deberta_is_refused_mixed_precision(tiny):
    source = save(*build("deberta", tiny))
    with pytest.raises(InputError, match="mixed_precision=false"):
        task_of(source, mixed_precision=True).trainer()
    assert task_of(source, mixed_precision=False).trainer().compute_gradients(EXAMPLES, 0).isfinite()


@pytest.mark.parametrize(
    ("head", "names", "multi_label"),
    [
        ({}, ["LABEL_0", "LABEL_1"], False),
        ({"num_labels": 1}, ["LABEL_0", "LABEL_1"], False),
        ({"id2label": {0: "toxic"}, "problem_type": "multi_label_classification"}, ["not toxic", "toxic"], False),
        ({"id2label": {0: "spam", 1: "abuse"}, "problem_type": "multi_label_classification"}, ["spam", "abuse"], True),
        ({"id2label": dict(enumerate("abcdefghijkl"))}, list("abcdefghijkl"), False),
    ],
)
def test_what_the_outputs_mean(tiny, head, names, multi_label):
    source = save(*build("bert", tiny, **head))
    assert (label_names(source), is_multi_label(source)) == (names, multi_label)


@pytest.mark.parametrize(
    ("fault", "message", "mend"),
    [
        ({"problem_type": "regression"}, "regression", {"problem_type": "multi_label_classification"}),
        ({"finetuning_task": "glue:stsb"}, "regression", {"problem_type": "multi_label_classification"}),
        ({"architectures": ["BertForTokenClassification"]}, "no finished classifier", None),
        (
            {"architectures": ["MineForSequenceClassification"]},
            "a class of its own",
            {"architectures": ["BertForSequenceClassification"]},
        ),
    ],
)
def test_what_is_no_classifier_is_refused_and_can_be_fine_tuned(tiny, fault, message, mend):
    save(*build("bert, one logit", tiny))
    edit_json("model/config.json", **fault)
    with pytest.raises(InputError, match=message) as refusal:
        Classifier.load(find_model("model"), 12)
    Classifier.load(find_model("model"), 12, LABELS).save(Path("tuned"))
    assert logits_of(Classifier.load(find_model("tuned"), 12)).shape == (len(TEXTS), 2)
    if mend:
        assert json.dumps(mend)[1:-1] in str(refusal.value)
        edit_json("model/config.json", **mend)
        Classifier.load(find_model("model"), 12)


def test_setfit_is_pointed_to_its_own_library(tiny):
    shutil.copytree(tiny.folder, "few-shot")
    Path("few-shot/model_head.pkl").touch()
    with pytest.raises(InputError, match=r"SetFitModel.from_pretrained\('few-shot'\).predict_proba"):
        label_names(find_model("few-shot"))


def test_results_of_families_that_were_misread_are_told_apart(tiny):
    names = ("bert", "bert, cut on the left", "gpt2")
    assert [revision_as_read(save(*build(name, tiny))).endswith("-2") for name in names] == [False, True, True]


def adapted(tiny, family, labels=3, **settings):
    """A LoRA on a base model that has no head, saved as `adapter` and `base`."""
    model, tokenizer = build(family, tiny)
    save(model.base_model, tokenizer, "base")
    model = type(model).from_pretrained("base", num_labels=labels)
    config = peft.LoraConfig(task_type="SEQ_CLS", r=2, init_lora_weights=False, **settings)
    return peft.get_peft_model(model, config).eval(), tokenizer


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "labels", "settings"),
    [
        ("bert", 3, {}),
        ("bert", 1, {"use_dora": True}),
        ("roberta", 3, {}),
        ("distilbert", 2, {"target_modules": ["q_lin"]}),
        ("llama", 3, {}),
    ],
)
def test_an_adapter_answers_as_in_peft_and_trains(tiny, family, labels, settings):
    model, tokenizer = adapted(tiny, family, labels, **settings)
    model.save_pretrained("adapter")
    source = find_model("adapter")
    assert len(label_names(source)) == max(2, labels)
    assert torch.allclose(logits_of(Classifier.load(source, 12)), one_by_one(model, tokenizer), atol=1e-4)
    trainer = task_of(source).trainer()
    trainer.compute_gradients(EXAMPLES, 0)
    assert logits_of(trainer.classifier).shape[1] == 2
    assert trainer.classifier.model.get_input_embeddings().weight.grad.any()


def test_an_adapter_that_added_a_pad_token(tiny):
    model, tokenizer = build("gpt2, no pad token", tiny)
    save(model.base_model, tokenizer, "base")
    tokenizer.add_special_tokens({"pad_token": "<pad>"})
    model = type(model).from_pretrained("base", pad_token_id=tokenizer.pad_token_id)
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    config = peft.LoraConfig(task_type="SEQ_CLS", r=2, init_lora_weights=False, fan_in_fan_out=True)
    model = peft.get_peft_model(model, config).eval()
    with pytest.warns(UserWarning, match="resized"):
        source = save(model, tokenizer, "adapter")
    assert torch.allclose(logits_of(Classifier.load(source, 12)), one_by_one(model, tokenizer), atol=1e-4)


def test_a_config_beside_an_adapter_says_what_its_outputs_mean(tiny, caplog):
    model, tokenizer = adapted(tiny, "bert")
    model.save_pretrained("adapter")
    assert not is_multi_label(find_model("adapter")) and "config.save_pretrained" in caplog.text
    model.config.update({"id2label": dict(enumerate("abc")), "problem_type": "multi_label_classification"})
    model.config.save_pretrained("adapter")
    source = find_model("adapter")
    assert is_multi_label(source) and label_names(source) == ["a", "b", "c"]
    assert torch.allclose(logits_of(Classifier.load(source, 12)), one_by_one(model, tokenizer), atol=1e-4)


def test_an_adapters_revision_covers_both_parts(tiny):
    model, tokenizer = adapted(tiny, "bert")
    model.save_pretrained("adapter")
    revisions = [find_model("adapter").revision]
    model.classifier.weight.data += 1
    model.save_pretrained("adapter")
    revisions.append(find_model("adapter").revision)
    save(build("bert", tiny, initializer_range=0.2)[0].base_model, tokenizer, "base")
    assert len({*revisions, find_model("adapter").revision}) == 3


def test_an_adapter_finds_its_base_on_the_hub_or_says_how_to_name_it(tiny):
    adapted(tiny, "bert")[0].save_pretrained("adapter")
    edit_json("adapter/adapter_config.json", base_model_name_or_path="/moved/away")
    with pytest.raises(InputError, match="base_model_name_or_path"):
        find_model("adapter")
    minilm = find_model("minilm")
    edit_json("adapter/adapter_config.json", base_model_name_or_path=minilm.name)
    assert find_model("adapter").base == minilm
    with pytest.raises(InputError, match="Cannot merge"):
        Classifier.load(find_model("adapter"), 12)


def test_an_adapter_whose_head_was_not_saved_whole_is_refused(tiny):
    adapted(tiny, "deberta-v2")[0].save_pretrained("adapter")
    with pytest.raises(InputError, match=r"lacks pooler\.dense"):
        Classifier.load(find_model("adapter"), 12)


def test_a_pickled_adapter_is_loaded_only_on_request(tiny):
    model, tokenizer = adapted(tiny, "bert")
    model.save_pretrained("adapter", safe_serialization=False)
    shutil.copy("base/model.safetensors", "adapter")
    with pytest.raises(InputError, match="allow_pickle"):
        find_model("adapter")
    classifier = Classifier.load(find_model("adapter", allow_pickle=True), 12)
    assert torch.allclose(logits_of(classifier), one_by_one(model, tokenizer), atol=1e-4)
