"""Before any attack: are the inputs sound, and how does the model like them?"""

import math
from contextlib import suppress

import torch
from torch import Tensor, nn

from teachkit._support import checks
from teachkit._support.vectors import Bounds


def check_inputs(model: nn.Module, x: Tensor, bounds: Bounds) -> None:
    if not isinstance(x, Tensor) or x.ndim < 2:
        raise ValueError(
            "x must be a torch tensor that holds a batch, of shape (B, ...)"
        )
    if x.dtype not in (torch.float32, torch.float64):
        advice = (
            "half precision is too coarse to stay within eps"
            if x.is_floating_point()
            else "divide by 255"
        )
        raise ValueError(f"x must be float32 or float64, not {x.dtype} ({advice})")
    weight = next(model.parameters(), x)
    if (weight.dtype, weight.device) != (x.dtype, x.device):
        raise ValueError(
            f"the model is {weight.dtype} on {weight.device} but x is {x.dtype} on "
            f"{x.device}: give both the same device, and float32 or float64"
        )
    check_range("x", x, bounds)


def check_range(name: str, x: Tensor, bounds: Bounds) -> None:
    if bounds is not None and not -math.inf < bounds[0] < bounds[1] < math.inf:
        raise ValueError(
            f"bounds must be two finite numbers, the lower first, or None; not {bounds}"
        )
    if not x.isfinite().all():
        raise ValueError(f"{name} contains NaN or infinity")
    if bounds is not None and len(x) and (x.min() < bounds[0] or x.max() > bounds[1]):
        raise ValueError(
            f"{name} runs from {x.min():.3g} to {x.max():.3g}, outside "
            f"bounds={bounds}. Divide 0–255 pixels by 255, move any standardisation "
            "inside the model, or pass bounds=None for unbounded inputs."
        )


def probe(model: nn.Module, x: Tensor) -> tuple[torch.memory_format, int]:
    """The fastest layout that the model takes, and its number of classes.

    On a CPU, pooling is several times faster with the channels last. A model that
    flattens with `.view` refuses that.
    """
    if x.ndim == 4 and x.device.type == "cpu":
        with suppress(RuntimeError):
            return torch.channels_last, _count_classes(model, x, torch.channels_last)
    return torch.contiguous_format, _count_classes(model, x, torch.contiguous_format)


def _count_classes(model: nn.Module, x: Tensor, layout: torch.memory_format) -> int:
    copy = x.clone(memory_format=layout)
    output = model(copy)
    if not copy.equal(x):
        raise ValueError(
            "the model changes its input in place: write `x = x - mean`, not `x -= "
            "mean`"
        )
    logits = checks.model_output(output, len(x))
    checks.no_nan(logits)
    checks.warn_if_probabilities(
        logits, "A second softmax flattens the loss, so the attack may be too weak."
    )
    return logits.shape[1]
