"""Adversarial examples that still fool the model once they are saved as pictures."""

import torch
from torch import Tensor, nn

from teachkit._support.vectors import per_sample
from teachkit.attacks._task import AttackResult, Target, attacking

STRETCHES = [1 + 0.002 * (1.25**step - 1) for step in range(32)]  # from 1 to about 3
# Of the margin, so that another batch size or processor gives the same answer.
CLEARANCE = 1e-4


def rounded(
    model: nn.Module,
    x: Tensor,
    y: Tensor,
    adversarial: Tensor,
    *,
    levels: int = 256,
    target: Target = None,
) -> AttackResult:
    """`adversarial` on so many grey levels in [0, 1], and still fooling the model.

    In L2.

    CW and the boundary attack end a hair beyond the boundary, and plain rounding often
    puts them back. So each change is stretched by the least factor at which its rounded
    form fools the model. Where none does, it is only rounded, and `.success` says so.
    Stretching can leave an ε-ball.
    """
    if levels < 2:
        raise ValueError(f"levels must be at least 2, not {levels}")
    with attacking(model, x, y, (0.0, 1.0), target) as task:
        change = task.like_x(adversarial, (0.0, 1.0), "adversarial") - task.x

        def stretched(factor: float) -> Tensor:
            return ((task.x + factor * change).clamp(0, 1) * (levels - 1)).round() / (
                levels - 1
            )

        points = stretched(1)
        done = torch.zeros_like(task.y, dtype=torch.bool)
        for factor in STRETCHES:
            if done.all():
                break
            trial = stretched(factor)
            fools = task.score(trial, "margin")[0] > CLEARANCE
            points = torch.where(per_sample(fools & ~done, points), trial, points)
            done |= fools
        return task.result(points, "l2")
