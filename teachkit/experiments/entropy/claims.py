"""The entropy paper's claims, each with its test. `cifar_claims` has those on CIFAR.

A lead is in points, with its 95% interval.
"""

from functools import partial

from scipy.stats import spearmanr

from teachkit.experiments.runner.results import Results
from teachkit.experiments.statistics import intervals, judging
from teachkit.experiments.statistics.judging import (
    Claim,
    Finding,
    above,
    ahead,
    all_of,
    beats,
    below,
    checked,
    compare,
    either,
    lead_of,
    most_of,
    of_recipes,
    seeds_in_words,
)
from teachkit.experiments.statistics.tables import pooled

LINF = ("FGSM", "BIM", "MIM", "PGD")
ALPHAS = ("α = 0.25", "α = 0.5", "α = 1", "α = 2", "α = 4")
QUESTION_SIZES = (0.05, 0.1, 0.15, 0.2)


def in_the_plane(results: Results, dataset: str) -> Finding:
    rows = results.tables["plane"]
    accuracy = rows[rows["dataset"] == dataset].pivot(
        index="seed", columns="alpha", values="accuracy"
    )
    gain = intervals.over_seeds(accuracy[1.0] - accuracy[0.0])
    text = (
        f"{100 * accuracy[1.0].mean():.1f} at α = 1 against "
        f"{100 * accuracy[0.0].mean():.1f}"
    )
    return (
        f"{text}, by true distance at ε = 0.12: {gain}; {seeds_in_words(gain.seeds)}",
        of_recipes(ahead(gain), gain),
    )


def pgd_raises_entropy(results: Results) -> Finding:
    before, after = (
        pooled(results)
        .xs("clean", level="attack")
        .loc[["CE", "PGD + CE"], "mean_entropy"]
    )
    return f"from {before:.4f} to {after:.4f}", either(after > 2 * before)


def keeps_accuracy(results: Results, model: str) -> Finding:
    """The loss of accuracy must be shown to be small, and not merely not found."""
    lead = lead_of(results, model, "CE", "clean")
    after, before = (
        pooled(results).xs("clean", level="attack").loc[[model, "CE"], "mean_entropy"]
    )
    kept = of_recipes(above(lead, -judging.CLEAN_MARGIN), lead)
    return f"clean {lead}; entropy {after:.2f} against {before:.2f}", all_of(
        [kept, either(after > 2 * before)]
    )


def every_alpha(results: Results) -> Finding:
    found = [
        compare(results, model, "CE", attack)[1] for model in ALPHAS for attack in LINF
    ]
    audited = [compare(results, model, "CE", "audit")[1] for model in ALPHAS]
    text = (
        f"of {len(found)} pairs of α and L∞ attack, {_tally(found)}; under the audit, "
        f"{_tally(audited)}"
    )
    return text, checked(all_of(found), all_of(audited))


def best_alpha(results: Results) -> Finding:
    def is_best(attack: str) -> str:
        return all_of(
            [
                compare(results, "α = 1", other, attack)[1]
                for other in ALPHAS
                if other != "α = 1"
            ]
        )

    attacks = (*LINF, "JSMA")
    accuracy = pooled(results)["accuracy"].unstack().loc[list(ALPHAS)]
    text = "highest: " + "; ".join(
        f"{attack} {accuracy[attack].fillna(0).idxmax()}" for attack in attacks
    )
    return text, checked(
        most_of([is_best(attack) for attack in attacks]), is_best("audit")
    )


def twofold(results: Results) -> Finding:
    """1.5 to 3 times GCE's accuracy is a lead of half to twice that accuracy."""
    accuracy = pooled(results)["accuracy"]
    texts = []
    verdicts = []
    for attack in ("FGSM", "BIM"):
        lead = lead_of(results, "α = 1", "GCE", attack)
        base = accuracy["GCE", attack]
        texts.append(
            f"{attack} {100 * accuracy['α = 1', attack]:.1f} against {100 * base:.1f}"
        )
        verdicts += [
            of_recipes(above(lead, base / 2), lead),
            of_recipes(below(lead, 2 * base), lead),
        ]
    return "; ".join(texts), all_of(verdicts)


def across_models(results: Results) -> Finding:
    table = pooled(results, 0.1)
    entropy = table.xs("clean", level="attack")["mean_entropy"]
    weak, strong = (
        spearmanr(entropy, table.xs(attack, level="attack")["accuracy"])
        for attack in ("PGD", "audit")
    )
    text = f"rank correlation over {len(entropy)} recipes at ε = 0.1: "
    text += f"{weak[0]:+.2f} under PGD, {strong[0]:+.2f} under the audit"
    return text, checked(_positive(*weak), _positive(*strong))


