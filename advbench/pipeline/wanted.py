"""The cells that a plan asks for, and which of their records a result folder lacks."""

from collections.abc import Sequence

from advbench.core.dependence import fixed_set_identity
from advbench.core.migrations import may_be_untested
from advbench.core.types import Mode
from advbench.pipeline.plan import Plan
from advbench.pipeline.row import PlannedRow
from advbench.results.store import Store
from advbench.results.stored import CellInfo, StoredCell, StoredRow
from advbench.results.worst_case import has_fallen


def planned_cells(plan: Plan, row: PlannedRow) -> list[CellInfo]:
    """Return the cells of `row` that cover the whole sample, or a whole fixed set."""
    asked = [name for name, attack in plan.attacks.items() if attack.asked]
    modes: tuple[Mode, ...] = ("direct", "transfer") if plan.settings.modes == "both" else ("transfer",)
    if not plan.replays_on(row):
        modes = ("direct",)
        # The other rows' cascades replay these, whichever examples still stand there.
        if plan.suite and any(map(plan.replays_on, plan.rows)):
            asked += [stage.attack for stage in plan.suite[1].stages if stage.transfer and stage.attack not in asked]
    cells = [cell_info(plan, row, name, mode) for mode in modes for name in asked]
    for name, replays in row.data.fixed_sets.items():
        cells.append(CellInfo(name, "fixed", {"set": fixed_set_identity(replays)}, len(replays)))
    return cells


def planned_stages(plan: Plan, row: PlannedRow, randomized: bool) -> list[CellInfo | None]:
    """Return a cell for each stage of the plan's cascade, or None where the stage does not apply to `row`.

    `randomized` says whether the row's answers vary.
    """
    return [
        None
        if (stage.transfer and not plan.replays_on(row)) or (stage.randomized_only and not randomized)
        else cell_info(plan, row, stage.attack, "transfer" if stage.transfer else "direct")
        for stage in (plan.suite[1].stages if plan.suite else ())
    ]


def cell_info(plan: Plan, row: PlannedRow, attack: str, mode: Mode) -> CellInfo:
    """Return the cell of `row` under the plan's attack of the name `attack`, in `mode`."""
    planned = plan.attacks[attack]
    source = plan.control_of(row).info.victim if mode == "transfer" else None
    plugin, size = planned.plugin, len(row.data.sample)
    members = [other for other in plan.attacks.values() if other is not planned and plugin.includes(other.plugin)]
    return CellInfo(
        attack,
        mode,
        planned.identity,
        size,
        plugin.uses_scores,
        source,
        [*plugin.budgets()],
        plugin.english_only,
        plugin.edits_words,
        [CellInfo(member.name, mode, member.identity, size, source=source).folder_name for member in members],
        planned.plugin_name,
    )


def example_ids(row: PlannedRow, info: CellInfo) -> list[str]:
    """Return the ids that the cell `info` of `row` must cover, in the sample's order."""
    return [replay.id for replay in row.data.fixed_sets[info.attack]] if info.mode == "fixed" else row.ids


def missing(cell: StoredCell | None, ids: Sequence[str]) -> list[str]:
    """Return those of `ids` for which `cell` has no record, or one that must be made again."""
    if cell is None:
        return list(ids)
    settled = {key for key, r in cell.records.items() if not (r.outcome.unknown or may_be_untested(r, cell.info.mode))}
    return [key for key in ids if key not in settled]


def standing(stored: StoredRow, stages: Sequence[CellInfo | None], ids: Sequence[str]) -> list[str]:
    """Return those of `ids` that have fallen to none of the `stages` in the row `stored`."""
    cells = [stored.cells[info.folder_name] for info in stages if info and info.folder_name in stored.cells]
    return [key for key in ids if not any(has_fallen(cell.records.get(key)) for cell in cells)]


def lacking(plan: Plan, row: PlannedRow, stored: StoredRow) -> list[tuple[CellInfo, list[str]]]:
    """Return each cell and stage of `row` with the ids that `stored` lacks for it."""
    wanted = [(info, example_ids(row, info)) for info in planned_cells(plan, row)]
    stages = planned_stages(plan, row, bool(stored.profile and stored.profile.randomized))
    wanted += [(info, standing(stored, stages[:at], row.ids)) for at, info in enumerate(stages) if info]
    return [(info, missing(stored.cells.get(info.folder_name), ids)) for info, ids in wanted]


def has_work(plan: Plan, store: Store) -> bool:
    """Return whether `store` lacks anything that `plan` asks for."""
    for row in plan.rows:
        stored = store.peek(row.info)
        if stored is None or stored.profile is None or not stored.profile.is_whole:
            return True
        if any(ids for _, ids in lacking(plan, row, stored)):
            return True
    return False


def reusable_records(plan: Plan, store: Store) -> int:
    """Return how many of the records that `plan` asks for are in `store`."""
    count = 0
    for row in plan.rows:
        if (stored := store.peek(row.info)) and stored.profile:
            wanted = [*planned_cells(plan, row), *planned_stages(plan, row, stored.profile.randomized)]
            cells = [stored.cells[name] for name in {info.folder_name for info in wanted if info} & stored.cells.keys()]
            count += sum(len(cell.records) - len(missing(cell, list(cell.records))) for cell in cells)
    return count
