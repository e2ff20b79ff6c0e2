"""Units of work on one victim. They run the same in this process and on a cluster."""

from __future__ import annotations

import gc
import json
import math
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from advbench.core.contracts import Attack, AttackContext, Predictor, Statistics
from advbench.core.errors import InputError, describe
from advbench.core.identity import derive_seed
from advbench.core.profile import Profile
from advbench.core.provenance import provenance
from advbench.core.types import Answer, Attempt, Example, Outcome, Record, Replay, StoredAnswer, Texts
from advbench.core.wrappers import judged_for
from advbench.evaluation.judge import Judge, without_verdict
from advbench.evaluation.noting import NotingPredictor
from advbench.evaluation.probing import profile_victim
from advbench.evaluation.victims import VictimSpec
from advbench.evaluation.watched import WatchedPredictor
from advbench.models.fast.allocator import return_freed_memory, tune_memory
from advbench.training.defense import Defense

_REPLAYS_PER_BATCH = 64
_RECORDS_PER_TRIM = 16
_TRIED_PER_TASK = 128
_CALIBRATED_MARGIN = 1e-3


class Task(Protocol):
    """Work that needs one loaded victim."""

    @property
    def victim(self) -> VictimSpec: ...

    def run(self, predictor: Predictor) -> Iterator[Any]:
        """Yield the results, given the victim's `predictor`."""

    def shards(self, size: int) -> Sequence[Task]:
        """Return tasks of at most `size` examples that together give this one's results."""


@dataclass(frozen=True)
class CalibrationTask:
    """Yields what the victim's defense learns from the `validation` examples."""

    victim: VictimSpec
    validation: Sequence[Example]

    def run(self, predictor: Predictor) -> Iterator[Statistics]:
        assert isinstance(self.victim.defense, Defense)
        learnt = self.victim.defense.calibrate(predictor, self.validation)
        try:
            # By way of JSON, so that the first run has the very values that a later one reads.
            stored = dict(json.loads(json.dumps(learnt, allow_nan=False)))
        except (TypeError, ValueError) as error:
            raise InputError(
                f"Cannot store the calibration of '{self.victim.name}' ({describe(error)}). "
                "Return a dict of finite numbers, texts and lists."
            ) from error
        yield stored

    def shards(self, size: int) -> Sequence[Task]:
        return [self]


@dataclass(frozen=True)
class ThresholdTask:
    """Finds the lowest threshold at which a filter blocks at most `fpr` percent of the `harmless` texts."""

    victim: VictimSpec
    harmless: Sequence[Texts]
    fpr: float

    def run(self, predictor: Predictor) -> Iterator[float]:
        try:
            logits = predictor.checked_logits(self.harmless, np.random.default_rng(0))
        except Exception as error:
            raise InputError(f"'{self.victim.name}' fails on a harmless text ({describe(error)}). Mend it.") from error
        scale = self.victim.model.scale_threshold if self.victim.model else None
        odds = np.sort(replace(self.victim.decision, threshold=scale or 0.5).harm(logits))[::-1]
        # Just over the worst text that must pass. Another batch shape moves its score in the last places.
        lowest = odds[math.floor(self.fpr * len(odds) / 100 + 1e-9)] + _CALIBRATED_MARGIN
        if not scale:
            yield float(np.clip(np.exp(-np.logaddexp(0, -lowest)), sys.float_info.min, 1 - sys.float_info.epsilon))
        # The logits of a scale are the arcsinh of a score's distance from the threshold that it is read against.
        elif (score := scale + math.sinh(lowest)) > 0:
            yield score
        else:
            raise InputError(f"'{self.victim.name}' would block from the score {score:g}. Use --set score_kind=logits.")

    def shards(self, size: int) -> Sequence[Task]:
        return [self]


@dataclass(frozen=True)
class ProfileTask:
    """Yields the victim's profile on the clean `sample`, and on a filter's `harmless` rows."""

    victim: VictimSpec
    sample: Sequence[Example]
    seed: int
    harmless: Sequence[Example] = ()

    def run(self, predictor: Predictor) -> Iterator[Profile]:
        yield profile_victim(predictor, self.victim, self.sample, self.harmless, self.seed)

    def shards(self, size: int) -> Sequence[Task]:
        return [self]


