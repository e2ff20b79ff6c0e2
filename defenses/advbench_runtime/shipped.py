"""A shipped folder: defenses with their statistics, a rule for deciding, and perhaps a transformer."""

import json
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from advbench_runtime import __version__
from advbench_runtime.decision import Decision, Logits
from advbench_runtime.defense import Model, RuntimeDefense, Texts
from advbench_runtime.errors import InputError
from advbench_runtime.explaining import Suspect, differences
from advbench_runtime.predicting import LoadedModel
from advbench_runtime.replies import as_answers
from advbench_runtime.scores import Reading
from advbench_runtime.transformer import Transformer

FORMAT = 1
MANIFEST = "advbench-shipped.json"
DEFENSES = {
    "normalize": "advbench_runtime.normalizing.defense:Normalize",
    "guard": "advbench_runtime.guard:Guard",
    "steady": "advbench_runtime.steady:Steady",
}
"""Those that can be shipped. A folder names them by these keys, so it cannot choose what is imported."""
_WORD_LISTS = ("confusable-homoglyphs", "symspellpy", "textblob")


def installed_versions() -> dict[str, str]:
    """Return the versions of the packages whose code and word lists decide how a text is read."""
    return {"advbench-runtime": __version__} | {name: version(name) for name in _WORD_LISTS}


def read_manifest(folder: Path) -> dict[str, Any]:
    """Return the manifest of a shipped folder, or raise `InputError`."""
    if not (folder / MANIFEST).is_file():
        raise InputError(f"'{folder}' has no {MANIFEST}. Give a folder that `advbench ship` wrote.")
    manifest = read_json(folder / MANIFEST)
    if manifest.get("format") != FORMAT:
        raise InputError(f"'{folder}' has format {manifest.get('format')}; this release reads {FORMAT}. Upgrade it.")
    if unknown := [link["name"] for link in manifest["defenses"] if link["name"] not in DEFENSES]:
        raise InputError(f"'{folder}' needs the defense '{unknown[0]}', which this release lacks. Upgrade it.")
    installed = installed_versions()
    if pins := [f"{name}=={then}" for name, then in manifest["versions"].items() if installed.get(name) != then]:
        warnings.warn(f"'{folder}' was measured with {' '.join(pins)}. Install that, or ship it again.", stacklevel=2)
    return manifest


def read_json(path: Path) -> dict[str, Any]:
    """Return the object in one of a folder's JSON files, or raise `InputError`."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError, RecursionError) as error:
        raise InputError(f"Cannot read {path} ({error}). Copy the whole folder again.") from error


def statistics_files(manifest: dict[str, Any]) -> list[str]:
    """Return the name of each defense's file. They are named as in a model folder."""
    return [
        *(f"before-{position}-statistics.json" for position in range(len(manifest["defenses"]) - 1)),
        "statistics.json",
    ]


def decision_of(manifest: dict[str, Any]) -> Decision:
    """Return the rule for deciding that a manifest states."""
    return Decision(tuple(manifest["harmful"]), manifest["threshold"], manifest["multi_label"])


class ShippedModel(LoadedModel):
    """What `load` returns for a shipped folder."""

    def __init__(self, folder: Path, function: Callable[[list[Any]], Any] | None) -> None:
        manifest = read_manifest(folder)
        super().__init__(manifest["label_names"], manifest["columns"], decision_of(manifest))
        self._model = _open_model(folder, manifest, function)
        # Each defense with all that stands behind it, in the order in which a text passes them.
        self._links: list[tuple[RuntimeDefense, Model]] = []
        for link, file in reversed(list(zip(manifest["defenses"], statistics_files(manifest), strict=False))):
            statistics = read_json(folder / file)
            defense = resolve_name(DEFENSES[link["name"]])(link["parameters"], statistics, self.decision)
            self._links.insert(0, (defense, self._model))
            self._model = partial(defense.logits, model=self._model)

    def _logits(self, inputs: Sequence[Texts]) -> Logits:
        return self._model(inputs)

    def _explained(self, texts: Texts) -> tuple[Logits, list[Suspect] | None, Texts | None]:
        logits, reading = self._model([texts])[0], texts
        for defense, model in self._links:
            reading = defense.reading(reading, model)
        return (logits, differences(texts, reading), reading) if self._links else (logits, None, None)


def _open_model(folder: Path, manifest: dict[str, Any], function: Callable[[list[Any]], Any] | None) -> Model:
    if manifest["transformer"]:
        if function is not None:
            raise InputError(f"'{folder}' holds its own model, to which its defense is fitted. Give it no other.")
        return partial(_finite, Transformer(folder, **manifest["transformer"]))
    if not callable(function):
        raise InputError(
            f"'{folder}' holds no model, since the one that was measured could only be queried. Give that one as "
            "`model`: a function from a list of texts to scores, such as an estimator's predict_proba. "
            "In a command, that is --set wrapped_model=MODEL."
        )
    reading = Reading(**manifest["answers"])
    return partial(_finite, partial(_ask, function, reading, manifest["texts_per_request"]))


def _ask(function: Callable[[list[Any]], Any], reading: Reading, size: int, inputs: Sequence[Texts]) -> Logits:
    given = [texts[0] if len(texts) == 1 else texts for texts in inputs]
    requests = [given[at : at + size] for at in range(0, len(given), size)]
    replies = [(function(request), len(request)) for request in requests]
    try:
        return reading.logits([answer for reply, count in replies for answer in as_answers(reply, count)])
    except ValueError as error:
        raise InputError(f"The function does not answer as the measured model did: {error}") from None


def _finite(model: Model, inputs: Sequence[Texts]) -> Logits:
    """A NaN would otherwise pass as a harmless text."""
    logits = model(inputs)
    if not np.isfinite(logits).all():
        raise ValueError("The model gave scores that are not finite")
    return logits
