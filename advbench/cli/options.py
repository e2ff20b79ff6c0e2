"""Turning the declared flags into a command's options."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from typer import Option

from advbench.config.options import Command, Flag, flags_of
from advbench.core.errors import InputError

Json = Annotated[bool, Option("--json", help="Print only JSON.")]


def with_flags(command: Command) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Return a decorator that gives a function an option for each flag of `command`.

    Its `**flags` gets those that were given, as text. `Options` checks them, as it does a config's.
    """

    def decorate(function: Callable[..., None]) -> Callable[..., None]:
        parameters = inspect.signature(function).parameters
        own = [parameter for parameter in parameters.values() if parameter.name != "flags"]
        flags = {name: flag for name, flag in flags_of(command).items() if name not in parameters}

        @wraps(function)
        def called(**values: Any) -> None:
            # A switch that is off was not given, so a config may turn it on.
            given = {name: value for name, value in values.items() if value not in (None, False) or name not in flags}
            function(**given | {name: _value(name, flags[name][0], given[name]) for name in given if name in flags})

        every = [*(_option(name, *flag) for name, flag in flags.items()), *own]
        vars(called)["__signature__"] = inspect.Signature(every)
        called.__annotations__ = {parameter.name: parameter.annotation for parameter in every}
        return called

    return decorate


def _option(name: str, flag: Flag, text: str) -> inspect.Parameter:
    option = Option(f"--{name.replace('_', '-')}", metavar=flag.metavar or None, help=text)
    kind: Any = (list[str] if flag.is_mapping or flag.is_list else str) | None if flag.metavar else bool
    default = None if flag.metavar else False
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option])


def _value(name: str, flag: Flag, given: Any) -> Any:
    if flag.is_mapping:
        return key_values(given, f"--{name}")
    return ",".join(given) if flag.is_list else given


def key_values(pairs: list[str] | None, flag: str = "--set") -> dict[str, str]:
    """Return the mapping that repeats of `flag` give as KEY=VALUE."""
    for pair in pairs or ():
        if "=" not in pair:
            raise InputError(f"'{pair}' has no value. Write {flag} KEY=VALUE.")
    return {key.strip(): value.strip() for key, _, value in (pair.partition("=") for pair in pairs or ())}