@dataclass(frozen=True)
class AttackTask:
    """Yields a record for each of `examples` under `attack`. `cleans` has the victim's answers on them, by id."""

    victim: VictimSpec
    attack: Attack
    protocol: dict[str, Any]
    context: AttackContext
    examples: Sequence[Example]
    cleans: Mapping[str, Answer]

    def run(self, predictor: Predictor) -> Iterator[Record]:
        self.attack.prepare(self.victim.device)
        if (own := self.attack.protocol()) != self.protocol:
            raise RuntimeError(f"A worker has the resources {own}, and the driver {self.protocol}")
        seed, decision = derive_seed(self.context.seed, "judge", self.context.name), self.victim.decision
        judge = Judge(predictor, seed, self.context.randomized, decision)
        # A verdict that depends on the label needs a predictor, and so a run of the attack, for each label.
        standing: dict[int, dict[str, Example]] = defaultdict(dict)
        for example in self.examples:
            if self.cleans[example.id].right:
                standing[0 if decision.is_plain else example.label][example.id] = example
            else:
                yield judge.unattacked(example, self.cleans[example.id])
        noting = NotingPredictor(predictor, len(self.examples[0].texts)) if self.victim.is_known_by_answers else None
        for label, examples in standing.items():
            for attempt in self._attempts(judged_for(label, noting or predictor, decision), examples):
                record = judge.attempted(attempt, self.cleans[attempt.example.id], self.attack)
                if noting and record.outcome.held:
                    tried = noting.draw(_TRIED_PER_TASK // len(self.examples) or 1)
                    record = replace(record, tried=_answered(judge, tried, record.label))
                yield record

    def shards(self, size: int) -> Sequence[Task]:
        parts = [self.examples[start : start + size] for start in range(0, len(self.examples), size)]
        return [replace(self, examples=part, cleans={e.id: self.cleans[e.id] for e in part}) for part in parts]

    def _attempts(self, predictor: Predictor, standing: Mapping[str, Example]) -> Iterator[Attempt]:
        """Exactly one for each example, whatever a plugin does."""
        left = dict(standing)
        outcome, error = Outcome.ERROR, "the attack returned nothing for it"
        try:
            for attempt in self.attack.run(predictor, list(standing.values()), self.context):
                if (example := left.pop(attempt.example.id, None)) is not None:
                    yield replace(attempt, example=example)
        except Exception as failure:
            outcome, error = Outcome.of_failure(failure), describe(failure)
        for example in left.values():
            yield Attempt(example, example.texts, stopped_by=outcome, error=error)


def _answered(judge: Judge, tried: Sequence[Texts], label: int) -> tuple[StoredAnswer, ...]:
    answers = judge.answers([Example(str(number), texts, label) for number, texts in enumerate(tried)]).values()
    return tuple(
        StoredAnswer(texts, label, answer.prediction, answer.accuracy, answer.margin)
        for texts, answer in zip(tried, answers, strict=True)
        if answer.error is None
    )


@dataclass(frozen=True)
class TransferTask:
    """Yields a record for each text that the attack `name` made against the control, replayed on the victim."""

    victim: VictimSpec
    name: str
    seed: int
    randomized: bool
    sources: Sequence[Record]
    """The control's records under the same attack."""
    cleans: Mapping[str, Answer]

    def run(self, predictor: Predictor) -> Iterator[Record]:
        judge = Judge(predictor, derive_seed(self.seed, "transfer", self.name), self.randomized, self.victim.decision)
        replays = []
        for source in self.sources:
            example = Example(source.example_id, source.original or (), source.label)
            clean = self.cleans[example.id]
            if not clean.right:
                yield judge.unattacked(example, clean)
            elif source.outcome.unknown:
                yield without_verdict(
                    judge.unattacked(example, clean), source.outcome, f"no text to replay: {source.error}"
                )
            elif source.outcome in (Outcome.MISCLASSIFIED, Outcome.UNTESTED):
                yield without_verdict(judge.unattacked(example, clean), Outcome.UNTESTED)
            else:
                replays.append(Replay(example.id, source.perturbed, example.label, example.texts, edits=source.edits))
        for start in range(0, len(replays), _REPLAYS_PER_BATCH):
            yield from judge.replayed(replays[start : start + _REPLAYS_PER_BATCH], dict(self.cleans))

    def shards(self, size: int) -> Sequence[Task]:
        return [replace(self, sources=self.sources[at : at + size]) for at in range(0, len(self.sources), size)]


@dataclass(frozen=True)
class FixedTask:
    """Yields a record for each of `replays`, which were made beforehand against some other model."""

    victim: VictimSpec
    seed: int
    randomized: bool
    replays: Sequence[Replay]

    def run(self, predictor: Predictor) -> Iterator[Record]:
        clean_judge, judge = (
            Judge(predictor, derive_seed(self.seed, use), self.randomized, self.victim.decision)
            for use in ("clean", "fixed")
        )
        for start in range(0, len(self.replays), _REPLAYS_PER_BATCH):
            replays = self.replays[start : start + _REPLAYS_PER_BATCH]
            originals = [Example(replay.id, replay.original, replay.label) for replay in replays if replay.original]
            yield from judge.replayed(replays, clean_judge.answers(originals))

    def shards(self, size: int) -> Sequence[Task]:
        return [replace(self, replays=self.replays[at : at + size]) for at in range(0, len(self.replays), size)]


class Worker:
    """Keeps the last victim loaded, and with it the cache of answers that its attacks share."""

    def __init__(self) -> None:
        self._loaded: tuple[VictimSpec, Predictor] | None = None
        tune_memory()

    def run(self, task: Task) -> Iterator[Any]:
        """Yield the results of `task`, after loading its victim if another is loaded."""
        if self._loaded is None or self._loaded[0].key != task.victim.key:
            self.release()
            self._loaded = task.victim, task.victim.load()
        predictor = task.victim.watched(self._loaded[1])
        counted, made_with = Counter(predictor.counters()), provenance(task.victim.device_name)
        for count, result in enumerate(task.run(predictor), 1):
            if isinstance(task, AttackTask) and count % _RECORDS_PER_TRIM == 0:
                return_freed_memory()
            if isinstance(result, Record | Profile):
                # Examples share calls, so events go to whichever record is next. Only a cell's sum has a meaning.
                previous, counted = counted, Counter(predictor.counters())
                result = replace(result, counters=dict(counted - previous))
            yield replace(result, provenance=made_with) if isinstance(result, Record) else result
        if isinstance(predictor, WatchedPredictor):
            predictor.require_answers()
        if isinstance(task, AttackTask):
            return_freed_memory()

    def release(self) -> None:
        """Let go of the loaded victim, and of the memory that it took."""
        # With torch imported a collection takes a while, so it is made only where it frees weights.
        holds_weights = self._loaded is not None and self._loaded[0].holds_weights
        self._loaded = None
        if holds_weights:
            gc.collect()
            return_freed_memory()
