"""The stages for a model that hides its gradient, is random, or has a detector."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from teachkit import attacks, losses
from teachkit._support.vectors import Bounds, choose, unit
from teachkit.attacks._task import AttackResult, Target, attacking
from teachkit.attacks.ball import Ball
from teachkit.attacks.goals import Loss
from teachkit.audit._search import Search, Stages

MOMENTUM = 0.8
BLUR = 0.25  # of ε: noise that averages a rough gradient out


def stages_for(search: Search) -> Stages:
    """There are none for an ordinary model."""
    found = search.diagnosis
    if found.random:
        return for_a_random_model(search)
    stages: Stages = {}
    if found.stand_in is not None:
        stages["BPDA"] = bpda
    if found.source is not None:
        stages["bare-net transfer"] = transfer
    if found.useless:
        stages["smoothed PGD"] = smoothed
    if search.task.rejects:
        stages["joint loss"] = joint
    return stages


def bpda(search: Search) -> None:
    """APGD along the stand-in's gradient. Each point is judged on the real model."""
    model = search.diagnosis.stand_in
    search.attempt(attacks.apgd, model=model, loss="margin", steps=40, early_stop=True)
    rows, targets = search.likeliest_wrong_classes(3)
    options = {"loss": "margin", "steps": 25, "early_stop": True}
    search.attempt(attacks.apgd, rows, targets, model=model, **options)


def transfer(search: Search) -> None:
    """To the end, and not to the first success: the real model may need more."""
    source = search.diagnosis.source
    search.attempt(attacks.transfer, source=source, loss="margin", steps=20)


def smoothed(search: Search) -> None:
    """The mean gradient near a point, where that at the point is of no use."""
    search.attempt(mean_gradient, steps=30, draws=4, blur=BLUR)


def joint(search: Search) -> None:
    """Short steps from x itself, which a detector notices least, on one joint loss."""
    for size in (0.25, 0.1):
        search.attempt(mean_gradient, steps=100, draws=1, size=size, early_stop=True)


def for_a_random_model(search: Search) -> Stages:
    """EOT: short with the true gradient and with a stand-in, then long with
    the better.
    """
    models = {"EOT": search.model, "EOT with BPDA": search.diagnosis.stand_in}
    if search.diagnosis.missing and search.diagnosis.stand_in:
        del models["EOT"]
    margins: dict[nn.Module, float] = {}

    def short(model: nn.Module) -> Callable[[Search], None]:
        def stage(search: Search) -> None:
            left = search.attempt(mean_gradient, model=model, steps=30, draws=2)
            margins[model] = float(left.mean())

        return stage

    def best() -> nn.Module:
        return min(margins, key=margins.__getitem__)

    def targeted(search: Search) -> None:
        rows, targets = search.likeliest_wrong_classes(3)
        search.attempt(mean_gradient, rows, targets, model=best(), steps=25, draws=2)

    def long(search: Search) -> None:
        options: dict[str, Any] = {
            "steps": 40,
            "draws": 8,
            "size": 0.25,
            "loss": _chance_of_error,
        }
        if search.task.rejects:
            del options["loss"]
        search.attempt(mean_gradient, model=best(), resume=True, **options)

    def square(search: Search) -> None:
        search.attempt(attacks.square, model=attacks.eot(search.model, 4), steps=500)

    stages: Stages = {name: short(model) for name, model in models.items() if model}
    if search.diagnosis.source is not None:
        stages["bare-net transfer"] = transfer
    if search.diagnosis.missing and not search.diagnosis.stand_in:
        return stages | {"Square": square}
    return stages | {"targeted EOT": targeted, "long EOT": long}


def _chance_of_error(logits: Tensor, y: Tensor) -> Tensor:
    """Its logarithm, roughly. It leans on the draws that are still right."""
    return -F.softplus(losses.margin(logits, y))


def mean_gradient(
    model: nn.Module,
    x: Tensor,
    y: Tensor,
    *,
    eps: float,
    norm: str,
    bounds: Bounds,
    target: Target,
    seed: int,
    steps: int,
    draws: int,
    size: float = 0.5,
    blur: float = 0.0,
    loss: Loss = "margin",
    start: Tensor | None = None,
    early_stop: bool = False,
) -> AttackResult:
    """PGD with momentum on the mean of some gradients. The step falls from size·ε to 0.

    It returns the last point: the best one seen would only be the luckiest.
    """
    ball = Ball(eps, norm, bounds)
    with attacking(model, x, y, bounds, target, seed) as task:
        points = task.x if start is None else start
        velocity = torch.zeros_like(points)
        for step in range(steps):
            total = torch.zeros_like(points)
            for _ in range(draws):
                near = (
                    points + blur * eps * ball.direction(task.normal())
                    if blur
                    else points
                )
                _, fooled, gradient = task.slope(ball.project(near, task.x), loss)
                total += gradient
            velocity = MOMENTUM * velocity + unit(total, "l1")
            move = size * eps * (1 - step / steps) * ball.direction(velocity)
            ahead = ball.project(points + move, task.x)
            points = choose(fooled, points, ahead) if early_stop else ahead
            if early_stop and fooled.all():
                break
        return task.result(points, norm)
