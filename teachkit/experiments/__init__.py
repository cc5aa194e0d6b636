"""The sources' experiments, as named recipes that return tables of results."""

from teachkit.experiments.results import Results, load, shipped
from teachkit.experiments.runner import EXPERIMENTS, check, reproduce
from teachkit.experiments.tables import accuracy_table, pooled, text_table
from teachkit.experiments.verdicts import verdicts

__all__ = [
    "EXPERIMENTS",
    "Results",
    "accuracy_table",
    "check",
    "load",
    "pooled",
    "reproduce",
    "shipped",
    "text_table",
    "verdicts",
]
