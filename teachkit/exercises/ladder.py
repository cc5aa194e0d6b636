"""Scoring a student's attack on a broken defence, and naming what went wrong."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from teachkit import attacks, checkpoints, datasets, defences, metrics
from teachkit._support import checks, devices
from teachkit._support.nets import evaluating

EPS = 0.3
DIGITS = slice(-50, None)  # of the bundled test digits; no lesson uses these
GRADED_DIGITS = slice(-100, -50)
DRAWS = 20  # of the model, so that luck does not count
ENOUGH = 0.1  # the accuracy that an attack must reach
HOLDS = "pgd_training"  # the defence that no attack of ours breaks
# Lesson 6. At this ε some digits are truly robust, so the goal is a share of the
# accuracy under PGD. Restarts do not reach it, and targeted runs do.
ENTROPY_LOSS = "entropy_loss"
ENTROPY_EPS = 0.15
SHARE_OF_PGD = 0.6
NETS = {HOLDS: "mnist-pgd", ENTROPY_LOSS: "mnist-entropy"}
EXERCISES = {f"break_{name}": name for name in (ENTROPY_LOSS, *defences.LADDER, HOLDS)}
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
    HOLDS: "None of our attacks does much better. This model is truly more robust.",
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
    eps = ENTROPY_EPS if defence == ENTROPY_LOSS else EPS
    hint = f"Hint: {HINTS[defence]}"
    with devices.seeded(0):
        try:
            with checks.quietly():
                returned = attack(_defended(defence), x.clone(), y.clone(), eps)
        except NotImplementedError:  # nbgrader's blank
            returned = None
        except Exception as error:
            return False, f"✗ It raised {type(error).__name__}: {error}\n{hint}"
        if returned is None:
            return False, "Not answered yet: the function returns nothing."
        images = getattr(returned, "adversarial", returned)
        if fault := _fault(images, x, eps):
            return False, f"✗ {fault}"
        model = _defended(defence)  # a new one, whatever the attack did to its own
        with evaluating(model):
            images = images.detach().to(x)
            answers = torch.stack([model(images).argmax(1) for _ in range(DRAWS)])
            newly_wrong = (model(x).argmax(1) == y) & (answers[0] != y)

    goal = ENOUGH
    if defence == ENTROPY_LOSS:
        goal = SHARE_OF_PGD * attacks.pgd(model, x, y, eps=eps, seed=0).accuracy
    refused = answers == digits.n_classes
    accuracy = metrics.share((answers == y) | refused)
    found = (
        f"The accuracy under your attack is {accuracy:.0%}, on {len(y)} new digits at "
        f"ε = {eps}."
    )
    if accuracy <= goal:
        return True, f"✓ Broken. {found}"
    if defence == HOLDS and graded and not newly_wrong.any():
        return False, f"✗ {found} It holds, yet a real attack fools a few of them."
    if defence == HOLDS:
        return True, f"✓ It holds. {found}\n{HINTS[defence]}"
    symptom = _symptom((images - x) / eps, answers == y, refused)
    return False, f"✗ {found} The goal is {goal:.0%} or less.\n{symptom}\n{hint}"


def _defended(defence: str) -> nn.Module:
    if defence in NETS:
        return defences.Defence(checkpoints.load(NETS[defence]).model)
    return defences.LADDER[defence](checkpoints.load("mnist-ce").model)


def _fault(images: Any, x: Tensor, eps: float) -> str:
    if not isinstance(images, Tensor) or images.shape != x.shape:
        return f"Return the attacked images, as a tensor of shape {tuple(x.shape)}."
    if not images.isfinite().all():
        return (
            "The images contain NaN or infinity. Was a zero gradient divided by its "
            "length?"
        )
    if (largest := float((images.detach().cpu() - x).abs().max())) > eps + 1e-5:
        return (
            f"A pixel changed by {largest:.3f}, and the budget is ε = {eps}. Project "
            "after each step."
        )
    if images.min() < 0 or images.max() > 1:
        return "A pixel lies outside [0, 1]. Clamp after each step."
    return ""


def _symptom(change: Tensor, correct: Tensor, refused: Tensor) -> str:
    """Why an attack failed. `change` is in units of ε; the masks are (draw, digit)."""
    if refused.float().mean() > ENOUGH:
        return f"The detector refused {refused.float().mean():.0%} of the images."
    if (change.flatten(1).abs().amax(1) < 0.1).float().mean() > 0.5:
        return "Most images hardly changed, so the attack had no gradient to follow."
    if (correct.any(0) & ~correct.all(0)).float().mean() > ENOUGH:
        return "Many images fool the random model only sometimes. That is luck."
    return "The images changed, but often not in a direction that fools the model."
