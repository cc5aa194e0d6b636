"""Figures of the entropy paper's experiments."""

from typing import Any

import pandas as pd

from teachkit.experiments import Results, tables
from teachkit.plots.panels import MODELS, lines, panels
from teachkit.plots.robustness import accuracy_bars
from teachkit.style import CHOSEN, SERIES, Picture, percent


def accuracy_at(results: Results, eps: float) -> Picture:
    accuracy = tables.pooled(results, eps)["accuracy"]
    models = tables.attacked_at(results, eps)
    if len(models) > len(SERIES):  # of a sweep, only α = 1 is drawn
        models = [each for each in models if each == "α = 1" or each[0] != "α"]
    # So that α keeps its colour.
    models.sort(key=lambda model: model != "CE" and not model.startswith("α"))
    shown = ("clean", *tables.IN_A_BALL)
    attacks = [each for each in shown if each in accuracy.index.unique("attack")]
    names = {
        attack: tables.shown_name(results, attack, eps).replace(", ", ",\n")
        for attack in attacks
    }
    picture = accuracy_bars(
        {
            model: {names[each]: accuracy[model, each] for each in attacks}
            for model in models
        }
    )
    picture.axes[0].set_xlabel(tables.threat(results, eps))
    return picture


def by_alpha(results: Results) -> Picture:
    """Of seed 0, as on the Results page: it is the only seed that every α has."""
    rows = results.tables["under_attack"].query(
        "seed == 0 and loss in ('ce', 'entropy')"
    )
    rows = rows[rows["attack"].isin(["FGSM", "PGD", "audit"])]
    rows = rows.sort_values("alpha", kind="stable")
    size = f"; seed 0, {rows['samples'].iloc[0]} digits"
    rows["alpha"] = rows["alpha"].map("{:g}".format)
    rows["panel"] = rows["eps"].map("ε = {:g}".format) + size
    return lines(rows, "panel", "attack", "alpha", "accuracy", "α")


def wrong_class_histogram(rows: pd.DataFrame) -> Picture:
    def draw(ax: Any, part: pd.DataFrame) -> None:
        for name, (_, bins) in zip(
            MODELS.values(), part.groupby("pgd_trained"), strict=True
        ):
            ax.stairs(
                bins["share"], [*bins["start"], 0], fill=True, alpha=0.65, label=name
            )
        ax.set_xlabel("log₁₀ of a wrong class's probability")
        percent(ax.yaxis)

    picture = panels(
        rows,
        "inputs",
        draw,
        {"clean": "clean digits", "FGSM": "under FGSM, ε = 0.3"},
        sharey=True,
    )
    picture.axes[0].legend(frameon=False)
    return picture


def per_sample(rows: pd.DataFrame) -> Picture:
    def draw(ax: Any, part: pd.DataFrame) -> None:
        ax.plot(part["r"], part["distance"], ".", color=CHOSEN)
        ax.set(
            xlabel="r",
            ylabel="L2 distance found by CW",
            xscale="log" if (part["loss"] == "ce").any() else "linear",
        )

    return panels(
        rows, "loss", draw, {"ce": "cross-entropy", "entropy": "α = 1"}, sharey=True
    )
