"""The attacked images that an experiment has stored."""

import base64
from typing import Any

from teachkit import pictures
from teachkit.experiments import Results, tables
from teachkit.style import BASELINE, FOOLED, Picture, figure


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
    image = pictures.load_photograph(base64.b64decode(stored), side=32)
    ax.imshow(image.permute(1, 2, 0), interpolation="nearest")
    ax.set(xticks=[], yticks=[], frame_on=False)
    ax.set_title(answer, color=colour, size=11, pad=3)
