"""Results, one row a model, with the seeds pooled."""

import numpy as np
import pandas as pd
import torch

from teachkit.audit import AuditReport, Stage
from teachkit.experiments.runner.results import Results
from teachkit.experiments.statistics import intervals
from teachkit.experiments.statistics.intervals import Interval

ATTACKS = ("FGSM", "BIM", "MIM", "PGD", "audit", "JSMA", "sparse", "CW")
PROOFS = ("exact", "interval")  # tables list them as they do attacks
ATTACK_NAMES = {
    "audit": "the audit",
    "sparse": "the L0 search",
    "exact": "the exact method",
    "first-order": "the audit's gradient attacks",
}
BIM_NOTE = (
    "BIM's ten steps of 0.01 reach only 0.1, so its figure is the same at any larger ε."
)
PRETRAINED_NOTE = "fine-tuned from a ResNet-18 pretrained on ImageNet"
# The columns that are too long to read.
BY_IMAGE = ["right", "distances", "outline", "original", "attacked"]


def labelled(table: pd.DataFrame) -> pd.DataFrame:
    """With a `label` such as "CE" or "α = 1", which a recipe's seeds share."""
    if "label" in table:
        return table
    names = {"ce": "CE", "gce": "GCE", "smoothing": "smoothing"}
    rows = zip(table["loss"], table["alpha"], table["pgd_trained"], strict=True)
    return table.assign(
        label=[
            "PGD + " * tuned + names.get(loss, f"α = {alpha:g}")
            for loss, alpha, tuned in rows
        ]
    )


def sizes(results: Results) -> list[float]:
    """Each ε at which the models were attacked."""
    attacked = results.tables.get("under_attack")
    return [] if attacked is None else attacked["eps"].dropna().unique().tolist()


def eps_in_words(results: Results, eps: float) -> str:
    """On CIFAR it is counted in a pixel's 255 steps, as is the custom."""
    in_steps = results.info.get("name", "").startswith("cifar")
    return f"ε = {255 * eps:.3g}/255" if in_steps else f"ε = {eps:.3g}"


def is_pretrained(results: Results) -> bool:
    """A quick run downloads nothing, and so starts from scratch."""
    is_named_so = results.info.get("name", "").endswith("-pretrained")
    return is_named_so and results.info["scale"] != "quick"


def threat(results: Results, eps: float) -> str:
    """For a caption. A net that did not start from scratch says so."""
    start = f"; {PRETRAINED_NOTE}" if is_pretrained(results) else ""
    return f"L∞, {eps_in_words(results, eps)}{start}"


def measured(results: Results, eps: float | None = None) -> pd.DataFrame:
    """A row for each model and attack, at that ε or else the first.

    "clean" counts as an attack.
    """
    attacked = results.tables["under_attack"]
    eps = attacked["eps"].iloc[0] if eps is None else eps
    chosen = attacked[
        attacked["eps"].isna()
        | np.isclose(attacked["eps"].astype(float), eps, rtol=1e-3)
    ]
    if chosen["eps"].isna().all():
        raise ValueError(
            f"these results have no ε = {eps}: choose from {sizes(results)}"
        )
    return labelled(
        pd.concat([results.tables["summary"].assign(attack="clean"), chosen])
    )


def attacked_at(results: Results, eps: float | None = None) -> list[str]:
    """The recipes that were attacked at that ε. Some experiments leave out a few."""
    return measured(results, eps).dropna(subset="eps")["label"].unique().tolist()


def accuracy_of(rows: pd.DataFrame) -> Interval:
    """Over a row for each seed."""
    return intervals.accuracy(rows["accuracy"], int(rows["samples"].iloc[0]))


def pooled(results: Results, eps: float | None = None) -> pd.DataFrame:
    """By (label, attack): the mean over seeds, with its 95% `low` and `high`.

    `error` is the mean's standard error. To compare two rows, use `lead`: they met the
    same images and seeds. The L0 attacks and CW have no ε, and also get a median
    distance.
    """
    columns = [
        "samples",
        "accuracy",
        "median_distance",
        "distance_error",
        "mean_entropy",
    ]
    rows = (
        measured(results, eps)
        .set_index(["label", "attack"])
        .reindex(columns=columns)
        .astype(float)
    )
    groups = rows.groupby(level=[0, 1], sort=False)
    table = groups.mean().assign(seeds=groups.size())
    between = groups.var().fillna(0).div(groups.size(), axis=0)
    # So that 0% has an error too.
    share = (table["accuracy"] * table["samples"] + 2) / (table["samples"] + 4)
    table["error"] = np.sqrt(
        share * (1 - share) / table["samples"] + between["accuracy"]
    )
    # The median of one distance has no spread, and so no known error.
    table["distance_error"] = np.sqrt(
        table["distance_error"].replace(0, np.nan) ** 2 + between["median_distance"]
    )
    found = {key: accuracy_of(part) for key, part in groups}
    table[["low", "high"]] = [(found[key].low, found[key].high) for key in table.index]
    return table


def accuracy_table(results: Results, eps: float | None = None) -> pd.DataFrame:
    """For reading: accuracy in %, with its 95% interval.

    The headings give the number of images.
    """
    table = pooled(results, eps)
    columns = {}
    clean = table.xs("clean", level="attack")
    columns["seeds"] = clean["seeds"]
    columns["entropy"] = clean["mean_entropy"].map("{:.2f}".format)
    for attack in [
        each
        for each in ("clean", *ATTACKS, *PROOFS)
        if each in table.index.get_level_values("attack")
    ]:
        rows = table.xs(attack, level="attack")
        cells = [
            Interval(row.accuracy, row.low, row.high).percent()
            for row in rows.itertuples()
        ]
        heading = f"{shown_name(results, attack, eps)} ({rows['samples'].iloc[0]:,.0f})"
        columns[heading] = pd.Series(cells, rows.index).mask(
            rows["low"].isna(), "collapsed"
        )
        if attack == "CW":
            distance = rows["median_distance"]
            columns["CW's median L2"] = distance.map("{:.2f}".format).mask(
                distance.isna(), "not found"
            )
    return pd.DataFrame(columns).loc[attacked_at(results, eps)].rename_axis("model")


def shown_name(results: Results, attack: str, eps: float | None = None) -> str:
    """Where BIM's steps end short of ε, its name says how far they go."""
    eps = sizes(results)[0] if eps is None else eps
    if (
        attack == "BIM"
        and results.info.get("name", "").startswith("mnist")
        and eps > 0.1
    ):
        return "BIM, reaches 0.1"
    return {"sparse": "L0 search", "interval": "proved"}.get(attack, attack)


def stored_audit(
    results: Results, model: str, eps: float, samples: int
) -> AuditReport | None:
    """That L∞ audit from the "audit-stages" results, if they have it.

    It holds no per-sample tensors.
    """
    table = results.tables["audit_stages"]
    rows = table[
        (table["model"] == model)
        & (table["eps"] == eps)
        & (table["samples"] == samples)
    ]
    stages = [
        Stage(row.name, row.standing, row.samples, row.seconds)
        for row in rows.itertuples()
    ]
    if not stages:
        return None
    return AuditReport(
        torch.empty(0),
        torch.empty(0),
        stages,
        rows["signs"].iloc[0].split(),
        eps,
        "linf",
        seed=0,
    )
