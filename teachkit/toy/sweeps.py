"""One small net for every α, all trained at once from the same initial weights."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from teachkit import losses
from teachkit._support import checks
from teachkit.models import ToyNet

ALPHAS: tuple[float, ...] = tuple(
    np.r_[0:0.5:11j, 0.6:1.5:10j, 1.75:4:10j, 4.4:8:10j].round(2).tolist()
)
Loss = Callable[[Tensor, Tensor, float], Tensor]  # (logits, y, alpha) → one number
# Logits → the loss's gradient with respect to them. Both are (α, classes, points).
Gradient = Callable[[Tensor], Tensor]
MOMENTUM = 0.9
LARGEST_WEIGHT = 1e15  # beyond it, a logit can overflow
SNAPSHOTS = 30  # closer together at the start, when the boundary moves most


@dataclass(frozen=True)
class Sweep:
    alphas: tuple[float, ...]
    # Step → ToyNet's parameters, with a first dimension for α.
    snapshots: dict[int, list[Tensor]]
    diverged: tuple[float, ...]  # these α have no net

    def net(self, alpha: float, step: int | None = None) -> ToyNet:
        """The net of that α: at the end, or after one of the steps in `snapshots`."""
        if alpha not in self.alphas:
            raise ValueError(
                f"this sweep has no α = {alpha}: choose from {self.alphas}"
            )
        if alpha in self.diverged:
            raise checks.Diverged(divergence([alpha]))
        weights = self.snapshots[max(self.snapshots) if step is None else step]
        net = ToyNet(*weights[2].shape[1:]).to(weights[0]).requires_grad_(False)
        for parameter, values in zip(net.parameters(), weights, strict=True):
            parameter.copy_(values[self.alphas.index(alpha)].view_as(parameter))
        return net.eval()


def divergence(alphas: Sequence[float]) -> str:
    where = f"α = {min(alphas):g}"
    if len(alphas) > 1:
        where = f"{len(alphas)} values of α, from {min(alphas):g} to {max(alphas):g}"
    return (
        f"Training diverged at {where}. That happens if the loss has no lower limit, "
        "grows too fast, divides by 0, or takes a log or root of 0 or less."
    )


@torch.inference_mode(False)
@torch.no_grad()
def sweep(
    x: Tensor,
    y: Tensor,
    alphas: Sequence[float] = ALPHAS,
    *,
    loss: Loss | None = None,
    width: int = 16,
    steps: int = 500,
    learning_rate: float = 0.05,
    seed: int = 0,
    after_step: Callable[[], object] | None = None,
) -> Sweep:
    """Train a `ToyNet` for each α, by full-batch SGD with momentum.

    `loss` is a function (logits, y, alpha) → one number; by default
    `losses.entropy_loss`. The points should lie within about ±1. If the training
    diverges at some α, a warning says so, and the other nets can still be used.
    `after_step` is called after each step, and may end the sweep by raising an error.

    A student waits for these nets after every click, and they are so small that
    `training.train` would take several times as long. So autograd gives only the loss's
    gradient, and the net's backward pass is written out here. Tensors are
    (α, units, points).
    """
    _check(x, y, alphas, width, steps)
    start = ToyNet(max(2, int(y.max()) + 1), width, seed=seed).to(x)
    weights = [
        p.view(1, len(p), -1).repeat(len(alphas), 1, 1) for p in start.parameters()
    ]
    velocities = [torch.zeros_like(weight) for weight in weights]
    w1, b1, w2, b2 = weights
    points = x.T.contiguous()
    first = start(x).T.expand(len(alphas), -1, -1)
    loss_gradient = _gradient_of(loss or losses.entropy_loss, first, y.clone(), alphas)
    kept = {round(steps * (i / SNAPSHOTS) ** 2) for i in range(SNAPSHOTS + 1)}
    snapshots = {0: [weight.clone() for weight in weights]}

    for step in range(1, steps + 1):
        # Every net sees the same points, so their first layers are one product.
        hidden = torch.addmm(b1.flatten(0, 1), w1.flatten(0, 1), points).relu_()
        hidden = hidden.view(len(alphas), width, -1)
        d_logits = loss_gradient(torch.baddbmm(b2, w2, hidden))
        # It passes back only where the ReLU is on.
        d_hidden = torch.ops.aten.threshold_backward(w2.mT @ d_logits, hidden, 0)
        gradients = (
            d_hidden @ x,
            d_hidden.sum(2, keepdim=True),
            d_logits @ hidden.mT,
            d_logits.sum(2, keepdim=True),
        )
        for weight, velocity, gradient in zip(
            weights, velocities, gradients, strict=True
        ):
            torch.add(gradient, velocity, alpha=MOMENTUM, out=velocity)
            weight.sub_(velocity, alpha=learning_rate)
        if step in kept:
            snapshots[step] = [weight.clone() for weight in weights]
        if after_step is not None:
            after_step()

    largest = torch.cat([weight.flatten(1) for weight in weights], 1).abs().amax(1)
    sizes = zip(alphas, largest, strict=True)
    diverged = tuple(alpha for alpha, size in sizes if not size < LARGEST_WEIGHT)
    if diverged:
        checks.warn(f"{divergence(diverged)} Points far beyond ±1 can also cause it.")
    return Sweep(tuple(alphas), snapshots, diverged)


def _gradient_of(
    loss: Loss, first: Tensor, y: Tensor, alphas: Sequence[float]
) -> Gradient:
    """By autograd. `torch.func.vmap` turns the loss for one α into that for all."""
    alpha = first.new_tensor(alphas)
    batched: Callable[..., Tensor] = torch.func.vmap(loss, in_dims=(0, None, 0))

    def at_once(logits: Tensor) -> Tensor:
        return batched(logits.mT, y, alpha)

    def one_by_one(logits: Tensor) -> Tensor:
        pairs = zip(logits.mT, alphas, strict=True)
        return torch.stack([loss(own, y, each) for own, each in pairs])

    with torch.enable_grad():
        tried = first[-1].T.clone().requires_grad_()
        checks.one_loss(loss(tried, y, float(alphas[-1])), "the loss")
        values = at_once
        try:
            at_once(first.clone().requires_grad_())
        except (RuntimeError, TypeError, ValueError):
            checks.warn(
                "This loss cannot be batched over α, so the sweep takes longer. "
                "An `if` on a value, .item() and indexing by a mask all prevent it."
            )
            values = one_by_one

    def gradient(logits: Tensor) -> Tensor:
        with torch.enable_grad():
            found = values(logits.requires_grad_())
            d_logits = torch.autograd.grad(found.sum(), logits)[0]
        # The log of a negative number is NaN, and yet has a gradient.
        return d_logits + 0 * found.detach().view(-1, 1, 1)

    return gradient


def _check(
    x: Tensor, y: Tensor, alphas: Sequence[float], width: int, steps: int
) -> None:
    in_the_plane = x.ndim == 2 and x.shape[1] == 2 and len(x) and x.isfinite().all()
    if not in_the_plane or y.shape != x.shape[:1]:
        raise ValueError(
            "x must hold (B, 2) finite points, at least one, and y their B labels"
        )
    finite = len(alphas) and all(0 <= alpha < math.inf for alpha in alphas)
    if not (finite and width >= 1 and steps >= 1):
        raise ValueError(
            "every α must be finite and 0 or more, and width and steps at least 1"
        )
