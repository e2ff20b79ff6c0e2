"""What a result depends on. Nothing else decides whether a stored model or record may stand for a new one.

A trained model depends on `training_identity`, a row of the table on `victim_identity`, and a cell on its row and its
attack's `plugin_identity`. Stored results are found by digests of these, so a part that is added later must be left out
wherever it changes nothing. What cannot be named by its content is known by its answers: see `is_known_by_answers`.
"""

import hashlib
import inspect
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from advbench.core.contracts import Plugin
from advbench.core.errors import InputError
from advbench.core.identity import digest, file_digest
from advbench.core.migrations import STORED_CLASS_NAMES
from advbench.core.settings import Precision, TrainSettings
from advbench.core.types import Replay
from advbench_runtime.decision import Decision

PROTOCOL = "advbench-1"
"""Names the harness's own rules: how samples are drawn and successes judged. Raise it when they change."""
LOOP_VERSION = 1
"""The same for the training loop."""
OWN_PACKAGES = ("advbench", "advbench_defenses", "advbench_attacks", "advbench_tuning", "advbench_runtime")


def is_built_in(cls: type) -> bool:
    """Return whether a class is one of advbench's own."""
    return cls.__module__.partition(".")[0] in OWN_PACKAGES


def plugin_identity(plugin: Plugin) -> dict[str, Any]:
    """Return what a plugin's results depend on.

    That is its code, the parameters that are not at their defaults, the files that they name, and its `protocol()`.
    """
    identity = _code_version(type(plugin)) | {"parameters": changed_parameters(plugin)}
    if files := {name: _by_content(value) for name, value in plugin if _names_files(value)}:
        identity["files"] = files
    return identity | plugin.protocol()


def changed_parameters(plugin: Plugin) -> dict[str, Any]:
    """Return the parameters that are not at their defaults, but for those that name files.

    Without the defaults, a parameter that a later release adds does not orphan stored results.
    """
    values = plugin.model_dump(mode="json", exclude_defaults=True)
    return {name: value for name, value in values.items() if not _names_files(getattr(plugin, name))}


def training_identity(
    objective: Any,
    resources: Mapping[str, Any],
    model: str,
    max_length: int,
    settings: TrainSettings,
    seed: int,
    label_names: Sequence[str],
    splits: Sequence[str],
) -> dict[str, Any]:
    """Return all that a trained model depends on.

    `resources` is the defense's `protocol()`. Those that the objective has a field for take part in training.
    """
    parameters = {field.name: _by_content(getattr(objective, field.name)) for field in fields(objective)}
    used = {name: stamp for name, stamp in resources.items() if parameters.get(name) is not None}
    return {
        "loop": LOOP_VERSION,
        "objective": _code_version(type(objective))
        | {"parameters": parameters}
        | ({"resources": used} if used else {}),
        "model": model,
        "max_length": max_length,
        "settings": settings.model_dump(exclude_defaults=True),
        "seed": seed,
        "labels": label_names,
        "data": splits,
    }


def victim_identity(
    defenses: Sequence[Plugin],
    weights: str | None,
    max_length: int,
    label_names: Sequence[str],
    splits: Sequence[str],
    decision: Decision,
    at_fpr: float | None,
    precision: Precision,
) -> str:
    """Return a digest of all that a row's answers depend on.

    `defenses` are in the order in which a text passes them. `weights` is a model's revision, or a training's key.
    """
    *fronts, last = map(plugin_identity, defenses)
    return digest(
        PROTOCOL,
        last,
        weights,
        max_length,
        label_names,
        splits,
        *fronts,
        *([] if decision.is_plain else [asdict(decision)]),
        *([] if at_fpr is None else [at_fpr]),
        *([] if precision == "float32" else [precision]),
    )


def fixed_set_identity(replays: Sequence[Replay]) -> str:
    """Return a digest of a set of adversarial texts."""
    return digest([{name: value for name, value in asdict(replay).items() if name != "edits"} for replay in replays])


def is_known_by_answers(defenses: Sequence[Plugin], model_is_digested: bool) -> bool:
    """Return whether a victim can be recognized only by how it answers.

    Code that is not ours may read any file or service, so no digest says that it is still the same.
    """
    holds_a_function = any(callable(value) for defense in defenses for _, value in defense)
    return not model_is_digested or holds_a_function or not all(is_built_in(type(defense)) for defense in defenses)


def code_revision(value: Any) -> str:
    """Return a digest of a function or a class: of its file, or else of its code and every value that it refers to."""
    import cloudpickle

    source = _source_file(value)
    if source and "<" not in getattr(value, "__qualname__", "<"):
        return file_digest(source)[:12]
    try:
        return digest(hashlib.sha256(cloudpickle.dumps(value)).hexdigest(), source and file_digest(source))
    except Exception:
        # What cannot be told apart from an earlier form of itself is never reused.
        return uuid.uuid4().hex[:12]


def _code_version(cls: Any) -> dict[str, Any]:
    """An outside plugin's source is part of its version: its author edits it without raising a number."""
    if is_built_in(cls):
        return {"class": STORED_CLASS_NAMES.get(cls.__name__, cls.__name__), "version": cls.version}
    return {"class": cls.__name__, "version": cls.version, "source": code_revision(cls)}


def _source_file(value: Any) -> Path | None:
    """None for what a notebook or the running script defines, which may change with no file changing."""
    module = inspect.getmodule(value)
    file = getattr(module, "__file__", None)
    return Path(file) if module and module.__name__ != "__main__" and file and Path(file).is_file() else None


def _names_files(value: object) -> bool:
    members = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    return isinstance(value, Path) or any(map(_names_files, members))


def _by_content(value: Any) -> Any:
    if not _names_files(value):
        return to_jsonable_python(value, fallback=code_revision)
    if isinstance(value, dict):
        return {key: _by_content(member) for key, member in value.items()}
    if not isinstance(value, Path):
        return [_by_content(member) for member in value]
    path = value.expanduser()
    try:
        files = sorted(file for file in path.rglob("*") if file.is_file()) if path.is_dir() else [path]
        return digest({file.relative_to(path).as_posix(): file_digest(file) for file in files})
    except FileNotFoundError:
        # A plugin may name a file that it writes, or can do without.
        return None
    except OSError as error:
        raise InputError(f"Cannot read '{path}' ({error.strerror}). Check the path and its rights.") from error
