"""Writing files so that a reader, or a run after a crash, sees the old content or the new and never a part."""

import atexit
import importlib.metadata
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from advbench.core.errors import InputError, describe


def cannot_write(path: Path, error: Exception) -> InputError:
    """Return the error that tells the user why writing to `path` failed."""
    cause = getattr(error, "strerror", None) or describe(error)
    return InputError(
        f"Cannot write '{path}' ({cause}). Check the path, its rights and the disk; what was stored is safe."
    )


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` when the block ends well."""
    if path.exists() and not path.is_file():
        raise InputError(f"'{path}' is not a plain file. Give a file's name.")
    scratch = path.with_name(f".{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch.touch()
    except OSError as error:
        raise cannot_write(path, error) from error
    try:
        yield scratch
        with scratch.open("r+b") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    except OSError as error:
        raise cannot_write(path, error) from error
    finally:
        scratch.unlink(missing_ok=True)


def write_json(path: Path, value: object) -> None:
    """Write `value` to `path`, whole or not at all."""
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(value, indent=1, allow_nan=False) + "\n", encoding="utf-8")


def scratch_folder() -> Path:
    """Return a new private folder, which is removed when the process ends."""
    folder = Path(tempfile.mkdtemp(prefix="advbench-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def packaged_file(distribution: str, version: str, relative_path: str) -> Path:
    """Locate a file of an installed data package without importing the package."""
    try:
        path = Path(str(importlib.metadata.distribution(distribution).locate_file(relative_path)))
        if path.exists():
            return path
    except importlib.metadata.PackageNotFoundError:
        pass
    raise InputError(f"{relative_path} is not installed. Run: pip install {distribution}=={version}")
