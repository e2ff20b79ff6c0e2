"""What a training run leaves behind besides weights."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

TRAINED_ON_FILE = "training-texts.digests"
HISTORY_FILE = "training.json"


@dataclass
class History:
    """A training's steps, time and best epoch, and its curves as points of a step and a value."""

    steps: int = 0
    seconds: float = 0.0
    best_epoch: int = 0
    best_accuracy: float = -1.0
    curves: dict[str, list[tuple[int, float]]] = field(default_factory=dict)

    def add(self, curve: str, value: float) -> None:
        """Add `value` to `curve`, at the present step."""
        self.curves.setdefault(curve, []).append((self.steps, value))

    def extend(self, phase: Self, name: str) -> None:
        """Add a finished `phase`, with `name` before its curves. The best epoch is that of the last validated one."""
        for curve, points in phase.curves.items():
            own = self.curves.setdefault(f"{name}_{curve}" if name else curve, [])
            own += [(self.steps + step, value) for step, value in points]
        self.steps += phase.steps
        self.seconds += phase.seconds
        if phase.best_epoch:
            self.best_epoch, self.best_accuracy = phase.best_epoch, phase.best_accuracy

    @classmethod
    def read(cls, model_folder: Path) -> Self:
        """Return the history that `model_folder` holds."""
        return cls(**json.loads((model_folder / HISTORY_FILE).read_text(encoding="utf-8"))["history"])


def trained_on(folder: Path) -> set[str]:
    """Return the digests of the texts that the model in `folder` was trained on. Empty if advbench does not know."""
    path = folder / TRAINED_ON_FILE
    return set(path.read_text(encoding="utf-8").split()) if path.is_file() else set()
