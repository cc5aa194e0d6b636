"""What all attacks share: a batch, a model left as it was found, and the result."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor, nn

from teachkit._support import checks, inputs
from teachkit._support.nets import evaluating
from teachkit._support.vectors import Bounds, length, per_sample
from teachkit.attacks.goals import Loss, goal, with_detector

Target = int | Tensor | None
# Input values to a gradient: with more, a CPU spends its time on fetching fresh memory.
CPU_PART = 2**17
NO_GRADIENT = (
    "The model's gradient was missing, zero or NaN on some samples, so this attack "
    "had no direction to go in, and its accuracy may be far too high. Rounding, "
    "detached tensors and very large logits all do this. audit.audit and "
    "attacks.square need no gradient."
)


class GradientWarning(UserWarning):
    """An attack had no gradient, so its failure says nothing about the model."""


@dataclass(frozen=True)
class AttackResult:
    adversarial: Tensor  # like x
    # (B,) the model gets `adversarial` wrong or, with a target, answers the target.
    success: Tensor
    distance: Tensor  # (B,) from x to `adversarial`, in the attack's norm
    # (T, B, ...) with keep_path: the iterates, ending in `adversarial`.
    path: Tensor | None = None

    @property
    def accuracy(self) -> float:
        """The share of samples on which the attack failed.

        Without a target, that is the model's accuracy.
        """
        return float((~self.success).cpu().double().mean())

    @property
    def mean_distance(self) -> float:
        """Over the successes alone; NaN if there are none."""
        return float(self.distance[self.success].mean())


@dataclass(frozen=True)
class Task:
    """A batch to attack. `task[rows]` is a part of it."""

    model: nn.Module
    x: Tensor
    y: Tensor
    target: Tensor | None
    # On the CPU, so that a seed draws the same on every device.
    generator: torch.Generator | None
    # In which the model is given its input.
    layout: torch.memory_format = torch.preserve_format
    rejects: bool = False  # the last logit means "no answer", which fools nobody
    # For each gradient taken: whether a sample lacked one.
    blind: list[Tensor] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: Tensor) -> "Task":
        target = None if self.target is None else self.target[rows]
        return replace(self, x=self.x[rows], y=self.y[rows], target=target)

    def rows(self) -> Tensor:
        return torch.arange(len(self), device=self.x.device)

    def logits(self, points: Tensor) -> Tensor:
        return checks.model_output(
            self.model(points.to(memory_format=self.layout)), len(points)
        )

    def on(self, model: nn.Module) -> "Task":
        """The same batch, against another model."""
        return replace(self, model=model, rejects=_rejects(model))

    def won(self, logits: Tensor) -> Tensor:
        answers = logits.argmax(1)
        if self.target is not None:
            return answers == self.target
        wrong = answers != self.y
        return wrong & (answers != logits.shape[1] - 1) if self.rejects else wrong

    def fooled(self, points: Tensor) -> Tensor:
        if len(self) == 0:  # many models fail on an empty batch
            return torch.zeros_like(self.y, dtype=torch.bool)
        return self.won(self.logits(points))

    def score(self, points: Tensor, loss: Loss) -> tuple[Tensor, Tensor]:
        """At these points: the objective, and whether the model is fooled."""
        logits = self.logits(points)
        aimed_at = logits
        if self.rejects and isinstance(loss, str):
            aimed_at = logits[:, :-1] if loss == "ce" else with_detector(logits, self.y)
        return goal(loss, aimed_at, self.y, self.target), self.won(logits)

    def slope(self, points: Tensor, loss: Loss) -> tuple[Tensor, Tensor, Tensor]:
        """As `score`, and the objective's gradient with respect to the points."""
        parts = (
            math.ceil(points.numel() / CPU_PART)
            if points.is_cpu and isinstance(loss, str)
            else 1
        )
        # A loss of the caller's own may count on the whole batch.
        if min(parts, len(self)) <= 1:
            return self._slope_at_once(points, loss)
        found = [
            self[rows]._slope_at_once(points[rows], loss)
            for rows in self.rows().chunk(parts)
        ]
        values, won, slope = map(torch.cat, zip(*found, strict=True))
        return values, won, slope

    def _slope_at_once(
        self, points: Tensor, loss: Loss
    ) -> tuple[Tensor, Tensor, Tensor]:
        with torch.enable_grad():
            points = points.detach().requires_grad_()
            values, won = self.score(points, loss)
            slope = _raw_gradient(values.sum(), points)
        usable = slope.flatten(1).abs().amax(1) > 0  # false for NaN too
        self.blind.append((~usable & ~won).any())
        return values.detach(), won, slope.nan_to_num()

    def check_gradient(self, points: Tensor) -> None:
        """For an attack that does without `slope`: did its failures have one?"""
        failed = ~self.fooled(points)
        if failed.any():
            self[failed].slope(self.x[failed], "margin")

    def nearest_on_line(self, points: Tensor) -> Tensor:
        """Bisect from x to each fooling point, for a nearer one that fools."""
        near = self.x.new_zeros(len(self))
        far = self.x.new_ones(len(self))
        for _ in range(12):
            middle = (near + far) / 2
            fooled = self.fooled(self.x.lerp(points, per_sample(middle, points)))
            near = torch.where(fooled, near, middle)
            far = torch.where(fooled, middle, far)
        # Clear of rounding.
        shorter = self.x.lerp(points, per_sample((far + 2**-12).clamp_max(1), points))
        return torch.where(per_sample(self.fooled(shorter), points), shorter, points)

    def like_x(self, start: Tensor, bounds: Bounds, name: str = "start") -> Tensor:
        if start.shape != self.x.shape:
            raise ValueError(f"{name} must be shaped like x, {tuple(self.x.shape)}")
        inputs.check_range(name, start, bounds)
        return start.detach().to(self.x, copy=True)

    def normal(self) -> Tensor:
        return torch.randn(self.x.shape, generator=self.generator).to(self.x)

    def signs(self, *shape: int) -> Tensor:
        return (2 * torch.randint(2, shape, generator=self.generator) - 1).to(self.x)

    def integers(self, below: int, *shape: int) -> Tensor:
        return torch.randint(below, shape, generator=self.generator).to(self.x.device)

    def shares(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self.generator).to(self.x)

    def uniform(self) -> float:
        return float(torch.rand((), generator=self.generator))

    def result(
        self, adversarial: Tensor, norm: str, path: list[Tensor] | None = None
    ) -> AttackResult:
        frames = torch.stack(path) if path else None
        success = self.fooled(adversarial)
        if self.blind and torch.stack(self.blind).any() and not success.all():
            checks.warn(NO_GRADIENT, GradientWarning)
        return AttackResult(
            adversarial, success, length(adversarial - self.x, norm), frames
        )


