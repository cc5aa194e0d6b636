"""What Boundaries offers to download: the view as it is on the screen."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from server import exports, frames, typed_loss
from server.sweeps import Job
from teachkit import plots, toy
from teachkit._support.style import readable


@dataclass(frozen=True)
class PlaneFiles:
    job: Job
    trial: toy.Trial
    curves: dict[int, np.ndarray]  # by seed
    alpha: float
    eps: float
    norm: str

    def offer(self) -> None:
        tables = {"points": self.points, "robust accuracy": self.accuracy}
        exports.offer({"boundaries": self.figure}, tables)

    def panels(self) -> dict[str, toy.Frame]:
        left = "cross-entropy"
        right = f"CE − {self.alpha:g}·H"
        if self.job.formula:
            left = "yours, at α = 0"
            right = f"{readable(self.job.formula, 24)}, α = {self.alpha:g}"
        return {left: self.trial.frames[0], right: self.trial.frames[self.alpha]}

    def figure(self) -> plots.Picture:
        own = self.job.own
        drawn = slice(frames.MAX_DRAWN)
        return plots.boundaries(
            {name: frame.regions for name, frame in self.panels().items()},
            self.trial.x[drawn],
            self.trial.y[drawn],
            distances=[
                frame.train_distance[self.norm][drawn]
                for frame in self.panels().values()
            ],
            eps=self.eps,
            norm=self.norm,
            **(
                {"classes": own.classes, "features": list(own.table)[:2]}
                if isinstance(own, toy.Points)
                else {}
            ),
        )

    def points(self) -> pd.DataFrame:
        """Every uploaded row, in the file's order; or else the training points."""
        own = self.job.own
        x = self.trial.x.numpy()
        y = self.trial.y.numpy()
        if isinstance(own, toy.Points):
            table = own.table.iloc[np.concatenate(own.split(self.job.setup.seed))]
        elif isinstance(own, toy.Drawing):
            table = own.table
        else:
            table = pd.DataFrame({"x1": x[:, 0], "x2": x[:, 1], "label": y})
        added = {"part": np.where(np.arange(len(table)) < len(y), "training", "unseen")}
        for name, frame in self.panels().items():
            both = np.r_[
                frame.train_distance[self.norm], frame.fresh_distance[self.norm]
            ]
            added[f"{self.norm} distance, {name}"] = both[: len(table)]
        return pd.concat([table, pd.DataFrame(added, table.index)], axis=1).sort_index()

    def accuracy(self) -> pd.DataFrame:
        """The chart's curve and band, and each seed behind them."""
        row = frames.EPSILONS.index(self.eps)
        seeds = pd.DataFrame(
            {f"seed {seed}": self.curves[seed][row] for seed in sorted(self.curves)}
        )
        spread = seeds.agg(["mean", "min", "max"], axis=1).round(3)
        spread.columns = ["robust accuracy, mean", "least", "most"]
        about = {
            "alpha": toy.ALPHAS,
            "loss": self.job.formula or typed_loss.USUAL,
            "norm": self.norm,
            "eps": self.eps,
        }
        return pd.DataFrame(about).join([spread, seeds])
