"""A source's claim, and the rule that most claims share: one recipe beats another."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from teachkit.experiments import statistics, tables
from teachkit.experiments.runner.results import Results
from teachkit.experiments.statistics import Interval, all_of, better, checked

LINF = ("FGSM", "BIM", "MIM", "PGD")
# The stronger attack that checks each of the sources' attacks, under the same limit.
CHECKED_BY = dict.fromkeys(LINF, "audit") | {"JSMA": "sparse"}
Finding = tuple[str, str]  # our figure, and the verdict
Rule = Callable[[Results], Finding]


class Claim(NamedTuple):
    text: str
    experiment: str
    rule: Rule


def both(*rules: Rule) -> Rule:
    """A claim of several parts. Where their verdicts differ, each shows its own."""

    def rule(results: Results) -> Finding:
        texts, verdicts = zip(*(each(results) for each in rules), strict=True)
        if len(set(verdicts)) > 1:
            texts = tuple(map("{} [{}]".format, texts, verdicts))
        return ". ".join(texts), all_of(verdicts)

    return rule


def difference(
    results: Results, first: str, second: str, attack: str, eps: float | None = None
) -> Interval:
    """As `tables.lead`, but results from before an attack was added simply lack it."""
    if attack not in set(results.tables["under_attack"]["attack"]) | {"clean"}:
        return statistics.UNKNOWN
    return tables.lead(results, first, second, attack, eps)


def judged(found: Interval, attack: str) -> str:
    """Whether that difference shows the first recipe to be more accurate."""
    margin = statistics.CLEAN_MARGIN if attack == "clean" else statistics.MARGIN
    return statistics.of_recipes(better(found, margin), found)


def beats(
    first: str,
    second: str,
    attacks: Sequence[str],
    eps: float | None = None,
    combine: Callable[[Sequence[str]], str] = all_of,
) -> Rule:
    """Is `first` more accurate under those attacks, and under those that check them?"""
    stronger = list(dict.fromkeys(CHECKED_BY[a] for a in attacks if a in CHECKED_BY))

    def rule(results: Results) -> Finding:
        found = {
            attack: difference(results, first, second, attack, eps)
            for attack in (*attacks, *stronger)
        }
        verdict = combine([judged(found[attack], attack) for attack in attacks])
        for attack in stronger:
            verdict = checked(verdict, judged(found[attack], attack))
        figures = ", ".join(
            f"{'L0 search' if attack == 'sparse' else attack} {interval}"
            for attack, interval in found.items()
        )
        seeds = found[attacks[0]].seeds
        return (
            f"{first} minus {second}, {seeds} seed{'s' * (seeds > 1)}: {figures}",
            verdict,
        )

    return rule
