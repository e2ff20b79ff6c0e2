"""The error that bad input raises."""

from collections.abc import Iterable
from difflib import get_close_matches

from advbench_runtime.errors import InputError as InputError


def unknown_name(kind: str, name: str, known: Iterable[str]) -> InputError:
    """Return the error for a `name` that is none of the `known` ones of its `kind`, with the nearest as a hint."""
    choices = sorted(set(known))
    nearest = get_close_matches(name.lower(), choices, n=1, cutoff=0.5)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    return InputError(f"Unknown {kind} '{name}'.{hint} Choose from: {', '.join(choices)}.")


def describe(error: BaseException) -> str:
    """Return one line for a library's exception, whose message may run to pages."""
    lines = str(error).strip().splitlines()
    return f"{type(error).__name__}: {lines[0][:300]}" if lines else type(error).__name__
