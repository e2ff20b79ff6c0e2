"""A model that can only be queried, and the predictor that asks it."""

import uuid
import weakref
from abc import abstractmethod
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from typing import Any, Self

import numpy as np

from advbench.core.batching import Batched
from advbench.core.contracts import Logits, Predictor
from advbench.core.deadline import Watchdog
from advbench.core.errors import InputError, describe
from advbench.core.types import Texts
from advbench.models.black_box.reading import Declared, decide
from advbench.models.black_box.settings import SECOND_TEXT, TEXTS
from advbench.models.model import Access, Model
from advbench_runtime.replies import Answer, as_answers
from advbench_runtime.scores import Reading

_CACHED_TEXTS = 100_000


class CallsSpent(BaseException):
    """More texts would pass `max_calls`. Not an `Exception`, so that no handler makes it one example's error."""


@dataclass(frozen=True)
class Scorer:
    """An opened model."""

    ask: Callable[[Sequence[Texts]], Any]
    declared: Declared = field(default_factory=Declared)


@dataclass
class _Session:
    """What one process holds of a model. Copies of the model in that process share it."""

    key: str = field(default_factory=lambda: uuid.uuid4().hex)
    reading: Reading | None = None
    probed: set[tuple[Texts, ...]] = field(default_factory=set)
    scorer: Scorer | None = None
    sent: int = 0

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker opens the model for itself, and reads its scores as the driver decided.
        return _arrived, (self.key, self.reading, self.probed)


_sessions: dict[str, _Session] = {}


def _arrived(key: str, reading: Reading | None, probed: set[tuple[Texts, ...]]) -> _Session:
    return _sessions.setdefault(key, _Session(key, reading, probed))


class BlackBox(Model):
    """A model that can only be queried. A kind of it gives `find` and `_open`."""

    def __init__(self, name: str, revision: str, access: Access) -> None:
        self.name, self.revision = name, revision
        self.settings, self.blocking = access.service, access.blocking
        self.texts_per_request, self.max_calls = self.settings.texts_per_request, self.settings.max_calls
        self._session = _Session()
        _sessions[self._session.key] = self._session
        weakref.finalize(self, _sessions.pop, self._session.key, None)

    @abstractmethod
    def _open(self, probes: Sequence[Texts]) -> Scorer: ...

    def classes(self, probes: Sequence[Texts], data_labels: Sequence[str], time_limit: float) -> tuple[list[str], bool]:
        predictor = self.load(probes, data_labels, time_limit)
        return predictor.label_names, predictor.multi_label

    def predictor(self, probes: Sequence[Texts], max_length: int | None, device: str) -> Predictor:
        return self.load(probes)

    @property
    def reads_pairs(self) -> bool | None:
        template = self.settings.request_template
        return None if template is None or TEXTS in template else SECOND_TEXT in template

    @property
    def sent(self) -> int:
        return self._session.sent

    def load(
        self, probes: Sequence[Texts], data_labels: Sequence[str] = (), time_limit: float = 600
    ) -> "BlackBoxPredictor":
        """Open the model and return its predictor. The answers to the first `probes` decide how all are read.

        `data_labels` complete the classes of a model that names one class for each text, and so may not show them all.
        """
        session = self._session
        try:
            session.scorer = session.scorer or self._open(probes)
            if tuple(probes) not in session.probed:
                Watchdog(time_limit).call(partial(self._probe, probes, session.scorer.declared, data_labels))
        except CallsSpent:
            needed = self.sent + len(probes)
            raise InputError(f"Checking {self.name} alone takes {needed} texts or more. Raise max_calls.") from None
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"{self.name} fails on the data's first texts ({describe(error)}). {self._mend(error)}"
            ) from error
        assert session.reading is not None
        return BlackBoxPredictor(self, replace(session.reading, threshold=self.blocking.threshold))

    @property
    def scale_threshold(self) -> float | None:
        return self.blocking.threshold if self.settings.score_kind == "scale" else None

    def blocking_from(self, threshold: float) -> Self:
        if self.scale_threshold is None:
            return self
        # The copy shares the session, and so the count of texts sent.
        other = copy(self)
        other.blocking = replace(self.blocking, threshold=threshold)
        return other

    def _probe(self, probes: Sequence[Texts], declared: Declared, data_labels: Sequence[str]) -> None:
        self.check_room(len(probes))
        size = self.texts_per_request
        answers = [each for start in range(0, len(probes), size) for each in self.ask(probes[start : start + size])]
        try:
            reading = self._session.reading or decide(answers, declared, self.settings, self.blocking, data_labels)
        except InputError as error:
            raise InputError(f"{self.name} {error} {self._mend(error)}".strip()) from None
        reading.logits(answers)
        self._session.reading = reading
        self._session.probed.add(tuple(probes))

    def _mend(self, error: Exception) -> str:
        """What more the user can do about a failure, or about first answers that are unclear."""
        if isinstance(error, InputError):
            return ""
        return "It must take a list of texts, and give scores or a label for each."

    def ask(self, texts: Sequence[Texts]) -> list[Answer]:
        """Return the answers to one request."""
        scorer = self._session.scorer = self._session.scorer or self._open(texts)
        if not self.is_remote:
            self._spend(len(texts))
        return as_answers(scorer.ask(texts), len(texts))

    def check_room(self, texts: int) -> None:
        """Raise `CallsSpent` if so many more texts would pass `max_calls`."""
        limit = self.max_calls
        if limit is not None and self.sent + texts > limit:
            raise CallsSpent(f"{self.name} was sent {self.sent} texts, and {texts} more would pass max_calls={limit}.")

    def _spend(self, texts: int) -> None:
        self.check_room(texts)
        self._session.sent += texts


class BlackBoxPredictor(Predictor):
    """Asks a black box, and reads its answers as logits. Only a search that knows it is not random reuses any."""

    def __init__(self, model: BlackBox, reading: Reading) -> None:
        self.label_names = list(reading.label_names)
        self.multi_label = reading.multi_label
        self._model, self.reading = model, reading
        # The model may be random in ways that we cannot see, so a serial number keeps queries apart. 0 is shared.
        self._serial = count(1)
        self._pooled: Batched[tuple[Texts, int], Answer] = Batched(self._compute, _CACHED_TEXTS, is_victim=True)
        # When a request fails, the engine asks for the batch again in halves. What was answered is not sent twice.
        self._undelivered: dict[tuple[Texts, int], Answer] = {}

    def logits(self, texts: Sequence[Texts], rng: np.random.Generator) -> Logits:
        if not texts:
            return np.empty((0, len(self.label_names)))
        pool = Batched.pool.get()
        answers = self._pooled([(text, 0 if pool and pool.reuses_answers else next(self._serial)) for text in texts])
        try:
            return self.reading.logits(answers)
        except ValueError as error:
            raise ValueError(f"{self._model.name}: {error}") from None

    def counters(self) -> dict[str, int]:
        return {"texts_sent": self._model.sent} if self._model.is_remote else {}

    def _compute(self, keys: list[tuple[Texts, int]]) -> list[Answer]:
        waiting = [key for key in keys if key not in self._undelivered]
        self._model.check_room(len(waiting))
        size = self._model.texts_per_request
        for start in range(0, len(waiting), size):
            request = waiting[start : start + size]
            self._undelivered.update(zip(request, self._model.ask([text for text, _ in request]), strict=True))
        return [self._undelivered.pop(key) for key in keys]
