"""The geometry of a threat model: all points within ε of the input, in L∞ or L2."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

Bounds = tuple[float, float] | None
ORDERS = {"linf": math.inf, "l2": 2, "l1": 1, "l0": 0}


@dataclass(frozen=True)
class Ball:
    eps: float
    norm: str
    bounds: Bounds

    def __post_init__(self) -> None:
        if not 0 <= self.eps < math.inf:
            raise ValueError(f"eps must be a finite number, 0 or more, not {self.eps}")
        check_norm(self.norm)

    def direction(self, gradient: Tensor) -> Tensor:
        """The step of length 1 that climbs most steeply."""
        return gradient.sign() if self.norm == "linf" else unit(gradient, "l2")

    def project(self, points: Tensor, centre: Tensor) -> Tensor:
        """Bring points back into the ball around `centre`, and within the bounds."""
        delta = points - centre
        if self.norm == "linf":
            delta = delta.clamp(-self.eps, self.eps)
        else:
            size = length(delta, "l2")
            delta = delta * per_sample(torch.where(size > self.eps, self.eps / size, 1.0), delta)
        return clip(centre + delta, self.bounds)

    def sample(self, centre: Tensor, generator: torch.Generator | None) -> Tensor:
        """A point drawn uniformly from each ball, then clipped to the bounds."""
        if self.norm == "linf":
            delta = 2 * torch.rand(centre.shape, generator=generator) - 1
        else:
            radius = torch.rand(len(centre), generator=generator) ** (1 / math.prod(centre.shape[1:]))
            delta = unit(torch.randn(centre.shape, generator=generator), "l2") * per_sample(radius, centre)
        return self.project(centre + self.eps * delta.to(centre), centre)


def check_norm(norm: str) -> None:
    if norm not in ("linf", "l2"):
        raise ValueError(f'norm must be "linf" or "l2", not {norm!r}')


def clip(points: Tensor, bounds: Bounds) -> Tensor:
    return points if bounds is None else points.clamp(*bounds)


def length(vectors: Tensor, norm: str) -> Tensor:
    """(B, ...) → (B,)"""
    return torch.linalg.vector_norm(vectors.flatten(1), ORDERS[norm], dim=1)


def unit(vectors: Tensor, norm: str) -> Tensor:
    """Each sample scaled to length 1. Zero stays zero."""
    for each in ("linf", norm):  # by the largest entry first, or the squares of a tiny gradient underflow
        size = length(vectors, each)
        vectors = vectors / per_sample(torch.where(size > 0, size, 1.0), vectors)
    return vectors


def per_sample(values: Tensor, like: Tensor) -> Tensor:
    """(B,) → (B, 1, 1, ...), to combine with a batch of inputs."""
    return values.view(-1, *[1] * (like.ndim - 1))
