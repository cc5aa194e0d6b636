"""The entropy paper's claims in the plane and on MNIST, each with its rule."""

from functools import partial

import scipy

from teachkit.experiments import statistics
from teachkit.experiments.papers.claims import (
    LINF,
    Claim,
    Finding,
    beats,
    both,
    difference,
    judged,
)
from teachkit.experiments.runner.results import Results
from teachkit.experiments.statistics import (
    above,
    all_of,
    below,
    checked,
    either,
    most_of,
    of_recipes,
)
from teachkit.experiments.tables import pooled

ALPHAS = ("α = 0.25", "α = 0.5", "α = 1", "α = 2", "α = 4")


def balances_the_boundary(results: Results) -> Finding:
    """The paper's example has a scarce inner class. Equal classes are our addition."""
    accuracy = results.tables["plane"].pivot(
        index=["dataset", "seed"], columns="alpha", values="accuracy"
    )
    gains = accuracy[1.0] - accuracy[0.0]
    scarce, equal = (statistics.over_seeds(gains[key]) for key in ("ring", "balanced"))
    return (
        f"α = 1 minus CE at ε = 0.12, {scarce.seeds} seeds: {scarce} when the inner "
        f"class is scarce, but {equal} when the classes are equal in size",
        judged(scarce, "exact"),
    )


def raises_entropy(results: Results, model: str) -> Finding:
    entropy = pooled(results).xs("clean", level="attack")["mean_entropy"]
    text = f"Mean entropy rises from {entropy['CE']:.2f} to {entropy[model]:.2f}"
    return text, either(entropy[model] > 2 * entropy["CE"])


def keeps_accuracy(results: Results, model: str) -> Finding:
    """The loss of accuracy must be shown to be small, and not merely not found."""
    found = difference(results, model, "CE", "clean")
    verdict = of_recipes(above(found, -statistics.CLEAN_MARGIN), found)
    return f"Clean accuracy changes by {found}", verdict


def every_alpha(results: Results) -> Finding:
    def verdicts(*attacks: str) -> list[str]:
        pairs = [(model, attack) for model in ALPHAS for attack in attacks]
        return [judged(difference(results, m, "CE", a), a) for m, a in pairs]

    found = verdicts(*LINF)
    text = (
        f"Of {len(found)} comparisons with CE (each α under each L∞ attack), "
        f"{found.count(statistics.HOLDS)} show a gain, "
        f"{found.count(statistics.NO_DIFFERENCE)} no difference and "
        f"{found.count(statistics.FAILS)} a loss; the rest are undecided"
    )
    return text, checked(all_of(found), all_of(verdicts("audit")))


def best_alpha(results: Results) -> Finding:
    def is_best(attack: str) -> str:
        others = [other for other in ALPHAS if other != "α = 1"]
        found = [difference(results, "α = 1", other, attack) for other in others]
        return all_of([judged(each, attack) for each in found])

    attacks = (*LINF, "JSMA")
    best = pooled(results)["accuracy"].unstack().loc[list(ALPHAS)].fillna(0).idxmax()
    wins = (best[list(attacks)] == "α = 1").sum()
    text = f"α = 1 has the highest accuracy under {wins} of {len(attacks)} attacks"
    return text, checked(most_of([is_best(each) for each in attacks]), is_best("audit"))


def twofold(results: Results) -> Finding:
    """1.5 to 3 times GCE's accuracy is a difference of half to twice that accuracy."""
    accuracy = pooled(results)["accuracy"]
    texts = []
    verdicts = []
    for attack in ("FGSM", "BIM"):
        found = difference(results, "α = 1", "GCE", attack)
        base = accuracy["GCE", attack]
        texts.append(f"{base + found.value:.1%} against {base:.1%} under {attack}")
        verdicts.append(of_recipes(above(found, base / 2), found))
        verdicts.append(of_recipes(below(found, 2 * base), found))
    return "That is " + ", and ".join(texts), all_of(verdicts)


