"""Training on a single step of attack, watched under FGSM and PGD."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from teachkit import attacks, audit, datasets, metrics, models
from teachkit.datasets import Dataset
from teachkit.experiments.runner.jobs import Rows, Subject, scored

EPS = 0.3
STARTS = ("the image", "a random point")
STEP_AFTER_RANDOM_START = 1.25 * EPS
PEAK_RATE = 0.005
PEAK_AT = 0.4
CHECKS = 20  # how often a run is attacked on its way
WATCHED = 100  # on how many test images


def from_scratch(
    *, start: str, seed: int, data: str, steps: int, width: int, samples: int
) -> Rows:
    """Madry et al.'s net, audited at its end.

    The learning rate rises and falls back to 0, as in Wong et al.
    """
    images = datasets.load(data)
    model = models.ConvNet(10, width, seed=seed)
    rates = np.interp(
        np.arange(1, steps + 1) / steps, (0, PEAK_AT, 1), (0, PEAK_RATE, 0)
    )
    rows = _trained(model, images, start, seed, rates.tolist(), batch_size=100)
    report = audit.audit(
        model, images.x_test[:samples], images.y_test[:samples], eps=EPS
    )
    return [
        *rows,
        rows[-1]
        | {"attack": "audit"}
        | scored(report.robust, collapsed=report.collapsed),
    ]


def from_a_robust_model(
    subject: Subject, *, start: str, seed: int, data: str, steps: int
) -> Rows:
    """The PGD-trained LeNet-5 trains on, with one step and at the peak rate."""
    return _trained(
        subject.model.cpu(),
        datasets.load(data),
        start,
        seed,
        [PEAK_RATE] * steps,
        batch_size=50,
    )


def _trained(
    model: nn.Module,
    images: Dataset,
    start: str,
    seed: int,
    rates: list[float],
    batch_size: int,
) -> Rows:
    """Train in place with Adam, a step for each rate.

    The rows are the accuracies under attack on the way.
    """
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    generator = torch.Generator().manual_seed(seed)
    watched = images.x_test[:WATCHED], images.y_test[:WATCHED]
    rows = [{"step": 0} | row for row in _checked(model, *watched)]
    for step, rate in enumerate(rates, start=1):
        batch = torch.randint(len(images.y_train), (batch_size,), generator=generator)
        x = images.x_train[batch]
        y = images.y_train[batch]
        attacked = _attacked(model, x, y, start, seed=seed * len(rates) + step)
        optimizer.param_groups[0]["lr"] = rate
        optimizer.zero_grad()
        F.cross_entropy(model(attacked), y).backward()
        optimizer.step()
        if step % math.ceil(len(rates) / CHECKS) == 0:
            rows += [{"step": step} | row for row in _checked(model, *watched)]
    return [{"start": start, "seed": seed, "eps": EPS} | row for row in rows]


def _attacked(model: nn.Module, x: Tensor, y: Tensor, start: str, seed: int) -> Tensor:
    if start == "the image":
        return attacks.fgsm(model, x, y, eps=EPS).adversarial
    return attacks.pgd(
        model, x, y, eps=EPS, steps=1, step_size=STEP_AFTER_RANDOM_START, seed=seed
    ).adversarial


def _checked(model: nn.Module, x: Tensor, y: Tensor) -> Rows:
    fooled = {
        "FGSM": attacks.fgsm(model, x, y, eps=EPS).success,
        "PGD": attacks.pgd(model, x, y, eps=EPS, early_stop=True, seed=0).success,
    }
    collapsed = metrics.evaluate(model, x, y).collapsed
    return [
        {"attack": name} | scored(~mask, collapsed=collapsed)
        for name, mask in fooled.items()
    ]
