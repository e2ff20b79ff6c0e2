"""Opening a file, packed or not, as bytes or as lines of text."""

import bz2
import codecs
import gzip
import io
import json
import lzma
import tarfile
import zipfile
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from itertools import accumulate
from pathlib import Path, PurePosixPath
from typing import IO, Any

from advbench.core.errors import InputError, describe
from advbench.messages.progress import log

MAX_FILE_BYTES = 2**31
PARQUET_MARK, ARROW_MARK = b"PAR1", b"ARROW1"
_BLOCK_BYTES = 2**16
_DAMAGE = (OSError, EOFError, NotImplementedError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)


@contextmanager
def _open_zip(path: Path) -> Iterator[IO[bytes]]:
    with zipfile.ZipFile(path) as archive:
        name = _only_member(path, [member.filename for member in archive.infolist() if not member.is_dir()])
        if archive.getinfo(name).flag_bits & 1:
            raise InputError(f"{path} has a password. Unpack it, and give the file that it holds.")
        with archive.open(name) as file:
            yield file


@contextmanager
def _open_tar(path: Path) -> Iterator[Any]:
    with tarfile.open(path) as archive:
        yield archive.extractfile(_only_member(path, [member.name for member in archive if member.isfile()]))


def _open_zstandard(path: Path) -> Any:
    import pyarrow

    return pyarrow.input_stream(path, compression="zstd")


def _only_member(path: Path, names: list[str]) -> str:
    # macOS packs a file of attributes beside each file.
    names = [name for name in names if not PurePosixPath(name).name.startswith("._")]
    if len(names) != 1:
        raise InputError(f"{path} holds {len(names)} files. Unpack it, and give one of them or their folder.")
    return names[0]


_OPENERS: dict[str, Callable[[Path], AbstractContextManager[Any]]] = {
    **dict.fromkeys((".tar", ".tar.gz", ".tar.bz2", ".tar.xz"), _open_tar),
    ".gz": gzip.open,
    ".gzip": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": _open_zstandard,
    ".zip": _open_zip,
}


def packing_of(path: Path) -> str:
    """Return the ending that says how a file is packed, or an empty string."""
    return next((ending for ending in _OPENERS if path.name.lower().endswith(ending)), "")


def is_packed(path: Path) -> bool:
    """Return whether a file must be unpacked. In reviews.parquet.gzip the ending may tell of compression inside it."""
    with path.open("rb") as file:
        return bool(packing_of(path)) and not file.read(len(ARROW_MARK)).startswith((PARQUET_MARK, ARROW_MARK))


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Yield a file, unpacked. Damage that shows while it is read becomes an InputError."""
    try:
        with _OPENERS[packing_of(path)](path) if is_packed(path) else path.open("rb") as file:
            yield file
    except _DAMAGE as error:
        raise InputError(f"Cannot read {path} ({describe(error)}). Check the path and that it is whole.") from error


def _blocks(path: Path) -> Iterator[bytes]:
    with open_bytes(path) as file:
        yield from iter(partial(file.read, _BLOCK_BYTES), b"")


def require_size(path: Path) -> None:
    """Raise `InputError` if a file, unpacked, is too large to be held in memory."""
    if any(size > MAX_FILE_BYTES for size in accumulate(map(len, _blocks(path)))):
        raise InputError(f"{path} holds more than {MAX_FILE_BYTES / 2**30:g} GiB. Give a subset of its rows.")


def read_bytes(path: Path) -> bytes:
    """Return a file's content, unpacked."""
    require_size(path)
    return b"".join(_blocks(path))


def read_text(path: Path) -> str:
    """Return the content of a text file, packed or not."""
    require_size(path)
    return "".join(TextFile(path))


class TextFile:
    """A file's lines, which can be gone through more than once and are never all in memory.

    Unless `encoding` is given, what is not Unicode is Windows-1252, as Excel saves it.
    """

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self._path, self._encoding = path, encoding or _encoding_of(path)

    def __iter__(self) -> Iterator[str]:
        try:
            with open_bytes(self._path) as file:
                lines = io.TextIOWrapper(file, self._encoding, newline="")
                if first := lines.readline().removeprefix("\ufeff"):
                    yield first
                yield from lines
        except LookupError:
            raise InputError(f"There is no encoding '{self._encoding}'. Use a name such as latin-1.") from None
        except UnicodeError as error:
            raise InputError(
                f"Cannot read {self._path} as {self._encoding} ({error}). Name its encoding: --set encoding=NAME."
            ) from None


def _encoding_of(path: Path) -> str:
    with open_bytes(path) as file:
        encoding = json.detect_encoding(file.read(4))
    try:
        # The only accent may be in the last line.
        deque(codecs.iterdecode(_blocks(path), encoding) if encoding == "utf-8" else (), maxlen=0)
    except UnicodeError:
        log.warning("%s is not UTF-8 and is read as Windows-1252. For another, use --set encoding=NAME.", path)
        return "windows-1252"
    return encoding
