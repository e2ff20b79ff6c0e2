"""Searches that list a text's admissible one-word edits once, and then try combinations of them."""

import random
from abc import abstractmethod
from collections import ChainMap, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from textattack.goal_function_results import GoalFunctionResult
from textattack.search_methods import SearchMethod

from advbench.plugin import Corpus, Limits, share_of
from advbench_attacks.components.goal import has_succeeded
from advbench_attacks.components.text import Text

Edits = dict[int, str]
"""New words by index."""
Move = tuple[int, str]


class _Finished(Exception):
    def __init__(self, result: GoalFunctionResult) -> None:
        self.result = result


class CombiningSearch(SearchMethod):
    """Lists the edits of single words, and leaves it to `explore` to combine them within `limits`."""

    is_black_box = True

    def __init__(self, limits: Limits) -> None:
        self.limits = limits

    def perform_search(self, initial_result: GoalFunctionResult) -> GoalFunctionResult:
        """Return the first success within the limits, or else the best result."""
        self.original = text = initial_result.attacked_text
        self.best = initial_result
        self.allowance = self.limits.word_allowance(text.texts) or text.num_words
        singles = self.get_transformations(text, original_text=text)
        moves = [_move_of(single) for single in singles if single.num_words == text.num_words]
        try:
            if moves:
                self.explore(list(dict.fromkeys(moves)))
        except _Finished as finished:
            return finished.result
        return self.best

    @abstractmethod
    def explore(self, moves: list[Move]) -> None:
        """Call `scores` until out of ideas. It ends the search on a success or when the budget is spent."""

    def scores(self, candidates: Sequence[Mapping[int, str]]) -> list[float]:
        """Return the goal's score for each set of edits. A success or a spent budget ends the search."""
        texts = [self.original.replace_words(edits) for edits in candidates]
        results, out_of_budget = self.get_goal_results(texts)
        allowed = [result for result, edits in zip(results, candidates, strict=False) if len(edits) <= self.allowance]
        for result in sorted(allowed, key=lambda result: -result.score):
            is_wrong = result.output != result.ground_truth_output
            if (is_wrong or result.score > self.best.score) and self._is_admissible(result):
                if has_succeeded(result):
                    raise _Finished(result)
                self.best = self.best if is_wrong else result
        if out_of_budget:
            raise _Finished(self.best)
        return [result.score for result in results]

    def _is_admissible(self, result: GoalFunctionResult) -> bool:
        return self.limits.violations(self.original.texts, [result.attacked_text.texts]) == [None]


class DecoySearch(CombiningSearch):
    """Climbs from the clean text, then from texts whose least telling words are misspelt to draw the masks."""

    _MASKED_SHARE = 0.2
    _RESTARTS = 3

    def __init__(self, limits: Limits, corpus: Corpus) -> None:
        super().__init__(limits)
        self._counts = corpus.word_counts

    def explore(self, moves: list[Move]) -> None:
        alone = dict(zip(moves, self.scores([dict([move]) for move in moves]), strict=True))
        ranked = sorted(moves, key=lambda move: -alone[move])
        self._climb(dict(ranked[:1]), ranked)
        decoys = self._decoys(ranked, alone)
        most = min(self.allowance - 1, share_of(self._MASKED_SHARE, self.original.num_words) + 1, len(decoys))
        for count in range(most, max(0, most - 3), -1):
            self._climb(dict(decoys[:count]), ranked)
        first_moves = list({index: (index, word) for index, word in reversed(ranked)}.values())
        for move in sorted(first_moves, key=lambda move: -alone[move])[1 : 1 + self._RESTARTS]:
            self._climb(dict([move]), ranked)

    def _decoys(self, ranked: Sequence[Move], alone: dict[Move, float]) -> list[Move]:
        """Unseen spellings of the commonest words, which were not being masked and matter least."""
        unseen = {index: word for index, word in reversed(ranked) if not self._counts[word.lower()]}
        words = self.original.words
        return sorted(unseen.items(), key=lambda move: (-self._counts[words[move[0]].lower()], -alone[move]))

    def _climb(self, edits: Edits, moves: list[Move]) -> None:
        """The best move is taken even if it gains nothing, as a decoy pays off only later."""
        while len(edits) < self.allowance and (moves := [move for move in moves if move[0] not in edits]):
            scores = self.scores([ChainMap(dict([move]), edits) for move in moves])
            moves = [move for _, move in sorted(zip(scores, moves, strict=True), key=lambda pair: -pair[0])]
            edits = edits | dict(moves[:1])
            moves = moves[: max(len(moves) // 2, self.original.num_words)]


class LabelSearch(CombiningSearch):
    """Changes many words until the label flips, then takes changes back while it stays flipped."""

    _BATCH = 16
    _PATIENCE = 4
    _STARTS = 60

    def explore(self, moves: list[Move]) -> None:
        self._options: dict[int, list[str]] = defaultdict(list)
        for index, word in moves:
            self._options[index].append(word)
        indices = sorted(self._options)
        for _ in range(self._STARTS):
            sizes = [random.randint(min(self.allowance, len(indices)), len(indices)) for _ in range(self._BATCH)]
            flipped = self._flipping([self._drawn(random.sample(indices, size)) for size in sizes])
            if flipped:
                self._shrink(min(flipped, key=len))

    def _drawn(self, indices: Iterable[int]) -> Edits:
        return {index: random.choice(self._options[index]) for index in indices}

    def _flipping(self, candidates: list[Edits]) -> list[Edits]:
        return [edits for edits, score in zip(candidates, self.scores(candidates), strict=True) if score]

    def _shrink(self, edits: Edits) -> None:
        failures = 0
        while failures < self._PATIENCE and len(edits) > 1:
            if failures == 0:
                smaller = [_without(edits, index) for index in edits]
            else:
                rests = [_without(edits, random.choice(sorted(edits))) for _ in range(self._BATCH)]
                smaller = [rest | self._drawn(random.sample(sorted(rest), min(2, len(rest)))) for rest in rests]
            flipped = self._flipping(smaller)
            edits, failures = (random.choice(flipped), 0) if flipped else (edits, failures + 1)


def _move_of(single: Text) -> Move:
    index = min(single.attack_attrs["newly_modified_indices"])
    word = single.words[index]
    single.forget()
    return index, word


def _without(edits: Edits, index: int) -> Edits:
    return {other: word for other, word in edits.items() if other != index}
