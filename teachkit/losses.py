"""Measures of uncertainty, and the losses made from them.

`logits` is (B, N): B samples and N classes. `y` holds each sample's true class.
f is the softmax, p = f[y], CE = −log p, and logarithms are natural. A measure has one
value a sample, and a loss is the batch's mean. Equation numbers are those of Chen,
Shen, Wang and Wang, Journal of Software 33(2), 2022.

Probabilities in place of logits are refused: pass their logarithm. A wrong class may be
masked, with a logit of −∞. It then adds nothing to a loss, but still counts in N.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from teachkit import theory
from teachkit._support.logits import (
    log_probabilities,
    true_class,
    unmasked_mean,
    wrong_classes,
)


def entropy(logits: Tensor) -> Tensor:
    """(3) H = −Σ f_i log f_i, in nats."""
    log_f = log_probabilities(logits)
    return (-log_f.exp() * log_f).sum(-1)


def wrong_class_entropy(logits: Tensor, y: Tensor) -> Tensor:
    """(6) U = −Σ_{i≠y} f_i log f_i, which is H − p·CE."""
    log_f = wrong_classes(log_probabilities(logits), y)
    return (-log_f.exp() * log_f).sum(1)


def robustness_score(logits: Tensor, y: Tensor, eps: float) -> Tensor:
    """(7) r = U/ε where the prediction is right, else 0."""
    if not eps > 0:
        raise ValueError(f"r = U/eps needs eps above 0, not {eps}")
    return wrong_class_entropy(logits, y) / eps * (logits.argmax(1) == y)


def margin(logits: Tensor, y: Tensor) -> Tensor:
    """The true logit minus the largest wrong one: negative for a wrong prediction."""
    return true_class(logits, y) - logits.scatter(1, y[:, None], -math.inf).amax(1)


def entropy_loss(logits: Tensor, y: Tensor, alpha: float | Tensor) -> Tensor:
    """(16) CE − α·H, the paper's method."""
    return F.cross_entropy(logits, y) - alpha * entropy(logits).mean()


def smoothing_loss(logits: Tensor, y: Tensor, alpha: float | Tensor) -> Tensor:
    """Label smoothing that settles at the same confidence as CE − α·H."""
    smoothing = theory.matched_smoothing(alpha, logits.shape[1])
    against_uniform = -unmasked_mean(log_probabilities(logits)).mean()
    return (1 - smoothing) * F.cross_entropy(logits, y) + smoothing * against_uniform


def gce_loss(logits: Tensor, y: Tensor, exponent: float = 1 / 3) -> Tensor:
    """(5) Guided complement entropy, −p^exponent · H(q)/log(N−1).

    q is the wrong classes' probabilities, rescaled to sum to 1. N must be at least 3.
    """
    n_classes = logits.shape[1]
    if n_classes < 3:
        raise ValueError("GCE is undefined for two classes: it divides by log(N−1) = 0")
    log_f = log_probabilities(logits)
    guide = torch.exp(exponent * true_class(log_f, y))
    evenness = entropy(wrong_classes(log_f, y))
    return -(guide * evenness).mean() / math.log(n_classes - 1)


def tying_loss(logits: Tensor, y: Tensor, weight: float = 1.0) -> Tensor:
    """CE + λ·(the variance of the wrong classes' logits), where λ is `weight`.

    The entropy bonus lowers p, and it makes the wrong classes equally likely. This
    penalty does only the second, so the model stays confident.
    """
    wrong = wrong_classes(log_probabilities(logits), y)
    deviation = wrong - unmasked_mean(wrong)[:, None]
    variance = unmasked_mean(deviation, power=2)
    return F.cross_entropy(logits, y) + weight * variance.mean()


def objective11_loss(logits: Tensor, y: Tensor) -> Tensor:
    """(11) −U where the prediction is right, else 0. Lesson 3 shows why it fails."""
    return -robustness_score(logits, y, eps=1.0).mean()
