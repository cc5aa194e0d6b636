"""The entropy paper's claims on CIFAR, each with its test.

At the paper's ε, PGD leaves nothing of any plain net, so that all would look alike. A
comparison of plain nets is therefore judged at the results' first ε, which for the
pretrained net is 1/255, and the paper's ε is reported beside it.
"""

from collections.abc import Callable, Sequence
from functools import partial

from teachkit.experiments.entropy.claims import LINF, keeps_accuracy
from teachkit.experiments.runner.results import Results
from teachkit.experiments.statistics import forecast, tables
from teachkit.experiments.statistics.judging import (
    UNDECIDED,
    Claim,
    Finding,
    Judge,
    above,
    all_of,
    as_forecast,
    beats,
    below,
    checked,
    compare,
    lead_of,
    most_of,
    of_recipes,
    seeds_in_words,
)
from teachkit.experiments.zoo import CIFAR_EPS

SET_UP = (
    "This is about a short fine-tuning of a pretrained net, not the paper's 240 epochs."
)


def at_both_sizes(
    rule: Callable[[Sequence[str], float], Judge], attacks: Sequence[str]
) -> Judge:
    def judge(results: Results) -> Finding:
        first, *others = tables.sizes(results)
        text, verdict = rule(attacks, first)(results)
        text = f"judged at {tables.eps_in_words(results, first)}: {text}"
        for eps in others:  # the other attacks have no ε
            beside, _ = rule(LINF, eps)(results)
            text += f". At {tables.eps_in_words(results, eps)}: {beside}"
        return text, verdict

    return judge


def gains(results: Results) -> Finding:
    """The paper gives these sizes for its own ε, so they are judged there."""
    large = []
    for attack, least in (("FGSM", 0.15), ("PGD", 0.1)):
        gain = lead_of(results, "α = 4", "CE", attack, CIFAR_EPS)
        large.append(of_recipes(above(gain, least), gain))
    texts = [
        f"{tables.eps_in_words(results, eps)}: "
        + beats("α = 4", "CE", ("FGSM", "PGD"), eps)(results)[0]
        for eps in sorted(tables.sizes(results), reverse=True)
    ]
    audited = compare(results, "α = 4", "CE", "audit", CIFAR_EPS)[1]
    return "judged at " + ". At ".join(texts), checked(all_of(large), audited)


def mostly_helps(attacks: Sequence[str], eps: float) -> Judge:
    def judge(results: Results) -> Finding:
        found = [
            compare(results, "α = 4", "CE", attack, eps)
            for attack in (*attacks, "audit")
        ]
        *verdicts, audited = [verdict for _, verdict in found]
        seeds = seeds_in_words(lead_of(results, "α = 4", "CE", "clean").seeds)
        text = "; ".join([*(text for text, _ in found), seeds])
        return text, checked(most_of(verdicts), audited)

    return judge


def improves_adversarial_training(results: Results) -> Finding:
    rule = beats("PGD + α = 1", "PGD + CE", (*LINF, "JSMA", "CW"), CIFAR_EPS)
    text, verdict = rule(results)
    return f"judged at {tables.eps_in_words(results, CIFAR_EPS)}: {text}", verdict


def cw_still_wins(results: Results) -> Finding:
    rows = tables.measured(results).query("label == 'PGD + α = 1' and attack == 'CW'")
    if rows["accuracy"].isna().any():
        return "not measured, since a model collapsed", UNDECIDED
    left = as_forecast(results, tables.accuracy_of(rows))
    return f"{left.percent()} on {rows['samples'].iloc[0]} images", below(left, 0.2)


def with_set_up(results: Results, rule: Judge) -> Finding:
    """The finding, with what it is about and, if it is open, what would decide it."""
    text, verdict = rule(results)
    if tables.is_pretrained(results):
        if verdict == UNDECIDED and "not measured" not in text:
            text += f". {forecast.what_would_decide(rule, results)}"
        return f"{text}. {SET_UP}", verdict
    if results.info["scale"] != "paper":
        return f"{text}. So thin a net decides nothing, either way.", UNDECIDED
    return text, verdict


def _claim(text: str, rule: Judge, experiment: str = "cifar10") -> Claim:
    return Claim(text, experiment, partial(with_set_up, rule=rule))


CLAIMS = [
    _claim(
        "CIFAR-10: α = 4 keeps clean accuracy and raises entropy",
        partial(keeps_accuracy, model="α = 4"),
    ),
    _claim(
        "CIFAR-10: α = 4 is best (here, against α = 1)",
        at_both_sizes(partial(beats, "α = 4", "α = 1"), LINF),
    ),
    _claim("CIFAR-10: α = 4 gains about 25 points under FGSM and 20 under PGD", gains),
    _claim(
        "CIFAR-10: α = 4 beats GCE under every attack but CW",
        at_both_sizes(partial(beats, "α = 4", "GCE"), (*LINF, "JSMA")),
    ),
    _claim("…and GCE wins under CW", beats("GCE", "α = 4", ["CW"])),
    _claim(
        "CIFAR-10: the bonus improves adversarial training under every attack",
        improves_adversarial_training,
    ),
    _claim("…though CW still defeats it", cw_still_wins),
    _claim(
        "CIFAR-100: the bonus mostly helps",
        at_both_sizes(mostly_helps, (*LINF, "CW")),
        "cifar100",
    ),
]
