"""A model folder: weights, tokenizer, and the defense with its settings and statistics."""

import json
import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from advbench.core.code_files import CodeReference
from advbench.core.contracts import Statistics
from advbench.core.errors import InputError, describe
from advbench.core.migrations import MODEL_FOLDER, migrate_manifest
from advbench.core.registry import DEFENSES
from advbench.training.defense import Cleaning, Defense, Front
from advbench_runtime.decision import Decision

MANIFEST, STATISTICS, PLUGIN, PICKLED = "advbench-model.json", "statistics.json", "defense.py", "defense.pkl"


def file_prefix(position: int) -> str:
    """Return how the files' names start for the defense at `position` among those before the model's own."""
    return f"before-{position}-"


@dataclass(frozen=True)
class Manifest:
    """What a model folder says of its defenses, its classes and its rule for blocking."""

    folder: Path
    name: str
    defense: Defense
    label_names: tuple[str, ...]
    columns: tuple[str, ...]
    max_length: int
    fronts: tuple[Front, ...]
    decision: Decision

    @classmethod
    def read(cls, folder: Path, *, trust_code: bool = False) -> Self:
        """Return the manifest of `folder`, or raise `InputError`. Code in the folder runs only with `trust_code`."""
        if not (folder / MANIFEST).is_file():
            raise InputError(f"'{folder}' has no {MANIFEST}. Give a folder that `advbench train` wrote.")
        values = _read_json(folder / MANIFEST)
        MODEL_FOLDER.require(values.get("format"), folder)
        values = migrate_manifest(values)
        fronts, decision = [], Decision(tuple(values["harmful"]), values["threshold"])
        for position, described in enumerate(values["before"]):
            defense = _defense(folder, file_prefix(position), described, trust_code).deciding(decision)
            fronts.append(Front(described["name"], defense, _read_json(folder / (file_prefix(position) + STATISTICS))))
        return cls(
            folder,
            "+".join([*(front.name for front in fronts), values["defense"]["name"]]),
            _defense(folder, "", values["defense"], trust_code).deciding(decision),
            tuple(values["label_names"]),
            tuple(values["columns"]),
            values["max_length"],
            tuple(fronts),
            decision,
        )

    @property
    def statistics(self) -> Statistics:
        return _read_json(self.folder / STATISTICS)


def _defense(folder: Path, prefix: str, described: dict[str, Any], trust_code: bool) -> Defense:
    name, in_file = described["name"], described["class_in_file"]
    code = folder / (prefix + (PLUGIN if in_file else PICKLED))
    if (in_file or described["pickled"]) and not trust_code:
        raise InputError(f"'{folder}' runs its own {code.name}. If you trust it, add trust_code=true to the settings.")
    # A helper model is stored beside the weights, and named relative to them.
    helpers = {key: str(folder / path) for key, path in described["helpers"].items()}
    if described["pickled"]:
        return _unpickled(code).model_copy(update=helpers)
    if in_file and not isinstance(CodeReference(code.absolute(), in_file).load(), type):
        return Cleaning.in_file(CodeReference(code.absolute(), in_file))
    if not in_file and name not in DEFENSES.names():
        raise InputError(f"'{folder}' needs the defense '{name}'. Install the package that offers it.")
    cls = DEFENSES.load(f"{code}:{in_file}" if in_file else name)
    assert issubclass(cls, Defense)
    return cls.parse(cls.restore_parameters(described["parameters"]) | helpers, name)


def _unpickled(path: Path) -> Defense:
    try:
        defense: Defense = pickle.loads(path.read_bytes())
    except Exception as error:
        raise InputError(f"Cannot load {path} ({describe(error)}). Use the Python that trained this model.") from error
    return defense


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError, RecursionError) as error:
        raise InputError(f"Cannot read {path} ({describe(error)}). Copy the whole model folder again.") from error
