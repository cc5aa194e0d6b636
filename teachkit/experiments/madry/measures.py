"""What Madry et al.'s experiments measure.

Each function returns rows of a table. Attacks use seed 0.
"""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from teachkit import attacks, metrics, models, toy, training
from teachkit._support.vectors import length
from teachkit.attacks._task import attacking
from teachkit.attacks.ball import Ball
from teachkit.datasets import Dataset
from teachkit.experiments.runner.jobs import BATCH, Rows, Subject, scored
from teachkit.toy.data import ZIGZAG_EPS, zigzag_points

EPS = 0.3
STEP_SIZE = 0.01
SIZES = {
    "linf": (0.0, 0.1, 0.2, 0.3, 0.35, 0.4),
    "l2": (0.0, 1.0, 1.5, 2.0, 3.0, 4.0, 5.0),
}


def pgd_loss(subject: Subject, *, restarts: int, steps: int) -> Rows:
    """The loss at every fifth step of each restart, on the first test image."""
    x = subject.x[[0] * restarts]
    y = subject.y[[0] * restarts]
    path = attacks.pgd(
        subject.model,
        x,
        y,
        eps=EPS,
        steps=steps,
        step_size=STEP_SIZE,
        keep_path=True,
        seed=0,
    ).path
    assert path is not None
    values = {
        step: _loss(subject.model, path[step], y).tolist()
        for step in range(0, steps + 1, 5)
    }
    return [
        {"restart": i, "step": step, "loss": values[step][i]}
        for i in range(restarts)
        for step in values
    ]


def training_loss(subject: Subject) -> Rows:
    """The loss on attacked batches, with the share of the full ε that was in force."""
    ramp = subject.info["recipe"]["ramp"] * subject.info["recipe"]["epochs"]
    return [
        {"epoch": epoch, "eps_share": min(1.0, epoch / ramp), "loss": loss}
        for epoch, loss, _ in subject.info["history"]
    ]


def maxima(subject: Subject, *, image: int, restarts: int, steps: int) -> Rows:
    """Where many restarts on one image end, beside random points of the ball."""
    model = subject.model
    x = subject.x[[image] * restarts]
    y = subject.y[[image] * restarts]
    ends = _pgd(model, x, y, eps=EPS, steps=steps, step_size=STEP_SIZE)
    random = Ball(EPS, "linf", (0.0, 1.0)).sample(x, torch.Generator().manual_seed(0))
    final = _loss(model, ends, y)
    others = ends.roll(1, 0)
    between = torch.stack(
        [_loss(model, ends.lerp(others, t), y) for t in (0.25, 0.5, 0.75)]
    ).amin(0)
    figures = {
        "lowest": final.min(),
        "median": final.median(),
        "highest": final.max(),
        "deviation": final.std(),
        "between": between.median(),
        "random": _loss(model, random, y).median(),
        "apart": length(ends - others, "l2").median(),
        "random_apart": length(random - random.roll(1, 0), "l2").median(),
        "angle": _cosine(ends - x, others - x).clamp(-1, 1).acos().median()
        * 180
        / math.pi,
        "random_angle": _cosine(random - x, random.roll(1, 0) - x).acos().median()
        * 180
        / math.pi,
    }
    return [
        {"image": image, "restarts": restarts}
        | {name: float(value) for name, value in figures.items()}
    ]


def alignment(subject: Subject, *, samples: int) -> Rows:
    """The cosine between PGD's perturbation and the gradient at the clean image."""
    x = subject.x[:samples]
    y = subject.y[:samples]
    rows = []
    with attacking(subject.model, x, y, (0.0, 1.0)) as task:
        first = task.slope(task.x, "ce")[2]
    for eps in (0.02, 0.05, 0.1, 0.2, 0.3, 0.4):
        cosine = _cosine(
            _pgd(subject.model, x, y, eps=eps) - x,
            first / length(first, "linf").clamp_min(1e-38).view(-1, 1, 1, 1),
        )
        rows.append(
            {
                "eps": eps,
                "samples": samples,
                "cosine": float(cosine.mean()),
                "against": metrics.share(cosine < 0),
            }
        )
    return rows


def capacity(subject: Subject, copy: Subject | None = None, *, samples: int) -> Rows:
    """Accuracy under FGSM and PGD-40, PGD's loss, and its transfer to a copy."""
    model = subject.model
    x = subject.x[:samples]
    y = subject.y[:samples]
    clean = metrics.evaluate(model, x, y)
    adversarial = _pgd(model, x, y, eps=EPS)
    row = {
        "samples": samples,
        "clean": clean.accuracy,
        "collapsed": clean.collapsed,
        "loss": float(_loss(model, adversarial, y).mean()),
    }
    if not clean.collapsed:
        row |= {
            "fgsm": attacks.fgsm(model, x, y, eps=EPS).accuracy,
            "pgd": metrics.evaluate(model, adversarial, y).accuracy,
        }
    if (
        copy is not None
        and not clean.collapsed
        and not (before := metrics.evaluate(copy.model, x, y)).collapsed
    ):
        wrong = metrics.evaluate(copy.model, adversarial, y).predictions != before.y
        row["transfers"] = metrics.share(wrong[before.predictions == before.y])
    return [row]


