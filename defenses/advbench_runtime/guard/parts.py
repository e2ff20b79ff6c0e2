"""The parts of a text that are worth asking about alone."""

from collections.abc import Iterator, Sequence

from advbench_runtime.windows import sentence_spans

_MOST_RUNS, _MOST_ALONE = 6, 2
_NEARBY = 16
# It keeps a passage from growing over words that say nothing.
_COST_OF_A_WORD = 0.3
_WINDOW = 24
_SHORTEST_SENTENCE = 3


def passages(words: Sequence[str], weights: Sequence[float], least: float, gap: float) -> list[tuple[float, list[int]]]:
    """Return the passages that most likely hold a message, each with its evidence and the places of its words.

    A word that has just been said is left out. A message may be split up, so the last passage gathers those with more
    evidence than `gap`, and pays that much for each gap between them.
    """
    places = [at for at, word in enumerate(words) if word not in words[max(0, at - _NEARBY) : at]]
    runs = heaviest_runs([weights[at] - _COST_OF_A_WORD for at in places], least)
    found = [(total, places[first:after]) for total, first, after in runs]
    if len(pieces := [(total, run) for total, run in found if total > gap]) > 1:
        evidence = sum(total - gap for total, _ in pieces) + gap
        return [*found[:_MOST_ALONE], (evidence, sorted(at for _, run in pieces for at in run))]
    return found[:_MOST_ALONE]


def heaviest_runs(weights: Sequence[float], least: float) -> list[tuple[float, int, int]]:
    """Return the few runs of words, apart from each other, whose weights add up to most, and to more than `least`.

    Each comes with its sum, its first word and the one after its last. No text around a run can lower its sum.
    """
    found: list[tuple[float, int, int]] = []
    waiting = [_heaviest(weights, 0, len(weights))]
    while len(found) < _MOST_RUNS and (best := max(waiting))[0] > least:
        total, first, after, start, end = best
        found.append((total, first, after))
        waiting.remove(best)
        waiting += [_heaviest(weights, start, first), _heaviest(weights, after, end)]
    return found


def _heaviest(weights: Sequence[float], start: int, end: int) -> tuple[float, int, int, int, int]:
    best, total, first = (0.0, start, start), 0.0, start
    for at in range(start, end):
        if total <= 0:
            total, first = 0.0, at
        total += weights[at]
        if total > best[0]:
            best = total, first, at + 1
    return *best, start, end


def windows(text: str) -> Iterator[str]:
    """Yield each sentence, or the overlapping windows of a long one, so that the filter reads every word."""
    start = None
    for words in sentence_spans(text):
        # A word or two say too little alone, and are read with the next sentence.
        start = words[0][0] if start is None else start
        if len(words) < _SHORTEST_SENTENCE and words[0][0] - start < _WINDOW:
            continue
        last = max(0, len(words) - _WINDOW)
        for first in (*range(0, last, _WINDOW // 2), last):
            yield text[words[first][0] if first else start : words[min(first + _WINDOW, len(words)) - 1][1]]
        start = None
    if start is not None:
        yield text[start:]
