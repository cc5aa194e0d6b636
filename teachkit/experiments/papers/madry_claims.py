"""The claims of Madry et al., each with its rule."""

from functools import partial

import pandas as pd

from teachkit.experiments import tables
from teachkit.experiments.papers.claims import Claim, Finding, both
from teachkit.experiments.runner.results import Results
from teachkit.experiments.statistics import (
    FAILS,
    HOLDS,
    MARGIN,
    NO_DIFFERENCE,
    UNDECIDED,
    above,
    all_of,
    better,
    checked,
    either,
)


def levels_off(results: Results) -> Finding:
    curves = results.tables["pgd_loss"].pivot_table("loss", "step", "trained_on")
    end = curves.iloc[-1]
    late = ((end - curves.iloc[len(curves) * 3 // 4]) / (end - curves.iloc[0])).max()
    return (
        f"The final loss is {end['clean']:.3g} for the plain model and "
        f"{end['PGD']:.3g} for the robust one. The last quarter of the steps adds at "
        f"most {late:.0%}",
        either(late < 0.1 and end["PGD"] < end["clean"] / 5),
    )


def training_loss_falls(results: Results) -> Finding:
    loss = results.tables["training_loss"].query("eps_share == 1")["loss"]
    first = loss.head(len(loss) // 4).mean()
    last = loss.tail(len(loss) // 4).mean()
    text = (
        f"It is {first:.2f} in the first quarter at full ε, and {last:.2f} in the last"
    )
    return text, either(last < first)


def concentrated(results: Results) -> Finding:
    rows = results.tables["maxima"]
    ratio = (rows["highest"] / rows["median"]).max()
    restarts = rows["restarts"].iloc[0]
    text = f"The highest of {restarts} restarts is at most {ratio:.1f} times the median"
    return text, either(ratio < 3)


def far_apart(results: Results) -> Finding:
    """Black pixels can only brighten, so even random points miss a right angle.

    The maxima must reach 75/90 of the random points' angle, and half their distance.
    """
    row = results.tables["maxima"].median(numeric_only=True)
    return (
        f"They are {row.apart:.1f} apart in L2 and at {row.angle:.0f}°. Random points "
        f"are {row.random_apart:.1f} apart and at {row.random_angle:.0f}°",
        either(
            row.apart > row.random_apart / 2 and row.angle > 75 / 90 * row.random_angle
        ),
    )


def dips(results: Results) -> Finding:
    rows = results.tables["maxima"]
    dip = (rows["between"] / rows["median"]).median()
    ratios = rows["between"] / rows["random"].clip(lower=1e-30)
    times = ratios.groupby(rows["trained_on"]).median().min()
    return (
        f"Between two maxima it is {dip:.2f} of their loss, and at least {times:,.0f} "
        "times a random point's",
        either(dip < 1 and times > 5),
    )


def leaves_the_gradient(results: Results) -> Finding:
    rows = results.tables["alignment"]
    cosine = rows.pivot_table("cosine", "eps", "trained_on")
    first = cosine.iloc[0]
    last = cosine.iloc[-1]
    return (
        f"From ε = {first.name} to {last.name}, the cosine goes from {first.clean:.2f} "
        f"to {last.clean:.2f} for the plain model, and from {first.PGD:.2f} to "
        f"{last.PGD:.2f} for the robust one",
        either((last < first).all()),
    )


def _by_width(results: Results, trained_on: str) -> pd.DataFrame:
    return results.tables["capacity"].query("trained_on == @trained_on")


def fgsm_training(results: Results) -> Finding:
    widest = _by_width(results, "FGSM").iloc[-1]
    if widest.collapsed:
        return "The widest net collapsed", UNDECIDED
    text = (
        f"The widest net has {widest.fgsm:.1%} under FGSM, {widest.pgd:.1%} under PGD"
    )
    return text, either(widest.pgd < widest.fgsm / 3)


def small_nets_fail(results: Results) -> Finding:
    """If the widest net collapses too, the experiment says nothing about size."""
    abrupt, gentle = (_by_width(results, name) for name in ("PGD, no ramp", "PGD"))
    clean = [", ".join(rows["clean"].map("{:.0%}".format)) for rows in (abrupt, gentle)]
    smallest, *_, widest = abrupt["collapsed"]
    return (
        f"Clean accuracy by width is {clean[0]} with the full ε from the start, and "
        f"{clean[1]} if ε rises from 0",
        UNDECIDED if widest else either(smallest),
    )


def falls_with_width(results: Results, column: str, name: str) -> Finding:
    values = _by_width(results, "PGD")[column].astype(float)
    smallest, *_, widest = values
    text = f"By width, {name} is " + ", ".join(values.map("{:.2f}".format))
    return text, UNDECIDED if pd.isna(smallest + widest) else either(widest < smallest)


def transfer_is_weaker(results: Results) -> Finding:
    table = results.tables["transfer"].assign(seed=0, attack="PGD")
    found = [
        tables.between(rows.iloc[[index]], rows.iloc[[0]])
        for _, rows in table.groupby("trained_on", sort=False)
        for index in range(1, len(rows))
    ]
    smallest = min(found, key=lambda each: each.value)
    return (
        f"Accuracy under transfer minus that under white-box PGD is {smallest} in the "
        f"smallest of {len(found)} cases",
        all_of([better(each) for each in found]),
    )


def resists_l2(results: Results) -> Finding:
    """Half must be robust at L2 ε = 4: half the length of an L∞ perturbation of 0.3."""
    rows = results.tables["by_eps"].query("trained_on == 'PGD' and norm == 'l2'")
    pgd, boundary = (
        tables.accuracy_of(rows[(rows["eps"] == 4) & (rows["attack"] == attack)])
        for attack in ("PGD", "boundary")
    )
    return (
        f"At L2 ε = 4, accuracy is {pgd.percent()} under PGD and {boundary.percent()} "
        "under the boundary attack",
        checked(above(pgd, 0.5), above(boundary, 0.5)),
    )


def pgd_is_universal(results: Results) -> Finding:
    """No experiment can prove "every", but a gap beyond the margin refutes it."""
    rows = results.tables["first_order"].assign(seed=0)
    pgd, others = (rows[rows["attack"] == name] for name in ("PGD", "first-order"))
    gap = tables.between(pgd, others)
    return (
        f"On {pgd['samples'].item():,} images, accuracy under PGD-40 is "
        f"{pgd['accuracy'].item():.1%}. It falls by {gap} when APGD attacks too",
        {HOLDS: FAILS, FAILS: NO_DIFFERENCE}.get(above(gap, MARGIN), UNDECIDED),
    )


_landscape = partial(Claim, experiment="madry-landscape")
_capacity = partial(Claim, experiment="madry-capacity")
CLAIMS = [
    _landscape("PGD's loss levels off, far lower for a robust model", rule=levels_off),
    _landscape("The adversarial loss falls during training", rule=training_loss_falls),
    _landscape("The final losses of many restarts have no outliers", rule=concentrated),
    _landscape("The maxima are far apart, and nearly at right angles", rule=far_apart),
    _landscape("The loss dips between two maxima, but stays high", rule=dips),
    _landscape(
        "The perturbation agrees less with the first gradient as ε grows",
        rule=leaves_the_gradient,
    ),
    _capacity("FGSM training resists only FGSM", rule=fgsm_training),
    _capacity("A small net under PGD training learns nothing", rule=small_nets_fail),
    _capacity(
        "A larger net has a lower adversarial loss, and its examples transfer less",
        rule=both(
            partial(falls_with_width, column="loss", name="the loss"),
            partial(
                falls_with_width, column="transfers", name="the share that transfers"
            ),
        ),
    ),
    Claim(
        "Transfer from another net is weaker than a white-box attack",
        "madry-transfer",
        transfer_is_weaker,
    ),
    Claim(
        "L∞ training resists L2 attacks too (as a review of the paper puts it)",
        "madry-eps",
        resists_l2,
    ),
    Claim(
        "A model that resists PGD resists every first-order attack",
        "madry-first-order",
        pgd_is_universal,
    ),
]
