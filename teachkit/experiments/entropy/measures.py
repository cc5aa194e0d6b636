"""What the entropy paper's experiments measure.

Each function returns rows of a table. Attacks use seed 0.
"""

import base64
import math
import time
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from teachkit import attacks, audit, datasets, losses, metrics, pictures, toy, training
from teachkit.experiments.runner.jobs import BATCH, Rows, Subject, scored
from teachkit.recipes import Recipe


def summary(subject: Subject) -> Rows:
    """Table 1, on the whole test set."""
    test = metrics.evaluate(*subject[:3])
    return [
        scored(test.predictions == test.y)
        | {
            "mean_entropy": float(test.entropy.mean()),
            "median_confidence": float(test.confidence.median()),
        }
        | {
            "p_star": Recipe(**subject.info["recipe"]).target_confidence(
                test.logits.shape[1]
            ),
            "collapsed": test.collapsed,
        }
    ]


def under_attack(
    subject: Subject, *, attack: str, samples: int, **settings: Any
) -> Rows:
    """Accuracy under one attack, the audit, or its "first-order" stages alone."""
    model = subject.model
    x = subject.x[:samples]
    y = subject.y[:samples]
    row = {"attack": attack, "eps": settings.get("eps")}
    clean = metrics.evaluate(model, subject.x[:BATCH], subject.y[:BATCH])
    if clean.collapsed:
        return [row | scored(torch.zeros_like(y), collapsed=True)]
    if attack in ("audit", "first-order"):
        left_out = ("random noise", "Square") if attack == "first-order" else ()
        fell_to = audit.audit(model, x, y, **settings).fell_to
        return [
            row
            | scored(
                torch.tensor([stage is None or stage in left_out for stage in fell_to])
            )
        ]

    n_classes = clean.logits.shape[1]
    results = []
    shifts = torch.randint(
        1, n_classes, y.shape, generator=torch.Generator().manual_seed(0)
    ).to(y.device)
    for rows in torch.arange(len(y)).split(BATCH):
        if attack == "JSMA":
            settings["target"] = (y + shifts)[rows] % n_classes
        if attack in ("PGD", "sparse"):
            settings["seed"] = int(rows[0])
        results.append(
            getattr(attacks, attack.lower())(model, x[rows], y[rows], **settings)
        )
    row |= scored(
        metrics.evaluate(
            model, torch.cat([r.adversarial for r in results]), y
        ).predictions
        == y.cpu()
    )
    # These usually succeed, so the size of the change says more. A failure counts as
    # inf.
    if attack in ("CW", "JSMA"):
        needed = torch.cat(
            [r.distance.masked_fill(~r.success, math.inf) for r in results]
        )
        row |= _median(
            needed[(metrics.evaluate(model, x, y).predictions == y.cpu()).to(x.device)]
        )
        if attack == "CW":
            row["distances"] = [
                round(each, 4) if math.isfinite(each) else None
                for each in needed.tolist()
            ]
    return [row]


def _median(distances: Tensor) -> dict[str, float | None]:
    """With its standard error, from the ranks between which it lies 95% of the time.

    None where they are inf.
    """
    ordered = distances.sort().values.tolist()
    middle = len(distances) // 2
    reach = round(len(distances) ** 0.5)
    if not ordered:
        return {}
    width = (
        ordered[min(middle + reach, len(ordered) - 1)] - ordered[max(middle - reach, 0)]
    )
    figures = {"median_distance": ordered[middle], "distance_error": width / 4}
    return {
        name: value if math.isfinite(value) else None for name, value in figures.items()
    }


def audit_stages(subject: Subject, *, samples: int, eps: float) -> Rows:
    """The audit's report on the first bundled test digits, a row for each stage."""
    digits = datasets.digits()
    device = subject.x.device
    report = audit.audit(
        subject.model,
        digits.x_test[:samples].to(device),
        digits.y_test[:samples].to(device),
        eps=eps,
    )
    return [
        vars(stage) | {"eps": eps, "signs": " ".join(report.signs)}
        for stage in report.stages
    ]


