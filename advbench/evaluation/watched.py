"""A predictor whose calls end in a time-out where they would hang."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from advbench.core.batching import Batched
from advbench.core.contracts import Logits, Predictor
from advbench.core.deadline import Unresponsive, Watchdog
from advbench.core.errors import InputError
from advbench.core.types import Suspect, Texts
from advbench.core.wrappers import Wrapper


class WatchedPredictor(Wrapper):
    """Raises `TimeoutError` for a call that takes longer than `time_limit` and its size explain."""

    passes_answers_on = True

    def __init__(self, predictor: Predictor, time_limit: float) -> None:
        super().__init__(predictor)
        self._expected_scores = predictor._expected_scores
        self._watchdog = Watchdog(time_limit)
        self._hung_on: dict[Texts, str] = {}
        self._given_up: Unresponsive | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self.victim, name)

    def require_answers(self) -> None:
        """Raise `InputError` if the victim has stopped answering. Call it once a task's records are stored."""
        if self._given_up is not None:
            raise InputError(
                f"The run stops, since {self._given_up}. Mend the model or raise time_limit, and run again: "
                "stored results are kept."
            )

    def logits(self, texts: Sequence[Texts], rng: np.random.Generator) -> Logits:
        try:
            # The attack engine watches the calls that it pools.
            return self.victim.logits(texts, rng) if Batched.pool.get() else self._watch(texts, rng)
        except Unresponsive as error:
            self._given_up = error
            raise

    def suspects(self, texts: Texts, rng: np.random.Generator) -> list[Suspect] | None:
        # A watchdog of its own: most predictors answer this without their model, which says nothing of the model.
        return Watchdog(self._watchdog.time_limit).call(partial(self.victim.suspects, texts, rng))

    def rough(self) -> Predictor | None:
        # Only searches ask it, and the attack engine watches their calls.
        return self.victim.rough()

    def _watch(self, texts: Sequence[Texts], rng: np.random.Generator) -> Logits:
        """The text that hangs is found and remembered, so that a caller who halves the batch waits for it no more."""
        if self._hung_on and (known := next((text for text in map(tuple, texts) if text in self._hung_on), None)):
            raise TimeoutError(self._hung_on[known])
        ask = partial(self.victim.logits, texts, rng)
        try:
            return self._watchdog.call(ask, len(texts), can_split=len(texts) > 1)
        except Unresponsive:
            raise
        except TimeoutError as error:
            if len(texts) <= 1:
                self._hung_on |= {tuple(text): str(error) for text in texts}
                raise
        return np.concatenate([self._watch([text], rng) for text in texts])
