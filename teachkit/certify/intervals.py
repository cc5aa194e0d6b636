"""Interval bounds (Gowal et al., 2018): push a box through the net, step by step."""

from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor

from teachkit._support.vectors import Bounds, clip
from teachkit.certify._steps import Affine, Step, as_matrix, split


class Box(NamedTuple):
    """For each sample, the least and the greatest that every value can be."""

    low: Tensor
    high: Tensor

    def centre_and_radius(self) -> tuple[Tensor, Tensor]:
        centre = self.low.lerp(self.high, 0.5)
        return centre, self.high - centre


def around(x: Tensor, eps: float | Tensor, bounds: Bounds) -> Box:
    """The L∞ ball, within the bounds."""
    return Box(clip(x - eps, bounds), clip(x + eps, bounds))


def through(step: Step, box: Box) -> Box:
    """An affine step gives W·c + b and |W|·r. A rising one maps both ends."""
    if not isinstance(step, Affine):
        return Box(step.forward(box.low), step.forward(box.high))
    centre, radius = box.centre_and_radius()
    centre = step.forward(centre)
    radius = step.spread(radius)
    return Box(centre - radius, centre + radius)


def margins(steps: Sequence[Step], box: Box, y: Tensor) -> Tensor:
    """(B, N) lower bounds on z_y − z_j in the box, for each class j.

    The last layer's rows are subtracted first, w_y − w_j. That is tighter than
    subtracting the logits' bounds, as no one input makes z_y least and z_j greatest.
    """
    body, head = split(steps)
    for step in body:
        box = through(step, box)
    weight, bias = as_matrix(head, box.low)
    rows = weight[y, None] - weight
    centre, radius = box.centre_and_radius()
    at_centre = rows @ centre.flatten(1)[:, :, None]
    loss = rows.abs() @ radius.flatten(1)[:, :, None]
    return (at_centre - loss)[:, :, 0] + bias[y, None] - bias
