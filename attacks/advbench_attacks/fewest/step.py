"""Looking for the best one further edit."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice
from typing import TYPE_CHECKING

from more_itertools import roundrobin

from advbench.plugin import Edit, Place
from advbench_attacks.fewest.oracle import Edits, Oracle
from advbench_attacks.fewest.readings import Readings
from advbench_attacks.fewest.surrogate import Surrogate
from advbench_attacks.fewest.words import Words, in_order, overlaps

if TYPE_CHECKING:
    from advbench_attacks.fewest.gradients import Gradients

# A word's share of the queries falls with this power of its rank.
_FOCUS = 1.5
_FIRST_ROUND, _LARGEST_ROUND = 2, 8
_FEW_EDITS = _BEFORE_DRAWS = 8
_RETRIED_WORDS, _RETRIED_EDITS = 3, 2
_BLIND_TRIES = 6

_Move = tuple[Place, Edit]


class Stepper:
    """Tries one further edit on a text. The words whose deletion and whose edits so far hurt most get most queries.

    Args:
        oracle: Answers for the example.
        words: Its words' edits.
        importance: Of each word that may be edited.
        gradients: The victim's, if it has them.
    """

    def __init__(self, oracle: Oracle, words: Words, importance: dict[Place, float], gradients: Gradients | None):
        self.words = words
        self.gains: dict[Place, dict[Edit, float]] = {}
        """How much each edit raised the score when it was last tried."""
        self._oracle = oracle
        self._importance = importance
        self._gradients = gradients
        clean = oracle.predictor.cleaner()
        self._readings = None if clean is None else Readings(oracle.example.texts, clean)
        self._surrogates: dict[Place, Surrogate] = {}
        self._untried: dict[Place, Iterator[Edit]] = {}
        self._exhausted: set[Place] = set()

    def promise(self, place: Place) -> float:
        """Return how much the word at `place` is worth editing, by its importance and its best edit so far."""
        signs = max(self.gains.get(place, {}).values(), default=0.0), self._importance.get(place, 0.0) / 2
        # Against noise, one unlucky answer would put a word last for good.
        return sum(max(sign, 0.0) for sign in signs) if self._oracle.randomized else sum(signs)

    def ranked_places(self) -> list[Place]:
        """Return the words, those of most promise first."""
        return sorted(self._importance, key=self.promise, reverse=True)

    def best_places(self, count: int, first: Iterable[Place] = ()) -> list[Place]:
        """Return the `count` words of most promise that have edits, with those of `first` before all others."""
        places = dict.fromkeys([*filter(self._importance.__contains__, first), *self.ranked_places()])
        return list(islice(filter(self.words.edits, places), min(count, len(places))))

    def best_edits(self, place: Place) -> list[Edit]:
        """Return the edits that were tried at `place`, the most harmful first."""
        gains = self.gains.get(place, {})
        return sorted(gains, key=gains.__getitem__, reverse=True)

    def step(self, made: Edits, allowance: int) -> int:
        """Ask about at most `allowance` new texts that add an edit to those `made`, and return how many.

        It ends at the first success of that size.
        """
        oracle, size, spent = self._oracle, _FIRST_ROUND, 0
        goal = oracle.cost(made) + 1
        while spent < allowance and oracle.fewest > goal:
            moves = self._moves(made, min(size, allowance - spent))
            if not moves:
                break
            base, *scores = oracle.scores([made, *(made | {edit} for _, edit in moves)])
            for (place, edit), score in zip(moves, scores, strict=True):
                self.gains.setdefault(place, {})[edit] = score - base
            spent, size = spent + len(moves), min(2 * size, _LARGEST_ROUND)
        return spent

    def likeliest(self, place: Place) -> Iterator[Edit]:
        """Yield the edits of the word at `place` that the victim's cleaner leaves, the likeliest to hurt first."""
        gains = self.gains.setdefault(place, {})
        return filter(self._is_distinct, self._surrogate(place).by_expected_gain(gains))

    def close(self) -> None:
        """Drop the generators of untried edits, whose cycle would keep all edits until the next garbage collection."""
        self._untried.clear()

    def _is_distinct(self, edit: Edit) -> bool:
        return self._readings is None or self._readings.is_distinct(edit)

    def _moves(self, made: Edits, count: int) -> list[_Move]:
        """Edits that did well on other texts take turns with untried ones. Last come all that were tried elsewhere."""
        oracle, chosen = self._oracle, set[Edits]()

        def fits(move: _Move) -> bool:
            edits = made | {move[1]}
            if edits in chosen or oracle.knows(edits) or overlaps(move[1], made) or oracle.cost(edits) > oracle.words:
                return False
            chosen.add(edits)
            return True

        places = [place for place in self.ranked_places() if not overlaps(Edit(*place[1:], "", "", place[0]), made)]
        tried = [place for place in places if self.gains.get(place)]
        likely = roundrobin(*(self._likely(made, place) for place in tried[:_RETRIED_WORDS]))
        rest = ((place, edit) for place in tried for edit in self.best_edits(place))
        hopeful = roundrobin(filter(fits, likely), filter(fits, self._new_moves(places)))
        return list(islice(chain(hopeful, filter(fits, rest)), count))

    def _likely(self, made: Edits, place: Place) -> Iterator[_Move]:
        """The word's best edits, and the kinds of those `made`: a victim that misses one edit misses its like."""
        tried = self.best_edits(place)
        yield from ((place, edit) for edit in tried[:_RETRIED_EDITS] if self.gains[place][edit] > 0)
        for kind in map(self.words.kind, in_order(made)):
            own = self.words.by_kind(place).get(kind)
            if own and self.gains[place].get(own[0], 0) >= 0 and self._is_distinct(own[0]):
                yield place, own[0]

    def _new_moves(self, places: list[Place]) -> Iterator[_Move]:
        """Words that tie share their last rank, so that a victim without scores has all its words tried alike."""
        places = [place for place in places if place not in self._exhausted]
        turns: list[tuple[float, int, float]] = []
        for _, group in groupby(places, key=self.promise):
            tied, first = list(group), len(turns)
            wait = (first + len(tied)) ** _FOCUS
            turns += [(wait * (len(self.gains.get(place, ())) + 1), at, wait) for at, place in enumerate(tied, first)]
        heapq.heapify(turns)
        while turns:
            turn, at, wait = heapq.heappop(turns)
            if (edit := next(self._untried.setdefault(places[at], self._edits(places[at])), None)) is None:
                self._exhausted.add(places[at])
            else:
                yield places[at], edit
                heapq.heappush(turns, (turn + wait, at, wait))

    def _edits(self, place: Place) -> Iterator[Edit]:
        """The word's edits, the most hopeful first, without those that have been tried by the time of their turn."""
        varied, gains = self.words.varied(place), self.gains.setdefault(place, {})

        def is_new(edit: Edit) -> bool:
            return edit not in gains and self._is_distinct(edit)

        # Listed edits are plainer to read, so a word's first few are all of those. Then every fourth is drawn.
        listed, drawn = filter(is_new, varied), filter(is_new, self.words.drawn(place))
        unguided = chain(islice(listed, _BEFORE_DRAWS), roundrobin(listed, listed, listed, drawn))
        if len(varied) <= _FEW_EDITS:
            yield from unguided
            return
        guided = filter(is_new, self._surrogate(place).proposals(gains))
        # A defense may clean or mask the text first, so some edits are chosen without the surrogate.
        for edit in unguided:
            # It has nothing to go by while the victim sees through every edit.
            is_blind = len(gains) >= _BLIND_TRIES and not any(gains.values())
            yield from islice(guided, 0 if is_blind else 2 if self._gradients else 1)
            yield edit

    def _surrogate(self, place: Place) -> Surrogate:
        if place not in self._surrogates:
            edits = self.words.varied(place)
            self._surrogates[place] = (
                self._gradients.surrogate(place, edits)
                if self._gradients
                else Surrogate.of_spellings(self.words.text(place), edits)
            )
        return self._surrogates[place]
