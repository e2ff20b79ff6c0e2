"""What the user asked for: a preset, under a config file, under flags."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

import yaml
from pydantic_core import to_jsonable_python

from advbench.config.options import Layers, Options
from advbench.core.errors import InputError, describe, unknown_name
from advbench.core.migrations import CONFIG
from advbench.core.parameters import Parameters
from advbench.core.settings import TrainSettings
from advbench.data.opening import read_text
from advbench.results.folder import MODELS, RECORDS, SUPERSEDED

DEFAULT_PRESET = "quick"
_PRESETS = Path(__file__).with_name("presets")

Origin = Literal["preset", "config", "flag"]


class _ByDataset(Parameters):
    train_by_dataset: dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Override:
    """One value from `set`, and where it was given."""

    key: str
    value: object
    origin: Origin
    layer: int
    """A higher layer wins: the preset, the config, the config's part, the flags."""
    dataset: str | None = None
    """For a training setting from `train_by_dataset`."""

    @property
    def owner(self) -> str:
        return self.key.strip().rpartition(".")[0]

    @property
    def name(self) -> str:
        return self.key.strip().rpartition(".")[2].lower().replace("-", "_")


@dataclass(frozen=True)
class Request:
    """The checked flags of one run, and its settings."""

    options: Options
    overrides: tuple[Override, ...]
    """In rising order of precedence."""
    preset: str
    part: str | None = None

    def with_settings(self, settings: Mapping[str, object]) -> Self:
        """Return the request with further settings, which win over all others."""
        layer = 1 + max((override.layer for override in self.overrides), default=0)
        added = (Override(key, value, "flag", layer) for key, value in settings.items())
        return replace(self, overrides=(*self.overrides, *added))

    def as_config(self, keys: Iterable[str]) -> dict[str, Any]:
        """Return a config with the options `keys`, under which every setting has the value that it has here.

        A config has one layer, in which a narrower key wins. So what a higher layer had beaten is left out.
        """
        kept = [
            override
            for override in self.overrides
            if override.origin != "preset" and not any(_beats(other, override) for other in self.overrides)
        ]
        by_dataset: dict[str, dict[str, Any]] = {}
        for override in kept:
            if override.dataset:
                by_dataset.setdefault(override.dataset, {})[override.name] = override.value
        options = {key: getattr(self.options, key) for key in keys if getattr(self.options, key)}
        config = {"format": CONFIG.version, "preset": self.preset, **options}
        config |= {"train_by_dataset": by_dataset} if by_dataset else {}
        return dict(to_jsonable_python(config | {"set": {o.key: o.value for o in kept if not o.dataset}}))


def _beats(higher: Override, lower: Override) -> bool:
    """Whether `higher` reaches all that `lower` does."""
    is_for_training = higher.owner == "train" and higher.name in TrainSettings.model_fields
    is_as_wide = higher.owner in ("", lower.owner) or is_for_training
    return (
        higher.layer > lower.layer
        and higher.name == lower.name
        and is_as_wide
        and higher.dataset in (None, lower.dataset)
    )


def preset_summaries() -> dict[str, str]:
    """Return what each preset is for, by its name. Its file opens with a comment that says so."""
    paths = sorted(_PRESETS.glob("*.yaml"))
    return {path.stem: path.read_text(encoding="utf-8").partition("\n")[0].removeprefix("# ") for path in paths}


def make_requests(flags: Mapping[str, Any]) -> list[Request]:
    """Return a request for each part of the config, or for those that `part` names. Without parts there is one."""
    given = {name: value for name, value in flags.items() if value is not None}
    config = read_config(Path(given.pop("config"))) if "config" in given else {}
    parts = config.pop("parts", {})
    if not parts:
        if "part" in given:
            raise InputError("--part needs a --config that has `parts`. Leave it out.")
        return [_layered([config], given)]
    wanted = Layers.parse({"part": given.pop("part", list(parts))}, "").part or ()
    for name in wanted:
        if name not in parts:
            raise unknown_name("part", name, parts)
    return [_layered([config, part], given, name) for name, part in parts.items() if name in wanted]


