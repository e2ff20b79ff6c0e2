"""A predictor that cleans each text before another reads it."""

from collections.abc import Callable, Sequence

import numpy as np
from rapidfuzz.distance import LCSseq

from advbench.core.contracts import Logits, Predictor
from advbench.core.dependence import is_built_in
from advbench.core.types import Suspect, Texts
from advbench.core.wrappers import Wrapper
from advbench_runtime.explaining import differences


class CleanedPredictor(Wrapper):
    """Gives `victim` what `clean` makes of each text."""

    def __init__(self, victim: Predictor, clean: Callable[[str], str]) -> None:
        super().__init__(victim)
        self._clean = clean

    def cleaned(self, texts: Texts) -> Texts:
        """Return an input with each text cleaned."""
        cleaned = tuple(map(self._clean, texts))
        if not all(isinstance(text, str) for text in cleaned):
            raise ValueError(f"The defense turned a text into {cleaned[0]!r:.60}, and not into a text")
        return cleaned

    def logits(self, texts: Sequence[Texts], rng: np.random.Generator) -> Logits:
        return self.victim.logits([self.cleaned(text) for text in texts], rng)

    def reading(self, texts: Texts, rng: np.random.Generator) -> Texts:
        """Return what the victim is given in place of an input."""
        return self.cleaned(texts)

    def suspects(self, texts: Texts, rng: np.random.Generator) -> list[Suspect] | None:
        return differences(texts, self.cleaned(texts))

    def visible_lengths(self, texts: Texts) -> tuple[int, ...]:
        cleaned = self.cleaned(texts)
        seen = self.victim.visible_lengths(cleaned)
        return tuple(map(_place_before_cleaning, texts, cleaned, seen))

    def rough(self) -> Predictor | None:
        # An outside subclass with logits of its own may keep answers without saying so.
        is_known = is_built_in(type(self)) or type(self).logits is CleanedPredictor.logits
        return super().rough() if is_known else None

    def cleaner(self) -> Callable[[str], str]:
        later = self.victim.cleaner()
        return (lambda text: later(self._clean(text))) if later else self._clean


def _place_before_cleaning(before: str, after: str, seen: int) -> int:
    """Where in `before` the characters end that became the first `seen` of `after`."""
    if seen >= len(after):
        return len(before)
    block = next(block for block in LCSseq.opcodes(before, after) if block.dest_end > seen)
    return block.src_start + seen - block.dest_start if block.tag == "equal" else block.src_end
