"""Whether a training's products are made in 16 bits, and in which kind."""

from typing import Any

import torch

from advbench.core.errors import InputError, describe
from advbench.messages.progress import log
from advbench.models.batches import Padded
from advbench.models.classifier import Classifier
from advbench.models.probes import probe_inputs


def half_precision(classifier: Classifier, asked: bool | None) -> torch.dtype | None:
    """None for float32. If nothing is `asked`, 16 bits are used on CUDA, by a model that can run in them."""
    on_cuda = classifier.device.type == "cuda"
    if not (on_cuda if asked is None else asked):
        return None
    half = torch.float16 if on_cuda and not torch.cuda.is_bf16_supported(False) else torch.bfloat16
    if failure := _failure_in(half, classifier):
        cause = f"'{classifier.source.name}' cannot run in mixed precision ({failure})."
        if asked:
            raise InputError(f"{cause} Use --set mixed_precision=false.")
        log.warning("%s It trains in float32.", cause)
        return None
    if not on_cuda and _cpu_lacks_bfloat16():
        log.warning("This CPU has no bfloat16, so training is far faster with --set mixed_precision=false.")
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


def _cpu_lacks_bfloat16() -> bool:
    """False where torch is too old to say."""
    capabilities: dict[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()
    known = [has for name, has in capabilities.items() if "bf16" in name]
    return bool(known) and not any(known)
