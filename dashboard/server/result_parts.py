"""The words and frames of Results, for the dashboard and the static site."""

import math
from typing import Any

import pandas as pd

from teachkit import experiments
from teachkit.experiments.statistics import tables

RESULTS = (
    "**Drag α**, and watch the entropy rise. Does the accuracy follow, under the "
    "paper's attacks? And under the audit? Then set ε to 0.1, or show the answer."
)
QUESTION = (
    "**Does being less sure make a classifier harder to fool?** Each loss "
    "against cross-entropy, on the same seeds and the same MNIST digits, with "
    "LeNet-5. A lead counts only where the whole band is above 0."
)
LEADS = (
    "Accuracies are in %, and upper bounds on robustness. Leads are in points, with "
    "95% intervals."
)
PROOF = (
    "**By proof.** A 784-24-10 net is small enough for its *true* robust accuracy "
    "to be computed, image by image."
)
COLOUR = (
    "**Can you tell the attacked images from the originals?** These are the first "
    "in our test set, from CIFAR-10 (Krizhevsky, 2009). A change of 1/255 is the "
    "smallest that a picture's file can hold."
)
UNDER_COLOUR = (
    "**Does the bonus help here?** Compare α = 4 with CE, attack by attack. The bars "
    "are means over the seeds, and the audit's are of fewer images than the others; "
    "“Tables: cifar10-pretrained” has the samples and the intervals."
)
VERDICTS = (
    "Each claim, beside what we measured. Accuracies are in %; a signed figure "
    "is a lead in points, with its 95% interval. Notice which ones the audit "
    f"takes back. On MNIST, {tables.BIM_NOTE}"
)


def under_results(eps: float, samples: int) -> str:
    return (
        f"LeNet-5 with the paper's recipe, seed 0. Attacks: L∞, ε = {eps:g}, {samples} "
        f"test digits. {tables.BIM_NOTE} Seeds differ, so one pair of models settles "
        "nothing: the answer has ten."
    )


def result_frames(results: experiments.Results, eps: float) -> dict[str, Any]:
    """For browser/results.js: the MNIST models of seed 0, by α."""
    attacks = ["clean", "FGSM", "BIM", "MIM", "PGD", "audit"]
    table = results.tables["under_attack"]
    accuracy = pd.concat(
        [results.tables["summary"].assign(attack="clean"), table[table["eps"] == eps]]
    )
    accuracy = accuracy.set_index(["model", "attack"])["accuracy"]
    models = (
        results.tables["entropy_histogram"]
        .query("loss in ('ce', 'entropy')")
        .groupby("alpha")
    )
    frames = [
        {
            "entropy": bins["share"].tolist(),
            "accuracy": accuracy[bins["model"].iloc[0]].to_dict(),
        }
        for _, bins in models
    ]
    names = {attack: tables.shown_name(results, attack, eps) for attack in attacks}
    return {
        "alphas": list(models.groups),
        "attacks": names,
        "frames": frames,
        "maxEntropy": math.log(10),
    }
