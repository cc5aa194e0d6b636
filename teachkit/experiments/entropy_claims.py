"""The entropy paper's claims, each with its test. Accuracies are in %."""

import numpy as np
from scipy.stats import spearmanr

from teachkit.experiments import judging
from teachkit.experiments.judging import Claim, Finding, all_of, beats, either, lead, sign, unless_audited
from teachkit.experiments.results import Results
from teachkit.experiments.tables import pooled

LINF = ("FGSM", "BIM", "MIM", "PGD")
ALPHAS = ("α = 0.25", "α = 0.5", "α = 1", "α = 2", "α = 4")


def in_the_plane(results: Results, dataset: str) -> Finding:
    rows = results.tables["plane"]
    accuracy = 100 * rows[rows["dataset"] == dataset].pivot(index="seed", columns="alpha", values="accuracy")
    gain = accuracy[1.0] - accuracy[0.0]
    text = f"{accuracy[1.0].mean():.1f} at α = 1 against {accuracy[0.0].mean():.1f}, by true distance at ε = 0.12"
    return f"{text}; ahead on {(gain > 0).sum()} of {len(gain)} seeds", either(sign(gain.mean(), gain.sem()) > 0)


def pgd_raises_entropy(results: Results) -> Finding:
    before, after = pooled(results).xs("clean", level="attack").loc[["CE", "PGD + CE"], "mean_entropy"]
    return f"from {before:.4f} to {after:.4f}", either(after > 2 * before)


def keeps_accuracy(results: Results, model: str) -> Finding:
    table = pooled(results)
    text, accuracy = lead(table, model, "CE", "clean")
    after, before = table.xs("clean", level="attack").loc[[model, "CE"], "mean_entropy"]
    return f"{text}; entropy {after:.2f} against {before:.2f}", either(accuracy >= 0 and after > 2 * before)


def every_alpha(results: Results) -> Finding:
    table = pooled(results)
    signs = [lead(table, model, "CE", attack)[1] for model in ALPHAS for attack in LINF]
    audited = [lead(table, model, "CE", "audit")[1] for model in ALPHAS]
    text = f"ahead in {signs.count(1)} and behind in {signs.count(-1)} of {len(signs)} pairs of α and L∞ attack"
    return f"{text}; ahead for {audited.count(1)} of 5 under the audit", unless_audited(all_of(signs), min(audited) > 0)


def best_alpha(results: Results) -> Finding:
    table = pooled(results)
    best = {
        attack: table.xs(attack, level="attack").loc[list(ALPHAS), "accuracy"].idxmax() for attack in (*LINF, "JSMA")
    }
    signs = [min(lead(table, "α = 1", other, attack)[1] for other in ALPHAS if other != "α = 1") for attack in best]
    verdict = judging.FAILS if signs.count(-1) >= 3 else judging.HOLDS if signs.count(1) >= 3 else judging.UNDECIDED
    return "highest: " + "; ".join(f"{attack} {model}" for attack, model in best.items()), unless_audited(
        verdict, False
    )


def twofold(results: Results) -> Finding:
    accuracy = pooled(results)["accuracy"]
    ratios = [accuracy["α = 1", attack] / max(accuracy["GCE", attack], 1e-3) for attack in ("FGSM", "BIM")]
    return "{:.1f} times under FGSM, {:.1f} times under BIM".format(*ratios), either(all(1.5 <= r <= 3 for r in ratios))


def cifar_gains(results: Results) -> Finding:
    table, text = pooled(results), beats("α = 4", "CE", ("FGSM", "PGD"))(results)[0]
    gains = [table["accuracy"]["α = 4", attack] - table["accuracy"]["CE", attack] for attack in ("FGSM", "PGD")]
    return text, unless_audited(either(gains[0] > 0.15 and gains[1] > 0.1), lead(table, "α = 4", "CE", "audit")[1] > 0)


def mostly_helps(results: Results) -> Finding:
    table = pooled(results)
    texts, signs = zip(*(lead(table, "α = 4", "CE", attack) for attack in (*LINF, "CW", "audit")), strict=True)
    return "; ".join(texts), unless_audited(either(signs[:-1].count(1) >= 3), signs[-1] > 0)


def cw_still_wins(results: Results) -> Finding:
    row = pooled(results).loc["PGD + α = 1", "CW"]
    return f"{100 * row.accuracy:.1f}% of {row.samples:.0f} images withstand it", either(row.accuracy < 0.2)


def across_models(results: Results) -> Finding:
    table = pooled(results, 0.1)
    entropy = table.xs("clean", level="attack")["mean_entropy"]
    weak, strong = (spearmanr(entropy, table.xs(attack, level="attack")["accuracy"]) for attack in ("PGD", "audit"))
    text = f"rank correlation over {len(entropy)} recipes at ε = 0.1: "
    text += f"{weak[0]:+.2f} under PGD, {strong[0]:+.2f} under the audit"
    found = [test[0] > 0 and test[1] < 0.05 for test in (weak, strong)]
    return text, unless_audited(judging.HOLDS if found[0] else judging.UNDECIDED, found[1])


