"""One whole experiment: data, a sweep of α, and each net's true distances."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from teachkit import losses
from teachkit._support import checks
from teachkit.toy.data import make_data
from teachkit.toy.drawings import Drawing
from teachkit.toy.geometry import edge_distance
from teachkit.toy.points import Points
from teachkit.toy.regions import Polygons, class_regions
from teachkit.toy.sweeps import ALPHAS, Loss, Sweep, sweep

REGION = (-2.0, 2.0, -1.7, 1.7)
# The region goes this far beyond every point, so distances up to it are all found.
REACH = 0.5
CELLS = 260  # across the region
DRAWING_CELLS = 160  # so that the nets keep up with the hand
FRESH_PER_CLASS = 250
NORMS = ("l2", "linf")
Labelled = tuple[Tensor, Tensor]


@dataclass(frozen=True)
class Setup:
    """The arguments of `make_data` and `sweep`.

    The seed draws both the points and the initial weights.
    """

    dataset: str = "ring"
    balance: float | None = None
    noise: float = 0.0
    n_classes: int = 3
    width: int = 16
    seed: int = 0


@dataclass(frozen=True)
class Frame:
    """What one α led to. Distances are by norm, and 0 for a misclassified point.

    If its training diverged, there are no regions, and every number is NaN.
    """

    regions: list[Polygons]
    train_distance: dict[str, np.ndarray]
    # Of unseen points; from `make_data`, equally many of each class. A drawing has
    # none, so its training points are used.
    fresh_distance: dict[str, np.ndarray]
    fresh_entropy: np.ndarray


@dataclass(frozen=True)
class Trial:
    x: Tensor
    y: Tensor
    sweep: Sweep
    frames: dict[float, Frame]  # by α

    def robust_accuracy(self, eps: float, norm: str = "l2") -> np.ndarray:
        """For each α, the share of unseen points that are correct and robust.

        A point is robust if it is more than ε from the boundary. The share is NaN
        where the training diverged.
        """
        checks.norm(norm)
        if not 0 <= eps <= REACH:
            raise ValueError(
                f"eps must be from 0 to {REACH}, not {eps}: the boundary is traced "
                f"only up to {REACH} beyond the points"
            )
        distances = np.stack([f.fresh_distance[norm] for f in self.frames.values()])
        return np.heaviside(distances - float(eps), 0).mean(1)  # which keeps a NaN


def trial(
    setup: Setup,
    own: Points | Drawing | None = None,
    *,
    loss: Loss | None = None,
    alphas: Sequence[float] = ALPHAS,
    training: Drawing | None = None,
    start: int | None = None,
    first: Sequence[float] = (),
    report: Callable[[dict[float, Frame]], object] | None = None,
    after_step: Callable[[], object] | None = None,
) -> Trial:
    """Train and measure the nets for all of `alphas`.

    With one's `own` points, only the setup's width and seed count.

    training    points to train on instead. The unseen points stay the same.
    start       a seed for the initial weights, in place of the setup's.
    first       the α to measure before the others.
    report      is called with the frames so far, after each new one.
    after_step  is called after each step of the training.
    """
    (x, y), fresh = _training_and_fresh(setup, own)
    if training is not None:
        x, y = training.x, training.y
    cells = DRAWING_CELLS if training or isinstance(own, Drawing) else CELLS

    seed = setup.seed if start is None else start
    nets = sweep(
        x, y, alphas, loss=loss, width=setup.width, seed=seed, after_step=after_step
    )
    frames = {}
    for alpha in sorted(alphas, key=lambda alpha: alpha not in first):
        if alpha in nets.diverged:
            train, unseen = (np.full(len(each), np.nan) for each in (y, fresh[1]))
            frames[alpha] = Frame(
                [], dict.fromkeys(NORMS, train), dict.fromkeys(NORMS, unseen), unseen
            )
        else:
            frames[alpha] = _measure(nets.net(alpha), (x, y), fresh, cells)
        if report is not None:
            report(frames)
    return Trial(x, y, nets, {alpha: frames[alpha] for alpha in alphas})


def _measure(net: nn.Module, training: Labelled, fresh: Labelled, cells: int) -> Frame:
    points, labels = map(torch.cat, zip(training, fresh, strict=True))
    count = len(training[1])
    regions = class_regions(net, REGION, cells=cells)
    logits = net(points)
    correct = (logits.argmax(1) == labels).numpy()
    train = {}
    unseen = {}
    for norm in NORMS:
        distance = edge_distance(points.numpy(), labels.numpy(), regions, REGION, norm)
        train[norm], unseen[norm] = np.split(np.where(correct, distance, 0), [count])
    return Frame(regions, train, unseen, losses.entropy(logits[count:]).numpy())


def _training_and_fresh(setup: Setup, own: Points | Drawing | None) -> list[Labelled]:
    if isinstance(own, Drawing):
        return [(own.x, own.y), (own.x, own.y)]
    if own is not None:
        return [(own.x[rows], own.y[rows]) for rows in own.split(setup.seed)]
    make = partial(
        make_data, setup.dataset, noise=setup.noise, n_classes=setup.n_classes
    )
    x, y = make(balance=setup.balance, seed=setup.seed)
    count = FRESH_PER_CLASS * (int(y.max()) + 1)
    return [(x, y), make(count=count, balance=1, seed=setup.seed + 2**32)]
