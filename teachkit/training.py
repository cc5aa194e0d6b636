"""The one training loop. It minimises any objective, for one net or for several."""

import copy
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn

from teachkit import datasets, metrics
from teachkit._support import checks, cuda_graphs, devices, nets
from teachkit._support.batches import Batches
from teachkit._support.resuming import ResumeState
from teachkit._support.vectors import Bounds
from teachkit.datasets import Dataset
from teachkit.objectives import Objective
from teachkit.recipes import Recipe, stacked_objective

REPORT_EVERY = 10  # steps; only then does a GPU have to wait for the host


class Progress(NamedTuple):
    """Means over the training batches since the last report."""

    epoch: float
    loss: float
    accuracy: float


@dataclass
class Run:
    model: nn.Module
    recipe: Recipe
    data: Dataset
    device: torch.device
    objective: Objective | None = None  # the caller's, in place of the recipe's loss
    history: list[Progress] = field(default_factory=list)
    seconds: float = 0.0  # since the call began, for all of its nets together
    finished: bool = False  # false while it runs, and if it was stopped
    collapsed: bool = False  # it ended up giving nearly every input the same answer


class Trainer:
    """Takes the steps for one net, or for several that are stacked as one model."""

    def __init__(self, runs: list[Run], bounds: Bounds) -> None:
        first = runs[0]
        recipes = [run.recipe for run in runs]
        self.runs = runs
        self.recipe = first.recipe
        if len(runs) == 1:
            self.model = first.model
            self.objective = self.recipe.objective(first.objective, bounds)
        else:
            self.model = nets.Stack([run.model for run in runs])
            self.objective = stacked_objective(recipes, first.device)

        self.batches = Batches(
            first.data.x_train[: self.recipe.samples].to(first.device),
            first.data.y_train[: self.recipe.samples].to(first.device),
            self.recipe.batch_size,
            seeds=[recipe.seed for recipe in recipes],
            crop=self.recipe.augment,
            mirror=self.recipe.mirror,
        )
        self.rates = torch.zeros(len(self.batches.sizes), device=first.device)
        self.rate = torch.zeros((), device=first.device)
        self.optimizer = self.recipe.new_optimizer(self.model, self.rate)
        self.loss_sums = torch.zeros(len(runs), device=first.device)
        self.correct = torch.zeros(len(runs), device=first.device)

    def step(self, batch_size: int) -> None:
        """One step of gradient descent.

        It reads no value back from the device, so a GPU can record it and replay it.
        """
        self.rate.copy_(self.rates.take(self.batches.taken))
        x, y = self.batches.take(batch_size)

        loss = self.objective(self.model, x, y)
        if len(self.runs) == 1:
            checks.one_loss(loss, "the objective")
        self.optimizer.zero_grad()
        # In a stack, each net's loss depends on its own weights alone. So the gradient
        # of the sum gives each net its own gradient.
        loss.sum().backward()
        self.optimizer.step()

        self.loss_sums += loss.detach().flatten()
        self.logits: Tensor | None = getattr(self.objective, "logits", None)
        if self.logits is not None:
            correct = self.logits.argmax(1) == y
            self.correct += correct.view(len(self.runs), -1).sum(1)
        self.last_batch = x, y

    def start_epoch(self, epoch: int) -> None:
        """Put the epoch's order, crops and learning rates on the device."""
        self.batches.shuffle()
        steps = len(self.rates)
        done = [(epoch + i / steps) / self.recipe.epochs for i in range(steps)]
        self.rates.copy_(torch.tensor([self.recipe.rate_at(each) for each in done]))

    def record(self, epoch: float, sizes: list[int]) -> None:
        """Add a row to each history, for the latest batches, which had these sizes."""
        losses = (self.loss_sums / len(sizes)).tolist()
        accuracies = [correct / sum(sizes) for correct in self.correct.tolist()]
        self.loss_sums.zero_()
        self.correct.zero_()
        if self.logits is None:  # the objective keeps none, so use the last batch
            accuracies = [math.nan]
            if len(self.runs[0].data.y_test):
                accuracies = [metrics.evaluate(self.model, *self.last_batch).accuracy]
        for run, loss, accuracy in zip(self.runs, losses, accuracies, strict=True):
            run.history.append(Progress(epoch, loss, accuracy))


