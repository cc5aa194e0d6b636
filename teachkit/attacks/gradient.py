"""PGD, and its three relatives. One loop: step along the gradient, then project."""

from typing import Unpack

from torch import Tensor, nn

from teachkit._support.checks import plain_options
from teachkit._support.vectors import Bounds, unit
from teachkit.attacks._climb import Climb, Options, Plan
from teachkit.attacks._task import AttackResult, Target, attacking
from teachkit.attacks.ball import Ball
from teachkit.attacks.goals import Loss


@plain_options
def pgd(
    model: nn.Module,
    x: Tensor,
    y: Tensor,
    *,
    eps: float,
    steps: int = 40,
    step_size: float | None = None,
    norm: str = "linf",
    restarts: int = 1,
    target: Target = None,
    loss: Loss = "ce",
    random_start: bool = True,
    decay: float = 0.0,
    early_stop: bool = False,
    keep_path: bool = False,
    bounds: Bounds = (0.0, 1.0),
    seed: int | None = None,
) -> AttackResult:
    """Projected gradient descent (Madry et al., 2018), in "linf" or "l2".

    x ← project(x + step_size · direction(∇ₓ loss)), and the last x is returned.

    step_size    by default 2.5·ε/steps, enough to cross the ball.
    restarts     each sample keeps its worst run. All but the first start at random.
    target       a class, or one per sample, that the model should answer.
    loss         "ce", "margin", "dlr", or a function (logits, labels) → (B,).
    decay        the momentum, as in MIM.
    early_stop   a sample stops at its first point that fools the model, x included.
    keep_path    also return the (steps + 1, B, ...) points of each worst run.
    """
    ball = Ball(eps, norm, bounds)
    plan = Plan(steps, restarts, loss, early_stop, keep_path, step_size)
    size = 2.5 * eps / steps if step_size is None else step_size

    def climb(run: Climb) -> None:
        if random_start or run.is_restart:
            run.points = ball.sample(run.x, run.task.generator)
        for _ in run.steps():
            run.look()
            uphill = run.gradient
            if decay:  # v ← decay·v + g/‖g‖₁
                run.velocity = decay * run.velocity + unit(run.gradient, "l1")
                uphill = run.velocity
            run.points = ball.project(run.points + size * ball.direction(uphill), run.x)

    with attacking(model, x, y, bounds, target, seed) as task:
        return plan.carry_out(climb, Climb, task, norm)


def fgsm(
    model: nn.Module, x: Tensor, y: Tensor, *, eps: float, **options: Unpack[Options]
) -> AttackResult:
    """Fast gradient sign method (Goodfellow et al., 2015): one step, of length ε."""
    return pgd(
        model, x, y, eps=eps, steps=1, step_size=eps, random_start=False, **options
    )


def bim(
    model: nn.Module,
    x: Tensor,
    y: Tensor,
    *,
    eps: float,
    steps: int = 10,
    step_size: float | None = None,
    **options: Unpack[Options],
) -> AttackResult:
    """Basic iterative method (Kurakin et al., 2017): small steps, from x itself."""
    return pgd(
        model,
        x,
        y,
        eps=eps,
        steps=steps,
        step_size=step_size,
        random_start=False,
        **options,
    )


def mim(
    model: nn.Module,
    x: Tensor,
    y: Tensor,
    *,
    eps: float,
    steps: int = 40,
    step_size: float | None = None,
    decay: float = 1.0,
    **options: Unpack[Options],
) -> AttackResult:
    """Momentum iterative method (Dong et al., 2018): BIM along a running sum."""
    return pgd(
        model,
        x,
        y,
        eps=eps,
        steps=steps,
        step_size=step_size,
        decay=decay,
        random_start=False,
        **options,
    )
