import copy
from pathlib import Path

import peft
import pytest
import torch
import transformers

from advbench.models.classifier import Classifier
from advbench.models.loading import load_tokenizer
from advbench.models.objects import is_transformers_object, source_of
from families import build, logits_of, one_by_one


def pipeline_of(model, tokenizer, **options):
    return transformers.pipeline("text-classification", model=model, tokenizer=tokenizer, device="cpu", **options)


def with_lora(model, tokenizer):
    return peft.get_peft_model(model, peft.LoraConfig(task_type="SEQ_CLS", r=2, init_lora_weights=False)), tokenizer


def state_of(model, tokenizer):
    weights = [(name, w.dtype, w.requires_grad, w.tolist()) for name, w in model.named_parameters()]
    modules = [(type(module), module.training) for module in model.modules()]
    settings = copy.deepcopy(vars(model.config)), tokenizer.backend_tokenizer.to_str()
    return weights, modules, settings, torch.get_rng_state().tolist()


@pytest.mark.parametrize(
    ("family", "given"),
    [
        ("bert", lambda *pair: pair),
        ("bert", with_lora),
        ("bert, one logit", pipeline_of),
        ("bert, multi-label", pipeline_of),
        ("gpt2, no pad token", lambda *pair: pipeline_of(*pair, top_k=None, function_to_apply="none")),
        ("bart", lambda model, tokenizer: (model.bfloat16(), tokenizer)),
    ],
)
def test_the_copy_answers_as_the_object_and_leaves_it_as_it_was(tiny, family, given):
    obj = given(*build(family, tiny))
    model, tokenizer = obj if isinstance(obj, tuple) else (obj.model, obj.tokenizer)
    tokenizer("a film", truncation=True, max_length=3)
    before = state_of(model.train(), tokenizer)
    source = source_of(obj)
    assert state_of(model, tokenizer) == before
    assert torch.allclose(
        logits_of(Classifier.load(source, 12)), one_by_one(model.float().eval(), tokenizer), atol=1e-4
    )


def test_the_revision_follows_the_weights_and_nothing_else(tiny):
    model, tokenizer = build("bert", tiny)
    first = source_of((model, tokenizer))
    tokenizer(["a", "a film"], padding=True, truncation=True, max_length=8)
    assert source_of(pipeline_of(model, tokenizer)).revision == first.revision
    model.classifier.bias.data += 1
    assert source_of((model, tokenizer)).revision != first.revision
    assert first.name == "BertForSequenceClassification (in memory)"


def test_an_encoder_without_a_head_can_be_fine_tuned(tiny):
    pair = transformers.AutoModel.from_pretrained(tiny.folder), transformers.AutoTokenizer.from_pretrained(tiny.folder)
    source = source_of(pair)
    table = Classifier.load(source, 12, ("n", "p")).model.get_input_embeddings().weight
    assert source.name == "bert (in memory)" and torch.equal(table, pair[0].get_input_embeddings().weight)


def hooked(model, tokenizer):
    model.classifier.register_forward_hook(lambda *call: -call[-1] if len(call[-1]) > 9 else None)
    return model, tokenizer


def subclassed(model, tokenizer):
    return type("Mine", (type(model),), {"__module__": __name__})(model.config), tokenizer


def with_another_head(model, tokenizer):
    model.classifier = torch.nn.Sequential(model.classifier, torch.nn.Tanh())
    return model, tokenizer


def with_another_activation(model, tokenizer):
    model.bert.pooler.activation = torch.nn.ReLU()
    return model, tokenizer


def with_own_postprocessing(model, tokenizer):
    pipeline = pipeline_of(model, tokenizer)
    pipeline.postprocess = lambda *_, **__: {"label": "LABEL_0", "score": 1.0}
    return pipeline


@pytest.mark.parametrize(
    "given",
    [
        hooked,
        subclassed,
        with_another_head,
        with_another_activation,
        with_own_postprocessing,
        lambda *pair: pipeline_of(*pair, function_to_apply="sigmoid"),
        lambda *pair: pipeline_of(*pair, add_special_tokens=False),
    ],
)
def test_there_is_no_copy_of_what_files_cannot_hold(tiny, given, monkeypatch):
    Path("scratch").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(Path("scratch").absolute()))
    obj = given(*build("bert", tiny))
    assert is_transformers_object(obj) and source_of(obj) is None
    assert not list(Path().glob("scratch/advbench-*"))


def test_a_pipelines_copy_cuts_texts_where_the_pipeline_does(tiny):
    pipeline = pipeline_of(*build("bert", tiny), truncation=True, max_length=64)
    assert load_tokenizer(source_of(pipeline), 8).pretrained.model_max_length == 64


def test_other_things_are_not_taken_for_transformers_objects(tiny):
    from sklearn.pipeline import Pipeline

    model, tokenizer = build("bert", tiny)
    assert not any(map(is_transformers_object, [Pipeline([]), "bert", len, model, (tokenizer, model), ("a", "b")]))
