"""From an attack's final text to a record."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from advbench.core.contracts import Attack, Predictor
from advbench.core.draws import expected_answer
from advbench.core.errors import describe
from advbench.core.identity import derive_seed
from advbench.core.types import RELIABLY, Answer, Attempt, Edit, Example, Outcome, Record, Replay, Texts
from advbench.core.words import apply_edits, count_changed_words, count_touched_words, count_words
from advbench.core.wrappers import judged_for
from advbench_runtime.decision import Decision, Logits


def failure(error: Exception | None) -> Answer:
    """Return the answer of a victim that raised `error`, or that was not asked."""
    return Answer(None, 0.0, 0.0, False, describe(error) if error else None, timed_out=isinstance(error, TimeoutError))


def without_verdict(record: Record, outcome: Outcome, error: str | None = None) -> Record:
    """Return `record` with an `outcome` and `error` that show nothing, so that it counts as lost."""
    return replace(record, outcome=outcome, error=error, accuracy=0.0, pilot_accuracy=0.0, single_draw_right=False)


@dataclass(frozen=True)
class Judge:
    """Asks the victim `predictor` again about an attack's texts, and makes their records."""

    predictor: Predictor
    seed: int
    """Not one that any attack has drawn from."""
    randomized: bool
    decision: Decision = field(default_factory=Decision)

    def answers(self, examples: Sequence[Example]) -> dict[str, Answer]:
        """Return the victim's answer to each of `examples`, by id. A text that it fails on spoils no other."""
        if len(examples) > 1 and self.randomized:
            return {key: answer for example in examples for key, answer in self.answers([example]).items()}
        try:
            return dict(zip((example.id for example in examples), self._ask(examples), strict=True))
        except Exception as error:
            if len(examples) == 1:
                return {examples[0].id: failure(error)}
            return self.answers(examples[: len(examples) // 2]) | self.answers(examples[len(examples) // 2 :])

    def unattacked(self, example: Example, clean: Answer) -> Record:
        """Return the record of an `example` whose `clean` answer is wrong or a failure."""
        record = self._record(example, clean, example.texts, clean)
        return record if record.outcome.unknown else replace(record, outcome=Outcome.MISCLASSIFIED)

    def attempted(self, attempt: Attempt, clean: Answer, attack: Attack) -> Record:
        """Return the record of `attempt`, given the `clean` answer.

        A text outside the limits of `attack` is refused.
        """
        example, stopped_by = attempt.example, attempt.stopped_by
        is_idle = attempt.texts == example.texts and attempt.queries <= 1 and not attempt.proved
        if is_idle and not (stopped_by and stopped_by.unknown):
            stopped_by = Outcome.UNTESTED
        if stopped_by is not None and not stopped_by.has_verdict:
            error = (attempt.error or "") if stopped_by.unknown else None
            record = without_verdict(self.unattacked(example, clean), stopped_by, error)
            return replace(record, queries=attempt.queries, forward_passes=attempt.forward_passes)
        rejected = _violation(attack, example, attempt.texts, attempt.edits)
        if (budget := attack.query_budget(example)) is not None and attempt.queries > budget:
            rejected = f"more than {budget} queries"
        texts, edits = (example.texts, ()) if rejected else (attempt.texts, attempt.edits)
        record = self._record(example, clean, texts, self.answers([replace(example, texts=texts)])[example.id], edits)
        return replace(
            record,
            outcome=stopped_by if stopped_by is Outcome.OUT_OF_BUDGET and record.outcome.held else record.outcome,
            single_draw_right=clean.first_draw_right and record.outcome.held and not attempt.wrong_once,
            rejected=rejected,
            queries=attempt.queries,
            forward_passes=attempt.forward_passes,
            tricks=() if rejected else self._tricks(attempt, record, attack),
            exact_to=0 if rejected or self.randomized else attempt.exact_to,
            proved=attempt.proved and record.held and not (rejected or self.randomized),
        )

    def replayed(self, replays: Sequence[Replay], cleans: dict[str, Answer]) -> list[Record]:
        """Return a record for each of `replays`. `cleans` has the answers on the originals, where there are any."""
        answers = self.answers([Example(replay.id, replay.texts, replay.label) for replay in replays])
        records = []
        for replay in replays:
            clean, answer = cleans.get(replay.id), answers[replay.id]
            example = Example(replay.id, replay.original or replay.texts, replay.label)
            record = self._record(example, clean or failure(None), replay.texts, answer, replay.edits)
            if record.outcome is Outcome.BROKEN and clean is not None and not clean.right:
                record = replace(record, outcome=Outcome.MISCLASSIFIED)
            records.append(replace(record, original=replay.original, method=replay.method, queries=1))
        return records

    def _tricks(self, attempt: Attempt, record: Record, attack: Attack) -> tuple[str, ...]:
        """Those that break the example alone. Each is put to the victim here, as the final text is."""
        example, found = attempt.example, {}
        for edits in attempt.alternatives:
            texts = apply_edits(example.texts, edits)
            if len({edit.trick for edit in edits}) == 1 and not _violation(attack, example, texts, edits):
                found[edits[0].trick] = Example(edits[0].trick, texts, example.label)
        answers = self.answers(list(found.values()))
        tricks = {trick for trick, answer in answers.items() if answer.error is None and answer.accuracy < RELIABLY}
        own = {edit.trick for edit in record.edits}
        is_success = record.outcome.has_verdict and record.accuracy < RELIABLY
        return tuple(sorted(tricks | own if len(own) == 1 and is_success else tricks))

    def _ask(self, examples: Sequence[Example]) -> list[Answer]:
        if not examples:
            return []
        first, rng = examples[0], self._rng(examples[0])
        if self.randomized:
            return [
                expected_answer(judged_for(first.label, self.predictor, self.decision), first.texts, first.label, rng)
            ]
        answers = []
        logits = self.predictor.checked_logits([example.texts for example in examples], rng)
        for example, row, harm in zip(examples, logits, self._harm(logits), strict=True):
            scores = self.decision.judged(row, example.label)
            right = bool(scores.argmax() == example.label)
            margin = float(scores[example.label] - np.delete(scores, example.label).max())
            answers.append(Answer(int(scores.argmax()), float(right), float(right), right, margin=margin, harm=harm))
        return answers

    def _harm(self, logits: Logits) -> Sequence[float | None]:
        """A service with a scale of its own gives no probability."""
        if not self.decision.harmful or (self.decision.threshold or 0) >= 1:
            return [None] * len(logits)
        return [float(np.exp(-np.logaddexp(0, -odds))) for odds in replace(self.decision, threshold=0.5).harm(logits)]

    def _rng(self, example: Example) -> np.random.Generator:
        return np.random.default_rng(derive_seed(self.seed, example.id))

    def _record(
        self, example: Example, clean: Answer, texts: Texts, answer: Answer, edits: tuple[Edit, ...] = ()
    ) -> Record:
        suspects = None
        if answer.error is None:
            try:
                scored = self.predictor.suspects(texts, self._rng(example))
            except Exception as error:
                scored, answer = None, failure(error)
            suspects = None if scored is None else tuple(suspect for suspect in scored if suspect.action)
        return Record(
            example_id=example.id,
            label=example.label,
            original=example.texts,
            perturbed=texts,
            outcome=_outcome(answer),
            clean_prediction=clean.prediction,
            prediction=answer.prediction,
            clean_accuracy=clean.accuracy,
            accuracy=answer.accuracy,
            pilot_accuracy=answer.pilot_accuracy,
            single_draw_right=answer.first_draw_right,
            words=count_words(example.texts),
            words_changed=count_touched_words(example.texts, edits) or count_changed_words(example.texts, texts),
            error=answer.error,
            suspects=suspects,
            margin=answer.margin,
            edits=edits,
        )


def _outcome(answer: Answer) -> Outcome:
    if answer.error is not None:
        return Outcome.TIMEOUT if answer.timed_out else Outcome.ERROR
    return Outcome.SURVIVED if answer.right else Outcome.BROKEN


def _violation(attack: Attack, example: Example, texts: Texts, edits: Sequence[Edit]) -> str | None:
    if edits or attack.budgets():
        if apply_edits(example.texts, edits) != texts:
            return "edits that do not give the text"
        most = attack.budgets()[-1] if attack.budgets() else "all"
        if most != "all" and count_touched_words(example.texts, edits) > int(most):
            return f"more than {most} words touched"
    return attack.limits().violations(example.texts, [texts])[0]
