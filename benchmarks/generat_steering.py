"""Does GenerAT's gradient step move its generator? Measured on SST-2 validation sentences."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import typer
from torch.nn.functional import cross_entropy

from advbench.core.settings import DataSettings
from advbench.data.load import load_dataset
from advbench.data.splits import stratified_sample
from advbench.models.classifier import Classifier
from advbench.models.source import find_model
from advbench.training.objective import Step
from advbench_defenses.generat import GenerAT, GenerativeTraining

VICTIM = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
STEP_SIZES = (0, 1e-4, 0.03, 0.1, 0.3, 1)
BATCH = 16


def main(data_dir: Path | None = None, examples: int = 256) -> None:
    sample = stratified_sample(load_dataset("sst2", data_dir, None, DataSettings()).validation, examples, 0)
    sample.sort(key=lambda example: len(example.texts[0]))
    classifier = Classifier.load(find_model(VICTIM), 128)
    objective = GenerAT(generator="distilbert").objective()
    assert isinstance(objective, GenerativeTraining)
    generator = objective.prepare(classifier, [])
    losses: dict[float, list[float]] = {size: [] for size in STEP_SIZES}
    moved, shown = dict.fromkeys(STEP_SIZES, 0), {}
    for start in range(0, len(sample), BATCH):
        part = sample[start : start + BATCH]
        batch = classifier.pad([text.tokens for text in classifier.tokenizer.encode([e.texts for e in part])])
        labels = torch.tensor([example.label for example in part])
        gradient = objective.task_gradient(classifier, batch, labels)[2]
        ids = {}
        for size in STEP_SIZES:
            # The same places and the same draws for every size, so that the step is the only difference.
            step = Step([np.random.default_rng(start + row) for row in range(len(part))], 0, generator)
            perturbed = replace(objective, step_size=size).perturb(classifier, batch, gradient, step)
            with torch.no_grad():
                losses[size] += cross_entropy(classifier(perturbed), labels, reduction="none").tolist()
            ids[size] = perturbed.ids
            moved[size] += int((ids[size] != ids[0]).any(1).sum())
            if start == BATCH * 4:
                shown[size] = classifier.tokenizer.pretrained.decode(ids[size][0], skip_special_tokens=True)
    print("step | sentences unlike the unsteered, % | task loss | rise over unsteered, with its standard error")
    for size in STEP_SIZES:
        rise = np.subtract(losses[size], losses[0])
        figures = f"{np.mean(losses[size]):.3f} | {rise.mean():.3f} ± {rise.std(ddof=1) / len(rise) ** 0.5:.3f}"
        print(f"{size:g} | {100 * moved[size] / len(sample):.0f} | {figures} | {shown.get(size, '')}")


if __name__ == "__main__":
    typer.run(main)