def gradient(total: Tensor, points: Tensor, retain: bool = False) -> Tensor:
    """∂total/∂points, leaving the weights' `.grad` alone.

    It is 0 where the model offers none, or NaN.
    """
    return _raw_gradient(total, points, retain).nan_to_num()


def _raw_gradient(total: Tensor, points: Tensor, retain: bool = False) -> Tensor:
    if not total.requires_grad:
        return torch.zeros_like(points)
    return torch.autograd.grad(
        total, points, retain_graph=retain, materialize_grads=True
    )[0]


@contextmanager
def attacking(
    model: nn.Module,
    x: Tensor,
    y: Tensor,
    bounds: Bounds,
    target: Target = None,
    seed: int | None = None,
) -> Iterator[Task]:
    """Check the inputs, and hold the model in eval mode.

    With no seed, torch's global stream is used.
    """
    with evaluating(model):
        x = inputs.checked_x(model, x, bounds)
        layout, n_classes = torch.contiguous_format, inputs.classifier(model, x)[1]
        y = checks.class_indices("y", y, len(x), n_classes).to(x.device)
        if target is not None:
            target = torch.as_tensor(target)
            target = target.expand(len(x)) if target.ndim == 0 else target
            target = checks.class_indices("target", target, len(x), n_classes).to(
                x.device
            )
        generator = None if seed is None else torch.Generator().manual_seed(seed)
        yield Task(model, x, y, target, generator, layout, _rejects(model))


def _rejects(model: nn.Module) -> bool:
    return any(getattr(part, "rejects", False) for part in model.modules())
