"""One call for a fair trial: each idea beside cross-entropy, on the same seeds."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import nn
from tqdm import tqdm

from teachkit import audit, metrics, training
from teachkit._support import checks, devices
from teachkit.attacks.ball import Ball, Bounds
from teachkit.datasets import Dataset
from teachkit.experiments.runner import results
from teachkit.experiments.runner.jobs import Rows, scored
from teachkit.experiments.trials import features
from teachkit.experiments.trials.outcome import BASELINE, Comparison
from teachkit.objectives import Objective
from teachkit.recipes import Recipe

ORDINARY_STAGES = ("clean", "random noise", "FGSM", "PGD")


def compare(
    ideas: Mapping[str, Objective | Recipe],
    *,
    data: Any = "digits",
    eps: float | Sequence[float] = 0.1,
    seeds: int | Sequence[int] = 3,
    samples: int = 200,
    norm: str = "linf",
    recipe: Recipe | None = None,
    model: Callable[[], nn.Module] | None = None,
    label: str | None = None,
    device: str = "cpu",
) -> Comparison:
    """Train each idea and cross-entropy on the same seeds, and audit them all alike.

    ideas     {name: an objective (model, x, y) → loss, or a whole Recipe}.
    data      a data set's name, a Dataset, a pair (x, y), a DataFrame or a CSV file.
    eps       one ε, or several.
    samples   how many test samples are audited, from the first.
    recipe    how cross-entropy and the objectives train; by default, to suit the data.
    model     makes a new net, in place of the recipe's. Its weights follow the seed.
    label     a table's column of labels, if it is not to be guessed.
    """
    data = features.as_dataset(data, label)
    sizes = sorted({float(each) for each in np.atleast_1d(np.asarray(eps))})
    seeds = list(
        range(seeds)
        if isinstance(seeds, int | np.integer)
        else dict.fromkeys(map(int, seeds))
    )
    checks.counts(ideas=len(ideas), eps=len(sizes), seeds=len(seeds), samples=samples)
    if BASELINE in ideas:
        raise ValueError(f"{BASELINE!r} is the baseline's name: give your idea another")
    bounds = (0.0, 1.0) if data.x_train.ndim == 4 else None  # images, or features
    balls = [Ball(each, norm, bounds) for each in sizes]
    usual = replace(recipe or features.usual_recipe(data), loss="ce")
    trainer = _Trainer(data, usual, model, bounds, devices.pick_device(device))
    entries = {BASELINE: usual, **ideas}
    for name, idea in entries.items():
        trainer.rehearse(name, idea)

    runs: dict[str, list[training.Run]] = {name: [] for name in entries}
    rows: dict[str, Rows] = {"summary": [], "under_attack": []}
    bar = tqdm(list(product(seeds, entries)), unit="net", leave=False)
    for seed, name in bar:
        bar.set_description(f"{name}, seed {seed}")
        run, failure = trainer.attempt(entries[name], seed)
        names = {"label": name, "seed": seed}
        rows["summary"].append(names | _summary(run, failure, data))
        for ball in balls:
            rows["under_attack"] += [
                names | row for row in _audited(run, ball, data, samples)
            ]
        runs[name] += [run] if run else []

    info = {
        "format": results.FORMAT,
        "name": "comparison",
        "command": (
            f"experiments.compare({list(ideas)}, eps={sizes}, seeds={seeds}, "
            f"samples={samples}, norm={norm!r})"
        ),
        "data": [data.describe()],
        "recipe": asdict(usual),
        "seeds": seeds,
        "norm": norm,
    } | devices.environment(trainer.device)
    tables = {key: pd.DataFrame(table) for key, table in rows.items()}
    return Comparison(results.Results(info, tables), runs)


class _Trainer:
    def __init__(
        self,
        data: Dataset,
        usual: Recipe,
        model: Callable[[], nn.Module] | None,
        bounds: Bounds,
        device: torch.device,
    ) -> None:
        if isinstance(model, nn.Module):
            raise ValueError(
                "model must make a new net for each seed: pass model=lambda: MyNet()"
            )
        self.data = data
        self.usual = usual
        self.model = model
        self.bounds = bounds
        self.device = device

    def rehearse(self, name: str, idea: Objective | Recipe) -> None:
        """One step, so that a slip in the last idea does not show only
        after minutes.
        """
        try:
            self.train(idea, seed=0, samples=8, epochs=1)
        except Exception as error:
            error.add_note(
                f"This came from {name!r}. An idea is a Recipe, or a function (model, "
                "x, y) → loss."
            )
            raise

    def attempt(
        self, idea: Objective | Recipe, seed: int
    ) -> tuple[training.Run | None, str]:
        """The run, or what became of it. One idea's failure spares the others."""
        try:
            run = self.train(idea, seed=seed)
        except checks.Diverged:
            return None, "diverged"
        return run, "collapsed" if run.collapsed else ""

    def train(self, idea: Objective | Recipe, **changes: Any) -> training.Run:
        recipe = replace(idea if isinstance(idea, Recipe) else self.usual, **changes)
        own = None if isinstance(idea, Recipe) else copy.deepcopy(idea)
        # For a net or an objective that draws from torch.
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(recipe.seed)
            net = None if self.model is None else self.model()
            return training.train(
                self.data,
                recipe,
                objective=own,
                model=net,
                device=self.device,
                bounds=self.bounds,
            )


def _summary(run: training.Run | None, failure: str, data: Dataset) -> dict[str, Any]:
    if run is None:
        return scored(torch.zeros_like(data.y_test), collapsed=True) | {
            "failure": failure
        }
    test = metrics.evaluate(run.model, data.x_test, data.y_test)
    entropy = float(test.entropy.mean())
    return scored(test.predictions == test.y) | {
        "mean_entropy": entropy,
        "failure": failure,
    }


def _audited(run: training.Run | None, ball: Ball, data: Dataset, samples: int) -> Rows:
    """A row for the ordinary attacks, up to PGD, and one for the whole audit."""
    x = data.x_test[:samples]
    y = data.y_test[:samples]
    if run is None or run.collapsed:
        blank = scored(torch.zeros_like(y), collapsed=True) | {
            "eps": ball.eps,
            "signs": "",
        }
        return [blank | {"attack": "PGD"}, blank | {"attack": "audit"}]
    report = audit.audit(run.model, x.to(run.device), y.to(run.device), **vars(ball))
    after_pgd = torch.tensor([stage not in ORDINARY_STAGES for stage in report.fell_to])
    shared = {"eps": ball.eps, "signs": " ".join(report.signs)}
    return [
        scored(after_pgd) | shared | {"attack": "PGD"},
        scored(report.robust) | shared | {"attack": "audit"},
    ]
