"""Objects named as FILE.py:NAME."""

import importlib.util
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from advbench.core.errors import InputError, describe, unknown_name
from advbench.core.identity import file_digest

_MODULE_PREFIX = "advbench_file_"
_REFERENCE = re.compile(r"(.+\.py)(?::(\w*))?")


@dataclass(frozen=True)
class CodeReference:
    """The object `name` of the Python file at `path`."""

    path: Path
    name: str

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """Return the reference that `text` spells, or None if it names no Python file."""
        match = _REFERENCE.fullmatch(text)
        if match is None:
            return None
        path = Path(match[1]).expanduser()
        if not path.is_file():
            raise InputError(f"There is no file '{path}'. Check the path.")
        if not match[2]:
            raise InputError(f"Name the object to take from {path}, as in {path}:NAME.")
        return cls(path.absolute(), match[2])

    @classmethod
    def of_class(cls, loaded: type) -> Self | None:
        """Return where a class came from, or None unless that is such a file."""
        if not loaded.__module__.startswith(_MODULE_PREFIX):
            return None
        return cls(Path(str(sys.modules[loaded.__module__].__file__)), loaded.__qualname__)

    @property
    def revision(self) -> str:
        return file_digest(self.path)[:12]

    def load(self) -> Any:
        """Run the file, once for each content that it has, and return the object."""
        module = self._module()
        if not hasattr(module, self.name):
            public = [name for name in vars(module) if not name.startswith("_")]
            raise InputError(f"{self.path}: {unknown_name('name', self.name, public)}")
        return getattr(module, self.name)

    def _module(self) -> ModuleType:
        # Named by content, so that an edited file is read again and the name is the same on every machine.
        name = _MODULE_PREFIX + self.revision
        if name not in sys.modules:
            spec = importlib.util.spec_from_file_location(name, self.path)
            assert spec is not None
            sys.modules[name] = module = importlib.util.module_from_spec(spec)
            # Last on the path: the file's neighbours can be imported, but cannot shadow a library.
            sys.path.append(str(self.path.parent))
            try:
                exec(compile(self.path.read_bytes(), str(self.path), "exec"), vars(module))
            except Exception as error:
                del sys.modules[name]
                raise InputError(f"{self.path} does not load ({describe(error)}). Mend the file.") from error
        return sys.modules[name]


def load_from_file(path: Path, name: str) -> Any:
    """Run a Python file, once for each content that it has, and return one of its objects."""
    return CodeReference(path, name).load()
