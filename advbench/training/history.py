"""What a training run leaves behind besides weights."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

HISTORY_FILE = "training.json"


@dataclass
class History:
    steps: int = 0
    seconds: float = 0.0
    best_epoch: int = 0
    best_accuracy: float = -1.0
    curves: dict[str, list[tuple[int, float]]] = field(default_factory=dict)

    def add(self, curve: str, value: float) -> None:
        self.curves.setdefault(curve, []).append((self.steps, value))

    @classmethod
    def read(cls, model_folder: Path) -> Self:
        return cls(**json.loads((model_folder / HISTORY_FILE).read_text(encoding="utf-8"))["history"])
