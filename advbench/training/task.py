"""One training, described fully enough to be named, reused, or sent to other machines."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from advbench.core.dependence import training_identity
from advbench.core.files import write_json
from advbench.core.identity import derive_seed, digest
from advbench.core.settings import TrainSettings
from advbench.core.types import Example
from advbench.data.splits import fingerprint, stratified_sample, text_key
from advbench.models.heads import revision_as_read
from advbench.models.source import ModelSource
from advbench.training.history import HISTORY_FILE, TRAINED_ON_FILE, trained_on
from advbench.training.objective import Objective

if TYPE_CHECKING:
    from advbench.training.group import Checkpoints, Group
    from advbench.training.loop import Trainer


@dataclass(frozen=True)
class TrainingTask:
    """What to train, on what, and how. Tasks of equal `key` give the same model."""

    title: str
    source: ModelSource
    objective: Objective
    settings: TrainSettings
    max_length: int
    seed: int
    label_names: tuple[str, ...]
    train: Sequence[Example]
    """The whole split. `settings` may select a part of it for the weights."""
    validation: Sequence[Example]
    device: str = "auto"
    checkpoint_seconds: float = 60
    resources: Mapping[str, Any] = field(default_factory=dict)
    """The defense's `protocol()`."""

    @cached_property
    def identity(self) -> dict[str, Any]:
        splits = [fingerprint(self.train), fingerprint(self.validation)]
        return training_identity(
            self.objective,
            self.resources,
            revision_as_read(self.source),
            self.max_length,
            self.settings,
            self.seed,
            self.label_names,
            splits,
        )

    @property
    def key(self) -> str:
        return digest(self.identity)

    @property
    def example_passes(self) -> float:
        """Roughly its cost, in plain steps on one example, if no phase stops early."""
        size = min(len(self.train), self.settings.train_size or len(self.train))
        return sum(
            phase.objective.passes_per_step * phase.settings(self.settings).epochs * min(size, phase.train_size or size)
            for phase in self.objective.training_phases()
        )

    def trainer(self, group: Group | None = None) -> Trainer:
        """Return a trainer with the model loaded, as one worker of `group`."""
        import torch

        from advbench.models.classifier import Classifier
        from advbench.models.devices import choose_device
        from advbench.training.loop import Trainer

        torch.manual_seed(derive_seed(self.seed, "weights"))
        classifier = Classifier.load(self.source, self.max_length, self.label_names)
        classifier.heads.update(self.objective.heads(classifier))
        classifier.to(choose_device(self.device))
        tools = self.objective.prepare(classifier, self.train)
        return Trainer(classifier, self.objective, self.settings, self.seed, tools, group)

    def run(self, folder: Path, checkpoints: Checkpoints, group: Group | None = None) -> None:
        """Train, resuming from `checkpoints`. The first worker of `group` writes the model to `folder`."""
        from advbench.models.devices import explaining_out_of_memory

        train = stratified_sample(self.train, self.settings.train_size, 0)
        validation = stratified_sample(self.validation, self.settings.validation_size, 0)
        size = self.settings.batch_size
        smaller = f"--set batch_size={size // 2}, " if size > 1 else ""
        with explaining_out_of_memory("Training", f"Use {smaller}a lower max_length or a smaller model."):
            trainer = self.trainer(group)
            history = trainer.fit(train, validation, self.title, checkpoints, self.checkpoint_seconds)
        if trainer.group.rank == 0:
            trainer.classifier.save(folder)
            write_json(folder / HISTORY_FILE, {"identity": self.identity, "history": asdict(history)})
            seen = trained_on(self.source.folder) | {text_key(example.texts) for example in self.train}
            (folder / TRAINED_ON_FILE).write_text("\n".join(sorted(seen)), encoding="utf-8")
