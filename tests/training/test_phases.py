"""The loop's promises, for objectives with phases, memory, or a view of the whole batch."""

import io
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from advbench.core.registry import DEFENSES
from advbench.core.settings import TrainSettings
from advbench.data.splits import make_examples
from advbench.plugin import Objective, Phase
from advbench.training.group import CheckpointFile, Group
from advbench.training.task import TrainingTask
from brief import briefly
from support import review_rows

NAMES = ["fat", "tavat", "childtuning-f", "childtuning-d", "match-tuning", "robustt", "rmlm", "atinter"]
# Of several lengths. The last batch has fewer examples than there are workers.
EXAMPLES = make_examples(
    ((" ".join(text.split()[: 4 + index]),), int(label == "positive"))
    for index, (text, label) in enumerate(review_rows(7))
)
SETTINGS = TrainSettings(epochs=2, batch_size=5, learning_rate=3e-3)


def task_of(source, objective):
    return TrainingTask("", source, objective, SETTINGS, 32, 0, ("n", "p"), EXAMPLES, EXAMPLES, "cpu")


def named_task(source, name):
    return task_of(source, DEFENSES.load(name)(**briefly(name)).objective())


def fitted(trainer, checkpoints=None):
    history = trainer.fit(EXAMPLES, EXAMPLES, "", checkpoints or CheckpointFile(Path("no")), 0 if checkpoints else 1e9)
    return trainer.classifier.state_dict(), replace(history, seconds=0)


class Interrupting(CheckpointFile):
    def write(self, content):
        super().write(content)
        raise KeyboardInterrupt


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in NAMES if name != "match-tuning"])
def test_a_training_that_is_interrupted_at_every_checkpoint_ends_as_an_unbroken_one(tiny, name):
    task, ended, starts = named_task(tiny, name), None, 0
    weights, history = fitted(task.trainer())
    while ended is None:
        starts += 1
        with suppress(KeyboardInterrupt):
            ended = fitted(task.trainer(), Interrupting(Path("checkpoint")))
    # A phase's last step is not saved.
    assert starts == history.steps - len(task.objective.training_phases()) + 1
    assert ended[1] == history and all(torch.equal(weights[key], ended[0][key]) for key in weights)


def test_a_checkpoint_from_before_phases_still_resumes(tiny):
    task, file = task_of(tiny, Objective()), Interrupting(Path("checkpoint"))
    with pytest.raises(KeyboardInterrupt):
        fitted(task.trainer(), file)
    state = torch.load(io.BytesIO(file.read()))
    kept = ("weights", "best_weights", "optimizer", "scaler", "history", "examples")
    torch.save({key: state[key] for key in kept}, file.path)
    assert fitted(task.trainer(), CheckpointFile(file.path))[1] == fitted(task.trainer())[1]


class Threads:
    """What `Group` uses of torch.distributed, among threads that take turns. Processes would take seconds to start."""

    def __init__(self, size):
        self.turn, self.barrier = threading.Lock(), threading.Barrier(size, timeout=60)
        self.own, self.offers = threading.local(), [None] * size

    def run(self, trainer):
        self.own.rank = trainer.group.rank
        try:
            with self.turn:
                return fitted(trainer)
        except Exception:
            self.barrier.abort()
            raise

    def all_gather_object(self, results, own):
        self.offers[self.own.rank] = own
        self.turn.release()
        try:
            self.barrier.wait()
            results[:] = self.offers
            self.barrier.wait()
        finally:
            self.turn.acquire()

    def all_reduce(self, value, async_op=False):
        self.all_gather_object(terms := [], value.clone())
        value.copy_(torch.stack(terms).sum(0))
        return SimpleNamespace(wait=lambda: None)


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_three_workers_train_the_model_of_one(tiny, name, monkeypatch):
    task, threads = named_task(tiny, name), Threads(3)
    weights, history = fitted(task.trainer())
    monkeypatch.setattr("advbench.training.group.distributed", threads)
    with ThreadPoolExecutor(3) as pool:
        (first, together), *others = pool.map(threads.run, [task.trainer(Group(rank, 3)) for rank in range(3)])
    assert all(torch.equal(first[key], other[key]) for other, _ in others for key in first)
    for curve, points in history.curves.items():
        torch.testing.assert_close(together.curves[curve], points, atol=1e-4, rtol=0)
    # A key's bias has no gradient but rounding, which Adam magnifies.
    compared = [key for key in weights if not key.endswith("key.bias")]
    torch.testing.assert_close({k: first[k] for k in compared}, {k: weights[k] for k in compared}, atol=2e-4, rtol=0)


@dataclass(frozen=True)
class HeadOnly(Objective):
    @property
    def passes_per_step(self):
        return 0.5

    def trained_weights(self, classifier, step):
        return {classifier.model.classifier.weight: 1, classifier.model.classifier.bias: 0.25}


@dataclass(frozen=True)
class HeadFirst(Objective):
    def training_phases(self):
        return Phase("head", HeadOnly(), epochs=4, learning_rate=0.1, train_size=5, is_validated=False), Phase("", self)


def test_a_phase_has_its_own_length_rate_examples_and_curves(tiny):
    task = task_of(tiny, HeadFirst())
    trainer = task.trainer()
    pooler = trainer.classifier.model.bert.pooler.dense.weight.detach().clone()
    weights, history = fitted(trainer)
    steps = {curve: [step for step, _ in points] for curve, points in history.curves.items() if "rate" not in curve}
    assert steps == {"head_train_loss": [1, 2, 3, 4], "train_loss": [5, 6, 7, 8], "validation_accuracy": [6, 8]}
    assert (history.curves["head_learning_rate"][0], history.curves["learning_rate"][0]) == ((1, 0.1), (5, 3e-3))
    assert not torch.equal(pooler, weights["model.bert.pooler.dense.weight"])
    assert task.example_passes == 0.5 * 4 * 5 + 2 * 7


def test_only_the_named_weights_train_each_at_its_rate(tiny):
    settings = TrainSettings(epochs=1, learning_rate=0.01, weight_decay=0)
    trainer = replace(task_of(tiny, HeadOnly()), settings=settings).trainer()
    before = {key: weight.clone() for key, weight in trainer.classifier.state_dict().items()}
    moves = {key: float((weight - before[key]).abs().max()) for key, weight in fitted(trainer)[0].items()}
    # Adam's first step is as long as its rate.
    expected = {"model.classifier.weight": 0.01, "model.classifier.bias": 0.0025}
    assert {key: move for key, move in moves.items() if move} == pytest.approx(expected, rel=1e-3)
