"""Few pixels, found by random search: an L0 attack that needs no gradient."""

import math

import torch
from torch import Tensor, nn

from teachkit._support import checks
from teachkit._support.vectors import Bounds
from teachkit.attacks._wrapper import AttackResult, attacking
from teachkit.attacks.goals import Target

FIRST_SHARE = 0.3  # of the chosen pixels, so many are exchanged in the first step
HALF_LIFE = 0.05  # that share halves over this part of the run, down to a single pixel


@checks.plain_options
def sparse(
    model: nn.Module,
    x: Tensor,
    y: Tensor,
    *,
    pixels: int,
    steps: int = 5000,
    target: Target = None,
    keep_path: bool = False,
    bounds: Bounds = (0.0, 1.0),
    seed: int | None = None,
) -> AttackResult:
    """Random search in L0, after Sparse-RS (Croce et al., 2022).

    So many `pixels` are set to one end of the bounds. Each step exchanges some of them
    for others, and keeps the exchange if the margin falls. A sample stops once the
    model is fooled. In a colour image, each channel's value counts as a pixel. The path
    holds about 100 of the iterates.
    """
    checks.counts(pixels=pixels, steps=steps)
    if bounds is None:
        raise ValueError("this attack sets pixels to their limits, so it needs bounds")
    low, high = bounds
    with attacking(model, x, y, bounds, target, seed) as task:
        clean = task.x.flatten(1)
        count = min(pixels, clean.shape[1])

        def draw(rows: Tensor, size: int) -> tuple[Tensor, Tensor]:
            """Random places, and their values. The farther end is the likelier one."""
            shape = len(rows), size
            places = torch.randint(clean.shape[1], shape, generator=task.generator)
            places = places.to(clean.device)
            shares = torch.rand(shape, generator=task.generator).to(clean)
            is_dark = clean[rows].gather(1, places) <= low + (high - low) * shares
            return places, torch.where(is_dark, high, low).to(clean)

        rows = task.rows()[~task.fooled(task.x)]  # the samples that have not stopped
        places, values = draw(rows, count)
        best = task.x.new_full((len(rows),), -math.inf)
        points = task.x.clone()
        path = [task.x]

        for step in range(steps):
            if len(rows) == 0:
                break
            size = math.ceil(FIRST_SHARE * count * 0.5 ** (step / steps / HALF_LIFE))
            slots = torch.randperm(count, generator=task.generator)[:size].to(places)
            new_places = places.clone()
            new_values = values.clone()
            new_places[:, slots], new_values[:, slots] = draw(rows, size)
            trial = clean[rows].scatter(1, new_places, new_values)
            trial = trial.view(-1, *x.shape[1:])

            value, fooled = task[rows].score(trial, "margin")
            better = (value >= best) | fooled
            places[better] = new_places[better]
            values[better] = new_values[better]
            points[rows[better]] = trial[better]
            best[better] = value[better]
            rows, places, values, best = (
                each[~fooled] for each in (rows, places, values, best)
            )
            if keep_path and step % math.ceil(steps / 100) == 0:
                path.append(points.clone())
        return task.result(points, "l0", [*path, points] if keep_path else None)
