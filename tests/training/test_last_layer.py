"""Training skips what the head does not read, and gets the gradients that it would get in full."""

import pytest
import torch

from advbench.core.settings import TrainSettings
from advbench.data.splits import make_examples
from advbench.training.objective import Objective
from advbench.training.task import TrainingTask
from families import build, save
from support import review_rows

EXAMPLES = make_examples(((text,), int(label == "positive")) for text, label in review_rows(6))


class OnEmbeddings(Objective):
    def loss(self, classifier, batch, labels, step):
        return torch.nn.functional.cross_entropy(classifier(batch, classifier.embed(batch)), labels)


class InFull(Objective):
    def loss(self, classifier, batch, labels, step):
        return torch.nn.functional.cross_entropy(classifier.encode(batch)[0], labels)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["bert", "distilbert", "roberta"])
def test_the_last_layer_computes_one_token_and_the_gradients_stay(tiny, monkeypatch, family):
    source, normalize = save(*build(family, tiny)), torch.nn.LayerNorm.forward
    gradients, seen, last = [], [], []
    monkeypatch.setattr(torch.nn.LayerNorm, "forward", lambda layer, x: seen.append(x.shape[1]) or normalize(layer, x))
    for objective in (Objective(), OnEmbeddings(), InFull()):
        task = TrainingTask("", source, objective, TrainSettings(), 12, 0, ("n", "p"), EXAMPLES, EXAMPLES, "cpu")
        trainer = task.trainer()
        trainer.classifier.train()
        trainer.compute_gradients(EXAMPLES, 0)
        gradients.append([weight.grad for weight in trainer.classifier.parameters()])
        last.append(seen[-1])
    assert last == [1, 1, 12]
    for shortened in gradients[:2]:
        torch.testing.assert_close(shortened, gradients[2], atol=1e-5, rtol=1e-4)
