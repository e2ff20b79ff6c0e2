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
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any

from advbench.core.errors import InputError, describe
from advbench.messages.progress import log

MAX_FILE_BYTES = 2**31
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


@contextmanager
def open_bytes(path: Path, *, unpack: bool = True) -> Iterator[IO[bytes]]:
    """Yield a file, unpacked unless told otherwise. Damage that shows while it is read becomes an InputError."""
    try:
        with _OPENERS[packing_of(path)](path) if unpack and packing_of(path) else path.open("rb") as file:
            yield file
    except _DAMAGE as error:
        raise InputError(f"Cannot read {path} ({describe(error)}). Check the path and that it is whole.") from error


def _blocks(path: Path, is_kept: bool) -> Iterator[bytes]:
    size = 0
    with open_bytes(path) as file:
        while block := file.read(_BLOCK_BYTES):
            size += len(block)
            if is_kept and size > MAX_FILE_BYTES:
                raise InputError(f"{path} holds more than {MAX_FILE_BYTES / 2**30:g} GiB. Give a subset of its rows.")
            yield block


def read_bytes(path: Path) -> bytes:
    """Return a file's content, unpacked."""
    return b"".join(_blocks(path, is_kept=True))


@dataclass(frozen=True)
class TextFile:
    """Its lines can be gone through more than once, and are never all in memory."""

    path: Path
    encoding: str

    def __iter__(self) -> Iterator[str]:
        with open_bytes(self.path) as file:
            try:
                lines = io.TextIOWrapper(file, self.encoding, newline="")
            except LookupError:
                raise InputError(f"There is no encoding '{self.encoding}'. Use a name such as latin-1.") from None
            try:
                if first := lines.readline().removeprefix("\ufeff"):
                    yield first
                yield from lines
            except UnicodeError as error:
                raise InputError(
                    f"Cannot read {self.path} as {self.encoding} ({error}). Name its encoding: --set encoding=NAME."
                ) from None


def open_text(path: Path, encoding: str | None, *, is_kept: bool = True) -> TextFile:
    """Return a file's lines. Unless `encoding` is given, what is not Unicode is Windows-1252, as Excel saves it.

    `is_kept` says that the caller holds every line, so that the limit on a file's size applies.
    """
    with open_bytes(path) as file:
        unicode = json.detect_encoding(file.read(4))
    try:
        # Nothing is kept: a fault in the last line must show before the first is used.
        deque(codecs.iterdecode(_blocks(path, is_kept), "latin-1" if encoding else unicode), maxlen=0)
    except UnicodeError:
        if unicode == "utf-8":
            log.warning("%s is not UTF-8 and is read as Windows-1252. For another, use --set encoding=NAME.", path)
            return open_text(path, "windows-1252", is_kept=is_kept)
    return TextFile(path, encoding or unicode)
