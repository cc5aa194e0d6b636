"""What counts as an attack's success, and the losses that it raises to get there."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from teachkit._support.logits import true_class
from teachkit.losses import margin

Loss = str | Callable[[Tensor, Tensor], Tensor]
Target = int | Tensor | None


def has_detector(model: nn.Module) -> bool:
    """Whether the model's last logit means "no answer". It says so by `.rejects`."""
    return any(getattr(part, "rejects", False) for part in model.modules())


def is_fooled(
    logits: Tensor, y: Tensor, target: Tensor | None, detector: bool = False
) -> Tensor:
    """(B,) whether the model answers the target or, without one, any wrong class."""
    answers = logits.argmax(1)
    if target is not None:
        return answers == target
    wrong = answers != y
    return wrong & (answers != logits.shape[1] - 1) if detector else wrong


def attack_loss(
    loss: Loss, logits: Tensor, y: Tensor, target: Tensor | None, detector: bool = False
) -> Tensor:
    """(B,) the true class's loss or, with a target, minus the target's loss.

    `loss` is "ce", "margin", "dlr", or a function (logits, labels) → (B,).
    """
    if isinstance(loss, str):
        if loss not in NAMED:
            raise ValueError(
                f"loss must be a function or one of {', '.join(NAMED)}, not {loss!r}"
            )
        if detector:
            logits = logits[:, :-1] if loss == "ce" else with_detector(logits, y)
        if loss == "dlr" and target is not None:
            return targeted_dlr(logits, y, target)
        loss = NAMED[loss]
    values = loss(logits, y) if target is None else -loss(logits, target)
    if values.shape != y.shape:
        raise ValueError(
            f"the loss must give one value per sample, not {tuple(values.shape)}"
        )
    return values


def with_detector(logits: Tensor, y: Tensor) -> Tensor:
    """(B, N + 1) → (B, N), where the last logit means "no answer".

    A wrong class must exceed both that logit and the true one, so their soft maximum
    takes the true one's place.
    """
    both = torch.logaddexp(true_class(logits, y), logits[:, -1])
    return logits[:, :-1].scatter(1, y[:, None], both[:, None])


def dlr(logits: Tensor, y: Tensor) -> Tensor:
    """Difference of logits ratio (Croce and Hein, 2020): the logits' scale cancels."""
    z = _largest(logits, 3)
    return -margin(logits, y) / (z[:, 0] - z[:, 2] + 1e-12)


def targeted_dlr(logits: Tensor, y: Tensor, target: Tensor) -> Tensor:
    z = _largest(logits, 4)
    gap = true_class(logits, target) - true_class(logits, y)
    return gap / (z[:, 0] - (z[:, 2] + z[:, 3]) / 2 + 1e-12)


def _largest(logits: Tensor, count: int) -> Tensor:
    if logits.shape[1] < count:
        raise ValueError(
            f'this DLR loss needs {count} classes, not {logits.shape[1]}: use "margin"'
        )
    return logits.topk(count).values


NAMED: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "ce": lambda logits, y: F.cross_entropy(logits, y, reduction="none"),
    "margin": lambda logits, y: -margin(logits, y),
    "dlr": dlr,
}
