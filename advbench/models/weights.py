"""Which of a folder's files hold a model's weights, told without loading any."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

from advbench.core.errors import InputError, describe

CONFIG, ADAPTER_CONFIG = "config.json", "adapter_config.json"
HEADS_FILE = "heads.safetensors"
# In the order in which transformers and peft look for them.
_MODEL_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
_ADAPTER_FILES = ("adapter_model.safetensors", "adapter_model.bin")


def read_settings(path: Path) -> dict[str, Any]:
    """Return the content of one of a model's JSON files. One that is absent has no settings."""
    try:
        return dict(json.loads(path.read_text(encoding="utf-8"))) if path.is_file() else {}
    except (OSError, ValueError, TypeError, RecursionError) as error:
        raise InputError(f"Cannot read '{path}' ({describe(error)}). Save or download the model again.") from error


def weight_names(folder: Path, offered: Collection[str]) -> list[str]:
    """Return the files that would be loaded out of those `offered`. `folder` must hold the JSON files among them."""
    if ADAPTER_CONFIG in offered:
        candidates: tuple[str, ...] = _ADAPTER_FILES
    else:
        named = read_settings(folder / CONFIG).get("transformers_weights")
        candidates = (named,) if named else _MODEL_FILES
    first = next((name for name in candidates if name in offered), None)
    if first is None:
        return []
    return sorted(set(read_settings(folder / first).get("weight_map", {}).values())) if ".index." in first else [first]


def weight_files(folder: Path) -> list[Path]:
    """Return a folder's files of weights, or none unless all of them are there."""
    files = [folder / name for name in weight_names(folder, [path.name for path in folder.iterdir()])]
    return files if all(path.is_file() for path in files) else []


def is_pickle(file: Path | str) -> bool:
    """Return whether transformers would unpickle a file: any but safetensors, whatever an index says."""
    return Path(file).suffix != ".safetensors"


def weight_shapes(folder: Path) -> dict[str, tuple[int, ...]]:
    """Return the shape of each weight in a folder. Call it on a pickle only once that has been allowed."""
    from safetensors import SafetensorError, safe_open

    shapes: dict[str, tuple[int, ...]] = {}
    for path in weight_files(folder):
        if is_pickle(path):
            shapes |= {name: tuple(weight.shape) for name, weight in read_weights(path).items()}
            continue
        try:
            with safe_open(path, "np") as file:
                shapes |= {name: tuple(file.get_slice(name).get_shape()) for name in list(file.keys())}
        except SafetensorError as error:
            raise InputError(f"Cannot read '{path}' ({describe(error)}). Save or download the model again.") from error
    return shapes


def read_weights(path: Path) -> dict[str, Any]:
    """Return the tensors in a file by their names. Call it on a pickle only once that has been allowed."""
    import safetensors.torch
    import torch

    return dict(torch.load(path, "cpu", weights_only=True) if is_pickle(path) else safetensors.torch.load_file(path))
