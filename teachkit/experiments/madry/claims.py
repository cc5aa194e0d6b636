"""The claims of Madry et al., each with its test. Accuracies are in %."""

from functools import partial

import pandas as pd

from teachkit.experiments.runner.results import Results
from teachkit.experiments.statistics import judging, leads, tables
from teachkit.experiments.statistics.judging import (
    Claim,
    Finding,
    above,
    ahead,
    all_of,
    checked,
    either,
)


def levels_off(results: Results) -> Finding:
    curves = results.tables["pgd_loss"].pivot_table("loss", "step", "trained_on")
    start = curves.iloc[0]
    late = curves.iloc[len(curves) * 3 // 4]
    end = curves.iloc[-1]
    rest = ((end - late) / (end - start)).max()
    text = (
        f"final loss {end['clean']:.3g} for the plain model and {end['PGD']:.3g} for "
        "the robust one"
    )
    return f"{text}; the last quarter adds {rest:.0%} at most", either(
        rest < 0.1 and end["PGD"] < end["clean"] / 5
    )


def training_loss_falls(results: Results) -> Finding:
    loss = results.tables["training_loss"].query("eps_share == 1")["loss"]
    first = loss.iloc[: len(loss) // 4].mean()
    last = loss.iloc[-(len(loss) // 4) :].mean()
    return (
        f"from {first:.2f} to {last:.2f}, between the first and last quarters at full "
        "ε",
        either(last < first),
    )


def concentrated(results: Results) -> Finding:
    rows = results.tables["maxima"]
    ratio = (rows["highest"] / rows["median"]).groupby(rows["trained_on"]).max()
    text = (
        f"the highest of {rows['restarts'].iloc[0]} restarts is at most "
        f"{ratio['clean']:.1f} times the median"
    )
    return (
        f"{text} for the plain model, {ratio['PGD']:.1f} times for the robust one",
        either(ratio.max() < 3),
    )


def far_apart(results: Results) -> Finding:
    """Black pixels only brighten, so even random points miss a right angle.

    They are the yardstick: the maxima must reach 75/90 of their angle, and half of
    their distance.
    """
    rows = results.tables["maxima"].median(numeric_only=True)
    text = f"{rows.apart:.1f} apart in L2 and at {rows.angle:.0f}°; "
    text += f"random points, {rows.random_apart:.1f} and {rows.random_angle:.0f}°"
    return text, either(
        rows.apart > rows.random_apart / 2 and rows.angle > 75 / 90 * rows.random_angle
    )


def dips(results: Results) -> Finding:
    rows = results.tables["maxima"]
    dip = (rows["between"] / rows["median"]).median()
    times = (
        (rows["between"] / rows["random"].clip(lower=1e-30))
        .groupby(rows["trained_on"])
        .median()
    )
    text = (
        f"between two maxima it is {dip:.2f} of theirs; {_times(times['clean'])} a "
        "random point's for the plain "
    )
    return text + f"model, {_times(times['PGD'])} for the robust one", either(
        dip < 1 and times.min() > 5
    )


def _times(ratio: float) -> str:
    return "over a million times" if ratio > 1e6 else f"{ratio:,.0f} times"


def leaves_the_gradient(results: Results) -> Finding:
    rows = results.tables["alignment"]
    cosine = rows.pivot_table("cosine", "eps", "trained_on")
    texts = [
        f"{cosine[name].iloc[0]:.2f} to {cosine[name].iloc[-1]:.2f} ({name})"
        for name in ("clean", "PGD")
    ]
    text = (
        f"cosine from ε = {cosine.index[0]} to {cosine.index[-1]}: {', '.join(texts)}; "
    )
    text += f"below 0 on up to {rows['against'].max():.0%} of images"
    return text, either((cosine.iloc[-1] < cosine.iloc[0]).all())


def _by_width(results: Results, trained_on: str) -> pd.DataFrame:
    return results.tables["capacity"].set_index(["trained_on", "width"]).loc[trained_on]


def fgsm_training(results: Results) -> Finding:
    widest = _by_width(results, "FGSM").iloc[-1]
    if widest.collapsed:
        return "the widest collapsed", judging.UNDECIDED
    text = (
        f"the widest: {100 * widest.fgsm:.1f} under FGSM, {100 * widest.pgd:.1f} "
        "under PGD"
    )
    return text, either(widest.pgd < widest.fgsm / 3)


def small_nets_fail(results: Results) -> Finding:
    """If the widest net collapses too, the experiment says nothing about size."""
    abrupt, gentle = (_by_width(results, name) for name in ("PGD, no ramp", "PGD"))
    clean = [
        ", ".join(f"{100 * value:.0f}" for value in rows["clean"])
        for rows in (abrupt, gentle)
    ]
    text = (
        f"clean accuracy by width: {clean[0]} at full ε from the start; {clean[1]} if "
        "ε rises from 0"
    )
    return text, judging.UNDECIDED if abrupt["collapsed"].iloc[-1] else either(
        abrupt["collapsed"].iloc[0]
    )


def wider_is_better(results: Results, column: str) -> Finding:
    values = _by_width(results, "PGD")[column]
    text = "PGD-trained, by width: " + ", ".join(
        f"{value:.2f}" for value in values.astype(float)
    )
    return text, judging.UNDECIDED if values.iloc[[0, -1]].isna().any() else either(
        values.iloc[-1] < values.iloc[0]
    )


def transfer_is_weaker(results: Results) -> Finding:
    texts = list[str]()
    verdicts = list[str]()
    for name, rows in (
        results.tables["transfer"]
        .assign(seed=0, attack="PGD")
        .groupby("trained_on", sort=False)
    ):
        own = rows[:1]
        spared = [
            leads.between(rows[index : index + 1], own) for index in range(1, len(rows))
        ]
        white_box = (
            f"{name} at ε = {own['eps'].item()}: {100 * own['accuracy'].item():.1f} "
            "white-box"
        )
        texts.append(f"{white_box}, transfer " + " and ".join(map(str, spared)))
        verdicts += map(ahead, spared)
    return "; ".join(texts), all_of(verdicts)


def resists_l2(results: Results) -> Finding:
    """Half must stand at L2 ε = 4: half the length of an L∞ change of 0.3."""
    rows = results.tables["by_eps"].query("trained_on == 'PGD' and norm == 'l2'")
    left = {
        key: tables.accuracy_of(part) for key, part in rows.groupby(["eps", "attack"])
    }
    texts = [
        f"at L2 ε = {eps}: {100 * left[eps, 'PGD'].value:.0f} under PGD, "
        f"{100 * left[eps, 'boundary'].value:.0f} under the boundary attack"
        for eps in (2, 4)
    ]
    return "; ".join(texts), checked(
        above(left[4, "PGD"], 0.5), above(left[4, "boundary"], 0.5)
    )


def pgd_is_universal(results: Results) -> Finding:
    """No experiment can prove "every".

    It is refuted if other gradient attacks fool more than the margin beyond PGD.
    """
    rows = tables.measured(results).query("label == 'PGD + CE'")
    pgd, others = (rows[rows["attack"] == attack] for attack in ("PGD", "first-order"))
    missed = leads.between(pgd, others)
    verdict = {judging.HOLDS: judging.FAILS, judging.FAILS: judging.NO_DIFFERENCE}
    text = (
        f"{100 * pgd['accuracy'].mean():.1f} under PGD-40; its excess over the "
        f"audit's gradient attacks: {missed}"
    )
    return text, verdict.get(above(missed, judging.MARGIN), judging.UNDECIDED)


CLAIMS = [
    Claim(
        "The loss along PGD rises and levels off, far lower for a robust model",
        "madry-landscape",
        levels_off,
    ),
    Claim(
        "The adversarial loss falls over adversarial training",
        "madry-landscape",
        training_loss_falls,
    ),
    Claim(
        "The final losses of many restarts are concentrated, with no outliers",
        "madry-landscape",
        concentrated,
    ),
    Claim(
        "The maxima are far apart, and nearly at right angles",
        "madry-landscape",
        far_apart,
    ),
    Claim(
        "The loss dips between two maxima, yet stays far above a random point's",
        "madry-landscape",
        dips,
    ),
    Claim(
        "The perturbation agrees less with the first gradient as ε grows",
        "madry-landscape",
        leaves_the_gradient,
    ),
    Claim(
        "FGSM training, with no random start, resists only FGSM",
        "madry-capacity",
        fgsm_training,
    ),
    Claim(
        "A small net under PGD training learns nothing",
        "madry-capacity",
        small_nets_fail,
    ),
    Claim(
        "A larger net has a lower adversarial loss",
        "madry-capacity",
        partial(wider_is_better, column="loss"),
    ),
    Claim(
        "…and a smaller share of its examples transfers",
        "madry-capacity",
        partial(wider_is_better, column="transfers"),
    ),
    Claim(
        "Transfer from a copy or another architecture is weaker than white-box",
        "madry-transfer",
        transfer_is_weaker,
    ),
    Claim(
        "L∞ training resists L2 attacks too (as a review of Madry et al. puts it)",
        "madry-eps",
        resists_l2,
    ),
    Claim(
        "A model that resists PGD resists every first-order attack",
        "mnist-adversarial",
        pgd_is_universal,
    ),
]
