"""Model calls that are computed once for each distinct input, and can be pooled across concurrent callers."""

from collections.abc import Callable, Hashable, Sequence
from contextvars import ContextVar
from operator import itemgetter
from typing import Any, ClassVar, Generic, Protocol, TypeVar

from cachetools import LRUCache

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

_CACHED_BYTES = 2**26


class Pool(Protocol):
    """Gathers the calls that concurrent searches make into batches."""

    reuses_answers: bool
    """Whether the caller takes a black box's earlier answer to the same text."""

    def answer(self, function: "Batched[Any, Any]", keys: Sequence[Any]) -> list[Any]:
        """Return `function(keys)`, perhaps after waiting for other callers to fill the batch."""


class Batched(Generic[K, V]):
    """A deterministic function from a list of inputs to a list of outputs, behind a cache of bounded bytes.

    Callers write plain sequential code. Under the attack engine a call waits until those of other examples join it.
    """

    pool: ClassVar[ContextVar[Pool | None]] = ContextVar("pool", default=None)
    """An engine sets it to gather the calls of the job that is running."""

    def __init__(self, compute: Callable[[list[K]], Sequence[V]], cache_size: int, *, is_victim: bool = False) -> None:
        self._compute = compute
        self._cache: Any = LRUCache(cache_size, getsizeof=itemgetter(1))
        self.is_victim = is_victim
        self.computed = 0

    def __call__(self, keys: Sequence[K]) -> list[V]:
        pool = self.pool.get()
        if pool is not None and keys:
            return pool.answer(self, keys)
        return self.now(keys)

    def knows(self, keys: Sequence[K]) -> bool:
        """Return whether the cache has an answer for each of `keys`."""
        return all(key in self._cache for key in keys)

    def now(self, keys: Sequence[K]) -> list[V]:
        """Return the output for each of `keys`, without waiting for other callers."""
        answers = {key: self._cache[key][0] for key in keys if key in self._cache}
        missing = [key for key in dict.fromkeys(keys) if key not in answers]
        if missing:
            for key, value in zip(missing, self._compute(missing), strict=True):
                answers[key] = value
                # A large entry takes the room of several.
                share = min(1, (_bytes(key) + _bytes(value)) / _CACHED_BYTES)
                self._cache[key] = value, max(1, int(share * self._cache.maxsize))
            self.computed += len(missing)
        return [answers[key] for key in keys]


def _bytes(item: object) -> int:
    """Roughly, and only of what grows with a text: texts, arrays, and tuples of those."""
    if isinstance(item, str | bytes):
        return len(item)
    return sum(map(_bytes, item)) if isinstance(item, tuple) else getattr(item, "nbytes", 0)
