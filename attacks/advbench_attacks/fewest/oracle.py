"""Putting edited texts to the victim, and keeping what it said."""

import math
import statistics
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy, deepcopy
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from more_itertools import chunked

from advbench.plugin import Edit, Example, Logits, Predictor, apply_edits, count_touched_words

Edits = frozenset[Edit]
"""A text, given as what turns the example into it."""
NOTHING: Edits = frozenset()
PROBE = ""
"""The trick of an edit that is in no threat and only measures, such as the deletion of a word."""

_TEXTS_PER_CALL = 64
_FIRST_DRAWS, _LEADER_DRAWS, _MAX_DRAWS = 5, 20, 160
# Thousands of texts may be put to the test, so each is held to three standard errors.
_CONFIRMING_ERRORS = 3
# An example is lost at one error in ten. Its verdict comes from fresh draws, which this rate hardly ever passes.
_LOSING_RATE = 0.25
_LEADER_TRIALS = 16
_HASTY_PARTS = 4
_FINAL_ROUNDS = ((16, 20), (4, 60))
# A screened score this near to a wrong answer may be one.
_NEAR = -0.3
_LAST_CHECKS = 4


class OutOfQueries(Exception):
    """The example's cap on queries is reached."""


class Lost(Exception):
    """A text has been found on which the example does not hold, and no more was asked for."""


@dataclass
class _Answers:
    """All that was answered to one text."""

    cost: int
    is_screened: bool
    margins: list[float] = field(default_factory=list)
    wrong: int = 0
    median: float = 0

    def add(self, margin: float, is_wrong: bool) -> None:
        self.margins.append(margin)
        self.wrong += is_wrong
        self.median = statistics.median(self.margins)

    @property
    def error_rate(self) -> float:
        return self.wrong / len(self.margins)

    @property
    def score(self) -> float:
        """The median shrugs off answers given at random. The error rate decides among labels without scores."""
        return self.median + self.error_rate / 1000

    @property
    def is_mostly_wrong(self) -> bool:
        return self.errs_more_than(0.5)

    def errs_more_than(self, rate: float) -> bool:
        """Return whether the answers so far show that more than the share `rate` of all answers are wrong."""
        draws = len(self.margins)
        return self.wrong - rate * draws >= _CONFIRMING_ERRORS * math.sqrt(rate * (1 - rate) * draws)


