"""The boundary attack. It sees only the model's answers."""

import math

import torch
from torch import Tensor, nn

from teachkit._support import checks
from teachkit._support.vectors import Bounds, choose, clip, length, per_sample, unit
from teachkit.attacks._wrapper import AttackResult, Task, attacking
from teachkit.attacks.goals import Target
from teachkit.attacks.rounded import like_the_picture

STARTING_TRIES = 100


@checks.plain_options
def boundary(
    model: nn.Module,
    x: Tensor,
    y: Tensor,
    *,
    steps: int = 2000,
    start: Tensor | None = None,
    target: Target = None,
    levels: int | None = 256,
    keep_path: bool = False,
    bounds: Bounds = (0.0, 1.0),
    seed: int | None = None,
) -> AttackResult:
    """Boundary attack (Brendel et al., 2018), in L2.

    It starts from a point that fools the model, and walks towards x along the decision
    boundary. Without such a `start` it tries noise and the batch's other inputs, and
    returns x if none of them fools the model. With a target, give a `start` of that
    class. `levels` is as for `cw`. The path holds about 100 of the iterates.
    """
    checks.counts(steps=steps)
    with attacking(model, x, y, bounds, target, seed) as task:
        points = bisect(task, starting_points(task, start, bounds))
        path = [points.clone()]
        rows = task.rows()[length(points - task.x, "l2") > 0]
        part = task[rows]
        here = points[rows]
        # Both step sizes are shares of the distance to x.
        sideways = here.new_full((len(rows),), 0.01)
        inwards = sideways.clone()

        for step in range(steps if len(rows) else 0):
            # A random step sideways, on the sphere around x.
            outward = unit(here - part.x, "l2")
            radius = per_sample(length(here - part.x, "l2"), here)
            noise = part.normal()
            noise -= outward * per_sample((noise * outward).flatten(1).sum(1), here)
            turned = outward + per_sample(sideways, here) * unit(noise, "l2")
            beside = clip(part.x + radius * unit(turned, "l2"), bounds)

            # A step towards x. The two are kept if the model is still fooled.
            nearer = beside.lerp(part.x, per_sample(inwards, here))
            fools_beside = part.fooled(beside)
            fools_nearer = part.fooled(nearer)
            here = choose(fools_nearer, nearer, here)

            # Adapt the sizes, so that about 40% of the sideways steps still fool the
            # model, and half of those still do after the step towards x.
            sideways = (sideways * torch.where(fools_beside, 1.06, 0.96)).clamp(1e-4, 1)
            shrink = torch.where(fools_beside, 1 / 1.1, 1.0)
            inwards = (inwards * torch.where(fools_nearer, 1.1, shrink)).clamp(
                1e-6, 0.5
            )
            if keep_path and step % math.ceil(steps / 100) == 0:
                path.append(points.index_copy(0, rows, here))

        # Slightly outwards, or a rounding error could undo the success.
        outside = clip(part.x + 1.001 * (here - part.x), bounds)
        points[rows] = choose(part.fooled(outside), outside, here)
        points = like_the_picture(task, points, levels, bounds)
        return task.result(points, "l2", [*path, points] if keep_path else None)


def starting_points(task: Task, start: Tensor | None, bounds: Bounds) -> Tensor:
    """For each sample, the nearest of some guesses that fool the model, or x."""
    points = task.x.clone()
    nearest = torch.where(task.fooled(task.x), 0, torch.inf).to(task.x)
    for attempt in range(STARTING_TRIES):
        if attempt == 0 and start is not None:
            guess = task.like_x("start", start, bounds)
        elif attempt % 2 and attempt // 2 + 1 < len(task):
            guess = task.x.roll(attempt // 2 + 1, 0)
        else:  # more noise each time
            guess = clip(task.x + 0.05 * 1.1**attempt * task.normal(), bounds)
        distance = length(guess - task.x, "l2")
        rows = task.rows()[distance < nearest]
        rows = rows[task[rows].fooled(guess[rows])]
        points[rows] = guess[rows]
        # No guess replaces the caller's start.
        nearest[rows] = distance[rows] if attempt or start is None else 0
    return points


def bisect(task: Task, points: Tensor) -> Tensor:
    """Search the line from x to each adversarial point for a nearer one."""
    near = task.x.new_zeros(len(task))
    far = task.x.new_ones(len(task))
    for _ in range(12):
        middle = (near + far) / 2
        fooled = task.fooled(task.x.lerp(points, per_sample(middle, points)))
        near = torch.where(fooled, near, middle)
        far = torch.where(fooled, middle, far)
    safely_beyond = (far + 2**-12).clamp_max(1)
    nearer = task.x.lerp(points, per_sample(safely_beyond, points))
    return choose(task.fooled(nearer), nearer, points)
