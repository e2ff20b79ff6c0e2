"""Neighbours from word vectors or from a table."""

import json
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from advbench.plugin import InputError, read_text


class Neighbours(Protocol):
    """A source of words that may replace a word."""

    def of(self, word: str, count: int, min_cosine: float | None = None) -> list[str]:
        """Return at most `count` neighbours of a lower-case word, nearest first, and none under `min_cosine`."""


class NeighbourTable:
    """Neighbours that were listed beforehand, and so have no cosine."""

    def __init__(self, table: Mapping[str, Sequence[str]]) -> None:
        self._table = {word.strip().lower(): [other.strip() for other in others] for word, others in table.items()}

    def of(self, word: str, count: int, min_cosine: float | None = None) -> list[str]:
        return [other for other in self._table.get(word, ()) if other and other != word][:count]


class WordVectors:
    """Neighbours by the cosine of their vectors."""

    def __init__(self, words: Sequence[str], vectors: NDArray[Any]) -> None:
        self._words = list(words)
        self._rows = {word: row for row, word in enumerate(words)}
        self._vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)
        self._nearest = lru_cache(maxsize=20_000)(self._search)

    def of(self, word: str, count: int, min_cosine: float | None = None) -> list[str]:
        nearest = self._nearest(word, count) if word in self._rows else []
        return [other for other, cosine in nearest if min_cosine is None or cosine >= min_cosine]

    def _search(self, word: str, count: int) -> list[tuple[str, float]]:
        cosines = self._vectors @ self._vectors[self._rows[word]]
        best = np.argsort(-cosines, kind="stable")[: count + 1]
        return [(self._words[row], float(cosines[row])) for row in best if self._words[row] != word][:count]


def read_neighbours(path: Path) -> Neighbours:
    """Return the neighbours in a file: a JSON table, or else a word and its vector on each line."""
    text = read_text(path)
    return _parse_table(text, path) if path.name.lower().endswith((".json", ".json.gz")) else _parse_vectors(text, path)


def _parse_table(text: str, path: Path) -> NeighbourTable:
    try:
        table = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, row {error.lineno} is not JSON ({error.msg}). Mend that row.") from None
    lists = list(table.values()) if isinstance(table, dict) else []
    if not lists or not all(isinstance(words, list) and all(isinstance(w, str) for w in words) for words in lists):
        raise InputError(f'{path} is no table of neighbours. Write it as {{"good": ["fine", "nice"], ...}}.')
    return NeighbourTable(table)


def _parse_vectors(text: str, path: Path) -> WordVectors:
    words: list[str] = []
    vectors: list[NDArray[np.float32]] = []
    for number, line in enumerate(text.splitlines(), start=1):
        word, *values = line.split() or [""]
        is_word2vec_header = not words and len(values) == 1 and word.isdigit()
        if not word or is_word2vec_header:
            continue
        try:
            vector = np.array(values, dtype=np.float32)
        except ValueError:
            vector = np.empty(0, dtype=np.float32)
        if not len(vector) or not np.isfinite(vector).all() or (vectors and len(vector) != len(vectors[0])):
            raise InputError(f"{path}, row {number} is no word vector. Give each row a word and equally many numbers.")
        words.append(word)
        vectors.append(vector)
    if not words:
        raise InputError(f"{path} is empty. Give word vectors, or a .json table of neighbours.")
    return WordVectors(words, np.stack(vectors))
