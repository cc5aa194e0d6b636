from teachkit.experiments.papers.claims import Claim, Finding, beats  # noqa: F401
from teachkit.experiments.statistics import UNDECIDED  # noqa: F401
