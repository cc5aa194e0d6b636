"""One recipe against another, from stored results: seed by seed and image by image."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from teachkit.experiments.runner.results import Results, outcomes
from teachkit.experiments.statistics import intervals, tables
from teachkit.experiments.statistics.intervals import Interval


def lead(
    results: Results, first: str, second: str, attack: str, eps: float | None = None
) -> Interval:
    """How far `first` is ahead of `second`, over the seeds that both have.

    CW fools nearly every model, so there an image counts for the model that needs the
    larger change.
    """
    rows = tables.measured(results, eps)
    for kind, name in (("label", first), ("label", second), ("attack", attack)):
        if name not in set(rows[kind]):
            raise ValueError(
                f"these results have no {name!r}: choose from "
                f"{', '.join(rows[kind].unique())}"
            )
    rows = rows[rows["attack"] == attack]
    return between(rows[rows["label"] == first], rows[rows["label"] == second])


def between(first: pd.DataFrame, second: pd.DataFrame) -> Interval:
    """Each has a row a seed.

    Rows without outcomes by image, as in format 1, give an unpaired interval.
    """
    seeds = sorted(set(first["seed"]) & set(second["seed"]))
    first, second = (rows.set_index("seed").loc[seeds] for rows in (first, second))
    # A collapsed model.
    if not seeds or first["accuracy"].isna().any() or second["accuracy"].isna().any():
        return intervals.UNKNOWN
    if first["attack"].iloc[0] == "CW":
        if "distances" not in first:
            return intervals.UNKNOWN
        ours = _distances(first["distances"])
        theirs = _distances(second["distances"])
        return intervals.paired(ours > theirs, theirs > ours)
    if "right" not in first:
        return intervals.unpaired(*map(tables.accuracy_of, (first, second)))
    # Each attack takes the first images.
    shared = int(min(first["samples"].min(), second["samples"].min()))
    return intervals.paired(
        outcomes(first["right"])[:, :shared], outcomes(second["right"])[:, :shared]
    )


def by_eps(
    results: Results, attack: str = "audit", baseline: str = "CE"
) -> pd.DataFrame:
    """Each recipe's lead over the baseline, with a row for each ε."""
    rows = []
    for model in tables.measured(results)["label"].unique():
        for eps in sorted(tables.sizes(results)) if model != baseline else ():
            found = lead(results, model, baseline, attack, eps)
            rows.append(
                (
                    model,
                    eps,
                    found.value,
                    found.low,
                    found.high,
                    found.seeds,
                    found.paired,
                )
            )
    return pd.DataFrame(
        rows, columns=["model", "eps", "lead", "low", "high", "seeds", "paired"]
    )


def lead_table(
    results: Results, attack: str = "audit", baseline: str = "CE"
) -> pd.DataFrame:
    """For reading, by ε: the baseline's accuracy in %, and each lead in points."""
    columns: dict[str, dict[str, str]] = {}
    for eps in sorted(tables.sizes(results)):
        accuracy = tables.pooled(results, eps)["accuracy"][baseline, attack]
        columns[f"ε = {eps:.3g}"] = {f"{baseline}, accuracy": f"{100 * accuracy:.1f}"}
    for _, (model, eps, *figures) in by_eps(results, attack, baseline).iterrows():
        columns[f"ε = {eps:.3g}"][f"{model}, lead"] = str(Interval(*figures))
    return pd.DataFrame(columns).rename_axis(
        f"under {tables.ATTACK_NAMES.get(attack, attack)}"
    )


def _distances(cells: Iterable[list[float | None]]) -> np.ndarray:
    """None is an image that CW could not fool."""
    return np.nan_to_num(np.array(list(cells), dtype=float), nan=np.inf)
