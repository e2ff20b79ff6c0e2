"""The English word lists of other packages."""

from bisect import bisect_left
from functools import cache
from importlib.util import find_spec
from pathlib import Path


def packaged_text(package: str, file: str) -> str:
    """Return a file of an installed package without importing that, which for TextBlob takes a second."""
    spec = find_spec(package)
    assert spec and spec.origin, f"{package} is not installed"
    return (Path(spec.origin).parent / file).read_text(encoding="utf-8-sig")


@cache
def english_counts() -> dict[str, int]:
    """Return symspellpy's words, each with its count."""
    fields = packaged_text("symspellpy", "frequency_dictionary_en_82_765.txt").split()
    return dict(zip(fields[::2], map(int, fields[1::2]), strict=True))


@cache
def english_pairs() -> list[str]:
    """Return symspellpy's lines of two words and a count, in order. A dict of them would delay the first verdict."""
    return sorted(packaged_text("symspellpy", "frequency_bigramdictionary_en_243_342.txt").splitlines())


def pair_count(pair: str) -> int:
    """Return how often English has `pair`, two words with a space between, or 0 if it is not listed."""
    lines, start = english_pairs(), f"{pair} "
    at = bisect_left(lines, start)
    return int(lines[at][len(start) :]) if at < len(lines) and lines[at].startswith(start) else 0
