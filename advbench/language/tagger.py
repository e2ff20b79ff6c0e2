"""Coarse parts of speech from TextBlob's pattern tagger, which looks at the word and not at its context."""

from functools import lru_cache

_COARSE = {"NN": "NOUN", "VB": "VERB", "MD": "VERB", "JJ": "ADJ", "RB": "ADV"}


@lru_cache(maxsize=100_000)
def part_of_speech(word: str) -> str:
    """Return the usual part of speech of `word`: NOUN, VERB, ADJ, ADV, or else its Penn Treebank tag."""
    from textblob.en import parser

    tag: str = parser.find_tags([word.lower()])[0][1]
    return _COARSE.get(tag[:2], tag)
