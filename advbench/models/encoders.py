"""An encoder's last hidden states: by the packed path where that is shown to agree, and else by its own."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from advbench.models.batches import Padded
from advbench.models.fast.linear import FrozenLinear, speed_up_linear_layers
from advbench.models.fast.packed import Linear, PackedEncoder
from advbench.models.fast.quantized import QuantizedLinear, has_fast_8_bits
from advbench.models.probes import ROUNDING, TYPICAL, agree, is_hooked, probe_inputs
from advbench.models.tokens import TokenArray, Tokenizer

Encode = Callable[[Sequence[TokenArray]], list[Tensor]]

_LEAST_QUANTIZED_WIDTH = 256


def packed_copy(model: Any, *linears: type[Linear]) -> PackedEncoder | None:
    """Return a copy that runs without padding, or None for a model of another shape. Check the copy's answers."""
    if not PackedEncoder.supports(model.config) or any(map(is_hooked, model.modules())):
        return None
    try:
        return PackedEncoder(model.base_model, *linears)
    except AttributeError:
        return None


def quantized_copy(model: Any, tokenizer: Tokenizer, *, every_row: bool) -> PackedEncoder | None:
    """Return a packed copy that is quantized to 8 bits, or None where that would be no faster.

    `every_row` says that all tokens' states will be asked for, and not the first token's alone.
    """
    is_wide = PackedEncoder.supports(model.config) and model.config.hidden_size >= _LEAST_QUANTIZED_WIDTH
    if not (is_wide and model.device.type == "cpu" and model.dtype == torch.float32 and has_fast_8_bits()):
        return None
    # For first rows the last layer is cheap. Its sums vary with the batch in a last digit, which 8 bits would enlarge.
    if (copy := packed_copy(model, QuantizedLinear, QuantizedLinear if every_row else FrozenLinear)) is not None:
        with torch.inference_mode():
            copy.all_rows(probe_inputs(tokenizer, TYPICAL))
    return copy


def suits_packing(encoder: Any, inputs: Sequence[TokenArray]) -> bool:
    """Return whether the packed path reads these inputs as the encoder does.

    RoBERTa gives no position to a padding token that a text spells out, and the packed path would.
    """
    pad_id = encoder.embeddings.position_embeddings.padding_idx
    return pad_id is None or not any(pad_id in rows[0] for rows in inputs)


def hidden_states_of(encoder: Any, tokenizer: Tokenizer) -> Encode:
    """Return a function that gives the last hidden state of every token of each input."""

    def plainly(inputs: Sequence[TokenArray]) -> list[Tensor]:
        batch = Padded.of(inputs, tokenizer.pad_id, encoder.device)
        hidden = encoder(**batch.for_model(encoder), return_dict=True).last_hidden_state
        return [states[: rows.shape[1]] for states, rows in zip(hidden, inputs, strict=True)]

    packed, probes = packed_copy(encoder), probe_inputs(tokenizer)
    tolerance = ROUNDING[encoder.dtype]
    with torch.inference_mode():
        if packed is not None and agree(torch.cat(packed.all_rows(probes)), torch.cat(plainly(probes)), tolerance):
            return packed.all_rows
    speed_up_linear_layers(encoder)
    return plainly
