"""The table as it grows, on standard error."""

from collections.abc import Sequence

from advbench.core.registry import WORST_CASE
from advbench.messages.escaping import printable
from advbench.messages.progress import log
from advbench.pipeline.plan import Plan
from advbench.pipeline.row import PlannedRow
from advbench.results.cell import Cell


class TableSoFar:
    """Shows the rows of `plan` after a turn. Within one, easy examples end first, so a share would start too low."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        titles = [*map(plan.title_of, plan.rows), "Defense"]
        self._widths = max(map(len, titles)), max(map(len, [*plan.attacks, WORST_CASE]))
        self._shown: dict[tuple[str, str, str, int], int] = {}

    def show(self, row: PlannedRow, cells: Sequence[Cell]) -> None:
        """Log a line for each of the `cells` of `row`, if they are whole or have doubled since it was last shown."""
        cells = [cell for cell in cells if cell.mode != "fixed"]
        if not cells or (cells[0].planned_n and cells[0].n < 2 * self._shown.get(row.info.slot, 0)):
            return
        if not self._shown:
            self._line("Defense", "Attack", "Mode", "Held", "95% within", "Examples")
        self._shown[row.info.slot] = cells[0].n
        for cell in cells:
            interval = "{:.0f} to {:.0f}".format(*cell.held_interval)
            examples = f"first {cell.n} of {cell.planned_n}" if cell.planned_n else f"all {cell.n}"
            if lacking := cell.errors + cell.untested:
                examples += f", {lacking} without a verdict"
            self._line(self._plan.title_of(row), cell.attack, cell.mode, f"{cell.held:.0f}%", interval, examples)

    def _line(self, row: str, attack: str, mode: str, held: str, interval: str, examples: str) -> None:
        row, attack = printable(row).ljust(self._widths[0]), printable(attack).ljust(self._widths[1])
        log.info("%s", f"So far | {row}  {attack}  {mode:8}  {held:>4}  {interval:10}  {examples}")
