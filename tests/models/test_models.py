import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from advbench import InputError
from advbench.models.batches import LengthBatcher
from advbench.models.classifier import Classifier
from advbench.models.encoders import hidden_states_of
from advbench.models.fast import linear
from advbench.models.fast.packed import PackedEncoder
from advbench.models.loading import load_model
from advbench.models.masked_lm import MaskedLM
from advbench.models.source import ModelSource, find_model
from advbench_defenses.masking import insert_after_first

TEXTS = [("a good film",), ("Naïve [MASK] 😀 story, and very very dull",), ("the film", "was weak")]
SIZES = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
CONFIGS = {
    "bert": (transformers.BertConfig, SIZES),
    "roberta": (transformers.RobertaConfig, SIZES | {"pad_token_id": 0}),
    "distilbert": (transformers.DistilBertConfig, {"dim": 32, "hidden_dim": 64, "n_layers": 2, "n_heads": 2}),
    "electra, which takes the plain path": (transformers.ElectraConfig, SIZES),
}


@pytest.fixture(params=CONFIGS)
def any_classifier(request, tiny):
    kind, sizes = CONFIGS[request.param]
    shutil.copytree(tiny.folder, "model")
    torch.manual_seed(0)
    config = kind(vocab_size=tiny.config["vocab_size"], initializer_range=0.3, **sizes)
    transformers.AutoModelForSequenceClassification.from_config(config).save_pretrained("model")
    return Classifier.load(find_model("model"), 32)


@pytest.mark.parametrize("onednn", [False, True])
def test_the_fast_path_gives_what_transformers_gives(any_classifier, monkeypatch, onednn):
    monkeypatch.setattr(linear, "_HAS_AVX512", onednn)
    tokenizer, model = any_classifier.tokenizer, any_classifier.model
    with_types = model.config.model_type != "distilbert"
    inputs = [tokenizer.pretrained(*texts, return_tensors="pt", return_token_type_ids=with_types) for texts in TEXTS]
    expected = torch.cat([model(**one).logits for one in inputs]).detach()
    assert np.allclose(any_classifier.logits([text.tokens for text in tokenizer.encode(TEXTS)]), expected, atol=1e-4)


def test_a_mask_has_no_position_and_the_text_keeps_its_own(any_classifier):
    tokenizer, tables = any_classifier.tokenizer, any_classifier.model.base_model.embeddings
    plain = tokenizer.encode(TEXTS[:1])[0].tokens
    masked = insert_after_first(plain, 2, tokenizer.mask_id)
    logits, hidden = any_classifier.encode(any_classifier.pad([masked]))
    bare = tables.word_embeddings.weight[tokenizer.mask_id]
    bare = bare + tables.token_type_embeddings.weight[0] if hasattr(tables, "token_type_embeddings") else bare
    project = getattr(any_classifier.model.base_model, "embeddings_project", lambda x: x)
    assert torch.allclose(hidden[0][0, 1:3], project(tables.LayerNorm(bare)), atol=1e-5)
    assert torch.allclose(hidden[0][0, [0, 3, 4, 5, 6]], project(tables(torch.tensor([plain.ids])))[0], atol=1e-5)
    assert np.allclose(any_classifier.logits([masked]), logits.detach(), atol=1e-4)


@pytest.mark.parametrize("is_intel", [False, True])
def test_onednn_trains_on_other_processors_than_intels_and_gives_torchs_gradients(monkeypatch, is_intel):
    monkeypatch.setattr(linear, "_HAS_AVX512", True)
    monkeypatch.setattr(linear, "_IS_INTEL", is_intel)
    layer, x = torch.nn.Sequential(torch.nn.Linear(8, 5)), torch.randn(3, 4, 8, requires_grad=True)
    expected = torch.autograd.grad(layer(x).square().sum(), [x, *layer.parameters()])
    linear.speed_up_linear_layers(layer)
    assert (type(layer[0]) is torch.nn.Linear) == is_intel
    found = torch.autograd.grad(layer(x).square().sum(), [x, *layer.parameters()])
    assert all(torch.allclose(a, b, atol=1e-4) for a, b in zip(found, expected, strict=True))


def test_each_distinct_input_is_computed_once(classifier):
    for texts in ([("a film",), ("A  FILM",), ("a story",)], [("a story",)]):
        classifier.logits([text.tokens for text in classifier.tokenizer.encode(texts)])
    assert classifier.inference.computed == 2


def test_a_batch_that_does_not_fit_is_halved():
    def compute(batch):
        if len(batch) > 3:
            raise torch.OutOfMemoryError
        return [rows.shape[1] for rows in batch]

    lengths = [9, 2, 7, 4, 4, 8, 3, 5]
    assert LengthBatcher(torch.device("cpu")).map(compute, [np.zeros((3, n)) for n in lengths]) == lengths


