"""The text results for reading.

Ham and spam were sampled alike, so an accuracy weights them as the test part does.
"""

import numpy as np
import pandas as pd

from teachkit.experiments.runner.results import Results, outcomes
from teachkit.experiments.statistics import intervals
from teachkit.experiments.statistics.intervals import Interval
from teachkit.text import DEFENCES


def accuracy(row: pd.Series) -> Interval:
    """Of one row of the table `text_attacked`."""
    return _weighted(
        [intervals.accuracy(right.mean(), len(right)) for right in _by_class(row)], row
    )


def lead(first: pd.Series, second: pd.Series) -> Interval:
    """Message by message: both rows are of the same sample."""
    pairs = zip(_by_class(first), _by_class(second), strict=True)
    return _weighted([intervals.paired(ours, theirs) for ours, theirs in pairs], first)


def text_table(results: Results, edits: int = 2) -> pd.DataFrame:
    """For reading: each defence's accuracy in %, under up to so many edits.

    The last two columns are the two directions of the worst kind of edit, on the
    attacked sample.
    """
    if edits not in (1, 2):
        raise ValueError(f"the results are for 1 and 2 edits, not {edits}")
    clean, every = (
        results.tables[name].set_index("defence")
        for name in ("text_clean", "text_attacked")
    )
    rows = every[every["edits"] == edits]
    before = every[every["kind"] == "none"]
    worst = rows[rows["kind"] == "worst"]

    table = pd.DataFrame(
        {
            "clean": _percent(clean["accuracy"]),
            "clean: spam recall": _percent(clean["spam_recall"]),
        }
    )
    for kind, part in rows.groupby("kind", sort=False):
        table[kind] = [
            accuracy(row).percent() for _, row in part.loc[table.index].iterrows()
        ]
    table["worst: balanced"] = _percent(worst["balanced_accuracy"])
    table["worst: spam recall"] = _percent(worst["spam_recall"])
    table["spam turned to ham"] = _percent(before["spam_recall"] - worst["spam_recall"])
    table["ham turned to spam"] = _percent(before["ham_recall"] - worst["ham_recall"])

    table.loc["ham"] = f"{100 * clean['always_ham'].iloc[0]:.1f}"
    table.loc["ham", table.columns.str.contains("spam")] = "0.0"
    table.loc["ham", "worst: balanced"] = "50.0"
    return table.rename(index=DEFENCES | {"ham": 'always "ham"'}).rename_axis("defence")


def _by_class(row: pd.Series) -> list[np.ndarray]:
    return np.split(outcomes([row["right"]])[0], [row["ham"]])


def _weighted(parts: list[Interval], row: pd.Series) -> Interval:
    return intervals.weighted_sum(parts, [row["ham_share"], 1 - row["ham_share"]])


def _percent(shares: pd.Series) -> pd.Series:
    return (100 * shares).map("{:.1f}".format)
