"""The words that one string may stand for, and what it costs to write each of them so.

Every cost is minus the logarithm of a chance, so that it adds to a word's surprise.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache

import regex

from advbench_runtime.normalizing.alphabets import base_letter
from advbench_runtime.steady.glyphs import HIDDEN, SLIP, Glyphs
from advbench_runtime.steady.spelling import LONGEST_WORD, MOST_DAMAGE, Speller
from advbench_runtime.steady.vocabulary import SHORTEST, SOLID_LENGTH, Vocabulary
from advbench_runtime.stopwords import NEGATIONS

Options = dict[str, float]
"""Readings of a string, each with the cost of writing it so."""

# Of any disguise, and of each unit of its damage.
_TRICK, _DAMAGE = 6, 2.5
TYPO = _TRICK + _DAMAGE * SLIP
"""The cost of a slip of one letter."""
# Of spaces in a word, of each of them, and of damage on top.
_SPACED, _SPACE, _SPACED_AND_DAMAGED = 2, 0.3, 3
# Of a word that nobody has written before, and of each foreign letter in it. A capital marks a name.
_NEW, _FOREIGN, _NAME, _WEIGHT_OF_NOVELTY = 15, 4, -18, 5
# Of a word that only the wider English list has, and of a short one that may be a scrap.
_UNUSUAL, _SCRAP, _SURPRISE_OF_A_SCRAP = 8, 2.5, 17
_SURPRISE_OF_A_TARGET = 10
_TURNS = "but", "too"
_REACH_OF_CONTEXT = 8
_LONG_RUNS, STRETCHED = regex.compile(r"(.)\1{3,}"), regex.compile(r"(.)\1\1")
MASKS = regex.compile(r"[*#_\-.%&?^+~/]")
_CACHED = 2**14


class WordFinder:
    """Finds the words of `vocabulary` that a string may stand for."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self._glyphs = Glyphs(vocabulary.alphabet)
        self.plain = lru_cache(_CACHED)(self._plain)
        self.as_written = lru_cache(_CACHED)(self._as_written)
        self._skips = lru_cache(1)(self._glyphs.skips)
        self._doubt = lru_cache(_CACHED)(self._doubt_of)

    @cached_property
    def _speller(self) -> Speller:
        return Speller(self.vocabulary.likeliest_first, self._glyphs)

    def best(self, options: Options) -> tuple[float, str]:
        """Return the lowest sum of an option's cost and surprise, and that option."""
        surprise = self.vocabulary.surprise
        return min(((cost + surprise(word), word) for word, cost in options.items()), default=(math.inf, ""))

    def likeliest(self, options: Options) -> Options:
        """Return the options that neighbouring words could still make the best, the likeliest first."""
        ranked = sorted((cost + self.vocabulary.surprise(word), word) for word, cost in options.items())
        return {word: options[word] for total, word in ranked if total <= ranked[0][0] + _REACH_OF_CONTEXT}

    def disguised_as(self, written: str, most: int = MOST_DAMAGE) -> Options:
        """Return the words that `written` is a disguise of, at a damage of at most `most`."""
        # Spaces and emoji are left out, so that all ways to space a word are searched for once.
        string = _LONG_RUNS.sub(r"\1\1\1", "".join(map(self.plain, written)))
        # A rare word of the training texts is known only when it is asked for.
        letters = "".join(self._glyphs.of(char).letters[:1] for char in string)
        rare = {letters: HIDDEN} if self.vocabulary.count(letters) and not self.vocabulary.is_listed(letters) else {}
        return self._priced(written, self._speller.spell(string, most) | rare)

    def beginnings(self, text: str, start: int) -> Iterator[tuple[int, Options]]:
        """Yield the end and the options of each word at `start` whose every letter is written as one like it."""
        prefixes, words, skips = {"": 0}, self.vocabulary.alphabetical, self._skips(text)
        for at in range(start, min(len(text), start + 8 * LONGEST_WORD)):
            letters, skip = self._glyphs.of(text[at]).letters, skips[at] if at > start else None
            longer = {} if skip is None or skip > HIDDEN else {old: damage + skip for old, damage in prefixes.items()}
            for prefix, damage in prefixes.items():
                for letter in letters:
                    found = bisect_left(words, new := prefix + letter)
                    if found < len(words) and words[found].startswith(new):
                        cost = damage + HIDDEN * (not self.plain(text[at]).isalpha())
                        longer[new] = min(cost, longer.get(new, cost))
            if not (prefixes := longer):
                return
            ending = (word for word in prefixes if word[-1] in letters and self.vocabulary.is_listed(word))
            if damages := {word: prefixes[word] for word in ending}:
                yield at + 1, self._priced(text[start : at + 1], damages)

    def _plain(self, char: str) -> str:
        """The one letter that a character is, whatever its case, accent and script. Nothing for a space or an emoji."""
        letters = self._glyphs.of(char).letters
        if len(letters) == 1 and (char.isalpha() or base_letter(char).isalpha()):
            return letters
        return char if char.isalpha() or letters or (char.isascii() and not char.isspace()) else ""

    def _as_written(self, run: str) -> Options:
        """A run of letters as itself, and as the words that it is a typo of. So a new word competes too."""
        vocabulary, word = self.vocabulary, run.lower()
        is_name = vocabulary.has_capitals and run[0].isupper()
        if word in vocabulary:
            return {word: self._doubt(word) + _NAME / 2 * is_name * (not vocabulary.is_solid(word))}
        if "'" in word:
            stem, _, ending = run.partition("'")
            whole = ((other, f"{other}'{ending.lower()}", cost) for other, cost in self.as_written(stem).items())
            return {new: cost + vocabulary.surprise(old) - vocabulary.surprise(new) for old, new, cost in whole}
        letters = "".join(self._glyphs.of(char).letters[:1] or char.lower() for char in run)
        if letters in vocabulary:
            return {letters: _TRICK + self._doubt(letters)}
        foreign = sum(char not in vocabulary.alphabet for char in word)
        kept = word if foreign == len(word) or (is_name and foreign == 1) else letters
        if vocabulary.is_listed(word):
            cost = _UNUSUAL + self._doubt(word) + _NAME * is_name * 0.75
        else:
            strangeness = 0 if foreign == len(word) else vocabulary.strangeness(letters)
            novelty = min(_NAME * is_name, -_WEIGHT_OF_NOVELTY * vocabulary.novelty)
            cost = _NEW + strangeness + _FOREIGN * foreign + novelty - vocabulary.surprise(kept)
        sources = sorted(vocabulary.sources(letters) or vocabulary.rare_sources(letters))
        return {kept: cost} | {source: TYPO + self._doubt(source) + self._reluctance(source) for source in sources}

    def _priced(self, written: str, damages: Mapping[str, int]) -> Options:
        lower = written.lower()
        # A long word is what it is. Only a short one may be what a disguise left of another.
        if len(lower) >= SOLID_LENGTH and lower in self.vocabulary:
            return {lower: 0}
        spaces, is_plain = len(written.split()) - 1, written.isascii() and written.isalpha()
        # The attacker chooses the typo, so no kind of typo may speak for a word more than another kind does.
        least = SLIP * (is_plain and not STRETCHED.search(lower))
        # A sign here and there hides a letter as often as it parts two.
        least += HIDDEN * (0 < 2 * len(MASKS.findall(written)) < sum(map(str.isalpha, written)))
        options: Options = {}
        for word, found in damages.items():
            damage = max(found, least)
            cost = _TRICK + _DAMAGE * damage + self._reluctance(word) * (damage > 0)
            cost += (_SPACED + _SPACE * spaces + _SPACED_AND_DAMAGED * (damage > HIDDEN)) * (spaces > 0)
            options[word] = self._doubt(word) + cost * (word != lower)
        return options

    def _doubt_of(self, word: str) -> float:
        """Almost any few letters are a rare word, and endings such as 's make some look like common ones."""
        if len(word) >= SOLID_LENGTH or self.vocabulary.is_solid(word):
            return 0
        return (
            _SCRAP if len(word) >= SHORTEST else max(2 * _SCRAP, _SURPRISE_OF_A_SCRAP - self.vocabulary.surprise(word))
        )

    def _reluctance(self, word: str) -> float:
        """An attacker damages the words that matter, which the commonest seldom do unless they negate."""
        return (
            0
            if word in NEGATIONS or word in _TURNS
            else max(-1.0, (_SURPRISE_OF_A_TARGET - self.vocabulary.surprise(word)) / 2)
        )
