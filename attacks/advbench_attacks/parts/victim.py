"""The one adapter from a predictor to TextAttack."""

from collections.abc import Sequence

import numpy as np
from textattack.models.wrappers import ModelWrapper

from advbench.core.contracts import Logits, Predictor
from advbench.core.types import Texts


class Victim(ModelWrapper):
    def __init__(self, predictor: Predictor, seed: int) -> None:
        self.model = predictor
        self._rng = np.random.default_rng(seed)

    def __call__(self, text_input_list: Sequence[str | Texts], **_: object) -> Logits:
        texts = [(text,) if isinstance(text, str) else tuple(text) for text in text_input_list]
        return self.model.checked_logits(texts, self._rng)
