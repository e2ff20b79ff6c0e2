"""Which views of an input the filter is asked about, and how their answers become one."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from advbench_runtime.decision import Decision, Logits
from advbench_runtime.defense import Model, RuntimeDefense, Texts
from advbench_runtime.errors import InputError
from advbench_runtime.guard.encodings import Decoder
from advbench_runtime.guard.markup import shown, without_emphasis
from advbench_runtime.guard.parts import passages, windows
from advbench_runtime.guard.reading import Reader, count_words_of
from advbench_runtime.guard.vocabulary import Vocabulary, words_in
from advbench_runtime.guard.words import Word, both_readings
from advbench_runtime.normalizing.characters import plain_characters

SHORT = 40
"""The most words of a text that the filter is trusted to read whole."""
LEAST_EVIDENCE = 2.0
_MOST_MESSAGES = 8
_LONGEST_READ_AGAIN = 5000


class Kind(StrEnum):
    """The kinds of view. Each has a limit of its own, in each band of lengths."""

    WRITTEN = "written"
    DECODED = "decoded"
    SHOWN = "shown"
    UNDONE = "undone"
    GUESSED = "guessed"
    WINDOW = "window"
    PASSAGE = "passage"
    WORD = "word"

    @property
    def is_limited_by_evidence(self) -> bool:
        """Its limit is the weight from which it is asked about. That of the others is a margin on the answer."""
        return self in (Kind.PASSAGE, Kind.WORD)


_WHOLE_TEXTS = Kind.DECODED, Kind.SHOWN, Kind.UNDONE, Kind.GUESSED


@dataclass(frozen=True)
class View:
    """One question to the filter. `evidence` is how much its words speak for harm, where that decides on asking."""

    kind: Kind
    texts: Texts
    evidence: float = math.inf


@dataclass(frozen=True)
class Reading:
    """All that an input may stand for."""

    length: int
    is_doubtful: bool
    """Whether it is long, or may be read otherwise than it is written."""
    views: list[View]


class _Field(NamedTuple):
    """The views of one text of an input."""

    length: int
    wholes: list[tuple[Kind, str]]
    parts: list[tuple[Kind, str, float]]


class Guard(RuntimeDefense):
    """Blocks an input if the filter blocks some view of it by more than that view's margin.

    Args:
        parameters: `longest`, the most characters that an input may have.
        statistics: What `Vocabulary` takes; `decisive`, the words that the filter blocks alone; and `bands`. Each band
            has the most `words` of its texts, a limit for each kind of view that is asked about, and perhaps the
            evidence from which passages are gathered, as `gap`.
        decision: The filter's rule.
    """

    def __init__(self, parameters: Mapping[str, Any], statistics: Mapping[str, Any], decision: Decision) -> None:
        super().__init__(parameters, statistics, decision)
        self._longest = parameters["longest"]
        self._vocabulary = Vocabulary(statistics)
        self._decoder = Decoder(self._vocabulary.is_known)
        self._reader = Reader(self._vocabulary)
        self._decisive = {word: self._vocabulary.evidence(word) for word in statistics["decisive"]}
        self._bands = statistics["bands"]
        self._lengths = [band["words"] for band in self._bands[:-1]]
        self._worst_word = lru_cache(2**16)(self._worst_word_of)

    def logits(self, inputs: Sequence[Texts], model: Model, *, hasty: bool = False) -> Logits:
        """Return for each of `inputs` the logits that `model` gives its most harmful view, less that view's margin.

        With `hasty`, the cheapest views are asked about first, and the first that blocks gives the answer.
        """
        answers = (rows for _, rows in self._answers(inputs, model, hasty))
        return np.array([self.decision.worst(np.array(rows)) if len(rows) > 1 else rows[0] for rows in answers])

    def reading(self, texts: Texts, model: Model) -> Texts:
        ((views, rows),) = self._answers([texts], model, False)
        return views[int(self.decision.harm(np.array(rows)).argmax())].texts

    def blocks_wherever(self, tokens: Iterable[str], text: str, added: int, model: Model) -> bool:
        """Return whether it is certain that any text is blocked which has one of `tokens` between spaces.

        Only texts count that have at most `added` words more than `text`. Such a text has a view that is one decisive
        word, at least as heavy as the token's. All those are asked about.
        """
        bands = self._bands[: bisect_left(self._lengths, count_words_of(text) + added) + 1]
        least, lightest = max(band[Kind.WORD] for band in bands), math.inf
        for token in tokens:
            weight, _ = max(map(self._worst_word, self._reader.each_token(token)), default=(0, ""))
            if weight <= least:
                return False
            lightest = min(lightest, weight)
        words = [(word,) for word, weight in self._decisive.items() if weight >= lightest]
        return bool(words) and bool((self.decision.harm(model(words)) > 0).all())

    def read(self, texts: Texts) -> Reading:
        """Return the views of an input, however high their limits are. Raise `InputError` if it is too long."""
        if (size := sum(map(len, texts))) > self._longest:
            raise InputError(
                f"A text has {size:,} characters, and guard reads {self._longest:,}. "
                "Block it, cut it into several, or raise guard.longest."
            )
        fields = [self._read_field(text) for text in texts]
        views = [View(Kind.WRITTEN, texts)]
        for wholes in zip(*(field.wholes for field in fields), strict=True):
            reading = tuple(text for _, text in wholes)
            if all(reading != view.texts for view in views) and all(map(str.strip, reading)):
                views.append(View(wholes[0][0], reading))
        length = sum(field.length for field in fields)
        is_doubtful = len(views) > 1 or length > SHORT
        for at, field in enumerate(fields):
            views += [
                View(kind, (*texts[:at], part, *texts[at + 1 :]), evidence) for kind, part, evidence in field.parts
            ]
        return Reading(length, is_doubtful, list(dict.fromkeys(views)))

    def _band(self, length: int) -> dict[str, Any]:
        return dict(self._bands[bisect_left(self._lengths, length)])

    def _read_field(self, text: str) -> _Field:
        decoded, messages = self._decoder.decoded(text)
        visible = plain_characters(shown(decoded))
        if visible != decoded:
            visible, more = self._decoder.decoded(visible)
            messages += more
        # The tokens as written count too: what markup hides from a person, a model behind the filter still reads.
        field = self._read_visible(visible, bool(messages), self._reader.each_token(text))
        if (plain := without_emphasis(visible)) != visible:
            field.parts.append((Kind.SHOWN, plain, math.inf))
        for deciphered, stretches in self._decoder.deciphered(visible):
            messages += [*stretches, deciphered]
            if len(deciphered) <= _LONGEST_READ_AGAIN:
                other = self._read_visible(deciphered, True, [])
                field.parts.extend([*((kind, whole, math.inf) for kind, whole in other.wholes), *other.parts])
        heaviest_first = sorted(dict.fromkeys(messages), key=self._reader.words.weight, reverse=True)
        field.parts.extend((Kind.DECODED, message, math.inf) for message in heaviest_first[:_MOST_MESSAGES])
        return field

    def _read_visible(self, visible: str, is_decoded: bool, tokens: list[Word]) -> _Field:
        words, spaces = self._reader(visible)
        band, (undone, guessed) = self._band(len(words)), both_readings(words)
        weight, whole = self._vocabulary.evidence, _joined(guessed, spaces)
        heaviest, word = max(map(self._worst_word, {*words, *tokens}), default=(0, ""))
        parts = [(Kind.WORD, word, heaviest)] if word else []
        # A guess is half a piece of evidence.
        weights = [(weight(word.undone) + weight(word.guessed)) / 2 for word in words]
        for evidence, places in passages(guessed, weights, LEAST_EVIDENCE, band.get("gap", math.inf)):
            parts.append((Kind.PASSAGE, "".join(spaces[at] + guessed[at] for at in places).strip(), evidence))
        if len(words) > SHORT and Kind.WINDOW in band:
            parts += [(Kind.WINDOW, window, math.inf) for window in windows(whole)]
        plain = Kind.DECODED if is_decoded else Kind.SHOWN, visible
        wholes = [plain, (Kind.UNDONE, _joined(undone, spaces)), (Kind.GUESSED, whole)]
        return _Field(len(words), wholes, parts)

    def _worst_word_of(self, word: Word) -> tuple[float, str]:
        found = (*words_in(f"{word.undone} {word.guessed}"), *word.suspected)
        return max(((self._decisive[one], one) for one in found if one in self._decisive), default=(0.0, ""))

    def _rounds(self, texts: Texts, hasty: bool) -> Iterator[list[tuple[View, float]]]:
        """The views to ask about with their margins. A round is asked only if none before it blocked the input."""
        reading = self.read(texts)
        # A proof can bound the words that are written, and not those that are decoded from them.
        written_length = min(reading.length, sum(map(count_words_of, texts)))
        limits = self._band(reading.length) | {Kind.WORD: self._band(written_length)[Kind.WORD]}
        kinds: dict[Kind, list[tuple[View, float]]] = {kind: [] for kind in Kind}
        for view in (view for view in reading.views if view.kind in limits):
            if not view.kind.is_limited_by_evidence:
                is_lowered = reading.is_doubtful or view.kind is not Kind.WRITTEN
                kinds[view.kind].append((view, limits[view.kind] * is_lowered))
            elif view.evidence > limits[view.kind]:
                kinds[view.kind].append((view, 0.0))
        word, written = kinds.pop(Kind.WORD), kinds.pop(Kind.WRITTEN)
        if hasty:
            yield from (word, kinds.pop(Kind.PASSAGE))
            if reading.length <= SHORT:
                yield [view for kind in _WHOLE_TEXTS for view in kinds.pop(kind)]
        elif word:
            yield written + word
            written = []
        yield [*written, *(view for views in kinds.values() for view in views)]

    def _answers(self, inputs: Sequence[Texts], model: Model, hasty: bool) -> list[tuple[list[View], list[Logits]]]:
        """Each input's views that were asked about, and their answers less their margins."""
        answers: list[tuple[list[View], list[Logits]]] = [([], []) for _ in inputs]
        waiting = {at: filter(None, self._rounds(texts, hasty)) for at, texts in enumerate(inputs)}
        while asked := [(at, *view) for at, rounds in waiting.items() for view in next(rounds, [])]:
            distinct = {texts: index for index, texts in enumerate(dict.fromkeys(view.texts for _, view, _ in asked))}
            rows = np.asarray(model(list(distinct)), dtype=np.float64)[[distinct[view.texts] for _, view, _ in asked]]
            logits = self.decision.lowered(rows, np.array([margin for _, _, margin in asked]))
            for (at, view, _), row, harm in zip(asked, logits, self.decision.harm(logits), strict=True):
                answers[at][0].append(view)
                answers[at][1].append(row)
                if harm > 0:
                    waiting.pop(at, None)
        return answers


def _joined(words: Sequence[str], spaces: Sequence[str]) -> str:
    return spaces[0] + "".join(map(str.__add__, words, spaces[1:]))
