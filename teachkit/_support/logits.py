"""Parts of a (B, N) batch of logits, and telling logits from probabilities."""

import torch
from torch import Tensor

from teachkit._support import checks


def are_probabilities(outputs: Tensor) -> bool:
    """Whether every row is non-negative and sums to 1, up to rounding."""
    if outputs.numel() == 0 or not (outputs >= 0).all():
        return False
    rounding = torch.finfo(outputs.dtype).eps if outputs.is_floating_point() else 0
    return bool(((outputs.sum(-1) - 1).abs() < max(1e-4, 2 * rounding)).all())


def logarithm(probabilities: Tensor) -> Tensor:
    """Finite logits whose softmax is these probabilities."""
    return probabilities.clamp_min(torch.finfo(probabilities.dtype).tiny).log()


def refuse_probabilities(logits: Tensor) -> None:
    """A second softmax would give a wrong entropy, and no error.

    Reading a value makes a GPU wait, and under vmap it is an error. So in training we
    only ask autograd whether the last operation was a softmax.
    """
    if torch._C._are_functorch_transforms_active():
        return
    if logits.requires_grad:
        found = type(logits.grad_fn).__name__.startswith("Softmax")
    else:
        found = are_probabilities(logits)
    if found:
        raise ValueError(
            "these look like probabilities, as every row sums to 1, but logits are "
            "needed. Pass their .log(), or leave out the model's last softmax. If they "
            "are logits, subtract 1 from them, which changes no probability."
        )


def log_probabilities(logits: Tensor) -> Tensor:
    """log f. It stays finite, as does its gradient, where f underflows to 0."""
    checks.two_classes(logits)
    refuse_probabilities(logits)
    return logits.log_softmax(-1).clamp_min(torch.finfo(logits.dtype).min)


def true_class(values: Tensor, y: Tensor) -> Tensor:
    """(B, N) → (B,): each row's value at its true class."""
    checks.same_rows(values, y)
    return values.gather(1, y[:, None])[:, 0]


def wrong_classes(values: Tensor, y: Tensor) -> Tensor:
    """(B, N) → (B, N−1): each row without its true class."""
    checks.same_rows(values, y)
    columns = torch.arange(values.shape[1] - 1, device=values.device)
    return values.gather(1, columns + (columns >= y[:, None]))
