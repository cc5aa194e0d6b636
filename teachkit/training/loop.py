"""The one training loop. It minimises any objective, for one net or for several.

`Trainer.step` is the training step, and `train_many` is the loop around it.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from teachkit import datasets
from teachkit._support import checks, devices, nets
from teachkit._support.logits import unchecked
from teachkit._support.vectors import Bounds
from teachkit.objectives import Objective
from teachkit.training import cuda_graphs, resuming
from teachkit.training.batches import Batches
from teachkit.training.recipes import Recipe, stack_of, stacked_objective
from teachkit.training.runs import History, Progress, Run, new_runs

REPORT_EVERY = 10  # steps; only then does a GPU have to wait for the host


class Trainer:
    """Takes the steps for one net, or for several that are stacked as one model."""

    def step(self, batch_size: int) -> None:
        """One step of gradient descent on the weights."""
        x, y = self.batches.take(batch_size)

        # By default this is losses.entropy_loss(model(x), y, α), which is CE − α·H.
        loss = self.objective(self.model, x, y)
        if self.user_code:
            checks.one_loss(loss, "the objective")

        # A stack has a loss for each net, which depends on that net's weights alone.
        # So the gradient of the sum gives each net its own gradient.
        self.optimizer.zero_grad()
        loss.sum().backward()

        self.optimizer.step()
        self.history.add(loss, x, y, getattr(self.objective, "logits", None))

    def __init__(
        self, runs: list[Run], x: Tensor, y: Tensor, bounds: Bounds, user_code: bool
    ) -> None:
        self.runs = runs
        self.recipe = runs[0].recipe
        self.device = x.device
        self.user_code = user_code
        if len(runs) == 1:
            self.model = runs[0].model
            self.objective = self.recipe.objective(runs[0].objective, bounds)
        else:
            self.model = nets.Stack([run.model for run in runs])
            self.objective = stacked_objective([run.recipe for run in runs], x.device)

        self.batches = Batches(
            x,
            y,
            self.recipe.batch_size,
            seeds=[run.recipe.seed for run in runs],
            crop=self.recipe.augment,
            mirror=self.recipe.mirror,
        )
        self.learning_rate = torch.zeros((), device=x.device)  # the optimizer reads it
        self.optimizer = self.recipe.new_optimizer(self.model, self.learning_rate)
        self.history = History(runs)

        # `step` reads no value back from the device, so CUDA can record and replay it.
        # But a replay would freeze a rising ε, and anything in the user's own code.
        self.replayed: Callable[[int], None] | None = None
        if cuda_graphs.available(x.device) and not user_code and self.recipe.eps == 0:
            counters = [self.batches.taken, self.history.losses, self.history.correct]
            self.replayed = cuda_graphs.ReplayedStep(
                self.step, self.model, self.optimizer, counters
            )

    def take_step(self, epoch: int, index: int) -> None:
        """Set the learning rate and the objective for the epoch's step `index`."""
        steps = len(self.batches.sizes)
        done = (epoch + index / steps) / self.recipe.epochs
        self.learning_rate.fill_(self.recipe.rate_at(done))
        number = epoch * steps + index + 1
        # The user's code may draw random numbers. Ours leaves torch's global generator
        # alone and gives logits, so a GPU need not wait to have that checked.
        seed = self.recipe.seed, number
        with devices.seeded(seed, self.device) if self.user_code else unchecked():
            if hasattr(self.objective, "before_step"):
                done = number / (self.recipe.epochs * steps)  # with this step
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

    if resume is not None and resume.exists():
        histories = resuming.restore(resume, runs, trainers)
        for run, history in zip(runs, histories, strict=True):
            run.history = [Progress(*row) for row in history]
    epochs_done = round(runs[0].history[-1].epoch) if runs[0].history else 0

    with devices.workers(len(trainers) if side_by_side else 1) as for_each:
        for epoch in range(epochs_done, recipes[0].epochs):
            for trainer in trainers:
                trainer.batches.shuffle()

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
            if resume is not None:
                resuming.save(resume, runs, trainers)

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
    device      "auto" takes a GPU, if there is one.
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
    """One for each net or, on CUDA, for each stack. They share one copy of the data."""
    first = runs[0]
    x = first.data.x_train[: first.recipe.samples].to(first.device)
    y = first.data.y_train[: first.recipe.samples].to(first.device)
    stacking = cuda_graphs.available(first.device) and not user_code
    groups: dict[object, list[Run]] = {}
    for index, run in enumerate(runs):
        stack = stack_of(run.recipe) if stacking else None
        groups.setdefault(stack or index, []).append(run)
    return [Trainer(group, x, y, bounds, user_code) for group in groups.values()]
