"""One figure of the table, with all that is needed to judge it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, is_dataclass
from typing import Any, Self, get_type_hints

from advbench.core.registry import CONTROL
from advbench.core.types import Finding, Mode, Record
from advbench.results.keys import Column
from advbench.results.parts import Blocking, Breakdown, Cost, Figures, Setup, Tally, Victim
from advbench.results.stored import StoredCell, StoredRow

_ON_CLEAN_TEXTS = ("cla", "cla_interval", "recall", "fpr", "fpr_interval")


@dataclass(frozen=True)
class Cell:
    """One defense under one attack in one mode.

    Each field of a part is an attribute of the cell too: `cell.held` is `cell.figures.held`.
    """

    dataset: str
    model: str
    defense: str
    attack: str
    mode: Mode
    seed: int
    figures: Figures
    tally: Tally
    cost: Cost
    breakdown: Breakdown
    blocking: Blocking
    victim: Victim
    setup: Setup
    records: list[Record] = field(repr=False, compare=False)
    findings: list[Finding] = field(default_factory=list)
    part: str | None = None
    folder: str | None = field(default=None, compare=False)
    """The result folder that it was read from, as that was named."""

    @classmethod
    def measure(cls, row: StoredRow, stored: StoredCell) -> Self:
        """Return the cell of the records `stored` in `row`. Findings are added once its neighbours are known."""
        info = stored.info
        records = [stored.records[key] for key in (sorted(stored.records) if info.mode == "fixed" else row.info.labels)]
        figures = Figures.of(records, row.known_profile)
        return cls(
            dataset=row.info.dataset,
            model=row.info.model,
            defense=row.info.defense,
            attack=info.attack,
            mode=info.mode,
            seed=row.info.seed,
            figures=figures,
            tally=Tally.of(records),
            cost=Cost.of(records, row, info),
            breakdown=Breakdown.of(records, row, info),
            blocking=Blocking.of(row, figures),
            victim=Victim.of(row),
            setup=Setup.of(records, row, info),
            records=records,
        )

    @classmethod
    def from_flat(cls, values: Mapping[str, Any]) -> Self:
        """Return the cell whose own fields and whose parts' fields are in `values`. Other keys are passed over."""
        parts = {name: _from(part, values) for name, part in _PARTS.items()}
        return cls(**{item.name: values[item.name] for item in fields(cls) if item.name in values} | parts)

    def changed(self, **values: Any) -> Self:
        """Return a copy with other `values` for fields of its own or of its parts."""
        if unknown := values.keys() - _FLAT:
            raise TypeError(f"A cell has no field {min(unknown)}.")
        return self.from_flat({name: getattr(self, name) for name in _FLAT} | values)

    def __getattr__(self, name: str) -> Any:
        if name not in _PART_OF:
            raise AttributeError(f"A cell has no attribute '{name}'.")
        return getattr(getattr(self, _PART_OF[name]), name)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *_PART_OF]

    @property
    def column(self) -> Column:
        """Its attack and mode."""
        return Column(self.attack, self.mode)

    @property
    def title(self) -> str:
        """The defense as tables name it."""
        return self.defense if self.victim.trained else f"{self.defense} (untrained)"

    @property
    def is_unlabelled(self) -> bool:
        """Whether the data had texts alone, so that the undefended model's own answers stand in for labels."""
        return self.setup.data.get("labels") == "model"

    def measured(self, name: str) -> Any:
        """Return the field `name`, or None where it is no measurement: a model agrees with its own clean answers."""
        if not (self.is_unlabelled and self.defense == CONTROL):
            return getattr(self, name)
        if name == "by_class" and self.breakdown.by_class:
            return {label: figures | {"cla": None} for label, figures in self.breakdown.by_class.items()}
        return None if name in _ON_CLEAN_TEXTS else getattr(self, name)

    def as_dict(self) -> dict[str, Any]:
        """Return what `--json` prints: the fields of the cell and of its parts side by side, without the records."""
        values = {name: self.measured(name) for name, item in _FLAT.items() if item.repr}
        values["labels"] = "model" if self.is_unlabelled else "data"
        return values | {"findings": [asdict(finding) for finding in self.findings]}


def _from(part: Any, values: Mapping[str, Any]) -> Any:
    return part(**{item.name: values[item.name] for item in fields(part) if item.name in values})


_PARTS = {name: kind for name, kind in get_type_hints(Cell).items() if is_dataclass(kind)}
_PART_OF = {item.name: name for name, part in _PARTS.items() for item in fields(part)}
_FLAT = {
    item.name: item for own in fields(Cell) for item in (fields(_PARTS[own.name]) if own.name in _PARTS else [own])
}
