"""The exercises in which a student's attack must break a defence."""

import copy
import functools
from collections.abc import Callable
from typing import Any

from torch import nn

from teachkit import attacks, checkpoints, datasets, defences, models, training
from teachkit.exercises import harness

EPS = 0.3
DIGITS = slice(-50, None)  # of the bundled test digits; no lesson uses these
GRADED_DIGITS = slice(-100, -50)
ENOUGH = 0.1  # the accuracy that an attack must reach
HOLDS = "pgd_training"  # the defence that no attack of ours breaks
# Lesson 6. At its ε some digits are truly robust, so the goal is a share of the
# accuracy under PGD. Restarts do not reach it, and targeted runs do.
ENTROPY_LOSS = "entropy_loss"
SHARE_OF_PGD = 0.6
SMALLER_EPS = {ENTROPY_LOSS: 0.15, "scramble": 0.2}
NETS = {HOLDS: "mnist-pgd", ENTROPY_LOSS: "mnist-entropy"}
TRAINED_BEHIND = {"thermometer": defences.Thermometer, "scramble": defences.Scramble}
EXERCISES = {
    f"break_{name}": name
    for name in (ENTROPY_LOSS, *defences.LADDER, HOLDS, *TRAINED_BEHIND)
}
HINTS = {
    ENTROPY_LOSS: (
        "PGD did well when it had the right target. How many targets are possible, "
        "and how many of them have to succeed?"
    ),
    "sharp": (
        "Print the loss and its gradient. Which other loss does not need probabilities?"
    ),
    "certain": "Print the model and its output. Where is the information lost?",
    "bit_depth": (
        "Rounding has a gradient of 0. Which function is close to it, and has a "
        "useful gradient?"
    ),
    "jpeg": (
        "Autograd cannot pass through a file. How different is the image that comes "
        "back from the one that went in?"
    ),
    "ripple": (
        "There is a gradient, but does it still point the same way after a tiny step?"
    ),
    "dither": (
        "Compute the gradient twice at the same image. How many pixels have one, and "
        "are they the same pixels?"
    ),
    "shimmer": (
        "Compute the gradient twice at the same image. How can you reduce the noise "
        "in a measurement?"
    ),
    "detector": (
        "The last logit is the alarm. Which logits must a wrong class exceed, and "
        "does your loss ask for that?"
    ),
    HOLDS: "None of our attacks does much better. That is evidence, but not a proof.",
    "thermometer": (
        "A comparison is a step, whose gradient is 0. Which smooth function looks like "
        "a step? Your stand-in needs four channels too."
    ),
    "scramble": (
        "The identity is the wrong gradient here, because the pixels move. The real "
        "gradient is right on average."
    ),
}


def score(
    name: str, attack: Callable[..., Any], graded: bool = False
) -> tuple[bool, str]:
    """Whether `attack(model, x, y, eps)` breaks that defence, and a message."""
    digits = datasets.digits()
    chosen = GRADED_DIGITS if graded else DIGITS
    x = digits.x_test[chosen]
    y = digits.y_test[chosen]
    defence = EXERCISES[name]
    eps = SMALLER_EPS.get(defence, EPS)
    hint = f"Hint: {HINTS[defence]}"
    model = _defended(defence)
    try:  # on a copy, whatever the attack does to it
        images = harness.attempt(
            attack, copy.deepcopy(model), x.clone(), y.clone(), eps
        )
        images = getattr(images, "adversarial", images)
        images = harness.checked_images(images, x, eps, "linf")
    except harness.Failure as failure:
        return False, f"{failure}\n{hint}" if failure.__cause__ else str(failure)

    goal = ENOUGH
    if defence == ENTROPY_LOSS:
        goal = SHARE_OF_PGD * attacks.pgd(model, x, y, eps=eps, seed=0).accuracy
    accuracy, symptom = harness.measure(model, images, x, y, eps, "linf")
    found = (
        f"The accuracy under your attack is {accuracy:.0%}, on {len(y)} new digits at "
        f"ε = {eps}."
    )
    if accuracy <= goal:
        return True, f"✓ Broken. {found}"
    if defence != HOLDS:
        return False, f"✗ {found} The goal is {goal:.0%} or less.\n{symptom}\n{hint}"
    newly_wrong = (model(x).argmax(1) == y) & (model(images).argmax(1) != y)
    if graded and not newly_wrong.any():
        return False, f"✗ {found} It holds, yet a real attack fools a few of them."
    return True, f"✓ It holds. {found}\n{HINTS[defence]}"


@functools.cache
def _defended(name: str) -> nn.Module:
    if name in NETS:
        return defences.Defence(checkpoints.load(NETS[name]).model)
    if name in defences.LADDER:
        return defences.LADDER[name](checkpoints.load("mnist-ce").model)
    features = 784 * (4 if name == "thermometer" else 1)
    model = TRAINED_BEHIND[name](models.MLP(10, width=64, features=features))
    recipe = training.Recipe.for_data("digits", loss="ce", epochs=6)
    return training.train("digits", recipe, model=model).model
