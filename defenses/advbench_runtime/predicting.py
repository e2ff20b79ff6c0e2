"""From texts to predictions, for a model folder and a shipped one alike."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from advbench_runtime.decision import Decision, Logits
from advbench_runtime.defense import Texts
from advbench_runtime.errors import InputError
from advbench_runtime.explaining import Suspect

_TEXTS_PER_BATCH = 256


@dataclass(frozen=True)
class Prediction:
    """A defended model's answer to one input: the class that it acts on, by its name and its index."""

    label: str
    index: int
    probabilities: dict[str, float]
    """Each class's. Those of a multi-label model need not add up to 1."""
    suspects: list[Suspect] | None = None
    """With `explain`, each word's score and what the defense did; None for a defense that detects nothing."""
    blocked: bool | None = None
    """For a filter, whether the text is harmful by its stored threshold. `label` follows it."""
    reading: Texts | None = None
    """With `explain`, what the model was given for the answer that decided, if the defense rewrites texts."""


class LoadedModel(ABC):
    """A defended model that is ready to predict."""

    def __init__(self, label_names: Sequence[str], columns: Sequence[str], decision: Decision) -> None:
        self.label_names = tuple(label_names)
        self.columns = tuple(columns)
        self.decision = decision

    def predict(self, texts: str | Iterable[str | Sequence[str]], *, explain: bool = False) -> list[Prediction]:
        """Return one prediction for each text, or for each pair of texts. `explain` adds what the defense read."""
        return list(self.stream([texts] if isinstance(texts, str) else texts, explain=explain))

    def stream(self, texts: Iterable[str | Sequence[str]], *, explain: bool = False) -> Iterator[Prediction]:
        """Yield what `predict` returns, holding one batch at a time."""
        inputs = map(self._checked, texts)
        if explain:
            for logits, suspects, reading in map(self._explained, inputs):
                yield replace(self._prediction(logits), suspects=suspects, reading=reading)
        while batch := list(islice(inputs, _TEXTS_PER_BATCH)):
            yield from map(self._prediction, self._logits(batch))

    @abstractmethod
    def _logits(self, inputs: Sequence[Texts]) -> Logits: ...

    @abstractmethod
    def _explained(self, texts: Texts) -> tuple[Logits, list[Suspect] | None, Texts | None]:
        """One input's logits, its suspect words and its reading."""

    def _prediction(self, logits: Logits) -> Prediction:
        index, harmful = self.decision.predicted(logits), self.decision.harmful
        # A multi-label model has no score for its last class, which is that no label fires.
        probabilities = dict(zip(self.label_names, self.decision.probabilities(logits).tolist(), strict=False))
        return Prediction(self.label_names[index], index, probabilities, blocked=index in harmful if harmful else None)

    def _checked(self, text: object) -> Texts:
        texts = tuple(text) if isinstance(text, list | tuple) else (text,)
        if len(texts) != len(self.columns) or not all(isinstance(part, str) for part in texts):
            wanted = "a text" if len(self.columns) == 1 else f"a pair of texts ({', '.join(self.columns)})"
            raise InputError(f"Got {text!r:.60}. Give this model {wanted} for each prediction.")
        # JSON can carry half of a surrogate pair, which no tokenizer takes. A screen shows it as this sign too.
        return tuple(part.encode("utf-16", "surrogatepass").decode("utf-16", "replace") for part in texts)
