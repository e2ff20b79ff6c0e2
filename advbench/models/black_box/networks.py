"""Asking a transformers pipeline, or a model with its tokenizer, through its own forward pass."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy, deepcopy
from dataclasses import replace
from typing import Any

import torch

from advbench.core.errors import InputError
from advbench.core.types import Texts
from advbench.models.black_box.model import Scorer
from advbench.models.black_box.reading import Declared

_NO_LIMIT = 10**6


def declared_by(config: Any) -> Declared:
    """Return what a transformers config says of its model's scores."""
    labels = getattr(config, "id2label", None) or {}
    multi_label = getattr(config, "problem_type", None) == "multi_label_classification"
    return Declared(tuple(str(labels[index]) for index in sorted(labels)), "logits", multi_label)


def open_pair(network: Any, tokenizer: Any) -> Scorer:
    """Return a way to ask a network for logits, with a copy of its tokenizer."""
    # A fast tokenizer keeps the padding and truncation of its last call.
    tokenizer = deepcopy(tokenizer)
    config = getattr(network, "config", None)
    pad_id = tokenizer.pad_token_id
    can_pad = pad_id is not None and pad_id == getattr(config, "pad_token_id", None)
    options = _truncation(network, tokenizer) | ({"padding": True, "padding_side": "right"} if can_pad else {})

    def forward(texts: Sequence[Texts]) -> torch.Tensor:
        inputs = tokenizer(*map(list, zip(*texts, strict=True)), return_tensors="pt", **options)
        output = network(**inputs.to(next(network.parameters()).device))
        return output if isinstance(output, torch.Tensor) else output["logits" if isinstance(output, dict) else 0]

    def ask(texts: Sequence[Texts]) -> torch.Tensor:
        # A model that wants padding on the left may also count positions from there, so it gets none.
        batches = [texts] if can_pad and tokenizer.padding_side == "right" else [[text] for text in texts]
        with _evaluating(network):
            return torch.cat([forward(batch) for batch in batches])

    return Scorer(ask, declared_by(config))


def open_pipeline(pipeline: Any, name: str) -> Scorer:
    """Return a way to ask a copy of a text-classification pipeline for logits. Messages call it `name`."""
    from transformers import TextClassificationPipeline

    if not isinstance(pipeline, TextClassificationPipeline):
        raise InputError(f"{name} is no text-classification pipeline. Give a function that turns it into scores.")
    # It counts its calls.
    pipeline = copy(pipeline)
    pipeline.tokenizer = deepcopy(pipeline.tokenizer)
    # transformers has no public way to the arguments that a pipeline was made with.
    options = _truncation(pipeline.model, pipeline.tokenizer) | pipeline._preprocess_params
    function = pipeline._postprocess_params.get("function_to_apply")
    declared = declared_by(pipeline.model.config)
    if function is not None and function.value != "none":
        declared = replace(declared, multi_label=function.value == "sigmoid")

    def ask(texts: Sequence[Texts]) -> Any:
        inputs = [text[0] if len(text) == 1 else {"text": text[0], "text_pair": text[1]} for text in texts]
        pipeline.call_count = 0
        with _evaluating(pipeline.model):
            return pipeline(inputs, top_k=None, function_to_apply="none", **options)

    return Scorer(ask, declared)


def _truncation(network: Any, tokenizer: Any) -> dict[str, Any]:
    positions = getattr(getattr(network, "config", None), "max_position_embeddings", None) or 0
    limit = min(tokenizer.model_max_length, positions if positions > 0 else _NO_LIMIT)
    return {"truncation": True, "max_length": limit} if limit < _NO_LIMIT else {}


@contextmanager
def _evaluating(network: torch.nn.Module) -> Iterator[None]:
    modes = [(module, module.training) for module in network.modules()]
    network.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        for module, was_training in modes:
            module.training = was_training
