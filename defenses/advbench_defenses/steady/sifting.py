"""Leaving out the sentences that say nothing, so that padding is not read at all."""

from collections.abc import Sequence

import numpy as np

from advbench.plugin import Logits, Predictor, Texts
from advbench_defenses.normalize.predictor import margins_of, with_field
from advbench_defenses.normalize.windows import sentence_spans, words_of

_LEAST_SHARE = 1 / 3


class SiftingPredictor(Predictor):
    """The model is asked about each sentence, and then about those of which it is nearly as sure as of the surest.

    It has been trained to have no opinion of padding.
    """

    def __init__(self, victim: Predictor, window: int) -> None:
        self._victim = victim
        self._window = window

    def logits(self, texts: Sequence[Texts], rng: np.random.Generator) -> Logits:
        for field in range(len(texts[0]) if texts else 0):
            texts = self._sifted(texts, field, rng)
        return self._victim.logits(texts, rng)

    def rough(self) -> Predictor | None:
        victim = self._victim.rough()
        return victim and SiftingPredictor(victim, self._window)

    def _sifted(self, inputs: Sequence[Texts], field: int, rng: np.random.Generator) -> list[Texts]:
        sifted = list(inputs)
        split = {at: parts for at, texts in enumerate(inputs) if (parts := self._parts(texts[field]))}
        if split:
            asked = [with_field(inputs[at], field, part) for at, parts in split.items() for part in parts]
            margins = iter(margins_of(self._victim.logits(asked, rng)).tolist())
            for at, parts in split.items():
                sifted[at] = with_field(inputs[at], field, self._telling({part: next(margins) for part in parts}))
        return sifted

    def _parts(self, text: str) -> list[str]:
        """Its distinct sentences, with long ones cut into windows. Nothing if the text is one short sentence."""
        size = self._window
        cut = [words[at : at + size] for words in sentence_spans(text) for at in range(0, len(words), size)]
        return list(dict.fromkeys(text[words[0][0] : words[-1][1]] for words in cut)) if len(cut) > 1 else []

    def _telling(self, margins: dict[str, float]) -> str:
        least, room, kept = _LEAST_SHARE * max(margins.values()), 2 * self._window, set()
        for part in sorted(margins, key=lambda part: -margins[part]):
            if margins[part] >= least and (room := room - len(words_of(part))) >= 0:
                kept.add(part)
        return " ".join(part for part in margins if part in kept)
