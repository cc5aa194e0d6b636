"""What surrounds every attack: checks, eval mode and the result.

No algorithm is here, and you need not read this file to understand one.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor, nn

from teachkit._support import checks
from teachkit._support.nets import evaluating
from teachkit._support.vectors import Bounds, length
from teachkit.attacks import goals, inputs
from teachkit.attacks.goals import Loss, Target

NEGLIGIBLE = 0.01  # so many samples without a gradient move an accuracy by one point
NO_GRADIENT = (
    "The model's gradient was missing, zero or NaN on {} of {} samples, so the attack "
    "failed there without showing any robustness. Rounding, detached tensors and very "
    "large logits all cause this. Use audit.audit, which needs no gradient. To study "
    "the failure itself, read the result's .failure_rate in place of its .accuracy."
)


class GradientWarning(UserWarning):
    """An attack had no gradient, so its failure says nothing about the model."""


@dataclass(frozen=True)
class AttackResult:
    adversarial: Tensor  # like x
    success: Tensor  # (B,) the model gets `adversarial` wrong, or answers the target
    distance: Tensor  # (B,) from x to `adversarial`, in the attack's norm
    path: Tensor | None = None  # (T, B, ...) with keep_path; it ends in `adversarial`
    without_gradient: int = 0  # the failures that GradientWarning was about

    @property
    def failure_rate(self) -> float:
        """The share of samples on which the attack failed, whatever the reason."""
        return float((~self.success).cpu().double().mean())

    @property
    def accuracy(self) -> float:
        """The failure rate, as a figure about the model: its accuracy under attack.

        It is refused if the attack failed because it had no gradient.
        """
        total = len(self.success)
        if self.without_gradient / max(total, 1) > NEGLIGIBLE:
            raise ValueError(NO_GRADIENT.format(self.without_gradient, total))
        return self.failure_rate

    @property
    def mean_distance(self) -> float:
        """Over the successes alone; NaN if there are none."""
        return float(self.distance[self.success].mean())


@dataclass(frozen=True)
class Task:
    """A model and a batch to attack, on one device. `task[rows]` is a part of it."""

    model: Callable[[Tensor], Tensor]
    x: Tensor
    y: Tensor
    target: Tensor | None
    detector: bool
    generator: torch.Generator | None  # on the CPU: the same draws on every device
    home: torch.device  # of the caller's x, and so of the result
    index: Tensor  # each sample's row in the caller's batch
    # For each backward pass: its samples' `index`, and which of them had a gradient.
    gradients: list[tuple[Tensor, Tensor]] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: Tensor) -> "Task":
        target = None if self.target is None else self.target[rows]
        x = self.x.index_select(0, rows)
        return replace(self, x=x, y=self.y[rows], target=target, index=self.index[rows])

    def rows(self) -> Tensor:
        return torch.arange(len(self), device=self.x.device)

    def logits(self, points: Tensor) -> Tensor:
        """Their gradient always exists. It is 0 where the model's is missing or NaN."""
        if not points.requires_grad:
            return self.model(points)

        def record(gradient: Tensor) -> Tensor:
            self.gradients.append((self.index, gradient.flatten(1).abs().amax(1) > 0))
            return gradient.nan_to_num()

        points.register_hook(record)
        return self.model(points) + 0 * points.sum()  # even if the model detaches

    def fooled(self, points: Tensor) -> Tensor:
        if len(self) == 0:  # many models fail on an empty batch
            return torch.zeros_like(self.y, dtype=torch.bool)
        return goals.is_fooled(self.logits(points), self.y, self.target, self.detector)

    def score(self, points: Tensor, loss: Loss) -> tuple[Tensor, Tensor]:
        """At these points: the loss, and whether the model is fooled."""
        facts = self.logits(points), self.y, self.target, self.detector
        return goals.attack_loss(loss, *facts), goals.is_fooled(*facts)

    def like_x(self, name: str, points: Tensor, bounds: Bounds) -> Tensor:
        if points.shape != self.x.shape:
            raise ValueError(f"{name} must be shaped like x, {tuple(self.x.shape)}")
        inputs.check_range(name, points, bounds)
        return points.detach().to(self.x, copy=True)

    def normal(self) -> Tensor:
        return torch.randn(self.x.shape, generator=self.generator).to(self.x)

    def signs(self, *shape: int) -> Tensor:
        return (2 * torch.randint(2, shape, generator=self.generator) - 1).to(self.x)

    def uniform(self) -> float:
        return float(torch.rand((), generator=self.generator))

    def result(
        self, adversarial: Tensor, norm: str, path: list[Tensor] | None = None
    ) -> AttackResult:
        success = self.fooled(adversarial)
        missing = 0
        if self.gradients:
            index, usable = map(torch.cat, zip(*self.gradients, strict=True))
            never = torch.zeros_like(success).index_fill(0, index, True)
            missing = int((never.index_fill(0, index[usable], False) & ~success).sum())
        if missing:
            checks.warn(NO_GRADIENT.format(missing, len(self)), GradientWarning)
        return AttackResult(
            adversarial.to(self.home, memory_format=torch.contiguous_format),
            success.to(self.home),
            length(adversarial - self.x, norm).to(self.home),
            torch.stack(path).to(self.home) if path else None,
            missing,
        )


@contextmanager
def attacking(
    model: nn.Module,
    x: Tensor,
    y: Tensor,
    bounds: Bounds,
    target: Target = None,
    seed: int | None = None,
) -> Iterator[Task]:
    """Check the inputs, move them to the model, and hold the model in eval mode."""
    with evaluating(model):
        classifier, points, y, n_classes = inputs.checked(model, x, y, bounds)
        if target is not None:
            target = torch.as_tensor(target)
            target = target.expand(len(x)) if target.ndim == 0 else target
            target = checks.class_indices("target", target, len(x), n_classes).to(y)
        generator = None if seed is None else torch.Generator().manual_seed(seed)
        detector = goals.has_detector(model)
        index = torch.arange(len(x), device=y.device)
        yield Task(classifier, points, y, target, detector, generator, x.device, index)


def input_gradient(model: nn.Module, x: Tensor, y: Tensor, loss: Loss = "ce") -> Tensor:
    """The gradient that an attack sees at x. It is 0 where the model has none."""
    with attacking(model, x, y, None) as task, torch.enable_grad():
        values, _ = task.score(task.x.requires_grad_(), loss)
        return torch.autograd.grad(values.sum(), task.x)[0].to(task.home)
