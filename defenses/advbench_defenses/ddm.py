"""Defensive Dual Masking (Yang et al., 2025).

Where the paper is silent, whole words are masked, since the totals in its Table 5 match word counts; its code masks
word pieces. A run of punctuation counts as a word, and the two texts of a pair share one budget.

The authors' code turns masking off for clean text, and adds position embeddings twice, by way of `inputs_embeds`. We
follow the paper in both.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from advbench import plugin
from advbench.plugin import (
    ClassifierPredictor,
    Defense,
    Encoded,
    Example,
    InputError,
    Need,
    Objective,
    Predictor,
    Range,
    Space,
    Statistics,
    Step,
    Tokenizer,
    Tokens,
    find_model,
)
from advbench_defenses.detectors import Detector
from advbench_defenses.detectors.ensemble import Ensemble, by_rank
from advbench_defenses.detectors.frequency import Rarity, count_units
from advbench_defenses.detectors.probing import MLMD, WDR, QuickMLMD, Scoring
from advbench_defenses.detectors.shortlist import Shortlist
from advbench_defenses.detectors.thresholds import threshold_for, word_scores
from advbench_defenses.masked_predictors import MaskedClassifier, MaskedText
from advbench_defenses.masking import UnitKind
from advbench_defenses.strategies import Masker, Masking, Strategy
from advbench_runtime.defense import Model

if TYPE_CHECKING:
    import torch

    from advbench.plugin import Classifier, MaskedLM

DetectorName = Literal["fgws", "wdr", "mlmd", "ensemble"]
_REACTION_PASSES = {"fgws": 1, "wdr": 20, "mlmd": 100, "ensemble": 120}
_PROBING_VERSION = 2
"""The version of WDR, MLMD and the ensemble alone. Raising DDM's own would set aside results with FGWS too."""


