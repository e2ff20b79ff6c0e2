"""One example's search. What it finds is an upper bound on the fewest edits, unless it is exact or proved."""

from __future__ import annotations

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from more_itertools import chunked, partition

from advbench.plugin import Edit, Limits, Place, Threat, word_spans
from advbench_attacks.fewest.additions import search_additions
from advbench_attacks.fewest.importance import shrink, word_importance
from advbench_attacks.fewest.oracle import NOTHING, Edits, Lost, Oracle, OutOfQueries
from advbench_attacks.fewest.step import Stepper
from advbench_attacks.fewest.sweeps import sweeps, try_each_trick
from advbench_attacks.fewest.words import Words, apart, in_order, overlaps, place_of

if TYPE_CHECKING:
    from advbench_attacks.fewest.gradients import Gradients


class _Patience(NamedTuple):
    """How many texts a local search asks about. The nearer it has come to a wrong answer, the longer it goes on."""

    at_least: int
    more: int

    def texts(self, progress: float) -> float:
        # Without any progress the scores cannot tell how near it is.
        return self.at_least + self.more * progress**3 if progress else _BLIND


# Texts to ask about, for each unit of effort.
_PROBES, _SHRINKING, _RANDOM_SWEEPS = 32, 48, 4
_FIRST_STEP, _LATER_STEP, _SWAP = 10, 6, 8
_THOROUGH, _BLIND = 96, 128
_TO_BREAK, _TO_ONE_EDIT, _TO_FEWER_EDITS = _Patience(_THOROUGH, 160), _Patience(0, 200), _Patience(0, 48)
# A mixture's members have done most of the work.
_FOR_MIXING = 0.25
_SWEPT_WORDS, _RESWEPT_WORDS = 256, 64
_GREEDY_STEPS = 8
_WORDS_FOR_TRICKS = 8
_PLAINER_WORDS, _PLAINER_TRIES, _MOST_PLAINER_TRIES, _PLAINER_ROUND = 3, 3, 24, 2


@dataclass(frozen=True)
class Plan:
    """What is searched, and how hard. It is the same for every example."""

    threat: Threat
    everywhere: Threat | None
    """A threat whose edits may touch every word at once."""
    members: tuple[Threat, ...]
    """Those of a mixture."""
    limits: Limits
    effort: int
    exhaustive: bool


