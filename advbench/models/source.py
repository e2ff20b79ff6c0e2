"""Finding a model's files, on the hub or on disk, and naming exactly which ones they are."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from advbench.core.errors import InputError, describe
from advbench.core.identity import digest, file_digest
from advbench.messages.progress import log
from advbench.models.weights import (
    ADAPTER_CONFIG,
    CONFIG,
    HEADS_FILE,
    is_pickle,
    read_settings,
    weight_files,
    weight_names,
    weight_shapes,
)

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MPNET = "sentence-transformers/all-mpnet-base-v2"
DISTILBERT = "distilbert/distilbert-base-uncased"
BERT = "google-bert/bert-base-uncased"
ROBERTA = "FacebookAI/roberta-base"
SHORT_NAMES = {"minilm": MINILM, "distilbert": DISTILBERT, "bert": BERT, "roberta": ROBERTA}

HUB_TIMEOUT_SECONDS = 10
IN_MEMORY = " (in memory)"
"""Ends the name of a model that was given as an object."""
BERT_TYPES = ("bert", "distilbert", "roberta", "xlm-roberta")
_MASKED_LM_PREFIXES = ("cls.predictions.transform", "vocab_transform", "lm_head.dense")
_TOKENIZER_SUFFIXES = (".json", ".txt", ".model", ".jinja")
# A sentence encoder's list of its training data. Nothing reads it, and a mirror may list it and not serve it.
_UNREAD = "data_config.json"


@dataclass(frozen=True)
class ModelSource:
    """A transformers model's files. `revision` names their content."""

    name: str
    folder: Path
    revision: str
    is_pickled: bool = False
    """Its weights are a pickle, and the user has allowed that."""
    base: "ModelSource | None" = None
    """The model that an adapter changes."""

    @property
    def stamp(self) -> str:
        return f"{self.name}@{self.revision}"

    @property
    def config_folder(self) -> Path:
        return self._holding(CONFIG)

    @property
    def tokenizer_folder(self) -> Path:
        return self._holding("tokenizer_config.json")

    @property
    def config(self) -> dict[str, Any]:
        return read_settings(self.config_folder / CONFIG)

    def _holding(self, name: str) -> Path:
        return self.base.folder if self.base and not (self.folder / name).is_file() else self.folder


found_models: dict[str, ModelSource] = {}
"""What this process took each name to mean. A driver passes them on to its workers."""

supplied_models: dict[str, Callable[[], ModelSource]] = {}
"""In a worker, the driver's models. Each is fetched when it is first asked for."""


def find_model(name: str, *, allow_pickle: bool = False) -> ModelSource:
    """Return the files of a model, by a short name, a hub name or a folder. They are downloaded if need be.

    Put a helper model's `stamp` in your `protocol()`. Weights that are a pickle need `allow_pickle`.
    """
    if name in supplied_models:
        source = supplied_models[name]()
    else:
        is_local = Path(name).expanduser().exists()
        source = _find(name if is_local else SHORT_NAMES.get(name.lower(), name), allow_pickle)
        if (source.folder / ADAPTER_CONFIG).is_file():
            source = _with_base(source, allow_pickle)
    found_models[name] = source
    return source


def folder_source(name: str, folder: Path, allow_pickle: bool = False) -> ModelSource:
    """Return the model in `folder` under `name`, with a digest of its files as its revision."""
    weights = _require_model(name, folder, allow_pickle)
    others = [path for path in folder.iterdir() if path.suffix in _TOKENIZER_SUFFIXES or path.name == HEADS_FILE]
    files = {*weights, *others, *folder.glob("model*.safetensors")}
    revision = digest({path.name: file_digest(path) for path in files if path.is_file()})
    return ModelSource(name, folder.absolute(), revision, any(map(is_pickle, weights)))


def _find(name: str, allow_pickle: bool, revision: str | None = None) -> ModelSource:
    """A copy in the hub's cache is used as it is, so that runs repeat offline and do not move with the hub."""
    local = Path(name).expanduser()
    if local.is_dir():
        return folder_source(name, local, allow_pickle)
    if local.exists() or local.anchor or name.startswith((".", "~")):
        raise InputError(f"The model '{name}' is not a folder. Give a folder saved by transformers, or a hub name.")
    repository = _hub_name(name)
    folder = _cached(repository, revision) or _download(repository, revision, allow_pickle)
    weights = _require_model(repository, folder, allow_pickle)
    return ModelSource(repository, folder, folder.name[:12], any(map(is_pickle, weights)))


def _hub_name(name: str) -> str:
    """On Windows, `owner/name` has a backslash once it has been a `Path`."""
    return name.replace("\\", "/")


