"""Does GenerAT's gradient step move its generator, and toward a higher task loss? On SST-2 validation sentences."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import typer
from torch.nn.functional import cross_entropy

from advbench.core.settings import DataSettings
from advbench.data.load import load_dataset
from advbench.models.batches import Padded
from advbench.models.classifier import Classifier
from advbench.models.source import find_model
from advbench.training.objective import Step
from advbench_defenses.generat import GenerAT, GenerativeTraining

VICTIM = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
OTHER_SIZES = (1e-4, 0.01, 0.4)
BATCH = 16


def main(data_dir: Path | None = None, draws: int = 4) -> None:
    sample = sorted(load_dataset("sst2", data_dir, None, DataSettings()).validation, key=lambda e: len(e.texts[0]))
    classifier = Classifier.load(find_model(VICTIM), 128)
    objective = GenerAT(generator="distilbert").objective()
    assert isinstance(objective, GenerativeTraining)
    generator, default = objective.prepare(classifier, []), objective.step_size
    outputs: list[torch.Tensor] = []
    generator.register_forward_hook(lambda *call: outputs.append(call[-1].softmax(1)))

    def perturb(batch: Padded, gradient: torch.Tensor, size: float, seed: tuple[int, int]) -> Padded:
        # The same places and the same draws for every size, so that the step is the only difference.
        step = Step([np.random.default_rng([*seed, row]) for row in range(len(batch.ids))], 0, generator)
        return replace(objective, step_size=size).perturb(classifier, batch, gradient, step)

    losses: dict[float, list[float]] = {0: [], default: []}
    moved: dict[float, list[float]] = {size: [] for size in sorted((*OTHER_SIZES, default))}
    for number, start in enumerate(range(0, len(sample), BATCH)):
        part = sample[start : start + BATCH]
        batch = classifier.pad([text.tokens for text in classifier.tokenizer.encode([e.texts for e in part])])
        labels = torch.tensor([example.label for example in part])
        gradient = objective.task_gradient(classifier, batch, labels)[2]
        with torch.no_grad():
            for size, means in losses.items():
                drawn = [classifier(perturb(batch, gradient, size, (number, draw))) for draw in range(draws)]
                means += torch.stack([cross_entropy(z, labels, reduction="none") for z in drawn]).mean(0).tolist()
        outputs.clear()
        if number % 8 == 0:
            for size in (0, *moved):
                perturb(batch, gradient, size, (number, 0))
            for shares, steered in zip(moved.values(), outputs[1:], strict=True):
                shares += ((steered - outputs[0]).abs().sum(1) / 2).tolist()

    for size, shares in moved.items():
        print(f"A step of {size:g} moves {np.mean(shares):.2%} of the generator's probability ({len(shares)} places).")
    rise, plain, steered = np.subtract(losses[default], losses[0]), np.mean(losses[0]), np.mean(losses[default])
    print(f"Task loss on {len(rise)} sentences: {plain:.3f} unsteered, {steered:.3f} steered.")
    print(f"The rise is {rise.mean():.3f}, with a standard error of {rise.std(ddof=1) / len(rise) ** 0.5:.3f}.")


if __name__ == "__main__":
    typer.run(main)
