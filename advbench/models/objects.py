"""A transformers object as a model's files, so that it can be trained, attacked by gradient and sent to workers."""

from __future__ import annotations

import copy
import shutil
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from advbench.core.errors import InputError
from advbench.core.files import scratch_folder
from advbench.core.imports import is_a
from advbench.models.lengths import length_in_use
from advbench.models.source import IN_MEMORY, ModelSource, folder_source

if TYPE_CHECKING:
    from torch import Tensor

_STOCK_PACKAGES = ("torch", "transformers", "peft")
_NETWORKS = ("transformers.PreTrainedModel", "peft.PeftModel")
_PIPELINE_STEPS = {"preprocess", "forward", "_forward", "postprocess", "run_single"}


def is_transformers_object(obj: object) -> bool:
    """Return whether an object is a pipeline, or a pair of a model and a tokenizer. Nothing is imported."""
    if isinstance(obj, tuple | list):
        return len(obj) == 2 and is_a(obj[0], *_NETWORKS) and is_a(obj[1], "transformers.PreTrainedTokenizerBase")
    return is_a(obj, "transformers.Pipeline")


def source_of(obj: Any) -> ModelSource | None:
    """Return a saved copy of `obj`, or None if the copy might not answer as the object does.

    The object is only read. Everything is run on a twin of it: on the CPU, in float32 and without dropout.
    """
    if not is_transformers_object(obj):
        return None
    pipeline = None if isinstance(obj, tuple | list) else obj
    model, tokenizer = obj if pipeline is None else (obj.model, obj.tokenizer)
    if not (_is_stock(model, tokenizer) and (pipeline is None or _is_stock_pipeline(pipeline))):
        return None
    import torch

    from advbench.models.loading import quiet_transformers

    folder = scratch_folder()
    with torch.random.fork_rng([]), torch.no_grad(), quiet_transformers():
        source = _saved(_twin(model), copy.deepcopy(tokenizer), pipeline, folder)
    if source is None:
        shutil.rmtree(folder)
        return None
    stock = model.get_base_model() if is_a(model, "peft.PeftModel") else model
    return replace(source, name=(Path(stock.name_or_path).name or type(stock).__name__) + IN_MEMORY)


def _is_stock_class(kind: type) -> bool:
    return kind.__module__.partition(".")[0] in _STOCK_PACKAGES


def _is_stock(model: Any, tokenizer: Any) -> bool:
    """Code of the user's may act on other texts than the probes, and files hold none of it."""
    from advbench.models.probes import is_hooked

    if not (is_a(model, *_NETWORKS) and _is_stock_class(type(tokenizer))):
        return False
    # transformers saves only the adapter of a model that it has put one into itself.
    if getattr(model, "is_quantized", False) or getattr(model, "_hf_peft_config_loaded", False):
        return False
    is_plain = all(_is_stock_class(type(module)) and not is_hooked(module) for module in model.modules())
    return is_plain and not any(weight.is_meta for weight in model.parameters())


def _is_stock_pipeline(pipeline: Any) -> bool:
    import transformers

    return type(pipeline) is transformers.TextClassificationPipeline and not _PIPELINE_STEPS & vars(pipeline).keys()


def _twin(model: Any) -> Any:
    import torch

    # Copied straight to the CPU, since a GPU may have no room for the model twice.
    weights = {id(w): torch.nn.Parameter(w.detach().to("cpu", copy=True), False) for w in model.parameters()}
    return copy.deepcopy(model, weights).to("cpu").float().eval()


def _saved(model: Any, tokenizer: Any, pipeline: Any, folder: Path) -> ModelSource | None:
    from advbench.models.loading import load_model, load_tokenizer
    from advbench.models.probes import agree

    is_adapted = is_a(model, "peft.PeftModel")
    kind = type(model.get_base_model() if is_adapted else model).__name__
    # Of any other model only the weights are used, to start a training from.
    is_classifier = kind.endswith("ForSequenceClassification")
    try:
        expected = _logits(model, copy.deepcopy(tokenizer)) if is_classifier else None
        if pipeline is not None and (expected is None or not _adds_nothing(pipeline, model, tokenizer, expected)):
            return None
        model = model.merge_and_unload() if is_adapted else model
    except (AttributeError, IndexError, NotImplementedError, RuntimeError, TypeError, ValueError):
        return None
    if tokenizer.is_fast:
        # These are left over from the tokenizer's last call, and would be saved.
        tokenizer.backend_tokenizer.no_truncation()
        tokenizer.backend_tokenizer.no_padding()
    if pipeline is not None and (limit := pipeline._preprocess_params.get("max_length")):
        tokenizer.model_max_length = limit
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    try:
        source = folder_source(kind, folder)
        saved, missing = load_model(kind, source)
        saved_tokenizer = load_tokenizer(source, length_in_use(source)).pretrained
    except InputError:
        return None
    return (
        None if missing or (expected is not None and not agree(_logits(saved, saved_tokenizer), expected)) else source
    )


def _logits(model: Any, tokenizer: Any) -> Tensor:
    import torch

    from advbench.models.probes import PROBES

    return torch.cat([model(**tokenizer(*texts, return_tensors="pt"), return_dict=True).logits for texts in PROBES])


def _adds_nothing(pipeline: Any, model: Any, tokenizer: Any, logits: Tensor) -> bool:
    """Whether the pipeline gives the logits, or the probabilities that the config implies."""
    import torch

    from advbench.models.probes import PROBES, agree

    twin, config = copy.copy(pipeline), model.config
    twin.model, twin.tokenizer, twin.device = model, copy.deepcopy(tokenizer), torch.device("cpu")
    answers = twin(
        [dict(zip(("text", "text_pair"), texts, strict=False)) for texts in PROBES], top_k=None, batch_size=1
    )
    by_label = [{entry["label"]: entry["score"] for entry in answer} for answer in answers]
    scores = torch.tensor([[row[config.id2label[index]] for index in range(config.num_labels)] for row in by_label])
    has_sigmoids = config.num_labels == 1 or config.problem_type == "multi_label_classification"
    return agree(scores, logits) or agree(scores, logits.sigmoid() if has_sigmoids else logits.softmax(1))
