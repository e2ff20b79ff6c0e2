"""The parts of a cell. Shares are percentages, and docs/results.md defines each field that is exported.

A field that is left out of its part's repr is left out of `--json` too.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any, Self

from advbench.core.dependence import PROTOCOL
from advbench.core.identity import digest
from advbench.core.profile import Profile
from advbench.core.types import Outcome, Record
from advbench.results import metrics
from advbench.results.metrics import Interval
from advbench.results.stored import CellInfo, StoredRow
from advbench_runtime.decision import Decision


@dataclass(frozen=True)
class Figures:
    """Accuracy on clean texts and under attack, with 95% intervals."""

    cla: float
    caa: float
    held: float
    succ: float | None
    cla_interval: Interval
    caa_interval: Interval
    held_interval: Interval
    succ_interval: Interval | None
    caa_range: Interval
    single_draw_caa: float | None

    @classmethod
    def of(cls, records: Sequence[Record], profile: Profile) -> Self:
        """Return the figures of `records`, made against the victim with the clean answers of `profile`."""
        n, right, held = len(records), sum(r.accuracy for r in records), sum(r.held for r in records)
        clean, clean_right = len(profile.answers), sum(answer.accuracy for answer in profile.answers.values())
        open_ended = sum(record.outcome.unknown or record.outcome is Outcome.UNTESTED for record in records)
        lost, at_stake = metrics.lost_accuracy(records)
        return cls(
            cla=100 * clean_right / clean,
            caa=100 * right / n,
            held=100 * held / n,
            succ=100 * lost / at_stake if at_stake else None,
            cla_interval=metrics.wilson_interval(clean_right, clean),
            caa_interval=metrics.wilson_interval(right, n),
            held_interval=metrics.wilson_interval(held, n),
            succ_interval=metrics.wilson_interval(lost, at_stake) if at_stake else None,
            caa_range=(100 * right / n, 100 * (right + open_ended) / n),
            single_draw_caa=_mean(100 * record.single_draw_right for record in records) if profile.randomized else None,
        )


@dataclass(frozen=True)
class Tally:
    """How many examples there were, and how they ended."""

    n: int
    outcomes: dict[str, int]
    errors: int
    untested: int
    out_of_budget: float
    proved: int = 0
    planned_n: int | None = None
    """The size of the whole sample, if a failing gate stopped the run after the first `n` examples."""

    @classmethod
    def of(cls, records: Sequence[Record]) -> Self:
        """Return the tally of `records`."""
        outcomes = Counter(record.outcome for record in records)
        return cls(
            n=len(records),
            outcomes={outcome.value: outcomes[outcome] for outcome in Outcome},
            errors=sum(record.outcome.unknown for record in records),
            untested=outcomes[Outcome.UNTESTED],
            out_of_budget=100 * outcomes[Outcome.OUT_OF_BUDGET] / len(records),
            proved=sum(record.proved for record in records),
        )


@dataclass(frozen=True)
class Cost:
    """What the attacker paid for an example, and what the defense costs."""

    mean_queries: float | None
    mean_forward_passes: float | None
    words_changed: float | None
    train_seconds: float | None
    latency_ms: float | None
    texts_sent: int | None = None

    @classmethod
    def of(cls, records: Sequence[Record], row: StoredRow, info: CellInfo) -> Self:
        """Return the cost of `records`, which the cell `info` of `row` holds."""
        queried = [record for record in records if info.column.is_queried and metrics.was_attacked(record)]
        broken = [record for record in records if record.outcome is Outcome.BROKEN and record.original and record.words]
        return cls(
            mean_queries=_mean(record.queries for record in queried),
            mean_forward_passes=_mean(record.forward_passes for record in queried),
            words_changed=_mean(100 * r.words_changed / r.words for r in broken if not metrics.only_adds(r)),
            train_seconds=row.training["seconds"] if row.training else None,
            latency_ms=row.known_profile.latency_ms,
        )


@dataclass(frozen=True)
class Breakdown:
    """The figures in detail. Most apply only to some attacks or defenses."""

    curve: dict[str, float] | None
    exact: list[str]
    by_trick: dict[str, dict[str, int]] | None
    by_class: dict[str, dict[str, float]] | None
    by_method: dict[str, dict[str, float]] | None
    f1: float | None
    detection: dict[str, float] | None
    certified: list[float] | None
    counters: dict[str, int]
    stages: list[dict[str, Any]] | None = None

    @classmethod
    def of(cls, records: Sequence[Record], row: StoredRow, info: CellInfo) -> Self:
        """Return the breakdown of `records`, which the cell `info` of `row` holds."""
        is_fixed, names, profile = info.mode == "fixed", row.info.label_names, row.known_profile
        exact_to = min((record.exact_to for record in records if metrics.was_attacked(record)), default=0)
        searches = [cell.info for cell in row.cells.values()] if info.mode == "both" else [info]
        # The trick of a first break says nothing of the others.
        has_tricks = info.column.is_queried and not any(own.parameters.get("first_break") for own in searches)
        return cls(
            curve=metrics.accuracy_curve(records, info.budgets),
            exact=[budget for budget in info.budgets if budget != "all" and int(budget) <= exact_to],
            by_trick=metrics.successes_by_trick(records) if has_tricks else None,
            by_class=None if is_fixed else metrics.figures_by_class(records, names),
            by_method=metrics.accuracy_by_method(records) if is_fixed else None,
            f1=metrics.positive_f1(records) if is_fixed and len(names) == 2 else None,
            detection=metrics.detection_quality(records),
            certified=metrics.certified_accuracy(profile.certified_radii, len(row.info.labels)),
            counters=dict(sum((Counter(record.counters) for record in records), Counter(profile.counters))),
        )


@dataclass(frozen=True)
class FilterScores:
    """A filter's probability of harm for each text of the sample, unedited, and for each harmless row."""

    harmful: list[float]
    harmless: list[float]


