"""The corner that imports transformers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers

from advbench.core.errors import InputError, describe
from advbench.models.adapters import merge_adapter
from advbench.models.devices import choose_device
from advbench.models.fast.allocator import page_out
from advbench.models.fast.linear import speed_up_linear_layers
from advbench.models.heads import AS_FUNCTION, is_classifier, label_names, output_names
from advbench.models.source import ModelSource
from advbench.models.tokens import Tokenizer

_LARGE_BYTES = 2**32
_PAGED_OUT_BYTES = 2**23


def load_pretrained_tokenizer(source: ModelSource) -> Any:
    """Return a model's tokenizer as transformers gives it."""
    return _from_pretrained(transformers.AutoTokenizer, source, source.tokenizer_folder)


def load_tokenizer(source: ModelSource, max_length: int) -> Tokenizer:
    """Return a model's tokenizer, which cuts inputs to `max_length` word pieces."""
    pretrained, config = load_pretrained_tokenizer(source), source.config
    if not pretrained.is_fast:
        raise InputError(f"'{source.name}' has no fast tokenizer. To measure a finished classifier, {AS_FUNCTION}.")
    # The model's own id comes first, since a decoder finds the end of a text by it. Padding is masked, so any will do.
    candidates = (config.get("pad_token_id"), pretrained.pad_token_id, pretrained.eos_token_id, 0)
    known = range(config.get("vocab_size") or len(pretrained))
    pad_id = next(token for token in candidates if token is not None and token in known)
    return Tokenizer(pretrained, max_length, pad_id, knows_types=config.get("type_vocab_size") != 1)


def load_model(auto_class: str, source: ModelSource, **options: Any) -> tuple[Any, list[str]]:
    """Return the model, in float32 by default, and the names of the weights that its files lacked."""
    whole = source.base or source
    options = {"dtype": torch.float32, "output_loading_info": True} | options
    keeps_head = not options.get("ignore_mismatched_sizes")
    if source.base:
        options = _adapted_options(source, options)
    options["use_safetensors"] = None if whole.is_pickled else True
    model, report = _from_pretrained(getattr(transformers, auto_class), source, whole.folder, **options)
    # The weights lie in a mapping of the file, all of which stays in memory while any one of them is in use.
    for weight in model.parameters():
        mapped, weight.data = weight.data, weight.data.clone()
        # Or a large model would be in memory twice by the end.
        if mapped.nbytes >= _PAGED_OUT_BYTES:
            page_out(mapped.data_ptr(), mapped.nbytes)
    missing = list(report["missing_keys"])
    if source.base:
        model, brought = merge_adapter(model, source, keeps_head)
        model.config.pad_token_id = source.config.get("pad_token_id", model.config.pad_token_id)
        missing = [name for name in (*missing, *report["mismatched_keys"]) if name not in brought]
    return model, missing


def load_classifier_model(source: ModelSource, new_labels: Sequence[str] | None) -> Any:
    """Return a finished classifier as it is, or with `new_labels` any model, to be fine-tuned on those classes."""
    options: dict[str, Any] = {}
    outputs = _outputs_kept(source, new_labels or ())
    if new_labels is None:
        label_names(source)
    elif not outputs:
        options = {
            "id2label": dict(enumerate(new_labels)),
            "label2id": {name: index for index, name in enumerate(new_labels)},
            "problem_type": None,
            "ignore_mismatched_sizes": True,
        }
    # Fused attention would hide its dropout from `training.dropout`.
    model, missing = load_model("AutoModelForSequenceClassification", source, attn_implementation="eager", **options)
    if model.config.model_type == "modernbert":
        # On a GPU it would compile its parts, and hooks on those would be passed over.
        model.config.reference_compile = False
    if new_labels is not None:
        if outputs:
            _rearrange_head(model, outputs, new_labels)
        vars(model.config).pop("auto_map", None)
    elif missing:
        raise InputError(f"'{source.name}' is no finished classifier: it lacks {missing[0]}. Leave out --no-train.")
    else:
        _require_stock_code(source, type(model).__name__)
    return model


