"""By default a run measures the user's own model, with the settings that were meant for it."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

import advbench
from advbench import plugin
from advbench.config.choices import choose_defenses
from advbench.config.request import make_request
from advbench.models.black_box.model import BlackBox, Scorer
from advbench.models.lengths import length_in_use
from advbench.models.source import ModelSource, find_model
from advbench.pipeline.plan import make_plan
from support import FIRST_RELEASE, GOOD, QUIET, changed, codes, review_rows, sentiment


def source_with(config, tokenizer):
    Path("config.json").write_text(json.dumps(config))
    Path("tokenizer_config.json").write_text(json.dumps(tokenizer))
    return ModelSource("m", Path(), "")


@pytest.mark.parametrize(
    ("config", "stated", "length"),
    [
        ({"max_position_embeddings": 512}, int(1e30), 512),
        ({"max_position_embeddings": 512}, 256, 256),
        ({"model_type": "roberta", "max_position_embeddings": 514, "pad_token_id": 1}, None, 512),
        ({"model_type": "gpt2", "n_positions": 1024}, None, 1024),
        ({"model_type": "t5"}, 512, 512),
    ],
)
def test_a_finished_model_reads_what_it_does_in_use(config, stated, length):
    assert length_in_use(source_with(config, {"model_max_length": stated})) == length


def test_a_finished_model_gives_transformers_answers_on_long_texts(tiny):
    import torch
    import transformers

    config = transformers.AutoConfig.from_pretrained(tiny.folder, max_position_embeddings=512, initializer_range=0.5)
    model = transformers.BertForSequenceClassification(config).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny.folder, model_max_length=512)
    model.save_pretrained("long"), tokenizer.save_pretrained("long")
    rows = [("very " * 200 + text, int(label == "positive")) for text, label in review_rows(4)]
    cells = advbench.run(model="long", no_train=True, dataset=rows, attack="pruthi", set=QUIET | {"max_queries": 1})
    for record in cells[0].records:
        with torch.no_grad():
            logits = model(**tokenizer(record.perturbed[0], return_tensors="pt")).logits[0]
        assert record.margin == pytest.approx(float(logits[record.label] - logits[1 - record.label]), abs=1e-3)


@pytest.mark.parametrize(("words", "length", "batch"), [(0, 128, 32), (100, 256, 16), (900, 480, 8)])
def test_training_takes_a_length_that_fits_the_data(words, length, batch):
    rows = [("very " * words + text, label) for text, label in review_rows(40)]
    training = make_plan(make_request({"dataset": rows, "defense": "none", "attack": "typos"})).rows[0].training
    assert (training.max_length, training.settings.batch_size) == (length, batch)


def test_a_mirror_that_gives_the_weights_under_another_commit_and_lacks_a_file_that_nothing_reads(monkeypatch):
    encoder = FIRST_RELEASE / "encoder"

    def download(repository, name, revision):
        folder = Path("weights" if name.endswith("safetensors") else "configs")
        folder.mkdir(exist_ok=True)
        return shutil.copyfile(encoder / name, folder / name)

    listed = ["data_config.json", *(path.name for path in encoder.iterdir())]
    listing = SimpleNamespace(siblings=[SimpleNamespace(rfilename=name) for name in listed])
    monkeypatch.setattr("huggingface_hub.HfApi.model_info", lambda *_, **__: listing)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    found = find_model("nobody/split-model").folder
    assert {path.name for path in found.iterdir()} == {path.name for path in encoder.iterdir()}


@pytest.mark.slow
def test_a_cleaning_defense_keeps_the_truncation_finding(small):
    arguments = changed(small, max_length=8, epochs=1) | {"examples": 4, "attack": "pruthi"}
    cells = advbench.run(**arguments, defense=lambda text: text.replace("the ", "the  "))
    assert "truncation" in codes(cell for cell in cells if cell.defense != "none")


class Patient(plugin.Defense):
    epochs: int = 7


def planned(small, defense, attack, **settings):
    return make_plan(make_request(small | {"defense": defense, "attack": attack, "set": settings}))


@pytest.mark.parametrize(
    ("defense", "attack", "key", "owners"),
    [
        ("roben", "typos", "words", "roben.words or typos.words"),
        ("freelb", "semattack", "steps", "freelb.steps or semattack.steps"),
        ("freelb,creat", "typos", "radius", "freelb.radius or creat.radius"),
        (Patient, "typos", "epochs", "Patient.epochs or train.epochs"),
    ],
)
def test_a_bare_key_with_several_meanings_is_refused(small, defense, attack, key, owners):
    with pytest.raises(advbench.InputError, match=owners):
        planned(small, defense, attack, **{key: 2})


def test_a_bare_key_reaches_all_that_share_its_meaning(small):
    plan = planned(small, "ddm,ddm-probabilistic", "typos,disguises,deepwordbug", b_m=0.4, max_queries=9)
    assert [row.defense.b_m for row in plan.rows[1:]] == [0.4, 0.4]
    assert [attack.plugin.max_queries for attack in plan.attacks.values()] == [9, 9, 9]


def test_a_presets_key_does_not_reach_an_outside_plugin(small):
    assert planned(small, Patient, "typos").rows[-1].defense.epochs == 7


@pytest.mark.slow
def test_a_new_kind_of_model_is_one_class():
    class WordList(BlackBox):
        @classmethod
        def find(cls, thing, access):
            return cls(thing, "", access) if isinstance(thing, str) and thing.startswith("words:") else None

        def _open(self, probes):
            words = set(self.name.removeprefix("words:").split("+"))
            return Scorer(lambda inputs: [("positive", "negative")[words.isdisjoint(t.split())] for (t,) in inputs])

    model = "words:" + "+".join(GOOD)
    cell = advbench.run(model=model, dataset=review_rows(10), attack="typos", defense="normalize", set=QUIET)[0]
    assert (cell.model, cell.cla, cell.by_class["positive"]["held"]) == (model, 100, 0)


def test_all_defenses_include_guard_only_before_a_filter():
    assert set(choose_defenses(["all"], for_filter=True)) - set(choose_defenses(["all"])) == {"guard"}


def test_a_multi_label_filters_rule_is_named(caplog):
    def model(texts):
        return [[0.9 if sentiment(text) < 0 else 0.1, 0.01] for text in texts]

    model.label_names, model.multi_label = ["negative", "rude"], True
    rows = [(text, label.replace("positive", "none")) for text, label in review_rows(6)]
    caplog.set_level("INFO", "advbench")
    page = advbench.run(model=model, dataset=rows, harmful="negative", attack="typos", set=QUIET).report("r.html")
    assert all("its probability is 0.5 or more" in text for text in (caplog.text, page.read_text()))
