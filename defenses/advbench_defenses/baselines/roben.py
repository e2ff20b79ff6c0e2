"""RobEn, robust encodings (Jones et al., 2020)."""

import heapq
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib.metadata import version
from string import ascii_lowercase
from typing import Any, ClassVar

from more_itertools import map_reduce
from pydantic import Field

from advbench.plugin import (
    Classifier,
    ClassifierPredictor,
    CleanedPredictor,
    Defense,
    Encoded,
    Example,
    Need,
    Objective,
    Predictor,
    Statistics,
    Step,
    Texts,
    Tokenizer,
    Tokens,
)
from advbench_runtime.counts import private_counts
from advbench_runtime.english import english_counts
from advbench_runtime.steady.vocabulary import LONGEST, WORDS, Vocabulary

_SHORTEST = 4


class RobEn(Defense):
    """Reads all the words that typos could confuse as one word, so that most typos change nothing."""

    version = 2
    needs: ClassVar[frozenset[Need]] = frozenset({Need.MASK_TOKEN})

    words: int = Field(default=100_000, ge=1)
    """How many of the commonest words are known. Any other string is read as a typo of one, or masked."""
    fidelity: float = Field(default=0.3, ge=0, le=1)
    """The weight of keeping words apart. The rest goes to keeping a word's typos in one cluster."""

    def protocol(self) -> dict[str, Any]:
        return {"tables": {"symspellpy": version("symspellpy")}}

    def statistics(self, train: Sequence[Example], tokenizer: Tokenizer | None) -> Statistics:
        return _statistics(tuple(example.texts for example in train), self.words, self.fidelity)

    def objective(self) -> Objective:
        return OnEncodedTexts(self.words, self.fidelity)

    def predictor(self, classifier: Classifier, statistics: Statistics) -> Predictor:
        return CleanedPredictor(ClassifierPredictor(classifier), Encoder(statistics, classifier.tokenizer))


@dataclass(frozen=True)
class OnEncodedTexts(Objective):
    """Trains on texts in which each word has become its cluster's representative."""

    version: ClassVar[int] = 2

    words: int
    fidelity: float

    def prepare(self, classifier: Classifier, train: Sequence[Example]) -> "Encoder":
        texts = tuple(example.texts for example in train)
        return Encoder(_statistics(texts, self.words, self.fidelity), classifier.tokenizer)

    def inputs(self, classifier: Classifier, encoded: Sequence[Encoded], step: Step) -> list[Tokens]:
        read = classifier.tokenizer.encode([tuple(map(step.tools, text.texts)) for text in encoded])
        return [text.tokens for text in read]


class Encoder:
    """Each word becomes the commonest of its cluster, whatever stands around it."""

    def __init__(self, statistics: Statistics, tokenizer: Tokenizer) -> None:
        self._vocabulary = Vocabulary(statistics)
        self._clusters: dict[str, str] = statistics["clusters"]
        self._mask: str = tokenizer.pretrained.mask_token
        self._encode = lru_cache(2**17)(self._encode_word)

    def __call__(self, text: str) -> str:
        return str(WORDS.sub(lambda word: self._encode(word[0]), text.lower()))

    def _encode_word(self, word: str) -> str:
        if word in self._clusters:
            return self._clusters[word]
        sources = self._vocabulary.sources(word)
        inner = (other for other in sources if len(other) >= _SHORTEST and _edges(other) == _edges(word))
        known = [(self._vocabulary.surprise(other), other) for other in inner if other in self._clusters]
        return self._clusters[min(known)[1]] if known else self._mask


# The objective and the predictor both need the clusters, which take a minute.
@lru_cache(maxsize=2)
def _statistics(texts: tuple[Texts, ...], size: int, fidelity: float) -> Statistics:
    words = [WORDS.findall(" ".join(row).lower()) for row in texts]
    counts: Statistics = {"counts": private_counts(words), "pairs": {}}
    vocabulary = Vocabulary(counts)
    # The clusters are stored, so the training texts' rare words stay out of them.
    known = heapq.nsmallest(size, sorted({*english_counts(), *vocabulary.own_words}), key=vocabulary.surprise)
    chances = {word: math.exp(-vocabulary.surprise(word)) for word in known}
    clusters = {word: word for word in known}
    # A typo keeps the first and the last letter, so no cluster spans two of these groups.
    for group in map_reduce((word for word in known if _SHORTEST <= len(word) <= LONGEST), _edges).values():
        clusters |= cluster({word: chances[word] for word in group}, fidelity)
    return counts | {"clusters": clusters}


def _edges(word: str) -> tuple[str, str]:
    return word[0], word[-1]


def cluster(chances: dict[str, float], fidelity: float) -> dict[str, str]:
    """Return each word's representative, the first of its cluster. `chances` has the commonest words first."""
    words, weights = list(chances), list(chances.values())
    reach = _reach(words)
    reachers: list[set[int]] = [set() for _ in words]
    neighbours: list[set[int]] = [set() for _ in words]
    for word, others in enumerate(reach):
        for other in others:
            reachers[other].add(word)
            if other != word:
                neighbours[word].add(other)
                neighbours[other].add(word)
    members = {word: [word] for word in range(len(words))}
    totals, squares = list(weights), [weight**2 for weight in weights]

    def offer(a: int, b: int) -> tuple[float, int, int, int]:
        # A cluster's one-hot vectors lie at total - squares / total from their centroid, by weighted squares.
        blur = squares[a] / totals[a] + squares[b] / totals[b] - (squares[a] + squares[b]) / (totals[a] + totals[b])
        steadied = math.fsum(weights[word] for word in reachers[a] & reachers[b])
        change = fidelity * blur - (1 - fidelity) * steadied
        return change, min(a, b), max(a, b), len(members[a]) + len(members[b])

    offers = [offer(a, b) for a in members for b in neighbours[a] if a < b]
    heapq.heapify(offers)
    while offers and offers[0][0] < 0:
        _, kept, gone, size = heapq.heappop(offers)
        # An offer is stale once either of its clusters has grown or gone.
        if kept in members and gone in members and size == len(members[kept]) + len(members[gone]):
            members[kept] += members.pop(gone)
            totals[kept], squares[kept] = totals[kept] + totals[gone], squares[kept] + squares[gone]
            reachers[kept] |= reachers[gone]
            neighbours[kept] = (neighbours[kept] | neighbours[gone]) - {kept, gone}
            for other in neighbours[kept]:
                neighbours[other] = neighbours[other] - {gone} | {kept}
                heapq.heappush(offers, offer(kept, other))
    return {words[member]: words[first] for first, group in members.items() for member in group}


def _reach(words: list[str]) -> list[set[int]]:
    """For each word, those that it and its typos are read as: a word is itself, and a typo its commonest source."""
    letters = sorted({*ascii_lowercase, *"".join(words)})
    read_as = {word: index for index, word in enumerate(words)}
    return [{at, *(read_as.setdefault(typo, at) for typo in _typos(word, letters))} for at, word in enumerate(words)]


def _typos(word: str, letters: list[str]) -> Iterator[str]:
    for at in range(1, len(word)):
        head, rest, tail = word[:at], word[at:], word[at + 1 :]
        yield from (head + letter + rest for letter in letters)
        if tail:
            yield head + tail
            yield from (head + letter + tail for letter in letters)
        if len(tail) > 1:
            yield head + tail[0] + rest[0] + tail[1:]
