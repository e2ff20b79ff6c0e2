"""A few inputs on which a shortcut must agree with a model's own forward pass before it is taken."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from advbench.core.types import Texts
from advbench.models.tokens import TokenArray, Tokenizer

PROBES: list[Texts] = [
    ("a",),
    ("The film was not very good, and I can't say why.",),
    ("Naïve, but FUNNY", "is it 2 dull?"),
]

TYPICAL: list[Texts] = [
    ("What a wonderful, moving story: we loved every minute!",),
    ("dull , clumsy and far too long .",),
    ("Shares fell 3.2% on Monday after the bank cut its forecast (Reuters).",),
    ("WIN a free prize!!! Call 0800 123456 now or visit example.com",),
    ("you are an idiot and nobody likes you",),
    ("Thanks, see you at lunch tomorrow :)",),
    ("a wnoderful st0ry abuot tw0 frxends, t e r r i b l y told",),
    ("The team won the final, and researchers say the new software is faster than ever.",),
    ("Это 很好, aber nicht schön", "the the the the - - - -"),
]
"""Texts of many kinds, from which shortcuts learn what a model's inputs are like. They are of no data set."""

ROUNDING = {torch.float32: 1e-4, torch.bfloat16: 0.1}
"""How far two ways to compute one model may differ, as a share of the largest value."""


def probe_inputs(tokenizer: Tokenizer, texts: Sequence[Texts] = tuple(PROBES)) -> list[TokenArray]:
    """Return `texts` as a model's inputs."""
    return [text.tokens.as_array() for text in tokenizer.encode(texts)]


def agree(found: Tensor, expected: Tensor, tolerance: float = ROUNDING[torch.float32]) -> bool:
    """Return whether two tensors are equal to within `tolerance`, a share of the largest expected value."""
    margin = tolerance * float(expected.abs().max())
    return found.shape == expected.shape and torch.allclose(found, expected, rtol=0, atol=margin)


def is_hooked(module: nn.Module) -> bool:
    """Return whether a module has a hook. That may act on other inputs than the probes, so those prove nothing."""
    return bool(module._forward_hooks or module._forward_pre_hooks or "forward" in vars(module))
