"""Further stages for a model that hides its gradient, is random, or has a detector."""

from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from teachkit import attacks, losses
from teachkit._support.vectors import clip
from teachkit.attacks.ball import Ball
from teachkit.audit._search import Search, Stages
from teachkit.audit.diagnosis import Diagnosis

MOMENTUM = 0.8
NOISE = 0.25  # of ε: the noise that smooths a rough gradient


def stages_for(search: Search, found: Diagnosis) -> Stages:
    """An ordinary model gets none."""
    if search.is_random:
        return for_a_random_model(search, found)
    stages: Stages = {}
    if found.surrogate is not None:
        stages["BPDA"] = partial(bpda, search, found.surrogate)
    if found.bare_net is not None:
        stages["bare-net transfer"] = partial(transfer, search, found.bare_net)
    if found.useless:  # the mean gradient near a point, in place of that at the point
        noisy = Noisy(search.rescaled, search.ball)
        stages["smoothed PGD"] = partial(pgd, search, model=noisy, steps=30, draws=4)
    if search.detector:
        stages["joint loss"] = partial(joint_loss, search)
    return stages


def pgd(search: Search, *rows: Tensor, size: float = 0.5, **options: Any) -> Tensor:
    """PGD from x on the margin, with momentum. Its step falls from size·ε to 0."""
    options = {"loss": "margin", "step_size": size * search.ball.eps, **options}
    return search.attack(attacks.mim, *rows, decay=MOMENTUM, anneal=True, **options)


def bpda(search: Search, surrogate: nn.Module) -> None:
    """APGD along the surrogate's gradient. Each point is judged on the real model."""
    attack = partial(search.attack, attacks.apgd, model=surrogate, loss="margin")
    attack(steps=40, early_stop=True)
    attack(*search.likeliest_wrong_classes(3), steps=25, early_stop=True)


def transfer(search: Search, source: nn.Module) -> None:
    """It does not stop at the first success, since the real model may need more."""
    search.attack(attacks.transfer, source=source, loss="margin", steps=20)


def joint_loss(search: Search) -> None:
    """The margin includes the detector's logit, and small steps are noticed least."""
    for size in (0.25, 0.1):
        pgd(search, size=size, steps=100, early_stop=True)


def for_a_random_model(search: Search, found: Diagnosis) -> Stages:
    """EOT: short runs with and without BPDA, and then more with the better one."""
    margins: dict[nn.Module, float] = {}

    def short(model: nn.Module) -> None:
        margins[model] = float(pgd(search, model=model, steps=30, draws=2).mean())

    def better() -> nn.Module:
        return min(margins, key=margins.__getitem__)

    def targeted() -> None:
        rows, targets = search.likeliest_wrong_classes(3)
        pgd(search, rows, targets, model=better(), steps=25, draws=2)

    def long() -> None:
        loss = "margin" if search.detector else log_chance_of_error
        pgd(
            search, model=better(), loss=loss, size=0.25, steps=40, draws=8, resume=True
        )

    stages: Stages = {}
    if not found.missing or found.surrogate is None:
        stages["EOT"] = partial(short, search.rescaled)
    if found.surrogate is not None:
        stages["EOT with BPDA"] = partial(short, found.surrogate)
    if found.bare_net is not None:
        stages["bare-net transfer"] = partial(transfer, search, found.bare_net)
    if found.missing and found.surrogate is None:
        mean = attacks.eot(search.rescaled, 4)
        stages["Square"] = partial(search.attack, attacks.square, model=mean, steps=500)
    else:
        stages |= {"targeted EOT": targeted, "long EOT": long}
    return stages


def log_chance_of_error(logits: Tensor, y: Tensor) -> Tensor:
    """Roughly. It weights most the draws on which the model is still correct."""
    return -F.softplus(losses.margin(logits, y))


class Noisy(nn.Module):
    """The model at a random point near its input."""

    def __init__(self, model: nn.Module, ball: Ball) -> None:
        super().__init__()
        self.model = model
        self.ball = ball

    def forward(self, x: Tensor) -> Tensor:
        noise = NOISE * self.ball.eps * self.ball.direction(torch.randn_like(x))
        nearby = clip(x + noise, self.ball.bounds)
        return self.model(nearby.detach() + (x - x.detach()))  # no gradient is clipped
