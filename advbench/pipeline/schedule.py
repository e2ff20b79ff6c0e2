"""Filling the table: only what the result folder lacks is computed."""

import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from advbench.core.contracts import AttackContext
from advbench.core.corpus import Corpus
from advbench.core.dependence import fixed_set_identity
from advbench.core.identity import digest
from advbench.core.migrations import may_be_untested
from advbench.core.profile import Calibration
from advbench.core.types import Mode
from advbench.evaluation.tasks import AttackTask, FixedTask, ProfileTask, Task, TransferTask
from advbench.evaluation.victims import VictimSpec
from advbench.messages.progress import progress_bar
from advbench.pipeline.calibration import calibrate
from advbench.pipeline.executor import Executor
from advbench.pipeline.plan import Plan
from advbench.pipeline.row import PlannedRow
from advbench.pipeline.so_far import TableSoFar
from advbench.pipeline.trained_models import ensure_trained
from advbench.results.store import Store
from advbench.results.stored import CellInfo, StoredCell, StoredRow
from advbench.results.worst_case import has_fallen
from advbench.training.history import History


@dataclass(frozen=True)
class _Work:
    row: PlannedRow
    cell: StoredCell
    missing: list[str]


def planned_cells(plan: Plan, row: PlannedRow) -> list[CellInfo]:
    """The cells that cover the whole sample."""
    asked = [name for name, attack in plan.attacks.items() if attack.asked]
    modes: tuple[Mode, ...] = ("direct", "transfer") if plan.settings.modes == "both" else ("transfer",)
    if not plan.replays_on(row):
        modes = ("direct",)
        # The other rows' cascades replay these, whichever examples still stand there.
        if plan.suite and any(map(plan.replays_on, plan.rows)):
            asked += [stage.attack for stage in plan.suite[1].stages if stage.transfer and stage.attack not in asked]
    cells = [_cell_info(plan, row, name, mode) for mode in modes for name in asked]
    for name, replays in row.data.fixed_sets.items():
        cells.append(CellInfo(name, "fixed", {"set": fixed_set_identity(replays)}, len(replays)))
    return cells


def planned_stages(plan: Plan, row: PlannedRow, randomized: bool) -> list[CellInfo | None]:
    """None where a stage does not apply to this row."""
    return [
        None
        if (stage.transfer and not plan.replays_on(row)) or (stage.randomized_only and not randomized)
        else _cell_info(plan, row, stage.attack, "transfer" if stage.transfer else "direct")
        for stage in (plan.suite[1].stages if plan.suite else ())
    ]


def _cell_info(plan: Plan, row: PlannedRow, attack: str, mode: Mode) -> CellInfo:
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
    )


def _missing(cell: StoredCell | None, keys: Sequence[str]) -> list[str]:
    if cell is None:
        return list(keys)
    settled = {key for key, r in cell.records.items() if not (r.outcome.unknown or may_be_untested(r, cell.info.mode))}
    return [key for key in keys if key not in settled]


def _keys(row: PlannedRow, info: CellInfo) -> list[str]:
    return [replay.id for replay in row.data.fixed_sets[info.attack]] if info.mode == "fixed" else [*row.info.labels]


def _standing(row: PlannedRow, stored: StoredRow, earlier: Sequence[CellInfo | None]) -> list[str]:
    cells = [stored.cells[info.folder_name] for info in earlier if info and info.folder_name in stored.cells]
    return [key for key in row.info.labels if not any(has_fallen(cell.records.get(key)) for cell in cells)]


def has_work(plan: Plan, store: Store) -> bool:
    for row in plan.rows:
        stored = store.peek(row.info)
        if stored is None or stored.profile is None or not stored.profile.is_whole:
            return True
        wanted = [(info, _keys(row, info)) for info in planned_cells(plan, row)]
        stages = planned_stages(plan, row, stored.profile.randomized)
        wanted += [(info, _standing(row, stored, stages[:at])) for at, info in enumerate(stages) if info]
        if any(_missing(stored.cells.get(info.folder_name), keys) for info, keys in wanted):
            return True
    return False


