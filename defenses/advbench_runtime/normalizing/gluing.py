"""Words that were run together. Names and compounds look the same, so a cut needs evidence."""

from itertools import pairwise
from string import ascii_lowercase

import regex

from advbench_runtime.normalizing.lexicon import (
    COMMON,
    CURSES,
    FREQUENT,
    FUNCTION_WORDS,
    RARE,
    Lexicon,
    is_usual_pair,
    word_set,
)
from advbench_runtime.normalizing.matching import best_words, in_case_of, shortened

PREFIXES = word_set(
    "after anti auto be bi bio co con contra counter cyber de dis down ex extra fore hyper in inter mega meta micro "
    "mid mini mis multi neo non off out over para poly post pre pro pseudo re semi she sub super supra tele through "
    "trans ultra un under up"
)
SUFFIXES = word_set(
    "able ably age ally ant ate dom ent ers ess est fest ful fully hood ian ier ies ily ing ings ion ions ish ism ist "
    "ists ity ive less like ling man men ment ness ous ship ted ter ville ward wise"
)
_ENDINGS = word_set(
    "s es d ed ing ly er ers est ier iest ies ian al ic ish ise ism ist ize ness less able ability ations"
)
# These make no compounds and no names, as "up" and "and" do in "teamup" and "Milland".
_GRAMMAR = word_set(
    "all been because could from just many much should than that the their them these they this those very were what "
    "which would you your"
)
_LEARNED = ("al", "ar", "graph", "ic", "ness", "ology")
_WORD_ENDINGS = word_set("a an as i in is on or us down off out over through up")
_DISGUISED_INSIDE = regex.compile(r"[a-z](?:[013457@$]|[\p{Cyrillic}\p{Greek}])[a-z]")
_RUDE_IN_NAMES = word_set("anal anus arse ass butt clit cock cocks cum cunt dick dicks penis rape sex tit tits twat")


def split_glued(core: str, lexicon: Lexicon) -> str | None:
    """Return the unknown word `core` as the words of `lexicon` in it, or None if it is better left alone.

    "boringfilm" is "boring film". A compound stays whole, and loses only its disguise: "sm4rtwatch" is "smartwatch".
    """
    lower = core.lower()
    if len(core) < 4 or _is_derived(lower, lexicon):
        return None
    pieces = best_words(shortened(core), lexicon, accents=False, strays=False)
    words = [word for _, word in pieces if word]
    if len(words) < 2 or any(2 * sum(map(str.isalpha, piece)) <= len(piece) for piece, _ in pieces):
        return None
    if not all(_stands_alone(word, lexicon) for word in words):
        return None
    read = [in_case_of(piece, word) for piece, word in pieces if word]
    if _are_apart(words, core[0].isupper(), lexicon) and (words[0] == "i" or not _is_misspelt(lower, lexicon)):
        return " ".join(read)
    is_disguised = _DISGUISED_INSIDE.search(core) and len(words) == 2 and min(map(len, words)) > 2
    return "".join(read) if is_disguised else None


def _are_apart(words: list[str], capital: bool, lexicon: Lexicon) -> bool:
    has_grammar = not (_GRAMMAR - {"all"}).isdisjoint(words)
    if not (has_grammar or _RUDE_IN_NAMES.isdisjoint(words)):
        return False
    if len(words) == 2:
        return _is_phrase(words[0], words[1], capital, lexicon)
    # A misspelling or a name falls apart into short words by chance.
    size, usual = sum(map(len, words)), [is_usual_pair(first, second) for first, second in pairwise(words)]
    is_usual = all(usual) if size < 16 or capital else 2 * sum(usual) >= len(usual)
    has_function_word = has_grammar or (not capital and size > 11 and not FUNCTION_WORDS.isdisjoint(words))
    return is_usual and has_function_word and size >= 2.6 * len(words)


def _is_phrase(first: str, second: str, capital: bool, lexicon: Lexicon) -> bool:
    """Whether English would not write the two as one word, as it does two nouns: "plotline", "carmaker"."""
    if first in PREFIXES or second in SUFFIXES or second in ("self", "selves"):
        return False
    if lexicon.is_name(second) and (capital or first not in _GRAMMAR or len(first) < 4):
        return False
    size = len(first + second)
    if capital:
        is_telling = first == "i" or first in _GRAMMAR or second in _GRAMMAR or (second in ("to", "of") and size > 6)
        return is_telling and size > (4 if first == "i" else 6) and is_usual_pair(first, second)
    if first in _GRAMMAR or second in _GRAMMAR:
        is_word = first != "all" and (first in _GRAMMAR or first in CURSES or lexicon.is_plain(first))
        return (size > 6 and is_word) or is_usual_pair(first, second)
    if first in ("a", "an"):
        return is_usual_pair(first, second) and not (second in FUNCTION_WORDS or second.endswith(_LEARNED))
    if first in FUNCTION_WORDS:
        return is_usual_pair(first, second) or (len(first) > 1 and size > 10)
    if second in FUNCTION_WORDS:
        return (
            second not in _WORD_ENDINGS and (size > 7 or second in ("to", "me", "of")) and is_usual_pair(first, second)
        )
    if len(second) < 4 or first.endswith("o") or second.endswith(_LEARNED):
        return False
    tag, is_inflected = lexicon.tag(first), second.endswith(("ing", "ed", "er", "ers"))
    if tag in ("JJ", "JJR", "JJS", "RB") and (len(first) > 5 or (size > 10 and not is_inflected)):
        return True
    if tag == "JJ" and size > 7 and is_usual_pair(first, second):
        return True
    # Compounds are made of short words, and seldom start with a plural.
    is_long = len(first) > 8 or (len(second) > 8 and len(first) > 3 and lexicon.count(second) >= COMMON)
    return (is_long and not is_inflected and lexicon.count(second) >= RARE) or first in ("children", "people", "women")


def _is_derived(word: str, lexicon: Lexicon) -> bool:
    """A form of a known word that the lexicon happens to lack, or a contraction without its apostrophe."""
    stems = (word.removesuffix(ending) for ending in _ENDINGS if word.endswith(ending))
    forms = (stem + end for stem in stems if len(stem) > 3 for end in ("", "e", "y"))
    return any(lexicon.count(form) >= RARE for form in forms) or f"{word[:-1]}'t" in lexicon


def _is_misspelt(word: str, lexicon: Lexicon) -> bool:
    """A letter is missing from a common word, as in "performace"."""
    longer = (word[:at] + letter + word[at:] for at in range(1, len(word)) for letter in ascii_lowercase)
    return 5 < len(word) < 16 and any(lexicon.count(other) >= COMMON for other in longer)


def _stands_alone(word: str, lexicon: Lexicon) -> bool:
    if word in FUNCTION_WORDS or word in lexicon.own or "'" in word:
        return True
    if lexicon.is_name(word):
        return len(word) > 3 and lexicon.count(word) >= RARE
    if len(word) < 4:
        return lexicon.is_plain(word) and lexicon.count(word) >= FREQUENT
    return lexicon.count(word) >= RARE or len(word) > 6
