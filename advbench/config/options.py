"""Every flag, declared once. The commands' options, the Python keywords and a config's keys all follow from here."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from advbench.core.parameters import Parameters
from advbench.core.settings import split_commas
from advbench.data.catalog import DEFAULT_DATASET

Command = Literal["run", "train", "tune", "ship"]


@dataclass(frozen=True)
class Flag:
    """Marks a field as a flag. The field's docstring is its help."""

    metavar: str = ""
    """Stands for its value in the help. Empty for a switch."""
    commands: tuple[Command, ...] = ("run", "train", "tune", "ship")
    objects: str = ""
    """What Python takes besides the flag's text."""

    @property
    def is_mapping(self) -> bool:
        """Whether it is given once for each key of a mapping."""
        return self.metavar.startswith("KEY=")

    @property
    def is_list(self) -> bool:
        """Whether it takes several values, between commas or in repeats of the flag."""
        return "," in self.metavar


def _is_one_name(text: str) -> bool:
    """A path with a comma in it."""
    return len(text) < 255 and any(Path(path).exists() for path in (text, text.rpartition(":")[0]) if "," in path)


def _names(value: object) -> object:
    if isinstance(value, str) and _is_one_name(value):
        return [value]
    names = split_commas(value)
    return list(dict.fromkeys(map(str, names))) if isinstance(names, list | tuple | range) else names


def _things(value: object) -> list[object]:
    """Names, as one text or several, and the objects that the Python API takes in their place."""
    if isinstance(value, str):
        return list(_names(value))  # type: ignore[call-overload]
    members = value if isinstance(value, list | tuple) else [value]
    things = [str(member) if isinstance(member, PathLike | int | float) else member for member in members]
    return list({thing if isinstance(thing, str) else id(thing): thing for thing in things}.values())


def _datasets(value: object) -> list[object]:
    from advbench.data.objects import name_of

    return [value] if name_of(value) else _things(value)


def _models(value: object) -> list[object]:
    from advbench.models.objects import is_transformers_object

    return [value] if is_transformers_object(value) else _things(value)


_Some = Annotated[tuple[Any, ...], Field(min_length=1)]
_Names = Annotated[tuple[str, ...], BeforeValidator(_names), Field(min_length=1)]
_Seeds = Annotated[tuple[Annotated[int, Field(ge=0, lt=2**63)], ...], BeforeValidator(_names), Field(min_length=1)]
_Percent = Annotated[float, Field(ge=0, le=100)]
_RUN, _TUNE = ("run",), ("tune",)


