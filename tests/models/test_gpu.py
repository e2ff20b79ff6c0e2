"""What only a CUDA device can show. All of it is skipped without one."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from advbench import InputError, plugin
from advbench.core.contracts import FixedSet, Suite
from advbench.core.registry import ATTACKS, DEFENSES
from advbench.core.settings import TrainSettings
from advbench.data.splits import make_examples
from advbench.evaluation.victims import VictimSpec
from advbench.models.batches import LengthBatcher
from advbench.models.classifier import Classifier
from advbench.models.encoders import packed_copy
from advbench.models.source import find_model
from advbench.models.sources.transformer import Transformer
from advbench.training.group import CheckpointFile
from advbench.training.task import TrainingTask
from brief import briefly
from families import FAMILIES, build, logits_of, one_by_one, save
from support import review_rows

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

DEVICE = "cuda"
LABELS = ("negative", "positive")
EXAMPLES = make_examples(((text,), LABELS.index(label)) for text, label in review_rows(200))
TEXTS = [example.texts for example in EXAMPLES[:4]]


def task_of(source, objective=None, count=8, **settings):
    settings, examples = TrainSettings(**{"epochs": 2, "learning_rate": 5e-3} | settings), EXAMPLES[:count]
    return TrainingTask(
        "", source, objective or plugin.Objective(), settings, 32, 0, LABELS, examples, examples, DEVICE
    )


def trained(task):
    task.run(Path("trained"), CheckpointFile(Path("checkpoint")))
    return find_model("trained")


def too_much():
    return torch.empty(2**50, dtype=torch.uint8, device=DEVICE)


@pytest.mark.parametrize("half", [torch.bfloat16, torch.float16])
def test_training_learns_in_mixed_precision(tiny, monkeypatch, half):
    if half == torch.bfloat16 and not torch.cuda.is_bf16_supported(False):
        pytest.skip("this GPU has no bfloat16")
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda *_, **__: half == torch.bfloat16)
    trainer, seen = task_of(tiny, epochs=8, patience=8, batch_size=16).trainer(), set()
    head = trainer.classifier.model.classifier
    head.register_forward_hook(lambda layer, _, output: seen.add((layer.training, output.dtype)))
    history = trainer.fit(EXAMPLES, EXAMPLES, "", CheckpointFile(Path("checkpoint")))
    assert history.best_accuracy > 90 and seen == {(True, half), (False, torch.float32)}


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_answers_as_in_transformers_and_trains(tiny, family):
    model, tokenizer = build(family, tiny)
    source = save(model, tokenizer)
    classifier = Classifier.load(source, 12).to(DEVICE)
    assert torch.allclose(logits_of(classifier), one_by_one(model.to(DEVICE), tokenizer), atol=1e-3)
    assert (classifier._checked(packed_copy(classifier.model)) is not None) == (
        FAMILIES[family][0] in ("bert", "distilbert", "roberta")
    )
    assert logits_of(Classifier.load(trained(task_of(source)), 12).to(DEVICE)).isfinite().all()


@pytest.mark.parametrize("name", [name for name in DEFENSES.names() if issubclass(DEFENSES.load(name), plugin.Defense)])
def test_a_defense_trains_and_answers_as_on_the_cpu(tiny, name):
    kind, given = DEFENSES.load(name), {"filler": str(tiny.folder), "training_attack": "deepwordbug"}
    defense = kind(**{key: value for key, value in given.items() if key in kind.model_fields} | briefly(name))
    model = trained(task_of(tiny, defense.objective()))
    statistics = defense.statistics(EXAMPLES, Classifier.load(model, 32).tokenizer)
    spec = VictimSpec("", name, defense, statistics, Transformer(model), True, 32, DEVICE)
    there, again, here = (
        replace(spec, device=device).load().checked_logits(TEXTS, np.random.default_rng(0))
        for device in (DEVICE, DEVICE, "cpu")
    )
    assert np.allclose(there, again, atol=1e-4)
    assert defense.randomized or np.allclose(there, here, atol=1e-3)


@pytest.mark.parametrize("name", [n for n in ATTACKS.names() if not issubclass(ATTACKS.load(n), FixedSet | Suite)])
def test_an_attack_runs(tiny, name):
    kind, given = ATTACKS.load(name), {"recipe": "DeepWordBugGao2018", "slots": 3, "bank_texts": 8}
    attack = kind(**{key: value for key, value in given.items() if key in kind.model_fields})
    attack.prepare(DEVICE)
    victim = plugin.ClassifierPredictor(Classifier.load(tiny, 32, LABELS).to(DEVICE))
    labels = victim.logits(TEXTS, np.random.default_rng(0)).argmax(1).tolist()
    examples = make_examples(zip(TEXTS[:2], labels, strict=False))
    attempts = list(attack.run(victim, examples, plugin.AttackContext(name, 0, corpus=plugin.Corpus(tuple(TEXTS)))))
    assert [attempt.error for attempt in attempts] == [None, None] and all(attempt.queries for attempt in attempts)


def test_running_out_of_memory_in_training_names_a_mend(tiny):
    class Greedy(plugin.Objective):
        def loss(self, classifier, batch, labels, step):
            return too_much()

    with pytest.raises(InputError, match=r"ran out of memory .* --set batch_size=16"):
        trained(task_of(tiny, Greedy()))


def test_running_out_of_memory_in_an_attack_halves_the_batch():
    def compute(batch):
        return too_much() if len(batch) > 2 else [rows.shape[1] for rows in batch]

    lengths = [9, 2, 7, 4, 4, 8]
    assert LengthBatcher(torch.device(DEVICE)).map(compute, [np.zeros((3, n)) for n in lengths]) == lengths
