"""The three pictures of a row of nets, as on the Train page."""

import math
from typing import Any

import numpy as np
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from teachkit._support.style import (
    BASELINE,
    CHOSEN,
    CLASS_COLOURS,
    FOOLED,
    Picture,
    figure,
    percent,
    title,
)
from teachkit.alpha_row import View
from teachkit.planes import TICKS

TRUE_COLOUR = "#56B4E9"
WRONG_COLOURS = [each for each in CLASS_COLOURS if each not in (TRUE_COLOUR, "#0072B2")]
# For each accuracy: its name and its colour.
CURVES = {
    "clean": ("no attack", BASELINE),
    "pgd": ("PGD", "#0072B2"),
    "targeted": ("each wrong class", FOOLED),
    "certified": ("certified", "#009E73"),
}


def three_pictures(view: View, index: int, image: int, attacked: bool) -> Picture:
    """For the net of that index, and the plane through that image of the strip."""
    picture, (left, middle, right) = figure(1, 3, size=(9.5, 3.4))
    _histograms(left, view, index, "attacked" if attacked else "entropy")
    if plane := view["nets"][index]["planes"].get(str(image)):
        _plane(middle, view, plane, image)
    _accuracies(right, view, index)
    return picture


def _histograms(ax: Any, view: View, index: int, kind: str) -> None:
    for net, colour in ((view["nets"][0], BASELINE), (view["nets"][index], CHOSEN)):
        if shares := net.get(kind):
            edges = np.linspace(0, math.log(len(view["classes"])), len(shares) + 1)
            style = {"fill": True, "color": colour, "alpha": 0.6}
            ax.stairs(shares, edges, label=net["label"], **style)
    ax.set(xlabel="entropy, in nats", ylim=(0, 1.25), yticks=(0, 0.5, 1))
    ax.legend(frameon=False, fontsize=9, loc="upper right")
    percent(ax.yaxis)
    title(ax, "Entropy after PGD" if kind == "attacked" else "Entropy on clean images")


def _plane(ax: Any, view: View, plane: View, image: int) -> None:
    eps = view["eps"]
    truth = view["labels"][image]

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
    title(ax, f"Around the image of “{name}”\n(dashed: the ball of ε = {eps:.3g})")


def _accuracies(ax: Any, view: View, index: int) -> None:
    nets = view["nets"]
    pair = len(nets) <= 2
    for key, (name, colour) in CURVES.items():
        values = [net["accuracy"].get(key, math.nan) for net in nets]
        if not np.isnan(values).all():
            ax.plot(values, "o" if pair else "o-", color=colour, ms=4, label=name)
    ax.axvline(index, color=CHOSEN, ls="--")
    names = ["cross-entropy", "yours"] if pair else [f"{n['alpha']:g}" for n in nets]
    ticks = range(0, len(nets), math.ceil(len(nets) / 8))
    ax.set_xticks(ticks, [names[tick] for tick in ticks])
    ax.set(xlabel="" if pair else "α", ylim=(0, 1.02))
    ax.legend(frameon=False, fontsize=9, loc="lower left")
    percent(ax.yaxis)
    title(ax, f"Accuracy on {view['samples']} images")
