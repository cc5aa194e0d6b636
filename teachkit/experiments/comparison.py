"""A first look at a few models: clean, under FGSM and under PGD."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from torch import Tensor, nn

from teachkit import attacks, metrics


@dataclass(frozen=True)
class Comparison:
    eps: float
    accuracy: dict[str, dict[str, float]]  # by model, then attack; NaN under attack for a collapsed model
    examples: dict[str, tuple[Tensor, Tensor]]  # the first ten inputs after PGD, and the model's answers
    collapsed: list[str]


def compare(models: Mapping[str, nn.Module], x: Tensor, y: Tensor, *, eps: float) -> Comparison:
    result = Comparison(eps, {}, {}, [])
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
