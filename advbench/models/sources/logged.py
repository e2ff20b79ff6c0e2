"""MLflow models.

MLflow runs whatever code a model names, so it opens none without `allow_pickle`. Two kinds are opened without MLflow,
by loaders that refuse code: a scikit-learn model in skops' format, and a model folder of advbench's.
"""

import shutil
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

import yaml

from advbench.core.errors import InputError, describe
from advbench.core.files import scratch_folder
from advbench.core.identity import digest, file_digest
from advbench.core.types import Texts
from advbench.models.black_box.model import BlackBox, Scorer
from advbench.models.black_box.objects import as_inputs, open_object
from advbench.models.mlflow_access import import_mlflow, tracking_uri, using_store
from advbench.models.model import Access, Model
from advbench.models.sources.local import IF_TRUSTED, EstimatorFile

MLMODEL = "MLmodel"
SCHEMES = ("models:/", "runs:/")
_OWN_LOADERS = ("advbench.deploy.serving", "advbench.results.serving")


def _at(name: str, access: Access) -> BlackBox:
    """Return the model at an MLflow URI or in a folder, or refuse one that could run code unasked."""
    folder = _download(name) if name.startswith(SCHEMES) else Path(name).expanduser().absolute()
    try:
        flavors = yaml.safe_load((folder / MLMODEL).read_bytes())["flavors"]
        estimator, function = dict(flavors.get("sklearn", {})), dict(flavors.get("python_function", {}))
        estimator_file = folder / estimator["pickled_model"] if estimator else None
    except (OSError, yaml.YAMLError, LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise InputError(f"'{name}' is no MLflow model ({describe(error)}). Name a logged model.") from error
    if estimator_file and not estimator.get("code"):
        # Not through MLflow, which trusts whichever types the model itself lists.
        is_skops = estimator.get("serialization_format") == "skops"
        return EstimatorFile(name, estimator_file, is_skops, access)
    paths = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    files = {path.relative_to(folder).as_posix(): path for path in sorted(paths)}
    if function.get("loader_module") in _OWN_LOADERS and not function.get("code") and not estimator:
        return OwnLoggedModel(name, files, str(function.get("data")), access)
    if not access.allow_pickle:
        raise InputError(f"Loading the MLflow model '{name}' can run any code that it holds. {IF_TRUSTED}")
    return LoggedModel(name, files, access, is_estimator=bool(estimator))


def _holds_a_model(name: str) -> bool:
    return "://" not in name and (Path(name).expanduser() / MLMODEL).is_file()


def _download(uri: str) -> Path:
    mlflow = import_mlflow()
    store = mlflow.get_tracking_uri() if mlflow.is_tracking_uri_set() else tracking_uri()
    # MLflow would make an empty store, and then find nothing in it.
    if store.startswith("sqlite:///") and not Path(store.removeprefix("sqlite:///")).exists():
        raise InputError(f"There is no MLflow store at {store}. Set MLFLOW_TRACKING_URI to the one that has '{uri}'.")
    try:
        with using_store(store):
            return Path(mlflow.artifacts.download_artifacts(uri, dst_path=str(scratch_folder())))
    except Exception as error:
        raise InputError(f"Cannot get '{uri}' ({describe(error)}). Check it and MLFLOW_TRACKING_URI.") from error


class LoggedModel(BlackBox):
    """A model that MLflow opens."""

    def __init__(self, name: str, files: dict[str, Path], access: Access, is_estimator: bool) -> None:
        super().__init__(name, digest({relative: file_digest(path) for relative, path in files.items()}), access)
        # Each file by itself, since only the top of a folder is sent to another node.
        self._files, self._is_estimator = files, is_estimator

    @classmethod
    def find(cls, thing: object, access: Access) -> Model | None:
        if isinstance(thing, str) and (thing.startswith(SCHEMES) or _holds_a_model(thing)):
            return _at(thing, access)
        return None

    def _open(self, probes: Sequence[Texts]) -> Scorer:
        mlflow = import_mlflow()
        try:
            model = (mlflow.sklearn if self._is_estimator else mlflow.pyfunc).load_model(str(self._folder()))
        except Exception as error:
            raise InputError(
                f"Cannot load '{self.name}' ({describe(error)}). Install what it needs, or serve it and give its URL."
            ) from error
        if self._is_estimator:
            return open_object(model, self.name, probes)
        schema = model.metadata.get_input_schema()
        if schema is None or schema.is_tensor_spec() or not schema.has_input_names():
            return Scorer(lambda texts: model.predict(as_inputs(texts)))
        names = schema.required_input_names()
        return Scorer(lambda texts: model.predict([dict(zip(names, row, strict=True)) for row in texts]))

    def _folder(self) -> Path:
        folder = self._files[MLMODEL].parent
        if any(path != folder / relative for relative, path in self._files.items()):
            folder = scratch_folder()
            for relative, path in self._files.items():
                (folder / relative).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, folder / relative)
        return folder


class OwnLoggedModel(LoggedModel):
    """A model folder that `advbench train` logged, under `data` among the files."""

    def __init__(self, name: str, files: dict[str, Path], data: str, access: Access) -> None:
        super().__init__(name, files, access, is_estimator=False)
        self._data, self._allow_pickle = data, access.allow_pickle

    def _open(self, probes: Sequence[Texts]) -> Scorer:
        # By name, as MLflow would: a model folder is built of layers above this one.
        loader = import_module(_OWN_LOADERS[0])
        try:
            served = loader.open_folder(self._folder() / self._data, trust_code=self._allow_pickle)
        except InputError as error:
            raise InputError(str(error).replace("trust_code=", "allow_pickle=")) from error
        return Scorer(lambda texts: served.predict(as_inputs(texts)))