class DDM(Defense):
    """Defensive Dual Masking: train with masks after [CLS], then mask the rarest words at inference."""

    search_space: ClassVar[Space] = {"b_m": Range(0.1, 0.5)}
    masking_class: ClassVar[type[Masking]] = Masking

    b_m: float = Field(default=0.2, gt=0, le=1)
    """The masking budget: a text gets ceil(b_m x length) masks in both phases."""
    inference_b_m: float | None = Field(default=None, gt=0, le=1)
    """Another budget for inference alone."""
    unit: UnitKind = "word"
    """What is counted and masked: word, or piece as in the authors' code."""
    detector: DetectorName = "fgws"
    """What scores the words at inference: fgws, wdr, mlmd or ensemble."""
    scoring: Scoring | None = None
    """What WDR and MLMD score: disagreement (the default alone), influence (in the ensemble) or reaction."""
    probed_words: int = Field(default=10, ge=1)
    """WDR and MLMD try this many of a text's rarest words. With scoring=reaction they try all."""
    fgws_weight: float = Field(default=4, ge=0)
    """The weight of FGWS's rank in the ensemble, where the others have 1. With scoring=reaction all are equal."""
    false_alarms: float | None = Field(default=None, ge=0, lt=1)
    """With WDR or MLMD, mask only flagged texts: those that score as high as this share of clean validation texts."""
    train_masking: Strategy = "IM"
    """IM, RO-S, RO-R, RP-S, RP-R or none."""
    inference_masking: Strategy = "RO-S"
    """IM, RO-S, RO-R, RP-S, RP-R or none."""
    masker: Masker = "mask"
    """The token that masks: mask, pad or unk."""
    curriculum_start: float | None = Field(default=None, gt=0, le=1)
    """Start training at this budget and move linearly to b_m."""
    score_share: float | None = Field(default=None, gt=0, le=1)
    """In place of a budget at inference, mask the fewest words that hold this share of the scores."""
    filler: str = "distilbert"
    """The masked language model of MLMD and of the RP strategies."""

    @model_validator(mode="after")
    def _can_flag_texts(self) -> Self:
        if self.false_alarms is not None and not (self._probes and self.detector != "ensemble"):
            raise ValueError("false_alarms needs detector=wdr or mlmd, and inference_masking=RO-S or RP-S")
        return self

    @classmethod
    def restore_parameters(cls, stored: dict[str, Any]) -> dict[str, Any]:
        return stored if stored.get("detector") == "fgws" else {"scoring": "reaction"} | stored

    @property
    def needs(self) -> frozenset[Need]:
        masker = {"mask": {Need.MASK_TOKEN}, "unk": {Need.UNKNOWN_TOKEN}, "pad": set()}[self.masker]
        detector = {Need.UNKNOWN_TOKEN} if self.detector in ("wdr", "ensemble") else set()
        return frozenset({Need.ABSOLUTE_POSITIONS, *masker, *detector})

    @property
    def randomized(self) -> bool:
        return self.inference_masking.endswith("-R")

    @property
    def passes_per_query(self) -> float:
        if self.detector == "fgws" or self.scoring == "reaction":
            return _REACTION_PASSES[self.detector]
        wdr, mlmd = self.probed_words, self.probed_words + QuickMLMD.filler_passes(self.probed_words)
        # The intact text and the masked one are a pass each.
        return 2 + {"wdr": wdr, "mlmd": mlmd, "ensemble": wdr + mlmd}[self.detector]

    @property
    def inference_helpers(self) -> tuple[str, ...]:
        return ("filler",) if self._fills_at_inference else ()

    def protocol(self) -> dict[str, Any]:
        filler = {"filler": find_model(self.filler).stamp} if self._uses_filler else {}
        return filler | ({"probing": _PROBING_VERSION} if self._probes else {})

    def check(self, classifier: Classifier) -> None:
        self._require_masker(classifier)
        if self._uses_filler:
            plugin.load_masked_lm(self.filler, str(classifier.device))

    def statistics(self, train: Sequence[Example], tokenizer: Tokenizer | None) -> Statistics:
        needs_counts = self.detector in ("fgws", "ensemble")
        if not self.inference_masking.endswith("-S") or (self.scoring == "reaction" and not needs_counts):
            return {}
        if needs_counts and not train:
            raise InputError(
                "The frequency detector counts words in training data, and there is none. "
                "Give --dataset a folder with train.csv and test.csv, or use --set detector=wdr."
            )
        return {"counts": count_units(train, tokenizer, self.unit)}

    def objective(self) -> Objective:
        if self.train_masking == "none":
            return Objective()
        filler = self.filler if self.train_masking.startswith("RP") else None
        return MaskedTraining(self.train_masking, self.b_m, self.unit, self.masker, self.curriculum_start, filler)

    def predictor(self, classifier: Classifier, statistics: Statistics) -> Predictor:
        self._require_masker(classifier)
        unknown = classifier.tokenizer.pretrained.unk_token
        filler = self._inference_filler(str(classifier.device), classifier.dtype)
        return MaskedClassifier(classifier, self._masking(ClassifierPredictor(classifier), statistics, unknown, filler))

    @property
    def calibration_size(self) -> int:
        return 0 if self.false_alarms is None else 200

    def calibrate(self, predictor: Predictor, validation: Sequence[Example]) -> Statistics:
        assert self.false_alarms is not None
        highest = [max(scores) for scores in word_scores(predictor, validation)]
        return {"threshold": threshold_for(highest, self.false_alarms)} if highest else {}

    def wrap(self, victim: Predictor, statistics: Statistics) -> Predictor:
        if self.unit == "piece":
            raise InputError("A wrapped model shows no word pieces. Use --set unit=word.")
        return MaskedText(victim, self._masking(victim, statistics, "[UNK]", self._inference_filler("auto")))

    def _require_masker(self, classifier: Classifier) -> None:
        if self.masker == "pad" and classifier.tokenizer.pretrained.pad_token_id is None:
            raise InputError(f"'{classifier.source.name}' has no padding token to mask with. Use --set masker=unk.")

    @property
    def _fills_at_inference(self) -> bool:
        return self.inference_masking.startswith("RP") or self.detector in ("mlmd", "ensemble")

    @property
    def _uses_filler(self) -> bool:
        return self._fills_at_inference or self.train_masking.startswith("RP")

    @property
    def _probes(self) -> bool:
        return self.detector != "fgws" and self.inference_masking.endswith("-S")

    def _inference_filler(self, device: str, dtype: torch.dtype | None = None) -> MaskedLM | None:
        return plugin.load_masked_lm(self.filler, device, dtype) if self._fills_at_inference else None

    def _masking(self, bare: Predictor, statistics: Statistics, unknown_token: str, filler: MaskedLM | None) -> Masking:
        rng = np.random.default_rng(0)
        counts, threshold = statistics.get("counts", {}), statistics.get("threshold")
        detector = self._detector(lambda texts: bare.logits(texts, rng), counts, unknown_token, filler)
        strategy, b_m = self.inference_masking, self.inference_b_m or self.b_m
        return self.masking_class(strategy, b_m, self.unit, self.masker, detector, filler, self.score_share, threshold)

    def _detector(self, classify: Model, counts: dict[str, int], unknown: str, filler: MaskedLM | None) -> Detector:
        rarity = Rarity(counts)
        if self.detector == "fgws":
            return rarity
        scoring = self.scoring or ("influence" if self.detector == "ensemble" else "disagreement")
        probing: dict[str, Detector] = {"wdr": WDR(classify, unknown, scoring)}
        if filler is not None and scoring == "reaction":
            probing["mlmd"] = MLMD(classify, filler)
            probing["ensemble"] = Ensemble([rarity, *probing.values()])
        elif filler is not None:
            probing["mlmd"] = QuickMLMD(classify, filler, scoring)
            probing["ensemble"] = Ensemble([rarity, *probing.values()], by_rank, (self.fgws_weight, 1, 1))
        # Without training data no word is rarer than another, so all are tried.
        tries_all = scoring == "reaction" or not counts
        return probing[self.detector] if tries_all else Shortlist(probing[self.detector], rarity, self.probed_words)


@dataclass(frozen=True)
class MaskedTraining(Objective):
    """Trains on inputs that are masked by `strategy`."""

    strategy: Strategy
    b_m: float
    unit: UnitKind
    masker: Masker
    curriculum_start: float | None
    filler: str | None

    def prepare(self, classifier: Classifier, train: Sequence[Example]) -> Masking:
        counts = count_units(train, classifier.tokenizer, self.unit) if self.strategy.endswith("-S") else {}
        filler = plugin.load_masked_lm(self.filler, str(classifier.device)) if self.filler else None
        return Masking(self.strategy, self.b_m, self.unit, self.masker, Rarity(counts), filler)

    def inputs(self, classifier: Classifier, encoded: Sequence[Encoded], step: Step) -> list[Tokens]:
        masking: Masking = step.tools
        if self.curriculum_start is not None:
            b_m = self.curriculum_start + (self.b_m - self.curriculum_start) * step.progress
            masking = replace(masking, b_m=round(b_m, 6))
        return masking.tokens(classifier, encoded, step.rngs)
