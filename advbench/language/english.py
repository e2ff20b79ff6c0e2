"""What a swap of English words must respect."""

from functools import lru_cache

import regex

from advbench.core.words import lower_case_words
from advbench.language.lexicon import canonical, english_words
from advbench.language.neutral import ENGLISH, LANGUAGES
from advbench_runtime.stopwords import NEGATIONS, STOPWORDS

_CLASSES = {
    "negations": "never none neither nothing nobody nowhere without hardly barely scarcely seldom rarely non",
    "numbers": (
        "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
        "seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred thousand million "
        "billion trillion dozen half halves quarter twice thrice double triple first second third fourth fifth sixth "
        "seventh eighth ninth tenth eleventh twelfth twentieth hundredth"
    ),
    "units, without which a number is another": (
        "minute hour day week month year decade century inch mile meter metre pound dollar cent percent"
    ),
    "modal verbs": "may might must ought",
}
_FIXED = (
    STOPWORDS | NEGATIONS | {word + end for words in _CLASSES.values() for word in words.split() for end in ("", "s")}
)
_FOREIGN = {word for language in LANGUAGES if language is not ENGLISH for word in language.fillers} - STOPWORDS
_MIN_KNOWN_SHARE = 0.6
_VOWEL_SOUND = regex.compile(r"(?!eu|ewe|on[ec]e?$|uni(?![mn]|de)|u[bkrstv][aeiou])[aeiou]|h(our|onest|onou?r|eir)")
_SENTENCE_START = regex.compile(r"(?:^|[.!?:\n\"“])[\W_]*$", regex.REVERSE)


def is_fixed(word: str) -> bool:
    """Return whether `word` is a function word, a negation or a number, so that no other word means the same."""
    return word in _FIXED


@lru_cache(maxsize=256)
def is_english(text: str) -> bool:
    """Return whether most words of `text` are English, and its function words not mostly another language's."""
    words = [canonical(part) for word in lower_case_words(text) for part in word.split("-") if part[:1].isalpha()]
    known = sum(word in STOPWORDS or word.removesuffix("'s") in english_words() for word in words)
    # The shortest function words are shared by many languages.
    ours = sum(1 if len(word) > 2 else 0.5 for word in words if word in STOPWORDS)
    return known > _MIN_KNOWN_SHARE * len(words) and sum(word in _FOREIGN for word in words) <= ours


def article_for(word: str) -> str:
    """Return "a" or "an", whichever goes before `word`."""
    return "an" if _VOWEL_SOUND.match(word) else "a"


def is_name(before: str, word: str, after: str) -> bool:
    """Return whether `word`, between the texts `before` and `after`, is a name.

    A capital marks one, unless the whole text is in capitals or the word only has it to start a sentence.
    """
    from textblob.en import lexicon

    if word.islower() or (before + word + after).isupper():
        return False
    if not word.istitle() or not _SENTENCE_START.search(before):
        return True
    return str(lexicon.get(word)).startswith("NNP") or bool(regex.match(r" (?!I\b)\p{Lu}", after))