def _outputs_kept(source: ModelSource, new_labels: Sequence[str]) -> dict[int, int]:
    """The output of each new class that a classifier already scores. Empty if its head stays or goes whole."""
    if not new_labels or not is_classifier(source):
        return {}
    old, new = ([name.casefold() for name in names] for names in (output_names(source), new_labels))
    if len(old) == 1 and len(new) == 2:
        return {int(new[0] != old[0]): 0}
    return {} if old == new else {place: old.index(name) for place, name in enumerate(new) if name in old}


def _rearrange_head(model: Any, outputs: dict[int, int], labels: Sequence[str]) -> None:
    """A class without an output starts from a logit of 0, which is what a sigmoid's output is set against."""
    layers = (module for module in model.modules() if isinstance(module, torch.nn.Linear))
    head = [layer for layer in layers if layer.out_features == model.config.num_labels][-1]
    for name, old in list(head.named_parameters()):
        rows = old.new_zeros(len(labels), *old.shape[1:])
        rows[list(outputs)] = old.data[list(outputs.values())]
        setattr(head, name, torch.nn.Parameter(rows))
    head.out_features = model.num_labels = len(labels)
    model.config.id2label, model.config.problem_type = dict(enumerate(labels)), None
    model.config.label2id = {name: index for index, name in enumerate(labels)}


def _require_stock_code(source: ModelSource, stock: str) -> None:
    """The weights of a class with a forward pass of its own load without a word, and then give other answers."""
    config = source.config
    has_own_class = any(not hasattr(transformers, kind) for kind in config.get("architectures") or ())
    if has_own_class or "AutoModelForSequenceClassification" in config.get("auto_map", ()):
        raise InputError(
            f"'{source.name}' was saved by a class of its own. If that predicts as {stock} does, set "
            f'"architectures": ["{stock}"] in its config.json, with no "auto_map". If not, {AS_FUNCTION}.'
        )


def _adapted_options(source: ModelSource, options: dict[str, Any]) -> dict[str, Any]:
    """Those that load an adapter's base model with a head of the adapter's size."""
    labels = options.get("id2label") or dict(enumerate(output_names(source)))
    head = {"id2label": labels, "label2id": {name: index for index, name in labels.items()}}
    return {"problem_type": source.config.get("problem_type")} | options | head | {"ignore_mismatched_sizes": True}


def load_pretrained(auto_class: str, source: ModelSource, device: str = "cpu") -> Any:
    """Return a helper model or its tokenizer, by the name of a transformers class such as "AutoModelForCausalLM".

    On a GPU, or past 4 GiB, the weights are as they were published. Otherwise they are float32, which a CPU prefers.
    """
    if auto_class == "AutoTokenizer":
        return load_pretrained_tokenizer(source)
    target = choose_device(device)
    is_large = sum(path.stat().st_size for path in source.folder.glob("*.safetensors")) > _LARGE_BYTES
    dtype = "auto" if target.type == "cuda" or is_large else torch.float32
    model = load_model(auto_class, source, dtype=dtype)[0].to(target)
    speed_up_linear_layers(model)
    return model


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Silence transformers for a block. It warns at length that a new classification head is untrained."""
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        yield
    finally:
        transformers.logging.set_verbosity(verbosity)


def _from_pretrained(auto_class: Any, source: ModelSource, folder: Path, **options: Any) -> Any:
    try:
        with quiet_transformers():
            return auto_class.from_pretrained(folder, trust_remote_code=False, **options)
    except Exception as error:
        raise InputError(
            f"Cannot load '{source.name}' ({describe(error)}). Give a whole transformers model, with its tokenizer. "
            f"For a model with code of its own, {AS_FUNCTION}."
        ) from error
