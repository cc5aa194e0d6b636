"""A batch of inputs, as one vector a sample."""

import math

import torch
from torch import Tensor

Bounds = tuple[float, float] | None
ORDERS = {"linf": math.inf, "l2": 2, "l1": 1, "l0": 0}
NORM_NAMES = {"linf": "L∞", "l2": "L2"}


def clip(points: Tensor, bounds: Bounds) -> Tensor:
    return points if bounds is None else points.clamp(*bounds)


def length(vectors: Tensor, norm: str) -> Tensor:
    """(B, ...) → (B,)"""
    return torch.linalg.vector_norm(vectors.flatten(1), ORDERS[norm], dim=1)


def unit(vectors: Tensor, norm: str) -> Tensor:
    """Each sample scaled to length 1. Zero stays zero."""
    # By the largest entry first, or the squares of a tiny gradient underflow.
    for each in ("linf", norm):
        size = length(vectors, each)
        vectors = vectors / per_sample(torch.where(size > 0, size, 1.0), vectors)
    return vectors


def per_sample(values: Tensor, like: Tensor) -> Tensor:
    """(B,) → (B, 1, 1, ...), to combine with a batch of inputs."""
    return values.view(-1, *[1] * (like.ndim - 1))


def choose(mask: Tensor, these: Tensor, those: Tensor) -> Tensor:
    """For each sample, its row of `these` where the (B,) mask is true, else `those`."""
    return torch.where(per_sample(mask, these), these, those)
