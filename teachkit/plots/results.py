"""A figure for each table that an experiment returns."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd

from teachkit.experiments import Results, tables
from teachkit.experiments.figure import differences_figure
from teachkit.plots import entropy, examples, madry, text
from teachkit.style import Picture

FIGURES: dict[str, Callable[[pd.DataFrame], Picture]] = {
    "wrong_class_histogram": entropy.wrong_class_histogram,
    "per_sample": entropy.per_sample,
    "text_attacked": text.text_attacked,
    "sensitivity": text.sensitivity,
    "pgd_loss": madry.pgd_loss,
    "maxima": madry.maxima,
    "capacity": madry.capacity,
    "zigzag": madry.zigzag,
    "transfer": madry.transfer,
    "by_eps": madry.by_eps,
    "overfitting": madry.one_step,
}


def result_figures(results: Results, *names: str) -> dict[str, Picture]:
    """By name: those asked for, or else all that these results have."""
    makers = {
        key: partial(draw, results.tables[key])
        for key, draw in FIGURES.items()
        if key in results.tables
    }
    if results.name in ("question", "comparison"):
        makers["leads"] = partial(differences_figure, results)
    elif results.name == "proof":
        makers["leads"] = partial(differences_figure, results, "exact")
    elif results.name == "trades":
        makers["trade"] = partial(madry.trade, results)
    else:
        makers |= {
            f"accuracy_{eps:.2g}": partial(entropy.accuracy_at, results, eps)
            for eps in tables.sizes(results)
        }
    if "one_step" in results.tables:
        seeds = [results.tables.get(key) for key in ("one_step", "more_seeds")]
        makers["one_step"] = partial(madry.one_step, pd.concat(seeds))
    if "examples" in results.tables:
        makers["examples"] = partial(examples.stored_examples, results)
    if "entropy_histogram" in results.tables:
        makers["by_alpha"] = partial(entropy.by_alpha, results)
    return {name: makers[name]() for name in names or makers}


def result_files(results: Results, folder: Path) -> dict[Path, bytes]:
    """The files of `results.save(folder)`, and a PNG file of each figure."""
    return results.files(folder) | {
        folder / results.name / f"{key}.png": picture.render(dpi=110)
        for key, picture in result_figures(results).items()
    }
