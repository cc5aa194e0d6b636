"""The attacks on one digit, and the picture of each. The static site shows them too."""

from teachkit import demonstrations, plots

IN_A_BALL = {
    "fgsm": "FGSM",
    "bim": "BIM",
    "mim": "MIM",
    "pgd": "PGD",
    "apgd": "APGD",
    "square": "Square (scores only)",
    "transfer": "Transfer (PGD on another model)",
    "noise": "Random noise",
}
ATTACKS = IN_A_BALL | {
    "cw": "CW (L2)",
    "jsma": "JSMA (L0)",
    "sparse": "L0 search (scores only)",
    "boundary": "Boundary (answers only)",
}
STEP_NAMES = {
    "cw": "round of the search",
    "square": "progress, in 20s of queries",
    "sparse": "progress, in 20s of queries",
    "boundary": "progress, in 20s of steps",
}


def figure(attacked: demonstrations.AttackedDigit, attack: str) -> plots.Picture:
    step = STEP_NAMES.get(attack, "step")
    return plots.attack_story(
        attacked.original, attacked.adversarial, attacked.along, step
    )


def sizes(attacked: demonstrations.AttackedDigit) -> str:
    return "The change: {:.2f} in L∞, {:.2f} in L2, {} pixels.".format(
        *attacked.sizes()
    )
