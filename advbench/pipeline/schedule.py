"""Filling the table: only what the result folder lacks is computed."""

import math
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from advbench.core.contracts import AttackContext
from advbench.core.corpus import Corpus
from advbench.core.identity import digest
from advbench.core.profile import Calibration
from advbench.evaluation.tasks import AttackTask, FixedTask, ProfileTask, Task, TransferTask
from advbench.evaluation.victims import VictimSpec
from advbench.messages.progress import log, progress_bar
from advbench.pipeline.calibration import calibrate
from advbench.pipeline.executor import Executor
from advbench.pipeline.gating import spare_losses
from advbench.pipeline.plan import Plan
from advbench.pipeline.row import PlannedRow
from advbench.pipeline.so_far import TableSoFar
from advbench.pipeline.time_left import TimeLeft
from advbench.pipeline.trained_models import ensure_trained
from advbench.pipeline.wanted import cell_info, example_ids, lacking, missing, planned_cells, planned_stages, standing
from advbench.results.store import Store
from advbench.results.stored import CellInfo, StoredCell, StoredRow
from advbench.results.summary import measure_row
from advbench.training.history import History

# In multiples of the executor's width. What the attacks ask in one turn must fit the victim's cache, which they share.
_LONGEST_TURN = 16


@dataclass(frozen=True)
class _Work:
    row: PlannedRow
    cell: StoredCell
    missing: list[str]


def next_turn(done: int, whole: int, width: int, spare: float = math.inf) -> slice:
    """Return the places in a sample of `whole` examples that come after the first `done`.

    A turn has at least `width` examples. Turns grow, since long ones fill batches better, but are no longer than it
    takes to lose more than a gate's `spare` examples.
    """
    end = done + max(width, int(min(3 * done, _LONGEST_TURN * width, spare + 1)))
    return slice(done, end if end + width <= whole else whole)


