"""Signs that a model only hides from attacks (Athalye et al., 2018).

Most compare ordinary PGD, on cross-entropy, with something that should never beat it.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from teachkit import attacks
from teachkit._support.vectors import length
from teachkit.attacks._task import AttackResult, Task
from teachkit.attacks.ball import Ball

EXPLANATIONS = {
    "collapse": (
        "The model has collapsed. It gives nearly every input the same class, so no "
        "attack can change its answer, and it is right on that class by accident. "
        "That is not robustness, and it gets no score. Adversarial training does "
        "this when ε is too large for the net, or is at full size from the start."
    ),
    "softmax": (
        "The model returns probabilities, not logits. A loss then applies softmax a "
        "second time, which flattens the gradient of every confident prediction. The "
        "audit's later stages attacked their logarithm instead. Remove the final "
        "softmax before you use any other attack."
    ),
    "random": (
        "The model is random. The same input gave different outputs, so each "
        "gradient is a noisy guess, and one miss may be luck. The audit averaged its "
        "gradients over several draws (EOT). Its figure is the share of fresh draws "
        "on which the model is right about the inputs that it returns."
    ),
    "no-gradient": (
        "The gradient is missing. Rounding, a saturated softmax or code outside "
        "torch cuts it off, so gradient attacks have nothing to follow. The audit "
        "tried a stand-in for the backward pass (BPDA), transfer from a bare net, "
        "and queries, wherever each could apply."
    ),
    "useless-gradient": (
        "The gradient is useless. A small step along it does no better than a random "
        "one, so the surface is rough on a fine scale. The audit also tried the mean "
        "gradient nearby, and any stand-in for the backward pass (BPDA) or bare net "
        "that it could find."
    ),
    "detector": (
        "The model can refuse to answer. A refused attack counts as a failure, so "
        "one that ignores the detector looks weak. The audit's later stages used one "
        "loss that must fool the classifier and the detector together."
    ),
    "zero-gradient": (
        "The gradient is exactly zero. Gradient attacks then have no direction to go "
        "in, and report robustness that is not there. Very large logits do this: in "
        "float32, cross-entropy's gradient vanishes from a margin of about 104. So "
        "do rounding, thresholds and detached tensors inside the model."
    ),
    "one-step": (
        "One step beats many. FGSM fooled the model on more samples than PGD, "
        "although PGD can reach every point that FGSM can. The gradient misleads "
        "from one step to the next, so the loss surface is rough."
    ),
    "noise": (
        "Random noise finds what gradients miss. Blind guesses fooled the model on "
        "samples that withstood PGD. A useful gradient beats guessing by far, so "
        "this one says little about where the model is wrong."
    ),
    "unbounded": (
        "An unbounded attack fails. With an ε that allows any input at all, PGD "
        "still did not fool the model on some samples. Any input of another class "
        "would have done, so the attack is stuck."
    ),
    "rising": (
        "Accuracy rises with ε. PGD fooled the model less often in a ball twice as "
        "large, which contains the smaller one. True robust accuracy can only fall "
        "as ε grows, so the attack is losing its way."
    ),
    "weak-loss": (
        "PGD on cross-entropy overstates the robustness. Gradient attacks that aim "
        "at the decision itself, whatever the size of the logits, fooled the model "
        "on many samples that had withstood it. Entropy bonuses, label smoothing and "
        "temperatures all reshape cross-entropy in a way that misleads PGD."
    ),
    "black-box": (
        "Black-box beats white-box. An attack that never saw this model's gradient "
        "fooled it on many samples that had withstood every attack that did. The "
        "gradient is a poor guide here, and a longer black-box search may lower the "
        "figure further."
    ),
}


def probe(task: Task, ball: Ball, seed: int) -> dict[str, bool]:
    """The signs that show without the audit's stages.

    The model must be right on the task's samples.
    """

    def fooled(
        attack: Callable[..., AttackResult], eps: float, **options: bool
    ) -> Tensor:
        return attack(
            task.model,
            task.x,
            task.y,
            **vars(ball) | {"eps": eps, "seed": seed} | options,
        ).success

    pgd = fooled(attacks.pgd, ball.eps, early_stop=True)
    # A random start alone can be unlucky.
    iterative = pgd | fooled(attacks.bim, ball.eps, early_stop=True)
    counts = {
        "zero-gradient": (length(task.slope(task.x, "ce")[2], "linf") == 0).sum(),
        "one-step": fooled(attacks.fgsm, ball.eps).sum() - iterative.sum(),
        # halved: a guess can be lucky.
        "noise": (fooled(attacks.noise, ball.eps) & ~iterative).sum() // 2,
        "rising": pgd.sum() - fooled(attacks.pgd, 2 * ball.eps, early_stop=True).sum(),
    }
    if ball.bounds is not None:
        diameter = float(
            length(
                torch.full_like(task.x[:1], ball.bounds[1] - ball.bounds[0]), ball.norm
            )
        )
        counts["unbounded"] = (~fooled(attacks.pgd, diameter, early_stop=True)).sum()
    return {sign: _notable(int(count), len(task)) for sign, count in counts.items()}


def from_stages(fell_to: list[str | None]) -> dict[str, bool]:
    """The signs in the stage at which each sample fell."""
    by_apgd = fell_to.count("APGD") + fell_to.count("targeted APGD")
    by_black_box = fell_to.count("Square") + fell_to.count("transfer")
    return {
        "weak-loss": _notable(by_apgd, len(fell_to), 0.15),  # any net loses a few here
        "black-box": _notable(by_black_box, len(fell_to)),
    }


def _notable(count: int, samples: int, share: float = 0.05) -> bool:
    """A sign needs this share of the samples, and two at least: one can be luck."""
    return count >= max(min(2, samples), share * samples)
