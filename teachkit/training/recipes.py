"""How to train: everything that decides a run's weights, apart from the data."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from teachkit import imagenet, losses, theory
from teachkit._support import checks
from teachkit._support.vectors import Bounds
from teachkit.datasets import Dataset
from teachkit.models import MLP, ConvNet, IntervalNet, LeNet5, ResNet18, ShallowNet
from teachkit.objectives import (
    Adversarial,
    Certified,
    Objective,
    OnLogits,
    Stacked,
    Trades,
)

# The losses that need only the logits: (logits, y, alpha) → one number.
FORMULAS: dict[str, Callable[..., Tensor]] = {
    "ce": lambda logits, y, alpha: F.cross_entropy(logits, y),
    "entropy": losses.entropy_loss,
    "smoothing": losses.smoothing_loss,
    "gce": lambda logits, y, alpha: losses.gce_loss(logits, y),
    "tying": lambda logits, y, alpha: losses.tying_loss(logits, y),
    "objective11": lambda logits, y, alpha: losses.objective11_loss(logits, y),
}
LOSS_NAMES = {
    "ce": "cross-entropy",
    "entropy": "CE − α·H",
    "smoothing": "label smoothing",
    "gce": "GCE",
    "tying": "tying penalty",
    "objective11": "objective (11)",
    "trades": "TRADES",
    "certified": "certified training",
}
WITH_EPS = ("trades", "certified")  # these mean nothing at ε = 0
FOR_DIGITS = {"convnet": ConvNet, "intervalnet": IntervalNet, "shallow": ShallowNet}
WITH_ALPHA = ("entropy", "smoothing")
# The share of the run done → the learning rate's factor.
SCHEDULES: dict[str, Callable[[float], float]] = {
    "constant": lambda done: 1.0,
    "cosine": lambda done: (1 + math.cos(math.pi * done)) / 2,
    # A straight line up, and a longer one down.
    "one-cycle": lambda done: min((done + 0.01) / 0.16, (1 - done) / 0.85),
    "triangle": lambda done: min((done + 1e-3) / 0.4, (1 - done) / 0.6),  # Wong's
    # The entropy paper's, for CIFAR.
    "steps": lambda done: 0.1 ** ((done >= 135 / 240) + (done >= 185 / 240)),
}
OPTIMIZERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "sgd": partial(torch.optim.SGD, momentum=0.9),
    "adam": torch.optim.Adam,
    "adamw": torch.optim.AdamW,
}
CHOICES = {
    "loss": tuple(LOSS_NAMES),
    "optimizer": tuple(OPTIMIZERS),
    "schedule": tuple(SCHEDULES),
    "architecture": ("lenet5", *FOR_DIGITS, "resnet18", "pretrained", "mlp"),
}
USUAL: dict[str, dict[str, Any]] = {
    "mnist": {},
    # So few images need Adam to get anywhere in seconds.
    "digits": {"optimizer": "adam", "learning_rate": 0.002, "epochs": 10},
    # The entropy paper's recipe for CIFAR, shortened.
    "images": {
        "architecture": "resnet18",
        "epochs": 12,
        "batch_size": 128,
        "learning_rate": 0.1,
        "schedule": "steps",
        "weight_decay": 5e-4,
        "augment": True,
    },
    "pretrained": {
        "epochs": 5,
        "optimizer": "adamw",
        "learning_rate": 0.002,
        "schedule": "one-cycle",
        "weight_decay": 0.05,
    },
    "certified": {
        "architecture": "intervalnet",
        "epochs": 10,
        "optimizer": "adam",
        "learning_rate": 0.002,
        "schedule": "cosine",
    },
}


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The defaults are the entropy paper's for MNIST.

    It gives no batch size, so that is ours.
    """

    loss: str = "entropy"
    alpha: float = 1.0  # for "entropy" and "smoothing"
    beta: float = 1.0  # for "trades"
    architecture: str = "lenet5"
    width: int = 16  # for every architecture but "lenet5" and "pretrained"
    samples: int | None = None  # train on only the first so many
    epochs: int = 20
    batch_size: int = 64
    optimizer: str = "sgd"  # with momentum 0.9
    learning_rate: float = 0.01
    schedule: str = "constant"
    weight_decay: float = 0.0
    augment: bool = False  # random crops
    mirror: bool = False  # with `augment`, half of the images are also mirrored
    seed: int = 0
    eps: float = 0.0  # above 0, train on PGD's worst case in this L∞ ball
    attack_steps: int = 10  # 1, with no step size, means FGSM
    attack_step_size: float | None = None  # at the full ε; by default 2.5·ε/steps
    # ε rises from 0 over this share of the run; at full ε from the start LeNet-5
    # collapses.
    ramp: float = 0.3

    def __post_init__(self) -> None:
        values = {
            name: checks.plain(value, name)
            for name, value in vars(self).items()
            if value is not None
        }
        vars(self).update(values)
        for name, value in values.items():
            if name in CHOICES and value not in CHOICES[name]:
                raise ValueError(
                    f"{name} must be one of {', '.join(CHOICES[name])}, not {value!r}"
                )
            if (
                name in ("width", "samples", "epochs", "batch_size", "attack_steps")
                and not value >= 1
            ):
                raise ValueError(f"{name} must be at least 1, not {value}")
            if name not in CHOICES and not 0 <= value < 2**63:
                raise ValueError(
                    f"{name} must be a finite number, 0 or more, not {value}"
                )
        if self.loss in WITH_EPS and self.eps == 0:
            raise ValueError(
                f"{LOSS_NAMES[self.loss]} looks at a ball around each input: give it "
                "an eps above 0"
            )
        if self.ramp > 1:
            raise ValueError(
                f"ramp is a share of the run, from 0 to 1, not {self.ramp}"
            )

    @classmethod
    def for_data(cls, name: str, **changes: Any) -> "Recipe":
        """The usual recipe for a data set, with these changes.

        Only CIFAR's images are mirrored: a digit or a letter would change its class.
        """
        usual: dict[str, Any]
        digits = name in ("mnist", "digits")
        if changes.get("architecture") == "pretrained":
            usual = USUAL["pretrained"] | {"augment": not digits}
        elif digits and changes.get("loss") == "certified":
            usual = USUAL["certified"]
        else:
            usual = USUAL[name if digits else "images"]
        settings = {**usual, "mirror": name in ("cifar10", "cifar100"), **changes}
        return cls(**settings)

    @property
    def label(self) -> str:
        """A name for legends."""
        name = LOSS_NAMES[self.loss]
        if self.loss in WITH_ALPHA:
            name += f"{',' if self.loss == 'entropy' else ' like'} α = {self.alpha:g}"
        if self.loss == "trades":
            return f"{name}, β = {self.beta:g}, at ε = {self.eps:.3g}"
        if self.loss == "certified":
            return f"{name}, at ε = {self.eps:.3g}"
        attack = "FGSM" if self.attack_steps == 1 else "PGD"
        return name + (f", {attack}-trained at ε = {self.eps:.3g}" if self.eps else "")

    def target_confidence(self, n_classes: int) -> float | None:
        """p*, for the two losses that α steers."""
        return (
            theory.optimal_confidence(self.alpha, n_classes)
            if self.loss in WITH_ALPHA
            else None
        )

    def baseline(self) -> "Recipe":
        """The same, but plain: cross-entropy on the inputs as they are."""
        return replace(self, loss="ce", alpha=1.0, beta=1.0, eps=0.0)

    def objective(self, own: Objective | None, bounds: Bounds) -> Objective:
        """What is minimised. One's `own` objective replaces the loss on the logits.

        TRADES and certified training add a term of their own to cross-entropy.
        """
        formula = partial(FORMULAS.get(self.loss, FORMULAS["ce"]), alpha=self.alpha)
        outer = OnLogits(formula) if own is None else own
        search = self.eps, self.attack_steps, self.attack_step_size, self.ramp, bounds
        if self.loss == "certified":
            return Certified(outer, self.eps, self.ramp, bounds)
        if self.loss == "trades":
            return Trades(outer, *search, beta=self.beta)
        return Adversarial(outer, *search) if self.eps else outer

    def new_model(self, data: Dataset) -> nn.Module:
        if self.architecture == "mlp":
            return MLP.for_data(data.x_train, data.n_classes, self.width, self.seed)
        if self.architecture == "resnet18" and data.x_train.ndim == 4:
            return ResNet18(
                data.n_classes, self.width, data.x_train.shape[1], seed=self.seed
            )
        if data.x_train.ndim != 4:
            raise ValueError(f'{data.name} holds no images: use architecture="mlp"')
        if self.architecture == "pretrained":
            if data.x_train.shape[1] not in (1, 3):
                raise ValueError("the pretrained net takes grey or RGB images")
            return imagenet.pretrained(data.n_classes, self.seed)
        if data.x_train.shape[1:] != (1, 28, 28):
            raise ValueError(
                f"{self.architecture} takes grey 28×28 images: use resnet18 for "
                f"{data.name}"
            )
        if self.architecture in FOR_DIGITS:
            kind = FOR_DIGITS[self.architecture]
            return kind(data.n_classes, self.width, seed=self.seed)
        return LeNet5(data.n_classes, seed=self.seed)

    def new_optimizer(
        self, model: nn.Module, rate: Tensor | None = None
    ) -> torch.optim.Optimizer:
        """It reads the learning rate from the tensor `rate` at each step, if given."""
        return OPTIMIZERS[self.optimizer](
            model.parameters(),
            lr=self.learning_rate if rate is None else rate,
            weight_decay=self.weight_decay,
            fused=True,
        )

    def rate_at(self, done: float) -> float:
        """The learning rate, once that share of the run is done."""
        return self.learning_rate * SCHEDULES[self.schedule](done)


def stack_of(recipe: Recipe) -> Recipe | None:
    """What the nets of one stack share: all but the loss, α and the seed.

    None if the net trains alone: with an ε, or with BatchNorm, which under vmap is not
    safe in mixed precision.
    """
    alone = recipe.eps > 0 or recipe.architecture in ("resnet18", "pretrained")
    return None if alone else replace(recipe, loss="ce", alpha=0, seed=0)


def stacked_objective(recipes: list[Recipe], device: torch.device) -> Objective:
    """The recipes' losses for a stack of their nets, with each net's α in a tensor."""
    names = [recipe.loss for recipe in recipes]
    users = {
        FORMULAS[name]: torch.tensor([each == name for each in names], device=device)
        for name in names
    }
    alphas = [float(recipe.alpha) for recipe in recipes]
    return Stacked(users, torch.tensor(alphas, device=device))
