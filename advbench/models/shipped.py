"""A model folder: weights, tokenizer, and the defense with its settings and statistics."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np

from advbench.core.contracts import Defense, Statistics
from advbench.core.errors import InputError, describe
from advbench.core.registry import DEFENSES
from advbench.core.types import Suspect, Texts
from advbench.models.source import find_model

FORMAT = 1
MANIFEST, STATISTICS, PLUGIN = "advbench-model.json", "statistics.json", "defense.py"
_TEXTS_PER_BATCH = 256


@dataclass(frozen=True)
class Manifest:
    folder: Path
    name: str
    defense: Defense
    label_names: tuple[str, ...]
    columns: tuple[str, ...]
    max_length: int

    @classmethod
    def read(cls, folder: Path, *, trust_code: bool = False) -> Self:
        if not (folder / MANIFEST).is_file():
            raise InputError(f"'{folder}' has no {MANIFEST}. Give a folder that `advbench train` wrote.")
        values = _read_json(folder / MANIFEST)
        if values.get("format") != FORMAT:
            raise InputError(f"'{folder}' has format {values.get('format')}; this advbench reads {FORMAT}. Upgrade it.")
        described = values["defense"]
        if described["class_in_file"] and not trust_code:
            raise InputError(f"'{folder}' runs its own {PLUGIN}. If you trust it, add trust_code=true to the settings.")
        name = f"{folder / PLUGIN}:{described['class_in_file']}" if described["class_in_file"] else described["name"]
        if not described["class_in_file"] and name not in DEFENSES.names():
            raise InputError(f"'{folder}' needs the defense '{name}'. Install the package that offers it.")
        # A helper model is stored beside the weights, and named relative to them.
        parameters = described["parameters"] | {key: str(folder / path) for key, path in described["helpers"].items()}
        defense = DEFENSES.load(name).parse(parameters, described["name"])
        assert isinstance(defense, Defense)
        labels, columns = tuple(values["label_names"]), tuple(values["columns"])
        return cls(folder, described["name"], defense, labels, columns, values["max_length"])

    @property
    def statistics(self) -> Statistics:
        return _read_json(self.folder / STATISTICS)


@dataclass(frozen=True)
class Prediction:
    label: str
    index: int
    probabilities: dict[str, float]
    suspects: list[Suspect] | None = None
    """With `explain`, each word's score and what the defense did; None for a defense that detects nothing."""


class DefendedModel:
    """What `advbench.load` returns."""

    def __init__(self, folder: Path, device: str, seed: int | None, trust_code: bool) -> None:
        manifest = Manifest.read(folder, trust_code=trust_code)
        from advbench.models.classifier import Classifier
        from advbench.models.loading import choose_device

        classifier = Classifier.load(find_model(str(folder.absolute())), manifest.max_length)
        classifier.restore_heads(manifest.defense.objective().heads)
        self.predictor = manifest.defense.predictor(classifier.to(choose_device(device)), manifest.statistics)
        self.label_names = manifest.label_names
        self.columns = manifest.columns
        self._rng = np.random.default_rng(seed)

    def predict(self, texts: str | Iterable[str | Sequence[str]], *, explain: bool = False) -> list[Prediction]:
        """One prediction for each text, or for each pair of texts."""
        return list(self.stream([texts] if isinstance(texts, str) else texts, explain=explain))

    def stream(self, texts: Iterable[str | Sequence[str]], *, explain: bool = False) -> Iterator[Prediction]:
        """As `predict`, holding one batch at a time."""
        inputs = map(self._checked, texts)
        while batch := list(islice(inputs, 1 if explain else _TEXTS_PER_BATCH)):
            # The same seed for both calls, so that a randomized defense explains the draw that it answered with.
            seed = self._rng.integers(2**63)
            logits = self.predictor.checked_logits(batch, np.random.default_rng(seed)).astype(np.float64)
            suspects = self.predictor.suspects(batch[0], np.random.default_rng(seed)) if explain else None
            for weights in np.exp(logits - logits.max(axis=1, keepdims=True)):
                probabilities = dict(zip(self.label_names, (weights / weights.sum()).tolist(), strict=True))
                yield Prediction(self.label_names[weights.argmax()], int(weights.argmax()), probabilities, suspects)

    def _checked(self, text: object) -> Texts:
        texts = tuple(text) if isinstance(text, list | tuple) else (text,)
        if len(texts) != len(self.columns) or not all(isinstance(part, str) for part in texts):
            wanted = "a text" if len(self.columns) == 1 else f"a pair of texts ({', '.join(self.columns)})"
            raise InputError(f"Got {text!r:.60}. Give this model {wanted} for each prediction.")
        return texts


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"Cannot read {path} ({describe(error)}). Copy the whole model folder again.") from error
