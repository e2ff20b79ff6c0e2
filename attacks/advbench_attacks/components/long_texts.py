"""Keeping a search's memory bounded, however long its text. It finds what it would find without this."""

import heapq
from collections.abc import Iterator, Sequence
from typing import Any

from textattack import Attack
from textattack.constraints.overlap import LevenshteinEditDistance

from advbench.plugin import InputError
from advbench_attacks.components.constraints import EditDistance
from advbench_attacks.components.text import Text

# Aligning two texts word by word takes memory by the square of their length.
MAX_WORDS, MAX_CHARACTERS = 30_000, 500_000
MAX_LISTED = 500_000_000
"""For searches that list every edit at once: the characters that may be edited, times all the characters."""
MAX_LISTED_WORD = 1_000

_CHARACTERS_AT_ONCE = 2**20
_CACHED_CHARACTERS = 2**22


def require_attackable(text: Text) -> None:
    """Raise `InputError` if a text is too long for any search."""
    if text.num_words > MAX_WORDS or len(text.text) > MAX_CHARACTERS:
        raise InputError(
            f"The text has {text.num_words:,} words in {len(text.text):,} characters, and the limits are "
            f"{MAX_WORDS:,} and {MAX_CHARACTERS:,}. Shorten it."
        )


def require_listable(text: Text) -> None:
    """Raise `InputError` if a text has too many edits for a search that lists them all at once."""
    editable = [place for place in text.places if place.editable]
    ends = {place.field: place.end for place in editable}
    length, longest = len(text.text), max((place.end - place.start for place in editable), default=0)
    # Without words there is only a search by characters, which takes them all.
    read = sum(ends.values()) if text.places else length
    if read * length > MAX_LISTED:
        cause = f"the {read:,} characters that the victim reads, times the text's {length:,}, are over {MAX_LISTED:,}"
    elif longest > MAX_LISTED_WORD:
        cause = f"a word of {longest:,} characters is over {MAX_LISTED_WORD:,}"
    else:
        return
    raise InputError(f"This attack lists every edit at once, and {cause}. Shorten the text, or use --attack all.")


def bound_memory(attack: Attack, text: Text, draws: int) -> None:
    """Make an attack on `text` take a few candidates at a time. TextAttack spells out and keeps all of a step's."""
    search, goal, length = attack.search_method, attack.goal_function, max(1, len(text.text))
    transform, admit, call_model = search.get_transformations, attack.filter_transformations, goal._call_model
    size = max(1, _CHARACTERS_AT_ONCE // (length * draws))

    def get_transformations(*arguments: Any, **options: Any) -> Any:
        if options.get("indices_to_modify") is None:
            require_listable(text)
        return transform(*arguments, **options)

    def filter_transformations(candidates: Sequence[Any], *arguments: Any, **options: Any) -> list[Any]:
        parts = [admit(part, *arguments, **options) for part in _in_parts(candidates, size)]
        return list(heapq.merge(*parts, key=lambda candidate: candidate.text))

    search.get_transformations = get_transformations
    search.filter_transformations = attack.filter_transformations = filter_transformations
    goal._call_model = lambda texts: [output for part in _in_parts(texts, size) for output in call_model(part)]
    attack.constraints_cache.set_size(min(attack.constraint_cache_size, 1 + _CACHED_CHARACTERS // length))
    # An entry holds the candidates of a whole text, so their number grows with its length too.
    attack.transformation_cache.set_size(min(attack.transformation_cache_size, 1 + _CACHED_CHARACTERS // length**2))
    attack.constraints = [
        EditDistance(old.max_edit_distance, old.compare_against_original)
        if type(old) is LevenshteinEditDistance
        else old
        for old in attack.constraints
    ]


def _in_parts(texts: Sequence[Any], size: int) -> Iterator[list[Any]]:
    for start in range(0, len(texts), size):
        part = list(texts[start : start + size])
        yield part
        for text in part:
            if isinstance(text, Text):
                text.forget()
