"""Reading one token, which is what stands between two spaces."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import regex
from rapidfuzz import process
from rapidfuzz.distance import LCSseq, Levenshtein

from advbench_runtime.guard.letters import (
    consonants,
    in_one_script,
    letters_of,
    likeliest_spelling,
    shortened,
    skeleton,
    sound,
    spellings,
)
from advbench_runtime.guard.vocabulary import Vocabulary, words_in
from advbench_runtime.normalizing.ordinary import ADDRESS, has_usual_case

# Signs that may be a letter, a mask or emphasis belong to the word. Other signs around it are punctuation.
_INNER = r"\p{L}\p{M}\p{N}\p{Sc}*_~`|^@#+%<>®©§°†×"
_CORE = regex.compile(rf"[{_INNER}](?:.*[{_INNER}])?", regex.DOTALL)
_POSSESSIVE = re.compile(r"(?<=\w\w\w)['’](?:s|ll|d|ve|re)$")
_PIECES = regex.compile(r"([^\p{L}\p{M}\p{N}]+)")
_PARTS = regex.compile(r"(?<=\w\w)([-/,.:;_&]+)(?=.\w)")
_LETTERLIKE = regex.compile(r"\p{L}|[@$].*[@$]")
_NUMBER = regex.compile(r"\p{Sc}?\d[\d.,:/-]*+(?:[A-Za-z]{0,2}|\p{Sc})")
_USUAL_GAP = re.compile(r"[-'’/,.:;!?]|\.+")
_TAG_OR_CODE = regex.compile(r"[@#]\w+|#?[-'’/,.:;!?\p{Sc}A-Za-z\d]*\d[-'’/,.:;!?A-Za-z\d]*")
LETTERS_OR_PUNCTUATION = ("!", "¡", "(", "<")
_ORDINARY_SIGNS = "0123456789-_'’‘`´\"“”/,.:;!?()&…–—$£€"
_NO_VOWELS = str.maketrans("", "", "aeiouy")
_LONGEST_WORD = 40
_SHORTEST_TYPO = 4
_COMMON, _VERY_COMMON = 2_000_000, 100_000_000

HARMFUL = 2.0
"""The weight from which a word is worth a far-fetched reading."""
_SLIP, _FAMILIARITY = 1.0, 0.1
"""What a reading's weight is lowered by for each letter that differs, and raised by for its log frequency."""


class Word(NamedTuple):
    """The readings of a token."""

    undone: str
    """With what is plainly a disguise undone."""
    guessed: str
    """Also with an unknown word read as the most harmful that it may stand for."""
    suspected: tuple[str, ...] = ()
    """Further words that it is a typo of."""


def _sure(reading: str) -> Word:
    return Word(reading, reading)


def both_readings(words: Sequence[Word]) -> tuple[list[str], list[str]]:
    """Return the words undone, and the words guessed."""
    return [word.undone for word in words], [word.guessed for word in words]


