"""Finding defenses and attacks by name. The built-in ones use the same entry points as anyone else's."""

from dataclasses import dataclass
from importlib.metadata import entry_points
from typing import Generic, TypeVar

from advbench.core.contracts import Attack, Defense, Plugin
from advbench.core.errors import InputError, describe, unknown_name

P = TypeVar("P", bound=Plugin)

CONTROL = "none"
STANDARD_ATTACKS = ("textfooler", "bert-attack", "deepwordbug", "textbugger")
"""`--attack all`. It is fixed, so that installing a plugin changes nobody's table."""


@dataclass(frozen=True)
class Registry(Generic[P]):
    kind: str
    base: type[Plugin]

    def names(self) -> list[str]:
        return sorted(entry_points(group=f"advbench.{self.kind}s").names)

    def load(self, name: str) -> type[P]:
        found = entry_points(group=f"advbench.{self.kind}s", name=name)
        if not found:
            raise unknown_name(self.kind, name, [*self.names(), "all"])
        targets = sorted({entry.value for entry in found})
        if len(targets) > 1:
            raise InputError(f"Two packages offer the {self.kind} '{name}': {', '.join(targets)}. Uninstall one.")
        try:
            plugin: type[P] = next(iter(found)).load()
        except Exception as error:
            raise InputError(
                f"The {self.kind} '{name}' does not load ({describe(error)}). Reinstall or mend {targets[0]}."
            ) from error
        if not (isinstance(plugin, type) and issubclass(plugin, self.base)):
            raise InputError(f"{targets[0]} is no {self.kind}. Make it a subclass of {self.base.__name__}.")
        return plugin


DEFENSES: Registry[Defense] = Registry("defense", Defense)
ATTACKS: Registry[Attack] = Registry("attack", Attack)