def train_many(
    data: datasets.Source,
    recipes: Sequence[Recipe],
    *,
    objectives: Sequence[Objective | None] | None = None,
    models: Sequence[nn.Module | None] | None = None,
    device: str | torch.device = "cpu",
    report: Callable[[list[Run]], object] | None = None,
    stop: Callable[[], bool] | None = None,
    resume: Path | None = None,
    bounds: Bounds = (0.0, 1.0),
) -> list[Run]:
    """Train a net for each recipe, all at the same time.

    Each net is what `train` gives for its recipe, up to rounding. The options are as
    in `train`, but with an objective and a model for each recipe.
    """
    started = time.perf_counter()
    data = datasets.load(data)
    device = devices.pick_device(device)
    runs = _new_runs(data, recipes, objectives, models, device)
    # The user's own code may draw random numbers, as Dropout does, or keep counters.
    own_code = any(each is not None for each in [*(objectives or ()), *(models or ())])
    fixed = not own_code and all(recipe.eps == 0 for recipe in recipes)
    replay = fixed and cuda_graphs.available(device)

    groups = _stackable(runs) if replay else [[run] for run in runs]
    trainers = [Trainer(group, bounds) for group in groups]
    steps = {each: _replayed(each) if replay else each.step for each in trainers}
    state = ResumeState(resume, trainers)
    for run, history in zip(runs, state.restore(len(runs)), strict=True):
        run.history = [Progress(*row) for row in history]

    epochs = recipes[0].epochs
    epochs_done = round(runs[0].history[-1].epoch) if runs[0].history else 0
    sizes = trainers[0].batches.sizes

    def take_step(trainer: Trainer, epoch: int, index: int) -> None:
        step = epoch * len(sizes) + index
        if hasattr(trainer.objective, "before_step"):
            done = (step + 1) / (epochs * len(sizes))
            trainer.objective.before_step(done, trainer.batches.generators[0])
        with devices.seeded(device, (trainer.recipe.seed, step), enabled=own_code):
            steps[trainer](sizes[index])

    in_parallel = device.type == "cpu" and not own_code
    with devices.workers(len(trainers) if in_parallel else 1) as for_each:
        for epoch in range(epochs_done, epochs):
            for trainer in trainers:
                trainer.start_epoch(epoch)

            for index in range(len(sizes)):
                if stop is not None and stop():
                    return runs
                for_each(take_step, trainers, epoch, index)

                taken = index + 1
                if taken % REPORT_EVERY == 0 or taken == len(sizes):
                    latest = sizes[index - index % REPORT_EVERY : taken]
                    for trainer in trainers:
                        trainer.record(epoch + taken / len(sizes), latest)
                    for run in runs:
                        run.seconds = time.perf_counter() - started
                        _check_finite(run)
                    if report is not None:
                        report(runs)
            state.save([run.history for run in runs])

    for run in runs:
        run.model = nets.standalone(run.model).eval()
        test = metrics.evaluate(run.model, data.x_test[:1000], data.y_test[:1000])
        run.collapsed = test.collapsed
        run.finished = True
    return runs


def train(
    data: datasets.Source,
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
    report      is called with the run every few steps.
    stop        is asked before each step.
    resume      a file that takes the state after each epoch, to go on from later.
    bounds      the range of valid inputs, for adversarial training; or None.

    If the data has no test part, only the objective ever calls the model.
    """
    (run,) = train_many(
        data,
        [recipe],
        objectives=[objective],
        models=[model],
        device=device,
        report=None if report is None else lambda runs: report(runs[0]),
        stop=stop,
        resume=resume,
        bounds=bounds,
    )
    return run


def _new_runs(
    data: Dataset,
    recipes: Sequence[Recipe],
    objectives: Sequence[Objective | None] | None,
    models: Sequence[nn.Module | None] | None,
    device: torch.device,
) -> list[Run]:
    if not recipes:
        raise ValueError("give at least one recipe")
    for name in ("samples", "epochs", "batch_size"):
        if len({getattr(recipe, name) for recipe in recipes}) > 1:
            raise ValueError(f"nets that train together must have the same {name}")
    objectives = objectives or [None] * len(recipes)
    models = models or [None] * len(recipes)
    if not len(recipes) == len(objectives) == len(models):
        raise ValueError("give one objective and one model, or None, for each recipe")

    runs = []
    for recipe, objective, model in zip(recipes, objectives, models, strict=True):
        model = recipe.new_model(data) if model is None else copy.deepcopy(model)
        model.to(device).train()
        if len(data.y_test):
            x = data.x_train[:2].to(device)
            nets.check_classifier(model, x, data.y_train, logits=objective is None)
        runs.append(Run(model, recipe, data, device, objective))
    return runs


def _stackable(runs: list[Run]) -> list[list[Run]]:
    """Groups of runs that differ only in loss, α and seed."""
    groups: dict[Recipe, list[Run]] = {}
    for run in runs:
        common = replace(run.recipe, loss="ce", alpha=0, seed=0)
        groups.setdefault(common, []).append(run)
    return list(groups.values())


def _replayed(trainer: Trainer) -> Callable[[int], None]:
    counters = [trainer.batches.taken, trainer.loss_sums, trainer.correct]
    return cuda_graphs.ReplayedStep(
        trainer.step, trainer.model, trainer.optimizer, counters
    )


def _check_finite(run: Run) -> None:
    epoch, loss, _ = run.history[-1]
    if not math.isfinite(loss):
        raise checks.Diverged(
            f"training diverged in epoch {math.ceil(epoch)}: lower the learning rate "
            "or alpha, or look for a log of 0 in the objective"
        )
