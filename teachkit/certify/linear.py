"""Linear bounds (CROWN; Zhang et al., 2018): carry a linear function backwards.

To bound rows·z from below, replace each step by a line that errs on the safe side,
until the function is one of the input. Its minimum in a box has a closed form.

`rows` is shaped (B, K, values): K linear functions for each of B samples.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from teachkit.certify import intervals
from teachkit.certify.intervals import Box
from teachkit.certify.steps import Affine, MaxPool, Relu, Step

# Rows on a step's output ↦ rows on its input, and the (B, K) constants that they add.
Relaxation = Callable[[Tensor], tuple[Tensor, Tensor | float]]
VALUES_AT_ONCE = 2**18  # in one set of rows


def margins(steps: list[Step], box: Box, y: Tensor) -> Tensor:
    """(B, N) lower bounds on z_y − z_j, and never below those of the intervals."""
    _, relaxations = bound_layers(steps, box)
    unit = torch.eye(steps[-1].shape.numel()).to(box.low)
    parts = (unit[y, None] - unit).split(rows_at_once(steps, box), dim=1)
    found = [lower_bound(rows, steps[-1], relaxations, box) for rows in parts]
    return torch.fmax(torch.cat(found, 1), intervals.margins(steps, box, y))


def lower_bound(
    rows: Tensor, last: Step, relaxations: dict[Step, Relaxation], box: Box
) -> Tensor:
    """(B, K) lower bounds on rows·(the output of `last`), for any input in the box."""
    total = rows.new_zeros(rows.shape[:2])
    rows_on = {last: rows}
    for step, relaxation in reversed(relaxations.items()):
        if step in rows_on:
            rows, constant = relaxation(rows_on.pop(step))
            total += constant
            for source in step.inputs:  # a value that is used twice gets both rows
                rows_on[source] = rows_on[source] + rows if source in rows_on else rows
    (rows,) = rows_on.values()  # on the net's input
    centre, radius = box.centre_and_radius()
    return total + dot(rows, centre) - dot(rows.abs(), radius)


def bound_layers(
    steps: list[Step], box: Box
) -> tuple[dict[Step, Box], dict[Step, Relaxation]]:
    """A box for the output of each step, and the step's lines within its input box."""
    boxes = {steps[0]: box}
    relaxations: dict[Step, Relaxation] = {}
    for step in steps[1:]:
        source = step.inputs[0]
        # Intervals are exact until a second step mixes values. After that, lines help.
        loose = sum(earlier.mixes for earlier in relaxations) > 1
        if loose and isinstance(step, Relu | MaxPool):
            low, high = (end.flatten(1).clone() for end in boxes[source])
            needed = (low < 0) & (high > 0) if isinstance(step, Relu) else low < high
            units = needed.byte().topk(int(needed.sum(1).max())).indices
            for part in (
                units.split(rows_at_once(steps, box), 1) if needed.any() else ()
            ):
                rows = low.new_zeros(*part.shape, low.shape[1])
                rows.scatter_(2, part[:, :, None], 1)  # each row picks one unit
                lower = lower_bound(rows, source, relaxations, box)
                upper = -lower_bound(-rows, source, relaxations, box)
                low.scatter_reduce_(1, part, lower, "amax")
                high.scatter_reduce_(1, part, upper, "amin")
            boxes[source] = Box(*(end.view(-1, *source.shape) for end in (low, high)))
        relaxations[step] = relax(step, boxes[source])
        boxes[step] = intervals.output_box(step, boxes)
    return boxes, relaxations


def relax(step: Step, box: Box) -> Relaxation:
    if isinstance(step, Relu):
        return relax_relu(box)
    if isinstance(step, MaxPool):
        return relax_max_pool(step.windows.to(box.low.device), box)
    if isinstance(step, Affine):
        return relax_affine(step, box)
    return lambda rows: (rows, 0.0)  # a sum hands the same rows to both its inputs


def relax_affine(step: Affine, box: Box) -> Relaxation:
    """rows·(W·z + b ± error) ≥ (rows·W)·z + rows·b − |rows|·error"""
    if step.rounding is None and not step.bias.any():  # it only moves values
        return lambda rows: (step.backward(rows), 0.0)
    error = step.error(*box)

    def relaxation(rows: Tensor) -> tuple[Tensor, Tensor]:
        return step.backward(rows), rows @ step.bias - dot(rows.abs(), error)

    return relaxation


def relax_relu(box: Box) -> Relaxation:
    """From l to u, λ·z ≤ ReLU(z) ≤ u·(z − l)/(u − l), with λ = 1 if u > −l, else 0."""
    low = box.low.flatten(1).clamp_max(0)
    high = box.high.flatten(1).clamp_min(0)
    lower_slope = (high > -low).to(low)[:, None]
    chord = torch.where(high == low, 0, high / (high - low))

    def relaxation(rows: Tensor) -> tuple[Tensor, Tensor]:
        positive = rows.clamp_min(0)  # these take the line below the ReLU
        negative = rows.clamp_max(0)  # and these the chord above it
        rows = torch.addcmul(positive * lower_slope, negative, chord[:, None])
        return rows, dot(negative, -chord * low)

    return relaxation


def relax_max_pool(windows: Tensor, box: Box) -> Relaxation:
    """A maximum is at least its leader, the input with the largest lower bound.

    It is at most that leader if no other can pass it, and else the largest upper bound.
    """
    highs = box.high.flatten(1)[:, windows]
    floor, place = box.low.flatten(1)[:, windows].max(2)
    leader = windows[torch.arange(len(windows), device=windows.device), place]
    others = highs.masked_fill(windows == leader[:, :, None], -math.inf)
    always_leads = (floor >= others.amax(2))[:, None]
    ceiling = highs.amax(2)

    def relaxation(rows: Tensor) -> tuple[Tensor, Tensor]:
        on_leader = rows.where((rows > 0) | always_leads, 0)
        on_input = rows.new_zeros(*rows.shape[:2], box.low[0].numel())
        on_input.scatter_add_(2, leader[:, None].expand_as(rows), on_leader)
        return on_input, dot(rows - on_leader, ceiling)

    return relaxation


def dot(rows: Tensor, values: Tensor) -> Tensor:
    """(B, K, n) and (B, ...) with n values a sample → (B, K)"""
    return (values.flatten(1)[:, None] @ rows.mT)[:, 0]


def rows_at_once(steps: list[Step], box: Box) -> int:
    widest = max(step.shape.numel() for step in steps)
    return max(1, VALUES_AT_ONCE // (len(box.low) * widest))
