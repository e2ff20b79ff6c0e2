"""What a result folder holds: rows (a defended model on a sample), and their cells (an attack in a mode)."""

import re
from dataclasses import dataclass, field
from typing import Any

from advbench.core.identity import digest
from advbench.core.profile import Profile
from advbench.core.types import Mode, Record

PROTOCOL = "advbench-1"
"""Names the harness's own rules: how samples are drawn and successes judged. Raise it when they change."""


def _slug(*parts: object) -> str:
    return "-".join(re.sub(r"[^a-z0-9.]+", "-", str(part).lower()).strip("-.")[-30:] for part in parts)


@dataclass(frozen=True)
class RowInfo:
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

    @property
    def slot(self) -> tuple[str, str, str, int]:
        return self.dataset, self.model, self.defense, self.seed

    @property
    def folder_name(self) -> str:
        return _slug(self.dataset, self.defense, f"seed{self.seed}", digest(self.slot, self.victim, self.sample))


@dataclass(frozen=True)
class CellInfo:
    attack: str
    mode: Mode
    protocol: dict[str, Any]
    """The attack's version, parameters and resources."""
    n: int
    uses_scores: bool = True
    source: str | None = None
    """In transfer, the victim that the texts were made against."""

    @property
    def folder_name(self) -> str:
        return _slug(self.attack, self.mode, digest(self.attack, self.protocol, self.source))


@dataclass
class StoredCell:
    info: CellInfo
    records: dict[str, Record] = field(default_factory=dict)
    is_stage: bool = False
    """Only a cascade has asked for it, so it may cover a part of the sample."""

    @property
    def is_whole(self) -> bool:
        return not self.is_stage and len(self.records) == self.info.n


@dataclass
class StoredRow:
    info: RowInfo
    profile: Profile | None = None
    training: dict[str, Any] | None = None
    suite: dict[str, Any] | None = None
    """A cascade's name, and the folder names of its stages in order."""
    cells: dict[str, StoredCell] = field(default_factory=dict)
