"""PGD, with its special cases FGSM, BIM and MIM."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from teachkit._support import checks
from teachkit._support.vectors import Bounds, unit
from teachkit.attacks._wrapper import AttackResult, Task, attacking
from teachkit.attacks.ball import Ball
from teachkit.attacks.early_stopping import Run
from teachkit.attacks.goals import Loss, Target
from teachkit.attacks.restarts import best_of


def pgd_run(
    loss_at: Callable[[Tensor], Tensor],
    x: Tensor,
    start: Tensor,
    ball: Ball,
    step_sizes: list[float],
    decay: float,
) -> Iterator[Tensor]:
    """One run of projected gradient ascent. It yields the start, and each iterate.

    `loss_at(points)` is the model's loss at each point, by default cross-entropy.
    """
    adversarial = start
    velocity = torch.zeros_like(x)
    yield adversarial
    for step_size in step_sizes:
        # The gradient of the loss with respect to the input.
        adversarial = adversarial.detach().requires_grad_()
        (gradient,) = torch.autograd.grad(loss_at(adversarial).sum(), adversarial)
        if decay:  # MIM follows a running sum of the gradients
            velocity = decay * velocity + unit(gradient, "l1")
            gradient = velocity

        # The step: along the gradient's sign in L∞, and along the gradient in L2.
        adversarial = adversarial.detach() + step_size * ball.direction(gradient)

        # The projection: back to within ε of x, and to valid pixel values.
        # In L∞ that is adversarial.clamp(x − ε, x + ε).clamp(0, 1).
        adversarial = ball.project(adversarial, x)
        yield adversarial


@checks.plain_options
def pgd(
    model: nn.Module,
    x: Tensor,
    y: Tensor,
    *,
    eps: float,
    steps: int = 40,
    step_size: float | None = None,
    anneal: bool = False,
    norm: str = "linf",
    restarts: int = 1,
    target: Target = None,
    loss: Loss = "ce",
    draws: int = 1,
    start: Tensor | None = None,
    random_start: bool = True,
    decay: float = 0.0,
    early_stop: bool = False,
    keep_path: bool = False,
    bounds: Bounds = (0.0, 1.0),
    seed: int | None = None,
) -> AttackResult:
    """Projected gradient descent (Madry et al., 2018), in "linf" or "l2".

    It returns the last iterate.

    step_size    by default 2.5·ε/steps, which is enough to cross the ball.
    anneal       the step size falls linearly to 0.
    restarts     each sample keeps its worst run. All but the first start at random.
    target       a class, or one for each sample, that the model should answer.
    loss         "ce", "margin", "dlr", or a function (logits, labels) → (B,). DLR
                 needs three classes, or four with a target.
    draws        for a random model: each step adds up the loss of so many calls (EOT).
    start        where the first run starts; by default at random, or else at x.
    decay        the momentum, as in MIM.
    early_stop   a sample stops at its first point that fools the model, x included.
    keep_path    also return the (steps + 1, B, ...) points of each worst run.
    """
    ball = Ball(eps, norm, bounds)
    checks.counts(steps=steps, restarts=restarts, draws=draws)
    size = 2.5 * eps / steps if step_size is None else step_size
    checks.sizes(step_size=size, decay=decay)
    if eps > 0:
        checks.positive(step_size=size)
    sizes = [size * (1 - step / steps if anneal else 1) for step in range(steps)]
    iterates = partial(pgd_run, ball=ball, step_sizes=sizes, decay=decay)
    run = Run(iterates, loss, steps, early_stop, keep_path, draws)

    with attacking(model, x, y, bounds, target, seed) as task:
        first = task.x
        if start is not None:
            first = ball.project(task.like_x("start", start, bounds), task.x)

        def starting_points(part: Task, restart: int) -> Tensor:
            if restart > 0 or (random_start and start is None):
                return ball.sample(part.x, part.generator)
            return first[part.index]

        return best_of(restarts, run, starting_points, task, norm)


def fgsm(
    model: nn.Module, x: Tensor, y: Tensor, *, eps: float, **options: Any
) -> AttackResult:
    """Fast gradient sign method (Goodfellow et al., 2015): one step, of length ε.

    The options are as for `pgd`.
    """
    return bim(model, x, y, eps=eps, steps=1, step_size=eps, **options)


def bim(
    model: nn.Module,
    x: Tensor,
    y: Tensor,
    *,
    eps: float,
    steps: int = 10,
    step_size: float | None = None,
    **options: Any,
) -> AttackResult:
    """Basic iterative method (Kurakin et al., 2017): PGD that starts at x itself.

    The options are as for `pgd`.
    """
    options |= {"eps": eps, "steps": steps, "step_size": step_size}
    return pgd(model, x, y, random_start=False, **options)


def mim(
    model: nn.Module,
    x: Tensor,
    y: Tensor,
    *,
    eps: float,
    steps: int = 40,
    step_size: float | None = None,
    decay: float = 1.0,
    **options: Any,
) -> AttackResult:
    """Momentum iterative method (Dong et al., 2018): BIM with momentum.

    The options are as for `pgd`.
    """
    options |= {"eps": eps, "steps": steps, "step_size": step_size}
    return bim(model, x, y, decay=decay, **options)
