"""The rules by which a measurement becomes a verdict."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import pandas as pd

from teachkit.experiments.results import Results
from teachkit.experiments.tables import pooled

HOLDS = "holds"
SOURCE_ONLY = "holds only under the source's attacks"
FAILS = "doesn't hold"
UNDECIDED = "can't be decided at this scale"
Finding = tuple[str, str]  # our figure, and the verdict


class Claim(NamedTuple):
    text: str
    experiment: str
    judge: Callable[[Results], Finding]


def either(condition: object) -> str:
    return HOLDS if condition else FAILS


def sign(difference: float, error: float) -> int:
    """+1 or −1 for a difference of more than two standard errors, else 0."""
    return int(difference > 2 * error) - int(difference < -2 * error)


def all_of(signs: Sequence[int]) -> str:
    return FAILS if -1 in signs else UNDECIDED if 0 in signs else HOLDS


def lead(table: pd.DataFrame, first: str, second: str, attack: str) -> tuple[str, int]:
    """Whether the first model is the more robust. CW fools nearly everything, so it is judged by distance."""
    a, b = table.loc[first, attack], table.loc[second, attack]
    if attack == "CW":
        text = f"CW's median L2 {a.median_distance:.2f} against {b.median_distance:.2f}"
        return text, sign(a.median_distance - b.median_distance, (a.distance_error**2 + b.distance_error**2) ** 0.5)
    text = f"{attack} {100 * a.accuracy:.1f} against {100 * b.accuracy:.1f}"
    return text, sign(a.accuracy - b.accuracy, (a.error**2 + b.error**2) ** 0.5)


def beats(first: str, second: str, attacks: Sequence[str], eps: float | None = None) -> Callable[[Results], Finding]:
    """A judge: is `first` ahead under each attack? A lead under L∞ attacks must also survive the audit."""

    def judge(results: Results) -> Finding:
        table = pooled(results, eps)
        texts, signs = zip(*(lead(table, first, second, attack) for attack in attacks), strict=True)
        if set(attacks) <= {"CW", "JSMA", "audit"}:
            return "; ".join(texts), all_of(signs)
        text, audited = lead(table, first, second, "audit")
        return "; ".join([*texts, text]), unless_audited(all_of(signs), audited > 0)

    return judge


def unless_audited(verdict: str, survives: bool) -> str:
    return SOURCE_ONLY if verdict == HOLDS and not survives else verdict
