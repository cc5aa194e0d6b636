"""Transfer: adversarial examples for one model often fool another."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from torch import Tensor, nn

from teachkit._support import checks
from teachkit.attacks._wrapper import AttackResult, attacking
from teachkit.attacks.pgd import pgd


@checks.plain_options
def transfer(
    model: nn.Module,
    x: Tensor,
    y: Tensor,
    *,
    source: nn.Module,
    attack: Callable[..., AttackResult] = pgd,
    **options: Any,
) -> AttackResult:
    """Attack `source`, with that attack and its options, and judge on `model`."""
    bounds = options.get("bounds", (0.0, 1.0))
    with attacking(model, x, y, bounds, options.get("target")) as task:
        result = attack(source, x, y, **options)
        success = task.fooled(result.adversarial.to(task.x))
        return replace(result, success=success.to(x.device))
