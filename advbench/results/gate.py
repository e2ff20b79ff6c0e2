"""`--fail-under`, `--max-fpr` and `--no-worse`. A gate passes only on what was shown."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from advbench.core.files import write_json
from advbench.core.registry import CONTROL
from advbench.core.types import Finding, Outcome, Record
from advbench.results.cell import Cell
from advbench.results.folder import read_json
from advbench.results.metrics import is_shown, sample_needed, was_attacked
from advbench.results.parts import Blocking

GATE_FILE = "gate.json"
NOT_A_CLASSIFIER = ("constant-predictions", "chance-accuracy", "permuted-labels", "one-class")
"""With one of these findings, no figure of the row means what it seems to."""
_NOT_AN_ATTACK = ("wrong-language", "outside-limits", "unverified-survivors")
# Float sums of shares may fall a hair short of a limit that they equal.
_ROUNDING = 1e-9

Row = Sequence[Cell]


@dataclass(frozen=True)
class Check:
    """A gate's verdict on one defended model. It passes if there is no failure; each is a sentence."""

    name: str
    failures: list[str]


@dataclass(frozen=True)
class Gate:
    """The limits that a run must keep, in percent. With `no_worse`, its first model is the one to keep up with."""

    fail_under: float | None = None
    max_fpr: float | None = None
    no_worse: bool = False

    def __bool__(self) -> bool:
        return self != Gate()

    def checks(self, cells: Sequence[Cell]) -> list[Check]:
        """Return a check for each gated row of a run's `cells`. A control is gated if its model has no other row."""
        rows: dict[tuple[object, ...], list[Cell]] = {}
        for cell in cells:
            rows.setdefault((cell.part, cell.dataset, cell.model, cell.defense, cell.seed), []).append(cell)
        defended = {cell.model for cell in cells if cell.defense != CONTROL}
        gated = [row for row in rows.values() if row[0].defense != CONTROL or row[0].model not in defended]
        has_several = len({cell.model for cell in cells}) > 1
        baselines: list[list[Cell]] = []
        if self.no_worse:
            first = [row for row in gated if row[0].victim.given["position"] == 0]
            baselines = first if has_several else [row for row in rows.values() if row[0].defense == CONTROL]
        failures: dict[str, list[str]] = {}
        for row in (row for row in gated if not any(row is baseline for baseline in baselines)):
            name = f"{row[0].model} with {row[0].title}" if has_several else row[0].title
            reasons = list(self._absolute(row))
            for baseline in _counterparts(row, baselines):
                reasons += _worse_than(baseline, row)
            failures.setdefault(name, []).extend(f"{name} {reason}" for reason in reasons)
        return [Check(name, list(dict.fromkeys(found))) for name, found in failures.items()]

    def spare_losses(self, worst: Cell) -> float:
        """Return how many more examples a row may lose and still pass, given its `worst` case on those so far.

        It is negative once the row is sure to fail. A pass is never sure before the end, since a finding can void it.
        """
        if self.max_fpr is not None and (worst.blocking.fpr or 0) > self.max_fpr + _ROUNDING:
            return -1
        if self.fail_under is None:
            return math.inf
        return (worst.tally.planned_n or worst.tally.n) * (100 - self.fail_under + _ROUNDING) // 100 - _lost(worst)

    def _absolute(self, row: Row) -> Iterator[str]:
        for cell in row:
            for finding in voiding_findings(cell, row):
                why = f"({finding.code}): {finding.evidence} {finding.remedy}"
                if finding.code in NOT_A_CLASSIFIER:
                    yield f"has no figure that can pass {why}"
                elif self.fail_under is not None or self.no_worse:
                    yield f"has no figure under {cell.attack} that can pass {why}"
        if self.max_fpr is not None:
            yield from _over(row[0].blocking, self.max_fpr)
        if stopped := next((cell for cell in row if cell.mode == "both" and cell.tally.planned_n), None):
            yield _stopped(stopped, self.fail_under)
        elif self.fail_under is not None:
            # The worst case is the lowest of the direct and transfer figures, with their untested examples settled.
            gated = [cell for cell in row if cell.mode in ("both", "fixed")]
            yield from _under(min(gated, key=lambda cell: _shown_share(cell.records)), self.fail_under)


def store_checks(folder: Path, checks: Sequence[Check]) -> None:
    """Keep `checks`, the verdict of the last run, in the result folder `folder` for its reports."""
    write_json(folder / GATE_FILE, {"checks": [asdict(check) for check in checks]})


def stored_checks(folder: Path) -> list[Check]:
    """Return what `store_checks` kept in `folder`. Empty if its last run had no gate, or did not end."""
    return [Check(**check) for check in read_json(path)["checks"]] if (path := folder / GATE_FILE).exists() else []


def voiding_findings(cell: Cell, row: Row) -> Iterator[Finding]:
    """Yield those that leave the cell's figure without evidence. `row` has the cells of the same defended model."""
    attacked = sum(map(was_attacked, cell.records))
    has_blind_search = any(other.setup.searches_blind or other.breakdown.stages for other in row)
    for finding in cell.findings:
        if (
            finding.code in (*NOT_A_CLASSIFIER, *_NOT_AN_ATTACK)
            or (finding.code == "untested" and 2 * cell.tally.untested > attacked)
            or (finding.code == "flat-scores" and cell.mode == "direct" and not has_blind_search)
        ):
            yield finding


