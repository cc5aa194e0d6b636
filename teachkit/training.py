"""The one training loop. It minimises any objective, for one net or for several.

`Trainer.step` is the training step, and `train_many` is the loop around it.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import nn

from teachkit import datasets
from teachkit._support import checks, cuda_graphs, devices, nets
from teachkit._support.batches import Batches
from teachkit._support.resuming import ResumeState
from teachkit._support.vectors import Bounds
from teachkit.objectives import Objective
from teachkit.recipes import Recipe, stacked_objective
from teachkit.runs import History, Progress, Run, new_runs

REPORT_EVERY = 10  # steps; only then does a GPU have to wait for the host


class Trainer:
    """Takes the steps for one net, or for several that are stacked as one model."""

    def step(self, batch_size: int) -> None:
        """One step of gradient descent on the weights.

        It reads no value back from the device, so a GPU can record it and replay it.
        """
        # The optimizer holds this tensor. Set it to rates[batches so far this epoch].
        self.learning_rate.copy_(self.rates.take(self.batches.taken))
        x, y = self.batches.take(batch_size)

        # By default this is losses.entropy_loss(model(x), y, α), which is CE − α·H.
        loss = self.objective(self.model, x, y)
        if self.user_code:
            checks.one_loss(loss, "the objective")
        self.optimizer.zero_grad()
        # A stack has a loss for each net, which depends on that net's weights alone.
        # So the gradient of the sum gives each net its own gradient.
        loss.sum().backward()
        self.optimizer.step()

        self.history.add(loss, x, y, getattr(self.objective, "logits", None))

    def __init__(
        self, runs: list[Run], bounds: Bounds, *, user_code: bool, replay: bool
    ) -> None:
        first = runs[0]
        self.recipe = first.recipe
        self.device = first.device
        self.user_code = user_code
        if len(runs) == 1:
            self.model = first.model
            self.objective = self.recipe.objective(first.objective, bounds)
        else:
            self.model = nets.Stack([run.model for run in runs])
            self.objective = stacked_objective(
                [run.recipe for run in runs], self.device
            )

        self.batches = Batches(
            first.data.x_train[: self.recipe.samples].to(self.device),
            first.data.y_train[: self.recipe.samples].to(self.device),
            self.recipe.batch_size,
            seeds=[run.recipe.seed for run in runs],
            crop=self.recipe.augment,
            mirror=self.recipe.mirror,
        )
        self.rates = torch.zeros(len(self.batches.sizes), device=self.device)
        self.learning_rate = torch.zeros((), device=self.device)
        self.optimizer = self.recipe.new_optimizer(self.model, self.learning_rate)
        self.history = History(runs)
        self.replayed: Callable[[int], None] | None = None
        if replay:
            counters = [self.batches.taken, self.history.losses, self.history.correct]
            self.replayed = cuda_graphs.ReplayedStep(
                self.step, self.model, self.optimizer, counters
            )

    def start_epoch(self, epoch: int) -> None:
        """Put the epoch's order, crops and learning rates on the device."""
        self.batches.shuffle()
        steps = len(self.rates)
        done = [(epoch + i / steps) / self.recipe.epochs for i in range(steps)]
        self.rates.copy_(torch.tensor([self.recipe.rate_at(each) for each in done]))

    def take_step(self, epoch: int, index: int) -> None:
        """Tell the objective how far the run is, and take the epoch's step `index`."""
        steps = len(self.batches.sizes)
        number = epoch * steps + index + 1
        with devices.seeded((self.recipe.seed, number), self.device, self.user_code):
            if hasattr(self.objective, "before_step"):
                done = number / (self.recipe.epochs * steps)
                self.objective.before_step(done, self.batches.generators[0])
            (self.replayed or self.step)(self.batches.sizes[index])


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
    device = devices.pick_device(device)
    runs = new_runs(datasets.load(data), recipes, objectives, models, device)
    # The user's own code may draw random numbers, as Dropout does, or keep counters.
    user_code = any(each is not None for each in [*(objectives or ()), *(models or ())])
    trainers = _trainers(runs, bounds, user_code)
    side_by_side = device.type == "cpu" and not user_code
    sizes = trainers[0].batches.sizes

    state = ResumeState(resume, trainers)
    for run, history in zip(runs, state.restore(len(runs)), strict=True):
        run.history = [Progress(*row) for row in history]
    epochs_done = round(runs[0].history[-1].epoch) if runs[0].history else 0

    with devices.workers(len(trainers) if side_by_side else 1) as for_each:
        for epoch in range(epochs_done, recipes[0].epochs):
            for trainer in trainers:
                trainer.start_epoch(epoch)

            for index in range(len(sizes)):
                if stop is not None and stop():
                    return runs
                for_each(Trainer.take_step, trainers, epoch, index)

                taken = index + 1
                if taken % REPORT_EVERY == 0 or taken == len(sizes):
                    latest = sizes[index - index % REPORT_EVERY : taken]
                    for trainer in trainers:
                        trainer.history.write(epoch + taken / len(sizes), latest)
                    if report is not None:
                        report(runs)
            state.save([run.history for run in runs])

    for run in runs:
        run.finish()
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


def _trainers(runs: list[Run], bounds: Bounds, user_code: bool) -> list[Trainer]:
    """On CUDA, nets that differ only in loss, α and seed share a stack and a graph.

    A replay would freeze a rising ε, and anything in the user's own code. Nets with
    BatchNorm get a graph each, since vmap's BatchNorm is not safe in mixed precision.
    """
    fixed = not user_code and all(run.recipe.eps == 0 for run in runs)
    replay = fixed and cuda_graphs.available(runs[0].device)
    groups: dict[object, list[Run]] = {}
    for index, run in enumerate(runs):
        normalised = any(isinstance(m, nn.BatchNorm2d) for m in run.model.modules())
        common = replace(run.recipe, loss="ce", alpha=0, seed=0)
        groups.setdefault(common if replay and not normalised else index, []).append(
            run
        )
    return [
        Trainer(group, bounds, user_code=user_code, replay=replay)
        for group in groups.values()
    ]
