"""How a measurement becomes a verdict. docs/reproducing.md has the rules in words."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from teachkit.experiments.runner.results import Results
from teachkit.experiments.statistics import intervals, leads, tables
from teachkit.experiments.statistics.intervals import Interval

HOLDS = "holds"
SOURCE_ONLY = "holds only under the source's attacks"
NO_DIFFERENCE = "no difference that matters"
FAILS = "doesn't hold"
UNDECIDED = "can't be decided at this scale"

MARGIN = 0.02  # under attack, a difference of less than two points does not matter
CLEAN_MARGIN = 0.01  # on clean images, one point
# With fewer, a comparison is of some models, and says nothing of their recipes.
FEWEST_SEEDS = 3
# In the same ball.
CHECKED_BY = dict.fromkeys(("FGSM", "BIM", "MIM", "PGD"), "audit") | {"JSMA": "sparse"}
Finding = tuple[str, str]  # our figure, and the verdict
Judge = Callable[[Results], Finding]


class Claim(NamedTuple):
    text: str
    experiment: str
    judge: Judge


def either(condition: object) -> str:
    return HOLDS if condition else FAILS


def ahead(lead: Interval, margin: float = MARGIN) -> str:
    """The verdict on "the first is ahead".

    An interval inside the margin is no difference, even if it leaves out 0.
    """
    if -margin < lead.low and lead.high < margin:
        return NO_DIFFERENCE
    return above(lead, 0)


def above(figure: Interval, threshold: float) -> str:
    return (
        HOLDS
        if figure.low > threshold
        else FAILS
        if figure.high < threshold
        else UNDECIDED
    )


def below(figure: Interval, threshold: float) -> str:
    return (
        HOLDS
        if figure.high < threshold
        else FAILS
        if figure.low > threshold
        else UNDECIDED
    )


def of_recipes(verdict: str, lead: Interval) -> str:
    return verdict if lead.seeds >= FEWEST_SEEDS else UNDECIDED


def all_of(verdicts: Sequence[str]) -> str:
    """A claim that needs every one of its parts.

    A part with no difference, beside one that holds, refutes "every".
    """
    if len(set(verdicts)) == 1:
        return verdicts[0]
    if FAILS in verdicts or (
        NO_DIFFERENCE in verdicts and {HOLDS, SOURCE_ONLY} & set(verdicts)
    ):
        return FAILS
    return UNDECIDED if UNDECIDED in verdicts else SOURCE_ONLY


def most_of(verdicts: Sequence[str]) -> str:
    """A claim that needs more than half of its parts."""
    if set(verdicts) == {NO_DIFFERENCE}:
        return NO_DIFFERENCE
    if 2 * verdicts.count(HOLDS) > len(verdicts):
        return HOLDS
    return (
        UNDECIDED
        if 2 * (verdicts.count(HOLDS) + verdicts.count(UNDECIDED)) > len(verdicts)
        else FAILS
    )


def checked(verdict: str, by_stronger_attack: str) -> str:
    """What holds under the source's attacks must also hold under a stronger one."""
    if verdict != HOLDS or by_stronger_attack == HOLDS:
        return verdict
    return UNDECIDED if by_stronger_attack == UNDECIDED else SOURCE_ONLY


def lead_of(
    results: Results, first: str, second: str, attack: str, eps: float | None = None
) -> Interval:
    """As `leads.lead`, but results from before an attack was added simply lack it."""
    if attack not in set(tables.measured(results, eps)["attack"]):
        return intervals.UNKNOWN
    return as_forecast(results, leads.lead(results, first, second, attack, eps))


def as_forecast(results: Results, figure: Interval) -> Interval:
    """The figure itself, unless these results stand for a still larger sample.

    The width then falls as the square root of the sample grows.
    """
    if "still_larger_by" not in results.info:
        return figure
    narrower = results.info["still_larger_by"] ** 0.5
    low = figure.value - (figure.value - figure.low) / narrower
    high = figure.value + (figure.high - figure.value) / narrower
    return replace(figure, low=low, high=high)


def compare(
    results: Results, first: str, second: str, attack: str, eps: float | None = None
) -> Finding:
    """Whether the first recipe is ahead of the second under one attack."""
    lead = lead_of(results, first, second, attack, eps)
    verdict = of_recipes(
        ahead(lead, CLEAN_MARGIN if attack == "clean" else MARGIN), lead
    )
    return (
        f"{tables.ATTACK_NAMES.get(attack, attack).removeprefix('the ')} {lead}",
        verdict,
    )


def beats(
    first: str, second: str, attacks: Sequence[str], eps: float | None = None
) -> Judge:
    """Is `first` ahead under each attack, and under those that check them?"""

    def judge(results: Results) -> Finding:
        checks = dict.fromkeys(
            CHECKED_BY[attack] for attack in attacks if attack in CHECKED_BY
        )
        found = {
            attack: compare(results, first, second, attack, eps)
            for attack in (*attacks, *checks)
        }
        verdict = all_of([found[attack][1] for attack in attacks])
        for attack in checks:
            verdict = checked(verdict, found[attack][1])
        texts = [text for text, _ in found.values()]
        return "; ".join(
            [*texts, seeds_in_words(lead_of(results, first, second, "clean").seeds)]
        ), verdict

    return judge


def seeds_in_words(seeds: int) -> str:
    return f"{seeds} seeds" if seeds > 1 else "one seed"
