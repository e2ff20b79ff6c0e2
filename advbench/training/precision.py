"""Whether a training's products are made in 16 bits, and in which kind."""

from typing import Any

import torch

from advbench.core.errors import InputError, describe
from advbench.messages.progress import log
from advbench.models.batches import Padded
from advbench.models.classifier import Classifier
from advbench.models.probes import probe_inputs

# In a narrower model, converting the numbers costs a CPU about as much as the faster products save.
_LEAST_WIDTH = 256


def half_precision(classifier: Classifier, asked: bool | None) -> torch.dtype | None:
    """Return the 16-bit type in which `classifier` trains, or None for float32.

    `asked` is the setting `mixed_precision`. Left at None, 16 bits are used where they are faster and the model can run
    in them. If they were asked for and it cannot, this raises `InputError`.
    """
    on_cuda = classifier.device.type == "cuda"
    is_wide = classifier.model.get_input_embeddings().weight.shape[1] >= _LEAST_WIDTH
    is_faster = on_cuda or (is_wide and _cpu_has_bfloat16())
    if not (is_faster if asked is None else asked):
        return None
    half = torch.float16 if on_cuda and not torch.cuda.is_bf16_supported(False) else torch.bfloat16
    if failure := _failure_in(half, classifier):
        cause = f"'{classifier.source.name}' cannot run in mixed precision ({failure})."
        if asked:
            raise InputError(f"{cause} Use --set mixed_precision=false.")
        log.warning("%s It trains in float32.", cause)
        return None
    if not (on_cuda or _cpu_has_bfloat16()):
        log.warning("torch finds no bfloat16 in this CPU, so --set mixed_precision=false may train far faster.")
    return half


def _failure_in(half: torch.dtype, classifier: Classifier) -> str | None:
    """The first DeBERTa masks with a number that 16 bits cannot hold, and T5 overflows float16."""
    batch = Padded.of(probe_inputs(classifier.tokenizer), classifier.tokenizer.pad_id, classifier.device)
    try:
        with torch.no_grad(), torch.autocast(classifier.device.type, dtype=half):
            return None if classifier(batch).isfinite().all() else "its logits are not finite"
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:
        return describe(error)


def _cpu_has_bfloat16() -> bool:
    """False where torch is too old to say."""
    capabilities: dict[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))
