"""Handing each `--set` to the settings and plugins that it is for."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, TypeVar

from advbench.config.choices import Choice
from advbench.config.request import Override
from advbench.core.contracts import BaseAttack, Plugin
from advbench.core.dependence import is_built_in
from advbench.core.errors import InputError, unknown_name
from advbench.core.parameters import Parameters
from advbench.core.registry import ATTACKS, DEFENSES
from advbench.core.settings import DataSettings, ModelSettings, RunSettings, TrainSettings, split_commas
from advbench.models.black_box.settings import ServiceSettings
from advbench.training.defense import Defense

P = TypeVar("P", bound=Plugin)
S = TypeVar("S", bound=Parameters)

SECTIONS: dict[str, type[Parameters]] = {
    "data": DataSettings,
    "model": ModelSettings,
    "service": ServiceSettings,
    "train": TrainSettings,
    "run": RunSettings,
}


class Overrides:
    """`OWNER.KEY` goes to one section or plugin, and a bare `KEY` to those that share it, if it means one thing.

    A defense also owns the training settings, so that `mi4d.learning_rate` changes its training alone.
    """

    def __init__(self, overrides: Sequence[Override], plugins: Mapping[str, type[Plugin]]) -> None:
        self._fields = {owner: set(cls.model_fields) for owner, cls in (SECTIONS | dict(plugins)).items()}
        self._plugins = plugins
        self._own_training = {name for name, cls in plugins.items() if issubclass(cls, Defense)}
        for override in overrides:
            if not (self._is_known(override.owner, override.name) or self._is_for_another_run(override)):
                raise self._unknown(override)
            self._require_one_meaning(override)
        # The one order of precedence. A higher layer wins; within a layer, the narrower key, wherever it was written.
        self._given = sorted(
            overrides, key=lambda o: (o.layer, bool(o.owner), o.owner not in SECTIONS, bool(o.dataset))
        )

    def section(self, name: str, cls: type[S]) -> S:
        """Return the settings of the section `name`, as a `cls`."""
        return cls.parse(_values(self._reaching([name], self._fields[name])), name)

    def training(self, defense: str, dataset: str) -> TrainSettings:
        """Return the settings with which `defense` is trained on `dataset`."""
        reaching = self._reaching(["train", defense], self._fields["train"] - self._fields[defense])
        return TrainSettings.parse(_values([o for o in reaching if o.dataset in (None, dataset)]), "train")

    def variants(self, choice: Choice[P]) -> dict[str, P]:
        """Return the plugin with its parameters set: once for each value, where a list of values sweeps one.

        A variant's key is the end of its name, which shows the value.
        """
        given, name = choice.instance, choice.name
        own = {key: getattr(given, key) for key in given.model_fields_set} if given else {}
        # An object's own parameters were given with the flags, so only a flag changes them.
        reaching = [o for o in self._reaching([name], self._fields[name]) if o.name not in own or o.origin == "flag"]
        # A preset was written for built-in plugins, and another's key of the same name means something else.
        reaching = [o for o in reaching if o.layer or is_built_in(_declaring(choice.plugin, o.name))]
        values = {key: value for key, value in _values(reaching).items() if key not in choice.fixed}
        if given and not values:
            return {"": given.model_copy()}
        swept = {key: choices for key, value in values.items() if (choices := _choices(value))}
        variants = {}
        for chosen in product(*swept.values()):
            point = dict(zip(swept, map(_nullable, chosen), strict=True))
            plugin = choice.plugin.parse(own | values | choice.fixed | point, name)
            shown = " ".join(f"{key}={getattr(plugin, key)}" for key in swept if len(swept[key]) > 1)
            variants[f"[{shown}]" if shown else ""] = plugin
        return variants

    def _reaching(self, owners: Sequence[str], names: set[str]) -> list[Override]:
        return [override for override in self._given if override.owner in ("", *owners) and override.name in names]

    def _require_one_meaning(self, override: Override) -> None:
        """Attacks share their limits, and defenses what they inherit. Built-ins share a section's keys on purpose."""
        name, meanings = override.name, {}
        if override.owner or override.origin == "preset":
            return
        for owner, plugin in self._plugins.items():
            if name in plugin.model_fields:
                declaring = _declaring(plugin, name)
                meanings[owner] = BaseAttack if issubclass(plugin, BaseAttack) and is_built_in(declaring) else declaring
        if not all(map(is_built_in, meanings.values())):
            meanings |= {owner: section for owner, section in SECTIONS.items() if name in section.model_fields}
        if len(set(meanings.values())) > 1:
            keys = " or ".join(f"{owner}.{name}" for owner in meanings)
            raise InputError(f"'{name}' means several things in this run. Say whose it is: {keys}.")

    def _is_known(self, owner: str, name: str) -> bool:
        if not owner:
            return any(name in fields for fields in self._fields.values())
        return name in self._fields.get(owner, ()) or (owner in self._own_training and name in self._fields["train"])

    def _is_for_another_run(self, override: Override) -> bool:
        """A preset or a config may hold settings for plugins that flags have left out."""
        is_left_out = override.owner not in self._fields and override.owner in (*DEFENSES.names(), *ATTACKS.names())
        return override.origin == "preset" or (override.origin == "config" and is_left_out)

    def _unknown(self, override: Override) -> InputError:
        owner = override.owner
        if owner and owner not in self._fields:
            return InputError(
                f"'{override.key}' is for nothing in this run. {unknown_name('owner', owner, self._fields)}"
            )
        known = self._fields[owner] if owner else set().union(*self._fields.values())
        return unknown_name(f"setting of {owner}" if owner else "setting", override.name, known)


def _declaring(plugin: type[Plugin], name: str) -> type:
    return [cls for cls in plugin.__mro__ if name in getattr(cls, "model_fields", {})][-1]


def _values(overrides: Sequence[Override]) -> dict[str, Any]:
    return {override.name: _nullable(override.value) for override in overrides}


def _nullable(value: object) -> object:
    return None if value == "null" else value


def _choices(value: object) -> list[Any]:
    if isinstance(value, str) and ("," in value or (value.startswith("[") and value.endswith("]"))):
        value = split_commas(value.removeprefix("[").removesuffix("]"))
    return list(value) if isinstance(value, list | tuple) else []
