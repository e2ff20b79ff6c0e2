"""The masking strategies that the DDM paper compares. Each can serve in training and at inference."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from advbench.plugin import Encoded, Texts, Tokens, Unit, splice
from advbench_defenses.detectors import Detector
from advbench_defenses.masking import (
    Action,
    Actions,
    UnitKind,
    apply_actions,
    count_by_score_share,
    insert_after_first,
    mask_count,
    most_suspicious,
    units_of,
)

if TYPE_CHECKING:
    from advbench.plugin import Classifier, MaskedLM

Strategy = Literal["IM", "RO-S", "RO-R", "RP-S", "RP-R", "none"]
"""IM inserts masks. RO replaces by masks and RP by predicted words: S the most suspicious units, R random ones."""
Masker = Literal["mask", "pad", "unk"]
Rngs = Sequence[np.random.Generator]


@dataclass(frozen=True)
class Masking:
    """One strategy with its budget `b_m`, and the detector that scores the units."""

    strategy: Strategy
    b_m: float
    unit: UnitKind
    masker: Masker
    detector: Detector
    filler: MaskedLM | None = None
    score_share: float | None = None
    threshold: float | None = None
    """An input with no score above it is left as it is."""

    def action(self, rng: np.random.Generator) -> Action:
        """Return what happens to a suspected unit."""
        return "replaced" if self.strategy.startswith("RP") else "masked"

    def decide(
        self, texts: Sequence[Texts], units: Sequence[Sequence[Unit]], rngs: Rngs
    ) -> tuple[list[list[float]], list[Actions]]:
        """Return, for each input, every unit's score and what to do with the suspected ones."""
        if self.strategy.endswith("-R"):
            scores = [rng.random(len(row)).tolist() for row, rng in zip(units, rngs, strict=True)]
        else:
            scores = self.detector(texts, units)
        actions: list[Actions] = [
            {index: self.action(rng) for index in most_suspicious(row, self._count(row))}
            for row, rng in zip(scores, rngs, strict=True)
        ]
        return scores, actions

    def tokens(self, classifier: Classifier, encoded: Sequence[Encoded], rngs: Rngs) -> list[Tokens]:
        """Return each input's tokens, masked."""
        if self.strategy == "none":
            return [text.tokens for text in encoded]
        mask_id = getattr(classifier.tokenizer.pretrained, f"{self.masker}_token_id")
        texts, units = [text.texts for text in encoded], [units_of(text, self.unit) for text in encoded]
        if self.strategy == "IM":
            counts = [mask_count(self.b_m, len(row)) for row in units]
            return [insert_after_first(text.tokens, n, mask_id) for text, n in zip(encoded, counts, strict=True)]
        if self.strategy.startswith("RP"):
            return [text.tokens for text in classifier.tokenizer.encode(self.texts(texts, units, rngs))]
        _, actions = self.decide(texts, units, rngs)
        return [
            apply_actions(text.tokens, row, picked, mask_id)
            for text, row, picked in zip(encoded, units, actions, strict=True)
        ]

    def texts(self, texts: Sequence[Texts], units: Sequence[Sequence[Unit]], rngs: Rngs) -> list[Texts]:
        """Return each input masked as text, for predicted words and for models that take nothing else."""
        mask = f"[{self.masker.upper()}]"
        if self.strategy == "none":
            return list(texts)
        if self.strategy == "IM":
            prefixes = [f"{mask} " * mask_count(self.b_m, len(row)) for row in units]
            return [(prefix + text[0], *text[1:]) for prefix, text in zip(prefixes, texts, strict=True)]
        _, actions = self.decide(texts, units, rngs)
        if self.filler is not None and self.strategy.startswith("RP"):
            places = [[row[index].place for index in picked] for row, picked in zip(units, actions, strict=True)]
            fillers = self.filler.fill(list(zip(texts, places, strict=True)), 1)
            edits = [
                [(*place, words[0]) for place, words in zip(row, filled, strict=True) if words]
                for row, filled in zip(places, fillers, strict=True)
            ]
        else:
            edits = [
                [_as_text_edit(row[index], action, mask) for index, action in picked.items() if action != "kept"]
                for row, picked in zip(units, actions, strict=True)
            ]
        return [splice(text, row) for text, row in zip(texts, edits, strict=True)]

    def _count(self, scores: Sequence[float]) -> int:
        if self.threshold is not None and not any(score > self.threshold for score in scores):
            return 0
        if self.score_share is None:
            return mask_count(self.b_m, len(scores))
        return count_by_score_share(scores, self.score_share)


def _as_text_edit(unit: Unit, action: Action, mask: str) -> tuple[int, int, int, str]:
    return (*unit.place, mask) if action == "masked" else (unit.field, unit.start, unit.start, f"{mask} ")
