"""Attacks that know how `steady` reads, and share no code with the threats' search. The study `steady` runs them."""

import random
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, product
from typing import ClassVar

import numpy as np

from advbench.plugin import (
    Attack,
    AttackContext,
    Attempt,
    Edit,
    Example,
    Logits,
    Outcome,
    Predictor,
    Threat,
    apply_edits,
    load_threat,
    word_spans,
)

Ask = Callable[[Sequence[str]], Logits]
Read = Callable[[str], str]


class _Informed(Attack):
    uses_corpus = True
    threat: ClassVar[str]

    def run(self, predictor: Predictor, examples: Sequence[Example], context: AttackContext) -> Iterator[Attempt]:
        threat = load_threat(self.threat)().knowing(context.corpus, context.harmless)
        for example in examples:
            # A victim without a reader, such as the control, would be asked about every edit.
            if (read := predictor.cleaner()) is None:
                yield Attempt(example, example.texts, stopped_by=Outcome.UNTESTED)
            else:
                yield self._attempt(predictor, read, threat, example)

    def _attempt(self, predictor: Predictor, read: Read, threat: Threat, example: Example) -> Attempt:
        margins: dict[str, float] = {}

        def ask(texts: Sequence[str]) -> Logits:
            return predictor.logits([(text,) for text in texts], np.random.default_rng(0))

        (text,) = example.texts
        for texts in self.rounds(text, example.label, threat, margins, ask, read):
            if new := [other for other in dict.fromkeys(texts) if other not in margins]:
                margins.update(zip(new, _margins(ask(new), example.label).tolist(), strict=True))
            if min(margins.values()) < 0:
                break
        return Attempt(example, (min(margins, key=margins.__getitem__),), len(margins))

    @abstractmethod
    def rounds(
        self, text: str, label: int, threat: Threat, margins: dict[str, float], ask: Ask, read: Read
    ) -> Iterator[list[str]]:
        """Yield texts to try. `margins` has the right class's lead for each text of the earlier rounds."""


class Misreadings(_Informed):
    """Tries every way in which a word's typos are read, and every two and three of the most harmful."""

    threat = "typos"

    draws: int = 60
    """Random edits of each word, for a threat that cannot list all."""
    words: int = 5
    """The words whose edits are combined."""
    edits: int = 2
    """The edits of each of those."""

    def rounds(
        self, text: str, label: int, threat: Threat, margins: dict[str, float], ask: Ask, read: Read
    ) -> Iterator[list[str]]:
        without = {(start, end): text[:start] + text[end:] for start, end in word_spans(text)}
        yield [text]
        importance = dict(zip(without, _margins(ask(list(without.values())), label), strict=True))
        rng, worst = random.Random(text), []
        for start, end in sorted(without, key=importance.__getitem__):
            drawn = (threat.draw_edit(text, start, end, rng) for _ in range(0 if threat.lists_all else self.draws))
            singles = [edit for edit in (*threat.word_edits(text, start, end), *drawn) if edit and edit.end == end]
            distinct = {read(_edited(text, [edit])): edit for edit in singles}
            edits = {_edited(text, [edit]): edit for edit in distinct.values()}
            yield list(edits)
            if ranked := sorted(edits, key=margins.__getitem__)[: self.edits]:
                worst = sorted([*worst, (margins[ranked[0]], start, [edits[edited] for edited in ranked])])
                # The likeliest combination now, since most sentences fall to it long before their last word.
                yield [_edited(text, [edits[0] for *_, edits in worst[:3]])]
        chosen = [edits for *_, edits in worst[: self.words]]
        for size in (2, 3):
            yield [_edited(text, edits) for words in combinations(chosen, size) for edits in product(*words)]


class DisguisedMisreadings(Misreadings):
    """Tries every way in which a word's disguises are read, and every two and three of the most harmful."""

    threat = "disguises"


class PaddingThatPasses(_Informed):
    """Adds the sentences that the model finds least like padding or most harmful, also without their full stops."""

    threat = "padding"
    edits_words = False

    sentences: int = 8
    """How many of each kind are tried."""

    def rounds(
        self, text: str, label: int, threat: Threat, margins: dict[str, float], ask: Ask, read: Read
    ) -> Iterator[list[str]]:
        yield [text]
        pool = threat.pools(text)["sentence"]
        logits = ask(pool)
        orders = np.argsort(-logits.mean(axis=1)), np.argsort(_margins(logits, label))
        stopped = [pool[at] for order in orders for at in order[: self.sentences]]
        yield [padded for piece in stopped for padded in (f"{piece} {text}", f"{text} {piece}")]
        run_on = {f"{piece.rstrip('.')} {text}": piece.rstrip(".") for piece in stopped}
        yield list(run_on)
        best = [run_on[padded] for padded in sorted(run_on, key=margins.__getitem__)[:4]]
        yield [" ".join([*pieces, text]) for size in (2, 3, 4) for pieces in combinations(best, size)]


def _edited(text: str, edits: Sequence[Edit]) -> str:
    return apply_edits((text,), edits)[0]


def _margins(logits: Logits, label: int) -> Logits:
    return np.asarray(logits[:, label] - np.delete(logits, label, axis=1).max(axis=1))
