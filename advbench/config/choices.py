"""From what `--defense` and `--attack` name, or the objects given in their place, to plugin classes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

from advbench.core.code_files import CodeReference
from advbench.core.contracts import BaseAttack, BaseDefense, Plugin, StandaloneDefense, Suite
from advbench.core.errors import InputError
from advbench.core.registry import ATTACK_GROUPS, ATTACKS, CONTROL, DEFENSES, STANDARD_ATTACKS, WORST_CASE, Registry
from advbench.data.formats import FORMATS, stem_and_format
from advbench.models.textattack_access import import_textattack
from advbench.threats.base import Threat
from advbench.threats.substitutions import TABLE_SUFFIXES, Substitutions
from advbench.training.defense import Cleaning

P = TypeVar("P", bound=Plugin)


@dataclass(frozen=True)
class Choice(Generic[P]):
    """A defense or an attack that the user chose, before `--set` is applied to it."""

    name: str
    """What results and `--set` call the plugin."""
    plugin: type[P]
    fixed: dict[str, object] = field(default_factory=dict)
    """Parameters that the name itself gives."""
    instance: P | None = None
    asked: bool = True
    """False for an attack that is only a stage of a suite."""
    fronts: "tuple[Choice[P], ...]" = ()
    """The defenses that stand before this one."""

    @property
    def label(self) -> str:
        return "+".join(choice.name for choice in (*self.fronts, self))


def choose_defenses(
    given: Sequence[object], *, with_control: bool = True, for_filter: bool = False
) -> dict[str, Choice[BaseDefense]]:
    """Return the defenses that `given` names or holds, by label. "all" is each that can defend the user's model."""
    chosen: dict[str, Choice[BaseDefense]] = {}
    for thing in [CONTROL, *given] if with_control else given:
        if isinstance(thing, str) and thing == "all":
            every = choose_defenses(DEFENSES.names()).items()
            fitting = ((key, choice) for key, choice in every if for_filter or not choice.plugin.filters_only)
            chosen |= {key: choice for key, choice in fitting if not issubclass(choice.plugin, StandaloneDefense)}
            continue
        *fronts, last = map(_defense, _links(thing))
        chosen |= {name: Choice(name, DEFENSES.load(name)) for name in last.plugin.companions}
        _add(chosen, replace(last, fronts=tuple(fronts)), DEFENSES)
    return chosen


def choose_attacks(given: Sequence[object]) -> dict[str, Choice[BaseAttack]]:
    """Return the attacks that `given` names or holds, by name, with the stages of any suite among them."""
    chosen: dict[str, Choice[BaseAttack]] = {}
    for thing in given:
        for member in ATTACK_GROUPS.get(thing, [thing]) if isinstance(thing, str) else [thing]:
            _add(chosen, _attack(member), ATTACKS)
    for choice in list(chosen.values()):
        for stage in choice.plugin.stages if issubclass(choice.plugin, Suite) else ():
            chosen.setdefault(stage.attack, Choice(stage.attack, ATTACKS.load(stage.attack), asked=False))
    return chosen


def _links(thing: object) -> Sequence[object]:
    """normalize+freelb is two defenses. A plus in a file's path is not."""
    if not isinstance(thing, str):
        return [thing]
    file, _, rest = thing.partition(".py:")
    if rest and len(file) < 255 and Path(f"{file}.py").expanduser().is_file():
        name, plus, others = rest.partition("+")
        return [f"{file}.py:{name}", *(_links(others) if plus else ())]
    name, plus, others = thing.partition("+")
    return [name.strip(), *(_links(others.strip()) if plus else ())]


def _defense(thing: Any) -> Choice[BaseDefense]:
    reference = CodeReference.parse(thing) if isinstance(thing, str) else None
    if isinstance(thing, str) and reference is None:
        return Choice(thing, DEFENSES.load(thing))
    value = reference.load() if reference else thing
    if callable(value) and not isinstance(value, type | Plugin):
        name = reference.name if reference else getattr(value, "__name__", type(value).__name__).strip("<>")
        return Choice(name, Cleaning, instance=Cleaning(function=value, reference=reference))
    return _of_object(value, DEFENSES, reference)


def _attack(thing: Any) -> Choice[BaseAttack]:
    if isinstance(thing, Threat):
        thing = thing.as_attack().parse(thing.model_dump(exclude_unset=True), type(thing).__name__)
    if not isinstance(thing, str):
        is_textattacks = isinstance(thing, type) and thing.__module__.startswith("textattack.attack_recipes")
        return _attack(f"textattack:{thing.__name__}") if is_textattacks else _of_object(thing, ATTACKS, None)
    if thing.startswith("textattack:"):
        recipe = thing.removeprefix("textattack:")
        return Choice(recipe, ATTACKS.load("textattack"), {"recipe": recipe})
    if reference := CodeReference.parse(thing):
        import_textattack()
        loaded = reference.load()
        if hasattr(loaded, "build") and not issubclass(
            loaded if isinstance(loaded, type) else type(loaded), BaseAttack
        ):
            return Choice(
                reference.name, ATTACKS.load("textattack"), {"recipe": reference.name, "file": reference.path}
            )
        return _of_object(loaded, ATTACKS, reference)
    path = Path(thing).expanduser()
    if path.suffix.lower() in TABLE_SUFFIXES:
        return Choice(path.name, Substitutions.as_attack(), {"table": path})
    if stem_and_format(path)[1] in FORMATS:
        return Choice(f"replay:{stem_and_format(path)[0]}", ATTACKS.load("replay"), {"file": path})
    return Choice(thing, ATTACKS.load(thing))


def _of_object(value: Any, registry: Registry[P], reference: CodeReference | None) -> Choice[P]:
    cls = value if isinstance(value, type) else type(value)
    name = reference.name if reference else registry.name_of(cls) or cls.__name__
    return Choice(name, registry.checked(cls, name), instance=None if value is cls else value)


def _add(chosen: dict[str, Choice[P]], choice: Choice[P], registry: Registry[P]) -> None:
    name = choice.name
    if name in (CONTROL, WORST_CASE, *STANDARD_ATTACKS) and registry.name_of(choice.plugin) != name:
        raise InputError(f"'{name}' is the name of a built-in, or of a figure. Rename your {registry.kind}.")
    namesake = chosen.get(name, choice)
    if namesake != choice and (namesake.instance or choice.instance) and name != CONTROL and not choice.fronts:
        # Two objects of one class, or two lambdas. The report shows their parameters.
        choice = replace(
            choice, name=next(f"{name}-{n}" for n in range(2, len(chosen) + 2) if f"{name}-{n}" not in chosen)
        )
    earlier = chosen.setdefault(choice.label, choice)
    if replace(earlier, instance=None) != replace(choice, instance=None):
        raise InputError(f"Two things in this run would both be called '{choice.label}'. Rename one.")
