"""The table as it grows: a line on standard error for each cell that has ended."""

from collections.abc import Sequence

from advbench.core.types import Record
from advbench.messages.escaping import printable
from advbench.messages.progress import log


class TableSoFar:
    """Only whole cells are shown. Easy examples end first, so a running share would start far too low."""

    def __init__(self, rows: Sequence[str], attacks: Sequence[str]) -> None:
        self._widths = max(map(len, [*rows, "Defense"])), max(map(len, [*attacks, "Attack"]))
        self._has_header = False

    def show(self, row: str, attack: str, mode: str, records: Sequence[Record]) -> None:
        if not self._has_header:
            self._line("Defense", "Attack", "Mode", "Held", "")
            self._has_header = True
        held, lacking = sum(r.held for r in records), sum(not r.outcome.has_verdict for r in records)
        note = f"{held} of {len(records)}" + (f", and {lacking} without a verdict" if lacking else "")
        self._line(row, attack, mode, f"{100 * held / len(records):.0f}%", note)

    def _line(self, row: str, attack: str, mode: str, held: str, note: str) -> None:
        row, attack = printable(row).ljust(self._widths[0]), printable(attack).ljust(self._widths[1])
        log.info("%s", f"So far | {row}  {attack}  {mode:8}  {held:>4}  {note}".rstrip())
