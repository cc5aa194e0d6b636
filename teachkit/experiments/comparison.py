"""A first look at a few models: clean, under FGSM and under PGD; and at what they cost to train."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from teachkit import attacks, datasets, metrics, training


@dataclass(frozen=True)
class Comparison:
    eps: float
    samples: int
    accuracy: dict[str, dict[str, float]]  # by model, then attack; NaN under attack for a collapsed model
    examples: dict[str, tuple[Tensor, Tensor]]  # the first ten inputs after PGD, and the model's answers
    collapsed: list[str]
    clean: metrics.Evaluation  # of the last model


def compare(models: Mapping[str, nn.Module], x: Tensor, y: Tensor, *, eps: float) -> Comparison:
    result = Comparison(eps, len(x), {}, {}, [], metrics.evaluate(list(models.values())[-1], x, y))
    for name, model in models.items():
        clean = metrics.evaluate(model, x, y)
        pgd = attacks.pgd(model, x, y, eps=eps, early_stop=True, seed=0)
        attacked = {"FGSM": attacks.fgsm(model, x, y, eps=eps).accuracy, "PGD, 40 steps": pgd.accuracy}
        if clean.collapsed:
            result.collapsed.append(name)
            attacked = dict.fromkeys(attacked, math.nan)
        result.accuracy[name] = {"no attack": clean.accuracy} | attacked
        shown = pgd.adversarial[:10]
        result.examples[name.replace(", ", ",\n")] = shown, metrics.evaluate(model, shown, y[:10]).predictions
    return result


def epoch_seconds(cifar: str, recipe: training.Recipe, device: str) -> float:
    """An estimate for an epoch on that CIFAR subset, from one batch of noise. Nothing is downloaded."""
    x = torch.rand(recipe.batch_size, 3, 32, 32, generator=torch.Generator().manual_seed(0))
    y, times = torch.arange(len(x)) % 10, []
    noise = datasets.Dataset("noise", x, y, x[:1], y[:1])
    training.train(
        noise, replace(recipe, epochs=3, learning_rate=0), device=device, report=lambda run: times.append(run.seconds)
    )
    return (times[2] - times[0]) / 2 * datasets.SUBSETS[cifar][0] / len(x)  # the first step only warms up