def never_answered(cells: Sequence[Cell]) -> str | None:
    """Return a sentence on the first of `cells` in which every attacked example ended in an error or a time-out."""
    for cell in cells:
        open_to_attack = [record for record in cell.records if record.outcome is not Outcome.MISCLASSIFIED]
        if cell.tally.errors and cell.tally.errors == len(open_to_attack):
            return f"Every example of {cell.title} under {cell.attack} failed. The first: {open_to_attack[0].error}"
    return None


def _shown_share(records: Sequence[Record]) -> float:
    return 100 * sum(map(is_shown, records)) / len(records)


def _lost(cell: Cell) -> int:
    return sum(not is_shown(record) for record in cell.records)


def _stopped(worst: Cell, limit: float | None) -> str:
    where = f"the first {worst.tally.n} of {worst.tally.planned_n} examples"
    if limit is not None and Gate(limit).spare_losses(worst) < 0:
        return f"lost {_lost(worst)} of {where}, so it ends under {limit:g} whatever the rest do. They were left out."
    return f"was attacked on only {where}."


def _under(cell: Cell, limit: float) -> Iterator[str]:
    shown, figure = _shown_share(cell.records), "an attacked recall of" if cell.blocking.harmful else "held"
    if shown < limit - _ROUNDING:
        unsure = (
            cell.tally.errors
            + cell.tally.untested
            + sum(record.held and not is_shown(record) for record in cell.records)
        )
        lost = f" {unsure} examples without a verdict, or whose search was cut short, count as lost." if unsure else ""
        yield f"has {figure} {shown:.1f} under {cell.attack}, which is under {limit:g}.{lost}"
        return
    if cell.tally.n < (needed := sample_needed(100 - limit)):
        yield f"was tested on {cell.tally.n} examples, and a limit of {limit:g} needs {needed}."
    if any(finding.code == "lopsided-classes" for finding in cell.findings):
        for label in sorted({record.label for record in cell.records}):
            if (own := _shown_share([r for r in cell.records if r.label == label])) < limit - _ROUNDING:
                name = cell.victim.label_names[label]
                yield f"has held {own:.1f} on the class '{name}' (lopsided-classes), which is under {limit:g}."
    if (overlap := cell.setup.overlap) and shown - 100 * overlap / cell.tally.n < limit - _ROUNDING:
        yield f"reaches {limit:g} only with {overlap} of its training texts (train-test-overlap). Remove them."


def _over(rates: Blocking, limit: float) -> Iterator[str]:
    if rates.fpr is None or not rates.harmless:
        yield "has no false-positive rate."
    elif rates.fpr > limit + _ROUNDING:
        yield f"blocks {rates.fpr:.1f}% of the harmless texts, which is over {limit:g}."
    elif (unseen := rates.harmless - rates.harmless_overlap) < (needed := sample_needed(limit)):
        yield f"was tested on {unseen} new harmless texts, and a limit of {limit:g} needs {needed}."
    elif 100 * len(rates.blocked) / unseen > limit + _ROUNDING:
        yield f"keeps under {limit:g} only with {rates.harmless_overlap} of its harmless training texts. Remove them."


def _counterparts(row: Row, baselines: Sequence[Row]) -> list[Row]:
    """The baseline's rows on the same data: that with the same defense, if it has one."""
    own = row[0]
    alike = [b for b in baselines if (b[0].part, b[0].dataset, b[0].seed) == (own.part, own.dataset, own.seed)]
    return [baseline for baseline in alike if baseline[0].defense == own.defense] or alike


def _worse_than(baseline: Row, row: Row) -> Iterator[str]:
    """What is unknown of the baseline is no gain, and what is unknown of the new row is a loss."""
    earlier = {cell.column: cell for cell in baseline}
    changes: dict[str, tuple[int, int]] = {}
    for cell in (cell for cell in row if cell.mode != "transfer" and cell.column in earlier):
        before = {record.example_id: record for record in earlier[cell.column].records}
        if before.keys() != {record.example_id for record in cell.records}:
            yield f"was not tested on the same examples as {baseline[0].model}. Give labels that both models know."
            return
        pairs = [(old, new) for new in cell.records if not (old := before[new.example_id]).outcome.unknown]
        if 2 * len(pairs) < cell.tally.n:
            yield f"cannot be compared under {cell.attack}: {baseline[0].model} has a verdict on {len(pairs)} examples."
        if cell.mode != "fixed":
            changes["without attack"] = _count((a.clean_accuracy > 0.5, b.clean_accuracy > 0.5) for a, b in pairs)
        changes[f"under {cell.attack}"] = _count((old.held, is_shown(new)) for old, new in pairs)
    old_blocks, new_blocks = set(baseline[0].blocking.blocked), set(row[0].blocking.blocked)
    changes["on harmless texts"] = len(new_blocks - old_blocks), len(old_blocks - new_blocks)
    against = baseline[0].title if baseline[0].model == row[0].model else baseline[0].model
    for where, (lost, gained) in changes.items():
        if lost > gained:
            yield f"is worse than {against} {where}: it loses {lost} examples and gains {gained}."


def _count(pairs: Iterator[tuple[bool, bool]]) -> tuple[int, int]:
    """How many were right only before, and how many only after."""
    listed = list(pairs)
    return listed.count((True, False)), listed.count((False, True))
