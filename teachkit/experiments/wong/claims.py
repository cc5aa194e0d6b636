"""Wong, Rice and Kolter's claims, each with its test. Accuracies are in %."""

from teachkit.experiments.runner.results import Results
from teachkit.experiments.statistics import leads
from teachkit.experiments.statistics.judging import (
    Claim,
    Finding,
    ahead,
    either,
    of_recipes,
)
from teachkit.experiments.wong.measures import STARTS


def random_start_helps(results: Results) -> Finding:
    rows = results.tables["one_step"].query("attack == 'audit'")
    plain, random = (rows[rows["start"] == start] for start in STARTS)
    lead = leads.between(random, plain)
    by_seed = [
        ", ".join(f"{100 * value:.1f}" for value in part["accuracy"].astype(float))
        for part in (random, plain)
    ]
    return (
        f"audited at ε = 0.3, by seed: {by_seed[0]} against {by_seed[1]}; {lead}",
        of_recipes(ahead(lead), lead),
    )


def overfits_catastrophically(results: Results) -> Finding:
    """It must lose 20 points under PGD, and end at a third of FGSM's or less."""
    rows = results.tables["overfitting"]
    texts = []
    counts = []
    for start in STARTS:
        runs = rows[rows["start"] == start].pivot(
            index="step", columns=["attack", "seed"], values="accuracy"
        )
        end = runs.iloc[-1]
        fell = (runs["PGD"].max() - end["PGD"] >= 0.2) & (end["PGD"] <= end["FGSM"] / 3)
        texts.append(f"{fell.sum()} of {len(fell)} runs from {start}")
        counts.append(fell.sum())
    return "starting robust, it happens in " + ", and ".join(texts), either(
        counts[0] > 0
    )


CLAIMS = [
    Claim(
        "FGSM training can lose its robustness to PGD, while FGSM shows nothing",
        "one-step",
        overfits_catastrophically,
    ),
    Claim(
        "With a random start, FGSM training gives a more robust model",
        "one-step",
        random_start_helps,
    ),
]