def within_a_model(results: Results) -> Finding:
    groups = results.tables["per_sample"].groupby("loss")
    tests = {
        name: spearmanr(*groups.get_group(loss)[["r", "distance"]].T.values)
        for loss, name in (("ce", "CE"), ("entropy", "α = 1"))
    }
    text = ", ".join(f"{test[0]:+.2f} for {name}" for name, test in tests.items())
    signs = [int(np.sign(test[0])) * (test[1] < 0.05) for test in tests.values()]
    return f"rank correlation of r with CW's distance: {text}", all_of(signs)


def corrects(results: Results) -> Finding:
    means = results.tables["corrections"].groupby("after")[["mended", "spoiled"]].mean()
    (mended, spoiled), control = means.loc["entropy"], means.loc["ce"]
    text = f"α = 1 mends {mended:.0f} of CE's errors and makes {spoiled:.0f} new ones; "
    text += f"another seed of CE, {control.mended:.0f} and {control.spoiled:.0f}"
    return text, all_of([sign(mended - spoiled, (mended + spoiled) ** 0.5)])


def cheap(results: Results) -> Finding:
    _, entropy, pgd = results.tables["cost"]["ratio"]
    return f"{entropy:.2f} times the time of plain training; PGD-40, {pgd:.0f} times", either(
        entropy < 1.25 and pgd > 5
    )


CLAIMS = [
    Claim(
        "In 2-D, the bonus gives a more robust boundary: with a scarce class",
        "plane",
        lambda r: in_the_plane(r, "ring"),
    ),
    Claim("…and with balanced classes", "plane", lambda r: in_the_plane(r, "balanced")),
    Claim(
        "MNIST: PGD training raises mean entropy (the paper: from 0.0637 to 0.5067)",
        "mnist-adversarial",
        pgd_raises_entropy,
    ),
    Claim(
        "MNIST: α = 1 keeps clean accuracy and raises entropy a great deal",
        "mnist",
        lambda r: keeps_accuracy(r, "α = 1"),
    ),
    Claim("MNIST: every α is more robust than CE", "mnist", every_alpha),
    Claim("MNIST: α = 1 is best under most attacks, though not PGD", "mnist", best_alpha),
    Claim("MNIST: α = 1 beats CE under the four L∞ attacks (ε = 0.3)", "mnist", beats("α = 1", "CE", LINF)),
    Claim("…and under JSMA", "mnist", beats("α = 1", "CE", ["JSMA"])),
    Claim("…and under CW", "mnist", beats("α = 1", "CE", ["CW"])),
    Claim("MNIST: α = 1 beats GCE under the four L∞ attacks", "mnist", beats("α = 1", "GCE", LINF)),
    Claim("…about twofold under FGSM and BIM", "mnist", twofold),
    Claim("MNIST: GCE beats α = 1 under JSMA and CW", "mnist", beats("GCE", "α = 1", ["JSMA", "CW"])),
    Claim(
        "MNIST: the bonus improves adversarial training", "mnist-adversarial", beats("PGD + α = 0.8", "PGD + CE", LINF)
    ),
    Claim("…most of all under JSMA and CW", "mnist-adversarial", beats("PGD + α = 0.8", "PGD + CE", ["JSMA", "CW"])),
    Claim("CIFAR-10: α = 4 keeps clean accuracy and raises entropy", "cifar10", lambda r: keeps_accuracy(r, "α = 4")),
    Claim("CIFAR-10: α = 4 is best (here, against α = 1)", "cifar10", beats("α = 4", "α = 1", LINF)),
    Claim("CIFAR-10: α = 4 gains about 25 points under FGSM and 20 under PGD", "cifar10", cifar_gains),
    Claim("CIFAR-10: α = 4 beats GCE under every attack but CW", "cifar10", beats("α = 4", "GCE", (*LINF, "JSMA"))),
    Claim("…and GCE wins under CW", "cifar10", beats("GCE", "α = 4", ["CW"])),
    Claim(
        "CIFAR-10: the bonus improves adversarial training under every attack",
        "cifar10",
        beats("PGD + α = 1", "PGD + CE", (*LINF, "JSMA", "CW")),
    ),
    Claim("…though CW still defeats it", "cifar10", cw_still_wins),
    Claim("CIFAR-100: the bonus mostly helps", "cifar100", mostly_helps),
    Claim("At similar accuracy, more entropy goes with more robustness", "mnist", across_models),
    Claim("r measures a sample's robustness", "mnist", within_a_model),
    Claim("The balanced boundary corrects some misclassified points", "mnist", corrects),
    Claim("It costs about as much as normal training, and far less than adversarial training", "cost", cheap),
]
OUR_QUESTIONS = [
    Claim("MNIST at ε = 0.1: α = 1 beats CE", "mnist", beats("α = 1", "CE", LINF, 0.1)),
    Claim(
        "MNIST at ε = 0.1: α = 1 beats matched label smoothing", "mnist", beats("α = 1", "smoothing", ["audit"], 0.1)
    ),
]
