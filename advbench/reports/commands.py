"""The commands that a report offers. Each repeats what it needs of a row's run, and works from any folder."""

import json
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count
from math import ceil
from pathlib import Path
from typing import Any

from advbench.core.migrations import suite_as_given
from advbench.core.registry import CONTROL, DEFENSES
from advbench.messages.escaping import printable
from advbench.reports.entries import Entry
from advbench.reports.tables import listed
from advbench_runtime import shipped

# --at-fpr needs a threshold that rests on 3 blocked rows. A fourth allows for a split with fewer harmless ones.
_BLOCKED_ROWS, _FEWEST_ROWS = 4, 20

Defenses = Mapping[str, Mapping[str, Any]]
"""Their names, in the order in which a text passes them, each with the parameters that were set."""


@dataclass(frozen=True)
class Command:
    """A line of shell or Python to copy, and what it is for."""

    purpose: str
    line: str
    note: str = ""
    """What the reader must supply."""


def measuring(entry: Entry, name: str, defenses: Defenses, **changes: Any) -> Command | None:
    """Return the run of `entry` with other `defenses` and `changes` of flags, into a folder that ends in `name`."""
    return _command("Measure it", "run", entry, name, defenses, _arguments(entry) | changes)


def at_equal_false_positives(entry: Entry, fpr: float) -> Command | None:
    """Return the run of `entry` with --at-fpr, at `fpr` or at the least rate that its harmless rows can set."""
    first, splits = entry.first, entry.first.setup.data
    # Without a validation split, a third of the rows would be held out.
    held_out = splits["validation"]["size"] / splits["evaluation"]["size"] or (splits["evaluation_split"] == "all") / 3
    rows = held_out * (first.blocking.harmless or 0)
    if first.blocking.at_fpr or first.is_unlabelled or rows < _FEWEST_ROWS:
        return None
    rate = ceil(10 * max(fpr, 100 * _BLOCKED_ROWS / rows)) / 10
    arguments = _arguments(entry) | {"threshold": None, "at_fpr": rate}
    return _command("Measure it at equal false positives", "run", entry, "at-fpr", entry.defenses, arguments)


def shipping(entry: Entry) -> Command | None:
    """Return the command that writes the model of `entry` into a folder. None if it cannot be, or is, shipped."""
    arguments, defenses = _arguments(entry), entry.defenses
    for_attacks = entry.first.victim.given.get("attack_keys", ())
    settings = {key: value for key, value in arguments.get("set", {}).items() if key not in for_attacks}
    arguments |= {"attack": None, "seed": entry.first.seed, "set": settings}
    if Path(_start(entry) or "", Path(arguments["model"]).expanduser(), shipped.MANIFEST).is_file():
        return None
    if defenses.keys() <= shipped.DEFENSES.keys():
        return _command("Ship it", "ship", entry, "shipped", defenses, arguments)
    if entry.first.cost.train_seconds is not None:
        return _command("Train it for use", "train", entry, "model", defenses, arguments)
    return None


def exporting(entry: Entry) -> Command:
    """Return the command that writes the texts that broke the model of `entry` into a file."""
    output = _unused(entry, "successes", ".jsonl")
    words = ["export", _from_start(entry, _folder(entry)), "--dataset", entry.first.dataset, "--output", output]
    return Command("Export them", _shell(entry, words))


def _command(
    purpose: str, verb: str, entry: Entry, name: str, defenses: Defenses, arguments: dict[str, Any]
) -> Command | None:
    """None for a defense from a file or an object, whose row does not say where it came from."""
    if not defenses.keys() <= set(DEFENSES.names()):
        return None
    settings = arguments.pop("set", {})
    settings = settings | {f"{owner}.{key}": value for owner, own in defenses.items() for key, value in own.items()}
    arguments |= {"defense": "+".join(defenses) or CONTROL, "out": _unused(entry, name)}
    arguments = {key: value for key, value in arguments.items() if value}
    if withheld := [key for key in entry.first.victim.given.get("withheld", ()) if key != "attack" or verb == "run"]:
        note = f"Run this in Python where you ran the first run, with {listed(withheld)} set to what you gave it."
        return Command(purpose, _python(verb, arguments, settings, withheld), note)
    words = [verb]
    for key, value in arguments.items():
        words += [f"--{key.replace('_', '-')}", *([] if value is True else [_as_text(value)])]
    for key, value in settings.items():
        words += ["--set", f"{key}={_as_text(value)}"]
    note = "" if _start(entry) else "Its paths are those of the first run: start it in the same folder."
    return Command(purpose, _shell(entry, words), note)


def _arguments(entry: Entry) -> dict[str, Any]:
    """The flags of the row's run. Those that it did not store follow from its cells."""
    first, seeds = entry.first, sorted(cell.seed for cell in entry.by_seed)
    own = (cell.setup.attack_plugin for cell in entry.all_cells if cell.mode != "both")
    attacks = dict.fromkeys([*own, *map(suite_as_given, entry.suites)])
    return {
        "model": first.model,
        "no_train": first.cost.train_seconds is None,
        "dataset": first.dataset,
        "harmful": first.blocking.harmful,
        "threshold": None if first.blocking.at_fpr else first.blocking.threshold,
        "attack": ",".join(attacks),
        "examples": None if first.mode == "fixed" else first.tally.n,
        "seed": None if seeds == [0] else seeds,
    } | {key: value for key, value in first.victim.given.get("arguments", {}).items() if value is not None}


def _start(entry: Entry) -> Path | None:
    """The folder to which the run's paths are relative, if it is known and on this machine."""
    start = entry.first.victim.given.get("start")
    return Path(start) if start and Path(start).is_dir() else None


def _folder(entry: Entry) -> Path:
    if entry.first.folder:
        return Path(entry.first.folder).resolve()
    return (
        (_start(entry) or Path()) / Path(entry.first.victim.given.get("out", "advbench-results")).expanduser()
    ).resolve()


def _from_start(entry: Entry, path: Path) -> str:
    start = _start(entry)
    return str(path.relative_to(start) if start and path.is_relative_to(start) else path)


def _unused(entry: Entry, name: str, suffix: str = "") -> str:
    """A free path beside the result folder."""
    paths = (Path(f"{_folder(entry)}-{name}{f'-{number}' * (number > 1)}{suffix}") for number in count(1))
    return _from_start(entry, next(path for path in paths if not path.exists()))


def _python(verb: str, arguments: dict[str, Any], settings: dict[str, Any], variables: list[str]) -> str:
    parts = [f"{key}={key if key in variables else repr(value)}" for key, value in arguments.items()]
    pairs = [f"{key!r}: {value!r}" for key, value in settings.items()]
    pairs += [f"{name!r}: {name}" for name in variables if name not in arguments]
    return f"advbench.{verb}({', '.join(parts)}" + (f", set={{{', '.join(pairs)}}})" if pairs else ")")


def _as_text(value: object) -> str:
    if isinstance(value, dict):
        return ",".join(f"{old}:{new}" for old, new in value.items())
    if isinstance(value, list):
        return ",".join(map(_as_text, value))
    return value if isinstance(value, str) else json.dumps(value)


def _shell(entry: Entry, words: list[str]) -> str:
    line = " ".join(["advbench", *map(_quoted, words)])
    return f"cd {_quoted(str(start))} && {line}" if (start := _start(entry)) else line


def _quoted(word: str) -> str:
    """A word with characters that cannot be shown is spelt in bytes, as bash and zsh read them."""
    if printable(word) == word:
        return shlex.quote(word)
    return "$'" + "".join(f"\\x{byte:02x}" for byte in word.encode(errors="surrogateescape")) + "'"
