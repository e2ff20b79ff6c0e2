"""The steps in their order, and the choice of a reading for each word by the words around it."""

import re
from collections.abc import Callable, Iterable
from functools import cache, lru_cache, partial
from itertools import accumulate
from typing import NamedTuple

from advbench_runtime.errors import InputError
from advbench_runtime.normalizing.characters import plain_characters
from advbench_runtime.normalizing.effort import Effort
from advbench_runtime.normalizing.lexicon import Lexicon
from advbench_runtime.normalizing.ordinary import ADDRESS, FOREIGN_VOTE, vote_for_english
from advbench_runtime.normalizing.reading import read_token
from advbench_runtime.normalizing.slips import convincing, sign_of
from advbench_runtime.normalizing.spacing import join_halves, join_spaced_letters
from advbench_runtime.privacy import word_digest
from advbench_runtime.windows import Span

_SPACES = re.compile(r"(\s+)")
_BARE_WORD = re.compile(r"[\"'(\[“‘]*([A-Za-z]+)[\"')\]”’.,;:!?]*")
_NEIGHBOURS = 8
"""The words on each side that decide a word's language. They are few, so that foreign padding shields nothing."""
_CACHED, _LONGEST_CACHED = 2**16, 100
_MOST_PASSES = 12


class _Token(NamedTuple):
    anywhere: str
    """Its reading in any language."""
    english: str
    """Its reading among English words."""
    vote: float
    """How much it says that its neighbours are English."""


class Normalizer:
    """`advbench.normalize`, which also knows the words of another language, or jargon. Call it with a text.

    Args:
        words: Words that are left as they are, and that a disguise may stand for.
        digests: Those of further words to leave as they are, from `word_digest`.
        spares: Says which tokens to leave. A token is what stands between two spaces.
        eager: Also undo what may be an honest slip, such as "baaad", wherever it stands.
    """

    def __init__(
        self,
        words: Iterable[str] = (),
        *,
        digests: Iterable[str] = (),
        spares: Callable[[str], bool] | None = None,
        eager: bool = False,
    ) -> None:
        self._digests = frozenset(digests)
        self._spares = spares
        self._eager = eager
        self._lexicon = lexicon = Lexicon(words)
        self._remembered = lru_cache(_CACHED)(self._read)
        self._sign = lru_cache(_CACHED)(partial(sign_of, lexicon=lexicon))

    def __call__(self, text: str) -> str:
        if not isinstance(text, str):
            raise InputError(f"normalize takes one text, and got a {type(text).__name__}. Give it a str at a time.")
        effort = Effort(text)
        known: dict[str, _Token] = {}
        # Undoing one disguise can bare another.
        for _ in range(_MOST_PASSES):
            before, text = text, self._one_pass(text, known, effort)
            if text == before:
                break
        return text

    def unknown_words(self, text: str) -> list[Span]:
        """Return the spans of English `text` whose word the lexicon lacks. Addresses and codes are not words."""
        parts = _SPACES.split(text)
        starts = list(accumulate(map(len, parts), initial=0))[::2]
        english = _in_english([self._readings(token).vote for token in parts[::2]])
        return [
            (start + found.start(1), start + found.end(1))
            for token, start, is_english in zip(parts[::2], starts, english, strict=True)
            if is_english and (found := _BARE_WORD.fullmatch(token)) and not self._knows(found[1].lower())
        ]

    def _knows(self, word: str) -> bool:
        return word in self._lexicon or (bool(self._digests) and word_digest(word) in self._digests)

    def _readings(self, token: str) -> _Token:
        return self._remembered(token) if len(token) <= _LONGEST_CACHED else self._read(token)

    def _read(self, token: str) -> _Token:
        if self._spares and self._spares(token):
            return _Token(token, token, 0.25)
        bare = token.strip(".,;:!?\"'()")
        is_known = bare[1:].islower() and self._knows(bare.lower()) and token[0] not in "!("
        english = token if is_known else read_token(token, self._lexicon, True)
        anywhere = token if english == token else read_token(token, self._lexicon, False)
        if ADDRESS.search(token) or (token[:1] in "@#" and english == token):
            return _Token(anywhere, english, 0.0)
        return _Token(anywhere, english, vote_for_english(bare, english, self._lexicon))

    def _one_pass(self, text: str, known: dict[str, _Token], effort: Effort) -> str:
        effort.scan(text)
        parts = _SPACES.split(join_spaced_letters(plain_characters(text), self._lexicon, effort))
        tokens = parts[::2]
        effort.read(new := set(tokens) - known.keys())
        known |= {token: self._readings(token) for token in new}
        readings = [known[token] for token in tokens]
        halves = join_halves(tokens, self._lexicon)
        if not halves and [reading.english for reading in readings] == tokens:
            return "".join(parts)
        votes = [reading.vote for reading in readings]
        # Half of a word is unknown, but says nothing against English unless it is another language's word.
        for at in (*halves, *(at + 1 for at in halves)):
            votes[at] = votes[at] if votes[at] <= FOREIGN_VOTE else 0.25
        english = _in_english(votes)
        read = [each.english if ours else each.anywhere for each, ours in zip(readings, english, strict=True)]
        signs = {
            at: self._sign(token, read[at], at == 0 or tokens[at - 1][-1:] in ".!?:")
            for at, token in enumerate(tokens)
            if read[at] != token
        }
        joins: set[int] = set()
        for at, sign in halves.items():
            is_spared = self._spares and self._spares(tokens[at])
            if english[at] and not is_spared and at - 1 not in joins and "\n" not in parts[2 * at + 1]:
                joins.add(at)
                signs[at] = sign
                signs.pop(at + 1, None)
        for at in signs if self._eager else convincing(signs, tokens):
            parts[2 * at + (at in joins)] = "" if at in joins else read[at]
        return "".join(parts)


def _in_english(votes: list[float]) -> list[bool]:
    totals = list(accumulate(votes, initial=0.0))
    return [
        totals[min(len(votes), at + _NEIGHBOURS + 1)] > totals[max(0, at - _NEIGHBOURS)] for at in range(len(votes))
    ]


@cache
def _default() -> Normalizer:
    return Normalizer()


def normalize(text: str) -> str:
    """Return `text` with its disguises undone: "fr33 m0ney" becomes "free money". Ordinary text stays as it is."""
    return _default()(text)
