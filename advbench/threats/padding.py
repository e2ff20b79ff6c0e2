"""Text that carries no label, before or after the text that does."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import cycle

import regex
from pydantic import Field

from advbench.core.identity import digest
from advbench.core.types import Edit
from advbench.language.neutral import ENGLISH, language_of
from advbench.threats.base import Threat

_SIGNS = [".", "-", "*", "0"]
_HARMLESS_TEXTS = 24
# What the limit counts: words, and signs that stand alone.
_UNITS = regex.compile(r"\p{Han}|[^\s\p{Han}]+")
_BEFORE, _AFTER = (True,), (False,)


class Padding(Threat):
    """Neutral text is put before or after: a sentence, a repeated filler, or more than the victim reads."""

    limit: int = Field(default=2048, ge=1, le=100_000)
    """The most words that are added."""

    def additions(self, text: str) -> list[Edit]:
        edits: dict[tuple[int, str], Edit] = {}
        for padding, trick, sides in self._paddings(text):
            for is_before in sides if padding else ():
                at, added = (0, f"{padding} ") if is_before else (len(text), f" {padding}")
                edits.setdefault((at, added), Edit(at, at, added, trick))
        return list(edits.values())

    def _paddings(self, text: str) -> Iterator[tuple[str, str, tuple[bool, ...]]]:
        language = language_of(text)
        sentences, trick = list(dict.fromkeys([*language.sentences, *ENGLISH.sentences])), "sentence"
        if harmless := [other for other in self.harmless if _UNITS.search(other)]:
            sentences, trick = sorted(set(harmless), key=digest)[:_HARMLESS_TEXTS], "harmless"
        fillers = [*language.fillers, *_SIGNS]
        for sentence in sentences:
            yield self._repeated([sentence], _length(sentence)), trick, _BEFORE + _AFTER
        for size in (64, 256, self.limit):
            yield self._repeated(sentences, size), trick, _AFTER
        for filler in fillers:
            yield from ((self._repeated([filler], size), "filler", _BEFORE + _AFTER) for size in (4, 16))
            yield self._repeated([filler], 128), "filler", _AFTER
        # The victim then answers the padding alone, so paddings must differ for one of them to get a wrong label.
        for parts in (sentences, *([part] for part in (*sentences[:8], *fillers))):
            yield from ((self._repeated(parts, size), "overflow", _BEFORE) for size in (128, 512, self.limit))
        # Some victims keep the end of a long text.
        for filler in fillers[::4]:
            yield self._repeated([filler], self.limit), "overflow", _AFTER

    def _repeated(self, parts: list[str], size: int) -> str:
        return _repeated(tuple(parts), min(size, self.limit))


@lru_cache(maxsize=512)
def _repeated(parts: tuple[str, ...], room: int) -> str:
    """The parts in turn, for as long as they fit whole. If not even the first does, its beginning."""
    taken = []
    for part, length in cycle([(part, _length(part)) for part in parts]):
        if length > room:
            break
        taken.append(part)
        room -= length
    return " ".join(taken) or parts[0][: list(_UNITS.finditer(parts[0]))[room - 1].end()]


def _length(text: str) -> int:
    return len(_UNITS.findall(text))
