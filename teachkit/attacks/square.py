"""The Square attack: random search that sees the logits, and never a gradient."""

import math

import torch
from torch import Tensor, nn

from teachkit._support import checks
from teachkit._support.vectors import Bounds, choose, length, per_sample, unit
from teachkit.attacks._wrapper import AttackResult, Task, attacking
from teachkit.attacks.ball import Ball
from teachkit.attacks.goals import Target

# The square's area halves after each of these shares of the run.
HALVINGS = (0.001, 0.005, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8)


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
    pixels. The path holds about 100 of the iterates. In L2, our pattern inside the
    square is simpler than the paper's.
    """
    ball = Ball(eps, norm, bounds)
    checks.counts(steps=steps)
    if not 0 < area <= 1:
        raise ValueError(f"area is a share of the image, in (0, 1], not {area}")
    redraw = redraw_linf if norm == "linf" else redraw_l2
    with attacking(model, x, y, bounds, target, seed) as task:
        channels = math.prod(x.shape[1:-2])
        height = x.shape[-2] if x.ndim > 2 else 1
        shape = (channels, height, x.shape[-1])
        stripes = task.signs(len(x), channels, 1, shape[2]).expand(-1, *shape)
        first = task.x + eps * ball.direction(stripes.reshape(x.shape))
        if start is not None:
            first = task.like_x("start", start, bounds)
        points = choose(task.fooled(task.x), task.x, ball.project(first, task.x))
        path = [points.clone()]
        rows = task.rows()[~task.fooled(points)]  # the samples that have not stopped
        best = task.x.new_zeros(len(task))
        if len(rows):
            best[rows] = task[rows].score(points[rows], "margin")[0]

        for step in range(steps):
            if len(rows) == 0:
                break
            halvings = sum(step > share * steps for share in HALVINGS)
            pixels = area / 2**halvings * height * shape[2]
            here = points.index_select(0, rows)
            trial = redraw(task[rows], ball, here.view(-1, *shape), pixels).view_as(
                here
            )

            changed = (trial != here).flatten(1).any(1)  # the others need no query
            if changed.any():
                asked = rows[changed]
                trial = trial[changed]
                value, fooled = task[asked].score(trial, "margin")
                better = (value > best[asked]) | fooled
                points[asked[better]] = trial[better]
                best[asked[better]] = value[better]
                if fooled.any():
                    rows = rows[~torch.isin(rows, asked[fooled])]
            if keep_path and step % math.ceil(steps / 100) == 0:
                path.append(points.clone())
        return task.result(points, norm, [*path, points] if keep_path else None)


def redraw_linf(task: Task, ball: Ball, images: Tensor, pixels: float) -> Tensor:
    """Move a square to x + ε or x − ε in each channel, whichever is a change."""
    window = random_window(task, images, pixels)
    clean = task.x.view_as(images)[window]
    move = ball.eps * task.signs(*images.shape[:2], 1, 1)
    one_end = ball.project(clean + move, clean)
    other_end = ball.project(clean - move, clean)
    already = (one_end == images[window]).flatten(1).all(1)
    trial = images.clone()
    trial[window] = choose(already, other_end, one_end)
    return trial


def redraw_l2(task: Task, ball: Ball, images: Tensor, pixels: float) -> Tensor:
    """Empty two squares, and spend the freed part of ε on a bump in the first."""
    if images.shape[2] > 1:  # a smaller square holds too little of ε to matter
        pixels = max(pixels, min(25, images[0, 0].numel() / 16))
    window = random_window(task, images, pixels)
    clean = task.x.view_as(images)
    delta = images - clean
    down, across = (
        torch.hann_window(size + 2, periodic=False)[1:-1].to(images)
        for size in delta[window].shape[2:]
    )
    bump = task.signs(*images.shape[:2], 1, 1) * (down[:, None] * across)
    bump = unit(bump, "l2") + unit(delta[window], "l2") * task.uniform()
    delta[random_window(task, images, pixels)] = 0
    delta[window] = 0
    free = (ball.eps**2 - length(delta, "l2") ** 2).clamp_min(0).sqrt()
    delta[window] = unit(bump, "l2") * per_sample(free, delta)
    return ball.project(clean + delta, clean)


def random_window(task: Task, images: Tensor, pixels: float) -> tuple[slice, ...]:
    """The index of a square of about so many pixels, in (B, C, H, W) images."""
    height, width = images.shape[2:]
    rows = min(height, max(1, round(math.sqrt(pixels))))
    columns = min(width, max(1, round(pixels) if height == 1 else rows))
    top = int(task.uniform() * (height - rows + 1))
    left = int(task.uniform() * (width - columns + 1))
    return slice(None), slice(None), slice(top, top + rows), slice(left, left + columns)