def across_models(results: Results) -> Finding:
    table = pooled(results, 0.1).unstack()
    entropy = table["mean_entropy", "clean"]
    weak, strong = (
        scipy.stats.spearmanr(entropy, table["accuracy", a]) for a in ("PGD", "audit")
    )
    return (
        f"Over {len(entropy)} recipes at ε = 0.1, the rank correlation is "
        f"{weak[0]:+.2f} under PGD and {strong[0]:+.2f} under the audit",
        checked(_positive(*weak), _positive(*strong)),
    )


def within_a_model(results: Results) -> Finding:
    rows = results.tables["per_sample"].set_index("loss")[["r", "distance"]]
    plain, bonus = (scipy.stats.spearmanr(rows.loc[loss]) for loss in ("ce", "entropy"))
    figures = f"{plain[0]:+.2f} for CE and {bonus[0]:+.2f} for α = 1".replace("-", "−")
    return (
        f"The rank correlation of r with CW's distance is {figures}",
        all_of([_positive(*plain), _positive(*bonus)]),
    )


def _positive(correlation: float, p_value: float) -> str:
    return either(correlation > 0) if p_value < 0.05 else statistics.UNDECIDED


def corrects(results: Results) -> Finding:
    """Any other seed corrects some points too, so the net gain is what counts."""
    means = results.tables["corrections"].groupby("after")[["mended", "spoiled"]].mean()
    bonus = means.loc["entropy"]
    control = means.loc["ce"]
    return (
        f"α = 1 corrects {bonus.mended:.0f} of CE's errors and makes "
        f"{bonus.spoiled:.0f} new ones. Another seed of CE corrects "
        f"{control.mended:.0f} and makes {control.spoiled:.0f}",
        judged(difference(results, "α = 1", "CE", "clean"), "clean"),
    )


def cheap(results: Results) -> Finding:
    _, entropy, pgd = results.tables["cost"]["ratio"]
    text = f"It takes {entropy:.2f} times as long, and PGD-40 takes {pgd:.0f} times"
    return text, either(entropy < 1.25 and pgd > 5)


CLAIMS = [
    Claim(
        "In two dimensions, the entropy loss gives a more robust boundary",
        "plane",
        balances_the_boundary,
    ),
    Claim(
        "MNIST: PGD training raises mean entropy (from 0.06 to 0.51)",
        "mnist-adversarial",
        partial(raises_entropy, model="PGD + CE"),
    ),
    Claim(
        "MNIST: α = 1 keeps clean accuracy and raises entropy a great deal",
        "mnist",
        both(*(partial(f, model="α = 1") for f in (keeps_accuracy, raises_entropy))),
    ),
    Claim(
        "MNIST: every α is more robust than CE, and α = 1 is best under most attacks",
        "mnist",
        both(every_alpha, best_alpha),
    ),
    Claim(
        "MNIST: α = 1 beats CE under the four L∞ attacks (ε = 0.3) and under JSMA",
        "mnist",
        beats("α = 1", "CE", (*LINF, "JSMA")),
    ),
    Claim("MNIST: α = 1 beats CE under CW", "mnist", beats("α = 1", "CE", ["CW"])),
    Claim(
        "MNIST: α = 1 beats GCE under the L∞ attacks, about twofold under FGSM and BIM",
        "mnist",
        both(beats("α = 1", "GCE", LINF), twofold),
    ),
    Claim(
        "MNIST: GCE beats α = 1 under JSMA and CW",
        "mnist",
        beats("GCE", "α = 1", ["JSMA", "CW"]),
    ),
    Claim(
        "MNIST: the entropy loss improves adversarial training, most under JSMA and CW",
        "mnist-adversarial",
        beats("PGD + α = 0.8", "PGD + CE", (*LINF, "JSMA", "CW")),
    ),
    Claim(
        "At similar accuracy, more entropy goes with more robustness",
        "mnist",
        across_models,
    ),
    Claim("The score r measures a sample's robustness", "mnist", within_a_model),
    Claim("The balanced boundary corrects misclassified points", "mnist", corrects),
    Claim(
        "It costs about as much as normal training, and far less than PGD training",
        "cost",
        cheap,
    ),
]
