"""Theorem 1, and where CE − α·H settles.

N is the number of classes, and p the true class's probability. U is the entropy of the
wrong classes, and −U is the paper's objective (11).
"""

import math
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import xlogy


def theorem1_bound(n_classes: int) -> float:
    """Theorem 1: over right predictions, −U has the infimum ((N−1)/N)·log(1/N).

    It needs N > 2.
    """
    if n_classes <= 2:
        raise ValueError(
            f"Theorem 1 needs more than two classes, not {n_classes}: with two, −U "
            "reaches −1/e, which is below the formula's value"
        )
    return (n_classes - 1) / n_classes * math.log(1 / n_classes)


def objective_floor(p: ArrayLike, n_classes: int) -> NDArray[np.float64]:
    """T(p) = (1−p)·log((1−p)/(N−1)): the least −U, with all wrong classes equal."""
    _check_classes(n_classes)
    rest = 1 - np.asarray(p, dtype=np.float64)
    if not np.all((rest >= 0) & (rest <= 1)):
        raise ValueError("p is a probability, so it must lie in [0, 1]")
    return xlogy(rest, rest / (n_classes - 1))


def lowest_floor(n_classes: int) -> tuple[float, float]:
    """Where T is least over the p of right predictions, p ≥ 1/N, and its value there.

    T′(p) = log((N−1)/(1−p)) − 1 is zero at p = 1 − (N−1)/e. Only for N = 2 is that
    above 1/N.
    """
    _check_classes(n_classes)
    p = max(1 / n_classes, 1 - (n_classes - 1) / math.e)
    return p, float(objective_floor(p, n_classes))


def optimal_confidence(alpha: Any, n_classes: int) -> Any:
    """p*, the confidence at which CE − α·H is least. α is a number or a tensor.

    It solves 1/p = α·log(p(N−1)/(1−p)). For small α, p* rounds to 1, so we solve for
    the gap z between the true logit and the others instead: α·z = 1 + (N−1)·exp(−z).
    Newton's method rises to that root from z = 1/α. It takes a fixed number of steps,
    so that it reads no value of a tensor, and can run in a training step on a GPU.
    """
    _check_classes(n_classes)
    if isinstance(alpha, Real) and not 0 <= float(alpha) < math.inf:
        raise ValueError(f"alpha must be a finite number, 0 or more, not {alpha}")
    alpha = alpha + 1e-20  # so that α = 0 needs no case of its own
    gap = 1 / alpha
    for _ in range(5 + int(math.log(n_classes))):
        wrong = (n_classes - 1) * math.e**-gap
        gap = (1 + wrong * (1 + gap)) / (alpha + wrong)
    return 1 / (1 + (n_classes - 1) * math.e**-gap)


def matched_smoothing(alpha: Any, n_classes: int) -> Any:
    """(1−p*)·N/(N−1): the label smoothing whose target confidence is also p*."""
    return (1 - optimal_confidence(alpha, n_classes)) * n_classes / (n_classes - 1)


def random_predictions(
    n_classes: int, count: int, seed: int = 0
) -> NDArray[np.float64]:
    """(count, N) probabilities to try the theorem on, with class 0 as the true one.

    p is uniform, and the wrong classes share the rest, from very evenly to very
    unevenly.
    """
    _check_classes(n_classes)
    random = np.random.default_rng(int(seed))
    p = random.uniform(size=(count, 1))
    evenness = 10 ** random.uniform(-1.3, 1.5, size=(count, 1))
    shares = random.gamma(evenness, size=(count, n_classes - 1)) + 1e-12
    return np.hstack([p, (1 - p) * shares / shares.sum(1, keepdims=True)])


def _check_classes(n_classes: int) -> None:
    if n_classes < 2:
        raise ValueError(f"a classifier needs at least two classes, not {n_classes}")