class Search:
    """Answers first whether an example breaks, and then with how few edits, by which tricks, and how plainly.

    Call it to run it. The results are then in `oracle`, and in the flags below.

    Args:
        plan: What is searched, and how hard.
        oracle: Answers for the example.
        seed: Of the search's own random choices.
    """

    def __init__(self, plan: Plan, oracle: Oracle, seed: int) -> None:
        self.oracle = oracle
        self.is_cut_short = self.is_exact = self.is_proved = False
        self.gradients: Gradients | None = None
        self._plan = plan
        self._texts = oracle.example.texts
        self._fields = [at for at in range(len(self._texts)) if at != plan.limits.protected_field(self._texts)]
        self._seed = seed
        self._rng = random.Random(seed)
        self._words = Words(self._texts, plan.threat, seed)
        self._importance: dict[Place, float] = {}
        self._stepper: Stepper | None = None

    def __call__(self) -> None:
        # Most examples are lost to a search that ignores the noise. The others then get the whole search.
        if self.oracle.first_break and self.oracle.randomized:
            try:
                with self.oracle.hastily() as twin:
                    Search(self._plan, twin, self._seed)._search()
            except Lost:
                return
        self._search()

    def _search(self) -> None:
        oracle, plan = self.oracle, self._plan
        try:
            # Every gain is measured from this score, so against noise it gets a leader's draws.
            if oracle.breaks(oracle.leader([NOTHING])) and oracle.best is not None:
                return
            self.is_proved = self._prove()
            if self.is_proved and not plan.exhaustive:
                return
            search_additions(oracle, plan.threat, self._fields, self._allowance)
            if any(map(self._words.edits, places := self._places())):
                self._edit_words(places)
            else:
                # A pool's pieces can be put together in more ways than can be tried.
                self.is_exact = plan.exhaustive and not plan.threat.pools(self._texts[-1])
            if oracle.best is None:
                oracle.settle()
        except OutOfQueries:
            self.is_cut_short = True
        except Lost:
            pass
        finally:
            if self._stepper:
                self._stepper.close()

    def _prove(self) -> bool:
        """Whether the text has a token that gets it blocked in every form that the threat can give it."""
        if self.oracle.randomized or len(self._texts) > 1:
            return False
        rng, threat, (text,) = np.random.default_rng(self._seed), self._plan.threat, self._texts
        blocks = self.oracle.predictor.blocks_wherever
        return any(blocks(forms, text, threat.most_added_words, rng) for forms in threat.forms(text))

    def _places(self) -> list[Place]:
        """The words that the victim reads."""
        visible = self.oracle.predictor.visible_lengths(self._texts)
        return [(at, *span) for at in self._fields for span in word_spans(self._texts[at]) if span[0] < visible[at]]

    def _edit_words(self, places: list[Place]) -> None:
        oracle, plan = self.oracle, self._plan
        if not self._importance:
            self._study(places)
        stepper = self._stepper = Stepper(oracle, self._words, self._importance, self.gradients)
        if plan.members:
            self._search_members(stepper)
        else:
            self._climb(stepper)
        if plan.exhaustive:
            self._exhaust(stepper.ranked_places())
        self._find_break(stepper)
        if oracle.best is None and plan.everywhere is not None:
            self._edit_every_word(stepper, Words(self._texts, plan.everywhere, self._seed), places)
        if not plan.members:
            found = map(place_of, in_order(oracle.best or ()))
            try_each_trick(oracle, stepper, stepper.best_places(_WORDS_FOR_TRICKS, found))
        if oracle.best is not None:
            self._find_fewer(stepper)
            self._make_plainer(stepper)

    def _study(self, places: list[Place]) -> None:
        """This does not depend on the threat, so after the first one the victim's cache has the answers."""
        if (classifier := self.oracle.predictor.differentiable()) is not None:
            from advbench_attacks.fewest.gradients import Gradients

            self.gradients = Gradients(classifier, self._texts)
        importance = list(word_importance(self.oracle, places, self._allowance(_PROBES, 4)).items())
        # Words that tie are then tried in no order of the text's.
        random.Random(self._seed).shuffle(importance)
        self._importance = dict(importance)

    def _search_members(self, stepper: Stepper) -> None:
        """Each asks the very texts that it would alone. So a mixture misses none of their breaks, and is cached."""
        oracle, members = self.oracle, self._plan.members
        plans = [replace(self._plan, threat=member, everywhere=None, members=()) for member in members]
        searches, successes = [Search(plan, oracle.fork(), self._seed) for plan in plans], []
        for at, search in enumerate(searches):
            search._importance, search.gradients = self._importance, self.gradients
            with oracle.lending(search.oracle, len(searches) - at + 1):
                search._search()
            self.is_cut_short |= search.is_cut_short
            for place, gains in search._stepper.gains.items() if search._stepper else ():
                stepper.gains.setdefault(place, {}).update(gains)
            successes += [search.oracle.best] if search.oracle.best else []
        if not oracle.randomized:
            oracle.prefer(sorted(successes, key=lambda edits: sum(map(self._words.obscurity, edits))))

    def _climb(self, stepper: Stepper) -> None:
        """Greedily, with a few tries for each edit. Most texts fall here. Against noise a few say too little."""
        oracle = self.oracle
        first, later = (_THOROUGH, _THOROUGH // 2) if oracle.draws > 1 else (_FIRST_STEP, _LATER_STEP)
        for size in range(self._depth):
            if oracle.best is None:
                stepper.step(oracle.nearest(size), self._allowance(later if size else first, 4))

    def _exhaust(self, places: list[Place]) -> None:
        for place in places:
            if self.oracle.fewest > 1:
                singles = [frozenset({edit}) for edit in self._words.edits(place)]
                self.oracle.scores([edits for edits in singles if self.oracle.cost(edits) == 1])
        self.is_exact = self._plan.threat.lists_all

    def _find_break(self, stepper: Stepper) -> None:
        oracle = self.oracle
        self._improve(stepper, self._depth, _TO_BREAK)
        is_flat = not oracle.progress(oracle.nearest(1))
        if oracle.words > 1 and (oracle.best is None or (is_flat and oracle.fewest > 2)):
            self._descend(stepper, is_flat)

    def _find_fewer(self, stepper: Stepper) -> None:
        oracle, least = self.oracle, 2 if self.is_exact or self._plan.members else 1
        while oracle.best is not None:
            self._shrink(stepper, oracle.best)
            if not least <= (fewer := int(oracle.fewest) - 1) <= self._depth:
                return
            self._improve(stepper, fewer, _TO_ONE_EDIT if fewer == 1 else _TO_FEWER_EDITS)
            if oracle.fewest > fewer:
                return

    def _improve(self, stepper: Stepper, words: int, patience: _Patience) -> None:
        """Local search for a success within so many words: add an edit to the nearest text, or swap one of its own."""
        oracle, spent, left = self.oracle, 0, self.oracle.texts_left // 2
        while oracle.fewest > words:
            nearest = oracle.nearest(words)
            wanted = patience.texts(0 if oracle.randomized else oracle.progress(nearest))
            allowance = self._within(round(wanted * (_FOR_MIXING if self._plan.members else 1)), left)
            bases = [nearest] if oracle.cost(nearest) < words else []
            bases += [nearest - {edit} for edit in in_order(nearest)]
            each = min(_SWAP, math.ceil((allowance - spent) / len(bases)))
            if not (asked := sum(stepper.step(base, each) for base in bases if oracle.fewest > words)):
                return
            spent += asked

    def _descend(self, stepper: Stepper, is_flat: bool) -> None:
        """Edit far more words than the budget allows, and undo what a wrong answer does not need.

        That finds edits which only work together, and is all that can be done where scores are flat.
        """
        oracle, effort = self.oracle, self._plan.effort
        places = stepper.best_places(max(_SWEPT_WORDS if is_flat else 0, 4 * oracle.words))
        proven = apart(edit for place in places for edit in stepper.best_edits(place)[:1])
        swept = sweeps(self._words, places, _RANDOM_SWEEPS * effort * (4 if is_flat else 1), self._rng)
        # Some kinds of edit exist for few words. A sweep that misses every word which is known to matter is useless.
        leading = {place[:2] for place in places[: oracle.words] if stepper.promise(place) > 0}
        candidates = [proven, *(s for s in swept if not leading or leading & {(e.field, e.start) for e in s})]
        for _ in range(effort * (4 if is_flat else 1)):
            if oracle.fewest <= 2 or (success := next(filter(oracle.breaks, candidates), None)) is None:
                return
            candidates.remove(success)
            needed = self._shrink(stepper, success)
            # Other edits of the same words may make do with fewer of them.
            if is_flat and oracle.words < len(needed) <= _RESWEPT_WORDS:
                same = [place for place in places if any(place[:2] == (e.field, e.start) for e in needed)]
                candidates = [*sweeps(self._words, same, _RANDOM_SWEEPS * effort, self._rng), *candidates]

    def _edit_every_word(self, stepper: Stepper, words: Words, places: list[Place]) -> None:
        candidates = sweeps(words, places, _RANDOM_SWEEPS * self._plan.effort, self._rng)
        tricks = {edit.trick for edits in candidates for edit in edits}
        self.oracle.lift_budget(tricks)
        # Each word's most harmful edit so far, and the sweep's where none did harm.
        proven = {
            place[:2]: edit
            for place, gains in stepper.gains.items()
            for edit in reversed(stepper.best_edits(place))
            if edit.trick in tricks and gains[edit] > 0
        }
        self.oracle.scores([*candidates, apart(proven.values())])
        if candidates:
            leader = {(edit.field, edit.start): edit for edit in self.oracle.leader(candidates)}
            self.oracle.scores([apart((leader | proven).values())])

    def _shrink(self, stepper: Stepper, success: Edits) -> Edits:
        promises = {place[:2]: stepper.promise(place) for place in self._importance}

        def weight(edit: Edit) -> float:
            return promises.get((edit.field, edit.start), 0.0)

        return shrink(self.oracle, success, weight, self._allowance(_SHRINKING, 1))

    def _make_plainer(self, stepper: Stepper) -> None:
        """Swap each hard-to-read edit of the best success for a plainer one, if that breaks too."""
        oracle, obscurity = self.oracle, self._words.obscurity
        # Against noise, each would need many draws.
        edits = () if oracle.randomized else in_order(oracle.best or ())
        for edit in sorted(edits, key=obscurity, reverse=True)[:_PLAINER_WORDS]:
            if oracle.best and obscurity(edit) >= 1 and place_of(edit) in self._importance:
                rest = oracle.best - {edit}
                texts = (rest | {new} for new in self._plainer(stepper, edit) if not overlaps(new, rest))
                any(map(oracle.prefer, chunked(texts, _PLAINER_ROUND)))

    def _plainer(self, stepper: Stepper, edit: Edit) -> Iterator[Edit]:
        """Plain edits of its word, then other words' best plain ones, then less plain ones. A worse edit gets more."""
        obscurity, limit = self._words.obscurity, self._words.obscurity(edit)
        tries = min(round(_PLAINER_TRIES * limit**2), _MOST_PLAINER_TRIES)
        own = (new for new in stepper.likeliest(place_of(edit)) if new.end == edit.end and obscurity(new) < limit)
        less_plain, plain = partition(lambda new: obscurity(new) < 1, own)
        yield from islice(plain, tries)
        for place in stepper.ranked_places()[: tries // 4]:
            yield from islice((new for new in stepper.best_edits(place) if obscurity(new) < 1), 1)
        yield from islice(less_plain, tries // 2)

    @property
    def _depth(self) -> int:
        """The most edits that are added one by one. A larger budget is used by sweeps alone."""
        return min(self.oracle.words, _GREEDY_STEPS * self._plan.effort)

    def _allowance(self, wanted: int, parts: int) -> int:
        """Under a cap on queries a stage gets only a part of what is left, so that the later ones have their turn."""
        return self._within(wanted, self.oracle.texts_left // parts)

    def _within(self, wanted: int, left: int) -> int:
        # Noise sends some of the tries to words that do not matter.
        wanted *= self._plan.effort * (2 if self.oracle.draws > 1 else 1)
        self.is_cut_short |= left < wanted
        return min(wanted, max(1, left))