def make_request(flags: Mapping[str, Any]) -> Request:
    """Return the one request that `flags` make. They may hold `preset`, `config` and `set`, and None if not given."""
    request = make_requests(flags)[0]
    if request.part:
        raise InputError(f"{flags['config']} has `parts`, which only `advbench run` takes. Give a config without.")
    return request


def _layered(configs: list[dict[str, Any]], flags: dict[str, Any], part: str | None = None) -> Request:
    preset = str(next((layer["preset"] for layer in (flags, *configs[::-1]) if "preset" in layer), DEFAULT_PRESET))
    if preset not in preset_summaries():
        raise unknown_name("preset", preset, preset_summaries())
    layers: list[tuple[Origin, dict[str, Any]]] = [("preset", read_config(_PRESETS / f"{preset}.yaml"))]
    layers += [("config", config) for config in configs]
    layers.append(("flag", flags))
    options: dict[str, Any] = {}
    overrides = []
    for number, (origin, layer) in enumerate(layers):
        if not isinstance(settings := layer.get("set") or {}, Mapping):
            raise InputError(f"Got {settings!r:.60} as `set`. Give the settings by name, as in {{'epochs': 2}}.")
        overrides += [Override(key, value, origin, number) for key, value in _flattened(settings).items()]
        by_dataset = _ByDataset.parse({"train_by_dataset": layer.get("train_by_dataset", {})}, "").train_by_dataset
        for dataset, values in by_dataset.items():
            overrides += [Override(f"train.{key}", value, origin, number, dataset) for key, value in values.items()]
        options |= {key: value for key, value in layer.items() if key not in ("preset", "set", "train_by_dataset")}
    return Request(Options.parse(options, ""), tuple(overrides), preset, part)


def read_config(path: Path) -> dict[str, Any]:
    """Return the values of a YAML config, once its keys are known to be flags."""
    try:
        config = yaml.safe_load(read_text(path))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, row {mark.line + 1}" if mark else path
        raise InputError(f"{place} is not YAML ({getattr(error, 'problem', describe(error))}). Mend it.") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be a config. Check that it is the right file.") from None
    if isinstance(config, dict):
        CONFIG.require(config.pop("format", CONFIG.version), path)
    keys = {*Options.model_fields, "preset", "set", "train_by_dataset"}
    config = _checked(config, str(path), keys | {"parts"})
    if "parts" in config:
        if not isinstance(config["parts"], dict):
            raise InputError(f"{path}: `parts` needs names. Write `parts: {{small: {{model: minilm}}}}`.")
        config["parts"] = {
            _part_name(name, path): _checked({} if part is None else part, f"{path}, part '{name}'", keys - {"out"})
            for name, part in config["parts"].items()
        }
    return config


def _checked(config: object, place: str, known: set[str]) -> dict[str, Any]:
    if not isinstance(config, dict) or not isinstance(config.get("set") or {}, dict):
        raise InputError(f"{place} is no config. Write lines such as `defense: ddm` and `set: {{b_m: 0.3}}`.")
    values = {str(key).replace("-", "_"): value for key, value in config.items() if value is not None}
    for key in values:
        if key not in known:
            raise InputError(f"{place}: {unknown_name('key', key, sorted(known))} Settings go under `set`.")
    return values


def _part_name(name: object, path: Path) -> str:
    """It names a folder inside the result folder."""
    taken = (MODELS, RECORDS, SUPERSEDED)
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", str(name)) or name in taken:
        rule = f"Use small letters, digits, - and _, and none of {', '.join(taken)}."
        raise InputError(f"{path}: '{name}' cannot name a part. {rule}")
    return str(name)


def _flattened(settings: Mapping[str, Any]) -> dict[str, Any]:
    """`ddm: {b_m: 0.3}` is `ddm.b_m: 0.3`."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        if isinstance(value, dict) and not str(key).endswith(("label_map", "request_template")):
            flat |= {f"{key}.{name}": inner for name, inner in value.items()}
        else:
            flat[str(key)] = value
    return flat
