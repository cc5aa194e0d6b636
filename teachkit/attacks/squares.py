"""The Square attack: random search that sees scores, and never a gradient."""

import math

import torch
from torch import Tensor, nn

from teachkit._support import checks
from teachkit._support.vectors import length, per_sample, unit
from teachkit.attacks._task import AttackResult, Target, Task, attacking
from teachkit.attacks.ball import Ball, Bounds

# when, in the run, the square's area halves.
HALVINGS = (0.001, 0.005, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8)
Window = tuple[slice, slice, slice, slice]


@checks.plain_options
def square(
    model: nn.Module,
    x: Tensor,
    y: Tensor,
    *,
    eps: float,
    steps: int = 5000,
    norm: str = "linf",
    area: float = 0.8,
    start: Tensor | None = None,
    target: Target = None,
    keep_path: bool = False,
    bounds: Bounds = (0.0, 1.0),
    seed: int | None = None,
) -> AttackResult:
    """Square attack (Andriushchenko et al., 2020), in "linf" or "l2".

    Each step redraws the perturbation inside one random square, and keeps the change if
    the margin falls. The first square covers the share `area` of the image. A sample
    stops once the model is fooled. `start` replaces the paper's first guess, which is
    random vertical stripes. An input that is not an image is treated as one row of
    pixels. The path holds about 100 of the iterates.
    """
    ball = Ball(eps, norm, bounds)
    checks.counts(steps=steps)
    if not 0 < area <= 1:
        raise ValueError(
            f"area is a share of the image, above 0 and at most 1, not {area}"
        )
    with attacking(model, x, y, bounds, target, seed) as task:
        height = x.shape[-2] if x.ndim > 2 else 1
        width = x.shape[-1]
        shape = (math.prod(x.shape[1:-2]), height, width)
        stripes = (
            task.signs(len(x), shape[0], 1, width).expand(-1, *shape).reshape(x.shape)
        )
        points = ball.project(
            task.x + eps * ball.direction(stripes)
            if start is None
            else task.like_x(start, bounds),
            task.x,
        )
        points = torch.where(per_sample(task.fooled(task.x), points), task.x, points)
        rows = task.rows()[~task.fooled(points)]
        path = [points.clone()]
        part = task[rows]
        here = points[rows]
        value = part.score(here, "margin")[0] if len(rows) else here

        for step in range(steps):
            if len(rows) == 0:
                break
            pixels = (
                area
                / 2 ** sum(step > share * steps for share in HALVINGS)
                * height
                * width
            )
            trial = _redraw(part, ball, here.reshape(-1, *shape), pixels).reshape(
                here.shape
            )
            # The rest need no query.
            moved = (trial != here).flatten(1).any(1).nonzero()[:, 0]
            if len(moved):
                new_value, won = part[moved].score(trial[moved], "margin")
                better = (new_value > value[moved]) | won
                kept = moved[better]
                here[kept] = trial[kept]
                points[rows[kept]] = trial[kept]
                value[kept] = new_value[better]
                if won.any():
                    left = torch.ones_like(rows, dtype=torch.bool).index_fill_(
                        0, moved[won], False
                    )
                    rows = rows[left]
                    part = part[left]
                    here = here[left]
                    value = value[left]
            if keep_path and step % math.ceil(steps / 100) == 0:
                path.append(points.clone())
        return task.result(points, norm, [*path, points] if keep_path else None)


def _redraw(task: Task, ball: Ball, images: Tensor, pixels: float) -> Tensor:
    """Proposals for (B, C, H, W) images, changed in a square of about that area."""
    # A smaller square holds too little of the budget to matter.
    if ball.norm == "l2" and images.shape[2] > 1:
        pixels = max(pixels, min(25, images[0, 0].numel() / 16))
    clean = task.x.reshape(images.shape)
    window = _window(task, images, pixels)
    signs = task.signs(*images.shape[:2], 1, 1)
    # The square goes to one end of its range in each channel, or else to the other.
    if ball.norm == "linf":
        trial = images.clone()
        ends = [
            ball.project(clean[window] + s * ball.eps, clean[window])
            for s in (signs, -signs)
        ]
        already = (ends[0] == images[window]).flatten(1).all(1)
        trial[window] = torch.where(per_sample(already, trial), ends[1], ends[0])
        return trial

    # In L2 the budget is shared: empty a second square, and spend all that is free on a
    # bump in the first.
    delta = images - clean
    bump = (
        unit(signs * _bump(delta[window]), "l2")
        + unit(delta[window], "l2") * task.uniform()
    )
    delta[_window(task, images, pixels)] = 0
    delta[window] = 0
    free = (ball.eps**2 - length(delta, "l2") ** 2).clamp_min(0).sqrt()
    delta[window] = unit(bump, "l2") * per_sample(free, delta)
    return ball.project(clean + delta, clean)


def _window(task: Task, images: Tensor, pixels: float) -> Window:
    height, width = images.shape[2:]
    rows = min(height, max(1, round(math.sqrt(pixels))))
    columns = min(width, max(1, round(pixels) if height == 1 else rows))
    top = int(task.uniform() * (height - rows + 1))
    left = int(task.uniform() * (width - columns + 1))
    return slice(None), slice(None), slice(top, top + rows), slice(left, left + columns)


def _bump(like: Tensor) -> Tensor:
    """(H, W), highest in the middle."""
    down, across = (
        torch.hann_window(size + 2, periodic=False)[1:-1].to(like)
        for size in like.shape[2:]
    )
    return down[:, None] * across
