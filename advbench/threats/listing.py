"""A text's edits by a threat's name, for defenses to train on and for people to read."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from advbench.core.corpus import Corpus
from advbench.core.errors import InputError
from advbench.core.types import Edit
from advbench.threats.base import Threat, load_threat
from advbench.threats.substitutions import TABLE_SUFFIXES, Substitutions


def list_edits(
    text: str, threat: str | Threat, corpus: Iterable[str], harmless: Iterable[str], parameters: dict[str, object]
) -> list[Edit]:
    """Return the listed edits of `text` under `threat` with these `parameters`. See `advbench.edits`."""
    if not isinstance(text, str):
        raise InputError(f"The text must be a string, and is {text!r:.60}. Give one text at a time.")
    informed = make_threat(threat, parameters).knowing(
        _corpus(_strings(corpus, "corpus")), _strings(harmless, "harmless")
    )
    return list(informed.edits(text))


def make_threat(given: str | Path | Threat, parameters: dict[str, object]) -> Threat:
    """Return the threat that a name, FILE.py:Class, a YAML table's path or an instance stands for."""
    if isinstance(given, Threat):
        return given.parse(given.model_dump() | parameters, type(given).__name__)
    if not isinstance(given, str | Path):
        raise InputError(f"{given!r:.60} is no threat. Give a name such as 'typos', or an instance of a Threat.")
    if Path(given).suffix.lower() in TABLE_SUFFIXES:
        return Substitutions.parse({"table": Path(given).expanduser()} | parameters, Path(given).stem)
    return _load(str(given)).parse(parameters, str(given))


# A defense asks once for each training text, and reading the entry points costs more than most texts' edits.
_load = lru_cache(maxsize=32)(load_threat)


@lru_cache(maxsize=2)
def _corpus(texts: tuple[str, ...]) -> Corpus:
    return Corpus(tuple((text,) for text in texts))


def _strings(given: Iterable[str], name: str) -> tuple[str, ...]:
    texts = tuple(given)
    if isinstance(given, str) or not all(isinstance(text, str) for text in texts):
        raise InputError(f"`{name}` must be a list of strings. Put a single text in a list.")
    return texts
