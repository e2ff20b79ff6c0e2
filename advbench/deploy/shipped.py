"""A shipped folder as advbench sees it: a model that can be queried, and a manifest with its defenses."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from advbench.core.errors import InputError
from advbench.core.identity import digest, file_digest
from advbench.core.registry import CONTROL, DEFENSES
from advbench.core.types import Texts
from advbench.deploy.folder import Manifest
from advbench.models.black_box.model import BlackBox, Scorer
from advbench.models.black_box.reading import Blocking, Declared
from advbench.models.finding import identify
from advbench.models.lengths import NO_LIMIT
from advbench.models.model import Access, Model
from advbench.training.defense import Defense, Front
from advbench_runtime import shipped
from advbench_runtime.transformer import Transformer


def is_shipped(folder: object) -> bool:
    """Return whether `folder` is the path of a folder that `advbench ship` wrote."""
    return isinstance(folder, str | Path) and (Path(folder).expanduser() / shipped.MANIFEST).is_file()


def open_shipped(folder: Path, wrapped: str | None, access: Access) -> tuple[Model, Manifest]:
    """Return a shipped folder's bare model, which `wrapped` names if it holds none, and its manifest."""
    values = shipped.read_manifest(folder)
    if not (values["transformer"] or wrapped):
        raise InputError(f"'{folder}' holds no model. Name the one that it wraps: --set wrapped_model=MODEL.")
    decision, labels, links = shipped.decision_of(values), tuple(values["label_names"]), []
    described = values["defenses"] or [{"name": CONTROL, "parameters": {}}]
    for link, file in zip(described, shipped.statistics_files(values), strict=True):
        defense = DEFENSES.load(link["name"]).parse(link["parameters"], link["name"]).deciding(decision)
        assert isinstance(defense, Defense)
        links.append(Front(link["name"], defense, shipped.read_json(folder / file)))
    name, columns = "+".join(link.name for link in links), tuple(values["columns"])
    manifest = Manifest(folder, name, links[-1].defense, labels, columns, NO_LIMIT, tuple(links[:-1]), decision)
    if values["transformer"] or not wrapped:
        return _OnnxModel(folder, values, access), manifest
    blocking = Blocking(tuple(labels[at] for at in decision.harmful), values["answers"]["threshold"])
    return _black_box(wrapped, replace(access, blocking=blocking)), manifest


class _OnnxModel(BlackBox):
    def __init__(self, folder: Path, manifest: dict[str, Any], access: Access) -> None:
        files = [file_digest(path) for path in sorted(folder.iterdir()) if path.is_file()]
        super().__init__(str(folder), digest(files), access)
        self._folder, self._manifest = folder.absolute(), manifest

    @property
    def is_digested(self) -> bool:
        return True

    def _open(self, probes: Sequence[Texts]) -> Scorer:
        names, multi_label = self._manifest["label_names"], self._manifest["multi_label"]
        declared = Declared(tuple(names[: len(names) - multi_label]), "logits", multi_label)
        return Scorer(Transformer(self._folder, **self._manifest["transformer"]), declared)


def as_function(model: object, allow_pickle: bool) -> Callable[[list[Any]], Any]:
    """Return a function that gives the raw answers of any model that can be queried, such as a file or a URL."""
    found = _black_box(model, Access(allow_pickle=allow_pickle))
    return lambda texts: found.ask([text if isinstance(text, tuple) else (text,) for text in texts])


def _black_box(thing: object, access: Access) -> BlackBox:
    found = thing if isinstance(thing, BlackBox) else identify(thing, access)
    if not isinstance(found, BlackBox):
        raise InputError(f"'{thing}' is no model that can be queried. Give a function, FILE.py:NAME, a file or a URL.")
    return found
