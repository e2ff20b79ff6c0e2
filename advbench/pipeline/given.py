"""How a row was asked for, so that a report can keep the models' order and write a command that measures it again."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from advbench.config.choices import Choice
from advbench.config.overrides import SECTIONS
from advbench.config.request import DEFAULT_PRESET, Request
from advbench.core.contracts import BaseAttack
from advbench.models.heads import is_multi_label
from advbench.pipeline.chosen_model import ChosenModel
from advbench.pipeline.row import PlannedDefense

# It is free text, and so may hold a key.
_WITHHELD_SETTING = "request_template"


def as_given(
    request: Request, attacks: Iterable[Choice[BaseAttack]], model: ChosenModel, model_number: int, data_number: int
) -> dict[str, Any]:
    """Return the arguments of `request` that measure one `model` on one data set under `attacks` again.

    The numbers are their places in the request. No result depends on this. What is an object, or may hold a secret, is
    only named, under `withheld`.
    """
    options, weights = request.options, model.source.weights
    own_model = options.model[model_number] if options.model else model.name
    is_url = isinstance(own_model, str) and own_model.lower().startswith(("http://", "https://"))
    things: dict[str, Sequence[Any]] = {
        "model": [None if is_url and own_model != model.name else own_model],
        "dataset": [options.dataset[data_number]],
        "attack": options.attack,
    }
    withheld = [key for key, given in things.items() if not all(isinstance(thing, str) for thing in given)]
    arguments: dict[str, Any] = {key: ",".join(given) for key, given in things.items() if key not in withheld}
    arguments |= {
        "no_train": model.is_finished,
        "data_dir": options.data_dir and str(options.data_dir),
        "split": options.split,
        "harmful": options.harmful and list(options.harmful),
        "at_fpr": options.at_fpr,
        "preset": None if request.preset == DEFAULT_PRESET else request.preset,
        "set": _settings(request, attacks),
    }
    withheld += {override.name for override in request.overrides} & {_WITHHELD_SETTING}
    return {
        "position": model_number,
        "start": str(Path.cwd()),
        "out": str(options.out),
        "arguments": arguments,
        "withheld": withheld,
        "attack_keys": sorted(arguments["set"].keys() - _settings(request, ()).keys()),
        "can_retrain": weights is not None and not (model.manifest or is_multi_label(weights)),
    }


def with_defense(given: dict[str, Any], defense: PlannedDefense) -> dict[str, Any]:
    """Return `given` with the links of `defense`, in the order in which a text passes them, and their parameters."""
    links = (*defense.fronts, (defense.name, defense.plugin))
    return given | {"defenses": {name: plugin.model_dump(mode="json", exclude_unset=True) for name, plugin in links}}


def _settings(request: Request, attacks: Iterable[Choice[BaseAttack]]) -> dict[str, Any]:
    """Those that hold under any defense."""
    fields = {name: section.model_fields for name, section in SECTIONS.items()}
    fields |= {attack.name: attack.plugin.model_fields for attack in attacks}
    kept = tuple(
        replace(override, value=to_jsonable_python(override.value, fallback=str))
        for override in request.overrides
        if override.name != _WITHHELD_SETTING
        and any(override.name in known for owner, known in fields.items() if override.owner in ("", owner))
    )
    return dict(replace(request, overrides=kept).as_config(())["set"])
