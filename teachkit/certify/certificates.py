"""One call for the three methods: the checks, the batching and the result."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, fx, nn

from teachkit import attacks
from teachkit._support import checks, inputs
from teachkit._support.nets import evaluating
from teachkit._support.vectors import Bounds
from teachkit.certify import exact, intervals, linear
from teachkit.certify.intervals import Box
from teachkit.certify.operations import steps_of
from teachkit.certify.steps import Step, run
from teachkit.certify.tracing import graph_of, refusal

METHODS = {
    "interval": "interval bounds",
    "linear": "linear bounds",
    "exact": "the exact method",
}
# A batch has about so many values, over all the steps of the net.
VALUES_AT_ONCE = {"interval": 2**19, "linear": 2**15, "exact": 2**15}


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

    def report(done: int | Tensor) -> None:
        if progress is not None:
            progress(int(done) / len(x), METHODS[method])

    with evaluating(model):
        first = inputs.checked_x(model, x[:2], bounds)
        inputs.check_range("x", x, bounds)
        x = x.detach()
        if len(x) == 0:
            nothing = x.new_zeros(0)
            return Certificate(nothing, method, eps, x.clone(), nothing > 0)
        _, n_classes = inputs.classifier(model, first)
        y = checks.class_indices("y", y, len(x), n_classes)
        graph = graph_of(model, first)
        check_trace(model, graph, x, first)
        steps = steps_of(graph, in_float64(first))

        margins = torch.empty(len(x), n_classes, dtype=torch.float64)
        for rows in torch.arange(len(x)).split(batch_size(steps, method)):
            report(rows[0])
            box = ball(x[rows].to(first.device), eps, bounds)
            margins[rows] = lower_bounds(steps, box, y[rows], method).cpu()
        margin = margins.amin(1)
        if method != "exact":
            return Certificate(margin.to(x.dtype).to(x.device), method, eps)

        # An attack takes what the bounds leave open, and the solver takes the rest.
        adversarial, fooled = attack(model, x, y, margin <= 0, eps, bounds)
        is_open = (margin <= 0) & margin.isfinite() & ~fooled
        for row in is_open.nonzero()[:, 0].tolist() if time_limit else ():
            report(row)
            sample = x[row : row + 1].to(first.device)
            label = int(y[row])
            margin[row], point = exact.decide(
                steps, ball(sample, eps, bounds), label, margins[row], time_limit
            )
            if point is not None:  # the real model has the last word
                point = point.to(x.dtype).to(first.device)
                point = point.clamp(*intervals.around(sample, eps, bounds))
                if model(point).argmax() != label:
                    adversarial[row] = point[0].to(x.device)
                    fooled[row] = True
    margin = margin.to(x.dtype).to(x.device)
    undecided = (margin <= 0) & ~fooled.to(x.device)
    return Certificate(margin, method, eps, adversarial, undecided)


def worst_margins(
    model: nn.Module, x: Tensor, y: Tensor, eps: float, bounds: Bounds
) -> Tensor:
    """For training: (B, N) interval bounds on z_y − z_j, with 0 at the true class.

    They have a gradient, keep the model's dtype and allow for no rounding, so they are
    no proof. BatchNorm in train mode uses the statistics of the unperturbed batch.
    """
    batch_norms = [
        layer.running_mean
        for layer in model.modules()
        if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d)
        and layer.training
        and layer.running_mean is not None
    ]
    steps = steps_of(graph_of(model, x), x, rounding=False, batch_norms=batch_norms)
    return intervals.margins(steps, intervals.around(x, eps, bounds), y)


def lower_bounds(steps: list[Step], box: Box, y: Tensor, method: str) -> Tensor:
    """(B, N) on z_y − z_j, with infinity at the true class."""
    y = y.to(box.low.device)
    margins = (intervals if method == "interval" else linear).margins(steps, box, y)
    margins = margins.nan_to_num(-math.inf, -math.inf, -math.inf)  # from an overflow
    return margins.scatter(1, y[:, None], math.inf)


def ball(x: Tensor, eps: float, bounds: Bounds) -> Box:
    """In float64, and wide enough to hold x ± ε however x's own dtype rounds that."""
    unit = torch.finfo(x.dtype).eps / 2
    ends = bounds and tuple(torch.tensor(bounds, dtype=x.dtype).tolist())
    x = in_float64(x)
    return intervals.around(x, eps + unit * (x.abs() + 3 * eps), ends)


def in_float64(x: Tensor) -> Tensor:
    """An Apple GPU has no float64, so its bounds are computed on the CPU."""
    return (x if x.is_cuda else x.cpu()).double()


def batch_size(steps: list[Step], method: str) -> int:
    values = sum(step.shape.numel() for step in steps)
    classes = steps[-1].shape.numel()
    values += classes * max(step.shape.numel() for step in steps[-2:])
    return max(1, VALUES_AT_ONCE[method] // values)


def check_trace(model: nn.Module, graph: fx.Graph, x: Tensor, like: Tensor) -> None:
    """The steps must give what the model gives, for every sample of x."""
    steps = steps_of(graph, like, rounding=False)
    for batch in x.split(batch_size(steps, "interval")):
        batch = batch.to(like.device).contiguous()
        traced = run(steps, batch)
        real = checks.model_output(model(batch.clone()), len(batch))
        tolerance = 1e-3 * float(real.abs().max().nan_to_num())
        if not any(
            torch.allclose(outputs, real, atol=tolerance, equal_nan=True)
            for outputs in (traced, traced.log_softmax(1), traced.softmax(1))
        ):
            raise refusal("gives other outputs than its traced graph does")


def attack(
    model: nn.Module, x: Tensor, y: Tensor, wanted: Tensor, eps: float, bounds: Bounds
) -> tuple[Tensor, Tensor]:
    """APGD on the wanted samples: what fools the model (or else x), and where."""
    with checks.quietly():
        result = attacks.apgd(
            model,
            x[wanted.to(x.device)],
            y[wanted.to(y.device)],
            eps=eps,
            loss="margin",
            early_stop=True,
            bounds=bounds,
            seed=0,
        )
    fooled = wanted.clone()
    fooled[wanted] = result.success.cpu()
    adversarial = x.clone()
    adversarial[fooled.to(x.device)] = result.adversarial[result.success]
    return adversarial, fooled
