"""How large a sample would decide a claim that is still open."""

from dataclasses import replace

import pandas as pd

from teachkit.experiments.runner.results import Results
from teachkit.experiments.statistics.judging import UNDECIDED, Judge

FACTORS = (2, 3, 5, 10, 20, 50, 100)
MOST_COPIES = 10  # their cost grows as the square


def what_would_decide(rule: Judge, results: Results) -> str:
    """The rule is tried on ever larger samples that came out as this one did."""
    for factor in FACTORS:
        _, verdict = rule(enlarged(results, factor))
        if verdict != UNDECIDED:
            return (
                f"With {factor} times the seeds and the images, coming out as these "
                f"did, the verdict would be “{verdict}”"
            )
    return f"Even {FACTORS[-1]} times the seeds and the images would leave it open"


def enlarged(results: Results, factor: int) -> Results:
    """Copies of the outcomes, and beyond that a note for `judging.as_forecast`."""
    copies = min(factor, MOST_COPIES)
    info = results.info | {"still_larger_by": factor / copies}
    return replace(repeated(results, copies), info=info)


def repeated(results: Results, factor: int) -> Results:
    """With `factor` copies of each seed, and of each image."""
    tables = {}
    for name in ("summary", "under_attack"):
        table = results.tables[name].copy()
        for column in {"samples", "right", "distances"} & set(table):
            table[column] = table[column].map(
                lambda cell: cell * factor, na_action="ignore"
            )
        tables[name] = pd.concat(
            table.assign(seed=table["seed"] * factor + copy) for copy in range(factor)
        )
    return replace(results, tables=tables)
