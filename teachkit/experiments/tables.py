"""Results, one row a model, with the seeds pooled."""

import numpy as np
import pandas as pd
import torch

from teachkit.audit import AuditReport, Stage
from teachkit.experiments.results import Results
from teachkit.text import DEFENCES

ATTACKS = ("FGSM", "BIM", "MIM", "PGD", "JSMA", "CW", "audit")


def labelled(table: pd.DataFrame) -> pd.DataFrame:
    """With a `label` such as "CE", "α = 1" or "PGD + α = 0.8", which the seeds of one recipe share."""
    names = {"ce": "CE", "gce": "GCE", "smoothing": "smoothing"}
    rows = zip(table["loss"], table["alpha"], table["pgd_trained"], strict=True)
    return table.assign(label=["PGD + " * tuned + names.get(loss, f"α = {alpha:g}") for loss, alpha, tuned in rows])


def pooled(results: Results, eps: float | None = None) -> pd.DataFrame:
    """By (label, attack), at that ε or else the first: the mean over seeds, and its standard error.

    The error adds the spread between seeds, where there are several, to the luck of the draw of images.
    "clean" counts as an attack. CW and JSMA have no ε, and also get a median distance.
    """
    attacked = results.tables["under_attack"]
    eps = attacked["eps"].iloc[0] if eps is None else eps
    chosen = attacked[attacked["eps"].isna() | np.isclose(attacked["eps"].astype(float), eps, rtol=1e-3)]
    if chosen["eps"].isna().all():
        raise ValueError(f"these results have no ε = {eps}: choose from {attacked['eps'].dropna().unique().tolist()}")
    rows = labelled(pd.concat([results.tables["summary"].assign(attack="clean"), chosen]))
    measured = ["samples", "accuracy", "median_distance", "distance_error", "mean_entropy"]
    groups = (
        rows.set_index(["label", "attack"]).reindex(columns=measured).astype(float).groupby(level=[0, 1], sort=False)
    )
    table, between = groups.mean().assign(seeds=groups.size()), groups.var().fillna(0).div(groups.size(), axis=0)
    share = (table["accuracy"] * table["samples"] + 2) / (table["samples"] + 4)  # so that 0% has an error too
    table["error"] = np.sqrt(share * (1 - share) / table["samples"] + between["accuracy"])
    # The median of one distance has no spread, and so no known error.
    table["distance_error"] = np.sqrt(table["distance_error"].replace(0, np.nan) ** 2 + between["median_distance"])
    return table


def accuracy_table(results: Results, eps: float | None = None) -> pd.DataFrame:
    """For reading: accuracy in %, ± two standard errors. The headings give the number of images."""
    table, columns = pooled(results, eps), {}
    clean = table.xs("clean", level="attack")
    columns["seeds"], columns["entropy"] = clean["seeds"], clean["mean_entropy"].map("{:.2f}".format)
    for attack in ("clean", *ATTACKS):
        if attack in table.index.get_level_values("attack"):
            rows = table.xs(attack, level="attack")
            cells = [_cell(100 * row.accuracy, 100 * row.error, 1, "collapsed") for row in rows.itertuples()]
            columns[f"{attack} ({rows['samples'].iloc[0]:,.0f})"] = pd.Series(cells, rows.index)
    rows = table.xs("CW", level="attack")
    cells = [_cell(row.median_distance, row.distance_error, 2, "not found") for row in rows.itertuples()]
    return pd.DataFrame(columns | {"CW's median L2": pd.Series(cells, rows.index)}).rename_axis("model")


def text_table(results: Results, edits: int = 2) -> pd.DataFrame:
    """For reading: each text defence's accuracy in %, ± two standard errors, under up to so many edits."""
    if edits not in (1, 2):
        raise ValueError(f"the results are for 1 and 2 edits, not {edits}")
    clean, rows = results.tables["text_clean"].set_index("defence"), results.tables["text_attacked"]
    rows = rows[rows["edits"] == edits].set_index("defence")
    worst, share = rows[rows["kind"] == "worst"], clean["always_ham"].iloc[0]

    def percent(shares: pd.Series, always_ham: float) -> pd.Series:
        return (100 * pd.concat([shares, pd.Series({"ham": always_ham})])).map("{:.1f}".format)

    table = pd.DataFrame({"clean": percent(clean["accuracy"], share)})
    table["clean: spam recall"] = percent(clean["spam_recall"], 0)
    for kind, part in rows.groupby("kind", sort=False):
        table[kind] = percent(part["accuracy"], share) + (200 * part["error"]).map(" ±{:.1f}".format).reindex(
            table.index, fill_value=""
        )
    table["worst: balanced"] = percent(worst["balanced_accuracy"], 0.5)
    table["worst: spam recall"] = percent(worst["spam_recall"], 0)
    return table.rename(index=DEFENCES | {"ham": 'always "ham"'}).rename_axis("defence")


def stored_audit(results: Results, model: str, eps: float, samples: int) -> AuditReport | None:
    """That L∞ audit from the "audit-stages" results, if they have it. It holds no per-sample tensors."""
    table = results.tables["audit_stages"]
    rows = table[(table["model"] == model) & (table["eps"] == eps) & (table["samples"] == samples)]
    stages = [Stage(row.name, row.standing, row.samples, row.seconds) for row in rows.itertuples()]
    if not stages:
        return None
    return AuditReport(torch.empty(0), torch.empty(0), stages, rows["signs"].iloc[0].split(), eps, "linf", seed=0)


def _cell(value: float, error: float, decimals: int, missing: str) -> str:
    if np.isnan(value):
        return missing
    return f"{value:.{decimals}f}" + ("" if np.isnan(error) else f" ±{2 * error:.{decimals}f}")
