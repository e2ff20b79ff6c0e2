"""Which stored results may stand for new ones, beyond having the same identity."""

from dataclasses import dataclass, field
from pathlib import Path

from advbench.core.errors import InputError
from advbench.core.profile import Calibration
from advbench.core.registry import CONTROL
from advbench.core.types import StoredAnswer
from advbench.evaluation.recheck import NoAnswer, describe_change
from advbench.messages.progress import log
from advbench.pipeline.plan import Plan
from advbench.pipeline.row import PlannedRow
from advbench.pipeline.wanted import has_work, planned_cells, planned_stages, reusable_records
from advbench.results.folder import SUPERSEDED, read_row
from advbench.results.store import Store
from advbench.results.stored import StoredRow


@dataclass
class Review:
    """What of a `store` is stale, and why. Reviewing changes nothing, so a refused run leaves its folder as it was."""

    store: Store
    stale: set[Path] = field(default_factory=set)
    reasons: list[str] = field(default_factory=list)
    has_work: bool = True

    def set_aside(self) -> None:
        """Say the reasons and move what is stale. Call it while the store is being written."""
        for reason in self.reasons:
            log.warning("%s", reason)
        self.store.retire(sorted(folder for folder in self.stale if folder.exists()))


def review(plan: Plan, store: Store, models: Path) -> Review:
    """Return what `plan` must not reuse of `store`, or of the trained models in the folder `models`."""
    found, kept = Review(store), store.kept_rows()
    for row in plan.rows:
        own = [folder for folder, info in kept.items() if (info.slot, info.victim) == (row.info.slot, row.info.victim)]
        if plan.options.fresh:
            found.stale |= {*own, *([models / row.training.key] if row.training else [])}
        elif row.is_known_by_answers and set(own) - found.stale:
            ended = _ended_cells(plan, row, own, store)
            if change := _change(row, own, models):
                # What was measured on a model goes with it, also under defenses that this run leaves out.
                of_model = [folder for folder, info in kept.items() if info.model == row.info.model]
                found.stale.update(of_model if row.name == CONTROL else own)
                what = f"The model {row.info.model}" if row.name == CONTROL else f"{row.info.model} with {row.name}"
                found.reasons.append(f"{what} has changed: {change}. Its stored results move to {SUPERSEDED}/.")
            elif ended:
                found.stale.update(ended)
                found.reasons.append(
                    f"{row.info.model} with {row.name} is attacked anew, since no digest shows that it is unchanged. "
                    f"Its stored results move to {SUPERSEDED}/."
                )
    if plan.options.fresh and any(folder.exists() for folder in found.stale):
        found.reasons.append(f"With --fresh, the stored results and trained models move to {SUPERSEDED}/.")
    found.has_work = bool(found.stale) or has_work(plan, store)
    return found


def _ended_cells(plan: Plan, row: PlannedRow, folders: list[Path], store: Store) -> list[Path]:
    """The stored cells that this run asks for, but for those of a run that was interrupted."""
    wanted = {info.folder_name for info in (*planned_cells(plan, row), *planned_stages(plan, row, True)) if info}
    return [
        cell
        for folder in folders
        for name in wanted - set(read_row(folder, with_cells=False).unfinished)
        for cell in store.cell_folders(folder, name)
    ]


def say_what_is_reused(plan: Plan, store: Store) -> None:
    """Log how many records of `store` stand for those of `plan`, and why they may."""
    if count := reusable_records(plan, store):
        asked = any(row.is_known_by_answers for row in plan.rows)
        why = "the last run did not end, the model gives the same answers, and " if asked else "the model, "
        log.info(
            "Reusing %d stored records: %sthe data and the settings are unchanged. --fresh computes anew.", count, why
        )


def _change(row: PlannedRow, folders: list[Path], models: Path) -> str | None:
    stored = [found for folder in folders if (found := read_row(folder)).profile]
    answers = list(dict.fromkeys(answer for each in stored for answer in _stored_answers(row, each)))
    if not answers:
        return None
    if row.training and not (models / row.training.key).exists():
        return "its trained weights are gone, so it cannot be asked again"
    victim = row.victim(models).calibrated(stored[0].calibration or Calibration())
    randomized = any(each.profile and each.profile.randomized for each in stored)
    try:
        return describe_change(victim.watched(victim.load()), victim.decision, answers, randomized)
    except NoAnswer as error:
        # A service that is down for a minute must not cost what was paid for.
        if victim.is_remote:
            raise InputError(
                f"{row.info.model} fails on a stored text ({error}). Run again later, or add --fresh."
            ) from None
        return f"it fails on a stored text ({error})"


def _stored_answers(row: PlannedRow, stored: StoredRow) -> list[StoredAnswer]:
    """On the clean texts, the final texts, some that the attacks tried and, for a filter, the harmless ones."""
    assert stored.profile is not None
    examples = {example.id: example for example in row.data.dataset.evaluation}
    answers = [
        StoredAnswer(examples[key].texts, examples[key].label, answer.prediction, answer.accuracy, answer.margin)
        for key, answer in stored.profile.answers.items()
        if answer.error is None
    ]
    answers += [
        StoredAnswer(record.perturbed, record.label, record.prediction, record.accuracy, record.margin)
        for cell in stored.cells.values()
        for record in cell.records.values()
        if record.outcome.has_verdict and record.perturbed != record.original
    ]
    answers += [answer for cell in stored.cells.values() for answer in cell.tried]
    if not (stored.profile.randomized or stored.profile.harmless_errors):
        blocked = set(stored.profile.blocked)
        answers += [StoredAnswer(e.texts, e.label, None, float(e.id not in blocked), None) for e in row.data.harmless]
    return answers
