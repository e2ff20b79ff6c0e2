"""What the user asked for: a preset, under a config file, under flags."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import BeforeValidator, Field

from advbench.core.errors import InputError, describe, unknown_name
from advbench.core.parameters import Parameters
from advbench.core.settings import split_commas
from advbench.data.catalog import DEFAULT_DATASET
from advbench.data.formats import decode, read_bytes

CONFIG_FORMAT = 1
DEFAULT_PRESET = "quick"
_PRESETS = Path(__file__).with_name("presets")

Origin = Literal["preset", "config", "flag"]


def _names(value: object) -> object:
    """A path with a comma in it is one name."""
    if isinstance(value, str) and "," in value and len(value) < 255 and Path(value).exists():
        return [value]
    names = split_commas(value)
    return list(dict.fromkeys(map(str, names))) if isinstance(names, list | tuple) else names


_Names = Annotated[tuple[str, ...], BeforeValidator(_names), Field(min_length=1)]


class Options(Parameters):
    """The flags of `advbench run`, which are also the keys of a config file."""

    defense: _Names | None = None
    attack: _Names = ("all",)
    dataset: _Names = (DEFAULT_DATASET,)
    data_dir: Path | None = None
    split: str | None = None
    model: str | None = None
    no_train: bool = False
    examples: int = Field(default=100, ge=1)
    seed: Annotated[tuple[Annotated[int, Field(ge=0, lt=2**63)], ...], BeforeValidator(_names), Field(min_length=1)] = (
        0,
    )
    out: Path = Path("advbench-results")
    workers: int | None = Field(default=None, ge=1)
    address: str | None = None
    train_by_dataset: dict[str, dict[str, Any]] = Field(default_factory=dict)


@dataclass(frozen=True)
class Override:
    key: str
    value: object
    origin: Origin


@dataclass(frozen=True)
class Request:
    options: Options
    overrides: tuple[Override, ...]
    """In rising order of precedence."""
    preset: str


def preset_summaries() -> dict[str, str]:
    """A preset's file opens with a comment that says what it is."""
    paths = sorted(_PRESETS.glob("*.yaml"))
    return {path.stem: path.read_text(encoding="utf-8").partition("\n")[0].removeprefix("# ") for path in paths}


def make_request(flags: Mapping[str, Any]) -> Request:
    """`flags` may also hold `preset`, `config` and `set`. None stands for a flag that was not given."""
    given = {name: value for name, value in flags.items() if value is not None}
    config = read_config(Path(given.pop("config"))) if "config" in given else {}
    configured_preset = config.pop("preset", DEFAULT_PRESET)
    preset = str(given.pop("preset", configured_preset))
    if preset not in preset_summaries():
        raise unknown_name("preset", preset, preset_summaries())
    layers: dict[Origin, dict[str, Any]] = {
        "preset": read_config(_PRESETS / f"{preset}.yaml"),
        "config": config,
        "flag": given,
    }
    options: dict[str, Any] = {}
    overrides = []
    for origin, layer in layers.items():
        overrides += [Override(key, value, origin) for key, value in _flattened(layer.pop("set", None) or {}).items()]
        options |= layer
    if isinstance(options.get("model"), PathLike):
        options["model"] = fspath(options["model"])
    return Request(Options.parse(options, ""), tuple(overrides), preset)


def read_config(path: Path) -> dict[str, Any]:
    try:
        config = yaml.safe_load(decode(read_bytes(path), str(path)))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, row {mark.line + 1}" if mark else path
        raise InputError(f"{place} is not YAML ({getattr(error, 'problem', describe(error))}). Mend it.") from None
    if not isinstance(config, dict) or not isinstance(config.get("set") or {}, dict):
        raise InputError(f"{path} is no config. Write lines such as `defense: ddm` and `set: {{b_m: 0.3}}`.")
    if (version := config.pop("format", CONFIG_FORMAT)) not in (CONFIG_FORMAT, str(CONFIG_FORMAT)):
        raise InputError(f"{path} has format {version}; this advbench reads {CONFIG_FORMAT}. Upgrade it.")
    config = {str(key).replace("-", "_"): value for key, value in config.items() if value is not None}
    known = [*Options.model_fields, "preset", "set"]
    for key in config:
        if key not in known:
            raise InputError(f"{path}: {unknown_name('key', key, known)} Settings go under `set`.")
    return config


def _flattened(settings: Mapping[str, Any]) -> dict[str, Any]:
    """`ddm: {b_m: 0.3}` is `ddm.b_m: 0.3`."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        if isinstance(value, dict) and not str(key).endswith("label_map"):
            flat |= {f"{key}.{name}": inner for name, inner in value.items()}
        else:
            flat[str(key)] = value
    return flat
