"""Limits on what an attack may change."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
import torch
from rapidfuzz.distance import Levenshtein
from textattack.constraints import Constraint, PreTransformationConstraint
from textattack.constraints.grammaticality import PartOfSpeech
from textattack.constraints.overlap import LevenshteinEditDistance
from textattack.constraints.semantics.sentence_encoders import SentenceEncoder
from textattack.shared import AttackedText

from advbench.plugin import Limits, part_of_speech
from advbench_attacks.components.text import Text

Encoder = Callable[[Sequence[str]], list[Any]]

_SCORE = "similarity_score"
# Ten standard deviations of a rough cosine's error.
_DOUBT = 0.06


class EditableWords(PreTransformationConstraint):
    """Keeps an attack off the protected text of a pair, and off words that the victim never reads."""

    def _get_modifiable_indices(self, current_text: AttackedText) -> set[int]:
        if not isinstance(current_text, Text):
            return set(range(current_text.num_words))
        return {index for index, place in enumerate(current_text.places) if place.editable}


class EditDistance(LevenshteinEditDistance):
    """TextAttack's rule. Its own library takes time by the square of a text's length."""

    def _check_constraint(self, transformed_text: AttackedText, reference_text: AttackedText) -> bool:
        most: int = self.max_edit_distance
        return Levenshtein.distance(reference_text.text, transformed_text.text, score_cutoff=most) <= most


class SamePartOfSpeech(PartOfSpeech):
    """TextAttack's rule, with a tagger that needs no download."""

    def __init__(self) -> None:
        super().__init__(tagger_type="pattern", allow_verb_noun_swap=True)

    def _get_pos(self, before_ctx: list[str], word: str, after_ctx: list[str]) -> str:
        return part_of_speech(word)


class Similarity(SentenceEncoder):
    """TextAttack's sentence similarity, as a cosine under any encoder.

    A `rough` encoder settles the candidates that are far from the limit. Use it with `GreedyByImportance`, which asks
    for the exact figure where that decides between successes.
    """

    def __init__(self, encoder: Encoder, min_cosine: float, *, rough: Encoder | None = None, **options: Any) -> None:
        super().__init__(threshold=min_cosine, metric="cosine", **options)
        self._encoder = encoder
        self._screen = None if rough is None else Similarity(rough, min_cosine, **options)

    def _check_constraint_many(self, transformed_texts: Sequence[AttackedText], reference_text: AttackedText) -> Any:
        if self._screen is None:
            return super()._check_constraint_many(transformed_texts, reference_text)
        doubtful = []
        for text, score in zip(
            transformed_texts, self._screen._score_list(reference_text, transformed_texts).tolist(), strict=True
        ):
            text.attack_attrs[_SCORE] = _RoughScore(score, self, reference_text)
            is_exempt = self.skip_text_shorter_than_window and text.num_words < self.window_size
            if is_exempt or abs(score - self.threshold) < _DOUBT:
                doubtful.append(text)
        if doubtful:
            super()._check_constraint_many(doubtful, reference_text)
        return [text for text in transformed_texts if text.attack_attrs[_SCORE] >= self.threshold]

    def encode(self, sentences: Sequence[str]) -> torch.Tensor:
        """Return a vector for each sentence."""
        return torch.from_numpy(np.stack(self._encoder(sentences)))

    def _score_list(self, starting_text: AttackedText, transformed_texts: Sequence[AttackedText]) -> torch.Tensor:
        # TextAttack encodes these too, and then overwrites their scores with 1.
        if self.skip_text_shorter_than_window and all(text.num_words < self.window_size for text in transformed_texts):
            return torch.ones(len(transformed_texts))
        scores: torch.Tensor = super()._score_list(starting_text, transformed_texts)
        return scores


class _RoughScore(float):
    limit: Similarity
    reference: AttackedText

    def __new__(cls, score: float, limit: Similarity, reference: AttackedText) -> Self:
        self = super().__new__(cls, score)
        self.limit, self.reference = limit, reference
        return self


def make_similarities_exact(texts: Sequence[AttackedText]) -> None:
    """Replace rough similarities by exact ones, in candidates that were all compared with the same text."""
    if rough := [text for text in texts if isinstance(text.attack_attrs.get(_SCORE), _RoughScore)]:
        first = rough[0].attack_attrs[_SCORE]
        for text, score in zip(rough, first.limit._score_list(first.reference, rough).tolist(), strict=True):
            text.attack_attrs[_SCORE] = score


class WithinLimits(Constraint):
    """The very check that the harness makes of a final text."""

    def __init__(self, limits: Limits) -> None:
        super().__init__(compare_against_original=True)
        self._limits = limits

    def _check_constraint_many(self, transformed_texts: Sequence[Text], reference_text: Text) -> list[Text]:
        violations = self._limits.violations(reference_text.texts, [text.texts for text in transformed_texts])
        return [text for text, violation in zip(transformed_texts, violations, strict=True) if violation is None]

    def _check_constraint(self, transformed_text: Text, reference_text: Text) -> bool:
        return bool(self._check_constraint_many([transformed_text], reference_text))