def examples(subject: Subject, *, samples: int, eps: float) -> Rows:
    """The first test images, before and after PGD, each as a PNG file in base64."""
    x = subject.x[:samples]
    y = subject.y[:samples]
    found = attacks.pgd(subject.model, x, y, eps=eps, seed=0).adversarial
    attacked = (255 * found).round() / 255
    before = metrics.evaluate(subject.model, x, y).predictions
    after = metrics.evaluate(subject.model, attacked, y).predictions
    is_cifar = subject.info["data"]["name"] == "cifar10"
    names = datasets.CIFAR10_CLASSES if is_cifar else "0123456789"
    return [
        {
            "eps": eps,
            "image": i,
            "truth": names[y[i]],
            "before": names[before[i]],
            "after": names[after[i]],
            "original": base64.b64encode(pictures.to_png(x[i])).decode(),
            "attacked": base64.b64encode(pictures.to_png(attacked[i])).decode(),
        }
        for i in range(len(x))
    ]


def entropy_histogram(subject: Subject) -> Rows:
    test = metrics.evaluate(*subject[:3])
    return histogram(test.entropy, np.linspace(0, math.log(test.logits.shape[1]), 21))


def wrong_class_histogram(subject: Subject, *, samples: int, eps: float) -> Rows:
    """Figures 1 and 2: log10 of each wrong class's probability, under FGSM at ε."""
    x = subject.x[:samples]
    y = subject.y[:samples]
    logits = metrics.evaluate(
        subject.model, attacks.fgsm(subject.model, x, y, eps=eps).adversarial, y
    ).logits
    wrong = torch.arange(logits.shape[1]) != y.cpu()[:, None]
    return histogram(
        logits.log_softmax(1)[wrong] / math.log(10), np.linspace(-16, 0, 33)
    )


def histogram(values: Tensor, edges: np.ndarray) -> Rows:
    """The outer bins also take what lies beyond them."""
    counts = np.histogram(values.cpu().double().clamp(edges[0], edges[-1]), edges)[0]
    return [
        {"start": a, "end": b, "share": n / len(values)}
        for a, b, n in zip(edges, edges[1:], counts, strict=False)
    ]


def per_sample(subject: Subject, *, samples: int, steps: int) -> Rows:
    """Each rightly classified image's H, its r at ε = 0.3, and CW's L2 distance."""
    x = subject.x[:samples]
    y = subject.y[:samples]
    test = metrics.evaluate(subject.model, x, y)
    nearest = attacks.cw(
        subject.model, x, y, steps=steps, step_size=0.1, searches=6, constant=1
    )
    columns = {
        "entropy": test.entropy,
        "r": losses.robustness_score(test.logits, test.y, 0.3),
        "distance": nearest.distance,
    }
    usable = (test.predictions == test.y) & nearest.success.cpu()
    return [
        {"image": i} | {name: float(values[i]) for name, values in columns.items()}
        for i in usable.nonzero()[:, 0].tolist()
    ]


def corrections(before: Subject, after: Subject) -> Rows:
    """How many test images the second model mends, and how many it spoils."""
    first, second = (
        metrics.evaluate(*each[:3]).predictions == each.y.cpu()
        for each in (before, after)
    )
    return [
        {
            "samples": len(first),
            "mended": int((second & ~first).sum()),
            "spoiled": int((first & ~second).sum()),
        }
    ]


def in_the_plane(*, dataset: str, seed: int) -> Rows:
    trial = toy.trial(toy.Setup(dataset, seed=seed))
    accuracy = dict(zip(toy.ALPHAS, trial.robust_accuracy(0.12), strict=True))
    return [
        {
            "dataset": dataset,
            "seed": seed,
            "alpha": alpha,
            "eps": 0.12,
            "accuracy": accuracy[alpha],
        }
        | {"mean_entropy": float(trial.frames[alpha].fresh_entropy.mean())}
        for alpha in (0.0, 0.3, 1.0, 4.0)
    ]


def training_time(*, samples: int, repeats: int) -> Rows:
    """The best of some turns at one pass over the bundled digits, on the CPU."""
    data = datasets.digits()
    plain = Recipe(loss="ce", samples=samples, epochs=1)
    recipes = [
        plain,
        replace(plain, loss="entropy"),
        replace(plain, eps=0.3, attack_steps=40),
    ]
    seconds = np.empty((repeats, len(recipes)))
    for turn, index in np.ndindex(seconds.shape):
        started = time.perf_counter()
        training.train(
            replace(data, x_test=data.x_test[:1], y_test=data.y_test[:1]),
            recipes[index],
        )
        seconds[turn, index] = time.perf_counter() - started
    best = seconds.min(0)
    return [
        {"training": r.label, "samples": samples, "seconds": t, "ratio": t / best[0]}
        for r, t in zip(recipes, best, strict=True)
    ]
