"""How a model's answers become logits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from advbench_runtime.decision import Logits
from advbench_runtime.replies import Answer, Row

_TINY = np.finfo(np.float64).tiny
ROUNDING = 1e-2
_NARROW_LEAD = 0.01
SAY_WHICH = (
    "For a scale, such as severities, give --at-fpr or the --threshold from which it blocks, "
    "with --set score_kind=scale. For logits, use --set score_kind=logits"
)
_WERE_PROBABILITIES = f"They were taken as probabilities. {SAY_WHICH}"


@dataclass(frozen=True)
class Reading:
    """The form of a model's answers, and what their numbers mean."""

    label_names: tuple[str, ...]
    form: Literal["positions", "names", "label"]
    width: int
    """How many scores the model gives for a text."""
    keys: tuple[str, ...] = ()
    """What the model calls each column of scores, where it names them."""
    lone_key: str | None = None
    """The label whose score the model gives even when it loses."""
    column: str | None = None
    """The field that holds the model's only number, where it names no class."""
    kind: Literal["probabilities", "logits", "scale"] = "probabilities"
    multi_label: bool = False
    threshold: float | None = None

    def logits(self, answers: Sequence[Answer]) -> Logits:
        """Return a row of logits for each answer, or raise `ValueError` for one that is unlike the first."""
        logits = self._as_logits(self.scores([unwrapped(answer, self.column) for answer in answers]))
        if self.threshold is None and not self.multi_label:
            for row, verdict in zip(logits, (answer.verdict for answer in answers), strict=True):
                if verdict is not None:
                    _let_win(row, self.keys.index(verdict) if isinstance(verdict, str) else verdict)
        return logits

    def _as_logits(self, scores: Logits) -> Logits:
        if self.kind == "scale":
            assert self.threshold is not None
            # The threshold lands where the decision looks for it, and no scale is so wide that a softmax saturates.
            scores = np.arcsinh(scores - self.threshold)
            scores += np.log(self.threshold / (1 - self.threshold)) if self.threshold < 1 else 0
        if self.kind != "probabilities":
            scores = np.where(np.isneginf(scores), np.log(_TINY), scores)
            return np.hstack([np.zeros_like(scores), scores]) if scores.shape[1] == 1 else scores
        if (abs(scores - 0.5) > 0.5 + ROUNDING).any():
            raise ValueError(f"it gave a score outside 0 to 1. {_WERE_PROBABILITIES}")
        scores = np.hstack([1 - scores, scores]) if scores.shape[1] == 1 else scores
        if self.multi_label:
            return np.log(scores.clip(min=_TINY)) - np.log((1 - scores).clip(min=_TINY))
        if (abs(scores.sum(axis=1) - 1) > 5 * ROUNDING).any():
            raise ValueError(f"it gave scores that do not add up to 1. {_WERE_PROBABILITIES}")
        return np.log(scores.clip(min=_TINY))

    def scores(self, rows: Sequence[Row]) -> Logits:
        """Return the rows as an array of scores in the order of the classes, or raise `ValueError` for an odd one."""
        return np.array([self._scores(row) for row in rows], dtype=np.float64)

    def _scores(self, row: Row) -> list[float]:
        if self.form == "label" and isinstance(row, str | int):
            row = {str(row): 1.0}
        elif self.form == "positions" and isinstance(row, int):
            row = [float(row)]
        elif self.form == "label" or not isinstance(row, list if self.form == "positions" else dict):
            raise ValueError(f"it gave {row!r:.80} for a text, unlike its first answers")
        assert isinstance(row, list | dict)
        if len(row) != self.width:
            raise ValueError(f"it gave shape ({len(row)},) for a text, where its first answers had ({self.width},)")
        return row if isinstance(row, list) else self._by_name(row)

    def _by_name(self, row: dict[str, float]) -> list[float]:
        if unknown := [key for key in row if key not in self.keys]:
            shown = f"shape ({len(row)},) with the label {unknown[0]!r:.60}"
            raise ValueError(f"it gave {shown}, which is none of {', '.join(self.keys)}")
        # The labels that a reply leaves out share the probability that is left.
        missing = len(self.keys) - len(row)
        share = (1 - sum(row.values())) / missing if missing else 0
        if missing and share > min(row.values()) + ROUNDING and list(row) != [self.lone_key]:
            raise ValueError("it gave only its top labels, with scores too low to be the top probabilities")
        return [row.get(key, share) for key in self.keys]


def unwrapped(answer: Answer, column: str | None) -> Row:
    """Return an answer's row. A lone number goes under its field's name, unless that is only the `column`'s."""
    if answer.field is None or answer.field == column:
        return answer.row
    return {answer.field: float(np.asarray(answer.row).item())}


def _let_win(logits: Logits, winner: int) -> None:
    """By a narrow lead that shrinks as its score does, so that an attack can still follow the scores."""
    if logits.argmax() != winner:
        logits[winner] = logits.max() + _NARROW_LEAD / (1 + logits.max() - logits[winner])
