"""Loss terms that several defenses share."""

from torch import Tensor


def symmetric_kl(first_logits: Tensor, second_logits: Tensor) -> Tensor:
    """Return KL(p || q) + KL(q || p), averaged over the batch."""
    p, q = first_logits.float().log_softmax(-1), second_logits.float().log_softmax(-1)
    return ((p.exp() - q.exp()) * (p - q)).sum(-1).mean()
