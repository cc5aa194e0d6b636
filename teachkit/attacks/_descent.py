"""One run of Adam for CW, in which each sample stops on its own."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from teachkit._support.vectors import Bounds, clip
from teachkit.attacks._task import Task, gradient

REVIEWS = 10  # so often in a run, a sample whose loss has stopped falling leaves it
STILL_FALLING = 0.9999
INSIDE = 0.9999  # tanh never reaches ±1


def descend(
    task: Task,
    loss_of: Callable[[Tensor, Tensor, Tensor], Tensor],
    c: Tensor,
    steps: int,
    step_size: float,
    confidence: float,
    bounds: Bounds,
) -> tuple[Tensor, Tensor]:
    """Minimise `loss_of(‖δ‖², margin, c)`.

    Returns each sample's nearest success and its ‖δ‖², which is inf for none.
    """
    done = task.fooled(task.x) & (confidence == 0)
    rows = task.rows()[~done]
    best = task.x.clone()
    smallest = torch.full_like(c, math.inf).masked_fill(done, 0)
    lowest = torch.full_like(c, math.inf)
    reviewed = lowest.clone()
    w = _unsquash(task.x, bounds)
    adam = torch.optim.Adam([w], step_size, fused=True)

    for step in range(steps):
        if len(rows) == 0:
            break
        part = task[rows]
        with torch.enable_grad():
            free = w[rows].requires_grad_()
            points = _squash(free, bounds)
            lead, won = part.score(points, "margin")
            squared = (points - part.x).flatten(1).square().sum(1)
            loss = loss_of(squared, -lead, c[rows])
            slope = gradient(loss.sum(), free)
        w.grad = torch.zeros_like(w).index_copy_(0, rows, slope)
        adam.step()

        closer = won & (lead >= confidence) & (squared < smallest[rows])
        best[rows[closer]] = points[closer]
        smallest[rows[closer]] = squared[closer]
        lowest[rows] = torch.minimum(lowest[rows], loss)
        if step % math.ceil(steps / REVIEWS) == 0:
            rows = rows[lowest[rows] < STILL_FALLING * reviewed[rows]]
            reviewed = lowest.clone()
    return best, smallest


def _squash(w: Tensor, bounds: Bounds) -> Tensor:
    """Adam moves w freely, and tanh keeps the point within the bounds."""
    if bounds is None:
        return w
    low, high = bounds
    return clip(low + (high - low) * (w.tanh() + 1) / 2, bounds)


def _unsquash(x: Tensor, bounds: Bounds) -> Tensor:
    if bounds is None:
        return x.clone()
    low, high = bounds
    return ((2 * (x - low) / (high - low) - 1) * INSIDE).atanh()
