"""The key of a table's column, and the order of columns."""

from collections.abc import Collection, Iterable
from typing import NamedTuple, Self

from advbench.core.registry import STANDARD_ATTACKS, THREAT_ATTACKS, WORST_CASE
from advbench.core.types import Mode

_ATTACKS = (*THREAT_ATTACKS, *STANDARD_ATTACKS)
_MODES = ("direct", "transfer", "fixed", "both")


class Column(NamedTuple):
    """An attack in a mode."""

    attack: str
    mode: Mode

    @property
    def is_queried(self) -> bool:
        """Whether an attack asked the row's own model, and did not only replay texts."""
        return self.mode in ("direct", "both")

    @property
    def name(self) -> str:
        """As tables show it."""
        return self.attack if self.is_queried else f"{self.attack} ({self.mode})"

    @property
    def order(self) -> tuple[bool, int, str, int]:
        """The threats come first, then the papers' attacks, then all others by name, and the worst case last."""
        place = _ATTACKS.index(self.attack) if self.attack in _ATTACKS else len(_ATTACKS)
        return self.attack == WORST_CASE, place, self.attack, _MODES.index(self.mode)

    def in_mode(self, mode: Mode) -> Self:
        """Return the column of the same attack in `mode`."""
        return self._replace(mode=mode)


WORST = Column(WORST_CASE, "both")


def in_order(columns: Iterable[Column]) -> list[Column]:
    """Return each of `columns` once, in the order of a table."""
    return sorted(set(columns), key=lambda column: column.order)


def one_for_each_attack(columns: Collection[Column]) -> list[Column]:
    """Return `columns` without those in transfer whose attack is there directly too."""
    return [column for column in columns if column.mode != "transfer" or column.in_mode("direct") not in columns]
