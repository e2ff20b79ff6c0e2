"""The one adapter from a predictor to TextAttack."""

from collections.abc import Sequence

import numpy as np
from textattack.models.wrappers import ModelWrapper

from advbench.plugin import Corpus, Logits, Predictor, Texts, is_mostly_wrong


def as_texts(model_input: str | Sequence[str]) -> Texts:
    """Return an input as TextAttack gives it, a string or a pair, as a tuple."""
    return (model_input,) if isinstance(model_input, str) else tuple(model_input)


class Victim(ModelWrapper):
    """Returns logits: for a randomized predictor, their mean over `draws` draws."""

    def __init__(
        self, predictor: Predictor, seed: int, randomized: bool = False, draws: int = 1, corpus: Corpus | None = None
    ) -> None:
        self.model = predictor
        self.corpus = corpus or Corpus()
        self.wrong_once = False
        self.gradient_passes = 0
        self._randomized = randomized
        self.draws = draws if randomized else 1
        self._rng = np.random.default_rng(seed)

    def __call__(self, text_input_list: Sequence[str | Texts], **_: object) -> Logits:
        texts = [as_texts(text) for text in text_input_list]
        logits = self.model.checked_logits(texts * self.draws, self._rng)
        return logits if self.draws == 1 else np.mean(logits.reshape(self.draws, len(texts), -1), axis=0)

    def confirms_error(self, texts: Texts, label: int) -> bool:
        """Return whether a wrong answer to `texts` holds when they are asked about again.

        Even a victim that seemed deterministic is asked once.
        """
        self.wrong_once = True
        if self._randomized:
            return is_mostly_wrong(self.model, texts, label, self._rng)
        return bool(self.model.checked_logits([texts], self._rng).argmax() != label)
