"""What an attacker is assumed to know of the task's language."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from advbench.core.types import Texts
from advbench.core.words import word_spans


@dataclass(frozen=True)
class Corpus:
    """Training texts without labels; evaluation texts where there is no training split."""

    texts: tuple[Texts, ...] = ()

    @cached_property
    def word_counts(self) -> Counter[str]:
        return Counter(text[s:e].lower() for texts in self.texts for text in texts for s, e in word_spans(text))

    @cached_property
    def character_counts(self) -> Counter[str]:
        return Counter("".join(text for texts in self.texts for text in texts))