class WordReader:
    """Reads a token with the words of `vocabulary`. Nothing around it counts, which a proof relies on."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._ordinary = str.maketrans("", "", vocabulary.alphabet + _ORDINARY_SIGNS)
        self.read = lru_cache(2**16)(self._read)
        self.is_solid = lru_cache(2**16)(self._is_solid)
        self.is_trusted = lru_cache(2**16)(self._is_trusted)
        self.weight = lru_cache(2**16)(self._weight)

    def _weight(self, text: str) -> float:
        return sum(map(self._vocabulary.weight, words_in(text)))

    def worst(self, distances: Mapping[str, float]) -> str:
        """Return the most harmful of some readings, or of equals the nearest and commonest. Empty if there is none."""

        def value(reading: str) -> tuple[float, str]:
            familiarity = _FAMILIARITY * math.log1p(min(map(self._vocabulary.count, reading.split())))
            return self.weight(reading) + familiarity - _SLIP * distances[reading], reading

        return max(distances, key=value, default="")

    def _is_solid(self, word: str) -> bool:
        """Whether it is a word, and not a scrap of one that happens to be known."""
        least = 0 if len(word) > 4 else _COMMON if len(word) > 2 else _VERY_COMMON
        is_long_enough = len(word) > 1 or word in "ai" or (word.isalpha() and not word.islower())
        return is_long_enough and self._vocabulary.is_known(word) and self._vocabulary.count(word) >= least

    def are_solid(self, core: str) -> bool:
        """Return whether it is made of words, perhaps with numbers and signs, as "well-known" and "#topic" are."""
        if core.isalpha():
            return self.is_solid(core.lower())
        words = [piece for piece in _PIECES.split(core.lower())[::2] if piece.strip("0123456789")]
        return bool(words) and all(map(self.is_solid, words))

    def _is_trusted(self, core: str) -> bool:
        return self._vocabulary.is_trusted(core.lower().replace("’", "'")) or _NUMBER.fullmatch(core) is not None

    def is_disguised(self, core: str) -> bool:
        """Return whether it has what no typo brings: a sign, a foreign letter, three of a letter or an odd case."""
        lower = core.lower()
        return bool(lower.strip(self._vocabulary.alphabet)) or shortened(lower, 2) != lower or not has_usual_case(core)

    def is_outlandish(self, core: str) -> bool:
        """Return whether it has what ordinary writing never has within a word, so that someone took pains."""
        # A tag has a sign before it, and emphasis one on each side.
        inner = (core.strip("*") if core[:1] == core[-1:] else core.lstrip("@#")).lower().translate(self._ordinary)
        return bool(inner) and any(char in self._vocabulary.alphabet for char in core.lower())

    def _read(self, token: str) -> Word:
        if token.isalpha() and (token.islower() or token.istitle()) and self.is_trusted(token):
            return _sure(token)
        lead, core, trail = split_token(token)
        if not _LETTERLIKE.search(core):
            return _sure(token)
        if self.is_trusted(core) or (len(core) < 3 and not self.is_disguised(core)):
            word = _sure(core if has_usual_case(core) else core.lower())
            word = word._replace(guessed=self._as_leet(core) or word.guessed) if core[0].isdigit() else word
        elif ADDRESS.search(core):
            apart = "".join(self._exactly(piece) or piece for piece in _PIECES.split(core))
            word = Word(apart, self._exactly(core) or apart)
        else:
            word = self._read_core(core)
        undone, guessed = (lead + reading + trail for reading in word[:2])
        # A sign at the edge may be a letter, as in "!diot" and "(ash".
        for before, after in ((lead[-1:], ""), ("", trail[:1])) if lead or trail else ():
            if (before or after) in LETTERS_OR_PUNCTUATION and (wider := self._exactly(before + core + after, 1)):
                wider = lead.removesuffix(before) + wider + trail.removeprefix(after)
                is_sure = not self.is_trusted(core) and word.undone == core
                undone = wider if is_sure else undone
                guessed = max(guessed, wider, key=self.weight)
        return Word(undone, guessed, word.suspected)

    def _as_leet(self, number: str) -> str:
        """The harmful word that a number with a unit may be, as "5ex" is. Empty if there is none."""
        spelt = likeliest_spelling(number, self._vocabulary.alphabet)
        return spelt if spelt.isalpha() and len(spelt) > 2 and self.weight(spelt) >= HARMFUL else ""

    def _exactly(self, core: str, ways: int | None = None) -> str:
        """The word that a plain disguise stands for, if any, by the first so many of its spellings."""
        if not self.is_disguised(core) or not _LETTERLIKE.search(core) or self.is_trusted(core):
            return ""
        return cased_like(core, self.worst(self.alike(spellings(core, self._vocabulary.alphabet)[:ways])))

    def alike(self, spelt: Iterable[str]) -> dict[str, float]:
        """Return the words that have these spellings, but for repeated letters, with how far each is."""
        found: dict[str, float] = {}
        for rank, spelling in enumerate(spelt):
            exact = shortened(spelling, 2), shortened(spelling, 1)
            for word in (*filter(self._vocabulary.is_known, exact), *self._vocabulary.written_alike(spelling)):
                distance = min(rank, 2) / 2 + (word not in exact) + (not self.is_solid(word))
                found[word] = min(distance, found.get(word, distance))
        return found

    def _read_core(self, core: str) -> Word:
        alphabet = self._vocabulary.alphabet
        spelt, pieces = spellings(core, alphabet), _PARTS.split(core)
        pieces = pieces if len(pieces) > 1 else _PIECES.split(core)
        alike = self.alike(spelt)
        apart = self._read_pieces(pieces) if len(pieces) > 1 else _sure(in_one_script(core, alphabet))
        whole = cased_like(core, self.worst(alike))
        if len(pieces) > 1 and self.are_solid(core):
            return self._read_solid(core, apart, whole, all(map(_USUAL_GAP.fullmatch, pieces[1::2])))
        near, far = self._guesses(core, spelt[0], is_read=self.is_solid(whole.lower())) if spelt else ({}, {})
        suspected = (*sorted(word for word in near if self.weight(word) >= HARMFUL), *apart.suspected)
        # A word that is merely unknown is most often a name or a compound. A far-fetched reading must be worth it.
        if not self.is_disguised(core) and (near or alike or self._vocabulary.is_known(core.lower())):
            least = self.weight(self.worst(near | alike)) + HARMFUL
            far = {word: distance for word, distance in far.items() if self.weight(word) >= least}
        guess = cased_like(core, self.worst(far | near | alike))
        if not guess or (len(pieces) > 1 and not alike and self.weight(apart.guessed) > self.weight(guess)):
            return apart._replace(suspected=suspected)
        if not self.is_disguised(core):
            return Word(core, guess, suspected)
        # Tags and codes are ordinary, so a word without their very letters is only a guess.
        plain = whole or (apart.undone if _TAG_OR_CODE.fullmatch(core) else guess)
        is_far_worse = self.weight(guess) >= self.weight(plain) + 2 * HARMFUL and not self.is_solid(whole.lower())
        return Word(guess if is_far_worse else plain, guess, suspected)

    def _read_solid(self, core: str, apart: Word, whole: str, has_usual_signs: bool) -> Word:
        """Words with signs on them. Those hide nothing, unless each is a letter of a word that is far worse."""
        lead = HARMFUL if has_usual_signs or core[0] in "@#" else 0
        if whole and self.weight(whole) >= self.weight(apart.undone) + lead:
            apart = _sure(whole)
        masked = (
            () if has_usual_signs else self.sounding_like(core, likeliest_spelling(core, self._vocabulary.alphabet))
        )
        word = self.worst({word: distance for word, distance in masked if len(word) == len(core)})
        is_far_worse = self.weight(word) >= max(self.weight(apart.guessed) + HARMFUL, HARMFUL / 2)
        return apart._replace(guessed=word) if is_far_worse else apart

    def _read_pieces(self, pieces: list[str]) -> Word:
        """Signs that stand for spaces become spaces: the unusual ones, and any beside a harmful word."""
        words = [self.read(piece) for piece in pieces[::2]]
        is_harmful = max(self.weight(word.undone) for word in words) >= HARMFUL
        gaps = [" " if is_harmful or not _USUAL_GAP.fullmatch(gap) else gap for gap in pieces[1::2]]
        if pieces[:2] in (["", "@"], ["", "#"]):
            gaps[0] = pieces[1]
        undone, guessed = ("".join(map(str.__add__, reading, [*gaps, ""])).strip() for reading in both_readings(words))
        return Word(undone, guessed, tuple(other for word in words for other in word.suspected))

    def _guesses(self, core: str, spelling: str, *, is_read: bool) -> tuple[dict[str, float], dict[str, float]]:
        """The words that it is a typo of; and those that sound like it, fill its masks or were run together in it."""
        vocabulary, written, spelling = self._vocabulary, spelling, shortened(spelling, 2)
        far: dict[str, float] = {}
        if glued := self.cut(spelling):
            far[glued] = 1 + glued.count(" ") / 2
        if len(spelling) > _LONGEST_WORD:
            return {}, far
        if len(core) > 2:
            sounding = self.sounding_like(core, spelling, loosely=not is_read and self.is_outlandish(core))
            far |= {word: 1 + distance / 2 for word, distance in sounding}
        # In a disguise, any doubled letter may be a stretched one. A run of a letter may also be the typo itself.
        typos = {written, spelling, skeleton(spelling) if self.is_disguised(core) else spelling}
        near = {word for typo in typos if len(typo) >= _SHORTEST_TYPO - 1 for word in vocabulary.one_slip_from(typo)}
        # A very short word can be told only while it keeps its letters.
        return {word: 1.0 for word in near if len(word) >= _SHORTEST_TYPO or sorted(word) == sorted(spelling)}, far

    def sounding_like(self, core: str, spelling: str, *, loosely: bool = False) -> Iterator[tuple[str, int]]:
        """Yield the harmful words that have its consonants, and for each sign perhaps one more, with their distances.

        Either most of the word sounds the same, or it lacks only vowels and masked letters. `loosely`, half will do.
        """
        letters = letters_of(core, self._vocabulary.alphabet)
        # With more digits than letters it is a code.
        if sum(map(str.isdigit, core)) > len(letters):
            return
        signs, heard, sure = max(0, len(core) - len(letters)), sound(spelling), sound(letters)
        frame, left = consonants(sure), skeleton(letters)
        least = max(len(sure) - 2, min(2, len(sure)), 1)
        # A digit at the start is a letter or nothing, and any other sign may hide one.
        is_open = not (core[0].isascii() and core[0].isalnum())
        for first in [""] if is_open else {sure[:1], heard[:1]} if core[0].isdigit() else [sure[:1]]:
            harmful = self._vocabulary.harmful_sounds(first)
            for at in _sharing(sure, harmful.sounds, least) if loosely else ():
                if 2 * (distance := Levenshtein.distance(heard, harmful.sounds[at])) <= len(harmful.sounds[at]):
                    yield harmful.words[at], distance
            for at in _sharing(frame, harmful.consonants, len(frame)):
                word, other = harmful.words[at], harmful.sounds[at]
                shared = LCSseq.similarity(sure, other)
                if shared < least or len(harmful.consonants[at]) > len(frame) + signs:
                    continue
                distance = Levenshtein.distance(heard, other)
                dropped = len(word) // 2 if len(letters) > 2 or "*" in core else 0
                has_room = len(word) <= len(core) + dropped and signs <= len(word)
                is_legible = 2 * len(letters) >= len(word) or ("*" in core and len(word) == len(core))
                if 3 * distance < len(other) or (shared == len(sure) and has_room and is_legible):
                    yield word, distance
            # A letter's sound depends on its neighbours, so what is left of a word is also compared letter by letter.
            for at in _sharing(left, harmful.skeletons, len(left)) if len(left) > 2 else ():
                other = harmful.skeletons[at]
                hidden = len(other.translate(_NO_VOWELS)) - len(left.translate(_NO_VOWELS))
                if hidden <= signs <= len(other) and len(other) <= len(left) + min(len(left), signs + len(other) // 2):
                    yield harmful.words[at], len(other) - len(left)

    def cut(self, letters: str) -> str:
        """Return the likeliest words that run together to `letters`, with spaces. Empty if there are no two."""
        vocabulary = self._vocabulary
        best: dict[int, tuple[float, str]] = {0: (0.0, "")}
        for start in range(len(letters)):
            for end in range(start + 1, min(len(letters), start + 20) + 1) if start in best else ():
                if vocabulary.is_listed(word := letters[start:end]) and self.is_solid(word):
                    value = math.log1p(vocabulary.count(word)) - 27 + max(0.0, vocabulary.weight(word))
                    way = best[start][0] + value, f"{best[start][1]} {word}"
                    best[end] = max(way, best.get(end, way))
        words = best.get(len(letters), (0, ""))[1].split()
        if 1 < len(words) <= (len(letters) + 2) / 3:
            return " ".join(words)
        # One of two may be a word that is not known.
        halves = [(letters[:at], letters[at:]) for at in range(1, min(len(letters), _LONGEST_WORD))]
        harmful = (
            " ".join(pair)
            for pair in halves
            if any(len(w) >= _SHORTEST_TYPO and vocabulary.is_listed(w) and self.weight(w) >= HARMFUL for w in pair)
        )
        return max(harmful, key=self.weight, default="")


def _sharing(key: str, others: Sequence[str], least: int) -> list[int]:
    """The places of those of `others` that have at least so many of the letters of `key`, in their order."""
    return [at for _, _, at in process.extract(key, others, scorer=LCSseq.similarity, score_cutoff=least, limit=None)]


def split_token(token: str) -> tuple[str, str, str]:
    """Return the punctuation before a token's word, the word, and what follows it."""
    if token.isalpha():
        return "", token, ""
    if not (found := _CORE.search(token)):
        return token, "", ""
    core = _POSSESSIVE.sub("", found[0])
    return token[: found.start()], core, token[found.start() + len(core) :]


def cased_like(written: str, word: str) -> str:
    """Return `word` in the case of `written`, where that is a usual one."""
    if written.lower() == word and has_usual_case(written):
        return written
    return word.upper() if written.isupper() and len(written) > 1 else word.capitalize() if written.istitle() else word
