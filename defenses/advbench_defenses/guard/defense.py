"""The plugin."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
from pydantic import Field

from advbench.plugin import Defense, Example, InputError, Logits, Predictor, Statistics, Texts, Tokenizer, Wrapper
from advbench_defenses.guard.calibration import Sample, bands, composed
from advbench_defenses.guard.learning import ask_about_words, count_without, count_words
from advbench_defenses.shipped import RuntimePredictor
from advbench_runtime import guard as runtime
from advbench_runtime.guard.guard import Kind

_FOLDS = 5
_TEXTS_PER_CALL = 256
_UNCALIBRATED: Statistics = {"scores": {}, "decisive": [], "bands": [{"words": 0, **dict.fromkeys(Kind, 0.0)}]}


class Guard(Defense):
    """Stands before a filter, asks it what a text may stand for, and blocks no more harmless texts than it does."""

    version = 4
    filters_only = True

    word_queries: int = Field(default=4000, ge=100)
    """The most texts that the filter is sent, once, to learn which words it finds harmful."""
    rows: int = Field(default=1000, ge=20)
    """The most harmless validation rows to calibrate on, and the most harmful ones."""
    longest: int = Field(default=100_000, ge=1)
    """The most characters of a text. A longer one is refused with an error."""

    @property
    def passes_per_query(self) -> float:
        return 2

    @property
    def calibration_size(self) -> int:
        return 5 * self.rows

    def protocol(self) -> dict[str, Any]:
        return {"tables": {name: version(name) for name in ("confusable-homoglyphs", "symspellpy")}}

    def statistics(self, train: Sequence[Example], tokenizer: Tokenizer | None) -> Statistics:
        if not self.decision.harmful:
            raise InputError("guard stands before a filter. Name the labels that it must block, as in --harmful spam.")
        return count_words(train, self.decision.harmful)

    def wrap(self, victim: Predictor, statistics: Statistics) -> Predictor:
        return GuardedPredictor(victim, self._runtime(_UNCALIBRATED | statistics), statistics)

    def calibrate(self, predictor: Predictor, validation: Sequence[Example]) -> Statistics:
        while not isinstance(predictor, GuardedPredictor):
            assert isinstance(predictor, Wrapper)
            predictor = predictor.victim
        victim, counted = predictor.victim, predictor.statistics
        harmful, width = self.decision.harmful, len(validation[0].texts)
        harmless = [e for e in validation if e.label not in harmful][: self.rows]
        if not harmless:
            raise InputError("guard calibrates on harmless validation rows, and the data has none. Add a few hundred.")
        rows = harmless + [e for e in validation if e.label in harmful][: self.rows]

        def model(inputs: Sequence[Texts]) -> Logits:
            calls = (inputs[at : at + _TEXTS_PER_CALL] for at in range(0, len(inputs), _TEXTS_PER_CALL))
            return np.concatenate([victim.checked_logits(call, np.random.default_rng(0)) for call in calls])

        # Without a training split the words are learnt here, and each row is read by a guard that it did not teach.
        folds = [(counted, rows)]
        learnt: Statistics = {}
        if not counted["counts"]:
            learnt, held = count_words(validation, harmful), [rows[at::_FOLDS] for at in range(_FOLDS)]
            folds = [(count_without(fold, validation, harmful), fold) for fold in held if fold]
        learnt |= ask_about_words(
            learnt or counted,
            lambda texts: self.decision.harm(model([(text,) * width for text in texts])),
            self.word_queries,
        )
        harms = self.decision.harm(model([example.texts for example in harmless]))
        samples, passed = [], {example for example, harm in zip(harmless, harms, strict=True) if harm <= 0}
        for words, fold in folds:
            guard = self._runtime(_UNCALIBRATED | learnt | words)
            # With a part that the filter blocks alone, a long text would be just what padding makes of a message.
            long = composed([example for example in fold if example in passed])
            for at, example in enumerate((*fold, *long)):
                # A text that the guard refuses gets no verdict, and so says nothing of the limits.
                with suppress(InputError):
                    samples.append(Sample(guard.read(example.texts), example.label in harmful, at >= len(fold)))
        return learnt | {"bands": bands(samples, model, self.decision, self.longest)}

    def _runtime(self, statistics: Statistics) -> runtime.Guard:
        return runtime.Guard(self.model_dump(mode="json"), statistics, self.decision)


class GuardedPredictor(RuntimePredictor):
    """The guard `defense`, made from `statistics`, before `victim`. If `hasty`, it stops at a view that blocks."""

    defense: runtime.Guard

    def __init__(self, victim: Predictor, defense: runtime.Guard, statistics: Statistics, hasty: bool = False) -> None:
        super().__init__(victim, defense)
        self.statistics = statistics
        self._hasty = hasty

    def logits(self, texts: Sequence[Texts], rng: np.random.Generator) -> Logits:
        return self.defense.logits(texts, partial(self.victim.checked_logits, rng=rng), hasty=self._hasty)

    def rough(self) -> Predictor | None:
        """Return a hasty guard before the victim's rough copy, so that an edit that it sees through costs little."""
        victim = self.victim.rough()
        return victim and GuardedPredictor(victim, self.defense, self.statistics, hasty=True)

    def blocks_wherever(self, tokens: Iterable[str], text: str, added: int, rng: np.random.Generator) -> bool:
        return self.defense.blocks_wherever(tokens, text, added, partial(self.victim.checked_logits, rng=rng))
