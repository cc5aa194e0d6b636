"""Results that no experiment gave, to drive each rule to each of its verdicts."""

import numpy as np
import pandas as pd

from teachkit.experiments import Results
from teachkit.experiments.papers import wong
from teachkit.text import DEFENCES, KINDS

IMAGES = 1000
RECIPES = {
    "CE": ("ce", 0, False),
    "smoothing": ("smoothing", 1, False),
    "GCE": ("gce", 0, False),
    **{f"α = {alpha}": ("entropy", alpha, False) for alpha in (0.25, 0.5, 1, 2, 4)},
    "PGD + CE": ("ce", 0, True),
    **{f"PGD + α = {alpha}": ("entropy", alpha, True) for alpha in (0.8, 1)},
}
IN_A_BALL = ("FGSM", "BIM", "MIM", "PGD", "audit")
OTHERS = ("JSMA", "sparse", "CW")
# By seed: against the usual 0.3, behind once and ahead twice.
UNSTEADY = (0.2, 0.35, 0.45)


def tables(**columns):
    return Results(
        {"scale": "paper"},
        {name: pd.DataFrame(table) for name, table in columns.items()},
    )


def scored(accuracy, images=IMAGES):
    return {
        "samples": images,
        "accuracy": accuracy,
        "right": ("y" * round(accuracy * images)).ljust(images, "n"),
    }


def models(changes=(), entropy=(), eps=0.3, seeds=3, recipes=RECIPES):
    """Every model has 30% under every attack, but for `changes`: {label: {attack or
    "*": accuracy, or one a seed}}.
    """
    summary = []
    attacked = []
    for label, (loss, alpha, tuned) in recipes.items():
        own = dict(changes).get(label, {})
        for seed in range(seeds):
            names = {
                "label": label,
                "loss": loss,
                "alpha": alpha,
                "pgd_trained": tuned,
                "seed": seed,
            }
            for attack in ("clean", *IN_A_BALL, *OTHERS):
                accuracy = float(
                    np.broadcast_to(own.get(attack, own.get("*", 0.3)), 3)[seed]
                )
                row = names | scored(accuracy)
                if attack == "CW":
                    row["distances"] = [
                        2.0 if right == "y" else 1.0 for right in row["right"]
                    ]
                if attack == "clean":
                    summary.append(
                        row | {"mean_entropy": dict(entropy).get(label, 0.1)}
                    )
                else:
                    attacked.append(
                        row
                        | {
                            "attack": attack,
                            "eps": eps if attack in IN_A_BALL else None,
                        }
                    )
    corrections = {"after": ["entropy", "ce"], "mended": 5, "spoiled": 4}
    return tables(summary=summary, under_attack=attacked, corrections=corrections)


def plane(*at_alpha_1):
    rows = [
        {
            "dataset": dataset,
            "seed": seed,
            "alpha": alpha,
            "accuracy": accuracy if alpha else 0.3,
        }
        for dataset in ("ring", "balanced")
        for seed, accuracy in enumerate(at_alpha_1)
        for alpha in (0.0, 1.0)
    ]
    return tables(plane=rows)


def per_sample(distances):
    return tables(
        per_sample=[
            {"loss": loss, "r": r, "distance": d}
            for loss in ("ce", "entropy")
            for r, d in enumerate(distances)
        ]
    )


def pgd_loss(plain, robust):
    curves = {"clean": plain, "PGD": robust}
    return tables(
        pgd_loss=[
            {"trained_on": n, "step": s, "loss": v}
            for n in curves
            for s, v in enumerate(curves[n])
        ]
    )


def maxima(**changes):
    usual = {
        "trained_on": ["clean", "PGD"],
        "restarts": 10,
        "median": 1.0,
        "highest": 2.0,
        "between": 0.5,
    }
    usual |= {
        "random": 0.01,
        "apart": 5.0,
        "random_apart": 4.0,
        "angle": 72.0,
        "random_angle": 72.0,
    }
    return tables(maxima=usual | changes)


