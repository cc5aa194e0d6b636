"""EOT: a useful gradient for a random model (Athalye et al., 2018)."""

from torch import Tensor, nn

from teachkit._support import checks


def eot(model: nn.Module, samples: int = 20) -> nn.Module:
    """Expectation over transformation: the mean of so many calls of a random model.

    The gradient of a mean is the mean of the gradients. Give the returned model to any
    attack, and judge the result on the real one.
    """
    checks.counts(samples=samples)
    return Mean(model, samples)


class Mean(nn.Module):
    def __init__(self, model: nn.Module, samples: int) -> None:
        super().__init__()
        self.model = model
        self.samples = samples

    def forward(self, x: Tensor) -> Tensor:
        total = self.model(x)
        for _ in range(self.samples - 1):  # one call each: a model may draw once a call
            total = total + self.model(x)
        return total / self.samples