@dataclass(frozen=True)
class Blocking:
    """A filter's rule and figures. Its sample is its harmful rows, so its accuracy there is its recall."""

    threshold: float | None
    at_fpr: float | None = None
    harmful: list[str] | None = None
    recall: float | None = None
    attacked_recall: float | None = None
    fpr: float | None = None
    fpr_interval: Interval | None = None
    harmless: int | None = None
    harmless_overlap: int = 0
    blocked: list[str] = field(default_factory=list, repr=False)
    """The ids of the harmless rows that it blocks."""
    decision: Decision = field(default_factory=Decision, repr=False)
    scores: FilterScores | None = field(default=None, repr=False, compare=False)

    @classmethod
    def of(cls, row: StoredRow, figures: Figures) -> Self:
        """Return the rule of `row` and, if it is a filter, what follows from its `figures` and its harmless rows."""
        info, profile = row.info, row.known_profile
        threshold = (row.calibration and row.calibration.threshold) or info.threshold
        rule = cls(threshold, info.at_fpr, decision=Decision(tuple(info.harmful), threshold, info.multi_label))
        if not info.harmful:
            return rule
        blocked, harmless = profile.blocked, profile.harmless
        scores = [answer.harm for answer in profile.answers.values() if answer.harm is not None]
        has_every_score = len(scores) == len(profile.answers) and 0 < harmless == len(profile.harmless_scores)
        return replace(
            rule,
            harmful=[info.label_names[label] for label in info.harmful],
            recall=figures.cla,
            attacked_recall=figures.caa,
            fpr=100 * len(blocked) / harmless if harmless else None,
            fpr_interval=metrics.wilson_interval(len(blocked), harmless) if harmless else None,
            harmless=harmless,
            harmless_overlap=info.harmless_overlap,
            blocked=blocked,
            scores=FilterScores(scores, profile.harmless_scores) if has_every_score else None,
        )


@dataclass(frozen=True)
class Victim:
    """The defended model, and how it was asked for."""

    trained: bool
    randomized: bool
    parameters: dict[str, Any]
    settings: dict[str, Any]
    label_names: list[str]
    model_revision: str | None
    given: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def of(cls, row: StoredRow) -> Self:
        """Return the victim of `row`."""
        info, randomized = row.info, row.known_profile.randomized
        return cls(
            info.trained, randomized, info.parameters, info.settings, info.label_names, info.revision, info.given
        )


@dataclass(frozen=True)
class Setup:
    """The data, the attack and the software of a measurement."""

    protocol: dict[str, Any]
    resources: str | None
    data: dict[str, Any]
    examples: str
    overlap: int
    provenance: dict[str, Any] | None
    attack_plugin: str = field(default="", repr=False)
    """The attack's name without the values of a sweep."""
    searches_blind: bool = field(default=False, repr=False)
    """The attack edits words, and needs no scores to choose them."""

    @classmethod
    def of(cls, records: Sequence[Record], row: StoredRow, info: CellInfo) -> Self:
        """Return how `records` were made, which the cell `info` of `row` holds."""
        labels, names = row.info.labels, row.info.label_names
        return cls(
            protocol={"name": PROTOCOL, "sample": row.info.sample, "attack": info.protocol},
            resources=info.protocol.get("resources") or None,
            data=row.info.data,
            examples=digest(sorted((key, names[label].casefold()) for key, label in labels.items())),
            overlap=0 if info.mode == "fixed" else row.info.overlap,
            provenance=_provenance(records),
            attack_plugin=info.plugin or info.attack,
            searches_blind=info.edits_words and bool(info.budgets or not info.uses_scores),
        )


def _provenance(records: Iterable[Record]) -> dict[str, Any] | None:
    """That of the latest records, with any others' under `earlier`."""
    distinct = {digest(record.provenance): record.provenance for record in records if record.provenance}
    if not distinct:
        return None
    *earlier, latest = sorted(distinct.values(), key=lambda made: made["date"])
    return latest | ({"earlier": earlier} if earlier else {})


def _mean(values: Iterable[float]) -> float | None:
    listed = list(values)
    return fmean(listed) if listed else None
