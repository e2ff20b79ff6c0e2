"""The worst case for each example, over all of a row's attacks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from advbench.core.identity import digest
from advbench.core.registry import WORST_CASE
from advbench.core.types import Outcome, Record
from advbench.results.metrics import is_shown, was_attacked
from advbench.results.stored import CellInfo, StoredCell, StoredRow

_VERDICT = ("outcome", "accuracy", "pilot_accuracy", "single_draw_right")


@dataclass(frozen=True)
class WorstCase:
    """Each example's worst record and, if a cascade ran, how many examples each stage tried and broke."""

    cell: StoredCell
    stages: list[dict[str, Any]] | None


def has_fallen(record: Record | None) -> bool:
    """Return whether `record` is lost by its pilot draws, so that choosing among attacks biases no figure."""
    if record is None or not record.outcome.has_verdict:
        return False
    return record.outcome is Outcome.MISCLASSIFIED or record.pilot_accuracy <= 0.5


def with_included(cell: StoredCell, row: StoredRow) -> StoredCell:
    """Return `cell` with every example lost that is lost under an attack of `row` which it includes.

    A break stands before a missing verdict, and a smaller break before a larger one.
    """
    mine = _settled(cell, row)
    members = [_settled(row.cells[name], row) for name in cell.info.includes if name in row.cells]
    records = {}
    for key, own in mine.items():
        lost = [found[key] for found in (mine, *members) if key in found and _is_lost(found[key])]
        best = min(lost, key=lambda r: (not r.outcome.has_verdict, not has_fallen(r), r.words_changed), default=own)
        costs: dict[str, Any] = {name: getattr(own, name) for name in ("queries", "forward_passes", "counters")}
        records[key] = own if best is own else replace(best, exact_to=0, **costs)
    return replace(cell, records=records)


def _settled(cell: StoredCell, row: StoredRow) -> dict[str, Record]:
    """An example that an attack has no edit for is held, if it survived an attack that includes that one."""
    records = dict(cell.records)
    # A replay, or a search whose queries are capped, may try nothing though there are edits.
    if cell.info.mode != "direct" or cell.info.parameters.get("max_queries"):
        return records
    for wider in (other for other in row.cells.values() if cell.info.folder_name in other.info.includes):
        for key, shown in wider.records.items():
            if is_shown(shown) and key in records and records[key].outcome is Outcome.UNTESTED:
                verdict = {name: getattr(shown, name) for name in _VERDICT}
                records[key] = replace(records[key], method=wider.info.attack, **verdict)
    return records


def _is_lost(record: Record) -> bool:
    return was_attacked(record) and not record.held


def worst_case(row: StoredRow) -> WorstCase | None:
    """Return the worst case over the finished cells of `row`. None unless one of them is direct."""
    members = [cell for cell in row.cells.values() if cell.is_whole and cell.info.mode != "fixed"]
    stages = _finished_stages(row)
    protocol: dict[str, Any] = {}
    if row.suite and stages is not None:
        members = [*stages, *(cell for cell in members if all(cell is not stage for stage in stages))]
        protocol |= {"suite": row.suite["name"]} | (
            {"stages": row.suite["protocol"]} if "protocol" in row.suite else {}
        )
    # Transfer alone would pass for a worst case that no attacker has had a go at.
    if not any(cell.info.mode == "direct" for cell in members):
        return None
    extras = [cell for cell in members if all(cell is not stage for stage in stages or ())]
    protocol["attacks"] = {cell.info.attack: digest(cell.info.protocol) for cell in extras}
    protocol["resources"] = "+".join(sorted({cell.info.protocol.get("resources", "") for cell in members} - {""}))
    records = {key: _worst(key, members) for key in row.info.labels}
    cell = StoredCell(CellInfo(WORST_CASE, "both", protocol, len(records)), records)
    return WorstCase(cell, None if stages is None else _tally(row, stages))


def _finished_stages(row: StoredRow) -> list[StoredCell] | None:
    if row.suite is None or not set(row.suite["stages"]) <= row.cells.keys():
        return None
    stages = [row.cells[name] for name in row.suite["stages"]]
    for key in row.info.labels:
        records = [stage.records.get(key) for stage in stages]
        if None in records and not any(map(has_fallen, records)):
            return None
    return stages


def _worst(key: str, members: Sequence[StoredCell]) -> Record:
    holders = [cell for cell in members if key in cell.records]
    found = [replace(cell.records[key], method=f"{cell.info.attack}, {cell.info.mode}") for cell in holders]
    fallen = [record for record in found if has_fallen(record)]
    unknown = [record for record in found if record.outcome.unknown]
    # An attack that had nothing to try takes nothing from what the others showed. Transfer alone shows too little.
    tested = [record for record in found if record.outcome is not Outcome.UNTESTED]
    if not any(c.info.mode == "direct" and c.records[key].outcome is not Outcome.UNTESTED for c in holders):
        tested = [record for record in found if record.outcome is Outcome.UNTESTED]
    worst = min(
        fallen or unknown or tested or found, key=lambda r: (r.pilot_accuracy, r.outcome is not Outcome.OUT_OF_BUDGET)
    )
    return replace(
        worst,
        single_draw_right=all(record.single_draw_right for record in tested),
        slips_elsewhere=not all(record.held for record in tested),
        tricks=tuple(sorted({trick for record in found for trick in record.tricks})),
        queries=sum(record.queries for record in found),
        forward_passes=sum(record.forward_passes for record in found),
        rejected=next((record.rejected for record in found if record.rejected), None),
        counters={},
        exact_to=0,
        proved=False,
    )


def _tally(row: StoredRow, stages: Sequence[StoredCell]) -> list[dict[str, Any]]:
    standing = [key for key in row.info.labels if row.known_profile.answers[key].right]
    tally = []
    for stage in stages:
        reached = [stage.records[key] for key in standing if key in stage.records and was_attacked(stage.records[key])]
        broken = {record.example_id for record in reached if has_fallen(record)}
        tally.append(
            {"attack": stage.info.attack, "mode": stage.info.mode, "tried": len(reached), "broke": len(broken)}
        )
        standing = [key for key in standing if key not in broken]
    return tally
