"""Finding a model's files, on the hub or on disk, and naming exactly which ones they are."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from advbench.core.errors import InputError, describe
from advbench.core.identity import digest, file_digest
from advbench.core.progress import log

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
DISTILBERT = "distilbert/distilbert-base-uncased"
BERT = "google-bert/bert-base-uncased"
ROBERTA = "FacebookAI/roberta-base"
SHORT_NAMES = {"minilm": MINILM, "distilbert": DISTILBERT, "bert": BERT, "roberta": ROBERTA}

HUB_TIMEOUT_SECONDS = 10
DEBERTA_GENERATOR_FILES = ("generator_config.json", "pytorch_model.generator.bin")
_MASKED_LM_PREFIXES = ("cls.predictions.transform", "vocab_transform", "lm_head.dense")
_TOKENIZER_SUFFIXES = (".json", ".txt", ".model", ".jinja")


@dataclass(frozen=True)
class ModelSource:
    name: str
    folder: Path
    revision: str

    @property
    def stamp(self) -> str:
        return f"{self.name}@{self.revision}"

    @property
    def config(self) -> dict[str, Any]:
        return dict(json.loads((self.folder / "config.json").read_text(encoding="utf-8")))


found_models: dict[str, ModelSource] = {}
"""What this process took each name to mean. A driver passes them on to its workers."""

supplied_models: dict[str, Callable[[], ModelSource]] = {}
"""In a worker, the driver's models. Each is fetched when it is first asked for."""


def find_model(name: str, *, allow_pickle: bool = False) -> ModelSource:
    found_models[name] = supplied_models[name]() if name in supplied_models else _find(name, allow_pickle)
    return found_models[name]


def _find(name: str, allow_pickle: bool) -> ModelSource:
    """A copy in the hub's cache is used as it is, so that runs repeat offline and do not move with the hub."""
    local = Path(name).expanduser()
    if local.is_dir():
        weights = _require_model(name, local, allow_pickle)
        others = [path for path in local.iterdir() if path.suffix in _TOKENIZER_SUFFIXES]
        return ModelSource(
            name, local.absolute(), digest({path.name: file_digest(path) for path in [*weights, *others]})
        )
    if local.exists() or name.startswith((".", "/", "~")):
        raise InputError(f"The model '{name}' is not a folder. Give a folder saved by transformers, or a hub name.")
    repository = SHORT_NAMES.get(name.lower(), name)
    folder = _cached(repository) or _download(repository, allow_pickle)
    _require_model(repository, folder, allow_pickle)
    return ModelSource(repository, folder, folder.name[:12])


def is_at_hand(name: str) -> bool:
    return Path(name).expanduser().is_dir() or _cached(SHORT_NAMES.get(name.lower(), name)) is not None


def has_masked_lm(source: ModelSource) -> bool:
    from safetensors import safe_open

    weights = _weights(source.folder)
    if weights[0].suffix == ".bin":
        return any("MaskedLM" in name or "PreTraining" in name for name in source.config.get("architectures", ()))
    for path in weights:
        with safe_open(path, "np") as file:
            if any(name.startswith(_MASKED_LM_PREFIXES) for name in list(file.keys())):
                return True
    return False


def has_generator(source: ModelSource) -> bool:
    """ELECTRA and DeBERTa-v3 publish theirs apart from the model; loading it says whether it is really there."""
    return source.config.get("model_type") in ("electra", "deberta-v2") or has_masked_lm(source)


def _weights(folder: Path) -> list[Path]:
    pickles = [path for path in folder.glob("pytorch_model*.bin") if path.name not in DEBERTA_GENERATOR_FILES]
    return sorted(folder.glob("model*.safetensors")) or sorted(pickles)


def _require_model(name: str, folder: Path, allow_pickle: bool) -> list[Path]:
    weights = _weights(folder)
    if not (folder / "config.json").is_file() or not weights:
        raise InputError(f"'{name}' lacks config.json or model.safetensors. Give a model saved by save_pretrained().")
    if weights[0].suffix == ".bin" and not allow_pickle:
        raise pickle_refusal(name)
    return weights


def pickle_refusal(name: str) -> InputError:
    return InputError(f"'{name}' has its weights only as a pickle. If you trust it, add --set allow_pickle=true.")


def _cached(repository: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    try:
        config = try_to_load_from_cache(repository, "config.json")
    except ValueError:
        return None
    if not isinstance(config, str):
        return None
    folder = Path(config).parent
    has_vocabulary = any(any(folder.glob(pattern)) for pattern in ("tokenizer.json", "vocab.*", "*.model"))
    return folder if has_vocabulary and _weights(folder) else None


def _download(repository: str, allow_pickle: bool) -> Path:
    from huggingface_hub import HfApi, snapshot_download

    try:
        listing = HfApi().model_info(repository, timeout=HUB_TIMEOUT_SECONDS).siblings or []
        files = [entry.rfilename for entry in listing if "/" not in entry.rfilename]
        weights = [file for file in files if file.startswith("model") and file.endswith(".safetensors")]
        if not weights:
            weights = [file for file in files if re.fullmatch(r"pytorch_model[-\w]*\.bin", file)]
            if weights and not allow_pickle:
                raise pickle_refusal(repository)
        log.info("Downloading %s", repository)
        # Weights come last: `_cached` takes their presence to mean that the download ended.
        snapshot_download(repository, allow_patterns=[file for file in files if file.endswith(_TOKENIZER_SUFFIXES)])
        return Path(snapshot_download(repository, allow_patterns=weights))
    except InputError:
        raise
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot get the model '{repository}' from the Hugging Face hub ({describe(error)}). Check the name and "
            f"the network, or give a local folder. Short names: {', '.join(SHORT_NAMES)}."
        ) from error
