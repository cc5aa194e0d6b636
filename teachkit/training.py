"""One seeded loop, which minimises any objective."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import nn

from teachkit import metrics
from teachkit._support import checks
from teachkit._support.batches import Batches
from teachkit._support.devices import pick_device
from teachkit._support.logbook import Logbook, Progress
from teachkit._support.resuming import Bookmark
from teachkit.attacks.ball import Bounds
from teachkit.datasets import Dataset
from teachkit.objectives import Objective
from teachkit.recipes import Recipe

__all__ = ["Progress", "Recipe", "Run", "train"]


@dataclass
class Run:
    model: nn.Module
    recipe: Recipe
    data: Dataset
    device: torch.device
    history: list[Progress] = field(default_factory=list)
    seconds: float = 0.0  # since this call began
    finished: bool = False  # false while it runs, and if it was stopped
    collapsed: bool = False  # it ended up giving nearly every input the same answer
    objective: Objective | None = None  # the caller's, in place of the recipe's loss


def train(
    data: Dataset,
    recipe: Recipe,
    *,
    objective: Objective | None = None,
    model: nn.Module | None = None,
    device: str | torch.device = "cpu",
    report: Callable[[Run], object] | None = None,
    stop: Callable[[], bool] | None = None,
    resume: Path | None = None,
    bounds: Bounds = (0.0, 1.0),
) -> Run:
    """Train a new net, or a copy of `model`. The recipe's seed decides every draw.

    objective   (model, x, y) → loss, in place of the recipe's loss.
    report      is handed the run every few steps.
    stop        is asked before each step.
    resume      a file that takes the state after each epoch, to go on from later.
    bounds      the range of valid inputs, for adversarial training; or None.
    """
    device = pick_device(device)
    model = recipe.new_model(data) if model is None else copy.deepcopy(model)
    run = Run(model.to(device).train(), recipe, data, device, objective=objective)
    objective = recipe.objective(objective, bounds)
    optimizer = recipe.new_optimizer(model)
    generator = torch.Generator().manual_seed(recipe.seed)

    batches = Batches(run, generator)
    bookmark = Bookmark(resume, model, optimizer, generator)
    logbook = Logbook(run, bookmark.restore(), len(batches), report)
    steps = recipe.epochs * len(batches)

    for epoch in range(logbook.epochs_done, recipe.epochs):
        for step, (x, y) in enumerate(batches, start=epoch * len(batches)):
            if stop is not None and stop():
                return run
            if hasattr(objective, "before_step"):
                objective.before_step((step + 1) / steps, generator)
            optimizer.param_groups[0]["lr"] = recipe.rate_at(step / steps)

            loss = objective(model, x, y)
            checks.one_loss(loss, "the objective")
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()

            logbook.note(step, loss, x, y, getattr(objective, "logits", None))
        bookmark.save(run.history)

    optimizer.zero_grad()
    test = metrics.evaluate(model.eval(), data.x_test[:1000], data.y_test[:1000])
    run.collapsed = test.collapsed
    run.finished = True
    return run