class Schedule:
    """Trains, measures and attacks the rows of `plan` on `executor`, and writes each record to `store` as it arrives.

    The sample is taken in turns, and a turn puts the same examples to every attack. So all figures grow together, a
    failing gate is seen early, and an attack finds in the victim's cache what the others asked. `models` is the folder
    of trained models.
    """

    def __init__(self, plan: Plan, store: Store, models: Path, executor: Executor) -> None:
        self._plan = plan
        self._store = store
        self._models = models
        self._executor = executor
        self._stored = {row.info.slot: store.open_row(row.info) for row in plan.rows}
        self._tried_this_turn: set[tuple[str, str]] = set()
        self._so_far = TableSoFar(plan)
        self._time_left = TimeLeft(plan, self._stored, models)

    def fill(self) -> list[StoredRow]:
        """Compute what is missing, and return the rows with this plan's cells alone."""
        plan = self._plan
        # One process takes a row at a time, to keep its cache warm.
        groups = [plan.rows] if self._executor.is_parallel else [[row] for row in plan.rows]
        for number, rows in enumerate(groups, 1):
            self._profile(rows)
            for row in rows:
                self._open_cells(row)
            fixed = [(row, info) for row in rows for info in planned_cells(plan, row) if info.mode == "fixed"]
            self._do("fixed sets", [self._work(row, info, example_ids(row, info)) for row, info in fixed])
            self._take_turns(rows, later=[row for group in groups[number:] for row in group])
        for stored in self._stored.values():
            stored.unfinished = []
            self._store.save_row(stored)
        return [self._view(row) for row in plan.rows]

    def _open_cells(self, row: PlannedRow) -> None:
        stored, stages = self._stored[row.info.slot], [info for info in self._stages(row) if info]
        for as_stage, infos in ((False, planned_cells(self._plan, row)), (True, stages)):
            for info in infos:
                self._store.open_cell(stored, info, as_stage=as_stage)
                if row.is_known_by_answers and info.folder_name not in stored.unfinished:
                    stored.unfinished.append(info.folder_name)
        if self._plan.suite:
            name, suite = self._plan.suite
            protocol = digest([self._plan.attacks[stage.attack].identity for stage in suite.stages])
            stored.suite = {"name": name, "stages": [info.folder_name for info in stages], "protocol": protocol}
        stored.stopped_after = None
        self._store.save_row(stored)

    def _take_turns(self, rows: Sequence[PlannedRow], later: Sequence[PlannedRow]) -> None:
        rows, done, spare = [row for row in rows if self._lacks_any(row, 0)], 0, math.inf
        while rows:
            for row in rows:
                self._train(row)
            turn = next_turn(done, max(len(row.ids) for row in rows), self._executor.width, spare)
            cost, started = self._time_left.cost(rows, turn), time.monotonic()
            self._attack(rows, turn)
            self._time_left.note(cost, time.monotonic() - started, is_first=not done)
            done = turn.stop
            going_on = [(row, own) for row in rows if (own := self._end_turn(row, done)) >= 0]
            rows, spare = [row for row, _ in going_on], min((own for _, own in going_on), default=0)
            self._time_left.say(rows, done, later)

    def _lacks_any(self, row: PlannedRow, start: int) -> bool:
        cells, ids = lacking(self._plan, row, self._stored[row.info.slot]), set(row.ids[start:])
        return any(ids.intersection(lacked) for info, lacked in cells if info.mode != "fixed")

    def _attack(self, rows: Sequence[PlannedRow], turn: slice) -> None:
        self._tried_this_turn.clear()
        title = f"examples {turn.start + 1} to {turn.stop}"
        wanted = [(row, info) for row in rows for info in planned_cells(self._plan, row)]
        for mode in ("direct", "transfer"):
            self._do(title, [self._work(row, info, row.ids[turn]) for row, info in wanted if info.mode == mode])
        self._cascade(rows, turn, title)

    def _cascade(self, rows: Sequence[PlannedRow], turn: slice, title: str) -> None:
        stages = [(row, self._stored[row.info.slot], self._stages(row)) for row in rows]
        for at, stage in enumerate(self._plan.suite[1].stages if self._plan.suite else ()):
            works = [
                self._work(row, info, standing(stored, infos[:at], row.ids[turn]))
                for row, stored, infos in stages
                if (info := infos[at])
            ]
            self._do(f"{title}, {stage.attack}", works)

    def _end_turn(self, row: PlannedRow, done: int) -> float:
        """Show the row's figures so far. Return how many more examples it may lose, or -1 if it needs no more turns."""
        cells = measure_row(replace(self._view(row), stopped_after=min(done, len(row.ids))))
        self._so_far.show(row, cells)
        if not self._lacks_any(row, done):
            return -1
        if (spare := spare_losses(self._plan, row, cells)) < 0:
            log.info("%s can no longer pass the gate, so it stops after %d examples.", self._plan.title_of(row), done)
            stored = self._stored[row.info.slot]
            stored.stopped_after = done
            self._store.save_row(stored)
        return spare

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

    def _work(self, row: PlannedRow, info: CellInfo, ids: Sequence[str]) -> _Work:
        cell = self._stored[row.info.slot].cells[info.folder_name]
        # A stage may also be a cell of its own. Its errors are retried in the next run, not twice in this one.
        name = row.info.folder_name, info.folder_name
        lacked = [] if name in self._tried_this_turn else missing(cell, ids)
        self._tried_this_turn.add(name)
        return _Work(row, cell, lacked)

    def _do(self, title: str, works: Sequence[_Work]) -> None:
        # An attack that includes others repeats much of their work, so it comes after them.
        works = sorted((work for work in works if work.missing), key=lambda work: bool(work.cell.info.includes))
        if not works:
            return
        for work in works:
            self._train(work.row)
        writers = [self._store.writer(self._stored[work.row.info.slot], work.cell) for work in works]
        with progress_bar(title.capitalize(), sum(len(work.missing) for work in works), 0, "text") as bar:
            # The table's lines take its place.
            bar.leave = False
            for index, records in self._executor.evaluate([self._task(work) for work in works]):
                writers[index].add(records)
                bar.update(len(records))

    def _task(self, work: _Work) -> Task:
        row, info, ids = work.row, work.cell.info, set(work.missing)
        profile, victim = self._stored[row.info.slot].profile, self._victim(row)
        assert profile is not None
        if info.mode == "fixed":
            replays = [replay for replay in row.data.fixed_sets[info.attack] if replay.id in ids]
            return FixedTask(victim, row.seed, profile.randomized, replays)
        cleans = {key: profile.answers[key] for key in work.missing}
        if info.mode == "transfer":
            control = self._plan.control_of(row)
            made = self._stored[control.info.slot].cells[
                cell_info(self._plan, control, info.attack, "direct").folder_name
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
        examples = [example for example in row.data.sample if example.id in ids]
        return AttackTask(victim, attack, attack.protocol(), context, examples, cleans)
