"""Leaving out the passages that the model takes for padding."""

from collections.abc import Mapping

import numpy as np

from advbench_runtime.decision import Logits
from advbench_runtime.defense import Texts
from advbench_runtime.windows import Span, sentence_spans

# A sentence that fills no window is judged whole. A longer one may be padding without full stops.
_PASSAGES_IN_A_WINDOW = 4


def passages(text: str, window: int) -> dict[Span, int]:
    """Return the text's sentences, with each of over `window` words cut up, and how many words each has."""
    found = {}
    for words in sentence_spans(text):
        count = 1 if len(words) <= window else min(len(words), _PASSAGES_IN_A_WINDOW * len(words) // window)
        for cut in range(count):
            first, stop = cut * len(words) // count, (cut + 1) * len(words) // count
            found[words[first][0], words[stop - 1][1]] = stop - first
    return found


def relevance(logits: Logits) -> Logits:
    """Return for each row how unlike padding it is. A softmax ignores the mean logit, so training puts it there."""
    return np.asarray(logits.mean(axis=1, dtype=np.float64))


def with_field(texts: Texts, field: int, text: str) -> Texts:
    """Return the input with `text` in place of one of its texts."""
    return (*texts[:field], text, *texts[field + 1 :])


def telling(scores: Mapping[Span, float], sizes: Mapping[Span, int], least: float, room: float) -> list[Span]:
    """Return, in order, the most relevant passage and as many others of at least `least` as fit in `room` words."""
    best, *others = sorted(scores, key=lambda span: -scores[span])
    kept, room = [best], room - sizes[best]
    for span in others:
        if scores[span] >= least and (room := room - sizes[span]) >= 0:
            kept.append(span)
    return sorted(kept)
