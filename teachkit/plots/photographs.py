"""Photographs under attack, with the names that a net gives them."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any

from torch import Tensor

from teachkit import pictures
from teachkit.experiments import Results
from teachkit.experiments.statistics import tables
from teachkit.plots.style import BASELINE, FOOLED, Picture, figure, readable, title

TOP = 5


def photograph_story(
    versions: Mapping[str, tuple[Tensor, Tensor]], names: Sequence[str]
) -> Picture:
    """A column for each {title: (a (3, H, W) image, its probabilities)}.

    The first is the original. Between it and the second stands their difference.
    """
    picture, axes = figure(
        2, len(versions) + 1, size=(8, 3.7), height_ratios=(1.35, 1), squeeze=False
    )
    (original, before), (changed, _), *_ = versions.values()
    change = changed - original
    largest = max(float(change.abs().max()), 1 / 255)
    _show(
        axes[0, 1], 0.5 + change / (2 * largest), f"the change, × {0.5 / largest:.0f}"
    )
    axes[1, 1].axis("off")
    words = f"No pixel moved by\nmore than {255 * change.abs().max():.0f}/255."
    axes[1, 1].text(0.5, 0.95, words, ha="center", va="top")

    columns = [0, *range(2, len(versions) + 1)]
    for column, (name, (image, f)) in zip(columns, versions.items(), strict=True):
        _show(axes[0, column], image, name)
        colour = BASELINE if f.argmax() == before.argmax() else FOOLED
        _top_names(axes[1, column], f, names, colour)
    return picture


def stored_examples(results: Results) -> Picture:
    """The first test images, and below them a row for each model that PGD attacked."""
    rows = tables.labelled(results.tables["examples"])
    groups = [part for _, part in rows.groupby(["label", "eps"], sort=False)]
    picture, axes = figure(
        len(groups) + 1, len(groups[0]), size=(8, 1.25 * len(groups) + 1.5)
    )
    for ax, row in zip(axes[0], groups[0].itertuples(), strict=True):
        _thumbnail(ax, row.original, row.truth, "black")
    names = ["original"]
    for line, part in zip(axes[1:], groups, strict=True):
        for ax, row in zip(line, part.itertuples(), strict=True):
            if row.after == row.truth:
                _thumbnail(ax, row.attacked, row.after, "black")
            elif row.before == row.truth:
                _thumbnail(ax, row.attacked, f"{row.after} ✗", FOOLED)
            else:
                _thumbnail(ax, row.attacked, f"({row.after}) ✗", BASELINE)
        names.append(f"{row.label},\n{tables.eps_in_words(results, row.eps)}")
    for ax, name in zip(axes[:, 0], names, strict=True):
        ax.set_ylabel(name, rotation=0, ha="right", va="center", size=11)
    start = f", and is {tables.PRETRAINED_NOTE}" * tables.is_pretrained(results)
    picture.supxlabel(
        "Answers under PGD-40, in L∞. In brackets: wrong before the attack too.\n"
        f"Each net has seed 0{start}.",
        size=10,
    )
    return picture


def _thumbnail(ax: Any, stored: str, answer: str, colour: str) -> None:
    image = pictures.in_colour(base64.b64decode(stored), side=32)
    ax.imshow(image, interpolation="nearest")
    ax.set(xticks=[], yticks=[], frame_on=False)
    ax.set_title(answer, color=colour, size=11, pad=3)


def _show(ax: Any, image: Tensor, name: str) -> None:
    ax.imshow(image.clamp(0, 1).permute(1, 2, 0).numpy(force=True))
    ax.axis("off")
    title(ax, name)


def _top_names(ax: Any, f: Tensor, names: Sequence[str], colour: str) -> None:
    shares, classes = (each.tolist() for each in f.topk(TOP))
    ax.barh(range(TOP), shares, color=[colour] + [BASELINE] * (TOP - 1), alpha=0.4)
    for row, (share, index) in enumerate(zip(shares, classes, strict=True)):
        style = {"va": "center", "weight": "normal" if row else "bold"}
        ax.text(0.01, row, readable(names[index], 17), parse_math=False, **style)
        ax.text(0.99, row, f"{share:.0%}", ha="right", **style)
    ax.set(xlim=(0, 1), ylim=(TOP - 0.5, -0.5))
    ax.axis("off")
