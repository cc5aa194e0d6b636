"""The boundary attack. It sees only answers, so no masking can mislead it."""

import torch
from torch import Tensor, nn

from teachkit._support import checks
from teachkit._support.vectors import clip, length, per_sample, unit
from teachkit.attacks._task import AttackResult, Target, Task, attacking
from teachkit.attacks.ball import Bounds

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
    keep_path: bool = False,
    bounds: Bounds = (0.0, 1.0),
    seed: int | None = None,
) -> AttackResult:
    """Boundary attack (Brendel et al., 2018), in L2: walk towards x, still fooling.

    Each step goes sideways on the sphere around x, then a little inwards, and is kept
    if it still fools. Without a `start` that fools the model, it tries noise and the
    batch's other inputs; a sample for which none does comes back unchanged. The path
    holds about 100 of the iterates.
    """
    checks.counts(steps=steps)
    with attacking(model, x, y, bounds, target, seed) as task:
        points = task.nearest_on_line(_starting_points(task, start, bounds))
        rows = task.rows()[length(points - task.x, "l2") > 0]
        path = [points.clone()]
        part = task[rows]
        here = points[rows]
        # Both steps are shares of the distance to x.
        sideways = here.new_full((len(rows),), 0.01)
        inwards = sideways.clone()

        for step in range(steps if len(rows) else 0):
            outward = unit(here - part.x, "l2")
            radius = per_sample(length(here - part.x, "l2"), here)
            swerve = part.normal()
            swerve -= outward * per_sample((swerve * outward).flatten(1).sum(1), here)
            turned = unit(
                outward + per_sample(sideways, here) * unit(swerve, "l2"), "l2"
            )
            beside = clip(part.x + radius * turned, bounds)
            closer = beside.lerp(part.x, per_sample(inwards, here))
            stayed = part.fooled(beside)
            fooled = part.fooled(closer)
            here = torch.where(per_sample(fooled, here), closer, here)

            # Where the boundary looks flat, nearly half of the sideways steps stay on
            # its far side.
            # These factors hold that share at about 40%, and that of those which also
            # get closer at 50%.
            sideways = (sideways * torch.where(stayed, 1.06, 0.96)).clamp(1e-4, 1)
            inwards = (
                inwards * torch.where(fooled, 1.1, torch.where(stayed, 1 / 1.1, 1.0))
            ).clamp(1e-6, 0.5)
            if keep_path and step % -(-steps // 100) == 0:
                path.append(points.index_copy(0, rows, here))

        # A hair outwards, or rounding in another batch could put the point back on the
        # right side.
        outside = clip(part.x + 1.001 * (here - part.x), bounds)
        points[rows] = torch.where(
            per_sample(part.fooled(outside), here), outside, here
        )
        return task.result(points, "l2", [*path, points] if keep_path else None)


def _starting_points(task: Task, start: Tensor | None, bounds: Bounds) -> Tensor:
    """For each sample, the nearest of some guesses that fool the model, or x."""
    points = task.x.clone()
    nearest = torch.where(task.fooled(task.x), 0, torch.inf).to(task.x)
    for attempt in range(STARTING_TRIES):
        if attempt == 0 and start is not None:
            guess = task.like_x(start, bounds)
        elif attempt % 2 and attempt // 2 + 1 < len(task):
            guess = task.x.roll(attempt // 2 + 1, 0)
        else:  # ever louder noise
            guess = clip(task.x + 0.05 * 1.1**attempt * task.normal(), bounds)
        distance = length(guess - task.x, "l2")
        rows = task.rows()[distance < nearest]
        rows = rows[task[rows].fooled(guess[rows])]
        points[rows] = guess[rows]
        nearest[rows] = distance[rows] if attempt or start is None else 0
    return points
