"""The figure of a trial: each recipe's difference from cross-entropy, against ε."""

from teachkit._support import style
from teachkit._support.vectors import NORM_NAMES
from teachkit.experiments import tables
from teachkit.experiments.runner.results import Results

TITLES = {"α = 1": "entropy loss, α = 1", "smoothing": "matched label smoothing"}


def differences_figure(results: Results, judge: str = "audit") -> style.Picture:
    """A panel for each recipe, under PGD and under the audit or the exact method."""
    strong = tables.differences(results, judge)
    weak = tables.differences(results, "PGD")
    names = strong["model"].unique()
    titles = style.distinct(
        [TITLES.get(name, name) for name in names], 75 // len(names)
    )
    picture, axes = style.figure(
        1, len(names), size=(8, 3.2), sharey=True, squeeze=False
    )
    label = f"under {tables.NAMES[judge]}, with its 95% confidence interval"
    for ax, name, title in zip(axes[0], names, titles, strict=True):
        rows = strong[strong["model"] == name]
        eps = rows["eps"]
        mean, low, high = 100 * rows[["difference", "low", "high"]].to_numpy().T
        under_pgd = 100 * weak.loc[weak["model"] == name, "difference"]
        ax.axhline(0, color="black", lw=1)
        ax.plot(eps, under_pgd, "s--", color=style.BASELINE, ms=4, label="under PGD-40")
        ax.plot(eps, mean, "o-", color=style.CHOSEN, lw=2.5, label=label)
        if len(eps) > 1:
            ax.fill_between(eps, low, high, color=style.CHOSEN, alpha=0.25, lw=0)
        else:
            ax.vlines(eps, low, high, color=style.CHOSEN, alpha=0.25, lw=30)
        ax.set_xticks(eps, eps.map("{:.3g}".format))
        style.title(ax, title)

    samples = tables.measured(results).query("attack == 'audit'")["samples"].iloc[0]
    norm = NORM_NAMES[results.info.get("norm", "linf")]
    seeds = strong["seeds"].max()
    axes[0, 0].set_ylabel("difference from cross-entropy,\nin percentage points")
    picture.supxlabel(
        f"ε, in {norm}; {seeds} paired seeds, {samples} test samples", size=10
    )
    legend = axes[0, 0].get_legend_handles_labels()
    picture.legend(*legend, loc="outside upper center", ncols=2, frameon=False)
    return picture
