"""Before the attacks: is the model random, and is its gradient of any use?"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from teachkit import attacks, checkpoints
from teachkit._support.vectors import length
from teachkit.attacks._task import Task
from teachkit.attacks.ball import Ball

MISSING = 0.25  # the gradient is missing if this share of the samples has none
BEATS_CHANCE = 0.75  # it is useless unless it beats a random step on this share
SAME_WAY = 0.9  # a stand-in that agrees with this share of its signs adds nothing
SMALL_STEP = 0.1  # of ε


@dataclass(frozen=True)
class Diagnosis:
    random: bool = False
    missing: bool = False
    useless: bool = False
    stand_in: nn.Module | None = None  # the model under BPDA, if that changes anything
    source: nn.Module | None = None  # a net with a sound gradient, for transfer


def diagnose(task: Task, ball: Ball) -> Diagnosis:
    """From a few passes over the task's samples."""
    if len(task) == 0:
        return Diagnosis()
    first = task.logits(task.x)
    random = not all(
        torch.allclose(first, task.logits(task.x), rtol=1e-3, atol=1e-4)
        for _ in range(2)
    )
    gradient = task.slope(task.x, "margin")[2]
    missing = _is_missing(gradient)
    useless = (
        not (random or missing) and ball.eps > 0 and _is_useless(task, ball, gradient)
    )

    bypassing = attacks.bpda(task.model)
    other = task.on(bypassing).slope(task.x, "margin")[2]
    agreement = (other.sign() == gradient.sign()).float().mean()
    adds = not _is_missing(other) and (missing or agreement < SAME_WAY)
    source = _sound_net(task) if random or missing or useless else None
    return Diagnosis(random, missing, useless, bypassing if adds else None, source)


def _is_missing(gradient: Tensor) -> bool:
    return bool((length(gradient, "linf") == 0).float().mean() >= MISSING)


def _is_useless(task: Task, ball: Ball, gradient: Tensor) -> bool:
    """A small step along a sound gradient beats a random one, and its opposite."""

    def after(heading: Tensor) -> Tensor:
        moved = task.x + SMALL_STEP * ball.eps * ball.direction(heading)
        return task.score(ball.project(moved, task.x), "margin")[0]

    generator = torch.Generator().manual_seed(0)
    noise = torch.randn(task.x.shape, generator=generator).to(task.x)
    wins = after(gradient) >= torch.maximum(after(noise), after(-noise))
    return bool(wins.float().mean() < BEATS_CHANCE)


def _sound_net(task: Task) -> nn.Module | None:
    """The bare net inside the model, if there is one; else, for digits, our own."""
    weights = len(list(task.model.parameters()))
    candidates = [
        part
        for part in reversed(list(task.model.modules()))  # the innermost first
        if weights and len(list(part.parameters())) == weights
    ]
    if task.x.shape[1:] == (1, 28, 28):
        candidates.append(checkpoints.load("mnist-ce").model.to(task.x))
    classes = task.logits(task.x).shape[1] - task.rejects
    for net in candidates:
        bare = task.on(net)
        try:
            logits = bare.logits(task.x)
            fits = logits.shape[1] == classes and logits.equal(bare.logits(task.x))
        except (RuntimeError, ValueError, TypeError):  # it is no classifier of x
            continue
        if fits and not _is_missing(bare.slope(task.x, "margin")[2]):
            return net
    return None