def within_a_model(results: Results) -> Finding:
    groups = results.tables["per_sample"].groupby("loss")
    tests = {
        name: spearmanr(*groups.get_group(loss)[["r", "distance"]].T.values)
        for loss, name in (("ce", "CE"), ("entropy", "α = 1"))
    }
    text = ", ".join(f"{test[0]:+.2f} for {name}" for name, test in tests.items())
    return f"rank correlation of r with CW's distance: {text}", all_of(
        [_positive(*test) for test in tests.values()]
    )


def corrects(results: Results) -> Finding:
    """Any other seed corrects some points too, so the net gain is what counts."""
    means = results.tables["corrections"].groupby("after")[["mended", "spoiled"]].mean()
    (mended, spoiled) = means.loc["entropy"]
    control = means.loc["ce"]
    lead, verdict = compare(results, "α = 1", "CE", "clean")
    text = f"α = 1 mends {mended:.0f} of CE's errors and makes {spoiled:.0f} new ones; "
    return (
        text
        + f"another seed of CE, {control.mended:.0f} and {control.spoiled:.0f}; {lead}",
        verdict,
    )


def cheap(results: Results) -> Finding:
    _, entropy, pgd = results.tables["cost"]["ratio"]
    text = f"{entropy:.2f} times the time of plain training; PGD-40, {pgd:.0f} times"
    return text, either(entropy < 1.25 and pgd > 5)


def _positive(correlation: float, p_value: float) -> str:
    return either(correlation > 0) if p_value < 0.05 else judging.UNDECIDED


def _tally(verdicts: list[str]) -> str:
    words = {
        judging.HOLDS: "ahead",
        judging.NO_DIFFERENCE: "level",
        judging.FAILS: "behind",
        judging.UNDECIDED: "open",
    }
    return ", ".join(
        f"{verdicts.count(verdict)} {word}"
        for verdict, word in words.items()
        if verdict in verdicts
    )


_mnist = partial(Claim, experiment="mnist")
_tuned = partial(Claim, experiment="mnist-adversarial")
_plane = partial(Claim, experiment="plane")
CLAIMS = [
    _plane(
        "In 2-D, the bonus gives a more robust boundary: with a scarce class",
        judge=partial(in_the_plane, dataset="ring"),
    ),
    _plane(
        "…and with balanced classes", judge=partial(in_the_plane, dataset="balanced")
    ),
    _tuned(
        "MNIST: PGD training raises mean entropy (the paper: from 0.0637 to 0.5067)",
        judge=pgd_raises_entropy,
    ),
    _mnist(
        "MNIST: α = 1 keeps clean accuracy and raises entropy a great deal",
        judge=partial(keeps_accuracy, model="α = 1"),
    ),
    _mnist("MNIST: every α is more robust than CE", judge=every_alpha),
    _mnist("MNIST: α = 1 is best under most attacks, though not PGD", judge=best_alpha),
    _mnist(
        "MNIST: α = 1 beats CE under the four L∞ attacks (ε = 0.3)",
        judge=beats("α = 1", "CE", LINF),
    ),
    _mnist("…and under JSMA", judge=beats("α = 1", "CE", ["JSMA"])),
    _mnist("…and under CW", judge=beats("α = 1", "CE", ["CW"])),
    _mnist(
        "MNIST: α = 1 beats GCE under the four L∞ attacks",
        judge=beats("α = 1", "GCE", LINF),
    ),
    _mnist("…about twofold under FGSM and BIM", judge=twofold),
    _mnist(
        "MNIST: GCE beats α = 1 under JSMA and CW",
        judge=beats("GCE", "α = 1", ["JSMA", "CW"]),
    ),
    _tuned(
        "MNIST: the bonus improves adversarial training",
        judge=beats("PGD + α = 0.8", "PGD + CE", LINF),
    ),
    _tuned(
        "…most of all under JSMA and CW",
        judge=beats("PGD + α = 0.8", "PGD + CE", ["JSMA", "CW"]),
    ),
]
GENERAL_CLAIMS = [
    _mnist(
        "At similar accuracy, more entropy goes with more robustness",
        judge=across_models,
    ),
    _mnist("r measures a sample's robustness", judge=within_a_model),
    _mnist("The balanced boundary corrects some misclassified points", judge=corrects),
    Claim(
        "It costs about as much as normal training, and far less than adversarial "
        "training",
        "cost",
        cheap,
    ),
]
OUR_QUESTIONS = [
    *(
        Claim(
            f"MNIST at ε = {eps}: {model} beats CE",
            "question",
            beats(model, "CE", ["audit"], eps),
        )
        for model in ("α = 1", "smoothing", "GCE")
        for eps in QUESTION_SIZES
    ),
    Claim(
        "MNIST at ε = 0.1: α = 1 beats matched label smoothing",
        "question",
        beats("α = 1", "smoothing", ["audit"], 0.1),
    ),
]
