"""One figure of the table, with all that is needed to judge it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields, replace
from statistics import fmean
from typing import Any

from advbench.core.dependence import PROTOCOL
from advbench.core.identity import digest
from advbench.core.registry import CONTROL
from advbench.core.types import Finding, Mode, Outcome, Record
from advbench.results import metrics
from advbench.results.metrics import Interval
from advbench.results.stored import StoredCell, StoredRow
from advbench_runtime.decision import Decision

_ON_CLEAN_TEXTS = ("cla", "cla_interval", "recall", "fpr", "fpr_interval")


@dataclass(frozen=True)
class FilterScores:
    """A filter's probability of harm for each text of the sample, unedited, and for each harmless row."""

    harmful: list[float]
    harmless: list[float]


@dataclass(frozen=True)
class Cell:
    """One defense under one attack in one mode. Shares are percentages; docs/results.md defines each field."""

    dataset: str
    model: str
    defense: str
    attack: str
    mode: Mode
    seed: int
    n: int
    cla: float
    caa: float
    succ: float | None
    errors: int
    findings: list[Finding]
    cla_interval: Interval
    caa_interval: Interval
    succ_interval: Interval | None
    caa_range: Interval
    single_draw_caa: float | None
    outcomes: dict[str, int]
    out_of_budget: float
    mean_queries: float | None
    mean_forward_passes: float | None
    words_changed: float | None
    trained: bool
    randomized: bool
    train_seconds: float | None
    latency_ms: float | None
    resources: str | None
    protocol: dict[str, Any]
    parameters: dict[str, Any]
    settings: dict[str, Any]
    data: dict[str, Any]
    label_names: list[str]
    detection: dict[str, float] | None
    certified: list[float] | None
    f1: float | None
    by_method: dict[str, dict[str, float]] | None
    stages: list[dict[str, Any]] | None
    counters: dict[str, int]
    records: list[Record] = field(repr=False, compare=False)
    part: str | None = None
    held: float = 0.0
    held_interval: Interval = (0.0, 100.0)
    untested: int = 0
    proved: int = 0
    curve: dict[str, float] | None = None
    exact: list[str] = field(default_factory=list)
    by_trick: dict[str, dict[str, int]] | None = None
    by_class: dict[str, dict[str, float]] | None = None
    harmful: list[str] | None = None
    threshold: float | None = None
    recall: float | None = None
    attacked_recall: float | None = None
    fpr: float | None = None
    fpr_interval: Interval | None = None
    harmless: int | None = None
    blocked: list[str] = field(default_factory=list, repr=False)
    model_revision: str | None = None
    examples: str = ""
    provenance: dict[str, Any] | None = None
    texts_sent: int | None = None
    overlap: int = 0
    harmless_overlap: int = 0
    at_fpr: float | None = None
    planned_n: int | None = None
    """The size of the whole sample, if a failing gate stopped the run after the first `n` examples."""
    decision: Decision = field(default_factory=Decision, repr=False)
    scores: FilterScores | None = field(default=None, repr=False, compare=False)
    searches_blind: bool = field(default=False, repr=False)
    """Its attack edits words, and needs no scores to choose them."""
    folder: str | None = field(default=None, compare=False)
    """The result folder that it was read from, as that was named."""
    given: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)

    @property
    def is_unlabelled(self) -> bool:
        """Whether the data had texts alone, so that the undefended model's own answers stand in for labels."""
        return self.data.get("labels") == "model"

    def measured(self, name: str) -> Any:
        """Return a field, or None where it is no measurement: a model agrees with its own answers on clean texts."""
        if not (self.is_unlabelled and self.defense == CONTROL):
            return getattr(self, name)
        if name == "by_class" and self.by_class:
            return {label: figures | {"cla": None} for label, figures in self.by_class.items()}
        return None if name in _ON_CLEAN_TEXTS else getattr(self, name)

    def as_dict(self) -> dict[str, Any]:
        """What `--json` prints: everything but the records and the ids of the blocked rows."""
        values = {item.name: self.measured(item.name) for item in fields(self) if item.repr}
        values["labels"] = "model" if self.is_unlabelled else "data"
        return values | {"findings": [asdict(finding) for finding in self.findings]}

    @property
    def title(self) -> str:
        """The defense as tables name it."""
        return self.defense if self.trained else f"{self.defense} (untrained)"


