"""Models in this process: an object, an object of a Python file, or an estimator in a file."""

import inspect
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeGuard

from advbench.core.code_files import CodeReference
from advbench.core.errors import InputError, describe
from advbench.core.identity import digest, file_digest
from advbench.core.types import Texts
from advbench.models.black_box.model import BlackBox, Scorer
from advbench.models.black_box.objects import check_is_model, name_of, open_object
from advbench.models.model import Access, Model
from advbench.models.textattack_access import import_textattack

IF_TRUSTED = "If you trust it, add --set allow_pickle=true."
_ESTIMATOR_SUFFIXES = (".skops", ".joblib", ".pkl", ".pickle")


def _is_path(thing: object) -> TypeGuard[str]:
    """A URI may end like a file."""
    return isinstance(thing, str) and not re.match(r"\w{2,}:/", thing)


class ObjectModel(BlackBox):
    """A function, an estimator or any other object that answers texts."""

    is_fallback = True

    def __init__(self, model: object, access: Access) -> None:
        super().__init__(name_of(model), _source_revision(model), access)
        check_is_model(model, self.name)
        self._model = model

    @classmethod
    def find(cls, thing: object, access: Access) -> Model | None:
        return None if isinstance(thing, str) else cls(thing, access)

    def _open(self, probes: Sequence[Texts]) -> Scorer:
        return open_object(self._model, self.name, probes)


def _source_revision(model: object) -> str:
    """A function that was edited is another model, even if it answers the stored texts as before."""
    try:
        return digest(inspect.getsource(model)) if inspect.isroutine(model) else ""
    except (OSError, TypeError):
        return ""


class CodeModel(BlackBox):
    """FILE.py:OBJECT."""

    def __init__(self, name: str, reference: CodeReference, access: Access) -> None:
        super().__init__(name, reference.revision, access)
        self._reference = reference

    @classmethod
    def find(cls, thing: object, access: Access) -> Model | None:
        if not _is_path(thing) or (reference := CodeReference.parse(thing)) is None:
            return None
        return cls(thing, reference, access)

    def _open(self, probes: Sequence[Texts]) -> Scorer:
        # Left to itself, TextAttack's import is slow and starts downloads.
        if b"textattack" in self._reference.path.read_bytes():
            import_textattack()
        return open_object(self._reference.load(), self.name, probes)


class EstimatorFile(BlackBox):
    """A scikit-learn estimator that was saved by skops, or as a pickle."""

    def __init__(self, name: str, path: Path, is_skops: bool, access: Access) -> None:
        if not path.is_file():
            raise InputError(f"There is no file '{path}'. Check the path.")
        if not (is_skops or access.allow_pickle):
            raise InputError(f"'{name}' is a pickle, and loading one can run any code. {IF_TRUSTED}")
        super().__init__(name, file_digest(path)[:12], access)
        self._path, self._is_skops, self._allow_pickle = path.absolute(), is_skops, access.allow_pickle

    @classmethod
    def find(cls, thing: object, access: Access) -> Model | None:
        if not _is_path(thing) or (path := Path(thing).expanduser()).is_dir():
            return None
        suffix = path.suffix.lower()
        return cls(thing, path, suffix == ".skops", access) if suffix in _ESTIMATOR_SUFFIXES else None

    @property
    def is_digested(self) -> bool:
        # Without leave to load more, a file loads only if it is data for scikit-learn's own classes.
        return not self._allow_pickle and self.settings.score_kind == "auto"

    def _open(self, probes: Sequence[Texts]) -> Scorer:
        try:
            estimator = self._read()
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"Cannot load '{self.name}' ({describe(error)}). Save it again, with the libraries installed here."
            ) from error
        return open_object(estimator, self.name, probes)

    def _read(self) -> Any:
        if not self._is_skops:
            import joblib

            return joblib.load(self._path)
        import skops.io

        untrusted = skops.io.get_untrusted_types(file=self._path)
        if untrusted and not self._allow_pickle:
            raise InputError(f"'{self.name}' holds what skops does not trust: {', '.join(untrusted)}. {IF_TRUSTED}")
        return skops.io.load(self._path, trusted=untrusted)
