"""The sources' experiments, as named recipes that return tables of results."""

from typing import TYPE_CHECKING, Any

from teachkit.experiments.runner.results import Results, load, shipped
from teachkit.experiments.statistics.intervals import Interval, paired
from teachkit.experiments.statistics.leads import lead, lead_table
from teachkit.experiments.statistics.tables import accuracy_table, pooled
from teachkit.experiments.text.tables import text_table

if TYPE_CHECKING:
    from teachkit.experiments.sources import EXPERIMENTS, check, reproduce, verdicts
    from teachkit.experiments.trials.comparing import compare
    from teachkit.experiments.trials.outcome import Comparison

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


def __getattr__(name: str) -> Any:
    """What runs experiments is imported on first use: reading results needs none."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from teachkit.experiments import sources
    from teachkit.experiments.trials import comparing

    return getattr(sources if hasattr(sources, name) else comparing, name)
