"""A model's regions in the plane as polygons, traced where each margin crosses 0."""

import functools
from collections.abc import Iterator
from typing import Any

import contourpy
import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from teachkit._support import checks
from teachkit._support.nets import evaluating
from teachkit.attacks._task import attacking
from teachkit.models import ToyNet

Polygons = list[np.ndarray]  # closed (K, 2) outlines; one inside another is a hole
Box = tuple[float, float, float, float]  # left, right, bottom, top
POINTS_AT_ONCE = 8192
DISTANCES_AT_ONCE = 2**20
SMALLEST_TURN = 0.002  # radians; an outline keeps a corner each time it turns so far


def class_regions(
    model: nn.Module, region: ArrayLike, *, cells: int = 400
) -> list[Polygons]:
    """For each class, the part of (left, right, bottom, top) where it is the answer."""
    across, up, grid = _grid(_box(region), cells)
    with evaluating(model):
        if type(model) is ToyNet:
            logits = _of_a_toy_net(model, across, up)
        else:
            logits = _of_any(model, grid.to(next(model.parameters(), grid)))
    logits = logits.cpu().view(-1, len(up), len(across))
    checks.no_nan(logits)

    regions = []
    for label, own in enumerate(logits):
        others = [other for index, other in enumerate(logits) if index != label]
        margin = own - functools.reduce(torch.maximum, others)
        regions.append(_where_positive(across, up, margin.numpy()))
    return regions


def laid_out(
    model: nn.Module, x: Tensor, y: Tensor, region: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray, Box]:
    """The points, their labels, which of them the model gets right, and the box."""
    if x.ndim != 2 or x.shape[1] != 2:
        raise ValueError(
            f"x must hold points in the plane, of shape (B, 2), not {tuple(x.shape)}"
        )
    with attacking(model, x, y, bounds=None) as task:
        right = ~task.fooled(task.x)
    points = task.x.cpu().numpy()
    if region is None:
        inside = points if len(points) else np.zeros((1, 2))
        pad = max(np.ptp(inside, axis=0).max() / 2, 0.5)
        region = np.column_stack([inside.min(0) - pad, inside.max(0) + pad])
    return points, task.y.cpu().numpy(), right.cpu().numpy(), _box(region)


def inner_edges(
    y: np.ndarray, regions: list[Polygons], box: Box
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Some rows of one class, and where the edges of its region start and end.

    The box's own sides don't count as edges.
    """
    sides = np.reshape(box, (2, 2))
    tolerance = 1e-9 * (box[1] - box[0])
    for label, rings in enumerate(regions):
        if not rings:
            continue
        starts = np.vstack([ring[:-1] for ring in rings])
        ends = np.vstack([ring[1:] for ring in rings])
        on_side = abs(np.stack([starts, ends])[..., None] - sides) < tolerance
        inner = ~on_side.all(0).any((1, 2))
        rows = np.flatnonzero(y == label)
        parts = 1 + len(rows) * len(starts) // DISTANCES_AT_ONCE
        if inner.any():
            for part in np.array_split(rows, parts):
                yield part, starts[inner], ends[inner]


def _of_any(model: nn.Module, grid: Tensor) -> Tensor:
    """(classes, points) logits."""
    parts = grid.split(POINTS_AT_ONCE)
    return torch.cat([checks.model_output(model(x), len(x)).T for x in parts], 1)


def _of_a_toy_net(net: ToyNet, across: np.ndarray, up: np.ndarray) -> Tensor:
    """The same, faster: on a grid, a unit's input is a column's part plus a row's."""
    weight = net.hidden.weight
    columns = weight[:, :1] * weight.new_tensor(across) + net.hidden.bias[:, None]
    rows = weight[:, 1:] * weight.new_tensor(up)
    parts = []
    for some in rows.split(1 + POINTS_AT_ONCE // len(across), 1):
        hidden = (columns[:, None, :] + some[:, :, None]).relu_().flatten(1)
        parts.append(torch.addmm(net.output.bias[:, None], net.output.weight, hidden))
    return torch.cat(parts, 1)


def _where_positive(across: np.ndarray, up: np.ndarray, values: np.ndarray) -> Polygons:
    tracer = contourpy.contour_generator(
        across, up, values, fill_type="ChunkCombinedOffset"
    )
    filled: Any = tracer.filled(0, np.inf)
    (corners,), (offsets,) = filled
    if corners is None:
        return []
    return [_simplify(ring) for ring in np.split(corners, offsets[1:-1])]


def _simplify(ring: np.ndarray) -> np.ndarray:
    dx, dy = np.diff(ring, axis=0).T
    turned = np.cumsum(abs(np.diff(np.arctan2(dy, dx))))
    return ring[np.r_[True, np.diff(turned // SMALLEST_TURN, prepend=0) > 0, True]]


@functools.lru_cache(maxsize=2)
def _grid(box: Box, cells: int) -> tuple[np.ndarray, np.ndarray, Tensor]:
    left, right, bottom, top = box
    cell = max(right - left, top - bottom) / cells
    across = np.linspace(left, right, max(2, round((right - left) / cell) + 1))
    up = np.linspace(bottom, top, max(2, round((top - bottom) / cell) + 1))
    points = np.stack(np.meshgrid(across, up), -1).reshape(-1, 2)
    return across, up, torch.tensor(points, dtype=torch.float32)


def _box(region: ArrayLike) -> Box:
    sides = np.asarray(region, dtype=np.float64).ravel().tolist()
    if len(sides) == 4 and np.isfinite(sides).all():
        left, right, bottom, top = sides
        if left < right and bottom < top:
            return left, right, bottom, top
    raise ValueError(
        f"region must be (left, right, bottom, top), finite and not empty, not {sides}"
    )
