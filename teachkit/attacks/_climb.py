"""The bookkeeping of PGD and APGD: restarts, early stopping and the path."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypedDict, TypeVar

import torch
from torch import Tensor

from teachkit._support import checks
from teachkit._support.vectors import Bounds, choose
from teachkit.attacks._task import AttackResult, Target, Task
from teachkit.attacks.goals import Loss


class Options(TypedDict, total=False):
    """The keywords that `fgsm`, `bim` and `mim` pass on to `pgd`."""

    norm: str
    restarts: int
    target: Target
    loss: Loss
    early_stop: bool
    keep_path: bool
    bounds: Bounds
    seed: int | None


class Climb:
    """One run of an attack. Every tensor that is set on it has a row for each sample.

    With early stopping, a sample that fools the model leaves all of them at once. So an
    attack is written as if no sample ever left.
    """

    loss: Tensor
    gradient: Tensor

    def __init__(self, task: Task, plan: "Plan", is_restart: bool) -> None:
        self.task = task
        self.plan = plan
        self.is_restart = is_restart
        self.points = task.x
        self.velocity = task.x.new_zeros(len(task), *[1] * (task.x.ndim - 1))
        self.rows = task.rows()
        self.frames = [task.x.clone()]  # the last one has the samples that have left

    @property
    def x(self) -> Tensor:
        return self.task.x

    def steps(self) -> Iterator[int]:
        """From 1 on, for as long as a sample is left."""
        for step in range(1, self.plan.steps + 1):
            if self.plan.keep_path:
                self.frames.insert(-1, self._with(self.points))
            if len(self.task):
                yield step

    def look(self) -> None:
        """Set `loss` and `gradient`, at the present points."""
        self.loss, fooled, self.gradient = self.task.slope(self.points, self.plan.loss)
        self.noticed(fooled)
        if self.plan.early_stop and fooled.any():
            self.frames[-1][self.rows[fooled]] = self.points[fooled]
            staying = (~fooled).nonzero()[:, 0]
            for name, value in vars(self).items():
                if isinstance(value, Tensor | Task):
                    setattr(self, name, value[staying])

    def noticed(self, fooled: Tensor) -> None:
        pass

    def path(self) -> Tensor:
        """(T, B, ...), ending in the result."""
        return torch.stack([*self.frames[:-1], self._with(self.result())])

    def result(self) -> Tensor:
        return self.points

    def _with(self, points: Tensor) -> Tensor:
        return self.frames[-1].index_copy(0, self.rows, points)


class WorstKept(Climb):
    """A climb whose result is the worst point that it looked at, and not the last."""

    def __init__(self, task: Task, plan: "Plan", is_restart: bool) -> None:
        super().__init__(task, plan, is_restart)
        self.worst = task.x
        self.highest = task.x.new_full((len(task),), -math.inf)
        self.has_fooled = torch.zeros_like(task.y, dtype=torch.bool)

    def noticed(self, fooled: Tensor) -> None:
        worse = _is_worse(fooled, self.loss, self.has_fooled, self.highest)
        self.worst = choose(worse, self.points, self.worst)
        self.highest = torch.fmax(self.highest, self.loss)
        self.has_fooled = self.has_fooled | fooled

    def result(self) -> Tensor:
        return self.worst


Run = TypeVar("Run", bound=Climb)


@dataclass(frozen=True)
class Plan:
    steps: int
    restarts: int
    loss: Loss
    early_stop: bool
    keep_path: bool
    step_size: float | None = None

    def __post_init__(self) -> None:
        checks.counts(steps=self.steps, restarts=self.restarts)
        checks.sizes(step_size=self.step_size or 0)

    def carry_out(
        self, climb: Callable[[Run], None], kind: type[Run], task: Task, norm: str
    ) -> AttackResult:
        """Call `climb` on a new run for each restart. A sample keeps its worst one."""
        frames = torch.stack([task.x] * (self.steps + 1 if self.keep_path else 1))
        highest = task.x.new_full((len(task),), -math.inf)
        fooled = torch.zeros_like(task.y, dtype=torch.bool)
        if self.early_stop:
            fooled = task.fooled(task.x)

        for restart in range(self.restarts):
            rows = task.rows()[~fooled] if self.early_stop else task.rows()
            if len(rows) == 0:
                break
            run = kind(task[rows], self, is_restart=restart > 0)
            climb(run)
            path = run.path()
            if self.restarts == 1:  # nothing to compare
                frames[:, rows] = path
                break
            loss, won = task[rows].score(path[-1], self.loss)
            worse = _is_worse(won, loss, fooled[rows], highest[rows])
            frames[:, rows[worse]] = path[:, worse]
            highest[rows[worse]] = loss[worse]
            fooled[rows[worse]] = won[worse]
        return task.result(frames[-1], norm, list(frames) if self.keep_path else None)


def _is_worse(fools: Tensor, loss: Tensor, fooled: Tensor, highest: Tensor) -> Tensor:
    """To fool the model is worse than not to. Between equals, the higher loss is."""
    return torch.where(fools == fooled, loss > highest, fools)
