"""When and with what a result was made."""

import platform
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from typing import Any

_LIBRARIES = ("torch", "transformers", "tokenizers", "textattack", "numpy")


def provenance(device: str) -> dict[str, Any]:
    """Return today's date, `device`, and the versions of advbench and of the libraries that decide results."""
    today = datetime.now(UTC).date().isoformat()
    return {"advbench": _versions()["advbench"], "date": today, "device": device, "libraries": _libraries()}


def _libraries() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: _versions()[name] for name in _LIBRARIES}


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in ("advbench", *_LIBRARIES)}