class Options(Parameters):
    """The flags that a config file may hold too."""

    defense: Annotated[
        Annotated[_Some, BeforeValidator(_things)] | None,
        Flag("A,B", objects="a `Defense` class or instance, a function from text to text, or a list"),
    ] = None
    """Names, A+B for A before B, FILE.py:NAME or all. A run always adds `none`. Default: ddm, unless the model is
    finished."""
    attack: Annotated[
        _Some, BeforeValidator(_things), Flag("A,B", ("run", "tune"), "an `Attack` class or instance, or a list")
    ] = ("all",)
    """Names, threats, all (the default), audit, FILE.py:Class, textattack:Recipe, or a file of adversarial texts."""
    dataset: Annotated[
        _Some,
        BeforeValidator(_datasets),
        Flag("NAME|PATH,...", objects="a data frame, a `datasets` object, a dict of splits or a list of (text, label)"),
    ] = (DEFAULT_DATASET,)
    """Names, files, folders or hub names. Default: rt-sentences."""
    data_dir: Annotated[Path | None, Flag("DIR")] = None
    """Read named data sets from here, not from the hub."""
    split: Annotated[str | None, Flag("NAME", ("run", "train", "ship"))] = None
    """Report on test or validation."""
    model: Annotated[
        Annotated[_Some, BeforeValidator(_models)] | None,
        Flag(
            "A,B",
            objects="a (model, tokenizer) pair, a transformers pipeline, a scikit-learn estimator, a TextAttack "
            "`ModelWrapper`, or a function from a list of texts to scores",
        ),
    ] = None
    """minilm (the default), distilbert, bert, roberta, a hub name, a folder, FILE.py:OBJECT, FILE.skops, an MLflow URI
    or a URL. A run compares several."""
    no_train: Annotated[bool, Flag(commands=("run", "tune", "ship"))] = False
    """Take the model as it is, and do not fine-tune it."""
    harmful: Annotated[_Names | None, Flag("LABEL,LABEL")] = None
    """The model is a filter that must block these. Only such rows are attacked."""
    threshold: Annotated[float | None, Flag("P")] = Field(default=None, gt=0)
    """Block from this probability of the harmful classes, or from this score on a service's own scale."""
    at_fpr: Annotated[float | None, Flag("PERCENT")] = Field(default=None, gt=0, lt=100)
    """Set each row's threshold so that it blocks this share of the harmless validation texts."""
    examples: Annotated[int, Flag("N")] = Field(default=100, ge=1)
    """The size of the evaluated sample. Default: 100."""
    seed: Annotated[_Seeds, Flag("S,S")] = (0,)
    """Seeds for training and attacks. Default: 0."""
    out: Annotated[Path, Flag("DIR")] = Path("advbench-results")
    """The folder to write. Default: advbench-results for a run, and advbench-tuning for a search."""
    fresh: Annotated[bool, Flag(commands=_RUN)] = False
    """Set stored results and trained models aside, and compute everything anew."""
    workers: Annotated[int | None, Flag("N")] = Field(default=None, ge=1)
    """More than one starts a local Ray."""
    address: Annotated[str | None, Flag("HOST:PORT")] = None
    """Join a Ray cluster; `auto` finds it."""

    fail_under: Annotated[_Percent | None, Flag("PERCENT", _RUN)] = None
    """Fail the gate unless so many examples are shown to hold."""
    max_fpr: Annotated[_Percent | None, Flag("PERCENT", _RUN)] = None
    """Fail the gate if a filter blocks more of the harmless rows."""
    no_worse: Annotated[bool, Flag(commands=_RUN)] = False
    """Fail the gate if a later model, or else a defense, does worse than the first."""

    trials: Annotated[int, Flag("N", _TUNE)] = Field(default=12, ge=1)
    """How many settings to try besides the defaults. Default: 12."""
    space: Annotated[dict[str, Any], Flag("KEY=SPACE", _TUNE, "a dict of `Range`s or lists")] = Field(default={})
    """LOW:HIGH, LOW:HIGH:log or A,B,C for a parameter. The defense's others are searched unless --set fixes them."""
    grid: Annotated[bool, Flag(commands=_TUNE)] = False
    """Try a grid in full, in place of Optuna with early stopping."""
    min_cla: Annotated[_Percent | None, Flag("PERCENT", _TUNE)] = None
    """The clean accuracy that a winner must keep. Default: that of `none`, less 10."""
    trial_workers: Annotated[int, Flag("N", _TUNE)] = Field(default=1, ge=1)
    """Workers for each trial, out of all the workers."""

    @model_validator(mode="after")
    def _one_rule_for_blocking(self) -> Self:
        if self.threshold is not None and self.at_fpr is not None:
            raise ValueError("--at-fpr sets the threshold. Leave out --threshold")
        return self


class Layers(Parameters):
    """The flags that say where further values come from."""

    set: Annotated[Any, Flag("KEY=VALUE", objects="a dict")] = None
    """A setting from `advbench list`. May be repeated."""
    preset: Annotated[str | None, Flag("NAME")] = None
    """quick (the default), paper, generat or li2021."""
    config: Annotated[Path | None, Flag("FILE")] = None
    """A YAML file of these flags. Flags win over it, and it wins over the preset."""
    part: Annotated[_Names | None, Flag("A,B", _RUN)] = None
    """Run only these of the config's `parts`."""


def flags_of(command: Command) -> dict[str, tuple[Flag, str]]:
    """Return each flag that `command` takes, by its keyword, with its help."""
    fields = Options.model_fields | Layers.model_fields
    marks = {name: next(mark for mark in field.metadata if isinstance(mark, Flag)) for name, field in fields.items()}
    return {
        name: (flag, " ".join((fields[name].description or "").split()))
        for name, flag in marks.items()
        if command in flag.commands
    }
