"""The threat model: all points within ε of the input, in L∞ or L2."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from teachkit._support import checks
from teachkit._support.vectors import Bounds, clip, length, per_sample, unit


@dataclass(frozen=True)
class Ball:
    eps: float
    norm: str  # "linf" or "l2"
    bounds: Bounds  # the range of valid inputs, such as (0, 1), or None

    def __post_init__(self) -> None:
        checks.sizes(eps=self.eps)
        checks.norm(self.norm)

    def direction(self, gradient: Tensor) -> Tensor:
        """The step of length 1 that raises the loss most: sign(g), or g/‖g‖₂."""
        return gradient.sign() if self.norm == "linf" else unit(gradient, "l2")

    def project(self, points: Tensor, centre: Tensor) -> Tensor:
        """Bring points back into the ball around `centre`, and within the bounds."""
        delta = points - centre
        if self.norm == "linf":  # each pixel on its own
            delta = delta.clamp(-self.eps, self.eps)
        else:  # δ · min(1, ε/‖δ‖₂)
            size = length(delta, "l2")
            shrink = torch.where(size > self.eps, self.eps / size, 1.0)
            delta = delta * per_sample(shrink, delta)
        return clip(centre + delta, self.bounds)

    def sample(self, centre: Tensor, generator: torch.Generator | None) -> Tensor:
        """A point drawn uniformly from each ball, then clipped to the bounds."""
        if self.norm == "linf":
            delta = 2 * torch.rand(centre.shape, generator=generator) - 1
        else:  # in D dimensions, the volume within a radius r grows as r^D
            dimensions = math.prod(centre.shape[1:])
            radius = torch.rand(len(centre), generator=generator) ** (1 / dimensions)
            heading = unit(torch.randn(centre.shape, generator=generator), "l2")
            delta = heading * per_sample(radius, centre)
        return self.project(centre + self.eps * delta.to(centre), centre)
