"""CW-L2: not the worst point in a ball, but the nearest point that fools the model."""

import math

import torch
from torch import Tensor, nn

from teachkit._support import checks
from teachkit._support.vectors import Bounds, choose
from teachkit.attacks._descent import descend
from teachkit.attacks._task import AttackResult, Target, attacking


@checks.plain_options
def cw(
    model: nn.Module,
    x: Tensor,
    y: Tensor,
    *,
    steps: int = 1000,
    step_size: float = 0.01,
    searches: int = 9,
    constant: float = 0.001,
    confidence: float = 0.0,
    target: Target = None,
    keep_path: bool = False,
    bounds: Bounds = (0.0, 1.0),
) -> AttackResult:
    """Carlini and Wagner (2017): Adam minimises ‖δ‖² + c·max(margin + confidence, 0).

    Too small a c never fools the model, and too large a one overshoots. So each sample
    searches for its own, in `searches` runs of at most `steps`, from c = `constant`.
    The result is the nearest success of any run, or x itself where there was none.
    The path is that result after each run.
    """
    checks.counts(steps=steps, searches=searches)
    checks.sizes(step_size=step_size, constant=constant, confidence=confidence)

    def loss(squared: Tensor, margin: Tensor, c: Tensor) -> Tensor:
        return squared + c * (margin + confidence).clamp_min(0)

    with attacking(model, x, y, bounds, target) as task:
        best = task.x
        smallest = task.x.new_full((len(task),), math.inf)  # ‖δ‖² at `best`
        c = torch.full_like(smallest, constant)
        too_small = torch.zeros_like(c)
        large_enough = torch.full_like(c, math.inf)
        path = [best]

        for _ in range(searches):
            points, squared = descend(
                task, loss, c, steps, step_size, confidence, bounds
            )
            best = choose(squared < smallest, points, best)
            smallest = torch.minimum(squared, smallest)
            path.append(best)

            # Try ten times more until one c is enough, and from then on bisect.
            succeeded = squared.isfinite()
            too_small = choose(succeeded, too_small, c)
            large_enough = choose(succeeded, c, large_enough)
            c = choose(large_enough.isfinite(), (too_small + large_enough) / 2, 10 * c)

        task.check_gradient(best)
        if confidence == 0:
            best = task.nearest_on_line(best)
        return task.result(best, "l2", [*path, best] if keep_path else None)
