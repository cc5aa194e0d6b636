"""The three pictures of a row of nets, as on the Train page."""

import math
from typing import Any

import numpy as np
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from teachkit.demos.alpha_row import View, Wish
from teachkit.demos.planes import TICKS
from teachkit.experiments import seeds
from teachkit.style import (
    BASELINE,
    CHOSEN,
    CLASS_COLOURS,
    FOOLED,
    Picture,
    figure,
    percent,
    title,
)

TRUE_COLOUR = "#56B4E9"
WRONG_COLOURS = [each for each in CLASS_COLOURS if each not in (TRUE_COLOUR, "#0072B2")]
# For each accuracy: its name and its colour.
CURVES = {
    "clean": ("no attack", BASELINE),
    "pgd": ("PGD", "#0072B2"),
    "targeted": ("strong attack", FOOLED),
    "certified": ("certified", "#009E73"),
}


def three_pictures(view: View, index: int, wish: Wish) -> Picture:
    """For the net of that index."""
    picture, (left, middle, right) = figure(
        1, 3, size=(9.5, 3.6), width_ratios=(1, 1.1, 1.4)
    )
    _histograms(left, view, index, wish)
    if plane := view["nets"][index]["at"][wish.size]["planes"].get(str(wish.image)):
        _plane(middle, view, plane, wish)
    _accuracies(right, view, index, wish.size)
    return picture


def _histograms(ax: Any, view: View, index: int, wish: Wish) -> None:
    for net, colour in ((view["nets"][0], BASELINE), (view["nets"][index], CHOSEN)):
        if shares := (net["at"][wish.size] if wish.after_pgd else net).get("entropy"):
            edges = np.linspace(0, math.log(len(view["classes"])), len(shares) + 1)
            style = {"fill": True, "color": colour, "alpha": 0.6}
            ax.stairs(shares, edges, label=net["label"], **style)
    ax.set(
        xlabel="entropy, in nats",
        ylabel="share of the images",
        ylim=(0, 1.25),
        yticks=(0, 0.5, 1),
    )
    ax.legend(frameon=False, fontsize=9, loc="upper right")
    percent(ax.yaxis)
    images = "after PGD" if wish.after_pgd else "on clean images"
    title(ax, f"Entropy {images}\n(seed {view['seed']})")


def _plane(ax: Any, view: View, plane: View, wish: Wish) -> None:
    eps = view["sizes"][wish.size]
    truth = view["labels"][wish.image]

    def fill(outlines: list, **style: Any) -> None:
        parts = [Path(np.array(each) * eps / 100, closed=True) for each in outlines]
        ax.add_patch(PathPatch(Path.make_compound_path(*parts), **style))

    for region in plane["regions"]:
        colour = WRONG_COLOURS[region["class"] % len(WRONG_COLOURS)]
        colour = TRUE_COLOUR if region["class"] == truth else colour
        fill(region["outlines"], facecolor=colour, lw=0)
        name = view["classes"][region["class"]]
        place = np.array(region["middle"]) * eps / 100
        ax.text(*place, name, ha="center", va="center", size=13, weight="bold")
    for outlines in plane["unsure"]:
        fill(outlines, facecolor="white", alpha=0.22, lw=0)
    for region in plane["regions"]:
        fill(region["outlines"], fill=False, lw=0.8)
    ax.fill(*np.array(plane["ball"]).T * eps / 100, fill=False, ls="--", lw=1.5)
    ax.plot(0, 0, "ko")
    ax.plot(plane["pgd"]["distance"], 0, "ks", mfc="white")
    if plane["nearest"]["answer"] != truth:
        ax.plot(0, plane["nearest"]["distance"], "k^", mfc="white", ms=9)
    limits = eps * TICKS[[0, -1]]
    ax.set(xlim=limits, ylim=limits, aspect="equal")
    ax.set(xlabel="the way that PGD goes (□)", ylabel="to the nearest example (▷)")
    name = view["classes"][truth]
    title(
        ax,
        f"Around a “{name}”, seed {view['seed']}\n(dashed: the ball of ε = {eps:.3g})",
    )


def _accuracies(ax: Any, view: View, index: int, size: int) -> None:
    chart = seeds.beside(view)
    place = dict(zip(chart["columns"], chart["places"], strict=True))

    def curve(nets: list[View], values: Any, **style: Any) -> None:
        """A line through the values of α, and a dot for each loss that has a name."""
        across = [place[net["stop"]] for net in nets]
        joined = sum(not isinstance(net["stop"], str) for net in nets)
        ax.plot(across[:joined], values[:joined], **style)
        ax.plot(across[joined:], values[joined:], **style | {"ls": "", "label": None})

    stored = chart["seeds"]
    own = [
        {"clean": n["clean"]} | n["at"][size].get("accuracy", {}) for n in view["nets"]
    ]
    for key, (name, colour) in CURVES.items():
        style = {"color": colour, "marker": "o", "ms": 4, "label": name}
        values = [each.get(key, math.nan) for each in own]
        if stored and key != "certified":
            by_seed = np.array([each["at"][size][key] for each in stored])
            curve(stored, by_seed.mean(1), lw=2.5, **style)
            if key == "targeted":
                curve(
                    stored, by_seed, color=colour, lw=0.6, marker=".", ms=3, alpha=0.4
                )
                ax.axhline(by_seed[0].mean(), color=colour, lw=1, ls=":")
            if key == "targeted" and "made" not in view:
                curve(
                    view["nets"], values, **style | {"color": "k", "label": "your run"}
                )
        elif not np.isnan(values).all():
            curve(view["nets"], values, **style)

    ax.axvline(place[view["nets"][index]["stop"]], color=CHOSEN, ls="--")
    every = math.ceil(len(place) / 10)
    ticks = [s for i, s in enumerate(place) if i % every == 0 or isinstance(s, str)]
    names = [s if isinstance(s, str) else f"{s:g}" if s else "CE" for s in ticks]
    ax.set_xticks([place[stop] for stop in ticks], names, size=9)
    ax.set(xlabel="α, or the loss", ylim=(0, 1.02))
    ax.legend(frameon=False, fontsize=9)
    percent(ax.yaxis)
    whose = f"seed {view['seed']}"
    if stored:
        whose = f"{len(stored[0]['at'][size]['clean'])} seeds, and their mean"
    eps = view["sizes"][size]
    title(ax, f"Accuracy on {view['samples']} images at ε = {eps:.3g}\n({whose})")
