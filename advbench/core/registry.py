"""Finding defenses and attacks by name. The built-in ones use the same entry points as anyone else's."""

import sys
from dataclasses import dataclass
from functools import lru_cache
from importlib.metadata import EntryPoints, entry_points
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

from advbench.core.code_files import CodeReference
from advbench.core.contracts import Attack, BaseAttack, BaseDefense, Plugin
from advbench.core.errors import InputError, describe, unknown_name

P = TypeVar("P", bound=Plugin)

CONTROL = "none"
WORST_CASE = "worst-case"
STANDARD_ATTACKS = ("textfooler", "bert-attack", "deepwordbug", "textbugger")
"""`--attack all`. It is fixed, so that installing a plugin changes nobody's table."""
THREAT_ATTACKS = ("typos", "disguises", "synonyms", "padding", "mixture")
"""`--attack threats`, which is as fixed."""
ATTACK_GROUPS = {"all": STANDARD_ATTACKS, "threats": THREAT_ATTACKS}


@lru_cache(maxsize=4)
def _scan(group: str, _search_path: object) -> EntryPoints:
    return entry_points(group=group)


@dataclass(frozen=True)
class Registry(Generic[P]):
    """The installed plugins of one `kind`, which are subclasses of `base`."""

    kind: str
    base: type[Plugin]

    def names(self) -> list[str]:
        """Return the names that installed packages offer, sorted."""
        return sorted(self._offered().names)

    def load(self, name: str) -> type[P]:
        """Return the class that `name` stands for: an entry point's, or FILE.py:Class."""
        reference = CodeReference.parse(name)
        return self.checked(reference.load() if reference else self._from_entry_point(name), name)

    def name_of(self, cls: type) -> str | None:
        """Return the name under which a package offers this class, or None."""
        target = f"{cls.__module__}:{cls.__qualname__}"
        return next((entry.name for entry in self._offered() if entry.value == target), None)

    def checked(self, plugin: Any, name: str) -> type[P]:
        """Return `plugin` as a class of this kind, or raise an `InputError` that says what `name` lacks."""
        if self.kind == "attack" and hasattr(plugin, "as_attack"):
            plugin = plugin.as_attack()
        if not (isinstance(plugin, type) and issubclass(plugin, self.base)):
            raise InputError(f"'{name}' is no {self.kind}. Make it a subclass of advbench.plugin.{self.kind.title()}.")
        if missing := sorted(getattr(plugin, "__abstractmethods__", ())):
            raise InputError(f"The {self.kind} '{name}' lacks {', '.join(missing)}. Define it in the class.")
        return cast("type[P]", plugin)

    def _offered(self) -> EntryPoints:
        # A scan reads every installed package. It is redone when one may have been installed, as a notebook does.
        search_path = tuple((folder, Path(folder).stat().st_mtime_ns) for folder in sys.path if Path(folder).exists())
        own = _scan(f"advbench.{self.kind}s", search_path)
        # A threat is an attack too, unless its package brings a search of its own under that name.
        threats = _scan("advbench.threats", search_path) if self.kind == "attack" else ()
        return EntryPoints([*own, *(entry for entry in threats if entry.name not in own.names)])

    def _from_entry_point(self, name: str) -> Any:
        found = self._offered().select(name=name)
        if not found:
            raise unknown_name(self.kind, name, [*self.names(), *(ATTACK_GROUPS if self.kind == "attack" else ["all"])])
        targets = sorted({entry.value for entry in found})
        if len(targets) > 1:
            raise InputError(f"Two packages offer the {self.kind} '{name}': {', '.join(targets)}. Uninstall one.")
        try:
            return next(iter(found)).load()
        except Exception as error:
            raise InputError(
                f"The {self.kind} '{name}' does not load ({describe(error)}). Reinstall or mend {targets[0]}."
            ) from error


DEFENSES: Registry[BaseDefense] = Registry("defense", BaseDefense)
ATTACKS: Registry[BaseAttack] = Registry("attack", BaseAttack)


def load_attack(name: str, **parameters: object) -> Attack:
    """Return an attack that queries the victim, named as for --attack, with these `parameters`."""
    attack = ATTACKS.load(name).parse(parameters, name)
    if not isinstance(attack, Attack):
        raise InputError(f"'{name}' does not query a victim itself. Name an attack such as textfooler.")
    return attack
