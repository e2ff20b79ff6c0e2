"""English words' lemmas and forms, from lemminflect's tables."""

from collections.abc import Iterator
from functools import lru_cache

_INFLECTED_FORMS = {
    "NOUN": ("NNS",),
    "VERB": ("VBZ", "VBG", "VBD", "VBN"),
    "ADJ": ("JJR", "JJS"),
    "ADV": ("RBR", "RBS"),
}

Reading = tuple[str, str, str | None]
"""A lemma, its part of speech, and the form that turns it into the word (None for the lemma itself)."""


def readings(word: str) -> Iterator[Reading]:
    """Yield each reading of `word`, by part of speech. Where it is no inflected form, it is its own lemma."""
    import lemminflect

    known = lemminflect.getAllLemmas(word)
    for part, forms in _INFLECTED_FORMS.items():
        inflected: list[Reading] = [
            (lemma, part, form)
            for lemma in known.get(part, ())
            for form in forms
            if lemma != word and word in _spellings(lemma, part, form)
        ]
        yield from inflected or [(word, part, None)]


def inflect(lemma: str, part: str, form: str | None) -> str | None:
    """Return `lemma`, of the part of speech `part`, in the usual spelling of `form`. None if it has no such form."""
    return lemma if form is None else next(iter(_spellings(lemma, part, form)), None)


@lru_cache(maxsize=100_000)
def _spellings(lemma: str, part: str, form: str) -> tuple[str, ...]:
    import lemminflect

    forms = lemminflect.getAllInflections(lemma, part)
    # A regular verb's participle is listed only as its past tense.
    return tuple(forms.get(form) or (forms.get("VBD", ()) if form == "VBN" else ()))
