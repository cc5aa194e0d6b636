"""The sources' experiments, their stored results, and fair trials of your own ideas."""

from teachkit.experiments.papers.mou import text_table
from teachkit.experiments.runner.results import Results, load, shipped
from teachkit.experiments.sources import EXPERIMENTS, check, reproduce, verdicts
from teachkit.experiments.statistics import Interval, paired
from teachkit.experiments.tables import accuracy_table, lead, lead_table, pooled
from teachkit.experiments.trials.comparing import Comparison, compare

__all__ = [
    "EXPERIMENTS",
    "Comparison",
    "Interval",
    "Results",
    "accuracy_table",
    "check",
    "compare",
    "lead",
    "lead_table",
    "load",
    "paired",
    "pooled",
    "reproduce",
    "shipped",
    "text_table",
    "verdicts",
]
