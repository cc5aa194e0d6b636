"""One call for the three methods: the checks, the batching and the result."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from teachkit import attacks
from teachkit._support import checks
from teachkit.attacks._task import Task, attacking
from teachkit.attacks.ball import Bounds
from teachkit.certify import intervals, linear
from teachkit.certify._layers import check_agreement, steps_of
from teachkit.certify.exact import Solver

METHODS = {
    "interval": "interval bounds",
    "linear": "linear bounds",
    "exact": "the exact method",
}
BATCH = {"interval": 125, "linear": 25, "exact": 25}


@dataclass(frozen=True, repr=False)
class Certificate:
    # (B,) a lower bound on the true logit minus the largest wrong one, in the ball.
    margin: Tensor
    method: str
    eps: float
    # For "exact". Like x: an input that fools the model, or else x itself.
    adversarial: Tensor | None = None
    # For "exact". (B,) neither a proof nor a counter-example was found.
    undecided: Tensor | None = None

    @property
    def certified(self) -> Tensor:
        """(B,) no attack exists."""
        return self.margin > 0

    @property
    def accuracy(self) -> float:
        """The share that is certified: a lower bound on the robust accuracy."""
        return float(self.certified.cpu().double().mean())

    def __repr__(self) -> str:
        left = "" if self.undecided is None else f", {self.undecided.sum()} undecided"
        return (
            f"{self.certified.sum()} of {len(self.margin)} samples proved robust by "
            f"{METHODS[self.method]}{left} (L-infinity, eps = {self.eps:g})"
        )


@checks.plain_options
def certify(
    model: nn.Module,
    x: Tensor,
    y: Tensor,
    *,
    eps: float,
    method: str = "linear",
    bounds: Bounds = (0.0, 1.0),
    time_limit: float = 10.0,
    progress: Callable[[float, str], object] | None = None,
) -> Certificate:
    """Prove that no input within ε in L∞ changes the answer from y.

    method       "interval", "linear" or "exact": each is tighter, and slower.
    time_limit   the seconds that "exact" may spend on a sample.
    progress     is told the share of the samples done, and the method.
    """
    if method not in METHODS:
        raise ValueError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    checks.sizes(eps=eps)
    if not time_limit >= 0:
        raise ValueError(f"time_limit must be 0 seconds or more, not {time_limit}")
    steps_of(model)  # a refusal comes before all else

    def tell(done: int) -> None:
        if progress is not None:
            progress(done / len(x), METHODS[method])

    with attacking(model, x, y, bounds) as task:
        if len(task) == 0:
            nothing = Certificate(task.x.new_zeros(0), method, eps)
            return replace(nothing, adversarial=task.x, undecided=nothing.certified)
        margins = _margins(task, eps, method, bounds, tell)
        found = Certificate(margins.amin(1), method, eps)
        if method == "exact":
            return _decided(found, margins, task, bounds, time_limit, tell)
        return found


def _margins(
    task: Task, eps: float, method: str, bounds: Bounds, tell: Callable[[int], None]
) -> Tensor:
    """(B, N), with infinity at the true class."""
    steps = steps_of(task.model)
    check_agreement(task.model, steps, task.x[:2])
    bound = intervals.margins if method == "interval" else linear.margins
    parts: list[Tensor] = []
    size = BATCH[method]
    for x, y in zip(task.x.split(size), task.y.split(size), strict=True):
        tell(size * len(parts))
        parts.append(bound(steps, intervals.around(x, eps, bounds), y))
    # An overflow proves nothing.
    margins = torch.cat(parts).nan_to_num(-math.inf, -math.inf, -math.inf)
    return margins.scatter(1, task.y[:, None], math.inf)


def _decided(
    found: Certificate,
    margins: Tensor,
    task: Task,
    bounds: Bounds,
    seconds: float,
    tell: Callable[[int], None],
) -> Certificate:
    """An attack takes what the bounds leave open, and the solver takes the rest."""
    margin = found.margin.clone()
    adversarial = task.x.clone()
    undecided = ~found.certified
    with checks.quietly():
        attack = attacks.apgd(
            task.model,
            task.x[undecided],
            task.y[undecided],
            eps=found.eps,
            loss="margin",
            early_stop=True,
            bounds=bounds,
            seed=0,
        )
    broken = task.rows()[undecided][attack.success]
    adversarial[broken] = attack.adversarial[attack.success]
    undecided[broken] = False

    solver = Solver(task.model)
    for row in task.rows()[undecided & margin.isfinite()] if seconds else ():
        tell(int(row))
        one = task[row[None]]
        box = intervals.around(one.x, found.eps, bounds)
        margin[row], point = solver.decide(box, int(one.y), margins[row], seconds)
        undecided[row] = margin[row] <= 0
        if point is not None:  # the real model has the last word
            point = point.to(one.x.dtype).to(one.x.device).clamp(box.low, box.high)
            if one.fooled(point):
                adversarial[row] = point[0]
                undecided[row] = False
    return replace(found, margin=margin, adversarial=adversarial, undecided=undecided)


def worst_margins(
    model: nn.Module, x: Tensor, y: Tensor, eps: float, bounds: Bounds
) -> Tensor:
    """For training: (B, N) interval bounds on z_y − z_j, with 0 at the true class."""
    return intervals.margins(steps_of(model), intervals.around(x, eps, bounds), y)
