"""JSMA: change few pixels, by as much as it takes."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from teachkit._support.checks import plain_options
from teachkit._support.vectors import Bounds, clip
from teachkit.attacks._pairs import best_pair, check_options
from teachkit.attacks._task import AttackResult, Task, attacking, gradient


@plain_options
def jsma(
    model: nn.Module,
    x: Tensor,
    y: Tensor,
    *,
    target: int | Tensor,
    budget: float = 0.145,
    change: float = 1.0,
    keep_path: bool = False,
    bounds: Bounds = (0.0, 1.0),
) -> AttackResult:
    """Jacobian-based saliency map attack (Papernot et al., 2016), in L0.

    Each step adds `change` to the most salient pair of pixels. A sample stops when the
    model answers the target, when no pair helps, or when the share `budget` of its
    pixels is spent. In a colour image, each channel's value counts as a pixel.
    """
    with attacking(model, x, y, bounds, target) as task:
        pixels = task.x.flatten(1).clone()
        check_options(target, budget, change, pixels.shape[1])
        rows = task.rows()  # the samples that have not stopped
        path = [task.x]

        for _ in range(int(budget * pixels.shape[1]) // 2):
            if len(rows) == 0:
                break
            a, b, won = gradients(task[rows], pixels[rows])
            can_change = clip(pixels[rows] + change, bounds) != pixels[rows]
            pair, helps = best_pair(saliency, change * a, change * b, can_change)

            rows = rows[helps & ~won]
            chosen = rows[:, None], pair[helps & ~won]
            pixels[chosen] = clip(pixels[chosen] + change, bounds)
            if keep_path and len(rows):
                path.append(pixels.reshape(x.shape).clone())

        adversarial = pixels.reshape(x.shape)
        task.check_gradient(adversarial)
        return task.result(adversarial, "l0", path if keep_path else None)


def saliency(a: Tensor, b: Tensor) -> Tensor:
    """S = a·|b| if a pair raises the target (a > 0) and lowers the rest (b < 0).

    a and b are summed over the pair's two pixels. Any other pair has S = 0.
    """
    return a.relu() * (-b).relu()


def gradients(task: Task, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """a = ∇ of the target's logit, b = ∇ of the other logits' sum, and who has won."""
    assert task.target is not None
    with torch.enable_grad():
        logits = task.logits(pixels.requires_grad_().reshape(task.x.shape))
        is_target = F.one_hot(task.target, logits.shape[1]).bool()
        a = gradient(logits[is_target].sum(), pixels, retain=True)
        b = gradient(logits[~is_target].sum(), pixels)
    return a, b, task.won(logits)
