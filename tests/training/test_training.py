from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from advbench import InputError
from advbench.core.settings import TrainSettings
from advbench.data.splits import make_examples
from advbench.training import precision
from advbench.training.group import CheckpointFile
from advbench.training.history import History
from advbench.training.objective import Objective, Step
from advbench.training.schedule import bucketed_batches, learning_rate
from advbench.training.task import TrainingTask
from advbench_defenses.ddm import DDM
from advbench_defenses.ddm_variants import EnsembleDDM, ProbabilisticDDM
from support import review_rows

EXAMPLES = make_examples(((text,), int(label == "positive")) for text, label in review_rows(48))


@pytest.fixture
def task(tiny):
    settings = TrainSettings(epochs=3, patience=3, batch_size=16, learning_rate=3e-3)
    return TrainingTask("Training", tiny, Objective(), settings, 32, 0, ("n", "p"), EXAMPLES, EXAMPLES, "cpu", 0)


def test_warm_up_then_cosine_decay():
    settings = TrainSettings(learning_rate=1.0, final_learning_rate=0.2, warmup=2)
    expected = [0.5, 1, 1, 0.6 + 0.4 * 0.5**0.5, 0.6, 0.6 - 0.4 * 0.5**0.5, 0.2]
    assert [learning_rate(settings, step, 7) for step in range(7)] == pytest.approx(expected)


def test_batches_cover_an_epoch_with_little_padding():
    lengths = np.random.default_rng(0).integers(3, 60, 3000).tolist()
    batches = bucketed_batches(lengths, 32, np.random.default_rng(1))
    assert sorted(index for batch in batches for index in batch) == list(range(3000))
    assert sum(len(batch) * max(lengths[index] for index in batch) for batch in batches) < 1.05 * sum(lengths)


@pytest.mark.slow
def test_an_interrupted_training_ends_as_an_unbroken_one(task):
    class Interrupting(CheckpointFile):
        left = 5

        def write(self, content):
            super().write(content)
            self.left -= 1
            if not self.left:
                raise KeyboardInterrupt

    task.run(Path("whole"), CheckpointFile(Path("a")))
    with pytest.raises(KeyboardInterrupt):
        task.run(Path("resumed"), Interrupting(Path("b")))
    resumed = Interrupting(Path("b"))
    task.run(Path("resumed"), resumed)
    assert resumed.left == 2, "steps 6 to 8 of 9 were left to save"
    first, second = (load_file(f"{name}/model.safetensors") for name in ("whole", "resumed"))
    assert all(torch.equal(first[name], second[name]) for name in first)


@pytest.mark.parametrize(("mixed", "expected"), [(None, torch.float32), (True, torch.bfloat16)])
def test_mixed_precision_is_for_the_products_of_training_alone(task, mixed, expected):
    trainer = replace(task, settings=TrainSettings(epochs=1, mixed_precision=mixed)).trainer()
    seen = set()
    head = trainer.classifier.model.classifier
    head.register_forward_hook(lambda layer, _, output: seen.add((layer.training, output.dtype)))
    trainer.fit(EXAMPLES, EXAMPLES, "Training", CheckpointFile(Path("a")))
    assert seen == {(True, expected), (False, torch.float32)} and head.weight.dtype == torch.float32


@pytest.mark.parametrize(
    ("processor", "asked", "expected"),
    [
        ({"avx512_bf16": True}, None, torch.bfloat16),
        ({"avx512_bf16": True}, False, None),
        ({"avx512_bf16": False, "avx512_f": True}, None, None),
    ],
)
def test_a_wide_model_trains_in_16_bits_where_the_processor_has_them(task, monkeypatch, processor, asked, expected):
    classifier = task.trainer().classifier
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: processor, raising=False)
    assert precision.half_precision(classifier, None) is None, "the tests' model is too narrow to gain"
    monkeypatch.setattr(precision, "_LEAST_WIDTH", 1)
    assert precision.half_precision(classifier, asked) == expected


@pytest.mark.parametrize("on_gpu", [False, True])
def test_running_out_of_memory_names_a_mend(task, on_gpu):
    class Greedy(Objective):
        def loss(self, classifier, batch, labels, step):
            if len(labels) > 8:
                if on_gpu:
                    raise torch.OutOfMemoryError("CUDA out of memory.")
                torch.empty(2**60, dtype=torch.uint8)
            return super().loss(classifier, batch, labels, step)

    with pytest.raises(InputError, match=r"ran out of memory .* --set batch_size=8"):
        replace(task, objective=Greedy()).run(Path("model"), CheckpointFile(Path("a")))
    mended = replace(task, objective=Greedy(), settings=TrainSettings(epochs=1, batch_size=8))
    mended.trainer().fit(EXAMPLES[:8], EXAMPLES[:8], "Training", CheckpointFile(Path("a")))


@pytest.mark.parametrize(("uniform", "deviation"), [(False, 1), (True, 3**-0.5)])
def test_noise_drawn_on_the_device_depends_on_the_example_alone(classifier, uniform, deviation):
    tokens = [text.tokens for text in classifier.tokenizer.encode([("a good film",), ("bad",)])]
    both, alone = (
        Step([np.random.default_rng(row) for row in rows])._noise_on_device(
            classifier.pad([tokens[row] for row in rows]), 2000, uniform
        )
        for rows in ((0, 1), (1,))
    )
    assert torch.equal(both[1, :3], alone[0]) and not both[1, 3:].any()
    assert (both[0].mean(), both[0].std()) == pytest.approx((0, deviation), abs=0.03)


def test_training_stops_when_validation_does_not_improve(task):
    settings = TrainSettings(epochs=9, patience=2, batch_size=16, learning_rate=1e-12)
    replace(task, settings=settings).run(Path("model"), CheckpointFile(Path("a")))
    history = History.read(Path("model"))
    assert (history.best_epoch, history.steps) == (1, 9)


def test_the_ddm_family_shares_a_model_and_other_settings_do_not(task):
    def key(defense):
        return replace(task, objective=defense.objective()).key

    assert key(DDM()) == key(ProbabilisticDDM()) == key(EnsembleDDM()) == key(DDM(inference_b_m=0.4))
    assert len({task.key, key(DDM()), key(DDM(b_m=0.3)), replace(task, seed=1).key}) == 4