def reusable_records(plan: Plan, store: Store) -> int:
    count = 0
    for row in plan.rows:
        if (stored := store.peek(row.info)) and stored.profile:
            wanted = [*planned_cells(plan, row), *planned_stages(plan, row, stored.profile.randomized)]
            cells = [stored.cells[name] for name in {info.folder_name for info in wanted if info} & stored.cells.keys()]
            count += sum(len(cell.records) - len(_missing(cell, list(cell.records))) for cell in cells)
    return count


class Schedule:
    def __init__(self, plan: Plan, store: Store, models: Path, executor: Executor) -> None:
        self._plan = plan
        self._store = store
        self._models = models
        self._executor = executor
        self._stored = {row.info.slot: store.open_row(row.info) for row in plan.rows}
        self._tried: set[tuple[str, str]] = set()
        self._so_far = TableSoFar([self._title(row) for row in plan.rows], list(plan.attacks))

    def fill(self) -> list[StoredRow]:
        """Return the rows with this plan's cells alone. One process takes a row at a time, to keep its cache warm."""
        rows = self._plan.rows
        for group in [rows] if self._executor.is_parallel else [[row] for row in rows]:
            self._profile(group)
            wanted = [(row, info) for row in group for info in planned_cells(self._plan, row)]
            for modes in (("direct",), ("transfer", "fixed")):
                self._do([self._work(row, info, _keys(row, info)) for row, info in wanted if info.mode in modes])
            self._cascade(group)
        for stored in self._stored.values():
            stored.unfinished = []
            self._store.save_row(stored)
        return [self._view(row) for row in rows]

    def _stages(self, row: PlannedRow) -> list[CellInfo | None]:
        profile = self._stored[row.info.slot].profile
        return planned_stages(self._plan, row, bool(profile and profile.randomized))

    def _view(self, row: PlannedRow) -> StoredRow:
        stored = self._stored[row.info.slot]
        whole = {info.folder_name: stored.cells[info.folder_name] for info in planned_cells(self._plan, row)}
        stages = {info.folder_name: stored.cells[info.folder_name] for info in self._stages(row) if info}
        return replace(stored, cells=stages | whole, suite=stored.suite if self._plan.suite else None)

    def _train(self, row: PlannedRow) -> None:
        if row.training is not None:
            stored = self._stored[row.info.slot]
            stored.training = asdict(History.read(ensure_trained(row.training, self._models, self._executor)))

    def _calibrate(self, rows: Sequence[PlannedRow]) -> None:
        due = [row for row in rows if self._stored[row.info.slot].calibration is None]
        for row, calibration in zip(due, calibrate(due, self._models, self._executor), strict=True):
            stored = self._stored[row.info.slot]
            stored.calibration = calibration
            self._store.save_row(stored)

    def _victim(self, row: PlannedRow) -> VictimSpec:
        return row.victim(self._models).calibrated(self._stored[row.info.slot].calibration or Calibration())

    def _profile(self, rows: Sequence[PlannedRow]) -> None:
        stale = [row for row in rows if not ((known := self._stored[row.info.slot].profile) and known.is_whole)]
        for row in stale:
            self._train(row)
        self._calibrate(stale)
        tasks = [ProfileTask(self._victim(row), row.data.sample, row.seed, row.data.harmless) for row in stale]
        for index, (profile,) in self._executor.evaluate(tasks):
            stored = self._stored[stale[index].info.slot]
            stored.profile = profile
            self._store.save_row(stored)

    def _cascade(self, rows: Sequence[PlannedRow]) -> None:
        if self._plan.suite is None:
            return
        stages = [(row, self._stored[row.info.slot], self._stages(row)) for row in rows]
        protocol = digest([self._plan.attacks[stage.attack].identity for stage in self._plan.suite[1].stages])
        for _, stored, infos in stages:
            stored.suite = {
                "name": self._plan.suite[0],
                "stages": [info.folder_name for info in infos if info],
                "protocol": protocol,
            }
            self._store.save_row(stored)
        for at in range(len(self._plan.suite[1].stages)):
            self._do(
                [
                    self._work(row, info, _standing(row, stored, infos[:at]), as_stage=True)
                    for row, stored, infos in stages
                    if (info := infos[at])
                ]
            )

    def _work(self, row: PlannedRow, info: CellInfo, keys: Sequence[str], as_stage: bool = False) -> _Work:
        stored = self._stored[row.info.slot]
        cell = self._store.open_cell(stored, info, as_stage=as_stage)
        if row.is_known_by_answers and info.folder_name not in stored.unfinished:
            stored.unfinished.append(info.folder_name)
            self._store.save_row(stored)
        # A stage may also be a cell of its own. Its errors are retried in the next run, not twice in this one.
        name = row.info.folder_name, info.folder_name
        missing = [] if name in self._tried else _missing(cell, keys)
        self._tried.add(name)
        return _Work(row, cell, missing)

    def _do(self, works: Sequence[_Work]) -> None:
        works = [work for work in works if work.missing]
        for work in works:
            self._train(work.row)
        for batch in [works] if self._executor.is_parallel and works else [[work] for work in works]:
            first = batch[0]
            title = f"{first.row.name}: {first.cell.info.attack} ({first.cell.info.mode})"
            total = sum(len(work.missing) for work in batch)
            writers = [self._store.writer(self._stored[work.row.info.slot], work.cell) for work in batch]
            left = [len(work.missing) for work in batch]
            with progress_bar(title if len(batch) == 1 else f"{len(batch)} cells", total, 0, "text") as bar:
                # The table's line takes its place.
                bar.leave = False
                for index, records in self._executor.evaluate([self._task(work) for work in batch]):
                    writers[index].add(records)
                    bar.update(len(records))
                    left[index] -= len(records)
                    if not (left[index] or batch[index].cell.is_stage):
                        with bar.external_write_mode(file=sys.stderr):
                            self._show(batch[index])

    def _show(self, work: _Work) -> None:
        info, records = work.cell.info, work.cell.records
        self._so_far.show(
            self._title(work.row), info.attack, info.mode, [records[key] for key in _keys(work.row, info)]
        )

    def _title(self, row: PlannedRow) -> str:
        """Its name, and whatever else tells it from the run's other rows."""
        infos = [other.info for other in self._plan.rows]
        varying = [key for key in ("dataset", "model", "seed") if len({getattr(info, key) for info in infos}) > 1]
        return ", ".join([row.info.defense, *(f"{key} {getattr(row.info, key)}" for key in varying)])

    def _task(self, work: _Work) -> Task:
        row, info, missing = work.row, work.cell.info, set(work.missing)
        profile, victim = self._stored[row.info.slot].profile, self._victim(row)
        assert profile is not None
        if info.mode == "fixed":
            replays = [replay for replay in row.data.fixed_sets[info.attack] if replay.id in missing]
            return FixedTask(victim, row.seed, profile.randomized, replays)
        cleans = {key: profile.answers[key] for key in work.missing}
        if info.mode == "transfer":
            control = self._plan.control_of(row)
            made = self._stored[control.info.slot].cells[
                _cell_info(self._plan, control, info.attack, "direct").folder_name
            ]
            sources = [made.records[key] for key in work.missing]
            return TransferTask(victim, info.attack, row.seed, profile.randomized, sources, cleans)
        attack, settings = self._plan.attacks[info.attack].plugin, self._plan.settings
        corpus = row.data.corpus if attack.uses_corpus else Corpus()
        context = AttackContext(
            info.attack,
            row.seed,
            settings.time_limit,
            settings.in_flight,
            profile.randomized,
            corpus,
            row.data.harmless_texts,
        )
        examples = [example for example in row.data.sample if example.id in missing]
        return AttackTask(victim, attack, attack.protocol(), context, examples, cleans)