def asks_packed_path(monkeypatch, method):
    calls, real = [], getattr(PackedEncoder, method)
    monkeypatch.setattr(PackedEncoder, method, lambda self, inputs: calls.append(inputs) or real(self, inputs))
    return calls


def add_hook(model):
    """It leaves the probes alone, which are three."""
    model.bert.encoder.layer[0].output.register_forward_hook(lambda *call: -call[-1] if len(call[-1]) == 1 else None)


def add_adapter(model):
    import peft

    peft.inject_adapter_in_model(peft.LoraConfig(r=2, init_lora_weights=False), model).eval()


def change_activation(model):
    model.bert.encoder.layer[0].intermediate.intermediate_act_fn = torch.nn.Tanh()


@pytest.mark.parametrize("change", [None, add_hook, add_adapter, change_activation])
def test_the_packed_path_is_taken_only_where_it_agrees(classifier, monkeypatch, change):
    if change:
        change(classifier.model)
    tokens = classifier.tokenizer.encode(TEXTS[:1])[0].tokens
    rows, own = np.array([tokens.ids, tokens.type_ids, tokens.positions]), torch.tensor([tokens.ids])
    hidden_states = hidden_states_of(classifier.model.bert, classifier.tokenizer)
    classifier.logits([])
    calls = asks_packed_path(monkeypatch, "_embed")
    with torch.no_grad():
        assert np.allclose(classifier.logits([tokens]), classifier.model(own).logits, atol=1e-5)
        assert torch.allclose(hidden_states([rows])[0], classifier.model.bert(own).last_hidden_state[0], atol=1e-5)
    assert len(calls) == (0 if change else 2)


def test_a_masked_lm_that_cannot_be_packed_ranks_as_in_transformers(tiny):
    shutil.copytree(tiny.folder, "relu")
    model = transformers.BertForMaskedLM.from_pretrained("relu", hidden_act="relu")
    model.save_pretrained("relu")
    filler = MaskedLM(find_model("relu"), torch.device("cpu"))
    tokens = filler.tokenizer.encode([("a [MASK] film",)])[0].tokens
    assert filler.likeliest([(tokens, 2)], 5) == [model(torch.tensor([tokens.ids])).logits[0, 2].topk(5)[1].tolist()]


@pytest.mark.parametrize("beside", [None, "model_head.safetensors", "model.safetensors.index.json"])
def test_a_pickle_is_loaded_only_on_request(tiny, beside):
    shutil.copytree(tiny.folder, "old")
    weights = load_file("old/model.safetensors")
    torch.save(weights, "old/pytorch_model.bin")
    Path("old/model.safetensors").unlink()
    if beside == "model_head.safetensors":
        save_file({"head": torch.ones(1)}, f"old/{beside}")
    elif beside:
        index = {"metadata": {}, "weight_map": dict.fromkeys(weights, "pytorch_model.bin")}
        Path("old", beside).write_text(json.dumps(index))
    with pytest.raises(InputError, match="allow_pickle"):
        find_model("old")
    allowed = find_model("old", allow_pickle=True)
    assert load_model("AutoModelForMaskedLM", allowed)[1] == []
    if beside != "model.safetensors.index.json":
        with pytest.raises(InputError, match=r"no file named model\.safetensors"):
            load_model("AutoModelForMaskedLM", ModelSource("old", allowed.folder, "unchecked"))
    torch.save({name: -weight for name, weight in weights.items()}, "old/pytorch_model.bin")
    assert find_model("old", allow_pickle=True).revision != allowed.revision


def test_a_revision_is_as_in_the_first_release_and_counts_every_file_that_is_read(tiny):
    digests = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in tiny.folder.iterdir()}
    assert tiny.revision == hashlib.sha256(json.dumps([digests], sort_keys=True).encode()).hexdigest()[:12]
    shutil.copytree(tiny.folder, "model")
    Path("model/README.md").write_text("It decides nothing.")
    assert find_model("model").revision == tiny.revision
    Path("model/model.safetensors").rename("model/part.safetensors")
    Path("model/model.safetensors.index.json").write_text(json.dumps({"weight_map": {"w": "part.safetensors"}}))
    revisions = {find_model("model").revision}
    for name in ("part.safetensors", "heads.safetensors"):
        save_file({"w": torch.ones(1)}, f"model/{name}")
        revisions.add(find_model("model").revision)
    assert len(revisions) == 3


def test_a_hub_name_may_have_been_a_path_on_windows():
    assert find_model("sentence-transformers\\all-MiniLM-L6-v2") == find_model("minilm")