def _with_base(adapter: ModelSource, allow_pickle: bool) -> ModelSource:
    settings = read_settings(adapter.folder / ADAPTER_CONFIG)
    name = str(settings.get("base_model_name_or_path") or "")
    mend = f"Set base_model_name_or_path in its {ADAPTER_CONFIG} to the folder or hub name of a whole model."
    if not name:
        raise InputError(f"The adapter '{adapter.name}' names no base model. {mend}")
    # A relative path was written from wherever the training ran, which is often the folder above the adapter.
    nearby = [root / name for root in (Path(), adapter.folder.parent) if (root / name).is_dir()]
    try:
        base = _find(str(nearby[0]) if nearby else name, allow_pickle, settings.get("revision"))
    except InputError as error:
        raise InputError(f"The adapter '{adapter.name}' needs its base model. {error} Or: {mend}") from error
    if (base.folder / ADAPTER_CONFIG).is_file():
        raise InputError(f"The base model of '{adapter.name}' is an adapter too. {mend}")
    if settings.get("task_type") == "SEQ_CLS" and not (adapter.folder / CONFIG).is_file():
        log.warning(
            "The adapter '%s' has no %s, so its base model's is used. If it has label names of its own, or is "
            "multi-label or a regression, add one with model.config.save_pretrained(FOLDER).",
            adapter.name,
            CONFIG,
        )
    return replace(adapter, revision=digest(adapter.revision, base.revision), base=base)


def is_at_hand(name: str) -> bool:
    """Return whether the model `name` can be found without a download."""
    return Path(name).expanduser().is_dir() or _cached(_hub_name(SHORT_NAMES.get(name.lower(), name))) is not None


def has_masked_lm(source: ModelSource) -> bool:
    """Return whether a model has the weights of a masked language model, of a kind whose head we can take apart."""
    source = source.base or source
    if source.config.get("model_type") not in BERT_TYPES:
        return False
    if source.is_pickled:
        return any("MaskedLM" in name or "PreTraining" in name for name in source.config.get("architectures", ()))
    return any(name.startswith(_MASKED_LM_PREFIXES) for name in weight_shapes(source.folder))


def has_generator(source: ModelSource) -> bool:
    """Return whether a model should have a generator. ELECTRA and DeBERTa-v3 publish theirs apart from it."""
    return source.config.get("model_type") in ("electra", "deberta-v2") or has_masked_lm(source)


def _require_model(name: str, folder: Path, allow_pickle: bool) -> list[Path]:
    weights = weight_files(folder)
    if not weights and (folder / ADAPTER_CONFIG).is_file():
        raise InputError(
            f"'{name}' has an {ADAPTER_CONFIG}, but no adapter_model.safetensors. "
            "Save the adapter again, or remove that file if the folder holds a whole model."
        )
    if not weights or not any((folder / config).is_file() for config in (CONFIG, ADAPTER_CONFIG)):
        raise InputError(f"'{name}' lacks config.json or model.safetensors. Give a model saved by save_pretrained().")
    if any(map(is_pickle, weights)) and not allow_pickle:
        raise pickle_refusal(name)
    return weights


def pickle_refusal(name: str) -> InputError:
    """Return the error for a model whose weights are a pickle that the user has not allowed."""
    return InputError(f"'{name}' has its weights only as a pickle. If you trust it, add --set allow_pickle=true.")


def _cached(repository: str, revision: str | None = None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    try:
        adapter, config = (try_to_load_from_cache(repository, n, revision=revision) for n in (ADAPTER_CONFIG, CONFIG))
    except ValueError:
        return None
    if isinstance(adapter, str):
        return Path(adapter).parent if weight_files(Path(adapter).parent) else None
    if not isinstance(config, str):
        return None
    folder = Path(config).parent
    has_vocabulary = any(any(folder.glob(pattern)) for pattern in ("tokenizer.json", "vocab.*", "*.model"))
    return folder if has_vocabulary and weight_files(folder) else None


def _download(repository: str, revision: str | None, allow_pickle: bool) -> Path:
    from huggingface_hub import HfApi, hf_hub_download

    try:
        listing = HfApi().model_info(repository, revision=revision, timeout=HUB_TIMEOUT_SECONDS).siblings or []
        files = [name for entry in listing if "/" not in (name := entry.rfilename) and name != _UNREAD]
        log.info("Downloading %s", repository)
        fetch = partial(hf_hub_download, repository, revision=revision)
        paths = [Path(fetch(file)) for file in files if file.endswith(_TOKENIZER_SUFFIXES)]
        weights = weight_names(_gathered(paths), files) if paths else []
        if any(map(is_pickle, weights)) and not allow_pickle:
            raise pickle_refusal(repository)
        if not weights:
            raise InputError(f"'{repository}' has no weights that transformers loads. Check the name.")
        # Weights come last: `_cached` takes their presence to mean that the download ended.
        return _gathered([*paths, *(Path(fetch(file)) for file in weights)])
    except InputError:
        raise
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot get the model '{repository}' from the Hugging Face hub ({describe(error)}). Check the name and "
            f"the network, or give a local folder. Short names: {', '.join(SHORT_NAMES)}."
        ) from error


def _gathered(paths: list[Path]) -> Path:
    """The last file's folder, with all the others in it: a hub may give each file under another commit."""
    folder = paths[-1].parent
    for path in paths:
        if not (folder / path.name).exists():
            shutil.copyfile(path, folder / path.name)
    return folder
