"""The nearest point that fools a net, found on its traced boundary."""

import numpy as np
import torch

from teachkit.toy.geometry import inner_edges, segment_distance
from teachkit.toy.trials import REGION, Trial

ALONG = np.linspace(0, 1, 1001)[:, None]
BEYOND = np.linspace(0.0005, 0.03, 60)[:, None]  # up to two cells of the tracing


def nearest_adversarial(
    trial: Trial, alpha: float, point: int, norm: str = "l2"
) -> tuple[float, float] | None:
    """For a training point: the nearest place that the net puts in another class.

    That is the point itself if it is misclassified, and None with no boundary on the
    map. The place is checked on the net.
    """
    x = trial.x[point].double().numpy()
    label = trial.y[point : point + 1].numpy()
    candidates = [x[None]]
    for _, starts, ends in inner_edges(label, trial.frames[alpha].regions, REGION):
        # A traced edge cuts corners, so step over each of the nearest few.
        for edge in segment_distance(x[None], starts, ends, norm)[0].argsort()[:5]:
            changes = starts[edge] + ALONG * (ends[edge] - starts[edge]) - x
            change = changes[size(changes, norm).argmin()]
            direction = change / max(size(change, norm), 1e-12)
            candidates.append(x + change + BEYOND * direction)

    places = np.vstack(candidates)
    answers = trial.sweep.net(alpha)(torch.from_numpy(places).float()).argmax(1)
    fooling = places[answers.numpy() != label]
    if not len(fooling):
        return None
    across, up = fooling[size(fooling - x, norm).argmin()].tolist()
    return across, up


def size(change: np.ndarray, norm: str) -> np.ndarray:
    return np.linalg.norm(change, 2 if norm == "l2" else np.inf, axis=-1)
