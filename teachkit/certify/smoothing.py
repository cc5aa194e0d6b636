"""Randomised smoothing (Cohen, Rosenfeld and Kolter, 2019), for any model.

The smoothed classifier gives the answer that the model gives most often under Gaussian
noise. If that answer has a probability p > ½, it is the same within σ·Φ⁻¹(p) in L2.
"""

import math
from dataclasses import dataclass

import scipy
import torch
from torch import Tensor, nn

from teachkit._support import checks
from teachkit._support.nets import evaluating
from teachkit.attacks import inputs

ABSTAINS = -1
CHOOSING = 100  # draws that pick the class; fresh ones then bound its probability
VALUES_AT_ONCE = 2**18


@dataclass(frozen=True)
class Smoothed:
    radius: Tensor  # (B,) in L2; 0 where it abstains or is wrong
    predictions: Tensor  # (B,) the smoothed classifier's, or −1 where it abstains

    def accuracy_at(self, eps: float) -> float:
        """The share that is certified beyond that L2 distance."""
        return float((self.radius > eps).cpu().double().mean())


@checks.plain_options
def smooth(
    model: nn.Module,
    x: Tensor,
    y: Tensor,
    *,
    sigma: float,
    draws: int = 1000,
    risk: float = 0.001,
    seed: int = 0,
) -> Smoothed:
    """Each radius is too large with a probability of at most `risk`.

    It is about the smoothed classifier, and not about the model itself. The noise is
    not clipped, so train the model with the same noise.
    """
    checks.counts(draws=draws)
    checks.sizes(sigma=sigma)
    if sigma == 0 or not 0 < risk < 1:
        raise ValueError("sigma must be above 0, and risk between 0 and 1")
    if risk ** (1 / draws) <= 0.5:  # the bound on p if every draw agrees
        raise ValueError(
            f"{draws} draws can certify nothing at a risk of {risk:g}: take at least "
            f"{math.floor(-math.log2(risk)) + 1}"
        )
    generator = torch.Generator().manual_seed(seed)
    with evaluating(model):
        logits_of, samples, y, _ = inputs.checked(model, x, y, None)
        radius = torch.zeros(len(x), dtype=x.dtype)
        predictions = torch.full((len(x),), ABSTAINS)

        def answers(sample: Tensor, count: int) -> Tensor:
            """The model's answers for that many noisy copies of the sample."""
            found = []
            copies = sample.expand(count, *sample.shape)
            for part in copies.split(max(1, VALUES_AT_ONCE // sample.numel())):
                noise = torch.randn(part.shape, generator=generator).to(part)
                logits = logits_of(part + sigma * noise)
                checks.no_nan(logits)
                found.append(logits.argmax(1).cpu())
            return torch.cat(found)

        for row, sample in enumerate(samples):
            answer = answers(sample, CHOOSING).bincount().argmax()
            votes = int((answers(sample, draws) == answer).sum())
            # Clopper and Pearson's lower bound on the answer's probability.
            p = scipy.stats.beta.ppf(risk, votes, draws - votes + 1) if votes else 0
            if p > 0.5:
                predictions[row] = answer
                radius[row] = sigma * scipy.stats.norm.ppf(p)
    radius *= predictions == y.cpu()
    return Smoothed(radius.to(x.device), predictions.to(x.device))