def alignment(first, last):
    rows = {
        "trained_on": ["clean", "PGD"] * 2,
        "eps": [0.1, 0.1, 0.3, 0.3],
        "cosine": [first, first, last, last],
    }
    return tables(alignment=rows | {"against": 0.0})


def capacity(**changes):
    """Each column is for a narrow net and a wide one."""
    usual = {
        "width": [1, 8],
        "clean": 0.9,
        "collapsed": False,
        "fgsm": 0.9,
        "pgd": 0.1,
        "loss": 1.0,
        "transfers": 0.5,
    }
    parts = [
        pd.DataFrame(usual | changes | {"trained_on": name})
        for name in ("FGSM", "PGD", "PGD, no ramp")
    ]
    return tables(capacity=pd.concat(parts))


def transfer(white_box, transferred, images=IMAGES):
    rows = [
        scored(accuracy, images) for accuracy in (white_box, transferred, transferred)
    ]
    return tables(transfer=[row | {"trained_on": "clean", "eps": 0.1} for row in rows])


def first_order(accuracy):
    """PGD finds 30%."""
    found = {"PGD": 0.3, "first-order": accuracy}
    return tables(first_order=[scored(found[key]) | {"attack": key} for key in found])


def in_l2(under_pgd, under_boundary):
    found = {"PGD": under_pgd, "boundary": under_boundary}
    rows = [
        {"eps": eps, "attack": attack} | scored(found[attack])
        for eps in (2, 4)
        for attack in found
    ]
    return tables(by_eps=[row | {"trained_on": "PGD", "norm": "l2"} for row in rows])


def single_step(pgd_on_the_way=(0.5, 0.5), audited=0.3):
    """FGSM finds 90% throughout.

    The audit leaves 30% of the runs from the image, and `audited` of the others.
    """
    rows = []
    for start, end in zip(wong.STARTS, (0.3, audited), strict=True):
        for seed, accuracy in enumerate(np.broadcast_to(end, 3)):
            run = {"start": start, "seed": seed}
            rows += [
                run | {"step": step, "attack": "PGD"} | scored(v)
                for step, v in enumerate(pgd_on_the_way)
            ]
            rows += [
                run | {"step": step, "attack": "FGSM"} | scored(0.9)
                for step in range(len(pgd_on_the_way))
            ]
            rows.append(run | {"step": 1, "attack": "audit"} | scored(float(accuracy)))
    return tables(
        one_step=rows, overfitting=[row for row in rows if row["attack"] != "audit"]
    )


def text(changes=(), clean=(), messages=IMAGES):
    """Every defence has 90% clean and 50% attacked, but for `changes`: {(defence,
    kind): accuracy}, and `clean`.
    """
    attacked = []
    for defence in DEFENCES:
        for kind in ("none", *KINDS, "worst"):
            row = scored(
                dict(changes).get((defence, kind), 0.9 if kind == "none" else 0.5),
                messages,
            )
            row |= {
                "right": 2 * row["right"],
                "ham": messages,
                "spam": messages,
                "ham_share": 0.8,
            }
            attacked.append(
                row
                | {
                    "defence": defence,
                    "kind": kind,
                    "edits": 0 if kind == "none" else 2,
                }
            )
    rows = [
        scored(dict(clean).get(name, 0.9)) | {"defence": name, "always_ham": 0.8}
        for name in DEFENCES
    ]
    return tables(text_attacked=attacked, text_clean=rows)


def sensitivity(*of_gsneutral):
    rows = [
        {
            "run": run,
            "defence": defence,
            "sensitivity": value if defence == "gsneutral" else 0.3,
        }
        for run, value in enumerate(of_gsneutral)
        for defence in ("keep", "neutral", "gsneutral")
    ]
    return tables(sensitivity=rows)
