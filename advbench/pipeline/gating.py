"""A gate before and during the run: refusing a run that could not show it, and seeing when it has failed."""

import math
from collections.abc import Sequence

from advbench.core.errors import InputError
from advbench.core.registry import CONTROL
from advbench.data.splits import stratified_sample
from advbench.pipeline.plan import Plan
from advbench.pipeline.row import PlannedRow
from advbench.pipeline.sampling import SampledData
from advbench.results.cell import Cell
from advbench.results.metrics import LEAST_SAMPLE, sample_needed


def check_gate(plan: Plan) -> None:
    """Raise `InputError` if the plan's attacks or sample cannot show what its gate asks."""
    gate = plan.gate
    if gate.no_worse and len({(row.model.name, row.name == CONTROL) for row in plan.rows}) < 2:
        raise InputError("--no-worse compares with the model in use. Give --model OLD,NEW, or a --defense.")
    is_about_attacks = gate.fail_under is not None or gate.no_worse
    if is_about_attacks and not (plan.attacks and plan.settings.modes == "both"):
        raise InputError(
            "A gate needs an attack that queries the model: replayed texts were made for another. "
            "Add one, such as --attack typos, and leave out `modes`."
        )
    for data in (rows[0].data for rows in plan.groups()):
        if gate.max_fpr is not None:
            if not data.harmless:
                raise InputError("--max-fpr needs --harmful, and data with harmless rows too.")
            _require(len(data.harmless), gate.max_fpr, "harmless rows", "Add such rows")
        if is_about_attacks and gate.fail_under != 0:
            misses = 100 - (gate.fail_under or 50)
            _require(len(data.sample), misses, "attacked examples", "Raise --examples, or add rows")
            _require_every_class(data)


def spare_losses(plan: Plan, row: PlannedRow, cells: Sequence[Cell]) -> float:
    """Return how many more examples `row` may lose, given its `cells` so far. It is negative if the gate has failed.

    It is infinite for a row that is not gated, and under --no-worse, which compares whole samples.
    """
    is_gated = row.name != CONTROL or all(r.name == CONTROL for r in plan.rows if r.info.model == row.info.model)
    worst = next((cell for cell in cells if cell.mode == "both"), None)
    if plan.purpose != "run" or plan.gate.no_worse or not is_gated or worst is None:
        return math.inf
    return plan.gate.spare_losses(worst)


def _require(size: int, misses: float, what: str, mend: str) -> None:
    """A larger sample that is still too small can show a failure, though no pass. The gate itself says so."""
    if size < min(LEAST_SAMPLE, sample_needed(misses)):
        raise InputError(
            f"This gate needs at least {sample_needed(misses)} {what} to say anything, and has {size}. {mend}."
        )


def _require_every_class(data: SampledData) -> None:
    harmful = data.decision.harmful
    order = [e.label for e in stratified_sample(data.dataset.evaluation, None, 0) if not harmful or e.label in harmful]
    if absent := set(order) - {example.label for example in data.sample}:
        rarest = max(absent, key=order.index)
        raise InputError(
            f"The sample has no example of '{data.dataset.label_names[rarest]}', so a gate would say nothing of it. "
            f"Use --examples {order.index(rarest) + 1} or more, or name it with --harmful."
        )
