"""Digests and seeds that are the same in every process and on every machine."""

import hashlib
import json
from pathlib import Path


def digest(*parts: object) -> str:
    """Return a short name for JSON-like values, which is the same on every machine."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]


def derive_seed(*parts: object) -> int:
    """Return the 32-bit seed of the random stream that `parts` name."""
    return int(digest(*parts)[:8], 16)


def file_digest(path: Path) -> str:
    """Return the SHA-256 of a file's content, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
