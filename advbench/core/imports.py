"""Doing without a slow import until it is needed."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any


def is_a(obj: object, *classes: str) -> bool:
    """Return whether `obj` is an instance of one of the `classes`, such as "pandas.DataFrame". Nothing is imported."""
    return any(f"{kind.__module__.partition('.')[0]}.{kind.__name__}" in classes for kind in type(obj).__mro__)


def on_demand(module: str, homes: Mapping[str, str]) -> Callable[[str], Any]:
    """Return a `__getattr__` for `module`, which imports each name of `homes` from its module at its first use."""

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        return getattr(import_module(homes[name]), name)

    return find


class _Deferred(ModuleType):
    def __getattr__(self, name: str) -> Any:
        # Tools that walk over all modules ask for __file__ and the like.
        if name.startswith("__"):
            raise AttributeError(name)
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(import_module(self.__name__), name)


@contextmanager
def deferring(names: Iterable[str]) -> Iterator[None]:
    """Make `import NAME`, within the block, give a stand-in that imports the real module at its first use.

    importlib's LazyLoader will not do, since an import statement is enough to set it off.
    """
    stand_ins = {name: _Deferred(name) for name in names if name not in sys.modules}
    sys.modules.update(stand_ins)
    try:
        yield
    finally:
        for name, stand_in in stand_ins.items():
            if sys.modules.get(name) is stand_in:
                del sys.modules[name]
