"""The functions of `advbench`. Each imports what it needs when it is called, so that importing costs nothing."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from advbench.config.keywords import taking_flags
from advbench.messages.progress import showing_progress

if TYPE_CHECKING:
    from advbench.core.types import Edit
    from advbench.reports.results import Results
    from advbench.threats.base import Threat
    from advbench.threats.coverage import Coverage, Pairs
    from advbench_runtime.predicting import LoadedModel
    from advbench_tuning.outcome import SearchResult

_Path = str | PathLike[str]


@taking_flags("run")
def run(*, progress: bool | None = None, **flags: Any) -> Results:
    """Train defenses, attack them, and return the table. Only what `out` lacks is computed.

    Your objects are left as they were.

    Args:
        **flags: A keyword for each flag of `advbench run`.
        progress: Show notes and progress bars. Default: in a notebook, or if the "advbench" logger is at INFO.

    Returns:
        A list of cells, with `table()`, `records()`, `report(path)` and a gate's `checks`.

    Raises:
        InputError: For bad input, before any long work. The message names the cause and the mend.
    """
    from advbench.pipeline import run

    with showing_progress(progress):
        return run.run(flags)


@taking_flags("train")
def train(*, out: _Path, progress: bool | None = None, **flags: Any) -> Path:
    """Train one defended model, and write a folder that `load` opens on any machine.

    Args:
        **flags: A keyword for each flag of `advbench train`. Give one defense, data set, model and seed.
        out: The model folder to write. It must be new or empty. A filter's rule for blocking is stored in it.
        progress: Show notes and progress bars. Default: in a notebook, or if the "advbench" logger is at INFO.

    Returns:
        The model folder.
    """
    from advbench.pipeline import train

    with showing_progress(progress):
        return train.train(flags | {"out": out})


@taking_flags("ship")
def ship(*, out: _Path, progress: bool | None = None, **flags: Any) -> Path:
    """Write one defended model, as `run` measures it, into a folder that `advbench_runtime.load` opens.

    Args:
        **flags: A keyword for each flag of `advbench ship`. Give one defense, data set, model and seed.
        out: The folder to write. It must be new or empty.
        progress: Show notes and progress bars. Default: in a notebook, or if the "advbench" logger is at INFO.

    Returns:
        The shipped folder.
    """
    from advbench.pipeline import ship

    with showing_progress(progress):
        return ship.ship(flags | {"out": out})


@taking_flags("tune")
def tune(*, out: _Path = "advbench-tuning", progress: bool | None = None, **flags: Any) -> SearchResult:
    """Search one defense's parameters on validation data, for the most examples held under attack.

    The test split is never seen, and a parameter that `set` gives is not searched.

    Args:
        **flags: A keyword for each flag of `advbench tune`.
        out: The folder of the search. The winner is written there as best.yaml.
        progress: Show notes and progress bars. Default: in a notebook, or if the "advbench" logger is at INFO.

    Returns:
        The `trials`, of which the first is the defaults, and their `table()`; the `best` (None if none qualifies, and
        `findings` say why); its `lead` over the defaults on fresh examples; and the `verdict` in words.
    """
    from advbench.config.request import make_request
    from advbench_tuning.search import search
    from advbench_tuning.study import make_study

    with showing_progress(progress):
        return search(make_study(make_request(flags | {"out": out})))


def read(folder: _Path, *others: _Path) -> Results:
    """Open stored results. Nothing is computed or changed.

    Args:
        folder: The folder that was `out` of a run.
        others: Further such folders, to compare with it.
    """
    from advbench.reports.results import Results

    return Results.read([Path(each).expanduser() for each in (folder, *others)])


def load(
    folder: _Path, *, model: Any = None, device: str = "auto", seed: int | None = None, trust_code: bool = False
) -> LoadedModel:
    """Load a defended model, to call its `predict`.

    Args:
        folder: What `train` or `ship` wrote.
        model: For a shipped folder that holds no model: the one that was measured, in any form that `run` can query.
        device: "auto", "cpu", "cuda" or "cuda:N". A shipped folder runs on the CPU.
        seed: Fixes a randomized defense's draws. Leave it out in production.
        trust_code: Run the defense's own code, if the folder carries any, and load a `model` that is a pickle.
    """
    from advbench.deploy.predicting import open_model

    return open_model(Path(folder).expanduser(), model, device, seed, trust_code)


def edits(
    text: str, threat: str | Threat, *, corpus: Iterable[str] = (), harmless: Iterable[str] = (), **parameters: object
) -> list[Edit]:
    """List the single edits of a text within a threat. Each has `start`, `end`, `text` and `trick`.

    Disguises and markup have no end, so of those it lists every trick and some stacks of tricks.

    Args:
        text: The text to edit.
        threat: A name such as "typos" or "disguises", a YAML table's path, or a `Threat`.
        corpus: Training texts, whose words and letters join the lexicon.
        harmless: Texts to pad with, in place of neutral ones.
        parameters: The threat's own, such as `edges=False`.
    """
    from advbench.threats.listing import list_edits

    return list_edits(text, threat, corpus, harmless, parameters)


def coverage(pairs: Pairs, *, attack: str | Threat | Sequence[str | Threat] = ()) -> Coverage:
    """Say what share of the evasions that you have seen lies within the threats, and list the rest.

    Args:
        pairs: A table with the columns `original` and `perturbed`, or such pairs of strings.
        attack: Threats of your own to count too: a YAML table's path, "FILE.py:NAME" or a `Threat`. If you name
            built-in threats, the other built-in ones are left out.
    """
    from advbench.threats.coverage import measure_coverage

    return measure_coverage(pairs, attack if isinstance(attack, Sequence) and not isinstance(attack, str) else [attack])