def measure(row: StoredRow, stored: StoredCell, stages: list[dict[str, Any]] | None = None) -> Cell:
    """Findings are added later, when the neighbouring cells are known."""
    info, profile, is_fixed = row.info, row.profile, stored.info.mode == "fixed"
    assert profile is not None
    records = [stored.records[key] for key in (sorted(stored.records) if is_fixed else info.labels)]
    n, right = len(records), sum(record.accuracy for record in records)
    clean_right = sum(answer.accuracy for answer in profile.answers.values())
    unknown = sum(record.outcome.unknown for record in records)
    lost, at_stake = metrics.lost_accuracy(records)
    attacked = [record for record in records if metrics.was_attacked(record)]
    broken = [record for record in records if record.outcome is Outcome.BROKEN and record.original and record.words]
    outcomes = Counter(record.outcome for record in records)
    queried = attacked if stored.info.mode in ("direct", "both") else []
    held, untested = sum(record.held for record in records), outcomes[Outcome.UNTESTED]
    exact_to = min((record.exact_to for record in attacked), default=0)
    threshold = (row.calibration and row.calibration.threshold) or info.threshold
    cell = Cell(
        dataset=info.dataset,
        model=info.model,
        defense=info.defense,
        attack=stored.info.attack,
        mode=stored.info.mode,
        seed=info.seed,
        n=n,
        cla=100 * clean_right / len(info.labels),
        caa=100 * right / n,
        succ=100 * lost / at_stake if at_stake else None,
        errors=unknown,
        findings=[],
        cla_interval=metrics.wilson_interval(clean_right, len(info.labels)),
        caa_interval=metrics.wilson_interval(right, n),
        succ_interval=metrics.wilson_interval(lost, at_stake) if at_stake else None,
        caa_range=(100 * right / n, 100 * (right + unknown + untested) / n),
        single_draw_caa=_mean(100 * record.single_draw_right for record in records) if profile.randomized else None,
        outcomes={outcome.value: outcomes[outcome] for outcome in Outcome},
        out_of_budget=100 * outcomes[Outcome.OUT_OF_BUDGET] / n,
        mean_queries=_mean(record.queries for record in queried),
        mean_forward_passes=_mean(record.forward_passes for record in queried),
        words_changed=_mean(100 * record.words_changed / record.words for record in broken if not _only_adds(record)),
        trained=info.trained,
        randomized=profile.randomized,
        train_seconds=row.training["seconds"] if row.training else None,
        latency_ms=profile.latency_ms,
        resources=stored.info.protocol.get("resources") or None,
        protocol={"name": PROTOCOL, "sample": info.sample, "attack": stored.info.protocol},
        parameters=info.parameters,
        settings=info.settings,
        data=info.data,
        label_names=info.label_names,
        detection=metrics.detection_quality(records),
        certified=metrics.certified_accuracy(profile.certified_radii, len(info.labels)),
        f1=metrics.positive_f1(records) if is_fixed and len(info.label_names) == 2 else None,
        by_method=metrics.accuracy_by_method(records) if is_fixed else None,
        stages=stages,
        counters=dict(sum((Counter(record.counters) for record in records), Counter(profile.counters))),
        records=records,
        held=100 * held / n,
        held_interval=metrics.wilson_interval(held, n),
        untested=untested,
        proved=sum(record.proved for record in records),
        curve=metrics.accuracy_curve(records, stored.info.budgets),
        exact=[budget for budget in stored.info.budgets if budget != "all" and int(budget) <= exact_to],
        by_trick=metrics.successes_by_trick(records) if queried else None,
        by_class=None if is_fixed else metrics.figures_by_class(records, info.label_names),
        threshold=threshold,
        decision=Decision(tuple(info.harmful), threshold, info.multi_label),
        at_fpr=info.at_fpr,
        searches_blind=stored.info.edits_words and bool(stored.info.budgets or not stored.info.uses_scores),
        overlap=0 if is_fixed else info.overlap,
        model_revision=info.revision,
        examples=digest(sorted((key, info.label_names[label].casefold()) for key, label in info.labels.items())),
        provenance=_provenance(records),
        given=info.given,
    )
    return _as_filter(cell, row) if info.harmful else cell


def _as_filter(cell: Cell, row: StoredRow) -> Cell:
    """A filter's sample is its harmful rows, so its accuracy there is its recall."""
    assert row.profile is not None
    blocked, harmless = row.profile.blocked, row.profile.harmless
    scores = [answer.harm for answer in row.profile.answers.values() if answer.harm is not None]
    has_every_score = len(scores) == len(row.profile.answers) and 0 < harmless == len(row.profile.harmless_scores)
    return replace(
        cell,
        harmful=[cell.label_names[label] for label in row.info.harmful],
        recall=cell.cla,
        attacked_recall=cell.caa,
        fpr=100 * len(blocked) / harmless if harmless else None,
        fpr_interval=metrics.wilson_interval(len(blocked), harmless) if harmless else None,
        harmless=harmless,
        harmless_overlap=row.info.harmless_overlap,
        blocked=blocked,
        scores=FilterScores(scores, row.profile.harmless_scores) if has_every_score else None,
    )


def _only_adds(record: Record) -> bool:
    return bool(record.edits) and all(edit.start == edit.end for edit in record.edits)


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
