"""What the language model is asked, and how its replies are read.

The prompts are our own, and not the DDM paper's.
"""

from collections.abc import Sequence

from advbench.plugin import Texts, Unit, lower_case_words, splice
from advbench_defenses.masking import mask_count, plain_words

MASK = "[MASK]"
Chat = tuple[tuple[str, str], ...]
"""Turns of a role and its words."""


def _shown(texts: Texts) -> str:
    return f"Text: {texts[0]}" if len(texts) == 1 else f"First text: {texts[0]}\nSecond text: {texts[1]}"


def with_leading_masks(texts: Texts, b_m: float) -> Texts:
    """Return an input with masks before it, as many as the share `b_m` of its words."""
    return (f"{MASK} " * mask_count(b_m, len(plain_words(texts))) + texts[0], *texts[1:])


def classification_chat(labels: Sequence[str], exemplars: Sequence[tuple[Texts, int]], texts: Texts) -> Chat:
    """Return the chat that shows the `exemplars`, and asks which of the `labels` an input has."""
    question = f"\nWhich class is it: {' or '.join(labels)}?"
    turns = [("system", f"You sort texts into classes. Reply with the class alone. {MASK} marks a hidden word.")]
    for shown, label in exemplars:
        turns += [("user", _shown(shown) + question), ("assistant", labels[label])]
    return (*turns, ("user", _shown(texts) + question))


def parse_label(reply: str, labels: Sequence[str]) -> int | None:
    """Return the class that the reply is, or starts with and alone names, or None. "not positive" names none."""
    words = lower_case_words(reply.replace("_", " ").strip(" \n\"'`*"))
    spelt = [lower_case_words(label.replace("_", " ")) for label in labels]
    starts = [index for index, label in enumerate(spelt) if words[: len(label)] == label]
    if not starts:
        return None
    found = max(starts, key=lambda index: len(spelt[index]))
    rest = f" {' '.join(words[len(spelt[found]) :])} "
    return None if any(f" {' '.join(label)} " in rest for label in spelt if label != spelt[found]) else found


def detection_chat(exemplars: Sequence[Texts], texts: Texts, b_m: float) -> Chat:
    """Return the chat that asks which words of an input were tampered with, as many as the share `b_m`.

    The worked examples are training texts whose longest words we misspell.
    """
    turns = [("system", "Someone may have misspelt or swapped words to mislead you. Reply with a list of words alone.")]
    for clean in exemplars:
        words = plain_words(clean)
        longest = sorted(sorted(words, key=lambda w: -len(w.key))[: mask_count(b_m, len(words))], key=lambda w: w.place)
        typos = [(*word.place, word.key[0] + word.key[2:3] + word.key[1:2] + word.key[3:]) for word in longest]
        turns += [_detection_question(splice(clean, typos), b_m), ("assistant", ", ".join(typo[3] for typo in typos))]
    return (*turns, _detection_question(texts, b_m))


def _detection_question(texts: Texts, b_m: float) -> tuple[str, str]:
    count = mask_count(b_m, len(plain_words(texts)))
    return "user", f"{_shown(texts)}\nCopy out the {count} words that were most likely tampered with."


def parse_suspects(reply: str, words: Sequence[Unit], count: int) -> list[int] | None:
    """Return the indices of the first `count` listed words, or None if the reply lists none of `words`."""
    named = [item.strip(" \t\"'`*.-") for item in reply.lower().replace("\n", ",").split(",")]
    found = [index for name in dict.fromkeys(named) for index, word in enumerate(words) if name and word.key == name]
    return found[:count] or None
