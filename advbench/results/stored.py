"""What a result folder holds: rows (a defended model on a sample), and their cells (an attack in a mode)."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from advbench.core.identity import digest
from advbench.core.profile import Calibration, Profile
from advbench.core.types import Mode, Record, StoredAnswer
from advbench.results.keys import Column

_BLOCKING = ("harmful", "threshold", "at_fpr")


def _slug(*parts: object) -> str:
    return "-".join(re.sub(r"[^a-z0-9.]+", "-", str(part).lower()).strip("-.")[-30:] for part in parts)


@dataclass(frozen=True)
class RowInfo:
    """What a row is: a defended model on a sample, with all that its results depend on."""

    dataset: str
    model: str
    defense: str
    seed: int
    victim: str
    """A digest of all that decides the defended model."""
    sample: str
    """The fingerprint of the attacked examples."""
    labels: dict[str, int]
    """The sample's example ids in order, with their classes."""
    label_names: list[str]
    data: dict[str, Any]
    parameters: dict[str, Any]
    settings: dict[str, Any]
    trained: bool
    """False for a defense that wraps a model which was not trained with it."""
    overlap: int
    """Sample texts that are also in the training split."""
    revision: str | None = None
    """Names the files of the model that was given."""
    harmful: list[int] = field(default_factory=list)
    threshold: float | None = None
    multi_label: bool = False
    given: dict[str, Any] = field(default_factory=dict, compare=False)
    """How it was last asked for."""
    harmless_overlap: int = 0
    """Harmless evaluation texts that the model was trained on."""
    at_fpr: float | None = None

    @property
    def slot(self) -> tuple[str, str, str, int]:
        return self.dataset, self.model, self.defense, self.seed

    def why_not(self, earlier: "RowInfo") -> str:
        """Return what keeps the results of `earlier`, a row in the same slot, from standing for this one's."""
        settings = self.settings | self.parameters, earlier.settings | earlier.parameters
        changed = sorted(key for key in settings[0] if settings[0][key] != settings[1].get(key, settings[0][key]))
        reasons = {
            "the model has changed": earlier.revision not in (None, self.revision),
            "the data has changed": (self.data, self.label_names) != (earlier.data, earlier.label_names),
            f"{', '.join(changed)} changed": bool(changed),
            "the rule for blocking changed": any(getattr(self, key) != getattr(earlier, key) for key in _BLOCKING),
            "the sample is another; records of the same examples are reused": self.victim == earlier.victim,
        }
        return next((text for text, holds in reasons.items() if holds), "the model or the defense's code has changed")

    @property
    def folder_name(self) -> str:
        return _slug(self.dataset, self.defense, f"seed{self.seed}", digest(self.slot, self.victim, self.sample))


@dataclass(frozen=True)
class CellInfo:
    """What a cell is: an attack in a mode, on `n` examples."""

    attack: str
    mode: Mode
    protocol: dict[str, Any]
    """The attack's version, parameters and resources."""
    n: int
    uses_scores: bool = True
    source: str | None = None
    """In transfer, the victim that the texts were made against."""
    budgets: list[str] = field(default_factory=list)
    english_only: bool = False
    edits_words: bool = True
    includes: list[str] = field(default_factory=list)
    """The folder names of the row's other cells whose breaks count for this one too."""
    plugin: str | None = None
    """The attack's name without the values of a sweep."""

    @property
    def column(self) -> Column:
        return Column(self.attack, self.mode)

    @property
    def parameters(self) -> dict[str, Any]:
        """Those of the attack. A worst case has none."""
        return dict(self.protocol.get("parameters", {}))

    def why_not(self, earlier: "CellInfo") -> str:
        """Return what keeps the records of `earlier`, a cell of the same attack, from standing for this one's."""
        keys = sorted(
            key for key in self.protocol | earlier.protocol if self.protocol.get(key) != earlier.protocol.get(key)
        )
        return f"the attack's {', '.join(keys)} changed" if keys else "they were made against another model"

    @property
    def folder_name(self) -> str:
        return _slug(self.attack, self.mode, digest(self.attack, self.protocol, self.source))


@dataclass
class StoredCell:
    """A cell's records so far, by example id."""

    info: CellInfo
    records: dict[str, Record] = field(default_factory=dict)
    is_stage: bool = False
    """Only a cascade has asked for it, so it may cover a part of the sample."""
    tried: list[StoredAnswer] = field(default_factory=list)

    @property
    def is_whole(self) -> bool:
        return not self.is_stage and len(self.records) == self.info.n

    def only(self, keys: Collection[str]) -> "StoredCell":
        """Return the cell as if the examples with the ids `keys` were its whole sample."""
        records = {key: self.records[key] for key in keys if key in self.records}
        return replace(self, info=replace(self.info, n=len(keys)), records=records)


@dataclass
class StoredRow:
    """All that is stored of a row. Its cells are keyed by their folders' names."""

    info: RowInfo
    profile: Profile | None = None
    training: dict[str, Any] | None = None
    suite: dict[str, Any] | None = None
    """A cascade's name, and the folder names of its stages in order."""
    cells: dict[str, StoredCell] = field(default_factory=dict)
    calibration: Calibration | None = None
    unfinished: list[str] = field(default_factory=list)
    """The folder names of the cells that a run has begun, until that run ends."""
    stopped_after: int | None = None
    """If the last run's gate was sure to fail: how many examples it had attacked by then."""

    @property
    def known_profile(self) -> Profile:
        """The profile of a row that has one, as every row with records does."""
        assert self.profile is not None
        return self.profile

    def first(self, size: int) -> "StoredRow":
        """Return the row as if its sample were only its first `size` examples."""
        if self.profile is None or size == len(self.info.labels):
            return self
        labels = dict(islice(self.info.labels.items(), size))
        cells = {name: cell if cell.info.mode == "fixed" else cell.only(labels) for name, cell in self.cells.items()}
        # Radii are not kept by example.
        answers = {key: self.profile.answers[key] for key in labels}
        profile = replace(self.profile, answers=answers, certified_radii=None)
        info = replace(self.info, labels=labels, sample=digest(self.info.sample, size))
        return replace(self, info=info, profile=profile, cells=cells)
