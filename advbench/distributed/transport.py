"""Sending work, and the files that it names, to nodes that share no disk with the driver."""

import io
import pickle
import shutil
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, cast

import ray
from filelock import FileLock
from ray.cloudpickle import CloudPickler, register_pickle_by_value
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from advbench.core.code_files import CodeReference
from advbench.core.files import replacing
from advbench.core.identity import digest
from advbench.models.source import ModelSource, found_models, supplied_models

_CHUNK_BYTES = 2**26
_CLEANING_SECONDS = 10


class _Depot:
    """An actor on the driver's node, through which workers reach the driver's disk and terminal.

    This module imports no torch, so that it starts at once.
    """

    def __init__(self) -> None:
        self._said: dict[str, str] = {}

    def read_chunk(self, path: Path, start: int) -> bytes:
        with path.open("rb") as file:
            file.seek(start)
            return file.read(_CHUNK_BYTES)

    def read(self, path: Path) -> bytes | None:
        return path.read_bytes() if path.exists() else None

    def write(self, path: Path, content: bytes) -> None:
        with replacing(path) as scratch:
            scratch.write_bytes(content)

    def say(self, channel: str, text: str) -> None:
        self._said[channel] = self._said.get(channel, "") + text

    def heard(self, channel: str) -> str:
        return self._said.pop(channel, "")


@dataclass(frozen=True)
class _Files:
    """A file, or the files at the top of a folder, on the driver's disk."""

    path: str
    """Not a `Path`, which packing would replace again."""
    is_folder: bool
    sizes: dict[str, int]
    key: str

    @classmethod
    def at(cls, path: Path) -> "_Files":
        path = path.expanduser().absolute()
        stats = {file.name: file.stat() for file in (path.iterdir() if path.is_dir() else [path]) if file.is_file()}
        key = digest(str(path), {name: (stat.st_size, stat.st_mtime_ns) for name, stat in stats.items()})
        return cls(str(path), path.is_dir(), {name: stat.st_size for name, stat in stats.items()}, key)


@dataclass(frozen=True)
class Transport:
    """Carries values from the driver to workers, which fetch the files in them through `depot`."""

    depot: Any
    driver_node: str
    job: str

    def pack(self, value: object) -> bytes:
        """Return `value` pickled for `unpack`, with a note of each file and model that it may need."""
        models = {name: (_Files.at(source.folder), source) for name, source in found_models.items()}
        packed = io.BytesIO()
        pickle.dump(models, packed)
        _Packer(packed).dump(value)
        return packed.getvalue()

    def unpack(self, packed: bytes) -> Any:
        """Return the `packed` value with its paths on this node. `find_model` then answers as it did on the driver."""
        stream = io.BytesIO(packed)
        supplied_models.clear()
        supplied_models.update({name: partial(self._model, *model) for name, model in pickle.load(stream).items()})
        return _Unpacker(stream, self).load()

    def fetch(self, files: _Files) -> Path:
        """Return where the driver's `files` are on this node. They are copied once for each node."""
        path = Path(files.path)
        if not files.sizes or ray.get_runtime_context().get_node_id() == self.driver_node:
            return path
        copy = self.scratch() / files.key
        with FileLock(copy.with_suffix(".lock")):
            if not copy.exists():
                arriving = Path(tempfile.mkdtemp(dir=copy.parent))
                for name, size in files.sizes.items():
                    self._copy(path / name if files.is_folder else path, size, arriving / name)
                arriving.rename(copy)
        return copy if files.is_folder else copy / path.name

    def scratch(self) -> Path:
        """Return a folder on this node that lasts as long as the job."""
        folder = Path(tempfile.gettempdir()) / f"advbench-{self.job}"
        folder.mkdir(mode=0o700, exist_ok=True)
        return folder

    def _model(self, files: _Files, source: ModelSource) -> ModelSource:
        return replace(source, folder=self.fetch(files))

    def _copy(self, there: Path, size: int, here: Path) -> None:
        with here.open("wb") as file:
            for start in range(0, size, _CHUNK_BYTES):
                file.write(ray.get(self.depot.read_chunk.remote(there, start)))


@contextmanager
def open_transport() -> Iterator[Transport]:
    """Yield a transport for the connected Ray, and delete the nodes' copies of files afterwards."""
    node = ray.get_runtime_context().get_node_id()
    depot = ray.remote(_Depot).options(num_cpus=0, max_restarts=-1, max_task_retries=-1, **on_node(node)).remote()
    transport = Transport(depot, node, uuid.uuid4().hex)
    try:
        yield transport
    finally:
        ray.kill(depot)
        shutil.rmtree(transport.scratch())
        clean = ray.remote(lambda: shutil.rmtree(transport.scratch(), ignore_errors=True))
        others = [found["NodeID"] for found in ray.nodes() if found["Alive"] and found["NodeID"] != node]
        cleanings = [clean.options(num_cpus=0, **on_node(other)).remote() for other in others]
        ray.wait(cleanings, num_returns=len(cleanings), timeout=_CLEANING_SECONDS)


def on_node(node: str) -> dict[str, Any]:
    """Return Ray's options for a task or actor that must run on the node with the id `node`."""
    return {"scheduling_strategy": NodeAffinitySchedulingStrategy(node, soft=False)}


@cache
def is_importable(package: str) -> bool:
    """Return whether a new process would find `package`. It would not find a notebook's code."""
    return package != "__main__" and any(finder.find_spec(package, None) for finder in sys.meta_path)


class _Packer(CloudPickler):
    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, Path):
            return _Files.at(value)
        if isinstance(value, ModuleType):
            _send_whole_if_unknown(value)
        elif isinstance(value, type | FunctionType) and (module := sys.modules.get(value.__module__)):
            if (reference := CodeReference.of_class(cast(type, value))) and vars(module).get(reference.name) is value:
                return _Files.at(reference.path), reference.name
            _send_whole_if_unknown(module)
        return None


def _send_whole_if_unknown(module: ModuleType) -> None:
    """cloudpickle would send only the name of any module that this process has loaded, but for `__main__`."""
    if module.__name__ in sys.modules and not is_importable(module.__name__.partition(".")[0]):
        register_pickle_by_value(module)


class _Unpacker(pickle.Unpickler):
    def __init__(self, stream: io.BytesIO, transport: Transport) -> None:
        super().__init__(stream)
        self._transport = transport

    def persistent_load(self, named: Any) -> Any:
        if isinstance(named, _Files):
            return self._transport.fetch(named)
        files, name = named
        return CodeReference(self._transport.fetch(files), name).load()
