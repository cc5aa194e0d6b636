"""Adversarial examples that still fool the model when they are saved as pictures.

CW and the boundary attack end just beyond the decision boundary, and rounding the
pixels often moves the point back. So we stretch the perturbation until its rounded form
fools the model.
"""

from torch import Tensor, nn

from teachkit._support.vectors import Bounds, choose, length
from teachkit.attacks._wrapper import AttackResult, Task, attacking
from teachkit.attacks.goals import Target

STRETCHES = [1 + 0.002 * (1.25**step - 1) for step in range(48)]  # from 1 to about 70
CLEARANCE = 1e-4  # of the margin, so that another processor gives the same answer


def stretch(task: Task, adversarial: Tensor, levels: int, margin: float = 0) -> Tensor:
    """Rounded, after the smallest stretch that then fools the model by this margin."""
    change = adversarial - task.x
    points = to_levels(task.x + change, levels)
    rows = task.rows()[length(change, "linf") > 0]
    for factor in STRETCHES:
        if len(rows) == 0:
            break
        trial = to_levels(task.x[rows] + factor * change[rows], levels)
        fools = task[rows].score(trial, "margin")[0] > margin + CLEARANCE
        points[rows[fools]] = trial[fools]
        rows = rows[~fools]
    return points


def to_levels(images: Tensor, levels: int) -> Tensor:
    if levels < 2:
        raise ValueError(f"levels must be at least 2, not {levels}")
    return (images.clamp(0, 1) * (levels - 1)).round() / (levels - 1)


def like_the_picture(
    task: Task, points: Tensor, levels: int | None, bounds: Bounds, margin: float = 0
) -> Tensor:
    """Where x is a picture on these levels: an adversarial picture, or else x."""
    if levels is None or bounds != (0, 1) or points.ndim != 4:
        return points
    rows = task.rows()[length(to_levels(task.x, levels) - task.x, "linf") < 1e-6]
    part = task[rows]
    pictures = stretch(part, points[rows], levels, margin)
    return points.index_copy(0, rows, choose(part.fooled(pictures), pictures, part.x))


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

    Where no stretch helps, it is only rounded, and `.success` says so. Stretching can
    leave an ε-ball. The distance is in L2.
    """
    with attacking(model, x, y, (0.0, 1.0), target) as task:
        points = task.like_x("adversarial", adversarial, (0.0, 1.0))
        return task.result(stretch(task, points, levels), "l2")