class Oracle:
    """Asks the victim about edits of one example, counts the queries, and keeps the successes.

    A text's score is the log-odds of a wrong answer. Every text that is asked about may become the result.

    Args:
        predictor: The victim. A text is a success only on its answer.
        screen: A faster predictor with nearly the same scores, which is asked first. None if there is none.
        example: What is edited.
        seed: Of the victim's random draws.
        randomized: Whether the victim's answers vary, so that each text needs several draws.
        words: The most words that a success may touch.
        max_queries: Asking for more raises `OutOfQueries`.
        first_break: Whether the first text that loses the example becomes the best, and raises `Lost`.
    """

    def __init__(
        self,
        predictor: Predictor,
        screen: Predictor | None,
        example: Example,
        seed: int,
        randomized: bool,
        words: int,
        max_queries: int,
        first_break: bool,
    ) -> None:
        self.predictor = predictor
        self.example = example
        self.randomized = randomized
        self.draws = _FIRST_DRAWS if randomized else 1
        """The answers that a text gets at first."""
        self.first_break = first_break
        self.words = words
        self.queries = 0
        self.best: Edits | None = None
        """The success that touches the fewest words."""
        self.by_trick: dict[str, Edits] = {}
        """The smallest success of each trick alone."""
        self.has_tested = self.wrong_once = False
        self._screen = screen
        self._nearest_miss: dict[int, float] = {}
        self._rng = np.random.default_rng(seed)
        self._max_queries = max_queries
        self._answers: dict[Edits, _Answers] = {}
        self._unlimited_tricks: set[str] = set()

    @property
    def texts_left(self) -> int:
        return (self._max_queries - self.queries) // self.draws

    @property
    def fewest(self) -> float:
        """The words that the best success touches. Infinite without one."""
        return math.inf if self.best is None else self._answers[self.best].cost

    def cost(self, edits: Iterable[Edit]) -> int:
        """Return how many of the example's words `edits` touch."""
        return count_touched_words(self.example.texts, edits)

    def knows(self, edits: Edits) -> bool:
        """Return whether the text of `edits` was asked about."""
        return edits in self._answers

    def scores(self, candidates: Sequence[Edits]) -> list[float]:
        """Return the score of each of `candidates`, and ask about those that are new."""
        for new in chunked([edits for edits in dict.fromkeys(candidates) if not self.knows(edits)], _TEXTS_PER_CALL):
            # Under a cap, the last queries are the real victim's, so that they can still give a verdict.
            if self._screen is None or self.texts_left <= len(new) + _LAST_CHECKS:
                self._draw(new, self.draws)
            else:
                self._ask(new, self._screen)
                self._confirm(new)
        return [self._answers[edits].score for edits in candidates]

    def breaks(self, edits: Edits) -> bool:
        """Return whether the text of `edits` gets a wrong answer, from the screen if there is one."""
        self.scores([edits])
        return self._answers[edits].error_rate > 0.5

    def progress(self, edits: Edits) -> float:
        """Return how far a known text has come from the clean score, which is 0, to a wrong answer, which is 1."""
        clean, reached = self._answers[NOTHING].median, self._answers[edits].median
        return 0 if reached == clean else 1 - min(reached, 0) / min(clean, -1e-9)

    def nearest(self, words: int) -> Edits:
        """Return the known text with the best score, of those that touch at most so many `words`."""
        return self.leader([e for e, seen in self._answers.items() if seen.cost <= words and self._is_allowed(e)])

    def leader(self, candidates: Sequence[Edits]) -> Edits:
        """Return the best of `candidates`. Against noise that may be a lucky one, so it must stay so on more draws."""
        scores = dict(zip(candidates, self.scores(candidates), strict=True))
        for _ in range(_LEADER_TRIALS if self.draws > 1 else 0):
            first = max(scores, key=scores.__getitem__)
            self._draw([first], _LEADER_DRAWS)
            scores[first] = self._answers[first].score
        return max(scores, key=scores.__getitem__)

    def prefer(self, candidates: Sequence[Edits]) -> bool:
        """Make the first success among `candidates` the best, unless it is larger. Return whether there was one."""
        allowed = [edits for edits in candidates if self._is_allowed(edits) and self.cost(edits) <= self.fewest]
        self.scores(allowed)
        for edits in allowed:
            if self._answers[edits].is_screened and self._answers[edits].wrong:
                self._check([edits])
            if self._answers[edits].wrong and self.cost(edits) <= self.fewest:
                self.best = edits
                return True
        return False

    def lift_budget(self, tricks: set[str]) -> None:
        """Let edits of these `tricks` alone touch any number of words, in the texts asked about so far too."""
        self._unlimited_tricks = tricks
        for edits in self._answers:
            self._note(edits)
        self._confirm(list(self._answers))

    def fork(self) -> Self:
        """Return an oracle that knows the answers so far, and learns nothing of what this one is asked later."""
        twin = copy(self)
        twin._answers, twin.by_trick, twin._nearest_miss = deepcopy(self._answers), dict(self.by_trick), {}
        return twin

    @contextmanager
    def lending(self, twin: Self, parts: int) -> Iterator[None]:
        """Give `twin`, a fork, one of so many `parts` of the queries that are left. Then take over what it learnt."""
        twin.queries, twin._max_queries = self.queries, self.queries + (self._max_queries - self.queries) // parts
        try:
            yield
        finally:
            self.queries = twin.queries
            new = {e: seen for e, seen in twin._answers.items() if not (seen.is_screened and self.knows(e))}
            self._answers |= new
            for edits in new:
                self._note(edits)

    @contextmanager
    def hastily(self) -> Iterator[Self]:
        """Give a fork that takes one right answer to a text at its word, and a part of the queries.

        A text that loses the example is confirmed as ever, and raises `Lost` here. All other answers are forgotten.
        """
        twin = self.fork()
        twin.draws, twin._max_queries = 1, self._max_queries // _HASTY_PARTS
        try:
            yield twin
        finally:
            self.queries, self.wrong_once = twin.queries, twin.wrong_once
        if twin.best is not None:
            self._answers[twin.best], self._unlimited_tricks = twin._answers[twin.best], twin._unlimited_tricks
            self._note(twin.best)

    def settle(self) -> None:
        """Ask the real victim again about the texts that came nearest, before the example counts as standing."""
        tried = [(edits, seen) for edits, seen in self._answers.items() if self._is_allowed(edits)]
        tried.sort(key=lambda pair: -pair[1].score)
        self._check([edits for edits, seen in tried if edits and seen.is_screened][:_LAST_CHECKS])
        for count, draws in _FINAL_ROUNDS if self.draws > 1 and self.has_tested else ():
            tried.sort(key=lambda pair: (-pair[1].error_rate, -pair[1].score))
            self._draw([edits for edits, _ in tried[:count]], draws)

    def likeliest_error(self) -> Edits:
        """Return the text that was answered wrongly most often, or no edits if none ever was."""
        rated = {edits: seen for edits, seen in self._answers.items() if seen.wrong and self._is_allowed(edits)}
        # One wrong answer in one draw says less than 30 in 100.
        return max(rated, key=lambda edits: rated[edits].wrong / (len(rated[edits].margins) + 10), default=NOTHING)

    def _confirm(self, candidates: list[Edits]) -> None:
        """Put those to the real victim that would change the result, one at a time, since one may spare the rest."""
        screened = ((edits, self._answers[edits]) for edits in candidates if self._answers[edits].is_screened)
        near = [(e, seen) for e, seen in screened if (seen.wrong or seen.score > _NEAR) and self._is_allowed(e)]
        for edits, seen in sorted(near, key=lambda pair: (pair[1].cost, -pair[1].score)):
            if seen.cost < self.fewest and (seen.wrong or seen.score > self._nearest_miss.get(seen.cost, _NEAR)):
                self._nearest_miss[seen.cost] = seen.score
                self._check([edits])
            elif seen.wrong and (trick := _only_trick(edits)) is not None and trick not in self.by_trick:
                self._check([edits])

    def _check(self, candidates: list[Edits]) -> None:
        try:
            self._ask(candidates, self.predictor)
        finally:
            for edits in filter(self.knows, candidates):
                self._note(edits)

    def _draw(self, candidates: list[Edits], total: int) -> None:
        """Bring each to `total` draws, and then go on with those that may be mostly wrong."""
        pending = candidates
        while pending:
            try:
                # One draw a call, since a victim may draw once for a whole call.
                while short := [e for e in pending if not self.knows(e) or len(self._answers[e].margins) < total]:
                    self._ask(short, self.predictor)
            finally:
                for edits in filter(self.knows, pending):
                    self._note(edits)
            pending = [edits for edits in pending if total < _MAX_DRAWS and self._is_open(edits)]
            total = max(2 * total, _FIRST_DRAWS)

    def _is_open(self, edits: Edits) -> bool:
        seen = self._answers[edits]
        doubt = 0.4 / math.sqrt(len(seen.margins))
        matters = self.draws > 1 or (self.randomized and self._is_allowed(edits))
        return matters and not seen.is_mostly_wrong and seen.error_rate > 0.5 - doubt

    def _ask(self, candidates: list[Edits], predictor: Predictor) -> None:
        asked, label = candidates[: self._max_queries - self.queries], self.example.label
        if asked:
            self.queries += len(asked)
            logits = predictor.checked_logits([apply_edits(self.example.texts, edits) for edits in asked], self._rng)
            for edits, margin, answer in zip(asked, _margins(logits, label), logits.argmax(1).tolist(), strict=True):
                if not self.knows(edits) or self._answers[edits].is_screened:
                    self._answers[edits] = _Answers(self.cost(edits), predictor is not self.predictor)
                self._answers[edits].add(margin, answer != label)
        if len(asked) < len(candidates):
            raise OutOfQueries

    def _note(self, edits: Edits) -> None:
        seen = self._answers[edits]
        if seen.is_screened or not self._is_allowed(edits):
            return
        self.has_tested |= bool(edits)
        self.wrong_once |= seen.wrong > 0
        is_settled = not self.randomized or len(seen.margins) >= _MAX_DRAWS
        is_success = seen.is_mostly_wrong or (is_settled and seen.error_rate > 0.6)
        if self.first_break and (is_success or seen.errs_more_than(_LOSING_RATE)):
            self.best = edits
            raise Lost
        if not is_success:
            return
        if seen.cost < self.fewest:
            self.best = edits
        if (trick := _only_trick(edits)) is not None:
            self.by_trick[trick] = min(self.by_trick.get(trick, edits), edits, key=self.cost)

    def _is_allowed(self, edits: Edits) -> bool:
        tricks = {edit.trick for edit in edits}
        cost = self._answers[edits].cost if self.knows(edits) else self.cost(edits)
        return PROBE not in tricks and (cost <= self.words or tricks <= self._unlimited_tricks)


def _margins(logits: Logits, label: int) -> list[float]:
    """The log-odds of any other class than `label`, for each row."""
    logits = logits.astype(np.float64)
    return list(map(float, np.logaddexp.reduce(np.delete(logits, label, axis=1), axis=1) - logits[:, label]))


def _only_trick(edits: Edits) -> str | None:
    tricks = {edit.trick for edit in edits}
    return tricks.pop() if len(tricks) == 1 else None