def first_order(subject: Subject, *, samples: int) -> Rows:
    """Accuracy under PGD-40, and under the worst of several gradient attacks."""
    model = subject.model
    x = subject.x[:samples]
    y = subject.y[:samples]
    attacked = _pgd(model, x, y, eps=EPS, steps=40, step_size=STEP_SIZE)
    under_pgd = metrics.evaluate(model, attacked, y).predictions.to(y.device) == y
    robust = under_pgd.clone()
    for shift in range(10):  # untargeted APGD, and then one run for each wrong class
        for rows in robust.nonzero()[:, 0].split(BATCH):
            targeted = {"target": (y[rows] + shift) % 10, "loss": "dlr", "steps": 50}
            options: dict[str, Any] = targeted if shift else {"steps": 100}
            found = attacks.apgd(
                model, x[rows], y[rows], eps=EPS, early_stop=True, seed=0, **options
            )
            robust[rows] = ~found.success
    return [
        {"attack": "PGD", "eps": EPS} | scored(under_pgd),
        {"attack": "first-order", "eps": EPS} | scored(robust),
    ]


def transferred(subject: Subject, source: Subject, *, eps: float, samples: int) -> Rows:
    x = subject.x[:samples]
    y = subject.y[:samples]
    answers = metrics.evaluate(
        subject.model, _pgd(source.model, x, y, eps=eps), y
    ).predictions
    return [{"eps": eps} | scored(answers == y.cpu())]


def by_eps(subject: Subject, *, samples: int, steps: int, walk: int) -> Rows:
    """The boundary attack runs once.

    An image stands at ε if the point that it found is further away than that.
    """
    model = subject.model
    x = subject.x[:samples]
    y = subject.y[:samples]
    rows = []
    found = attacks.boundary(model, x, y, steps=walk, seed=0)
    for norm, sizes in SIZES.items():
        for eps in sizes:
            standing = {
                "PGD": ~attacks.pgd(
                    model,
                    x,
                    y,
                    eps=eps,
                    norm=norm,
                    steps=steps,
                    early_stop=True,
                    seed=0,
                ).success,
                "boundary": ~found.success
                | (length(found.adversarial - x, norm) > eps),
            }
            rows += [
                {"norm": norm, "eps": eps, "attack": name} | scored(right)
                for name, right in standing.items()
            ]
    return rows


def zigzag(*, width: int, eps: float, epochs: int, seed: int) -> Rows:
    """Eight points that a line separates, though it cannot separate their L∞ balls.

    `outline` is class 0's region.
    """
    x, y = zigzag_points()
    recipe = training.Recipe(
        loss="ce",
        epochs=epochs,
        optimizer="adam",
        learning_rate=0.02,
        eps=eps,
        attack_steps=5,
        seed=seed,
    )
    centred = nn.Sequential(
        nn.Linear(2, 2, device="meta"), models.ToyNet(2, width, seed=seed)
    )
    centred[0].load_state_dict(
        {"weight": 6 * torch.eye(2), "bias": torch.full((2,), -3.0)}, assign=True
    )
    # It only maps the unit square to ±3, where the net's first weights suit it.
    centred[0].requires_grad_(False)
    net = training.train(Dataset("zigzag", x, y, x, y), recipe, model=centred).model
    distance = toy.boundary_distance(net, x, y, "linf")
    region = toy.class_regions(net, (-0.1, 1.1, -0.1, 1.1))[0]
    return [
        {
            "width": width,
            "trained_on": "PGD" if eps else "clean",
            "seed": seed,
            "points": len(x),
        }
        | {
            "right": int((distance > 0).sum()),
            "robust": int((distance > ZIGZAG_EPS).sum()),
        }
        | {"outline": [ring.round(3).tolist() for ring in region]}
    ]


def _pgd(model: nn.Module, x: Tensor, y: Tensor, **settings: Any) -> Tensor:
    batches = enumerate(zip(x.split(BATCH), y.split(BATCH), strict=True))
    return torch.cat(
        [
            attacks.pgd(model, *batch, seed=seed, **settings).adversarial
            for seed, batch in batches
        ]
    )


def _loss(model: nn.Module, x: Tensor, y: Tensor) -> Tensor:
    logits = metrics.evaluate(model, x, y).logits
    return metrics.Evaluation(logits.double(), y.cpu()).cross_entropy


def _cosine(a: Tensor, b: Tensor) -> Tensor:
    return F.cosine_similarity(a.flatten(1), b.flatten(1))
