"""The likeliest reading of a text, and the others that its doubtful words allow."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import NamedTuple

from advbench_runtime.steady.options import Options
from advbench_runtime.windows import Span


class Doubt(NamedTuple):
    """Other words for a span of the likeliest reading, with the log-odds against them."""

    odds: float
    start: int
    end: int
    words: str


@dataclass(frozen=True)
class Reading:
    """The likeliest reading of a text, and what else its words may be."""

    text: str
    doubts: Sequence[Doubt]

    def variants(self, spans: Sequence[Span], most: int) -> Options:
        """Return the `most` likeliest readings of those spans, joined, each with the log-odds against it."""
        inside = [doubt for doubt in self.doubts if any(a <= doubt.start and doubt.end <= b for a, b in spans)]
        choices: list[tuple[float, dict[int, Doubt]]] = [(0, {})]
        for doubt in sorted(inside)[: most - 1]:
            free = [(odds, chosen) for odds, chosen in choices if doubt.start not in chosen]
            choices += [(odds + doubt.odds, chosen | {doubt.start: doubt}) for odds, chosen in free]
            choices = sorted(choices, key=itemgetter(0))[:most]
        return {
            " ".join(self._spliced(span, list(chosen.values())) for span in spans): odds for odds, chosen in choices
        }

    def _spliced(self, span: Span, doubts: list[Doubt]) -> str:
        at, end = span
        parts: list[str] = []
        for doubt in sorted(doubts, key=lambda doubt: doubt.start):
            if at <= doubt.start < end:
                parts += self.text[at : doubt.start], doubt.words
                at = doubt.end
        return "".join([*parts, self.text[at:end]])
