"""Random noise. If it does better than PGD, the model's gradient is misleading."""

from torch import Tensor, nn

from teachkit._support import checks
from teachkit._support.vectors import Bounds
from teachkit.attacks._wrapper import AttackResult, attacking
from teachkit.attacks.ball import Ball
from teachkit.attacks.goals import Target


@checks.plain_options
def noise(
    model: nn.Module,
    x: Tensor,
    y: Tensor,
    *,
    eps: float,
    tries: int = 20,
    norm: str = "linf",
    target: Target = None,
    bounds: Bounds = (0.0, 1.0),
    seed: int | None = None,
) -> AttackResult:
    """Random perturbations of length ε. A sample keeps the first that succeeds."""
    ball = Ball(eps, norm, bounds)
    checks.counts(tries=tries)
    with attacking(model, x, y, bounds, target, seed) as task:
        points = task.x.clone()
        rows = task.rows()
        for _ in range(tries):
            rows = rows[~task[rows].fooled(points[rows])]
            part = task[rows]
            guess = part.x + eps * ball.direction(part.normal())
            points[rows] = ball.project(guess, part.x)
        return task.result(points, norm)
