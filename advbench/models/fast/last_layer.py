"""Sparing a BERT-shaped classifier the part of its last layer that its head never reads."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

from advbench.models.fast.packed import PackedEncoder
from advbench.models.probes import is_hooked


def first_token_only(model: Any) -> AbstractContextManager[Any]:
    """Return a context within which the last layer of `model` drops all tokens but the first, once it has attended.

    The logits and their gradients stay the same. A model of another shape is left as it is.
    """
    if not PackedEncoder.supports(model.config) or any(map(is_hooked, model.modules())):
        return nullcontext()
    if model.config.model_type == "distilbert":
        norm = model.base_model.transformer.layer[-1].sa_layer_norm
    else:
        norm = model.base_model.encoder.layer[-1].attention.output.LayerNorm
    hook: AbstractContextManager[Any] = norm.register_forward_pre_hook(lambda _, inputs: inputs[0][:, :1])
    return hook
