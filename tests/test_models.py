import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

from advbench import InputError
from advbench.models import linear
from advbench.models.batches import LengthBatcher
from advbench.models.classifier import Classifier
from advbench.models.source import find_model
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
    layer, x = torch.nn.Linear(8, 5), torch.randn(3, 4, 8, requires_grad=True)
    expected = torch.autograd.grad(layer(x).square().sum(), [x, *layer.parameters()])
    linear.speed_up_linear_layers(layer)
    assert (type(layer) is torch.nn.Linear) == is_intel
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


def test_a_pickle_is_loaded_only_on_request(tiny):
    shutil.copytree(tiny.folder, "old")
    Path("old/model.safetensors").rename("old/pytorch_model.bin")
    with pytest.raises(InputError, match="allow_pickle"):
        find_model("old")
    assert find_model("old", allow_pickle=True).folder == Path("old").absolute()
