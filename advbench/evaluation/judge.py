"""From an attack's final text to a record."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from advbench.core.contracts import Predictor
from advbench.core.draws import expected_answer
from advbench.core.errors import describe
from advbench.core.identity import derive_seed
from advbench.core.limits import Limits
from advbench.core.types import Answer, Attempt, Example, Outcome, Record, Replay, Texts
from advbench.core.words import count_changed_words, count_words


@dataclass(frozen=True)
class Judge:
    predictor: Predictor
    seed: int
    """Not one that any attack has drawn from."""
    randomized: bool

    def answers(self, examples: Sequence[Example]) -> dict[str, Answer]:
        """A text that the victim fails on gets an error of its own, and spoils no other."""
        if len(examples) > 1 and self.randomized:
            return {key: answer for example in examples for key, answer in self.answers([example]).items()}
        try:
            return dict(zip((example.id for example in examples), self._ask(examples), strict=True))
        except Exception as error:
            if len(examples) == 1:
                return {examples[0].id: Answer(None, 0.0, 0.0, False, describe(error))}
            return self.answers(examples[: len(examples) // 2]) | self.answers(examples[len(examples) // 2 :])

    def unattacked(self, example: Example, clean: Answer) -> Record:
        """The record of an example that the victim gets wrong, or fails on, as it is."""
        record = self._record(example, clean, example.texts, clean)
        return record if record.outcome is Outcome.ERROR else replace(record, outcome=Outcome.MISCLASSIFIED)

    def attempted(self, attempt: Attempt, clean: Answer, limits: Limits, budget: int | None) -> Record:
        example = attempt.example
        spent = {"queries": attempt.queries, "forward_passes": attempt.forward_passes}
        if attempt.stopped_by is not None and attempt.stopped_by.unknown:
            record = self._record(example, clean, example.texts, Answer(None, 0.0, 0.0, False, attempt.error or ""))
            return replace(record, outcome=attempt.stopped_by, **spent)  # type: ignore[arg-type]
        rejected = limits.violations(example.texts, [attempt.texts])[0]
        if budget is not None and attempt.queries > budget:
            rejected = f"more than {budget} queries"
        texts = example.texts if rejected else attempt.texts
        record = self._record(example, clean, texts, self.answers([replace(example, texts=texts)])[example.id])
        return replace(
            record,
            outcome=attempt.stopped_by or record.outcome if record.outcome.held else record.outcome,
            single_draw_right=clean.first_draw_right and record.outcome.held and not attempt.wrong_once,
            rejected=rejected,
            **spent,  # type: ignore[arg-type]
        )

    def replayed(self, replays: Sequence[Replay], cleans: dict[str, Answer]) -> list[Record]:
        """`cleans` has the answers on the originals, where there are any."""
        answers = self.answers([Example(replay.id, replay.texts, replay.label) for replay in replays])
        records = []
        for replay in replays:
            clean, answer = cleans.get(replay.id), answers[replay.id]
            example = Example(replay.id, replay.original or replay.texts, replay.label)
            record = self._record(example, clean or Answer(None, 0.0, 0.0, False), replay.texts, answer)
            if record.outcome is Outcome.BROKEN and clean is not None and not clean.right:
                record = replace(record, outcome=Outcome.MISCLASSIFIED)
            records.append(replace(record, original=replay.original, method=replay.method, queries=1))
        return records

    def _ask(self, examples: Sequence[Example]) -> list[Answer]:
        if not examples:
            return []
        rng = self._rng(examples[0])
        if self.randomized:
            return [expected_answer(self.predictor, examples[0].texts, examples[0].label, rng)]
        labels = self.predictor.checked_logits([example.texts for example in examples], rng).argmax(1).tolist()
        rights = [label == example.label for label, example in zip(labels, examples, strict=True)]
        return [Answer(label, float(right), float(right), right) for label, right in zip(labels, rights, strict=True)]

    def _rng(self, example: Example) -> np.random.Generator:
        return np.random.default_rng(derive_seed(self.seed, example.id))

    def _record(self, example: Example, clean: Answer, texts: Texts, answer: Answer) -> Record:
        suspects = None
        if answer.error is None:
            try:
                scored = self.predictor.suspects(texts, self._rng(example))
            except Exception as error:
                scored, answer = None, Answer(None, 0.0, 0.0, False, describe(error))
            suspects = None if scored is None else tuple(suspect for suspect in scored if suspect.action)
        return Record(
            example_id=example.id,
            label=example.label,
            original=example.texts,
            perturbed=texts,
            outcome=Outcome.ERROR if answer.error is not None else Outcome.SURVIVED if answer.right else Outcome.BROKEN,
            clean_prediction=clean.prediction,
            prediction=answer.prediction,
            clean_accuracy=clean.accuracy,
            accuracy=answer.accuracy,
            pilot_accuracy=answer.pilot_accuracy,
            single_draw_right=answer.first_draw_right,
            words=count_words(example.texts),
            words_changed=count_changed_words(example.texts, texts),
            error=answer.error,
            suspects=suspects,
        )
