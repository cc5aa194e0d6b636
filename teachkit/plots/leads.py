"""Each recipe's lead over cross-entropy, against ε; and what TRADES trades."""

from typing import Any

import pandas as pd

from teachkit._support.vectors import NORM_NAMES
from teachkit.experiments import Results
from teachkit.experiments.statistics import leads, tables
from teachkit.plots.style import (
    BASELINE,
    CHOSEN,
    Picture,
    figure,
    percent,
    readable,
    title,
)

TITLES = {"α = 1": "entropy bonus, α = 1", "smoothing": "matched label smoothing"}


def lead_bands(results: Results, judge: str = "audit") -> Picture:
    """A panel for each loss: its lead under the audit or "exact", and under PGD."""
    audited = leads.by_eps(results, judge)
    under_pgd = leads.by_eps(results, "PGD")
    names = audited["model"].unique()
    picture, axes = figure(1, len(names), size=(8, 3.2), sharey=True, squeeze=False)
    for ax, name in zip(axes[0], names, strict=True):
        _band(
            ax,
            audited[audited["model"] == name],
            under_pgd[under_pgd["model"] == name],
            judge,
        )
        title(ax, readable(TITLES.get(name, name), 75 // len(names)))

    samples = tables.measured(results).query("attack == 'audit'")["samples"].iloc[0]
    norm = NORM_NAMES[results.info.get("norm", "linf")]
    seeds = audited["seeds"].max()
    axes[0, 0].set_ylabel("lead over cross-entropy,\nin points of accuracy")
    picture.supxlabel(
        f"ε, in {norm}; {seeds} paired seeds, {samples} test samples", size=10
    )
    handles, labels = axes[0, 0].get_legend_handles_labels()
    picture.legend(handles, labels, loc="outside upper center", ncols=2, frameon=False)
    return picture


def _band(ax: Any, audited: pd.DataFrame, weak: pd.DataFrame, judge: str) -> None:
    eps = audited["eps"]
    lead, low, high = 100 * audited[["lead", "low", "high"]].to_numpy().T
    ax.axhline(0, color="black", lw=1)
    ax.plot(eps, 100 * weak["lead"], "s--", color=BASELINE, ms=4, label="under PGD-40")
    ax.plot(
        eps,
        lead,
        "o-",
        color=CHOSEN,
        lw=2.5,
        label=f"under {tables.ATTACK_NAMES[judge]}, with its 95% band",
    )
    if len(eps) > 1:
        ax.fill_between(eps, low, high, color=CHOSEN, alpha=0.25, lw=0)
    else:
        ax.vlines(eps, low, high, color=CHOSEN, alpha=0.25, lw=30)
    ax.set_xticks(eps, eps.map("{:.3g}".format))


def trade(results: Results) -> Picture:
    """Clean and audited accuracy against TRADES's β: each seed, and their mean."""
    rows = tables.measured(results).assign(
        beta=lambda rows: rows["beta"].map("{:g}".format)
    )
    picture, axes = figure(1, 2)
    for ax, attack in zip(axes, ("clean", "audit"), strict=True):
        part = rows[rows["attack"] == attack]
        by_seed = part.pivot(index="beta", columns="seed", values="accuracy").astype(
            float
        )
        ax.plot(by_seed, color=CHOSEN, alpha=0.35, lw=1)[0].set_label("each seed")
        ax.plot(by_seed.mean(axis=1), "o-", color=CHOSEN, lw=3, label="mean")
        ax.set_xlabel("β")
        percent(ax.yaxis, decimals=int(attack == "clean"))
        threat = (
            "no attack" if attack == "clean" else f"audit, ε = {part['eps'].iloc[0]:g}"
        )
        title(ax, f"{threat}; {part['samples'].iloc[0]:,} digits")
    axes[0].set_ylabel("accuracy")
    axes[0].legend(frameon=False)
    return picture
