"""PEFT adapters, such as LoRA. Each is merged into its base model, which from then on is like any other."""

import warnings
from typing import Any

from advbench.core.errors import InputError, describe
from advbench.models.heads import AS_FUNCTION
from advbench.models.source import ModelSource
from advbench.models.weights import read_weights, weight_files

_PREFIX = "base_model.model."


def merge_adapter(model: Any, source: ModelSource, keeps_head: bool) -> tuple[Any, set[str]]:
    """Return `model` with the adapter of `source` merged in, and the names of the weights that it brought whole.

    Unless `keeps_head`, a head of another size than the model's is left out.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            return _merge(model, source, keeps_head)
    except Exception as error:
        raise InputError(
            f"Cannot merge the adapter '{source.name}' into its base model ({describe(error)}). "
            f"To measure it as it is, {AS_FUNCTION}."
        ) from error


def _merge(model: Any, source: ModelSource, keeps_head: bool) -> tuple[Any, set[str]]:
    import peft

    config = peft.PeftConfig.from_pretrained(str(source.folder))
    if config.is_prompt_learning:
        raise ValueError("it learns a prompt, and changes no weights")
    stored = read_weights(weight_files(source.folder)[0])
    table = model.get_input_embeddings()
    table_name = next(name for name, module in model.named_modules() if module is table)
    # An adapter whose training added tokens, often one for padding, brings the whole table.
    for name in (f"{_PREFIX}{table_name}.weight", f"{_PREFIX}{table_name}.base_layer.weight"):
        if name in stored:
            model.resize_token_embeddings(len(stored[name]), mean_resizing=False)
    adapted = (peft.get_peft_model if config.task_type == "SEQ_CLS" else peft.PeftModel)(model, config)
    expected = peft.get_peft_model_state_dict(adapted, save_embedding_layers=False)
    if not keeps_head:
        stored |= {
            name: fresh
            for name, fresh in expected.items()
            if name in stored and stored[name].shape != fresh.shape and "lora_" not in name
        }
    # peft would only warn, and leave those weights as they were drawn.
    if absent := sorted(expected.keys() - stored.keys()):
        raise ValueError(f"it lacks {absent[0]}")
    if unknown := peft.set_peft_model_state_dict(adapted, dict(stored)).unexpected_keys:
        raise ValueError(f"the base model has no place for {unknown[0]}")
    merged = adapted.eval().merge_and_unload().requires_grad_()
    return merged, {name.removeprefix(_PREFIX) for name in stored}
