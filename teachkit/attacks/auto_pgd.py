"""APGD: PGD that chooses its own step size."""

import math

import torch
from torch import Tensor, nn

from teachkit._support.checks import plain_options
from teachkit._support.vectors import Bounds, choose, per_sample
from teachkit.attacks._climb import Plan, WorstKept
from teachkit.attacks._task import AttackResult, Target, attacking
from teachkit.attacks.ball import Ball
from teachkit.attacks.goals import Loss

MOMENTUM = 0.25  # this share of each move repeats the move before
ENOUGH_RISES = 0.75  # of the steps between two reviews, more must raise the loss


@plain_options
def apgd(
    model: nn.Module,
    x: Tensor,
    y: Tensor,
    *,
    eps: float,
    steps: int = 100,
    norm: str = "linf",
    restarts: int = 1,
    target: Target = None,
    loss: Loss = "ce",
    early_stop: bool = False,
    keep_path: bool = False,
    bounds: Bounds = (0.0, 1.0),
    seed: int | None = None,
) -> AttackResult:
    """Auto-PGD (Croce and Hein, 2020), with the options of `pgd`.

    The first steps cross the whole ball. At each review, a sample that has stalled
    halves its step and goes back to its best point. The worst point seen is returned.
    """
    ball = Ball(eps, norm, bounds)
    plan = Plan(steps, restarts, loss, early_stop, keep_path)
    reviews = review_steps(steps)

    def climb(run: AutoClimb) -> None:
        corner = run.x + eps * ball.direction(run.task.normal())
        run.start(ball.project(corner, run.x), step_size=2 * eps)
        for step in run.steps():
            here = run.points
            move = per_sample(run.step_size, here) * ball.direction(run.gradient)
            ahead = ball.project(here + move, run.x)
            if step > 1:
                ahead = here + (1 - MOMENTUM) * (ahead - here)
                ahead = ball.project(ahead + MOMENTUM * (here - run.previous), run.x)
            run.go_to(ahead)
            if step in reviews:
                run.review(reviews[step])

    with attacking(model, x, y, bounds, target, seed) as task:
        return plan.carry_out(climb, AutoClimb, task, norm)


class AutoClimb(WorstKept):
    """What APGD remembers of each sample."""

    def start(self, points: Tensor, step_size: float) -> None:
        self.points = self.best = points
        self.look()
        self.best_gradient = self.gradient
        self.best_loss = self.reviewed_loss = self.loss
        self.step_size = torch.full_like(self.loss, step_size)
        self.rises = torch.zeros_like(self.loss)
        self.stalled = torch.ones_like(self.loss, dtype=torch.bool)

    def go_to(self, points: Tensor) -> None:
        self.previous = self.points
        self.previous_loss = self.loss
        self.points = points
        self.look()
        self.rises = self.rises + (self.loss > self.previous_loss)
        better = self.loss > self.best_loss
        self.best = choose(better, self.points, self.best)
        self.best_gradient = choose(better, self.gradient, self.best_gradient)
        self.best_loss = choose(better, self.loss, self.best_loss)

    def review(self, steps_since: int) -> None:
        zigzags = self.rises <= ENOUGH_RISES * steps_since
        no_better = ~self.stalled & (self.best_loss <= self.reviewed_loss)
        self.stalled = zigzags | no_better
        self.step_size = choose(self.stalled, self.step_size / 2, self.step_size)
        self.points = choose(self.stalled, self.best, self.points)
        self.gradient = choose(self.stalled, self.best_gradient, self.gradient)
        self.rises = torch.zeros_like(self.rises)
        self.reviewed_loss = self.best_loss


def review_steps(steps: int) -> dict[int, int]:
    """{step: steps since the review before}. Gaps shrink from 22% of the run to 6%."""
    reviews = {}
    step = 0
    share = 0.22
    while step < steps:
        gap = math.ceil(share * steps)
        step += gap
        reviews[step] = gap
        share = max(share - 0.03, 0.06)
    return reviews
