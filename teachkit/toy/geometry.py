"""Each point's true distance to a model's decision boundary, in the plane.

No attack is involved. The boundary is traced on a grid, as short straight segments,
and the distance to each is worked out. A corner is cut by about one cell.
"""

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from teachkit._support import checks
from teachkit.toy.regions import Box, Polygons, class_regions, inner_edges, laid_out


def boundary_distance(
    model: nn.Module,
    x: Tensor,
    y: Tensor,
    norm: str = "l2",
    region: ArrayLike | None = None,
    *,
    cells: int = 800,
) -> Tensor:
    """(B,) how far each point is from one of another class, in "l2" or "linf".

    It is 0 for a misclassified point, and inf if `region` holds no boundary. That is
    (left, right, bottom, top); by default the points' box, padded by half its longer
    side and at least 0.5. The grid has `cells` cells along the longer side.
    """
    checks.norm(norm)
    points, labels, right, box = laid_out(model, x, y, region)
    regions = class_regions(model, box, cells=cells)
    distance = edge_distance(points, labels, regions, box, norm)
    return torch.from_numpy(np.where(right, distance, 0)).to(x)


def edge_distance(
    x: np.ndarray, y: np.ndarray, regions: list[Polygons], box: Box, norm: str
) -> np.ndarray:
    """From each point to the nearest edge of its own class's region."""
    distance = np.full(len(x), np.inf)
    for rows, starts, ends in inner_edges(y, regions, box):
        distance[rows] = segment_distance(x[rows], starts, ends, norm).min(1)
    return distance


def segment_distance(
    points: np.ndarray, starts: np.ndarray, ends: np.ndarray, norm: str
) -> np.ndarray:
    """(B, S) distances from B points to S segments.

    Seen from a point, a segment is a + t·d for t from 0 to 1. A growing ball first
    touches its line where (a + t·d)·u = 0: a circle straight across, with u = d, and a
    square with its corner, with u = sign(d). So t = −a·u / d·u, kept within 0 and 1.
    """
    ax = starts[:, 0] - points[:, :1]
    ay = starts[:, 1] - points[:, 1:]
    d = (ends - starts).T
    u = d if norm == "l2" else np.sign(d)
    d_dot_u = np.maximum(d[0] * u[0] + d[1] * u[1], 1e-300)  # 0 for a mere point
    t = (-(ax * u[0] + ay * u[1]) / d_dot_u).clip(0, 1)

    across = abs(ax + t * d[0])
    up = abs(ay + t * d[1])
    return np.sqrt(across**2 + up**2) if norm == "l2" else np.maximum(across, up)
