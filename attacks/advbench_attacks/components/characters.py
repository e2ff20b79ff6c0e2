"""Charmer's search: find the places where a space hurts most, then try every character there."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from textattack.goal_function_results import GoalFunctionResult
from textattack.search_methods import SearchMethod
from textattack.transformations import Transformation

from advbench.plugin import Texts
from advbench_attacks.components.goal import has_succeeded
from advbench_attacks.components.long_texts import require_listable
from advbench_attacks.components.text import Spliced, Text


class Slot(NamedTuple):
    """A character, or the gap before one if `start` equals `end`."""

    field: int
    start: int
    end: int


class CharacterEdits(Transformation):
    """Inserts, replaces or deletes one character, with the characters of `alphabet`."""

    def __init__(self, alphabet: Sequence[str]) -> None:
        self.alphabet = ["", *alphabet]

    def _get_transformations(self, current_text: Text, indices_to_modify: Iterable[int]) -> list[Text]:
        return self.rewrite(current_text, self.slots(current_text, current_text))

    def slots(self, text: Text, original: Text) -> list[Slot]:
        """Return the slots of `text` that may be edited, which the words of `original` decide."""
        slots = []
        for field, content in enumerate(text.texts):
            places = [place for place in original.places if place.field == field]
            editable = [place.end for place in places if place.editable]
            if editable or (not places and len(text.texts) == 1):
                length = len(content) if len(editable) == len(places) else min(editable[-1], len(content))
                slots += [Slot(field, half // 2, (half + 1) // 2) for half in range(2 * length + 1)]
        return slots

    def probes(self, text: Text, slots: Iterable[Slot]) -> list[Text]:
        """Return the text with a space in each slot, or without the space that the slot holds."""
        texts = text.texts
        return [Spliced(texts, (*slot, "" if _content(texts, slot) == " " else " ")) for slot in slots]

    def rewrite(self, text: Text, slots: Iterable[Slot]) -> list[Text]:
        """Return every other text that a character of the alphabet, or none, makes in one of the slots."""
        texts = text.texts
        changes = ((*slot, new) for slot in slots for new in self.alphabet if new != _content(texts, slot))
        return list(dict.fromkeys(Spliced(texts, change) for change in changes))


def _content(texts: Texts, slot: Slot) -> str:
    return texts[slot.field][slot.start : slot.end]


class CharacterSearch(SearchMethod):
    """Makes the most harmful edit among the most sensitive `slots` places, in each of `rounds` rounds."""

    is_black_box = True

    def __init__(self, edits: CharacterEdits, rounds: int, slots: int) -> None:
        self._edits = edits
        self._rounds = rounds
        self._slots = slots

    def perform_search(self, initial_result: GoalFunctionResult) -> GoalFunctionResult:
        """Return the first success, or else the best result of the last round."""
        require_listable(initial_result.attacked_text)
        best = initial_result
        for _ in range(self._rounds):
            text = best.attacked_text
            slots = self._edits.slots(text, initial_result.attacked_text)
            order = self._get_index_order(text, slots)
            results, _ = self.get_goal_results(self._edits.rewrite(text, [slots[i] for i in order[: self._slots]]))
            results.sort(key=lambda result: -result.score)
            if success := next(filter(has_succeeded, results), None):
                return success
            best = next((result for result in results if result.output == result.ground_truth_output), best)
        return best

    def _get_index_order(self, text: Text, slots: Sequence[Slot]) -> list[int]:
        """Named as in TextAttack's searches, since that is how probes are told from candidates."""
        probes, _ = self.get_goal_results(self._edits.probes(text, slots))
        return sorted(range(len(probes)), key=lambda index: -probes[index].score)
